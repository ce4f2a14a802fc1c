//! One moment of a scenario: where each pod is, and what the eviction API would do next.
//!
//! A replacement is taken to be Ready as soon as it has a node, and its disks.

mod counts;
mod nodes;

use std::cmp::Reverse;

pub(super) use self::counts::Counts;
pub(super) use self::nodes::NodeState;
use self::nodes::Nodes;
use super::scenario::{Counter, Footprint, PodId, Residents, Scenario, Subject};
use crate::model::cluster::NodeId;
use crate::model::cluster::projections::Health;

/// A disk stays with the pods that have it, so each of those outweighs any number of replacements.
const HOLDS_THE_DISK: i64 = 1 << 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Place {
    /// It has not been evicted.
    Original,
    /// It is deleted, and still holds its room. Only a rollout tells this from `Gone`.
    Terminating,
    /// Its replacement needs a node.
    Pending,
    /// Its replacement is on this node.
    Bound(NodeId),
    /// The same, and that node is being drained in its turn.
    ToEvict(NodeId),
    /// It was evicted, and has no replacement.
    Gone,
}

impl Place {
    fn is_at_origin(self) -> bool {
        matches!(self, Self::Original | Self::Terminating)
    }
}

/// What becomes of the pods that are not Ready.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Recovery {
    /// Those that are starting get Ready, and so does every replacement.
    Full,
    /// None does, and neither do their replacements.
    None,
}

pub(super) struct Simulation<'s> {
    pub scenario: &'s Scenario,
    pub recovery: Recovery,
    pub places: Vec<Place>,
    /// By supply, and then by its slot.
    free: Vec<Vec<i64>>,
    /// For each counter.
    pub counts: Vec<Counts>,
    /// For each budget, with the pods that wait for a disk.
    ready: Vec<i64>,
    /// For each owner, likewise.
    ready_by_owner: Vec<i64>,
    nodes: Nodes,
    /// Of the scenario's plan.
    pub steps_taken: usize,
    undo: Vec<Change>,
}

/// What has changed, and how it was before.
enum Change {
    Pod(PodId, Place),
    Node(NodeId, NodeState),
    Step,
}

/// A moment to revert to.
#[derive(Clone, Copy)]
pub(super) struct Mark(usize);

impl<'s> Simulation<'s> {
    /// Before the first eviction.
    pub fn new(scenario: &'s Scenario, recovery: Recovery) -> Self {
        let places = scenario.pods.iter().map(|pod| match pod.origin {
            Some(_) => Place::Original,
            None => Place::Pending,
        });
        let ready = scenario.budgets.iter().map(|budget| match recovery {
            Recovery::Full => budget.status.ready + scenario.coming(budget),
            Recovery::None => budget.status.ready,
        });
        let mut simulation = Self {
            scenario,
            recovery,
            places: places.collect(),
            free: scenario.supplies.iter().map(|supply| supply.free.to_vec()).collect(),
            counts: scenario.counters.iter().map(|own| own.residents.counts.clone()).collect(),
            ready: ready.collect(),
            ready_by_owner: scenario.owners.iter().map(|owner| owner.ready).collect(),
            nodes: Nodes::new(scenario),
            steps_taken: 0,
            undo: Vec::new(),
        };
        for (id, pod) in scenario.pods.iter().enumerate() {
            let gets_ready = pod.health != Health::Ready && simulation.is_ready(id);
            simulation.ready_by_owner[scenario.group_of(id).owner] += i64::from(gets_ready);
        }
        for (id, counter) in scenario.counters.iter().enumerate() {
            simulation.settle(id, counter);
        }
        simulation
    }

    /// Corrects a counter for the nodes that do not count, and tells a plan's nodes what they hold.
    fn settle(&mut self, id: usize, counter: &Counter) {
        let (scenario, Residents { pods, nodes, .. }) = (self.scenario, &*counter.residents);
        let on = |node| {
            let first = pods.partition_point(|(own, _)| *own < node);
            pods[first..].iter().take_while(move |(own, _)| *own == node)
        };
        let concerned: Vec<_> = match nodes {
            Some(nodes) if scenario.plan.is_none() => {
                nodes.intersection(&scenario.is_closed).flat_map(on).collect()
            }
            _ => pods.iter().collect(),
        };
        let weight = counter.subject.weight_of(Place::Original);
        for (node, _) in concerned {
            self.nodes.note_count(*node, id, weight);
            if let (Some(domain), None) = (counter.domains.of(*node), self.domain(id, *node)) {
                self.counts[id].add(domain, -weight);
            }
        }
    }

