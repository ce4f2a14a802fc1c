//! What the nodes do for a batch, in a few lines however many there are.

use std::cmp::Reverse;

use crate::engine::finding::Point;
use crate::engine::rules::fit::forecast::Forecast;
use crate::model::cluster::NodeId;
use crate::model::scheduling::bound::census::{MOST_EXAMPLES, NodeFit, Tally, census};
use crate::model::scheduling::plugins::node_resources_fit;
use crate::model::scheduling::{self, Batch, Bottleneck, Feasibility, Miss, ResourceFit};
use crate::objects::affinity::HOSTNAME;
use crate::objects::resources::Resource;
use crate::objects::text::count;
use crate::objects::workload::Placement;

const MOST_REASONS: usize = 6;
const NO_NODES: &str = "the cluster has no nodes";

/// Whether requests against allocatable kept a replica out.
pub(super) fn is_shortage(Forecast { feasibility, count, .. }: &Forecast) -> bool {
    if count.bottleneck == Bottleneck::Room && count.placeable > 0 {
        return true;
    }
    let rejections = feasibility.rejections();
    let mut resources = feasibility.resources().iter().filter(|fit| fit.resource != Resource::Pods);
    resources.any(|fit| {
        (0..fit.free.len()).any(|node| rejections.accepts(node) && fit.is_short_on(node))
    })
}

/// The replicas that stay, the nodes with room, and then the most common reasons against the
/// others. Nodes that the pod does not ask for come last.
pub(super) fn causes(forecast: &Forecast) -> Vec<Point> {
    let mut causes = Vec::new();
    if forecast.batch.view.nodes().len() == 0 {
        causes.push(NO_NODES.into());
    }
    match forecast.kept {
        0 => {}
        1 => causes.push("1 replica stays where it runs".into()),
        kept => causes.push(format!("{kept} replicas stay where they run").into()),
    }

    let feasibility = &forecast.feasibility.within_reach_of_volumes(&forecast.batch);
    let (with_room, mut others) = groups(forecast, feasibility);
    if !with_room.is_empty() {
        causes.push(nodes_with_room(forecast, &with_room));
    }

    others.sort_by_key(|(standing, group)| (!is_asked_for(standing), Reverse(group.nodes)));
    let rare = others.split_off(MOST_REASONS.min(others.len()));
    others.sort_by_key(|(standing, _)| (!is_asked_for(standing), standing.clone()));
    for (standing, group) in &others {
        causes.push(nodes_without_room(forecast, feasibility, standing, group).into());
    }
    if !rare.is_empty() {
        let nodes: usize = rare.iter().map(|(_, group)| group.nodes).sum();
        causes.push(format!("{} ruled out for other reasons", count(nodes, "more node")).into());
    }
    causes
}

/// What is said of the nodes that came nearest to taking one more replica.
pub(super) fn nearest_cause(forecast: &Forecast) -> String {
    let feasibility = &forecast.feasibility.within_reach_of_volumes(&forecast.batch);
    let (with_room, others) = groups(forecast, feasibility);
    let nearest = others.iter().max_by_key(|(standing, _)| (is_asked_for(standing), standing));
    match nearest {
        Some((standing, group)) if with_room.is_empty() || is_near(standing) => {
            nodes_without_room(forecast, feasibility, standing, group)
        }
        None if with_room.is_empty() => NO_NODES.into(),
        _ => nodes_with_room(forecast, &with_room).text,
    }
}

type Groups<'a> = Vec<(NodeFit<'a>, Tally)>;

/// Those with room, and the others.
fn groups<'a>(forecast: &Forecast, feasibility: &'a Feasibility) -> (Groups<'a>, Groups<'a>) {
    let all = census(feasibility, forecast.batch.view.nodes()).into_iter();
    all.partition(|(standing, _)| matches!(standing, NodeFit::HasRoom(_)))
}

/// Whether the pod's selector, its affinity and its volumes all allow the node.
fn is_asked_for(standing: &NodeFit) -> bool {
    !matches!(standing, NodeFit::Rejected(reason) if reason.kind.miss < Miss::Tainted)
}

fn is_near(standing: &NodeFit) -> bool {
    !matches!(standing, NodeFit::Rejected(reason) if reason.kind.miss <= Miss::Tainted)
}

