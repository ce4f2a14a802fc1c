//! Tries every order of evictions and placements, and every feasible node, in a small scenario.
//!
//! Pods that differ only in name are interchangeable, so a state is known by how many of each sort
//! are where.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::quality::FixedState;

use super::ending::{Ending, History};
use super::orders::recoveries;
use super::plan::Step;
use super::preemption::Binding;
use super::scenario::{Pod, PodId, Scenario};
use super::simulation::Simulation;
use crate::objects::deadline::checkpoint;

/// How far a search goes to find a bad order that was not played, and to prove that none is good.
pub(super) const EFFORT_TO_DOUBT: usize = 500_000;
pub(super) const EFFORT_TO_PROVE: usize = 20_000_000;
pub(super) const MOST_PODS: usize = 16;
const MOST_NODES: usize = 100;
/// It bounds the recursion, where preemptions go on and on or an upgrade is long.
const MOST_MOVES: usize = 500;

pub(super) enum Search {
    Found(Box<Ending>),
    /// No ending at all is like that.
    Exhausted,
    GaveUp,
}

/// Looks for an ending that `is_wanted`, until it has looked at about `effort` pods and nodes.
pub(super) fn find(scenario: &Scenario, effort: usize, is_wanted: fn(&Ending) -> bool) -> Search {
    if scenario.displaced > MOST_PODS || scenario.is_closed.len() > MOST_NODES {
        return Search::GaveUp;
    }
    explore(scenario, Room::AsPlayed, effort, is_wanted)
}

/// Whether a pod that some node would take is sure to get it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Room {
    AsPlayed,
    /// Pods that are left out of the scenario may have taken it.
    MayBeTaken,
}

pub(super) fn explore(
    scenario: &Scenario,
    room: Room,
    effort: usize,
    is_wanted: fn(&Ending) -> bool,
) -> Search {
    let pods = pods_that_matter(scenario);
    let mut result = Search::Exhausted;
    for recovery in recoveries(scenario) {
        let (state, seen) = (Simulation::new(scenario, *recovery), HashSet::default());
        let mut explorer = Explorer { state, pods: &pods, room, seen, effort, is_wanted };
        explorer.evict_at_once(0..scenario.displaced);
        match explorer.explore(0) {
            Search::Exhausted => {}
            Search::GaveUp => result = Search::GaveUp,
            found @ Search::Found(_) => return found,
        }
    }
    result
}

/// No budget holds the pod, and its presence helps no other, so nothing is gained by waiting.
fn can_leave_at_once(scenario: &Scenario, pod: PodId) -> bool {
    let (own, group) = (&scenario.pods[pod], scenario.group_of(pod));
    let mut counters = group.running.counted_by.iter().chain(&group.next.counted_by);
    own.budgets.is_empty()
        && own.next_budgets.is_empty()
        && !counters.any(|counter| scenario.may_help(*counter))
}

/// Each with the first of its sort. The others just leave when their node is drained.
fn pods_that_matter(scenario: &Scenario) -> Vec<(PodId, PodId)> {
    let replaced = scenario.groups.iter().filter(|group| group.is_replaced);
    let preempted_below = replaced.map(|group| group.preempts_below).max().unwrap_or(i32::MIN);
    let matters = |pod: &PodId| {
        let group = scenario.group_of(*pod);
        group.is_replaced
            || (group.running.priority < preempted_below && !scenario.was_pending(*pod))
            || !can_leave_at_once(scenario, *pod)
    };
    let pods = (0..scenario.pods.len()).filter(matters);
    pods.map(|pod| (pod, first_of_its_sort(scenario, pod))).collect()
}

fn first_of_its_sort(scenario: &Scenario, pod: PodId) -> PodId {
    if pod >= scenario.displaced || !scenario.group_of(pod).is_replaced {
        return pod;
    }
    let own = &scenario.pods[pod];
    let is_alike = |other: &Pod| {
        (other.group, other.health, &other.budgets, &other.held_by)
            == (own.group, own.health, &own.budgets, &own.held_by)
            && other.volumes.as_ref().map(|volumes| &volumes.reach)
                == own.volumes.as_ref().map(|volumes| &volumes.reach)
    };
    scenario.pods.iter().position(is_alike).unwrap_or(pod)
}

