//! Plays a scenario to its end, in several of the ways in which it could go.
//!
//! Nobody can tell in which order the pods will reach the scheduler, nor how its profile scores
//! the nodes. So the orders include the worst that are likely: small pods first, each to the
//! roomiest node, which is how a large pod loses its place. They are seeded, so that one cluster
//! always gets one answer.

use std::collections::VecDeque;

use fastrand::Rng;

use super::preemption::Binding;
use super::scenario::{PodId, Scenario, Supply};
use super::simulation::{Place, Recovery, Simulation};
use crate::model::cluster::NodeId;
use crate::objects::deadline::checkpoint;

/// On a large cluster the scheduler too scores only the first feasible nodes that it finds.
pub(super) const MOST_NODES_SCORED: usize = 100;
/// Random orders are added until about this many nodes have been scored.
const EFFORT: usize = 20_000;
const MOST_RANDOM_ORDERS: usize = 32;
/// A node's share of a resource is counted in these parts.
const PARTS: i64 = 1000;

#[derive(Clone, Copy)]
struct Order {
    queue: Queue,
    scoring: Scoring,
    /// Each replacement is placed before the next eviction, and not after all that are allowed.
    is_one_by_one: bool,
}

#[derive(Clone, Copy)]
enum Queue {
    LargestFirst,
    SmallestFirst,
    Shuffled,
}

#[derive(Clone, Copy, PartialEq)]
enum Scoring {
    LeastAllocated,
    MostAllocated,
    Random,
}

/// The first is the one that an answer shows, if all are as good.
const FIXED_ORDERS: [Order; 4] = [
    Order { queue: Queue::LargestFirst, scoring: Scoring::LeastAllocated, is_one_by_one: false },
    Order { queue: Queue::SmallestFirst, scoring: Scoring::LeastAllocated, is_one_by_one: false },
    Order { queue: Queue::Shuffled, scoring: Scoring::MostAllocated, is_one_by_one: true },
    Order { queue: Queue::Shuffled, scoring: Scoring::Random, is_one_by_one: true },
];

/// A state in which nothing more happens.
#[derive(Clone)]
pub(super) struct Ending {
    pub recovery: Recovery,
    /// A pod that waits for a disk is as good as Pending.
    pub places: Vec<Place>,
    /// How many pods are not evicted, or have no node.
    pub stuck: usize,
    /// How many were preempted, and have no replacement.
    pub lost_victims: usize,
}

impl Ending {
    pub fn of(state: &Simulation) -> Self {
        let (scenario, mut places) = (state.scenario, state.places.clone());
        for pod in scenario.sharing_disks.iter().filter(|pod| state.waits_for_a_disk(**pod)) {
            places[*pod] = Place::Pending;
        }
        let is_stuck = |pod: &PodId| state.is_to_evict(*pod) || places[*pod] == Place::Pending;
        let victims = places.iter().skip(scenario.displaced);
        Self {
            recovery: state.recovery,
            stuck: (0..places.len()).filter(is_stuck).count(),
            lost_victims: victims.filter(|place| **place == Place::Gone).count(),
            places,
        }
    }

    pub fn is_good(&self) -> bool {
        self.harm() == (0, 0)
    }

    pub fn harm(&self) -> (usize, usize) {
        (self.stuck, self.lost_victims)
    }

    pub fn state<'s>(&self, scenario: &'s Scenario) -> Simulation<'s> {
        let mut state = Simulation::new(scenario, self.recovery);
        self.places.iter().enumerate().for_each(|(pod, place)| state.move_to(pod, *place));
        state
    }
}

/// The recoveries that differ for this scenario.
pub(super) fn recoveries(scenario: &Scenario) -> &'static [Recovery] {
    if scenario.has_unready_pods() { &[Recovery::Full, Recovery::None] } else { &[Recovery::Full] }
}

pub(super) fn endings(scenario: &Scenario, recovery: Recovery) -> impl Iterator<Item = Ending> {
    let cost = scenario.displaced * scenario.is_closed.len().min(MOST_NODES_SCORED);
    let random = (0..(EFFORT / cost.max(1)).min(MOST_RANDOM_ORDERS)).map(|number| Order {
        queue: Queue::Shuffled,
        scoring: if number % 4 < 2 { Scoring::LeastAllocated } else { Scoring::Random },
        is_one_by_one: number % 2 == 0,
    });
    let mut state = Simulation::new(scenario, recovery);
    let start = state.mark();
    FIXED_ORDERS.into_iter().chain(random).zip(1..).map(move |(order, seed)| {
        state.revert(start);
        Play { state: &mut state, order, random: Rng::with_seed(seed) }.finish()
    })
}

