//! Several of the ways in which a scenario could go.
//!
//! Nobody can tell in which order the pods will reach the scheduler, nor how its profile scores
//! the nodes. So the orders include the worst that are likely: small pods first, each to the
//! roomiest node, which is how a large pod loses its place. They are seeded, so that one cluster
//! always gets one answer.

use std::cmp::Reverse;

use fastrand::Rng;

use super::ending::Ending;
use super::play::Play;
use super::scenario::{Group, PodId, Scenario, Supply};
use super::simulation::{Recovery, Simulation};
use crate::model::cluster::NodeId;
use crate::model::scheduling::constraints::Test;

/// On a large cluster the scheduler too scores only the first feasible nodes that it finds.
pub(super) const MOST_NODES_SCORED: usize = 100;
/// Random orders are added until about this many nodes have been scored.
const EFFORT: usize = 20_000;
const MOST_RANDOM_ORDERS: usize = 32;
/// An upgrade has too many orders for a search to find a bad one, so more are played.
const MORE_FOR_AN_UPGRADE: usize = 8;
/// A node's share of a resource is counted in these parts.
const PARTS: i64 = 1000;

#[derive(Clone, Copy)]
pub(super) struct Order {
    queue: Queue,
    scoring: Scoring,
    /// Each replacement is placed before the next eviction, and not after all that are allowed.
    pub is_one_by_one: bool,
}

#[derive(Clone, Copy)]
enum Queue {
    LargestFirst,
    SmallestFirst,
    Shuffled,
}

#[derive(Clone, Copy, PartialEq)]
enum Scoring {
    /// The roomiest of the nodes with the fewest pods of the same workload, as by default.
    LeastAllocated,
    /// Any node, and one with no pod of the same workload if there is one.
    Spreading,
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

/// The recoveries that differ for this scenario.
pub(super) fn recoveries(scenario: &Scenario) -> &'static [Recovery] {
    if scenario.has_unready_pods() { &[Recovery::Full, Recovery::None] } else { &[Recovery::Full] }
}

pub(super) fn endings(scenario: &Scenario, recovery: Recovery) -> impl Iterator<Item = Ending> {
    let cost = scenario.displaced * scenario.is_closed.len().min(MOST_NODES_SCORED);
    let times = if scenario.plan.is_some() { MORE_FOR_AN_UPGRADE } else { 1 };
    let random_orders = (times * EFFORT / cost.max(1)).min(times * MOST_RANDOM_ORDERS);
    let random = (0..random_orders).map(|number| Order {
        queue: Queue::Shuffled,
        scoring: match number % 8 {
            2 | 3 => Scoring::Random,
            6 | 7 => Scoring::Spreading,
            _ => Scoring::LeastAllocated,
        },
        is_one_by_one: number % 2 == 0,
    });
    // A lone pod finds a node in every order or in none.
    let is_lone =
        scenario.pods.len() == 1 && scenario.plan.is_none() && scenario.sharing_disks.is_empty();
    let seeds = 1..if is_lone { 2 } else { u64::MAX };
    let mut state = Simulation::new(scenario, recovery);
    let start = state.mark();
    FIXED_ORDERS.into_iter().chain(random).zip(seeds).map(move |(order, seed)| {
        state.revert(start);
        Play::new(&mut state, order, Rng::with_seed(seed)).finish()
    })
}

impl Order {
    /// Whether the scheduler could choose such nodes with its default profile.
    pub fn is_likely(self) -> bool {
        matches!(self.scoring, Scoring::LeastAllocated | Scoring::Spreading)
    }

    pub fn sort(self, pods: &mut [PodId], scenario: &Scenario, random: &mut Rng) {
        let size = |pod: &PodId| {
            let requests = scenario.group_of(*pod).next.requests.iter();
            let node = scenario.pods[*pod].origin.unwrap_or(0);
            let shares = requests.map(|(at, amount)| share(*amount, &scenario.supplies[*at], node));
            shares.max().unwrap_or(0)
        };
        match self.queue {
            Queue::LargestFirst => pods.sort_by_cached_key(|pod| -size(pod)),
            Queue::SmallestFirst => pods.sort_by_cached_key(size),
            Queue::Shuffled => random.shuffle(pods),
        }
    }

    /// Whether a successor joins before the scheduler has seen the old node go, which is rare.
    pub fn is_quick(self, random: &mut Rng) -> bool {
        matches!(self.queue, Queue::Shuffled) && random.u8(..4) == 0
    }

    /// Pods that wait come back to the scheduler as their back-offs end.
    pub fn requeue(self, pods: &mut [PodId], random: &mut Rng) {
        if matches!(self.queue, Queue::Shuffled) {
            random.shuffle(pods);
        }
    }

    /// A `PreferNoSchedule` taint outweighs the score for resources.
    pub fn best_node(
        self,
        feasible: impl Iterator<Item = NodeId>,
        pod: PodId,
        state: &Simulation,
        random: &mut Rng,
    ) -> Option<NodeId> {
        let scenario = state.scenario;
        let avoids_old = scenario.plan.as_ref().is_some_and(|plan| plan.avoids_old_nodes);
        let is_avoided = |node: &NodeId| avoids_old && scenario.is_closed[*node];
        let group = scenario.group_of(pod);
        let is_spread = scenario.plan.is_some() && is_spread_by_default(group, scenario);
        let siblings =
            |node: &NodeId| if is_spread { state.pods_of(group.owner, *node) } else { 0 };
        let left = |node: &NodeId| left_beside(state, pod, *node);
        let scored = feasible.take(MOST_NODES_SCORED);
        match self.scoring {
            Scoring::LeastAllocated => {
                scored.min_by_key(|node| (is_avoided(node), siblings(node), Reverse(left(node))))
            }
            Scoring::Spreading => {
                scored.min_by_key(|node| (is_avoided(node), siblings(node) > 0, random.u32(..)))
            }
            Scoring::MostAllocated => scored.min_by_key(|node| (is_avoided(node), left(node))),
            Scoring::Random => scored.min_by_key(|node| (is_avoided(node), random.u32(..))),
        }
    }
}

/// A spread constraint of its own takes the place of the scheduler's default ones, and the score for
/// other pods' affinity to it can outweigh them.
fn is_spread_by_default(group: &Group, scenario: &Scenario) -> bool {
    !group.rules.iter().any(|(rule, _)| matches!(rule.test, Test::Spread(_)))
        && !group.next.counted_by.iter().any(|counter| scenario.counters[*counter].attracts)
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
