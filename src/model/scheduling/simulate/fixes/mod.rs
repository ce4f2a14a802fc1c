//! Changes after which a workload's pods would be evicted, or find a node.
//!
//! Each is played before it is offered, except those that only wait for a pod.

mod eviction;
mod placement;

use std::collections::BTreeSet;

pub(super) use self::eviction::relax_budgets;
use super::affected::{Affected, affected};
use super::gather::{Changes, Disruption, Gatherer};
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
    let trial = Trial { gatherer, disruption, scenario, owner: &workload.owner, earlier: &[] };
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

/// For a workload that is stuck in an upgrade with the `earlier` changes. The fix is a step on the
/// way, after which the upgrade must be played again.
pub(super) fn for_an_upgrade(
    gatherer: &Gatherer,
    disruption: &Disruption,
    earlier: &Changes,
    owner: &Owner,
) -> Option<Fix> {
    let scenario = &gatherer.fixed(disruption, earlier);
    if scenario.displaced > MOST_PODS {
        return None;
    }
    let trial = Trial { gatherer, disruption, scenario, owner, earlier };
    let is_own = |pod: &usize| scenario.owner_of(*pod).is(owner);
    let ending = scenario.played().find(|ending| ending.stuck.iter().any(is_own))?;
    let all = affected(scenario, &ending, &[], &BTreeSet::new());
    let workload = all.iter().find(|workload| workload.owner.is(owner))?;
    let volumes =
        workload.stranding.as_ref().and_then(|pod| scenario.pods[pod.id].volumes.as_ref());
    if let Some(volumes) = volumes.filter(|own| own.is_pinned && !disruption.keeps_names()) {
        return Some(Fix::PortableVolume(volumes.claim.clone()));
    }
    let of_placement = workload.stranding.iter().flat_map(|pod| trial.placement_fixes(pod));
    let of_eviction = workload
        .blockage
        .iter()
        .flat_map(|held| trial.eviction_fixes(&held.budgets, held.is_ready));
    // The other fixes wait for a pod, and so cannot be played.
    let is_played = |part: &Fix| !matches!(part, Fix::MoreReady(_) | Fix::Recover(_));
    of_placement.chain(of_eviction).find(|fix| fix.parts().iter().all(is_played))
}

/// Tries changes for one workload in one scenario.
struct Trial<'p, 'a> {
    gatherer: &'p Gatherer<'a>,
    disruption: &'p Disruption,
    scenario: &'p Scenario,
    owner: &'p Owner,
    /// Those that the scenario has already.
    earlier: &'p Changes,
}
