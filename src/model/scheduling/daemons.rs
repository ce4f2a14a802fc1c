//! The DaemonSet pods that a new node gets before any replica.
//!
//! They shape advice, warnings and the rehearsal of an upgrade. No denial rests on them.

use super::admission::{Refusal, Replacement, Replica};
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

    /// A node like this one with their requests taken off its allocatable, and their pods.
    pub fn new_node_like(&self, id: NodeId) -> Option<(Node, Vec<&Shape>)> {
        let mut node = self.index.nodes.get(id)?.clone();
        let pods = self.pods_on(id, &node, Shape::is_for_one_node);
        let pods: Vec<_> = pods.into_iter().map(|(_, pod)| pod).collect();
        node.allocatable.subtract(&requested_by(pods.iter().copied()));
        Some((node, pods))
    }

    /// The pods that a drain leaves on the `old` node and that its successor gets too, and those
    /// that only the successor gets. Each with its namespace.
    pub fn on_successor(&self, old: NodeId, new: &Node) -> Vec<(&str, &Shape)> {
        let mut pods = self.pods_on(old, new, |pod| !pod.is_evicted_by_drains());
        let unwanted = self.all.iter().filter(|(_, pod)| !pod.asks_for(new));
        unwanted.for_each(|(set, _)| pods.retain(|pod| !is_made_by(*set, *pod)));
        pods
    }

    /// The DaemonSets that have a pod on the `old` node, and would have none on its successor.
    pub fn left_behind(&self, old: NodeId, new: &Node) -> impl Iterator<Item = String> {
        let load = self.index.nodes.load(old);
        let unwanted = self.all.iter().filter(|(_, pod)| !pod.asks_for(new)).map(|(set, _)| *set);
        let running = unwanted.filter(move |set| {
            load.is_some_and(|load| load.pods().any(|pod| is_made_by(*set, pod)))
        });
        running.map(|set| set.to_string())
    }

    /// The DaemonSets that run now, and that admission would or may give no pod on one of the `new`
    /// nodes.
    pub fn refusals(&self, new: &[&Node]) -> impl Iterator<Item = (String, Refusal)> {
        let wanted = self.all.iter().filter(|(_, pod)| new.iter().any(|node| pod.asks_for(node)));
        wanted.filter_map(|(set, _)| {
            let (running, template) =
                (*self.index.pods.own(*set, false).first()?, &set.set.template);
            let by_level = || {
                Refusal::by_pod_security(
                    &template.spec,
                    template.annotations(),
                    set.namespace(),
                    self.index,
                )
            };
            let refusal =
                Replacement::of(running, &View::of(self.index)).refusal.or_else(by_level)?;
            Some((set.to_string(), refusal))
        })
    }

    /// For a `new` node like the one with this id. The pods that run on that and that `come_again`
    /// show what admission adds, so they stand for their templates.
    fn pods_on(
        &self,
        id: NodeId,
        new: &Node,
        come_again: fn(&Shape) -> bool,
    ) -> Vec<(&str, &Shape)> {
        let Some(load) = self.index.nodes.load(id) else { return Vec::new() };
        let running: Vec<_> = load.pods().filter(|(_, pod)| come_again(pod)).collect();
        let is_running = |set: PodSetRef| running.iter().any(|pod| is_made_by(set, *pod));
        let to_come = self.all.iter().filter(|(set, pod)| pod.asks_for(new) && !is_running(*set));
        running
            .iter()
            .copied()
            .chain(to_come.map(|(set, pod)| (set.namespace(), &pod.shape)))
            .collect()
    }
}

fn is_made_by(set: PodSetRef, (namespace, pod): (&str, &Shape)) -> bool {
    namespace == set.namespace() && pod.belongs_to(set, false)
}

pub(super) fn requested_by<'s>(pods: impl IntoIterator<Item = &'s Shape>) -> Amounts {
    let mut sum = Amounts::default();
    pods.into_iter().for_each(|pod| sum.add(&pod.requests));
    sum
}
