//! Whether a scenario fails in every order, once all that were played have ended badly.

mod counts;
mod upgrade;

use std::collections::BTreeSet;

pub(super) use self::counts::{BestCase, never_evicted};
use super::ending::{Departure, Ending};
use super::scenario::{PodId, Scenario};
use super::search::{self, EFFORT_TO_DOUBT, EFFORT_TO_PROVE, Search};
use super::simulation::Place;
use crate::model::cluster::{Gap, kinds};
use crate::model::scheduling::constraints::Effect;

/// Pods are counted together around this many of those that are stranded.
const MOST_OVERFLOWS_TRIED: usize = 4;

pub(super) enum Proof {
    /// Some pod is stuck in every order. For each of these, one of its own workload's is.
    Stuck(Vec<PodId>),
    /// No pod is stuck in this ending.
    Refuted(Box<Ending>),
    None,
}

impl Scenario {
    /// `best` is one of the `endings`, all of which leave some pod stuck.
    pub(super) fn prove_failure(&self, best: &Ending, endings: &[Ending]) -> Proof {
        // A budget or a rule that is not known can only hold more pods.
        let only_holds =
            |gap: &Gap| *gap.kind == kinds::BUDGETS.kind || gap.reason == Gap::TOO_LARGE;
        if !self.gaps.iter().all(only_holds) {
            return Proof::None;
        }
        let at_end = self.at_end();
        let best_case = BestCase::new(&at_end, endings);
        let mut stranded = self.one_of_each_sort(best, &best_case);
        stranded.retain(|pod| self.owner_of(*pod).can_be_counted());
        let preempted = self.preempted_owners(endings);
        let mut certain = if self.kills() { Vec::new() } else { never_evicted(&at_end) };
        certain.retain(|pod| {
            self.is_surely_held(*pod) && !preempted.contains(&self.group_of(*pod).owner)
        });
        certain.extend(stranded.iter().filter(|pod| best_case.strands(**pod)));
        let mut suspects = stranded.iter().take(MOST_OVERFLOWS_TRIED);
        let is_counted = !certain.is_empty()
            || best_case.overflows_cluster()
            || suspects.any(|pod| best_case.overflows_around(*pod));
        if is_counted && (!self.has_victims() || self.plan.is_some()) {
            return Proof::Stuck(certain);
        }
        if self.plan.is_some() {
            return self.prove_by_search(best, &preempted);
        }

        // A preemption that no order showed could still make room, so the search has the last word.
        let is_exact =
            self.is_exact() && !stranded.iter().any(|pod| best_case.may_gain_from_outgoing(*pod));
        let effort = if is_counted { EFFORT_TO_DOUBT } else { EFFORT_TO_PROVE };
        match search::find(self, effort, |ending| !ending.is_stuck()) {
            Search::Found(better) => Proof::Refuted(better),
            Search::Exhausted if is_exact => Proof::Stuck(certain),
            Search::Exhausted | Search::GaveUp if is_counted => Proof::Stuck(certain),
            Search::Exhausted | Search::GaveUp => Proof::None,
        }
    }

    /// Of the displaced pods that end with no node, the first of each group and set of volumes. An
    /// upgrade may have stopped before it came to one that cannot leave its volume.
    fn one_of_each_sort(&self, ending: &Ending, best_case: &BestCase) -> Vec<PodId> {
        let mut seen = BTreeSet::new();
        let stranded = (0..self.displaced).filter(|pod| {
            ending.places[*pod] == Place::Pending
                || (self.plan.is_some() && best_case.is_pinned_out(*pod))
        });
        let first = stranded.filter(|pod| {
            let pod = &self.pods[*pod];
            let reach = pod.volumes.as_ref().map(|volumes| volumes.reach.as_ptr());
            seen.insert((pod.group, reach, pod.held_by.is_some()))
        });
        first.collect()
    }

    /// Preemption does not wait for a budget.
    fn preempted_owners(&self, endings: &[Ending]) -> BTreeSet<usize> {
        let histories =
            endings.iter().map(|ending| &ending.history).filter(|_| self.plan.is_some());
        let victims = histories.flat_map(|history| history.pods_that_were(Departure::Preempted));
        victims.map(|pod| self.group_of(pod).owner).collect()
    }

    fn is_surely_held(&self, pod: PodId) -> bool {
        // Its own controller may delete it, which no budget stops.
        if self.owner_of(pod).is_changing {
            return false;
        }
        match self.pods[pod].budgets.as_slice() {
            [only] => self.budgets[*only].is_certain(),
            several => {
                several.iter().filter(|budget| self.budgets[**budget].owner.is_none()).count() > 1
            }
        }
    }

    /// Whether nothing that the simulation leaves out could make it end better.
    fn is_exact(&self) -> bool {
        (0..self.pods.len()).all(|pod| self.offers_for(pod).is_none())
            && !self.lacks_victims
            && self
                .owners
                .iter()
                .flat_map(|owner| &owner.doubts)
                .all(|doubt| doubt.effect == Effect::Hinders)
            && self.budgets.iter().all(|budget| budget.is_certain())
    }
}
