//! Which nodes are there at one moment, and which of them take pods.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::{Change, Place, Simulation};
use crate::model::cluster::NodeId;
use crate::model::scheduling::domains::Domains;
use crate::model::scheduling::simulate::plan::Step;
use crate::model::scheduling::simulate::scenario::{Counter, PodId, Scenario, Subject};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NodeState {
    Open,
    Cordoned,
    /// Its pods must leave: it is drained, or lost.
    Draining,
    /// It has yet to join, or has been removed.
    Absent,
}

pub(super) struct Nodes {
    states: Vec<NodeState>,
    open: usize,
    /// The ids that are open, whether or not they have a node.
    open_set: FixedBitSet,
    /// By node, for those that a plan adds or removes. It is empty without a plan.
    occupants: Vec<Option<Box<Occupants>>>,
    /// Spread constraints with the same domains share one.
    vacancies: HashMap<(*const Domains, bool), Vacancies>,
}

#[derive(Default)]
struct Occupants {
    /// Each pod that has been on the node.
    pods: Vec<PodId>,
    /// What the node's pods add to each counter, while the node counts.
    counts: HashMap<usize, i64>,
    /// How many pods it has of each owner.
    by_owner: HashMap<usize, i64>,
}

/// The domains that a spread leaves out, because none of their nodes counts.
struct Vacancies {
    domains: Arc<Domains>,
    skips_closed: bool,
    /// By domain, how many of its nodes do not count.
    left_out: HashMap<usize, u32>,
    len: usize,
}

impl NodeState {
    #[inline]
    pub fn is_counted(self, skips_closed: bool) -> bool {
        self == Self::Open || (!skips_closed && self != Self::Absent)
    }
}

impl Vacancies {
    fn follow(&mut self, node: NodeId, from: NodeState, to: NodeState) {
        let [was_counted, is_counted] = [from, to].map(|state| state.is_counted(self.skips_closed));
        let Some(domain) = self.domains.of(node).filter(|_| was_counted != is_counted) else {
            return;
        };
        let (left_out, size) =
            (self.left_out.entry(domain).or_default(), self.domains.size_of(domain));
        self.len -= usize::from(*left_out == size);
        *left_out = if is_counted { *left_out - 1 } else { *left_out + 1 };
        self.len += usize::from(*left_out == size);
    }
}

fn key_of(counter: &Counter) -> (*const Domains, bool) {
    (Arc::as_ptr(&counter.domains), counter.skips_closed)
}

impl Nodes {
    /// Before anything happens to their pods.
    pub fn new(scenario: &Scenario) -> Self {
        let mut nodes = Self {
            states: vec![NodeState::Open; scenario.is_closed.len()],
            open: scenario.nodes,
            open_set: FixedBitSet::with_capacity(scenario.is_closed.len()),
            occupants: Vec::new(),
            vacancies: HashMap::default(),
        };
        nodes.open_set.insert_range(..);
        for counter in scenario.counters.iter().filter(|counter| counter.subject == Subject::Spread)
        {
            nodes.vacancies.entry(key_of(counter)).or_insert_with(|| Vacancies {
                domains: counter.domains.clone(),
                skips_closed: counter.skips_closed,
                left_out: HashMap::default(),
                len: 0,
            });
        }
        if scenario.plan.is_none() {
            scenario.is_closed.ones().for_each(|node| nodes.set(node, NodeState::Draining));
            return nodes;
        }
        nodes.occupants.resize_with(nodes.states.len(), || None);
        for step in scenario.steps() {
            step.arrival().into_iter().for_each(|node| nodes.set(node, NodeState::Absent));
            for node in step.arrival().into_iter().chain(step.departure()) {
                nodes.occupants[node].get_or_insert_default();
            }
        }
        for (id, pod) in scenario.pods.iter().enumerate() {
            let owner = scenario.group_of(id).owner;
            pod.origin.into_iter().for_each(|node| nodes.note_pod(node, id, owner, 1));
        }
        nodes
    }