fn nodes_with_room(forecast: &Forecast, groups: &[(NodeFit, Tally)]) -> Point {
    let number: usize = groups.iter().map(|(_, group)| group.nodes).sum();
    let nodes = count(number, "node");
    let replicas = count(forecast.count.placeable, "replica");
    let (take, have, each) =
        if number == 1 { ("takes", "has", "") } else { ("take", "have", " each") };
    let takes_one_each = usize::try_from(forecast.count.placeable) == Ok(number);

    let rule = match &forecast.count.bottleneck {
        Bottleneck::Room if forecast.batch.pod_set.placement == Placement::EveryNode => {
            return format!("{nodes} {have} room for one pod{each}").into();
        }
        Bottleneck::Room => {
            return Point::with_details(
                format!("{nodes} {have} room for {replicas}"),
                examples(forecast, groups),
            );
        }
        Bottleneck::OnePerNode(what) => {
            return format!("{nodes} {take} one replica{each} ({what})").into();
        }
        Bottleneck::AntiAffinity(key) if key == HOSTNAME && takes_one_each => {
            return format!("{nodes} {take} one replica{each} (anti-affinity on {key})").into();
        }
        Bottleneck::AntiAffinity(key) if forecast.feasibility.depends_on_volumes() => {
            format!("volumes, and anti-affinity on {key}")
        }
        Bottleneck::AntiAffinity(key) => {
            format!("anti-affinity allows one for each value of {key}")
        }
        Bottleneck::Spread { key, max_skew } => {
            format!("the spread on {key} allows {max_skew} more than in its emptiest domain")
        }
        Bottleneck::Affinity(key) => format!("affinity keeps all replicas on one value of {key}"),
        Bottleneck::Outgoing => "the workloads whose pods are leaving keep the rest".into(),
        Bottleneck::Volumes => match forecast.feasibility.bound_claim() {
            Some(claim) => format!("one needs room beside {}", volume_of(claim, &forecast.batch)),
            None => "too few volumes for their claims are on those nodes".into(),
        },
        Bottleneck::ReadWriteOncePod(claim) => format!("the claim {claim} is ReadWriteOncePod"),
        Bottleneck::SharedDisk(claim) => {
            let but = match forecast.feasibility.key_that_parts_replicas() {
                Some(key) => format!(", but their rule on {key} keeps them apart"),
                None => String::new(),
            };
            format!("all must be on one node, since the claim {claim} is a ReadWriteOnce disk{but}")
        }
        Bottleneck::AttachLimit(driver) => format!("no more volumes of {driver} can be attached"),
    };
    format!("{nodes} {have} room, but only for {replicas}: {rule}").into()
}

/// A claim's volume, and where it is.
pub fn volume_of(claim: &str, batch: &Batch) -> String {
    scheduling::volume_of(claim, batch.pod_set.namespace(), batch.view.index())
}

/// The figures of a few nodes with room.
fn examples(forecast: &Forecast, groups: &[(NodeFit, Tally)]) -> Vec<String> {
    let mut examples = Vec::new();
    for (standing, group) in groups {
        if let NodeFit::HasRoom(position) = standing
            && let Some(fit) = forecast.feasibility.resources().get(*position)
        {
            examples.extend(
                group.examples.iter().filter_map(|(_, node)| figures(forecast, fit, *node)),
            );
        }
    }
    examples.truncate(MOST_EXAMPLES);
    examples
}

fn figures(forecast: &Forecast, fit: &ResourceFit, id: NodeId) -> Option<String> {
    let node = forecast.batch.view.nodes().get(id)?;
    let resource = &fit.resource;
    let allocatable = node.allocatable.get(resource);
    let all = resource.show(allocatable);
    let held = resource.show(allocatable.saturating_sub(fit.free[id]));
    let load = if *resource == Resource::Pods {
        format!("it runs {held} of its {all} pods")
    } else {
        let each = resource.show(fit.request);
        format!("{held} of its {all} {resource} is requested, a replica needs {each}")
    };
    Some(format!("{} takes {}: {load}", node.name, fit.replicas_on(id)))
}

fn nodes_without_room(
    forecast: &Forecast,
    feasibility: &Feasibility,
    standing: &NodeFit,
    group: &Tally,
) -> String {
    let reason = reason(feasibility, standing, group.nodes);
    let line = format!("{} {reason}", count(group.nodes, "node"));
    if let NodeFit::ShortOf(position) = standing
        && let Some(fit) = forecast.feasibility.resources().get(*position)
        && let Some((free, node)) = group.examples.first()
    {
        let name = forecast.batch.view.nodes().name(*node);
        return format!("{line}: {}", nearest_miss(name, *free, fit, group.nodes));
    }
    line
}

fn nearest_miss(node: &str, free: i64, fit: &ResourceFit, among: usize) -> String {
    let free = fit.resource.show(free.max(0));
    let each = fit.resource.show(fit.request);
    match (&fit.resource, among) {
        (Resource::Pods, 1) => node.into(),
        (Resource::Pods, _) => format!("{node} is one"),
        (_, 1) => format!("{node} has {free} unrequested, a replica needs {each}"),
        _ => format!("{node} has the most unrequested, {free}, and a replica needs {each}"),
    }
}

/// What follows "3 nodes", or a node's name.
pub fn reason(feasibility: &Feasibility, standing: &NodeFit, nodes: usize) -> String {
    match standing {
        NodeFit::Rejected(reason) => reason.words(nodes),
        NodeFit::ShortOf(at) => {
            node_resources_fit::reason(&feasibility.resources()[*at].resource).words(nodes)
        }
        NodeFit::HasRoom(_) => if nodes == 1 { "has room" } else { "have room" }.into(),
    }
}
