//! Changes after which a workload's pods would be evicted, or find a node.
//!
//! Each is played before it is offered, except those that only wait for a pod.

mod eviction;
mod placement;

use super::affected::Affected;
use super::gather::{Disruption, Gatherer};
use super::scenario::{Owner, Scenario};
use crate::model::scheduling::Fix;
use crate::model::scheduling::bound::what_if::smallest_passing;

/// Playing a scenario with more pods again for each change would take too long.
const MOST_PODS: usize = 2000;

/// Any one of each list would do. The smallest change comes first.
#[derive(Default)]
pub struct Remedies {
    pub of_eviction: Vec<Fix>,
    pub of_placement: Vec<Fix>,
}

/// For one `workload` of a `scenario`, which the `gatherer` made of the `disruption`.
pub fn fixes(
    gatherer: &Gatherer,
    disruption: &Disruption,
    scenario: &Scenario,
    workload: &Affected,
) -> Remedies {
    let mut fixes = Remedies::default();
    if scenario.displaced > MOST_PODS {
        return fixes;
    }
    let trial = Trial { gatherer, disruption, scenario, owner: &workload.owner };
    if let Some(blockage) = workload.blockage.as_ref().filter(|_| trial.is_held(scenario)) {
        fixes.of_eviction = trial.eviction_fixes(&blockage.budgets, blockage.is_ready);
        if workload.owner.runs_to_completion {
            fixes.of_eviction.insert(0, Fix::Finish);
        }
    }
    if let Some(stranding) = trial.stranding() {
        fixes.of_placement = trial.placement_fixes(&stranding);
    }
    fixes
}

/// Tries changes for one workload in one scenario.
struct Trial<'p, 'a> {
    gatherer: &'p Gatherer<'a>,
    disruption: &'p Disruption,
    scenario: &'p Scenario,
    owner: &'p Owner,
}
