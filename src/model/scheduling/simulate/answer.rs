//! From a scenario's endings to its verdict.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::affected::{Affected, affected};
use super::ending::{Drained, Ending};
use super::orders::{endings, recoveries};
use super::proof::{BestCase, Proof};
use super::scenario::{Owner, PodId, Scenario};
use super::search::{self, EFFORT_TO_DOUBT, Search};
use super::simulation::{Place, Recovery};
use crate::model::cluster::Gap;
use crate::model::scheduling::admission::Refusal;
use crate::model::scheduling::constraints::{Doubt, Effect};
use crate::model::scheduling::growth::NewNodes;
use crate::objects::resources::Resource;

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
    /// For an upgrade, in that ending: how many of its steps are taken, and how each drain goes.
    pub steps_taken: usize,
    pub drains: Vec<Drained>,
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
    /// It finishes only because pods are deleted that a budget holds.
    Killed,
    /// The DaemonSets' pods need more of a resource than this new node has.
    DaemonsTooLarge(Box<str>, Resource),
    /// The DaemonSet of this name runs on an old node, and does not ask for its successor.
    DaemonLeftBehind(String),
    /// The pod asks that its node is left alone.
    DoNotDisrupt {
        node: Box<str>,
        pod: String,
    },
    /// Why the DaemonSet of this name gets no pod on a new node.
    DaemonRefused(String, Refusal),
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

impl Scenario {
    pub fn answer(&self) -> Answer {
        let mut endings: Vec<_> = self.played().collect();
        if self.plan.is_none()
            && endings.iter().all(Ending::is_good)
            && let Search::Found(bad) = search::find(self, EFFORT_TO_DOUBT, |end| !end.is_good())
        {
            endings.push(*bad);
        }
        if let Some(best) =
            endings.iter().min_by_key(|ending| ending.harm()).filter(|best| best.is_stuck())
        {
            match self.prove_failure(best, &endings) {
                Proof::Stuck(certain) => return self.failure(best, &endings, &certain),
                Proof::Refuted(better) => endings.push(*better),
                Proof::None => {}
            }
        }
        let reasons = self.reasons(&endings);
        let verdict = if reasons.is_empty() { Verdict::Safe } else { Verdict::Unsure };
        let worst = endings.iter().rev().max_by_key(|ending| ending.harm());
        Answer { verdict, reasons, ..self.shown(worst, &endings, &BTreeSet::new()) }
    }

    pub(super) fn played(&self) -> impl Iterator<Item = Ending> {
        recoveries(self).iter().flat_map(|recovery| endings(self, *recovery))
    }

    fn failure(&self, best: &Ending, endings: &[Ending], certain: &[PodId]) -> Answer {
        let owners: BTreeSet<_> = certain.iter().map(|pod| self.group_of(*pod).owner).collect();
        let is_for_room = owners.is_empty() && best.steps_taken == self.steps().len();
        let reasons = if is_for_room { vec![Caveat::Together] } else { Vec::new() };
        Answer { reasons, ..self.shown(Some(best), endings, &owners) }
    }

    /// An answer that fails, and shows one of the `endings`.
    fn shown(
        &self,
        shown: Option<&Ending>,
        endings: &[Ending],
        certain: &BTreeSet<usize>,
    ) -> Answer {
        Answer {
            verdict: Verdict::Fails,
            reasons: Vec::new(),
            workloads: shown
                .map(|shown| affected(self, shown, endings, certain))
                .unwrap_or_default(),
            steps_taken: shown.map_or(0, |shown| shown.steps_taken),
            drains: shown.map(|shown| shown.history.drains.clone()).unwrap_or_default(),
        }
    }

    /// Empty if it is safe.
    fn reasons(&self, endings: &[Ending]) -> Vec<Caveat> {
        let mut reasons = self.reasons_for_harm(endings);
        if reasons.is_empty() && endings.iter().any(|ending| ending.history.may_have_preempted) {
            reasons.push(Caveat::Preemption);
        }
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
        for pod in (0..self.pods.len())
            .filter(|pod| self.group_of(*pod).is_replaced && !self.was_pending(*pod))
        {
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
        let hopes_given = if endings.iter().all(Ending::is_stuck) { MOST_HOPES } else { 0 };
        threats
            .into_iter()
            .chain(hopes.into_iter().take(hopes_given).map(|(_, hope)| hope))
            .collect()
    }

    fn reasons_for_harm(&self, endings: &[Ending]) -> Vec<Caveat> {
        let bad: Vec<_> = endings.iter().filter(|ending| !ending.is_good()).collect();
        let Some(worst) = bad.iter().max_by_key(|ending| ending.harm()) else { return Vec::new() };
        if !worst.is_stuck() {
            return vec![if worst.has_killed() { Caveat::Killed } else { Caveat::LostVictim }];
        }
        let bad: Vec<_> = bad.iter().filter(|ending| ending.is_stuck()).collect();
        if bad.iter().all(|ending| ending.recovery == Recovery::None) {
            return vec![Caveat::Readiness];
        }
        if bad.len() < endings.len() {
            return vec![Caveat::Order];
        }
        let mut reasons = Vec::new();
        let (stranded, held): (Vec<PodId>, Vec<PodId>) =
            worst.stuck.iter().partition(|pod| worst.places[**pod] == Place::Pending);
        let budgets: BTreeSet<_> = held.iter().flat_map(|pod| &self.pods[*pod].budgets).collect();
        for budget in budgets.into_iter().map(|budget| &self.budgets[*budget]) {
            if let Some(operator) = budget.owner.clone() {
                reasons.push(Caveat::OperatedBudget { budget: budget.name.clone(), operator });
            }
        }
        if stranded.is_empty() {
            return reasons;
        }
        let outranks = |pod: &PodId| self.group_of(*pod).preempts_below > self.lowest_priority;
        let at_end = self.at_end();
        let best_case = BestCase::new(&at_end, endings);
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
