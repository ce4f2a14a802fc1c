//! Proofs for an upgrade, which has far more orders than a drain.
//!
//! The counts are taken of its end, when every old node has gone. A search is tried first for one
//! workload, while the others get out of its way.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::Proof;
use crate::model::scheduling::constraints::Effect;
use crate::model::scheduling::simulate::ending::Ending;
use crate::model::scheduling::simulate::scenario::{PodId, Scenario, Subject};
use crate::model::scheduling::simulate::search::{self, EFFORT_TO_PROVE, MOST_PODS, Room, Search};

const MOST_WORKLOADS_TRIED: usize = 3;

impl Scenario {
    /// An upgrade as one drain of all its old nodes, to all the new ones. Spread and affinity held
    /// when each pod was placed, and need not hold at the end.
    pub(in crate::model::scheduling::simulate) fn at_end(&self) -> Cow<'_, Self> {
        if self.plan.is_none() {
            return Cow::Borrowed(self);
        }
        let mut at_end = Self { plan: None, can_grow: true, ..self.clone() };
        for group in &mut at_end.groups {
            group.rules.retain(|(rule, _)| rule.test.repels());
        }
        Cow::Owned(at_end)
    }

    /// `best` leaves pods stuck. Those of the `preempted` owners may be moved by others.
    pub(super) fn prove_by_search(&self, best: &Ending, preempted: &BTreeSet<usize>) -> Proof {
        let mut suspects = best.stuck.clone();
        let mut seen = BTreeSet::new();
        suspects.retain(|pod| seen.insert(self.group_of(*pod).owner));
        let mut suspects = suspects.into_iter().take(MOST_WORKLOADS_TRIED);
        if let Some(pod) = suspects.find(|pod| self.is_stuck_alone(*pod, preempted)) {
            return Proof::Stuck(vec![pod]);
        }
        match search::find(self, EFFORT_TO_PROVE, |ending| !ending.is_stuck()) {
            Search::Found(better) => Proof::Refuted(better),
            Search::Exhausted if self.is_exact() && self.has_outgoing.is_clear() => {
                Proof::Stuck(Vec::new())
            }
            Search::Exhausted | Search::GaveUp => Proof::None,
        }
    }

    /// Whether a pod of this one's workload, or of one that it depends on, is stuck even if all
    /// other pods vanish when their node is drained.
    fn is_stuck_alone(&self, pod: PodId, preempted: &BTreeSet<usize>) -> bool {
        let owners = self.linked_owners(self.group_of(pod).owner);
        let is_own = |pod: &PodId| owners.contains(&self.group_of(*pod).owner);
        let pods: Vec<_> = (0..self.pods.len()).filter(is_own).collect();
        if pods.len() > MOST_PODS
            || !owners.is_disjoint(preempted)
            || !pods.iter().all(|pod| self.is_played_exactly(*pod))
        {
            return false;
        }
        let mut alone = self.clone();
        for group in alone.groups.iter_mut().filter(|group| !owners.contains(&group.owner)) {
            group.is_replaced = false;
            group.running.counted_by.retain(|counter| !self.may_help(*counter));
            group.next.counted_by.clear();
        }
        for (_, pod) in alone.pods.iter_mut().enumerate().filter(|(id, _)| !is_own(id)) {
            (pod.budgets, pod.next_budgets) = (Vec::new(), Vec::new());
        }
        let effort = EFFORT_TO_PROVE / MOST_WORKLOADS_TRIED;
        let found = search::explore(&alone, Room::MayBeTaken, effort, |ending| !ending.is_stuck());
        matches!(found, Search::Exhausted)
    }

    /// Whether nothing that the simulation leaves out could help the pod.
    fn is_played_exactly(&self, pod: PodId) -> bool {
        let (owner, group) = (self.owner_of(pod), self.group_of(pod));
        let may_preempt_unseen = self.lacks_victims && group.preempts_below > self.lowest_priority;
        self.offers_for(pod).is_none()
            && !may_preempt_unseen
            && owner.doubts.iter().all(|doubt| doubt.effect == Effect::Hinders)
            && self.pods[pod].budgets.iter().all(|budget| self.budgets[*budget].is_certain())
            && self.has_outgoing.is_disjoint(group.nodes.accepted())
    }

    /// With those that share a budget with it, or whose pods can open a node to its own.
    fn linked_owners(&self, owner: usize) -> BTreeSet<usize> {
        let mut owners = BTreeSet::from([owner]);
        while owners.len() <= MOST_PODS {
            let own =
                (0..self.pods.len()).filter(|pod| owners.contains(&self.group_of(*pod).owner));
            let budgets: BTreeSet<_> =
                own.clone().flat_map(|pod| self.all_budgets_of(pod)).collect();
            let rules = own.flat_map(|pod| &self.group_of(pod).rules).map(|(_, counter)| *counter);
            let is_link = |counter: &usize| {
                self.may_help(*counter) || self.counters[*counter].subject == Subject::Disk
            };
            let counters: BTreeSet<_> = rules.filter(is_link).collect();
            let is_linked = |pod: &PodId| {
                let group = self.group_of(*pod);
                let mut counted_by = group.running.counted_by.iter().chain(&group.next.counted_by);
                counted_by.any(|counter| counters.contains(counter))
                    || self.all_budgets_of(*pod).any(|budget| budgets.contains(&budget))
            };
            let before = owners.len();
            owners
                .extend((0..self.pods.len()).filter(is_linked).map(|pod| self.group_of(pod).owner));
            if owners.len() == before {
                break;
            }
        }
        owners
    }

    fn all_budgets_of(&self, pod: PodId) -> impl Iterator<Item = usize> {
        let pod = &self.pods[pod];
        pod.budgets.iter().copied().chain(pod.next_budgets.iter().map(|(budget, _)| *budget))
    }
}