    fn set(&mut self, node: NodeId, state: NodeState) {
        let before = std::mem::replace(&mut self.states[node], state);
        self.open_set.set(node, state == NodeState::Open);
        self.open += usize::from(state == NodeState::Open);
        self.open -= usize::from(before == NodeState::Open);
        self.vacancies.values_mut().for_each(|vacancies| vacancies.follow(node, before, state));
    }

    #[inline]
    fn occupants(&self, node: NodeId) -> Option<&Occupants> {
        self.occupants.get(node)?.as_deref()
    }

    fn occupants_mut(&mut self, node: NodeId) -> Option<&mut Occupants> {
        self.occupants.get_mut(node)?.as_deref_mut()
    }

    pub fn note_pod(&mut self, node: NodeId, pod: PodId, owner: usize, change: i64) {
        let Some(occupants) = self.occupants_mut(node) else { return };
        *occupants.by_owner.entry(owner).or_default() += change;
        if change > 0 && !occupants.pods.contains(&pod) {
            occupants.pods.push(pod);
        }
    }

    pub fn note_count(&mut self, node: NodeId, counter: usize, change: i64) {
        if let Some(occupants) = self.occupants_mut(node) {
            *occupants.counts.entry(counter).or_default() += change;
        }
    }
}

impl Simulation<'_> {
    #[inline]
    pub fn node_state(&self, node: NodeId) -> NodeState {
        self.nodes.states[node]
    }

    pub fn open_set(&self) -> &FixedBitSet {
        &self.nodes.open_set
    }

    pub fn open_nodes(&self) -> usize {
        self.nodes.open
    }

    /// How many domains of a spread's counter have a node that counts.
    pub fn eligible_domains(&self, counter: &Counter) -> usize {
        let vacancies = self.nodes.vacancies.get(&key_of(counter));
        counter.domains.len - vacancies.map_or(0, |vacancies| vacancies.len)
    }

    /// For a node that the plan adds or removes.
    pub fn pods_on(&self, node: NodeId) -> Vec<PodId> {
        let ever = self.nodes.occupants(node).into_iter().flat_map(|own| &own.pods);
        ever.copied().filter(|pod| self.node_of(*pod) == Some(node)).collect()
    }

    /// How many pods of an owner such a node has.
    pub fn pods_of(&self, owner: usize, node: NodeId) -> i64 {
        self.nodes.occupants(node).and_then(|own| own.by_owner.get(&owner)).copied().unwrap_or(0)
    }

    pub fn next_step(&self) -> Option<Step> {
        self.scenario.steps().get(self.steps_taken).copied()
    }

    /// A pod that has come back to a drained node goes with that node, whatever its budget.
    pub fn take_step(&mut self) {
        let Some(step) = self.next_step() else { return };
        self.undo.push(Change::Step);
        self.steps_taken += 1;
        match step {
            Step::Cordon(node) => self.change_node(node, NodeState::Cordoned),
            Step::Drain(node) => {
                self.change_node(node, NodeState::Draining);
                for pod in self.pods_on(node) {
                    if self.places[pod] == Place::Bound(node) {
                        self.move_to(pod, Place::ToEvict(node));
                    }
                }
            }
            Step::Join(_) | Step::Remove(_) | Step::Return { .. } => {}
        }
        if let Some(node) = step.departure() {
            self.pods_on(node).into_iter().for_each(|pod| self.evict(pod));
            self.change_node(node, NodeState::Absent);
        }
        step.arrival().into_iter().for_each(|node| self.change_node(node, NodeState::Open));
    }

    fn change_node(&mut self, node: NodeId, state: NodeState) {
        self.undo.push(Change::Node(node, self.node_state(node)));
        self.set_node(node, state);
    }

    pub(super) fn set_node(&mut self, node: NodeId, state: NodeState) {
        let counts = self.nodes.occupants(node).into_iter().flat_map(|own| &own.counts);
        let counts: Vec<_> = counts
            .map(|(counter, pods)| (*counter, *pods))
            .filter(|(_, pods)| *pods != 0)
            .collect();
        counts.iter().for_each(|(counter, pods)| _ = self.count_in_domain(*counter, node, -pods));
        self.nodes.set(node, state);
        counts.iter().for_each(|(counter, pods)| _ = self.count_in_domain(*counter, node, *pods));
    }
}
