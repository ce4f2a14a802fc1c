//! Nodes and the load on them, in one array that a review can sweep in microseconds.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::cohort::{CohortId, NodeId, SharedShape};
use super::columns::Columns;
use super::memo::Memo;
use super::name_order::NameOrder;
use super::projections::{Node, Shape, provisioner_of};
use crate::objects::resources::{Amounts, Resource};

/// The pods that are bound to a node and not terminating.
#[derive(Default)]
pub struct Load {
    requested: Amounts,
    pub(super) lowest_priority: Option<i32>,
    by_priority: Vec<(i32, Amounts)>,
    /// How many claims the pods mount. One that two of them share counts twice.
    pub claims: i64,
    pods: Vec<SharedShape>,
}

impl Load {
    /// What is requested by pods whose priority is `priority` or higher.
    #[inline]
    pub fn requested(&self, resource: &Resource, priority: i32) -> i64 {
        if self.lowest_priority.is_none_or(|lowest| lowest >= priority) {
            return self.requested.get(resource);
        }
        let tiers = self.by_priority.iter().filter(|(tier, _)| *tier >= priority);
        tiers.map(|(_, amounts)| amounts.get(resource)).fold(0, i64::saturating_add)
    }

    /// Each with its namespace.
    pub fn pods(&self) -> impl Iterator<Item = (&str, &Shape)> {
        self.pods.iter().map(|pod| (pod.namespace(), pod.get()))
    }

    /// The cohort of each pod.
    pub(super) fn cohorts(&self) -> impl Iterator<Item = CohortId> {
        self.pods.iter().map(SharedShape::id)
    }

    fn add(&mut self, pod: SharedShape) {
        let shape = pod.get();
        self.requested.add(&shape.requests);
        let lowest = self.lowest_priority.unwrap_or(shape.priority);
        self.lowest_priority = Some(lowest.min(shape.priority));
        if let Some((_, amounts)) =
            self.by_priority.iter_mut().find(|(tier, _)| *tier == shape.priority)
        {
            amounts.add(&shape.requests);
        } else {
            self.by_priority.reserve_exact(1);
            self.by_priority.push((shape.priority, shape.requests.clone()));
        }
        self.claims += i64::try_from(shape.claims().len()).unwrap_or(0);
        self.pods.push(pod);
    }

    /// Sums the rest again, because a sum that saturated cannot be subtracted from.
    fn remove(&mut self, pod: &SharedShape) {
        let mut pods = std::mem::take(self).pods;
        if let Some(index) = pods.iter().position(|other| other.id() == pod.id()) {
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
    /// Terminating ones included.
    bound_pods: usize,
    name: Box<str>,
}

#[derive(Default)]
pub struct Nodes {
    slots: Vec<Slot>,
    ids: HashMap<Box<str>, NodeId>,
    pub(super) by_name: NameOrder,
    pub(super) columns: Columns,
    /// For what is made from the nodes, and from none of their pods.
    pub(super) memo: Memo,
    vacant: Vec<NodeId>,
    count: usize,
    /// How many nodes each autoscaler that is known by its nodes has made.
    provisioned: BTreeMap<&'static str, usize>,
}

impl Nodes {
    pub fn iter(&self) -> impl Iterator<Item = &Node> {
        self.slots.iter().filter_map(|slot| slot.node.as_ref())
    }

    pub fn get(&self, id: NodeId) -> Option<&Node> {
        self.slots.get(id)?.node.as_ref()
    }

    pub fn load(&self, id: NodeId) -> Option<&Load> {
        Some(&self.slots.get(id)?.load)
    }

    pub fn name(&self, id: NodeId) -> &str {
        self.slots.get(id).map_or("", |slot| &slot.name)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.slots.iter().filter(|slot| slot.node.is_some()).map(|slot| &*slot.name)
    }

    pub fn named(&self, name: &str) -> Option<&Node> {
        self.get(self.id_of(name)?)
    }

    pub fn id_of(&self, name: &str) -> Option<NodeId> {
        self.ids.get(name).copied().filter(|id| self.get(*id).is_some())
    }

    pub(super) fn pods_on(&self, name: &str) -> impl Iterator<Item = &SharedShape> {
        self.ids.get(name).into_iter().flat_map(|id| &self.slots[*id].load.pods)
    }

    pub fn len(&self) -> usize {
        self.count
    }

    /// One more than the highest [`NodeId`].
    pub fn id_limit(&self) -> usize {
        self.slots.len()
    }

    /// Of the pods on any node.
    pub fn lowest_priority(&self) -> i32 {
        self.columns.lowest_priority_of_all()
    }

    /// An autoscaler that has made some of the nodes.
    pub(super) fn provisioner(&self) -> Option<&'static str> {
        self.provisioned.iter().find(|(_, count)| **count > 0).map(|(name, _)| *name)
    }

    pub(super) fn put(&mut self, name: &str, node: Node) {
        let id = self.id_for(name);
        if self.get(id) != Some(&node) {
            self.memo.clear();
        }
        self.tally(&node, 1);
        if let Some(replaced) = self.slots[id].node.replace(node) {
            self.tally(&replaced, -1);
        }
        self.update_columns(id);
    }

    pub(super) fn remove(&mut self, name: &str) {
        if let Some(&id) = self.ids.get(name)
            && let Some(removed) = self.slots[id].node.take()
        {
            self.memo.clear();
            self.tally(&removed, -1);
            self.update_columns(id);
            self.vacate_if_unused(id);
        }
    }

    pub(super) fn bind(&mut self, node: &str, pod: &SharedShape) -> NodeId {
        let id = self.id_for(node);
        self.slots[id].bound_pods += 1;
        if !pod.get().terminating {
            self.slots[id].load.add(pod.clone());
        }
        self.update_columns(id);
        id
    }

    pub(super) fn unbind(&mut self, id: NodeId, pod: &SharedShape) {
        self.slots[id].bound_pods -= 1;
        self.slots[id].load.remove(pod);
        self.update_columns(id);
        self.vacate_if_unused(id);
    }

    fn update_columns(&mut self, id: NodeId) {
        let Slot { node, load, .. } = &self.slots[id];
        self.columns.update(id, node.as_ref(), load);
    }

    fn tally(&mut self, node: &Node, change: isize) {
        self.count = self.count.saturating_add_signed(change);
        if let Some(provisioner) = provisioner_of(node) {
            let count = self.provisioned.entry(provisioner).or_default();
            *count = count.saturating_add_signed(change);
        }
    }

    fn id_for(&mut self, name: &str) -> NodeId {
        if let Some(&id) = self.ids.get(name) {
            return id;
        }
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.memo.clear();
            self.slots.push(Slot::default());
            self.slots.len() - 1
        });
        self.slots[id].name = name.into();
        self.ids.insert(name.into(), id);
        self.by_name.insert(id, |other| (*self.slots[other].name).cmp(name));
        id
    }

    fn vacate_if_unused(&mut self, id: NodeId) {
        let slot = &mut self.slots[id];
        if slot.node.is_none() && slot.bound_pods == 0 {
            self.ids.remove(&std::mem::take(slot).name);
            self.by_name.remove(id);
            self.vacant.push(id);
        }
    }
}
