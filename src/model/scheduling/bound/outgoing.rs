//! What workloads keep while some of their pods go.
//!
//! A view removes every pod that may go, since it cannot know which will. That gives each node the
//! most room that it could have, but not all nodes can have it at once. So this rejects no
//! node, and caps the batch as a whole.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::model::cluster::projections::Shape;
use crate::model::cluster::{Cohort, Fate, NodeId, Outgoing, OutgoingPods, Part};
use crate::model::scheduling::batch::BatchRef;
use crate::model::scheduling::bound::{Feasibility, replicas_in, sum};
use crate::model::scheduling::plugins::pod_anti_affinity;
use crate::objects::resources::Resource;

/// Each rollout that is tried can cost a sweep of the nodes. Leaving one out only leaves more room.
const MOST_ROLLOUTS_TRIED: usize = 16;

/// The workloads with outgoing pods that go on needing room, and that a batch cannot preempt.
struct Keeping {
    all: Vec<Arc<Outgoing>>,
    /// How many pods of those that are thinned go, and by node the pods that may.
    departures: usize,
    candidates: BTreeMap<NodeId, Vec<Part>>,
    /// Those that are replaced, the largest first.
    replaced: Vec<Arc<Outgoing>>,
}

impl Keeping {
    fn of(outgoing: &OutgoingPods, batch: BatchRef) -> Self {
        let holds_room = |outgoing: &&Arc<Outgoing>| {
            !matches!(outgoing.fate, Fate::Gone)
                && !outgoing.cohorts().any(|cohort| batch.can_preempt(cohort.shape))
        };
        let all: Vec<_> = outgoing.iter().filter(holds_room).cloned().collect();
        let (mut departures, mut candidates, mut replaced) =
            (0_usize, BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for outgoing in &all {
            let Fate::Thinned { leaving, .. } = outgoing.fate else {
                replaced.push(outgoing.clone());
                continue;
            };
            departures = departures.saturating_add(leaving.try_into().unwrap_or(0));
            for part in &outgoing.parts {
                part.cohort()
                    .nodes()
                    .for_each(|node| candidates.entry(node).or_default().push(part.clone()));
            }
        }
        replaced.sort_by_key(|old| {
            Reverse(old.still_needs(|pod| pod.requests.get(&Resource::Memory).max(1)))
        });
        Self { all, departures, candidates, replaced }
    }
}

pub(super) fn most_replicas(batch: BatchRef, feasibility: &Feasibility) -> Option<i64> {
    let (outgoing, priority) = (batch.view.outgoing()?, batch.replica.preempts_below);
    let room = Some(feasibility.room()).filter(|room| room.iter().any(|room| *room > 0))?;
    let keeping = outgoing.remembered(priority, || Arc::new(Keeping::of(outgoing, batch)));
    if keeping.all.is_empty() {
        return None;
    }
    // What those workloads still need is taken from some node.
    let by_what_is_left = feasibility.resources.iter().map(|fit| {
        let each =
            keeping.all.iter().map(|own| own.still_needs(|pod| pod.requests.get(&fit.resource)));
        let needed = outgoing.remembered((priority, &fit.resource), || sum(each));
        replicas_in(
            sum(fit.free.iter().map(|free| (*free).max(0))).saturating_sub(needed),
            fit.request,
        )
    });
    // What leaves room for the batch and for a surge as large, wherever pods land, is no limit.
    let (total, roomiest) = (sum(room.iter().copied()), room.iter().copied().max().unwrap_or(0));
    let may_limit = |loss: i64| total.saturating_sub(loss) <= batch.size().saturating_mul(2) + 1;
    let replaced = keeping.replaced.iter().filter(|old| may_limit(old.still_needs(|_| roomiest)));
    let (blocking, others): (Vec<_>, Vec<_>) = replaced.partition(|old| blocks_a_node(batch, old));
    let tried = blocking.into_iter().chain(others).take(MOST_ROLLOUTS_TRIED);
    let by_arrivals = tried.filter_map(|old| by_the_best_arrivals(batch, feasibility, &room, old));
    let by_departures = may_limit(sum(keeping.candidates.keys().map(|node| room[*node])))
        .then(|| by_the_best_departures(batch, feasibility, room.clone(), &keeping));
    by_what_is_left.chain(by_arrivals).chain(by_departures).min()
}

/// The room with the pods of thinned workloads in place, and the largest gains that as many
/// departures as there will be could bring.
fn by_the_best_departures(
    batch: BatchRef,
    feasibility: &Feasibility,
    mut room: Vec<i64>,
    keeping: &Keeping,
) -> i64 {
    let mut gains = Vec::new();
    for (&node, parts) in &keeping.candidates {
        if room[node] == 0 {
            continue;
        }
        let each = parts.iter().map(Part::cohort).map(|pods| Candidate {
            shape: pods.shape,
            blocks: blocks(batch, pods.shape, pods.namespace, node),
        });
        let steps = room_as_they_leave(&each.collect::<Vec<_>>(), node, room[node], feasibility);
        room[node] = steps[0];
        gains.extend(steps.windows(2).map(|pair| pair[1] - pair[0]).filter(|gain| *gain != 0));
    }
    if keeping.departures < gains.len() {
        gains.select_nth_unstable_by_key(keeping.departures, |gain| Reverse(*gain));
    }
    sum(room.into_iter().chain(gains.into_iter().take(keeping.departures)))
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
fn by_the_best_arrivals(
    batch: BatchRef,
    feasibility: &Feasibility,
    room: &[i64],
    old: &Outgoing,
) -> Option<i64> {
    let Fate::Replaced { by, count, in_place } = &old.fate else { return None };
    let arrivals = usize::try_from(*count).ok()?;
    let on_one_node = if *in_place || by.keeps_to_itself() { 1 } else { *count };
    let its_own = old.cohorts().flat_map(Cohort::nodes).take_while(|_| *in_place);
    let nodes =
        its_own.chain(batch.view.nodes().iter().map(|(id, _)| id).take_while(|_| !*in_place));
    let (mut losses, mut harmless) = (Vec::new(), 0);
    for node in nodes {
        let keeps_out = |pod: &Shape| blocks(batch, pod, &old.namespace, node);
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
    Some(sum(room.iter().copied()) - sum(losses.into_iter().take(arrivals)))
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

/// Goes by the first of its pods that has a node.
fn blocks_a_node(batch: BatchRef, old: &Outgoing) -> bool {
    let first = old.cohorts().find_map(|pods| Some((pods.shape, pods.nodes().next()?)));
    first.is_some_and(|(pod, node)| blocks(batch, pod, &old.namespace, node))
}

/// Whether no replica can be on a node while this pod is.
fn blocks(batch: BatchRef, pod: &Shape, namespace: &str, node: NodeId) -> bool {
    pod.clashes_with(&batch.replica.shape)
        || pod_anti_affinity::cannot_share(batch, pod, namespace, node)
}
