//! A source of new nodes, as the range of nodes that it could add.

use std::collections::BTreeMap;
use std::fmt;

use super::providers::{Vocabulary, every_value_of};
use crate::model::cluster::projections::{Node, NodePool, NodeTemplate};
use crate::objects::label_values::LabelValues;
use crate::objects::labels::Labels;
use crate::objects::quantity::Quantity;
use crate::objects::resources::{Resource, ResourceList};
use crate::objects::taint::Taint;

pub const KARPENTER: &str = "Karpenter";
/// The label by which a node names its NodePool.
pub const NODE_POOL: &str = "karpenter.sh/nodepool";
/// The name of the limit on how many nodes there are.
const NODES: &str = "nodes";

#[derive(Debug, Clone)]
pub struct Pool {
    pub id: PoolId,
    /// What adds its nodes.
    pub autoscaler: &'static str,
    pub state: PoolState,
    /// Whether anything is known of its nodes.
    pub is_described: bool,
    /// Those that keep pods off.
    pub taints: Vec<Taint>,
    pub limits: Vec<Limit>,
    /// The labels that it defines, by their canonical keys.
    pub(super) labels: BTreeMap<String, LabelValues>,
    pub(super) vocabulary: Vocabulary,
    /// Of each node, where all are alike.
    pub(super) allocatable: ResourceList,
    /// The labels that tell its nodes from others.
    member_labels: Labels,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PoolId {
    pub kind: PoolKind,
    pub name: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PoolKind {
    NodePool,
    NodeGroup,
    /// All that an autoscaler could add, where its pools or groups are not known.
    Autoscaler,
}

#[derive(Debug, Clone, PartialEq)]
pub enum PoolState {
    Active,
    /// A pod names it, and it may be next in the same apply.
    Expected,
    /// With the error's code, which may be empty.
    BackingOff(String),
    /// It launches no nodes now, but may become Ready at any moment.
    NotReady,
    /// It keeps a number of nodes whatever is Pending, and has this many still to add or replace.
    Static {
        to_come: i64,
    },
    Deleting,
}

/// A cap on the summed capacity of a pool's nodes, or on their number.
#[derive(Debug, Clone, PartialEq)]
pub struct Limit {
    pub resource: Resource,
    pub hard: i64,
    pub used: i64,
    /// Whether someone set it. One that comes from a status may be stale, and proves nothing.
    pub is_declared: bool,
}

impl fmt::Display for PoolId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            PoolKind::NodePool => write!(f, "NodePool {}", self.name),
            PoolKind::NodeGroup => write!(f, "node group {}", self.name),
            PoolKind::Autoscaler => f.write_str(&self.name),
        }
    }
}

/// On Google Cloud a group's name is a long URL.
pub fn short_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or_default()
}

impl Limit {
    pub fn of_nodes(hard: i64, used: i64) -> Self {
        Self { resource: NODES.into(), hard, used, is_declared: true }
    }

    pub fn is_of_nodes(&self) -> bool {
        self.resource.name() == NODES
    }

    pub fn left(&self) -> i64 {
        self.hard.saturating_sub(self.used).max(0)
    }
}

impl Pool {
    /// One that may add any node.
    pub fn open(kind: PoolKind, name: &str, autoscaler: &'static str) -> Self {
        Self {
            id: PoolId { kind, name: name.into() },
            autoscaler,
            state: PoolState::Active,
            is_described: false,
            taints: Vec::new(),
            limits: Vec::new(),
            labels: BTreeMap::new(),
            vocabulary: Vocabulary::AnyCloud,
            allocatable: ResourceList::default(),
            member_labels: Labels::default(),
        }
    }

    /// All that an autoscaler could add.
    pub fn of_any(autoscaler: &'static str) -> Self {
        Self::open(PoolKind::Autoscaler, autoscaler, autoscaler)
    }

