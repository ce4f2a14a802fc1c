//! From a scenario's endings to its verdict.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::affected::{Affected, affected};
use super::orders::{Ending, endings, recoveries};
use super::proof::{BestCase, never_evicted};
use super::scenario::{Owner, PodId, Scenario};
use super::search::{self, Search};
use super::simulation::{Place, Recovery};
use crate::model::cluster::{Gap, kinds};
use crate::model::scheduling::constraints::{Doubt, Effect};
use crate::model::scheduling::growth::NewNodes;

/// How far the search goes to find a bad order that was not played, and to prove that none is good.
const EFFORT_TO_DOUBT: usize = 500_000;
const EFFORT_TO_PROVE: usize = 20_000_000;
/// Pods are counted together around this many of those that are stranded.
const MOST_OVERFLOWS_TRIED: usize = 4;
/// Of the doubts that may make a bad ending good, this many are given.
const MOST_HOPES: usize = 3;

/// The worst comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Fails,
    Unsure,
    Safe,
}

pub struct Answer {
    pub verdict: Verdict,
    /// Why it is unsure, or how it fails where no one workload is sure to.
    pub reasons: Vec<Caveat>,
    /// In the best ending if it fails, and otherwise in the worst. Those in trouble come first.
    pub workloads: Vec<Affected>,
}

#[derive(Debug, Clone)]
pub enum Caveat {
    /// It fails because the pods do not all fit at once. Which is left out can vary.
    Together,
    /// Some orders end well, and some do not.
    Order,
    /// No order that was played ends well, and there are too many to try them all.
    Unproven,
    /// It ends well only if pods get Ready that are not.
    Readiness,
    /// A pod needs a new node, and this is what the pools can do for it.
    NewNodes(Rc<NewNodes>),
    /// Pods on their way out may leave enough room.
    Outgoing,
    /// It takes a preemption, of which the outcome is not known.
    Preemption,
    /// A pod is preempted that nothing replaces.
    LostVictim,
    /// This budget's operator may relax it.
    OperatedBudget {
        budget: String,
        operator: String,
    },
    /// The scale of one of this budget's owners is not known.
    EstimatedBudget(String),
    /// This node is unreachable, so no kubelet confirms that its pods are gone.
    DeadNode(Box<str>),
    Doubt(Owner, Doubt),
    Gap(Gap),
}

enum Proof {
    /// Some pod is stuck in every order. For each of these, one of its own workload's is.
    Stuck(Vec<PodId>),
    /// No pod is stuck in this ending.
    Refuted(Ending),
    None,
}

impl Scenario {
    pub fn answer(&self) -> Answer {
        let played = recoveries(self).iter().flat_map(|recovery| endings(self, *recovery));
        let mut endings: Vec<_> = played.collect();
        if endings.iter().all(Ending::is_good)
            && let Search::Found(bad) = search::find(self, EFFORT_TO_DOUBT, |one| !one.is_good())
        {
            endings.push(bad);
        }
        if let Some(best) =
            endings.iter().min_by_key(|ending| ending.harm()).filter(|best| best.stuck > 0)
        {
            match self.prove_failure(best, &endings) {
                Proof::Stuck(certain) => return self.failure(best, &certain),
                Proof::Refuted(better) => endings.push(better),
                Proof::None => {}
            }
        }
        let reasons = self.reasons(&endings);
        let verdict = if reasons.is_empty() { Verdict::Safe } else { Verdict::Unsure };
        let worst = endings.iter().rev().max_by_key(|ending| ending.harm());
        let workloads = worst.map(|ending| affected(self, ending, &BTreeSet::new()));
        Answer { verdict, reasons, workloads: workloads.unwrap_or_default() }
    }

    fn failure(&self, best: &Ending, certain: &[PodId]) -> Answer {
        let owners: BTreeSet<_> = certain.iter().map(|pod| self.group_of(*pod).owner).collect();
        let reasons = if owners.is_empty() { vec![Caveat::Together] } else { Vec::new() };
        Answer { verdict: Verdict::Fails, reasons, workloads: affected(self, best, &owners) }
    }

    /// `best` is one of the `endings`, all of which leave some pod stuck.
    fn prove_failure(&self, best: &Ending, endings: &[Ending]) -> Proof {
        // A budget or a rule that is not known can only hold more pods.
        let only_holds =
            |gap: &Gap| *gap.kind == kinds::BUDGETS.kind || gap.reason == Gap::TOO_LARGE;
        if !self.gaps.iter().all(only_holds) {
            return Proof::None;
        }
        let best_case = BestCase::new(self, endings);
        let mut stranded = self.one_of_each_sort(best);
        stranded.retain(|pod| self.owner_of(*pod).can_be_counted());
        let mut certain = never_evicted(self);
        certain.retain(|pod| self.is_surely_held(*pod));
        certain.extend(stranded.iter().filter(|pod| best_case.strands(**pod)));
        let mut suspects = stranded.iter().take(MOST_OVERFLOWS_TRIED);
        let is_counted = !certain.is_empty()
            || best_case.overflows_cluster()
            || suspects.any(|pod| best_case.overflows_around(*pod));
        if is_counted && !self.has_victims() {
            return Proof::Stuck(certain);
        }

        // A preemption that no order showed could still make room, so the search has the last word.
        let is_exact =
            self.is_exact() && !stranded.iter().any(|pod| best_case.may_gain_from_outgoing(*pod));
        let effort = if is_counted { EFFORT_TO_DOUBT } else { EFFORT_TO_PROVE };
        match search::find(self, effort, |ending| ending.stuck == 0) {
            Search::Found(better) => Proof::Refuted(better),
            Search::Exhausted if is_exact => Proof::Stuck(certain),
            Search::Exhausted | Search::GaveUp if is_counted => Proof::Stuck(certain),
            Search::Exhausted | Search::GaveUp => Proof::None,
        }
    }

