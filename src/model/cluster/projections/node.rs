//! Nodes.

use serde::Deserialize;

use crate::objects::affinity::ZONE_KEYS;
use crate::objects::labels::Labels;
use crate::objects::meta::Parts;
use crate::objects::resources::{Amounts, Resource, ResourceList};
use crate::objects::taint::Taint;

/// The taint that stands for a cordon.
pub const CORDON: &str = "node.kubernetes.io/unschedulable";
const KUBELET_DEFAULT_MAX_PODS: i64 = 110;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(from = "Parts<NodeSpec, NodeStatus>")]
pub struct Node {
    pub name: Box<str>,
    pub labels: Labels,
    pub accept: Option<Box<str>>,
    /// Those that keep pods off. A cordon is among them, as [`CORDON`].
    pub taints: Box<[Taint]>,
    /// The node is cordoned and has not been given the taint yet, so the one in `taints` is ours.
    cordon_is_implied: bool,
    pub allocatable: Amounts,
    pub declared_features: Box<[Box<str>]>,
}

impl Node {
    pub fn zone(&self) -> Option<&str> {
        ZONE_KEYS.iter().find_map(|key| self.labels.get(key))
    }

    pub fn has_taint(&self, key: &str) -> bool {
        self.taints.iter().any(|taint| &*taint.key == key)
    }

    pub fn uncordon(&mut self) {
        self.taints = self.taints.iter().filter(|one| &*one.key != CORDON).cloned().collect();
    }

    /// The taints that the Node object really has.
    pub fn written_taints(&self) -> impl Iterator<Item = &Taint> {
        self.taints.iter().filter(|taint| !(self.cordon_is_implied && &*taint.key == CORDON))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeSpec {
    unschedulable: bool,
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeStatus {
    declared_features: Box<[Box<str>]>,
    allocatable: ResourceList,
    capacity: ResourceList,
}

impl From<Parts<NodeSpec, NodeStatus>> for Node {
    fn from(Parts { metadata, spec, status }: Parts<NodeSpec, NodeStatus>) -> Self {
        let mut taints = spec.taints;
        taints.retain(Taint::keeps_pods_off);
        let cordon_is_implied =
            spec.unschedulable && !taints.iter().any(|taint| &*taint.key == CORDON);
        if cordon_is_implied {
            taints.insert(0, Taint::of(CORDON, "NoSchedule"));
        }
        let mut allocatable =
            if status.allocatable.is_empty() { status.capacity } else { status.allocatable };
        // Every kubelet reports a pod limit. A hand-written snapshot without one does not mean 0.
        if allocatable.get(&Resource::Pods).is_none() && !allocatable.is_empty() {
            allocatable.set(&Resource::Pods, Resource::Pods.quantity(KUBELET_DEFAULT_MAX_PODS));
        }
        Self {
            accept: metadata.accept(),
            name: metadata.name.into(),
            labels: metadata.labels,
            taints: taints.into(),
            cordon_is_implied,
            allocatable: allocatable.rounded(),
            declared_features: status.declared_features,
        }
    }
}
