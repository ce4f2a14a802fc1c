//! What workloads keep while some of their pods go.
//!
//! A view removes every pod that may go, since it cannot know which will. That gives each node the
//! most room that it could have, but not all nodes can have it at once. So this rejects no
//! node, and caps the batch as a whole.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::model::cluster::projections::Shape;
use crate::model::cluster::{Cohort, Fate, NodeId, Outgoing};
use crate::model::scheduling::batch::BatchRef;
use crate::model::scheduling::bound::{Feasibility, ResourceFit, replicas_in, sum};
use crate::model::scheduling::plugins::pod_anti_affinity;

pub(super) fn most_replicas(batch: BatchRef, feasibility: &Feasibility) -> Option<i64> {
    let holds_room = |outgoing: &&Outgoing| {
        !matches!(outgoing.fate, Fate::Gone)
            && !outgoing.cohorts().any(|cohort| batch.can_preempt(cohort.shape))
    };
    let keeping: Vec<_> = batch.view.outgoing().iter().filter(holds_room).collect();
    if keeping.is_empty() {
        return None;
    }
    let each = feasibility.resources.iter().map(|fit| by_what_is_left(fit, &keeping));
    let replaced = keeping.iter().filter_map(|one| by_the_best_arrivals(batch, feasibility, one));
    each.chain(replaced).chain([by_the_best_departures(batch, feasibility, &keeping)]).min()
}

/// What those workloads still need is taken from some node.
fn by_what_is_left(fit: &ResourceFit, keeping: &[&Outgoing]) -> i64 {
    let free = sum(fit.free.iter().map(|free| (*free).max(0)));
    let needed = keeping.iter().map(|one| one.still_needs(|pod| pod.requests.get(&fit.resource)));
    replicas_in(free.saturating_sub(sum(needed)), fit.request)
}

/// The room with the pods of thinned workloads in place, and the largest gains that as many
/// departures as there will be could bring.
fn by_the_best_departures(
    batch: BatchRef,
    feasibility: &Feasibility,
    keeping: &[&Outgoing],
) -> i64 {
    let mut departures = 0_usize;
    let mut by_node = BTreeMap::<NodeId, Vec<Candidate>>::new();
    for outgoing in keeping {
        let Fate::Thinned { leaving, .. } = outgoing.fate else { continue };
        departures = departures.saturating_add(leaving.try_into().unwrap_or(0));
        for cohort in outgoing.cohorts() {
            for node in cohort.nodes() {
                let blocks = blocks(batch, cohort.shape, outgoing.namespace, node);
                by_node.entry(node).or_default().push(Candidate { shape: cohort.shape, blocks });
            }
        }
    }

    let mut room = feasibility.room();
    let mut gains = Vec::new();
    for (node, candidates) in by_node {
        let steps = room_as_they_leave(&candidates, node, room[node], feasibility);
        room[node] = steps[0];
        gains.extend(steps.windows(2).map(|pair| pair[1] - pair[0]));
    }
    gains.sort_unstable_by_key(|gain| Reverse(*gain));
    sum(room.into_iter().chain(gains.into_iter().take(departures)))
}

/// A pod that may go.
struct Candidate<'a> {
    shape: &'a Shape,
    /// No replica can be on its node while it is there.
    blocks: bool,
}

/// The most room on a node when none of its candidates has left, one has, and so on to all, when it
/// has `most`.
fn room_as_they_leave(
    candidates: &[Candidate],
    node: NodeId,
    most: i64,
    feasibility: &Feasibility,
) -> Vec<i64> {
    let mut steps = vec![most; candidates.len() + 1];
    steps[..candidates.iter().filter(|one| one.blocks).count()].fill(0);
    for fit in &feasibility.resources {
        // The smallest stay longest.
        let mut requests: Vec<_> =
            candidates.iter().map(|one| one.shape.requests.get(&fit.resource)).collect();
        requests.sort_unstable();
        let mut free = fit.free[node];
        for (room, request) in steps.iter_mut().rev().skip(1).zip(requests) {
            free = free.saturating_sub(request);
            *room = (*room).min(replicas_in(free, fit.request));
        }
    }
    steps
}

/// The room without a replaced workload's pods, less the smallest losses that as many arrivals as
/// there will be could bring. `None` where that is no limit.
fn by_the_best_arrivals(batch: BatchRef, feasibility: &Feasibility, old: &Outgoing) -> Option<i64> {
    let Fate::Replaced { by, count, in_place } = &old.fate else { return None };
    let arrivals = usize::try_from(*count).ok()?;
    let on_one_node = if *in_place || by.keeps_to_itself() { 1 } else { *count };
    let nodes: Vec<NodeId> = if *in_place {
        old.cohorts().flat_map(Cohort::nodes).collect()
    } else {
        batch.view.nodes().iter().map(|(id, _)| id).collect()
    };

    let room = feasibility.room();
    let (mut losses, mut harmless) = (Vec::new(), 0);
    for node in nodes {
        let keeps_out = |pod: &Shape| blocks(batch, pod, old.namespace, node);
        let is_blocked = keeps_out(by) && old.cohorts().all(|cohort| keeps_out(cohort.shape));
        let mut before = *room.get(node)?;
        for after in (1..=on_one_node).map_while(|pods| room_beside(by, pods, node, feasibility)) {
            let after = if is_blocked { 0 } else { after.min(before) };
            losses.push(before - after);
            harmless += usize::from(after == before);
            before = after;
        }
        if harmless >= arrivals {
            return None;
        }
    }
    losses.sort_unstable();
    Some(sum(room.into_iter()) - sum(losses.into_iter().take(arrivals)))
}

/// The room on a node that has this many such pods more. `None` if they do not fit there.
fn room_beside(pod: &Shape, pods: i64, node: NodeId, feasibility: &Feasibility) -> Option<i64> {
    let mut room = i64::MAX;
    for fit in &feasibility.resources {
        let taken = pod.requests.get(&fit.resource).saturating_mul(pods);
        if taken > fit.free[node].max(0) {
            return None;
        }
        room = room.min(replicas_in(fit.free[node] - taken, fit.request));
    }
    Some(room)
}

/// Whether no replica can be on a node while this pod is.
fn blocks(batch: BatchRef, pod: &Shape, namespace: &str, node: NodeId) -> bool {
    pod.clashes_with(&batch.replica.shape)
        || pod_anti_affinity::cannot_share(batch, pod, namespace, node)
}
