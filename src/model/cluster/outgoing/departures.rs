//! Which of one workload's pods its controller is about to delete.

use super::Fate;
use crate::model::cluster::cohort::Cohort;
use crate::model::cluster::index::Cluster;
use crate::model::cluster::owners::TopOwner;
use crate::model::cluster::removal::Part;
use crate::objects::workload::{Placement, PodSetRef, ordinal};

type Departure = (Vec<Part>, Fate);

impl Cluster {
    /// `pods` are all that the owner has. A departure may turn out to hold none.
    pub(super) fn departures(&self, owner: TopOwner, pods: &[Cohort]) -> Vec<Departure> {
        if let Some((_, set)) = owner.replica_set.filter(|_| owner.kind == "ReplicaSet") {
            return Vec::from_iter(self.surplus(pods, set.replicas));
        }
        if let Some(pod_set) = owner.workload.and_then(|workload| workload.pod_sets().next()) {
            return self.departures_from(pod_set, pods);
        }
        // The index leaves out a CronJob's Jobs, whose names end in a number. A hand-written
        // snapshot may leave out any workload, but for the Deployment of a ReplicaSet that it holds.
        let is_left_out = owner.kind == "Job" && ordinal(owner.name).is_some();
        let is_listed = owner.replica_set.is_some() || (self.is_complete && !is_left_out);
        let is_deleted = is_listed && owner.table.is_some_and(|kind| self.gap(kind).is_none());
        if is_deleted { self.all_gone(pods) } else { Vec::new() }
    }

    pub(super) fn departures_from(&self, pod_set: PodSetRef, pods: &[Cohort]) -> Vec<Departure> {
        if pod_set.meta().deletion_timestamp.is_some() || pod_set.suspended {
            return self.all_gone(pods);
        }

        // Which pods of a DaemonSet or a StatefulSet go is known, by their node or their number.
        let (unwanted, rolled) = match (pod_set.placement, pod_set.first_ordinal) {
            (Placement::EveryNode, _) => (
                self.parts(pods, |pod, shape| self.is_misplaced(pod, shape, pod_set)),
                self.parts(pods, |pod, shape| !self.is_misplaced(pod, shape, pod_set)),
            ),
            (_, Some(first)) => {
                let end = first + pod_set.replicas;
                let first_rolled = first + pod_set.rollout.partition();
                let numbered = |which: &dyn Fn(i64) -> bool| {
                    self.parts(pods, |pod, _| ordinal(&pod.name).is_some_and(which))
                };
                (
                    numbered(&|n| !(first..end).contains(&n)),
                    numbered(&|n| (first_rolled..end).contains(&n)),
                )
            }
            (_, None) => {
                let replaced = self.rolled(pod_set, self.parts(pods, |_, _| true));
                return Vec::from_iter(replaced.or_else(|| self.surplus(pods, pod_set.replicas)));
            }
        };
        [(unwanted, Fate::Gone)].into_iter().chain(self.rolled(pod_set, rolled)).collect()
    }

    fn rolled(&self, pod_set: PodSetRef, parts: Vec<Part>) -> Option<Departure> {
        self.replacement(pod_set, &parts).map(|fate| (parts, fate))
    }

    pub(super) fn all_gone(&self, pods: &[Cohort]) -> Vec<Departure> {
        vec![(self.parts(pods, |_, _| true), Fate::Gone)]
    }

    /// A controller deletes the pods that wait for a node before any that runs.
    fn surplus(&self, pods: &[Cohort], wanted: i64) -> Option<Departure> {
        let total: i64 = pods.iter().map(|cohort| cohort.size()).sum();
        let running = total - pods.iter().map(|cohort| cohort.pending()).sum::<i64>();
        if total <= wanted {
            None
        } else if wanted == 0 {
            Some((self.parts(pods, |_, _| true), Fate::Gone))
        } else if running <= wanted {
            Some((self.parts(pods, |pod, _| pod.node.is_none()), Fate::Gone))
        } else {
            Some((
                self.parts(pods, |_, _| true),
                Fate::Thinned { leaving: running - wanted, staying: wanted },
            ))
        }
    }
}