struct Explorer<'e, 's> {
    state: Simulation<'s>,
    pods: &'e [(PodId, PodId)],
    room: Room,
    seen: HashSet<u64>,
    effort: usize,
    is_wanted: fn(&Ending) -> bool,
}

enum Move {
    Evict(PodId),
    Bind(PodId, Binding),
    /// The next of the plan.
    Step,
}

impl Explorer<'_, '_> {
    fn explore(&mut self, depth: usize) -> Search {
        checkpoint();
        if !self.seen.insert(self.fingerprint()) {
            return Search::Exhausted;
        }
        let Some(moves) = self.moves().filter(|_| depth < MOST_MOVES) else {
            return Search::GaveUp;
        };
        if moves.is_empty() {
            let ending = Ending::of(&self.state, History::default());
            return if (self.is_wanted)(&ending) {
                Search::Found(ending.into())
            } else {
                Search::Exhausted
            };
        }
        for next in moves {
            let before = self.state.mark();
            match next {
                Move::Evict(pod) => self.state.evict(pod),
                Move::Bind(pod, binding) => self.state.bind(pod, &binding),
                Move::Step => self.take_step(),
            }
            let result = self.explore(depth + 1);
            if !matches!(result, Search::Exhausted) {
                return result;
            }
            self.state.revert(before);
        }
        Search::Exhausted
    }

    fn take_step(&mut self) {
        let step = self.state.next_step();
        self.state.take_step();
        if let Some(Step::Drain(node)) = step {
            self.evict_at_once(self.state.pods_on(node));
        }
    }

    fn evict_at_once(&mut self, pods: impl IntoIterator<Item = PodId>) {
        for pod in pods {
            if self.state.is_to_evict(pod) && can_leave_at_once(self.state.scenario, pod) {
                self.state.evict(pod);
            }
        }
    }

    /// All that could happen next. `None` if that is too much to work out.
    fn moves(&mut self) -> Option<Vec<Move>> {
        let (mut moves, mut is_draining) = (Vec::new(), false);
        for &(pod, _) in self.pods {
            if self.state.is_to_evict(pod) {
                is_draining = true;
                if self.state.can_evict(pod) || self.state.scenario.kills() {
                    moves.push(Move::Evict(pod));
                }
            }
            if self.state.is_queued(pod) {
                moves.extend(self.bindings(pod)?.into_iter().map(|to| Move::Bind(pod, to)));
            }
        }
        // Pods that can be placed are, before the next drain begins.
        let is_settled = moves.is_empty() || self.room == Room::MayBeTaken;
        let can_go_on = match self.state.next_step() {
            Some(Step::Drain(_)) => is_settled,
            step => step.is_some(),
        };
        if can_go_on && !is_draining {
            moves.push(Move::Step);
        }
        let cost =
            if moves.is_empty() { self.state.places.len() } else { moves.len() * self.pods.len() };
        self.effort = self.effort.checked_sub(cost)?;
        Some(moves)
    }

    fn bindings(&mut self, pod: PodId) -> Option<Vec<Binding>> {
        self.effort = self.effort.checked_sub(self.state.scenario.is_closed.len())?;
        let filters = self.state.filters(pod);
        let plain: Vec<_> =
            filters.feasible(0).map(|node| Binding { node, victims: Vec::new() }).collect();
        if plain.is_empty() {
            self.state.possible_preemptions(pod, &mut self.effort)
        } else {
            Some(plain)
        }
    }

    /// A sum, so that it is the same whichever of two interchangeable pods is where.
    fn fingerprint(&self) -> u64 {
        let (state, hasher) = (&self.state, FixedState::default());
        let each = self.pods.iter();
        each.map(|(pod, sort)| hasher.hash_one((sort, state.places[*pod], state.node_of(*pod))))
            .fold(hasher.hash_one(state.steps_taken), u64::wrapping_add)
    }
}
