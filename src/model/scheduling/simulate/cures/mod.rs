//! Changes after which a workload's pods would be evicted, or find a node.
//!
//! Each is played before it is offered, except those that only wait for a pod.

mod eviction;
mod placement;

use super::gather::{Disruption, Gatherer};
use super::impact::Impact;
use super::scenario::{Owner, Scenario};
use crate::model::cluster::projections::Threshold;
use crate::model::scheduling::bound::what_if::largest_passing;
use crate::objects::resources::Resource;

/// Playing a scenario with more pods again for each change would take too long.
const MOST_PODS: usize = 2000;

/// A string is a topology key, unless it says otherwise.
#[derive(Debug, Clone, PartialEq)]
pub enum Cure {
    /// Of the pod's budgets, keep only the one of this name.
    OnlyBudget(String),
    /// The budget gets this many more Ready pods.
    MoreReady(i64),
    /// The pod runs to its end first.
    Finish,
    AlwaysAllow,
    Threshold(Threshold),
    /// This pod, which a StatefulSet waits for, gets Ready.
    Recover(String),
    /// By the node's name.
    Uncordon(Box<str>),
    HonorTaints(String),
    ScheduleAnyway(String),
    PreferApart(String),
    PreferNear(String),
    /// No node selector and no required node affinity.
    AnyNode,
    Request(Resource, i64),
    /// By the claim's name.
    PortableVolume(String),
    Nodes {
        count: i64,
        like: Box<str>,
    },
    /// Where no one change is enough.
    All(Vec<Cure>),
}

/// Any one of each list would do. The smallest change comes first.
#[derive(Default)]
pub struct Cures {
    pub of_eviction: Vec<Cure>,
    pub of_placement: Vec<Cure>,
}

/// For one `impact` of a `scenario`, which the `gatherer` made of the `disruption`.
pub fn cures(
    gatherer: &Gatherer,
    disruption: &Disruption,
    scenario: &Scenario,
    impact: &Impact,
) -> Cures {
    let mut cures = Cures::default();
    if scenario.displaced > MOST_PODS {
        return cures;
    }
    let trial = Trial { gatherer, disruption, scenario, owner: &impact.owner };
    if let Some(blockage) = impact.blockage.as_ref().filter(|_| trial.is_held(scenario)) {
        cures.of_eviction = trial.eviction_cures(&blockage.budgets, blockage.is_ready);
        if impact.owner.runs_to_completion {
            cures.of_eviction.insert(0, Cure::Finish);
        }
    }
    if let Some(stranding) = trial.stranding() {
        cures.of_placement = trial.placement_cures(&stranding);
    }
    cures
}

/// Tries changes for one workload in one scenario.
struct Trial<'p, 'a> {
    gatherer: &'p Gatherer<'a>,
    disruption: &'p Disruption,
    scenario: &'p Scenario,
    owner: &'p Owner,
}

/// The smallest number from 1 to `most` that `passes`, which must also pass every larger number.
fn smallest_passing(most: i64, passes: impl Fn(i64) -> bool) -> Option<i64> {
    if most >= 1 && passes(1) {
        return Some(1);
    }
    let smallest = largest_passing(most, |number| !passes(number)).unwrap_or(0) + 1;
    (smallest <= most).then_some(smallest)
}