    /// Of the displaced pods that end with no node, the first of each group and set of volumes.
    fn one_of_each_sort(&self, ending: &Ending) -> Vec<PodId> {
        let mut seen = BTreeSet::new();
        let stranded = (0..self.displaced).filter(|pod| ending.places[*pod] == Place::Pending);
        let first = stranded.filter(|pod| {
            let pod = &self.pods[*pod];
            seen.insert((
                pod.group,
                pod.volumes.as_ref().map(|one| one.reach.as_ptr()),
                pod.held_by.is_some(),
            ))
        });
        first.collect()
    }

    fn is_surely_held(&self, pod: PodId) -> bool {
        // Its own controller may delete it, which no budget stops.
        if self.owner_of(pod).is_changing {
            return false;
        }
        match self.pods[pod].budgets.as_slice() {
            [only] => self.budgets[*only].is_certain(),
            several => several.iter().filter(|one| self.budgets[**one].owner.is_none()).count() > 1,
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

    /// Empty if it is safe.
    fn reasons(&self, endings: &[Ending]) -> Vec<Caveat> {
        let mut reasons = self.reasons_for_harm(endings);
        reasons.extend(self.doubts(endings));
        let estimated = self.budgets.iter().filter(|budget| budget.status.is_estimate);
        reasons.extend(estimated.map(|budget| Caveat::EstimatedBudget(budget.name.clone())));
        reasons.extend(self.dead_node.map(|node| Caveat::DeadNode(self.node_names[node].clone())));
        reasons.extend(self.gaps.iter().copied().map(Caveat::Gap));
        if reasons.is_empty() && !endings.iter().all(Ending::is_good) {
            reasons.push(Caveat::Unproven);
        }
        reasons
    }

    /// One for each workload that moves. A doubt that can only help is given where pods are stuck.
    fn doubts(&self, endings: &[Ending]) -> Vec<Caveat> {
        let mut is_stranded_by_owner = BTreeMap::<_, bool>::new();
        for pod in (0..self.pods.len()).filter(|pod| self.group_of(*pod).is_replaced) {
            let mut places = endings.iter().map(|ending| ending.places[pod]);
            if pod < self.displaced || places.clone().any(|place| place != Place::Original) {
                let is_stranded = is_stranded_by_owner.entry(self.group_of(pod).owner).or_default();
                *is_stranded |= places.any(|place| place == Place::Pending);
            }
        }
        let (mut threats, mut hopes) = (Vec::new(), Vec::new());
        for (owner, is_stranded) in is_stranded_by_owner {
            let owner = &self.owners[owner];
            let caveat = |doubt: &Doubt| Caveat::Doubt(owner.clone(), doubt.clone());
            match owner
                .doubts
                .iter()
                .find(|doubt| matches!(doubt.effect, Effect::Hinders | Effect::Either))
            {
                Some(threat) => threats.push(caveat(threat)),
                None => hopes.extend(owner.doubts.first().map(|hope| (!is_stranded, caveat(hope)))),
            }
        }
        hopes.sort_by_key(|(is_placed, _)| *is_placed);
        let hopes_given =
            if endings.iter().all(|ending| ending.stuck > 0) { MOST_HOPES } else { 0 };
        threats
            .into_iter()
            .chain(hopes.into_iter().take(hopes_given).map(|(_, hope)| hope))
            .collect()
    }

    fn reasons_for_harm(&self, endings: &[Ending]) -> Vec<Caveat> {
        let bad: Vec<_> = endings.iter().filter(|ending| !ending.is_good()).collect();
        let Some(worst) = bad.iter().max_by_key(|ending| ending.harm()) else { return Vec::new() };
        if worst.stuck == 0 {
            return vec![Caveat::LostVictim];
        }
        if bad.iter().all(|ending| ending.recovery == Recovery::None) {
            return vec![Caveat::Readiness];
        }
        if bad.len() < endings.len() {
            return vec![Caveat::Order];
        }
        let mut reasons = Vec::new();
        let held = (0..self.displaced).filter(|pod| worst.places[*pod] == Place::Original);
        let budgets: BTreeSet<_> = held.flat_map(|pod| &self.pods[pod].budgets).collect();
        for budget in budgets.into_iter().map(|budget| &self.budgets[*budget]) {
            if let Some(operator) = budget.owner.clone() {
                reasons.push(Caveat::OperatedBudget { budget: budget.name.clone(), operator });
            }
        }
        let stranded: Vec<_> =
            (0..self.pods.len()).filter(|pod| worst.places[*pod] == Place::Pending).collect();
        if stranded.is_empty() {
            return reasons;
        }
        let outranks = |pod: &PodId| self.group_of(*pod).preempts_below > self.lowest_priority;
        let best_case = BestCase::new(self, endings);
        let mut offers: Vec<_> = stranded.iter().filter_map(|pod| self.offers_for(*pod)).collect();
        offers.dedup_by_key(|offers| Rc::as_ptr(offers));
        if !offers.is_empty() {
            reasons.extend(offers.into_iter().take(MOST_HOPES).cloned().map(Caveat::NewNodes));
        } else if self.lacks_victims && stranded.iter().any(outranks) {
            reasons.push(Caveat::Preemption);
        } else if stranded.iter().any(|pod| best_case.may_gain_from_outgoing(*pod)) {
            reasons.push(Caveat::Outgoing);
        }
        reasons
    }
}
