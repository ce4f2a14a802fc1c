//! Changes to a budget, or to its pods, after which it lets a workload's pods go.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{Trial, smallest_passing};
use crate::model::cluster::projections::Threshold;
use crate::model::scheduling::Fix;
use crate::model::scheduling::budget::BudgetStatus;
use crate::model::scheduling::simulate::proof::never_evicted;
use crate::model::scheduling::simulate::scenario::{Owner, Pdb, Scenario};
use crate::model::scheduling::simulate::simulation::Place;
use crate::objects::workload::IntOrString;

impl Trial<'_, '_> {
    /// Whether a budget holds one of its pods even if every replacement finds a node. In an upgrade,
    /// a replacement may have to wait for one.
    pub(super) fn is_held(&self, scenario: &Scenario) -> bool {
        if scenario.plan.is_some() {
            return scenario.played().any(|ending| {
                let mut held =
                    ending.stuck.iter().filter(|pod| ending.places[**pod] != Place::Pending);
                held.any(|pod| scenario.owner_of(*pod).is(self.owner))
            });
        }
        never_evicted(scenario).into_iter().any(|pod| scenario.owner_of(pod).is(self.owner))
    }

    /// For a pod that has these `budgets`.
    pub(super) fn eviction_fixes(&self, budgets: &[Rc<Pdb>], is_ready: bool) -> Vec<Fix> {
        if let [only] = budgets {
            return self.relaxations(self.scenario, only, is_ready);
        }
        let alone: Vec<_> = budgets
            .iter()
            .map(|budget| (budget, with_only(self.scenario.clone(), budget)))
            .collect();
        let enough = alone.iter().filter(|(_, scenario)| !self.is_held(scenario));
        let fixes: Vec<_> =
            enough.map(|(budget, _)| Fix::OnlyBudget(budget.name.clone())).collect();
        let Some((first, scenario)) = alone.first().filter(|_| fixes.is_empty()) else {
            return fixes;
        };
        let relaxations = self.relaxations(scenario, first, is_ready).into_iter();
        relaxations.map(|fix| Fix::All(vec![Fix::OnlyBudget(first.name.clone()), fix])).collect()
    }

    fn relaxations(&self, scenario: &Scenario, budget: &Rc<Pdb>, is_ready: bool) -> Vec<Fix> {
        let BudgetStatus { threshold, ready, expected, pods, .. } = &budget.status;
        let passes = |edit: &dyn Fn(&mut BudgetStatus)| {
            let mut edited = scenario.clone();
            for own in edited.budgets.iter_mut().filter(|own| Rc::ptr_eq(own, budget)) {
                edit(&mut Rc::make_mut(own).status);
            }
            !self.is_held(&edited)
        };
        let mut fixes = Vec::new();
        if !is_ready && passes(&|status| status.always_allows_unready = true) {
            fixes.push(Fix::AlwaysAllow);
        }
        // Only a number as `minAvailable` stays as it is when replicas are added.
        let is_a_number = matches!(threshold, Threshold::MinAvailable(IntOrString::Int(_)));
        let could_come =
            if is_a_number { budget.status.desired() + pods } else { expected - ready };
        let more = smallest_passing(could_come, |more| passes(&|status| status.ready += more));
        fixes.extend(more.map(Fix::MoreReady));

        // That form is also the only one that counts pods whose owner has no scale.
        let relaxed = |step: i64| {
            let number = |number: i64| IntOrString::Int(number.try_into().unwrap_or(i32::MAX));
            if is_a_number || *expected == 0 {
                Threshold::MinAvailable(number((*pods).max(1) - step))
            } else {
                Threshold::MaxUnavailable(number(step))
            }
        };
        let step = smallest_passing(*pods.max(expected), |step| {
            passes(&|status| set_threshold(status, relaxed(step)))
        });
        fixes.extend(step.map(|step| Fix::Threshold(relaxed(step))));
        fixes
    }
}

fn set_threshold(status: &mut BudgetStatus, threshold: Threshold) {
    status.threshold = threshold;
    if status.expected == 0 {
        status.expected = status.pods;
    }
}

/// Applies a fix to the budgets of a workload's pods, if it is about those.
pub fn relax_budgets(mut scenario: Scenario, owner: &Owner, fix: &Fix) -> Scenario {
    let pods = (0..scenario.displaced).filter(|pod| scenario.owner_of(*pod).is(owner));
    let budgets: BTreeSet<_> = pods.flat_map(|pod| &scenario.pods[pod].budgets).copied().collect();
    for position in budgets {
        let budget = &mut scenario.budgets[position];
        match fix {
            Fix::Threshold(new) => set_threshold(&mut Rc::make_mut(budget).status, new.clone()),
            Fix::AlwaysAllow => Rc::make_mut(budget).status.always_allows_unready = true,
            Fix::OnlyBudget(name) if *name == budget.name => {
                let kept = budget.clone();
                scenario = with_only(scenario, &kept);
            }
            _ => {}
        }
    }
    scenario
}

/// The pods of this budget have no other.
fn with_only(mut scenario: Scenario, budget: &Rc<Pdb>) -> Scenario {
    for pod in &mut scenario.pods {
        if let Some(kept) =
            pod.budgets.iter().find(|own| Rc::ptr_eq(&scenario.budgets[**own], budget))
        {
            pod.next_budgets.retain(|(own, _)| own == kept);
            pod.budgets = vec![*kept];
        }
    }
    scenario
}