    pub fn of_node_pool<'n>(
        name: &str,
        node_pool: &NodePool,
        nodes: impl Iterator<Item = &'n Node>,
    ) -> Self {
        let mut pool = Self::open(PoolKind::NodePool, name, KARPENTER);
        let Some(template) = &node_pool.template else { return pool };
        pool.member_labels = Labels::from_iter([(NODE_POOL, name)]);
        pool.describe_by(template);
        let limits = node_pool.limits.iter().map(|(resource, hard)| Limit {
            resource: resource.clone(),
            hard: resource.round(hard),
            used: node_pool.used.get(resource).map_or(0, |used| resource.round(used)),
            is_declared: true,
        });
        pool.limits = limits.collect();
        if node_pool.is_deleting {
            pool.state = PoolState::Deleting;
        } else if let Some(replicas) = node_pool.replicas {
            let to_come = replicas.saturating_sub(pool.count_staying(node_pool, nodes));
            pool.state = PoolState::Static { to_come };
        } else if node_pool.is_not_ready {
            pool.state = PoolState::NotReady;
        }
        pool
    }

    /// How many of the pool's nodes are neither drifted nor being deleted, at most.
    fn count_staying<'n>(
        &self,
        node_pool: &NodePool,
        nodes: impl Iterator<Item = &'n Node>,
    ) -> i64 {
        let members = nodes.filter(|node| self.has_member(node));
        let not_drifted: i64 = members.map(|node| i64::from(!self.has_drifted_from(node))).sum();
        // The status leaves out nodes that are being deleted.
        let not_deleting = node_pool.used.get(&NODES.into()).map_or(i64::MAX, Quantity::units);
        not_drifted.min(not_deleting)
    }

    /// Whether the pool would no longer make this node, which Karpenter then replaces.
    fn has_drifted_from(&self, node: &Node) -> bool {
        let is_custom = |key: &str| !self.vocabulary.includes(key);
        let is_relabelled = self.labels.iter().any(|(key, values)| match node.labels.get(key) {
            Some(value) => !values.contains(value),
            None => is_custom(key) && !values.may_be_absent(),
        });
        is_relabelled
            || node.taints.iter().any(|one| is_custom(&one.key) && !self.taints.contains(one))
    }

    fn describe_by(&mut self, template: &NodeTemplate) {
        let NodeTemplate { labels, requirements, taints, class } = template;
        self.is_described = true;
        self.vocabulary = Vocabulary::of_node_class(&class.group);
        self.set_taints(taints.iter().cloned());

        let class_label = format!("{}/{}", class.group, class.kind.to_lowercase());
        let own = [(NODE_POOL, &self.id.name), (&class_label, &class.name)]
            .map(|(key, value)| (key, LabelValues::only(value)));
        let of_provider = self.vocabulary.provider().map(|provider| provider.labels);
        let fixed = labels.iter().chain(of_provider.unwrap_or_default().iter().copied());
        let fixed = fixed.map(|(key, value)| (key, LabelValues::only(value)));
        let required = requirements.iter().map(|one| (one.key.as_str(), one.values.clone()));
        self.define(own.into_iter().chain(fixed).chain(required));
    }

    /// A group of identical nodes.
    pub fn of_group(
        name: &str,
        autoscaler: &'static str,
        labels: &Labels,
        taints: impl Iterator<Item = Taint>,
        allocatable: ResourceList,
    ) -> Self {
        let mut pool = Self {
            is_described: true,
            allocatable,
            member_labels: labels.clone(),
            ..Self::open(PoolKind::NodeGroup, name, autoscaler)
        };
        pool.set_taints(taints);
        pool.define(labels.iter().map(|(key, value)| (key, LabelValues::only(value))));
        pool
    }

    fn set_taints(&mut self, taints: impl Iterator<Item = Taint>) {
        self.taints = taints.filter(Taint::keeps_pods_off).collect();
    }

    fn define<'k>(&mut self, labels: impl Iterator<Item = (&'k str, LabelValues)>) {
        for (key, values) in labels {
            let key = self.vocabulary.key_for(key, &values);
            let so_far = self.labels.entry(key.into()).or_insert_with(LabelValues::any);
            *so_far = so_far.intersection(&values);
        }
        // What an autoscaler makes of a pool that contradicts itself is not known.
        for values in self.labels.values_mut().filter(|values| values.is_empty()) {
            *values = LabelValues::any();
        }
    }

    /// Whether an edit to a NodePool could give its nodes this label.
    pub fn can_set(&self, key: &str, value: &str) -> bool {
        let fixed = self.vocabulary.provider().map_or([].as_slice(), |provider| provider.labels);
        key != NODE_POOL
            && fixed.iter().all(|(own, _)| *own != key)
            && every_value_of(key).is_none_or(|all| all.contains(&value))
    }

    /// Gives its nodes a label with these values, in place of those that it had.
    pub fn relabel(&mut self, key: &str, values: LabelValues) {
        self.labels.insert(self.vocabulary.key_for(key, &values).into(), values);
    }

    pub fn label_keys(&self) -> impl Iterator<Item = &str> {
        self.labels.keys().map(String::as_str)
    }

    pub(super) fn has_member(&self, node: &Node) -> bool {
        self.member_labels.is_subset_of(&node.labels)
    }

    pub fn count_members<'n>(&self, nodes: impl Iterator<Item = &'n Node>) -> i64 {
        nodes.map(|node| i64::from(self.has_member(node))).sum()
    }

    /// Whether it adds nodes at all.
    pub fn is_launching(&self) -> bool {
        match self.state {
            PoolState::Static { to_come } => to_come > 0,
            PoolState::Deleting => false,
            PoolState::Active
            | PoolState::Expected
            | PoolState::NotReady
            | PoolState::BackingOff(_) => true,
        }
    }

    /// Whether it can add nothing just now, although it could before and may again.
    pub fn is_stalled(&self) -> bool {
        let is_at_maximum = self.limits.iter().any(|limit| limit.left() == 0);
        matches!(self.state, PoolState::BackingOff(_))
            || (self.id.kind == PoolKind::NodeGroup && is_at_maximum)
    }
}
