//! The nodes that are worth trying again, for a pod that has found none during an upgrade.
//!
//! Such a pod is tried after every step. An open node only fills up unless a pod is preempted, so
//! those that lacked the resources need no second look.

use foldhash::HashMap;

use super::plan::Step;
use super::scenario::{PodId, Scenario};
use super::simulation::{NodeState, Simulation};
use crate::model::cluster::NodeId;

#[derive(Default)]
pub(super) struct Shortlists {
    /// By group, and by the nodes that reach the pod's volumes.
    lists: HashMap<(usize, Option<*const NodeId>), Shortlist>,
    /// The nodes that have joined, in that order.
    joined: Vec<NodeId>,
}

struct Shortlist {
    nodes: Vec<NodeId>,
    /// How many of the nodes that have joined it has seen.
    seen: usize,
}

impl Shortlists {
    pub fn note(&mut self, step: Step) {
        self.joined.extend(step.arrival());
    }

    pub fn forget(&mut self) {
        self.lists.clear();
    }

    /// `None` if any node is worth trying.
    pub fn of(&mut self, pod: PodId, state: &Simulation) -> Option<&[NodeId]> {
        let list = self.lists.get_mut(&key_of(pod, state.scenario))?;
        let filters = state.filters(pod);
        list.nodes.extend(self.joined[list.seen..].iter().filter(|node| filters.reaches(**node)));
        list.seen = self.joined.len();
        list.nodes.retain(|node| filters.is_usable(*node) && filters.has_resources(*node));
        Some(&list.nodes)
    }

    /// For a pod that no node takes now: whether one ever could. It then has a list.
    pub fn may_serve(&mut self, pod: PodId, state: &Simulation) -> bool {
        let (scenario, filters) = (state.scenario, state.filters(pod));
        let (group, key) = (scenario.group_of(pod), key_of(pod, scenario));
        if group.enters_closed || self.lists.contains_key(&key) {
            return true;
        }
        let has_gone = |node: NodeId| {
            let is_old = node < scenario.first_new_node;
            is_old && state.node_state(node) != NodeState::Open
        };
        let may_serve =
            filters.candidates(0).any(|node| group.nodes.accepts(node) && !has_gone(node));
        if may_serve {
            let nodes = filters.usable().filter(|node| filters.has_resources(*node)).collect();
            self.lists.insert(key, Shortlist { nodes, seen: self.joined.len() });
        }
        may_serve
    }
}

fn key_of(pod: PodId, scenario: &Scenario) -> (usize, Option<*const NodeId>) {
    let pod = &scenario.pods[pod];
    (pod.group, pod.volumes.as_ref().map(|volumes| volumes.reach.as_ptr()))
}