    pub fn move_to(&mut self, pod: PodId, place: Place) {
        self.undo.push(Change::Pod(pod, self.places[pod]));
        self.put(pod, place);
    }

    /// Evicts or preempts it.
    pub fn evict(&mut self, pod: PodId) {
        self.move_to(
            pod,
            if self.scenario.group_of(pod).is_replaced { Place::Pending } else { Place::Gone },
        );
    }

    pub fn mark(&self) -> Mark {
        Mark(self.undo.len())
    }

    pub fn revert(&mut self, Mark(changes): Mark) {
        for change in self.undo.split_off(changes).into_iter().rev() {
            match change {
                Change::Pod(pod, place) => self.put(pod, place),
                Change::Node(node, state) => self.set_node(node, state),
                Change::Step => self.steps_taken -= 1,
            }
        }
    }

    fn put(&mut self, pod: PodId, place: Place) {
        self.tally(pod, -1);
        self.places[pod] = place;
        self.tally(pod, 1);
    }

    fn tally(&mut self, pod: PodId, sign: i64) {
        let Some(node) = self.node_of(pod) else { return };
        let (scenario, footprint) = (self.scenario, self.footprint(pod));
        self.nodes.note_pod(node, pod, scenario.group_of(pod).owner, sign);
        for (supply, amount) in &footprint.requests {
            let free = &mut self.free[*supply][scenario.supplies[*supply].slot(node)];
            *free = free.saturating_sub(sign.saturating_mul(*amount));
        }
        for id in &footprint.counted_by {
            let counter = &scenario.counters[*id];
            if counter.subject == Subject::Spread && self.places[pod] == Place::Terminating {
                continue;
            }
            let is_first_or_last =
                self.count(*id, node, sign * counter.subject.weight_of(self.places[pod]));
            if is_first_or_last && let Subject::Attachment(supply) = counter.subject {
                self.free[supply][node] -= sign;
            }
        }
        if self.is_ready(pod) {
            self.ready_by_owner[scenario.group_of(pod).owner] += sign;
            let is_original = self.places[pod] == Place::Original;
            budgets_on(scenario, pod, node, is_original)
                .for_each(|budget| self.ready[budget] += sign);
        }
    }

    /// Returns whether the node's domain had none of the pods before, or has none now.
    fn count(&mut self, counter: usize, node: NodeId, change: i64) -> bool {
        self.nodes.note_count(node, counter, change);
        self.count_in_domain(counter, node, change)
    }

    fn count_in_domain(&mut self, counter: usize, node: NodeId, change: i64) -> bool {
        self.domain(counter, node).is_some_and(|domain| self.counts[counter].add(domain, change))
    }
}

/// Reading the moment.
impl<'s> Simulation<'s> {
    pub fn node_of(&self, pod: PodId) -> Option<NodeId> {
        match self.places[pod] {
            Place::Original | Place::Terminating => self.scenario.pods[pod].origin,
            Place::Bound(node) | Place::ToEvict(node) => Some(node),
            Place::Pending | Place::Gone => None,
        }
    }

