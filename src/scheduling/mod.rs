//! A model of kube-scheduler that answers one question: at most how many of these pods can be placed?
//!
//! A template becomes a [`Replica`], as the API server would make it. A [`Batch`] of them is surveyed against every
//! node by the `filters`, and the [`Survey`] is counted. Every step errs towards more room, so a count below the
//! number wanted is proof that no order of placement succeeds.

pub mod census;
mod count;
mod domains;
mod filters;
mod flow;
pub mod joint;
pub mod limit_range;
pub mod quota;
mod replica;
mod search;
mod survey;
pub mod volumes;
mod what_if;

use std::collections::BTreeSet;

pub use self::count::{Count, Limit};
pub use self::replica::Replica;
pub use self::survey::{Bar, Survey};
pub use self::what_if::largest_passing;
use crate::cluster::{Cluster, Cohort};
use crate::objects::resources::Resource;
use crate::objects::workload::PodSetRef;

/// Pods of one workload that need a node, and the cluster that they meet.
#[derive(Clone)]
pub struct Batch<'a> {
    pub cluster: &'a Cluster,
    pub pod_set: PodSetRef<'a>,
    pub replica: Replica,
    pub size: i64,
    /// A StatefulSet's ordinals from this one on are in the batch, but for those in `running`.
    pub first_ordinal: i64,
    pub running: BTreeSet<i64>,
    /// Pods of the workload's namespace that make way for the batch.
    pub replaced: Vec<Cohort<'a>>,
    /// The workload's pods that are not replaced. Those of them without a node are part of the batch.
    pub waiting: Vec<Cohort<'a>>,
    pub ignored: Vec<Resource>,
    /// Assume that whatever is [`Missing`] arrives.
    pub hopeful: bool,
    /// Assume that every other pod has finished.
    pub alone: bool,
}

/// Something that the pods depend on, and that may be next in the same apply.
#[derive(Debug, Clone, PartialEq)]
pub enum Missing {
    PriorityClass(String),
    RuntimeClass(String),
    Claim(String),
    Volume(String),
    StorageClass(String),
    /// Too few free volumes of this class, which nothing provisions. An empty name is no class.
    VolumesOfClass(String),
    /// A pod with these labels.
    Companion(String),
}

impl Batch<'_> {
    /// The lowest priority that the batch cannot preempt.
    fn firm_priority(&self) -> i32 {
        if self.alone || (self.hopeful && self.replica.lacks_priority_class()) {
            i32::MAX
        } else if self.replica.preempts {
            self.replica.shape.priority
        } else {
            i32::MIN
        }
    }

    /// The pods of a namespace that are still there when the batch is placed, or leaving.
    fn neighbours(&self, namespace: &str) -> impl Iterator<Item = Cohort<'_>> {
        let replaced: foldhash::HashSet<_> =
            self.replaced.iter().map(|cohort| std::ptr::from_ref(cohort.shape)).collect();
        self.cluster
            .pods
            .cohorts(namespace)
            .filter(move |cohort| !replaced.contains(&std::ptr::from_ref(cohort.shape)))
    }

    /// How many of a cohort's pods wait for a node and are not part of the batch.
    fn unbound_strangers(&self, cohort: Cohort) -> i64 {
        let is_own = self.waiting.iter().any(|own| std::ptr::eq(own.shape, cohort.shape));
        if is_own { 0 } else { cohort.pending() }
    }

    fn namespace(&self) -> &str {
        self.pod_set.namespace()
    }
}
