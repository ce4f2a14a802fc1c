//! The DaemonSet pods that a new node gets before any replica.
//!
//! They only shape advice and warnings. No denial rests on them.

use super::admission::Replica;
use super::batch::Batch;
use crate::model::cluster::NodeId;
use crate::model::cluster::projections::Shape;
use crate::model::cluster::view::View;
use crate::objects::resources::Amounts;
use crate::objects::workload::{PodSetRef, Workload};

/// Each DaemonSet but the batch's own, with the pod that it would make.
pub(super) struct Daemons<'a>(Vec<(PodSetRef<'a>, Replica)>);

impl<'a> Daemons<'a> {
    pub fn beside(batch: &Batch<'a>) -> Self {
        let index = batch.view.index();
        // A view of its own, so that what they read does not count as read for the verdict.
        let view = View::of(index);
        let own = batch.pod_set.workload;
        let others = index.daemon_sets().filter(|one| one.reference() != own.reference());
        let sets = others.flat_map(Workload::pod_sets);
        let staying = sets.filter(|set| set.meta().deletion_timestamp.is_none());
        Self(staying.map(|set| (set, Replica::of(set, None, &view))).collect())
    }

    pub fn pods(&self) -> impl Iterator<Item = &Replica> {
        self.0.iter().map(|(_, pod)| pod)
    }

    /// The pods that a new node like this one would get. Those that run on it show what admission
    /// adds, so they stand for their templates.
    pub fn on_a_node_like<'s>(&'s self, id: NodeId, batch: &'s Batch) -> Vec<&'s Shape> {
        let nodes = &batch.view.index().nodes;
        let (Some(node), Some(load)) = (nodes.get(id), nodes.load(id)) else { return Vec::new() };
        let running: Vec<_> = load.pods().filter(|(_, pod)| is_daemon(pod)).collect();
        let is_running = |set: PodSetRef| {
            running.iter().any(|(home, pod)| *home == set.namespace() && pod.belongs_to(set, false))
        };
        let to_come = self.0.iter().filter(|(set, pod)| pod.asks_for(node) && !is_running(*set));
        running.iter().map(|(_, pod)| *pod).chain(to_come.map(|(_, pod)| &pod.shape)).collect()
    }
}

pub(super) fn is_daemon(pod: &Shape) -> bool {
    pod.controller.as_ref().is_some_and(|owner| owner.is_a("apps", "DaemonSet"))
}

pub(super) fn requested_by<'s>(pods: impl IntoIterator<Item = &'s Shape>) -> Amounts {
    let mut sum = Amounts::default();
    pods.into_iter().for_each(|pod| sum.add(&pod.requests));
    sum
}