    pub fn footprint(&self, pod: PodId) -> &'s Footprint {
        let group = self.scenario.group_of(pod);
        if self.places[pod].is_at_origin() { &group.running } else { &group.next }
    }

    #[inline]
    pub fn free(&self, supply: usize, node: NodeId) -> i64 {
        self.free[supply][self.scenario.supplies[supply].slot(node)]
    }

    #[inline]
    pub fn domain(&self, counter: usize, node: NodeId) -> Option<usize> {
        let Counter { domains, skips_closed, .. } = &self.scenario.counters[counter];
        domains.of(node).filter(|_| self.node_state(node).is_counted(*skips_closed))
    }

    /// Whether a counter's disk is attached to another node than this one.
    pub fn is_disk_elsewhere(&self, counter: usize, node: NodeId) -> bool {
        let holders = self.counts[counter].iter();
        self.scenario.counters[counter].subject == Subject::Disk
            && holders
                .max_by_key(|(node, pods)| (*pods, Reverse(*node)))
                .is_some_and(|(own, _)| own != node)
    }

    /// Whether its replacement has a node, and cannot start there.
    pub fn waits_for_a_disk(&self, pod: PodId) -> bool {
        let Place::Bound(node) = self.places[pod] else { return false };
        let rules = &self.scenario.group_of(pod).rules;
        rules.iter().any(|(_, counter)| self.is_disk_elsewhere(*counter, node))
    }

    pub fn is_ready(&self, pod: PodId) -> bool {
        let is_recovering = self.recovery == Recovery::Full;
        match (self.places[pod], self.scenario.pods[pod].health) {
            (Place::Terminating | Place::Pending | Place::Gone, _)
            | (Place::Original, Health::Unready) => false,
            (_, Health::Ready) => true,
            _ => is_recovering,
        }
    }

    /// How many of a budget's pods are Ready.
    pub fn healthy(&self, budget: usize) -> i64 {
        let placed = self.unready_for_a_disk().filter_map(|pod| Some((pod, self.node_of(pod)?)));
        let budgets = placed.flat_map(|(pod, node)| budgets_on(self.scenario, pod, node, false));
        self.ready[budget] - budgets.map(|own| i64::from(own == budget)).sum::<i64>()
    }

    /// How many of an owner's pods are Ready.
    pub fn ready_pods(&self, owner: usize) -> i64 {
        let owners = self.unready_for_a_disk().map(|pod| self.scenario.group_of(pod).owner);
        self.ready_by_owner[owner] - owners.map(|own| i64::from(own == owner)).sum::<i64>()
    }

    fn unready_for_a_disk(&self) -> impl Iterator<Item = PodId> {
        let sharing = self.scenario.sharing_disks.iter().copied();
        sharing.filter(|pod| self.waits_for_a_disk(*pod) && self.is_ready(*pod))
    }

    /// The budgets that select the pod, or its replacement once that has a node.
    pub fn budgets_of(&self, pod: PodId) -> impl Iterator<Item = usize> {
        let (scenario, is_original) = (self.scenario, self.places[pod] == Place::Original);
        let node = self.node_of(pod).into_iter();
        node.flat_map(move |node| budgets_on(scenario, pod, node, is_original))
    }

    /// Whether the eviction API takes it for Ready.
    pub fn is_ready_to_evict(&self, pod: PodId) -> bool {
        match self.places[pod] {
            Place::Original => self.scenario.pods[pod].health == Health::Ready,
            _ => self.is_ready(pod),
        }
    }

    /// The eviction API's answer.
    pub fn can_evict(&self, pod: PodId) -> bool {
        let is_pending = self.places[pod] == Place::Original
            && self.scenario.pods[pod].health == Health::Starting;
        let mut budgets = self.budgets_of(pod);
        match (budgets.next(), budgets.next()) {
            _ if is_pending => true,
            (None, _) => true,
            (Some(only), None) => {
                let status = &self.scenario.budgets[only].status;
                status.allows(self.is_ready_to_evict(pod), self.healthy(only))
            }
            (Some(_), Some(_)) => false,
        }
    }

    /// Whether its StatefulSet makes no replacement, because an earlier pod is not Ready.
    pub fn is_held(&self, pod: PodId) -> bool {
        let predecessor = self.scenario.pods[pod].held_by.as_ref();
        predecessor.is_some_and(|earlier| !earlier.may_recover || self.recovery == Recovery::None)
    }

    /// Whether its replacement has been created, and waits for a node.
    pub fn is_queued(&self, pod: PodId) -> bool {
        self.places[pod] == Place::Pending
            && !self.is_held(pod)
            && self.scenario.group_of(pod).refusal.is_none()
    }

    /// Whether a drain waits for its eviction.
    pub fn is_to_evict(&self, pod: PodId) -> bool {
        match (self.places[pod], self.scenario.pods[pod].origin) {
            (Place::Original, Some(node)) => self.node_state(node) == NodeState::Draining,
            (place, _) => matches!(place, Place::ToEvict(_)),
        }
    }
}

impl Subject {
    pub(super) fn weight_of(self, place: Place) -> i64 {
        let has_run = place.is_at_origin() || matches!(place, Place::ToEvict(_));
        if self == Self::Disk && has_run { HOLDS_THE_DISK } else { 1 }
    }
}

/// The budgets that select a pod, or its replacement, on this node.
fn budgets_on(
    scenario: &Scenario,
    pod: PodId,
    node: NodeId,
    is_original: bool,
) -> impl Iterator<Item = usize> {
    let pod = &scenario.pods[pod];
    let (running, next) =
        if is_original { (&*pod.budgets, &[][..]) } else { (&[][..], &*pod.next_budgets) };
    let selecting =
        next.iter().filter(move |(_, nodes)| nodes.as_ref().is_none_or(|nodes| nodes[node]));
    running.iter().copied().chain(selecting.map(|(budget, _)| *budget))
}
