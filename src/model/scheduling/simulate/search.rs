//! Tries every order of evictions and placements, and every feasible node, in a small scenario.
//!
//! Pods that differ only in name are interchangeable, so a state is known by how many of each sort
//! are where.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::quality::FixedState;

use super::orders::{Ending, recoveries};
use super::preemption::Binding;
use super::scenario::{Pod, PodId, Scenario};
use super::simulation::Simulation;
use crate::model::scheduling::constraints::Test;
use crate::objects::deadline::checkpoint;

const MOST_PODS: usize = 16;
const MOST_NODES: usize = 100;
/// It bounds the recursion where preemptions go on and on.
const MOST_STEPS: usize = 100;

pub(super) enum Search {
    Found(Ending),
    /// No ending at all is like that.
    Exhausted,
    GaveUp,
}

/// Looks for an ending that `is_wanted`, until it has looked at about `effort` pods and nodes.
pub(super) fn find(scenario: &Scenario, effort: usize, is_wanted: fn(&Ending) -> bool) -> Search {
    if scenario.displaced > MOST_PODS || scenario.is_closed.len() > MOST_NODES {
        return Search::GaveUp;
    }
    let mut result = Search::Exhausted;
    for recovery in recoveries(scenario) {
        let mut state = Simulation::new(scenario, *recovery);
        for pod in (0..scenario.displaced).filter(|pod| can_leave_at_once(scenario, *pod)) {
            state.evict(pod);
        }
        let sorts = (0..scenario.pods.len()).map(|pod| first_of_its_sort(scenario, pod)).collect();
        match (Explorer { state, sorts, seen: HashSet::default(), effort, is_wanted }).explore(0) {
            Search::Exhausted => {}
            Search::GaveUp => result = Search::GaveUp,
            found @ Search::Found(_) => return found,
        }
    }
    result
}

/// No budget holds the pod, and its presence helps no other, so nothing is gained by waiting.
fn can_leave_at_once(scenario: &Scenario, pod: PodId) -> bool {
    let counted_by = &scenario.group_of(pod).running.counted_by;
    let mut rules = scenario.groups.iter().flat_map(|group| &group.rules);
    scenario.pods[pod].budgets.is_empty()
        && !rules.any(|(rule, counter)| {
            matches!(rule.test, Test::Affinity | Test::Spread(_)) && counted_by.contains(counter)
        })
}

fn first_of_its_sort(scenario: &Scenario, pod: PodId) -> PodId {
    let own = &scenario.pods[pod];
    let is_alike = |other: &Pod| {
        (other.group, other.health, &other.budgets, &other.held_by)
            == (own.group, own.health, &own.budgets, &own.held_by)
            && other.volumes.as_ref().map(|one| &one.reach)
                == own.volumes.as_ref().map(|one| &one.reach)
    };
    let displaced = &scenario.pods[..scenario.displaced];
    displaced.iter().position(is_alike).filter(|_| pod < scenario.displaced).unwrap_or(pod)
}

struct Explorer<'s> {
    state: Simulation<'s>,
    sorts: Vec<PodId>,
    seen: HashSet<u64>,
    effort: usize,
    is_wanted: fn(&Ending) -> bool,
}

enum Step {
    Evict(PodId),
    Bind(PodId, Binding),
}

impl Explorer<'_> {
    fn explore(&mut self, depth: usize) -> Search {
        checkpoint();
        if !self.seen.insert(self.fingerprint()) {
            return Search::Exhausted;
        }
        let Some(steps) = self.steps().filter(|_| depth < MOST_STEPS) else {
            return Search::GaveUp;
        };
        if steps.is_empty() {
            let ending = Ending::of(&self.state);
            return if (self.is_wanted)(&ending) {
                Search::Found(ending)
            } else {
                Search::Exhausted
            };
        }
        for step in steps {
            let before = self.state.mark();
            match step {
                Step::Evict(pod) => self.state.evict(pod),
                Step::Bind(pod, binding) => self.state.bind(pod, &binding),
            }
            let result = self.explore(depth + 1);
            if !matches!(result, Search::Exhausted) {
                return result;
            }
            self.state.revert(before);
        }
        Search::Exhausted
    }

    /// All that could happen next. `None` if that is too much to work out.
    fn steps(&mut self) -> Option<Vec<Step>> {
        let mut steps = Vec::new();
        for pod in 0..self.state.places.len() {
            if self.state.is_to_evict(pod) && self.state.can_evict(pod) {
                steps.push(Step::Evict(pod));
            }
            if self.state.is_queued(pod) {
                steps.extend(self.bindings(pod)?.into_iter().map(|one| Step::Bind(pod, one)));
            }
        }
        self.effort = self.effort.checked_sub(steps.len() * self.state.places.len())?;
        Some(steps)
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
        let each = self.state.places.iter().enumerate().map(|(pod, place)| {
            FixedState::default().hash_one((self.sorts[pod], place, self.state.node_of(pod)))
        });
        each.fold(0, u64::wrapping_add)
    }
}
