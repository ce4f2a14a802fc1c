//! Tells a dump of a real cluster from a hand-written one, and what the dump leaves out.
//!
//! A hand-written file is the whole of its cluster. A dump holds only the kinds that somebody asked
//! kubectl for, so one that it wholly lacks is unknown.

use foldhash::HashSet;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::model::cluster::{Cluster, Gap, Kind, kinds};
use crate::model::scheduling::growth::NODE_POOL;
use crate::objects::meta::{ObjectRef, Parts, Unread};
use crate::objects::read;

#[derive(Default)]
pub(super) struct Contents {
    kinds: HashSet<&'static Kind>,
    /// Some node reports its kubelet's version, as every real one does.
    is_dump: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeStatus {
    node_info: NodeInfo,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeInfo {
    kubelet_version: String,
}

impl Contents {
    pub fn add(&mut self, object: &ObjectRef, json: &RawValue) {
        self.add_kind(object);
        if !self.is_dump && kinds::of(object) == Some(&kinds::NODES) {
            let node: Parts<Unread, NodeStatus> = read(json).unwrap_or_default();
            self.is_dump = !node.status.node_info.kubelet_version.is_empty();
        }
    }

    /// Any ConfigMap shows that ConfigMaps were asked for, though only one name is indexed.
    pub fn add_kind(&mut self, object: &ObjectRef) {
        let is_its_kind = |kind: &&Kind| kind.name == object.kind && kind.group() == object.group();
        self.kinds.extend(kinds::all().find(is_its_kind));
    }

    pub fn mark_what_is_left_out(&self, cluster: &mut Cluster) {
        for kind in kinds::all().filter(|kind| self.is_dump && !self.kinds.contains(kind)) {
            let has_pools = *kind == kinds::NODE_POOLS.kind
                && cluster.nodes.iter().any(|node| node.labels.get(NODE_POOL).is_some());
            let reason = if has_pools { POOLS_LEFT_OUT } else { Gap::NOT_IN_DUMP };
            cluster.set_gap(kind, Some(reason));
        }
    }
}

const POOLS_LEFT_OUT: &str = "the dump has only their nodes";

/// What a dump's gaps mean, and how to fill them.
pub(super) fn notes(cluster: &Cluster) -> Vec<String> {
    let left_out: Vec<_> = cluster.gaps().filter(|gap| gap.is_not_in_dump()).collect();
    let lacks = |kind: &Kind| left_out.iter().any(|gap| gap.kind == kind);
    let mut notes = Vec::new();
    for (kind, consequence) in [
        (&kinds::PODS, "only what no empty node could run is denied, and no drain is safe"),
        (&kinds::BUDGETS.kind, "no drain that evicts a pod is safe"),
        (&kinds::AUTOSCALER_STATUS.kind, "it does not show whether Cluster Autoscaler adds nodes"),
    ] {
        if lacks(kind) {
            notes.push(format!("the dump has no {}: {consequence}", kind.plural));
        }
    }
    if !left_out.is_empty() {
        let plurals: Vec<_> = left_out.iter().map(|gap| gap.kind.plural).collect();
        notes.push(format!(
            "a kind that a dump lacks is unknown. Use plimsoll snapshot, which has them all, or add \
             these with kubectl get -A -o json: {}",
            plurals.join(", ")
        ));
    }
    notes
}
