//! The node selector, required node affinity, taints and cordons: the scheduler's NodeAffinity,
//! TaintToleration and NodeUnschedulable, in one sweep.

use crate::cluster::projections::Node;
use crate::objects::pod::PodSpec;
use crate::scheduling::batch::Batch;
use crate::scheduling::feasibility::{Feasibility, Rejection};

pub(super) fn filter(batch: &Batch, feasibility: &mut Feasibility) {
    for (id, slot) in feasibility.rejections.iter_mut().enumerate() {
        *slot = match batch.view.nodes().get(id) {
            Some(node) => rejection(&batch.replica.spec, node),
            None => Some(Rejection::NoSuchNode),
        };
    }
}

fn rejection(pod: &PodSpec, node: &Node) -> Option<Rejection> {
    if !pod.node_selector.is_subset_of(&node.labels) {
        return Some(Rejection::NodeSelector);
    }
    if pod.node_affinity().is_some_and(|affinity| !affinity.matches(&node.name, &node.labels)) {
        return Some(Rejection::NodeAffinity);
    }
    let untolerated = node.taints.iter().position(|taint| !pod.tolerates(taint))?;
    Some(Rejection::Taint(untolerated.try_into().unwrap_or(0)))
}
