//! The DaemonSet pods that a new node gets before any replica.
//!
//! They only shape advice and warnings. No denial rests on them.

use super::admission::Replica;
use crate::model::cluster::projections::{Node, Shape};
use crate::model::cluster::view::View;
use crate::model::cluster::{Cluster, NodeId};
use crate::objects::resources::Amounts;
use crate::objects::workload::{PodSetRef, Workload};

/// Each DaemonSet, with the pod that it would make.
pub(super) struct Daemons<'a> {
    index: &'a Cluster,
    all: Vec<(PodSetRef<'a>, Replica)>,
}

impl<'a> Daemons<'a> {
    pub fn of(index: &'a Cluster, but_for: Option<&Workload>) -> Self {
        // A view of its own, so that what they read does not count as read for the verdict.
        let (view, own) = (View::of(index), but_for.map(Workload::reference));
        let others = index.daemon_sets().filter(|other| Some(other.reference()) != own);
        let sets = others.flat_map(Workload::pod_sets);
        let staying = sets.filter(|set| set.meta().deletion_timestamp.is_none());
        Self { index, all: staying.map(|set| (set, Replica::of(set, None, &view))).collect() }
    }

    pub fn pods(&self) -> impl Iterator<Item = &Replica> {
        self.all.iter().map(|(_, pod)| pod)
    }

    /// A node like this one with their requests taken off its allocatable, and their pods. Those
    /// that run on it show what admission adds, so they stand for their templates.
    pub fn new_node_like(&self, id: NodeId) -> Option<(Node, Vec<&Shape>)> {
        let (mut node, load) = (self.index.nodes.get(id)?.clone(), self.index.nodes.load(id)?);
        let running: Vec<_> = load.pods().filter(|(_, pod)| pod.is_for_one_node()).collect();
        let is_running = |set: PodSetRef| {
            running.iter().any(|(home, pod)| *home == set.namespace() && pod.belongs_to(set, false))
        };
        let to_come = self.all.iter().filter(|(set, pod)| pod.asks_for(&node) && !is_running(*set));
        let pods: Vec<_> =
            running.iter().map(|(_, pod)| *pod).chain(to_come.map(|(_, pod)| &pod.shape)).collect();
        node.allocatable.subtract(&requested_by(pods.iter().copied()));
        Some((node, pods))
    }
}

pub(super) fn requested_by<'s>(pods: impl IntoIterator<Item = &'s Shape>) -> Amounts {
    let mut sum = Amounts::default();
    pods.into_iter().for_each(|pod| sum.add(&pod.requests));
    sum
}
