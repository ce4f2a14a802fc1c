//! What workloads keep while some of their pods go.
//!
//! A view removes every pod that may go, since it cannot know which will. That gives each node the
//! most room that it could have, but not all nodes can have it at once. So this filter rejects no
//! node, and caps the batch as a whole.

use crate::cluster::{Fate, Outgoing};
use crate::scheduling::batch::Batch;
use crate::scheduling::feasibility::{Feasibility, ResourceFit, replicas_in};

pub(super) fn filter(batch: &Batch, feasibility: &mut Feasibility) {
    let holds_room = |outgoing: &&Outgoing| {
        !matches!(outgoing.fate, Fate::Gone)
            && !outgoing.cohorts().any(|cohort| batch.can_preempt(cohort.shape))
    };
    let keeping: Vec<_> = batch.view.outgoing().iter().filter(holds_room).collect();
    if keeping.is_empty() {
        return;
    }
    let each = feasibility.resources.iter().map(|fit| {
        by_what_is_left(fit, &keeping).min(by_what_is_freed(fit, &keeping, feasibility))
    });
    feasibility.beside_outgoing = each.min();
}

/// What those workloads still need is taken from some node.
fn by_what_is_left(fit: &ResourceFit, keeping: &[&Outgoing]) -> i64 {
    let free = sum(fit.free.iter().map(|free| (*free).max(0)));
    let needed = keeping.iter().map(|one| one.still_needs(|pod| pod.requests.get(&fit.resource)));
    replicas_in(free.saturating_sub(sum(needed)), fit.request)
}

/// A pod that goes makes room for no more replicas than its request holds, rounded up.
fn by_what_is_freed(fit: &ResourceFit, keeping: &[&Outgoing], feasibility: &Feasibility) -> i64 {
    let mut free_before = fit.free.clone();
    let mut gained = 0_i64;
    for outgoing in keeping {
        let Fate::Thinned { leaving, .. } = outgoing.fate else { continue };
        let mut largest = 0;
        for cohort in outgoing.cohorts() {
            let request = cohort.shape.requests.get(&fit.resource);
            largest = largest.max(request);
            cohort
                .nodes()
                .for_each(|node| free_before[node] = free_before[node].saturating_sub(request));
        }
        let each = replicas_in(largest.saturating_add(fit.request - 1), fit.request);
        gained = gained.saturating_add(each.saturating_mul(leaving));
    }
    let nodes = free_before.into_iter().zip(&feasibility.rejections);
    let feasible = nodes.filter(|(_, rejection)| rejection.is_none());
    sum(feasible.map(|(free, _)| replicas_in(free, fit.request))).saturating_add(gained)
}

fn sum(amounts: impl Iterator<Item = i64>) -> i64 {
    amounts.fold(0, i64::saturating_add)
}
