//! Pods that a custom resource has just stopped asking for.
//!
//! An operator takes a while to act on a change, and its pods are larger than any mapped template.
//! So they are held against their resource only shortly after that has changed.

use std::time::{Duration, Instant};

use super::{Outgoing, OutgoingPods};
use crate::model::cluster::index::Cluster;
use crate::objects::workload::Workload;

const OPERATORS_ACT_WITHIN: Duration = Duration::from_mins(10);

pub(in crate::model::cluster) struct Rewritten {
    /// With only the sets that were rolled, shrunk or dropped.
    workload: Workload,
    until: Instant,
}

impl Cluster {
    /// `workload` has only the sets that were just rolled, shrunk or dropped.
    pub fn put_rewritten(&mut self, workload: Workload) {
        let (now, name) = (Instant::now(), workload.reference());
        self.rewritten.retain(|one| now < one.until);
        let mut sets = workload.pod_sets.to_vec();
        for earlier in self.rewritten.extract_if(.., |one| name.covers(&one.workload.reference())) {
            let others = earlier.workload.pod_sets.into_iter();
            sets.extend(others.filter(|set| workload.pod_set(&set.name).is_none()));
        }
        let workload = Workload { pod_sets: sets.into(), ..workload };
        self.rewritten.push(Rewritten { workload, until: now + OPERATORS_ACT_WITHIN });
    }

    /// `known` pods are left out: their operator has passed the change on to a built-in workload.
    pub(super) fn outgoing_of_rewritten(&self, known: &OutgoingPods) -> Vec<Outgoing> {
        let recent = self.rewritten.iter().filter(|own| Instant::now() < own.until);
        let each = recent.flat_map(|own| own.workload.pod_sets()).flat_map(|pod_set| {
            let mut pods = self.pods.own(pod_set, true);
            pods.retain(|cohort| !cohort.shape.terminating && known.among(cohort.id).is_none());
            let name = [pod_set.workload.kind_name(), pod_set.namespace(), &pod_set.meta().name];
            Outgoing::of(name, self.departures_from(pod_set, &pods))
        });
        each.collect()
    }
}
