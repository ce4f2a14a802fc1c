//! Asks the model again with one thing changed: a smaller request, more nodes, or a node drained.

use std::collections::BTreeMap;

use super::feasibility::{Feasibility, ResourceFit, replicas_in};
use crate::model::cluster::NodeId;
use crate::model::cluster::projections::Node;
use crate::model::cluster::view::{NodeView, View};
use crate::model::scheduling::batch::Batch;
use crate::model::scheduling::daemons::Daemons;
use crate::model::scheduling::plugins::pod_affinity::POD_AFFINITY;
use crate::model::scheduling::reason::Reason;
use crate::objects::affinity::HOSTNAME;

/// More new nodes than this is no advice.
pub const MOST_NEW_NODES: i64 = 100;

/// Of the sorts of node whose drain could matter, this many are tried.
const MOST_DRAINS_TRIED: usize = 64;

/// The largest number from 1 to `most` that `passes`, which must also pass every smaller number.
pub fn largest_passing(most: i64, passes: impl Fn(i64) -> bool) -> Option<i64> {
    if most < 1 {
        return None;
    }
    if passes(most) {
        return Some(most);
    }
    if !passes(1) {
        return None;
    }
    let (mut passing, mut failing) = (0, most);
    while failing - passing > 1 {
        let middle = i64::midpoint(passing, failing);
        if passes(middle) {
            passing = middle;
        } else {
            failing = middle;
        }
    }
    Some(passing)
}

/// The smallest number from 1 to `most` that `passes`, which must also pass every larger number.
pub fn smallest_passing(most: i64, passes: impl Fn(i64) -> bool) -> Option<i64> {
    if most >= 1 && passes(1) {
        return Some(1);
    }
    let smallest = largest_passing(most, |number| !passes(number)).unwrap_or(0) + 1;
    (smallest <= most).then_some(smallest)
}

/// The largest request for one resource, below today's, at which `wanted` replicas fit. It is a
/// whole number of the resource's steps.
pub fn largest_request(feasibility: &Feasibility, fit: &ResourceFit, wanted: i64) -> Option<i64> {
    let others = feasibility.resources().iter().filter(|other| other.resource != fit.resource);
    let room_by_others = feasibility.room_given(others);
    if wanted < 1 || room_by_others.iter().sum::<i64>() < wanted {
        return None;
    }
    let step = fit.resource.step();

    // First a cheap search that leaves out how replicas limit each other. What each of the `wanted`
    // roomiest nodes has free is sure to pass it, and only nodes with more can take a larger request.
    let nodes = fit.free.iter().copied().zip(room_by_others.iter().copied());
    let open = nodes.filter(|(_, room)| *room > 0);
    let mut free = Vec::with_capacity(fit.free.len());
    free.extend(open.clone().map(|(free, _)| free));
    let position = free.len().checked_sub(wanted.try_into().ok()?);
    let sure = position.map_or(0, |at| *free.select_nth_unstable(at).1).max(0);
    let roomier: Vec<_> = open.filter(|(free, _)| *free > sure).collect();
    let most_free = roomier.iter().map(|(free, _)| *free).max().unwrap_or(sure);
    let [least, most] = [sure, most_free].map(|free| free.min(fit.request - 1) / step);
    let more = largest_passing(most - least, |more| {
        let request = (least + more) * step;
        roomier.iter().map(|(free, room)| replicas_in(*free, request).min(*room)).sum::<i64>()
            >= wanted
    });
    let most_steps = least + more.unwrap_or(0);

    // Then the full count, which usually agrees at the first try.
    let steps = largest_passing(most_steps, |steps| {
        let mut room = room_by_others.clone();
        fit.cap(&mut room, steps * step);
        feasibility.limits.count(room, wanted).placeable >= wanted
    })?;
    Some(steps * step)
}

/// How many more nodes, like the one that is returned, would make `wanted` replicas fit where
/// `placeable` do.
pub fn nodes_needed(
    batch: &Batch,
    wanted: i64,
    feasibility: &Feasibility,
    placeable: i64,
) -> Option<(i64, Node)> {
    let constraints = &feasibility.limits;
    // A new node has no volumes and no pods to be near, and where it would be is not known.
    let needs_neighbours =
        constraints.same_domain.is_some() || feasibility.rejections.has_any(&POD_AFFINITY);
    if feasibility.depends_on_volumes() || needs_neighbours {
        return None;
    }

    let (like, capacity) = largest_suitable_node(batch, feasibility)?;
    let by_rules = if constraints.is_one_per_node() { 1 } else { wanted };
    let attachable = feasibility.attach_limits.iter().map(|limit| limit.on_a_new_node);
    let per_node = attachable.fold(capacity.min(by_rules), i64::min);
    let needed = (wanted - placeable + per_node - 1).checked_div(per_node)?;
    if !(1..=MOST_NEW_NODES).contains(&needed) {
        return None;
    }
    // Where replicas do not limit each other and nothing tells a node from its copy, the division
    // is proof enough.
    let pod = &batch.replica.spec;
    let is_proven = constraints.topology.is_empty()
        && batch.replica.claims.is_empty()
        && pod.node_affinity().is_none()
        && !pod.depends_on_node_label(HOSTNAME);
    let fits = || {
        Feasibility::of(&batch.in_view(|view| with_copies(view, &like, needed)))
            .count(wanted)
            .placeable
            >= wanted
    };
    (is_proven || fits()).then_some((needed, like))
}

