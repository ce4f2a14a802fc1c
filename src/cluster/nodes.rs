//! Nodes and the load on them, in one array that a review can sweep in microseconds.

use std::sync::Arc;

use foldhash::HashMap;

use super::projections::{Node, Shape};
use crate::objects::resources::{Amounts, Resource};

/// A position in [`Nodes`]. It is reused once the node and its pods are gone.
pub type NodeId = usize;

/// The pods that are bound to a node and not about to leave.
#[derive(Default)]
pub struct Load {
    requested: Amounts,
    lowest_priority: Option<i32>,
    by_priority: Vec<(i32, Amounts)>,
    pub with_host_ports: Vec<Arc<Shape>>,
    pods: Vec<Arc<Shape>>,
}

impl Load {
    /// What is requested by pods whose priority is `priority` or higher.
    #[inline]
    pub fn held(&self, resource: &Resource, priority: i32) -> i64 {
        if self.lowest_priority.is_none_or(|lowest| lowest >= priority) {
            return self.requested.get(resource);
        }
        let tiers = self.by_priority.iter().filter(|(tier, _)| *tier >= priority);
        tiers.fold(0, |sum: i64, (_, amounts)| sum.saturating_add(amounts.get(resource)))
    }

    fn add(&mut self, pod: Arc<Shape>) {
        self.requested.add(&pod.requests, 1);
        self.lowest_priority =
            Some(self.lowest_priority.map_or(pod.priority, |lowest| lowest.min(pod.priority)));
        match self.by_priority.iter_mut().find(|(tier, _)| *tier == pod.priority) {
            Some((_, amounts)) => amounts.add(&pod.requests, 1),
            None => self.by_priority.push((pod.priority, pod.requests.clone())),
        }
        if !pod.host_ports.is_empty() {
            self.with_host_ports.push(pod.clone());
        }
        self.pods.push(pod);
    }

    /// Sums the rest again, because a sum that saturated cannot be subtracted from.
    fn remove(&mut self, pod: &Arc<Shape>) {
        let mut pods = std::mem::take(self).pods;
        if let Some(index) = pods.iter().position(|other| Arc::ptr_eq(other, pod)) {
            pods.swap_remove(index);
        }
        for pod in pods {
            self.add(pod);
        }
    }
}

/// A pod's event can come before its node's, so a slot can hold a load and no node.
#[derive(Default)]
struct Slot {
    node: Option<Node>,
    load: Load,
    /// Bound pods, those that are leaving included.
    residents: usize,
    name: Box<str>,
}

#[derive(Default)]
pub struct Nodes {
    slots: Vec<Slot>,
    ids: HashMap<Box<str>, NodeId>,
    vacant: Vec<NodeId>,
    count: usize,
    /// How many nodes there are of each entry in [`SERVERLESS`].
    serverless: [usize; 2],
}

const SERVERLESS: [(&str, &str); 2] = [("fargate-", "Fargate"), ("gk3-", "GKE Autopilot")];

impl Nodes {
    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Node, &Load)> {
        self.slots
            .iter()
            .enumerate()
            .filter_map(|(id, slot)| Some((id, slot.node.as_ref()?, &slot.load)))
    }

    pub fn get(&self, id: NodeId) -> Option<&Node> {
        self.slots.get(id)?.node.as_ref()
    }

    pub fn name(&self, id: NodeId) -> &str {
        self.slots.get(id).map_or("", |slot| &slot.name)
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// One more than the highest [`NodeId`].
    pub fn id_limit(&self) -> usize {
        self.slots.len()
    }

    pub(super) fn serverless_provider(&self) -> Option<&'static str> {
        SERVERLESS
            .iter()
            .zip(self.serverless)
            .find(|(_, count)| *count > 0)
            .map(|((_, provider), _)| *provider)
    }

    pub(super) fn put(&mut self, name: &str, node: Node) {
        let id = self.id_for(name);
        if self.slots[id].node.replace(node).is_none() {
            self.tally(name, 1);
        }
    }

    pub(super) fn remove(&mut self, name: &str) {
        if let Some(&id) = self.ids.get(name)
            && self.slots[id].node.take().is_some()
        {
            self.tally(name, -1);
            self.vacate_if_unused(id);
        }
    }

    pub(super) fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        let gone: Vec<_> = self.ids.keys().filter(|name| !keep(name)).cloned().collect();
        for name in gone {
            self.remove(&name);
        }
    }

    pub(super) fn bind(&mut self, node: &str, pod: &Arc<Shape>) -> NodeId {
        let id = self.id_for(node);
        self.slots[id].residents += 1;
        if !pod.terminating {
            self.slots[id].load.add(pod.clone());
        }
        id
    }

    pub(super) fn unbind(&mut self, id: NodeId, pod: &Arc<Shape>) {
        self.slots[id].residents -= 1;
        self.slots[id].load.remove(pod);
        self.vacate_if_unused(id);
    }

    fn tally(&mut self, name: &str, change: isize) {
        self.count = self.count.saturating_add_signed(change);
        for ((prefix, _), count) in SERVERLESS.iter().zip(&mut self.serverless) {
            if name.starts_with(prefix) {
                *count = count.saturating_add_signed(change);
            }
        }
    }

    fn id_for(&mut self, name: &str) -> NodeId {
        if let Some(&id) = self.ids.get(name) {
            return id;
        }
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(Slot::default());
            self.slots.len() - 1
        });
        self.slots[id].name = name.into();
        self.ids.insert(name.into(), id);
        id
    }

    fn vacate_if_unused(&mut self, id: NodeId) {
        let slot = &mut self.slots[id];
        if slot.node.is_none() && slot.residents == 0 {
            self.ids.remove(&std::mem::take(slot).name);
            self.vacant.push(id);
        }
    }
}
