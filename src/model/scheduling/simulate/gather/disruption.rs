//! What a scenario is gathered for: what happens to the nodes, and what is changed about workloads.

use std::rc::Rc;

use crate::model::cluster::NodeId;
use crate::model::scheduling::Fix;
use crate::model::scheduling::simulate::plan::{Plan, Successor};
use crate::model::scheduling::simulate::scenario::Owner;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    /// The nodes are cordoned, and their pods evicted within budgets.
    Drain,
    /// They are unreachable at once, and stay registered.
    Lose,
    /// There are none: controllers replace their own pods.
    Roll,
}

#[derive(Clone)]
pub struct Disruption {
    pub action: Action,
    pub nodes: Vec<NodeId>,
    /// The nodes are lost with their zone, so that no autoscaler can bring them back.
    pub is_lost_zone: bool,
    /// The nodes are drained in its order, and not at once.
    pub plan: Option<Rc<Plan>>,
}

impl Disruption {
    pub fn of(action: Action, nodes: Vec<NodeId>) -> Self {
        Self { action, nodes, is_lost_zone: false, plan: None }
    }

    /// Whether a node that leaves is there again under its own name, if any leaves.
    pub fn keeps_names(&self) -> bool {
        self.plan.as_ref().is_none_or(|plan| plan.successor != Successor::Replaced)
    }

    pub fn drain(nodes: Vec<NodeId>) -> Self {
        Self::of(Action::Drain, nodes)
    }
}

/// Workloads, each with what is changed about it.
pub type Changes = [(Owner, Vec<Fix>)];

/// These changes, and more fixes for one workload.
pub fn with_fixes(changes: &Changes, owner: &Owner, fixes: &[Fix]) -> Vec<(Owner, Vec<Fix>)> {
    let mut all = changes.to_vec();
    match all.iter_mut().find(|(known, _)| known.is(owner)) {
        Some((_, earlier)) => earlier.extend_from_slice(fixes),
        None => all.push((owner.clone(), fixes.to_vec())),
    }
    all
}