/// The cluster with this many more nodes like that one.
pub fn with_copies<'a>(view: View<'a>, like: &Node, nodes: i64) -> View<'a> {
    (0..nodes).fold(view, |view, number| view.with_node(copy_of(like, number)))
}

/// The node that would take the most replicas if it had only its DaemonSets' pods, and how many.
/// Their requests are taken off its allocatable. Ties go by name.
fn largest_suitable_node(batch: &Batch, feasibility: &Feasibility) -> Option<(Node, i64)> {
    let daemons = Daemons::of(batch.view.index(), Some(batch.pod_set.workload));
    let mut best: Option<(Node, i64)> = None;
    for id in ever_larger_nodes(feasibility, batch.view.nodes()) {
        let (node, pods) = daemons.new_node_like(id)?;
        if pods.iter().any(|pod| pod.clashes_with(&batch.replica.shape)) {
            continue;
        }
        let each = feasibility.resources().iter();
        let capacity =
            each.map(|fit| replicas_in(node.allocatable.get(&fit.resource), fit.request)).min()?;
        if capacity > best.as_ref().map_or(0, |(_, most)| *most) {
            best = Some((node, capacity));
        }
    }
    best
}

/// In the order of their names, each suitable node that would take more replicas than all before
/// it, if they were empty.
fn ever_larger_nodes(feasibility: &Feasibility, nodes: &NodeView) -> Vec<NodeId> {
    let resources = feasibility.resources().iter();
    let sizes: Vec<_> =
        resources.map(|fit| (nodes.allocatable(&fit.resource), fit.request)).collect();
    // What it takes to beat the best so far. Comparing is much faster than dividing.
    let mut to_beat: Vec<_> = sizes.iter().map(|(all, request)| (&**all, *request)).collect();
    let mut found = Vec::new();
    for id in nodes.ids_by_name() {
        if to_beat.iter().all(|(allocatable, least)| allocatable[id] >= *least)
            && feasibility.rejections.get(id).is_none_or(Reason::is_about_its_pods)
        {
            let each =
                sizes.iter().map(|(allocatable, request)| replicas_in(allocatable[id], *request));
            let one_more = each.min().unwrap_or(i64::MAX).saturating_add(1);
            for ((_, least), (_, request)) in to_beat.iter_mut().zip(&sizes) {
                *least = request.saturating_mul(one_more);
            }
            found.push(id);
        }
    }
    found
}

/// A node like this one, with a name of its own.
fn copy_of(node: &Node, number: i64) -> Node {
    let mut copy = node.clone();
    copy.name = format!("{} (new {number})", node.name).into();
    copy.labels = node.labels.with(HOSTNAME, &copy.name);
    copy
}

/// Whether a count of `placeable` still reaches `replicas` without the roomiest node. That
/// settles a drain on most clusters.
pub fn has_ample_room(feasibility: &Feasibility, placeable: i64, replicas: i64) -> bool {
    placeable - feasibility.room().into_iter().max().unwrap_or(0) >= replicas
}

/// A node without which the batch does not fit.
///
/// Spread is left out, because whether a drained node still counts as a domain depends on how it is
/// drained. So are volumes: a replica on a local volume waits out any drain, however many nodes
/// there are.
pub fn indispensable_node(batch: &Batch, feasibility: &Feasibility) -> Option<NodeId> {
    let (constraints, room) = (feasibility.limits.only_pod_affinity(), feasibility.room());
    // Of the nodes that share every domain, the roomiest is missed most. Ties go by name.
    let mut sorts = BTreeMap::<_, (i64, NodeId)>::new();
    for id in batch.view.nodes().ids_by_name().filter(|id| room[*id] > 0) {
        let (nodes, roomiest) = sorts.entry(constraints.shared_domains_of(id)).or_insert((0, id));
        *nodes += 1;
        if room[id] > room[*roomiest] {
            *roomiest = id;
        }
    }
    // Where they outnumber the replicas, any of them can stand in for another.
    let mut scarce: Vec<_> =
        sorts.into_values().filter(|(nodes, _)| *nodes <= batch.size).collect();
    scarce.sort_by_key(|(nodes, id)| (*nodes, batch.view.nodes().rank(*id)));
    scarce.into_iter().take(MOST_DRAINS_TRIED).map(|(_, id)| id).find(|id| {
        let mut room = room.clone();
        room[*id] = 0;
        constraints.count(room, batch.size).placeable < batch.size
    })
}