struct Play<'p, 's> {
    state: &'p mut Simulation<'s>,
    order: Order,
    random: Rng,
}

impl Play<'_, '_> {
    /// Evicts what the budgets allow and places what fits, until neither is possible.
    fn finish(mut self) -> Ending {
        let (mut to_evict, mut queue): (Vec<_>, Vec<_>) =
            self.sorted().into_iter().partition(|pod| self.state.is_to_evict(*pod));
        let mut unschedulable = Vec::new();
        loop {
            let before = to_evict.len();
            to_evict.retain(|pod| {
                if !self.state.can_evict(*pod) {
                    return true;
                }
                self.state.evict(*pod);
                if self.order.is_one_by_one {
                    unschedulable.extend(self.schedule(vec![*pod]).0);
                } else {
                    queue.push(*pod);
                }
                false
            });
            let has_evicted = to_evict.len() < before;
            if !has_evicted {
                queue.append(&mut unschedulable);
            }
            let (refused, has_placed) = self.schedule(std::mem::take(&mut queue));
            unschedulable.extend(refused);
            if !has_evicted && !has_placed {
                return Ending::of(self.state);
            }
        }
    }

    fn sorted(&mut self) -> Vec<PodId> {
        let scenario = self.state.scenario;
        let mut pods: Vec<_> = (0..scenario.displaced).collect();
        let size = |pod: &PodId| {
            let requests = scenario.group_of(*pod).next.requests.iter();
            let node = scenario.pods[*pod].origin.unwrap_or(0);
            let shares = requests.map(|(at, amount)| share(*amount, &scenario.supplies[*at], node));
            shares.max().unwrap_or(0)
        };
        match self.order.queue {
            Queue::LargestFirst => pods.sort_by_cached_key(|pod| -size(pod)),
            Queue::SmallestFirst => pods.sort_by_cached_key(size),
            Queue::Shuffled => self.random.shuffle(&mut pods),
        }
        pods
    }

    /// Tries each pod, and the replacements of its victims. Returns those that found no node, and
    /// whether any found one.
    fn schedule(&mut self, pods: Vec<PodId>) -> (Vec<PodId>, bool) {
        checkpoint();
        let (mut refused, mut has_placed) = (Vec::new(), false);
        let mut queue = VecDeque::from(pods);
        while let Some(pod) = queue.pop_front() {
            if !self.state.is_queued(pod) {
                continue;
            }
            let binding = self.best_node(pod).map(|node| Binding { node, victims: Vec::new() });
            let Some(binding) = binding.or_else(|| self.state.likely_preemption(pod)) else {
                refused.push(pod);
                continue;
            };
            self.state.bind(pod, &binding);
            queue.extend(binding.victims);
            has_placed = true;
        }
        (refused, has_placed)
    }

    fn best_node(&mut self, pod: PodId) -> Option<NodeId> {
        let filters = self.state.filters(pod);
        let scored = filters.feasible(self.random.usize(..)).take(MOST_NODES_SCORED);
        let left = |node: &NodeId| left_beside(self.state, pod, *node);
        match self.order.scoring {
            Scoring::LeastAllocated => scored.max_by_key(left),
            Scoring::MostAllocated => scored.min_by_key(left),
            Scoring::Random => scored.min_by_key(|_| self.random.u32(..)),
        }
    }
}

/// The shares of a node that stay free beside the pod, summed over what the pod requests.
pub(super) fn left_beside(state: &Simulation, pod: PodId, node: NodeId) -> i64 {
    let requests = state.scenario.group_of(pod).next.requests.iter();
    let shares = requests.map(|(at, amount)| {
        share(state.free(*at, node) - amount, &state.scenario.supplies[*at], node)
    });
    shares.fold(0, i64::saturating_add)
}

fn share(amount: i64, supply: &Supply, node: NodeId) -> i64 {
    supply.allocatable.get(node).map_or(0, |whole| amount.saturating_mul(PARTS) / whole.max(&1))
}
