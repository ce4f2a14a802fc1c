//! Cordons, taints, the node selector and node affinity.

use crate::cluster::projections::Node;
use crate::objects::pod::Taint;
use crate::scheduling::{Bar, Batch, Survey};

pub fn apply(batch: &Batch, survey: &mut Survey) {
    survey.bars = vec![Some(Bar::Vacant); batch.cluster.nodes.id_limit()];
    for (id, node, _) in batch.cluster.nodes.iter() {
        let tainted = || node.taints.iter().position(|taint| !tolerates(batch, taint));
        survey.bars[id] = unselected(batch, node)
            .or_else(|| tainted().map(|at| Bar::Taint(at.try_into().unwrap_or(0))));
    }
}

pub fn tolerates(batch: &Batch, taint: &Taint) -> bool {
    // A RuntimeClass can bring tolerations with it.
    (batch.hopeful && batch.replica.lacks_runtime_class())
        || batch.replica.spec.tolerations.iter().any(|toleration| toleration.tolerates(taint))
}

pub fn unselected(batch: &Batch, node: &Node) -> Option<Bar> {
    let spec = &batch.replica.spec;
    if !spec.node_selector.is_subset_of(&node.labels) {
        return Some(Bar::NodeSelector);
    }
    spec.node_affinity()
        .filter(|affinity| !affinity.matches(&node.name, &node.labels))
        .map(|_| Bar::NodeAffinity)
}
