//! Workloads that this process has just admitted, and whose pods no watch has delivered yet.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::pods::Pods;
use super::projections::Shape;
use crate::objects::meta::ObjectRef;
use crate::objects::selector::Selector;

/// By then its controller has made its pods, or something else has refused the request.
const REMEMBERED_FOR: Duration = Duration::from_secs(5);
const MOST_REMEMBERED: usize = 256;

#[derive(Debug)]
pub struct Arrival {
    pub workload: ObjectRef,
    /// `None` for a bare pod.
    pub selector: Option<Selector>,
    pub replicas: i64,
    pub pod: Shape,
}

impl Arrival {
    /// How many of its pods the index lacks.
    pub fn outstanding(&self, pods: &Pods) -> i64 {
        let ObjectRef { namespace, name, .. } = &self.workload;
        let made = match &self.selector {
            Some(selector) => {
                let selected = pods.selected(selector, Some(namespace)).into_iter();
                selected.filter(|pods| !pods.shape.terminating).map(super::Cohort::size).sum()
            }
            None => i64::from(pods.get(namespace, name).is_some()),
        };
        (self.replicas - made).max(0)
    }
}

/// The oldest first. Reviews add to it while they share the index, so it has a lock of its own.
#[derive(Default)]
pub struct Arrivals(Mutex<VecDeque<(Instant, Arc<Arrival>)>>);

impl Arrivals {
    /// A request for this workload was admitted, and it may have asked for more pods.
    pub fn admitted(&self, workload: &ObjectRef, arrival: Option<Arc<Arrival>>, now: Instant) {
        let mut all = self.0.lock();
        all.retain(|(at, earlier)| *at + REMEMBERED_FOR > now && earlier.workload != *workload);
        all.extend(arrival.map(|arrival| (now, arrival)));
        if all.len() > MOST_REMEMBERED {
            all.pop_front();
        }
    }

    pub fn recent(&self, now: Instant) -> Vec<Arc<Arrival>> {
        let all = self.0.lock();
        let recent = all.iter().filter(|(at, _)| *at + REMEMBERED_FOR > now);
        recent.map(|(_, arrival)| arrival.clone()).collect()
    }

    pub(super) fn forget(&mut self, kind: &str, namespace: &str, name: &str) {
        self.0.get_mut().retain(|(_, one)| {
            let own = &one.workload;
            own.name != name || own.namespace != namespace || own.kind != kind
        });
    }
}
