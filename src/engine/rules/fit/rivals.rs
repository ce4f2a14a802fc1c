//! Whether pods that wait for a node, or that were just admitted, may take a workload's room.
//!
//! The scheduler takes pods of one priority in the order of their age, so all of those go first.

use std::sync::Arc;
use std::time::Instant;

use super::case::Case;
use super::change::Change;
use super::forecast::{Fit, Forecast};
use crate::model::cluster::Arrival;
use crate::model::cluster::projections::{Shape, Step};
use crate::model::scheduling::rivals::{self, Rival};
use crate::model::scheduling::{Batch, Replica};
use crate::objects::workload::Placement;

/// More rivals than these are left out, which bounds the cost of a review.
const MOST_COHORTS: usize = 128;
const MOST_PODS_EACH: usize = 1000;

/// Who may come first, and what is left then.
pub(super) struct Rivalry {
    /// Those of the workload's namespace, each as a kind and a name.
    pub here: Vec<String>,
    /// Other namespaces may be other tenants', so their pods are only counted.
    pub pods_elsewhere: usize,
    pub fit: Fit,
}

impl Rivalry {
    pub fn find<'a>(case: Case<'a>, forecast: &Forecast<'a>) -> Option<Self> {
        if matches!(case.change, Change::Unchanged) || forecast.batch.size == 0 {
            return None;
        }
        let mut all = waiting(case, &forecast.batch);
        let arrivals = arrivals(case, &forecast.batch);
        if has_room_for_all(forecast, &all, &arrivals) {
            return None;
        }
        let mut names: Vec<_> = all.iter().map(|rival| name_of(case, rival)).collect();
        for arrival in &arrivals {
            let outstanding = usize::try_from(arrival.outstanding(&case.view.index().pods)).ok()?;
            if outstanding > 0 {
                all.push(to_come(arrival, outstanding));
                names.push(format!("{} {}", arrival.workload.kind, arrival.workload.name));
            }
        }
        if all.is_empty() {
            return None;
        }

        let (batch, in_the_way) = rivals::after(&all, &forecast.batch, &forecast.feasibility);
        if in_the_way.is_empty() {
            return None;
        }
        let crowded = forecast.again(|_| batch);
        if crowded.shortfall() == 0 || crowded.could_grow_to_fit(case) {
            return None;
        }
        let (here, elsewhere): (Vec<_>, Vec<_>) =
            in_the_way.into_iter().partition(|at| all[*at].namespace == case.pod_set.namespace());
        let mut here: Vec<_> = here.into_iter().map(|at| names[at].clone()).collect();
        here.sort_unstable();
        here.dedup();
        let pods_elsewhere = elsewhere.into_iter().map(|at| all[at].names.len()).sum();
        Some(Self { here, pods_elsewhere, fit: crowded.fit })
    }
}

/// A pod that the scheduler has refused can only gain from room that the request frees.
fn waiting<'a>(case: Case<'a>, batch: &Batch) -> Vec<Rival<'a, 'a>> {
    let frees_room = matches!(case.change, Change::Update { new_template: true, .. })
        || batch.view.outgoing().is_some();
    let steps = [Step::Queued].into_iter().chain(frees_room.then_some(Step::Refused));
    let pods = &case.view.index().pods;
    let all = steps.flat_map(|step| pods.waiting_at(step).map(move |found| (step, found)));
    let others = all.take(MOST_COHORTS).filter(|(_, (cohort, _))| {
        let is_own = cohort.namespace == case.pod_set.namespace()
            && cohort.shape.belongs_to(case.pod_set, true);
        // A DaemonSet's pod is for one node, and the index does not keep which.
        let is_movable = cohort.shape.is_evicted_by_drains() && !cohort.shape.is_for_one_node();
        !is_own && is_movable && goes_first(cohort.shape, batch)
    });
    let each = others.map(|(step, (cohort, pods))| Rival {
        namespace: cohort.namespace,
        shape: cohort.shape,
        names: pods.keys().take(MOST_PODS_EACH).cloned().collect(),
        cohort: Some(cohort),
        is_refused: step == Step::Refused,
    });
    each.collect()
}

fn arrivals(case: Case, batch: &Batch) -> Vec<Arc<Arrival>> {
    let mut all = case.view.index().arrivals.recent(Instant::now());
    if !all.is_empty() {
        let own = case.pod_set.workload.reference();
        all.retain(|arrival| arrival.workload != own && goes_first(&arrival.pod, batch));
    }
    all
}

fn goes_first(rival: &Shape, batch: &Batch) -> bool {
    rival.priority >= batch.replica.shape.priority
}

/// This settles most reviews without placing any pod.
fn has_room_for_all(forecast: &Forecast, waiting: &[Rival], arrivals: &[Arc<Arrival>]) -> bool {
    let waiting = waiting.iter().map(|one| (one.shape, one.names.len().try_into().unwrap_or(0)));
    let all = waiting.chain(arrivals.iter().map(|one| (&one.pod, one.replicas)));
    let each = all
        .map(|(pod, pods)| rivals::most_displaced(pod, &forecast.feasibility).saturating_mul(pods));
    let displaced = each.fold(0, i64::saturating_add);
    let shares_a_quota = forecast.tightest_charge.is_some()
        && arrivals.iter().any(|one| one.workload.namespace == forecast.batch.pod_set.namespace());
    !shares_a_quota && forecast.count.placeable - forecast.batch.size >= displaced
}

fn to_come<'a>(arrival: &Arrival, pods: usize) -> Rival<'_, 'a> {
    Rival {
        namespace: &arrival.workload.namespace,
        shape: &arrival.pod,
        names: vec![Arc::from(""); pods.min(MOST_PODS_EACH)],
        cohort: None,
        is_refused: false,
    }
}

fn name_of(case: Case, rival: &Rival) -> String {
    match case.view.index().top_owner(rival.shape, rival.namespace) {
        Some(owner) => format!("{} {}", owner.kind, owner.name),
        None => format!("Pod {}", rival.names.first().map_or("", |name| name)),
    }
}

/// What later reviews should reckon with if the request is admitted. An operator's resource is left
/// to the workloads that are made from it.
pub(super) fn arrival(case: Case, replica: &Replica) -> Option<Arrival> {
    let pod_set = case.pod_set;
    let starts_now = !matches!(pod_set.placement, Placement::EveryNode | Placement::RecurringJob);
    let grows = case.stored().is_none_or(|stored| stored.replicas < pod_set.replicas);
    if case.user.is_empty() || pod_set.mapped.is_some() || !starts_now || !grows {
        return None;
    }
    Some(Arrival {
        workload: pod_set.workload.reference(),
        selector: pod_set.selector.clone(),
        replicas: pod_set.replicas,
        pod: replica.as_pod(),
    })
}
