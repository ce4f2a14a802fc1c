//! What the nodes do for a batch, in a few lines however many there are.

use std::cmp::Reverse;

use crate::cluster::NodeId;
use crate::finding::Point;
use crate::objects::affinity::HOSTNAME;
use crate::objects::resources::Resource;
use crate::objects::taint::Taint;
use crate::rules::fit::forecast::Forecast;
use crate::scheduling::census::{Group, MOST_EXAMPLES, Standing, census};
use crate::scheduling::{Bottleneck, Rejection, ResourceFit};
use crate::text::count;

const MOST_REASONS: usize = 6;

/// Whether requests against allocatable kept a replica out.
pub(super) fn is_shortage(Forecast { feasibility, count, .. }: &Forecast) -> bool {
    if count.bottleneck == Bottleneck::Room && count.placeable > 0 {
        return true;
    }
    let rejections = feasibility.rejections();
    let mut resources = feasibility.resources().iter().filter(|fit| fit.resource != Resource::Pods);
    resources.any(|fit| {
        (0..rejections.len()).any(|node| rejections[node].is_none() && fit.is_short_on(node))
    })
}

/// The replicas that stay, the nodes with room, and then the most common reasons against the
/// others.
pub(super) fn causes(forecast: &Forecast) -> Vec<Point> {
    let mut causes = Vec::new();
    if forecast.batch.view.nodes().len() == 0 {
        causes.push("the cluster has no nodes".into());
    }
    match forecast.kept {
        0 => {}
        1 => causes.push("1 replica stays where it runs".into()),
        kept => causes.push(format!("{kept} replicas stay where they run").into()),
    }

    let groups = census(&forecast.feasibility, forecast.batch.view.nodes());
    let (with_room, mut others): (Vec<_>, Vec<_>) =
        groups.into_iter().partition(|(standing, _)| matches!(standing, Standing::HasRoom(_)));
    if !with_room.is_empty() {
        causes.push(nodes_with_room(forecast, &with_room));
    }

    others.sort_by_key(|(_, group)| Reverse(group.nodes));
    let rare = others.split_off(MOST_REASONS.min(others.len()));
    others.sort_by(|(a, _), (b, _)| a.cmp(b));
    causes.extend(
        others.iter().map(|(standing, group)| nodes_without_room(forecast, standing, group).into()),
    );
    if !rare.is_empty() {
        let nodes: usize = rare.iter().map(|(_, group)| group.nodes).sum();
        causes.push(format!("{} ruled out for other reasons", count(nodes, "more node")).into());
    }
    causes
}

fn nodes_with_room(forecast: &Forecast, groups: &[(Standing, Group)]) -> Point {
    let number: usize = groups.iter().map(|(_, group)| group.nodes).sum();
    let nodes = count(number, "node");
    let replicas = count(forecast.count.placeable, "replica");
    let (take, have, each) =
        if number == 1 { ("takes", "has", "") } else { ("take", "have", " each") };
    let takes_one_each = usize::try_from(forecast.count.placeable) == Ok(number);

    let rule = match &forecast.count.bottleneck {
        Bottleneck::Room => {
            return Point::with_details(
                format!("{nodes} {have} room for {replicas}"),
                examples(forecast, groups),
            );
        }
        Bottleneck::HostPort => {
            return format!("{nodes} {take} one replica{each} (a host port)").into();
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
        Bottleneck::Volumes => "the other replicas' volumes are not on nodes with room".into(),
        Bottleneck::ReadWriteOncePod(claim) => format!("the claim {claim} is ReadWriteOncePod"),
    };
    format!("{nodes} {have} room, but only for {replicas}: {rule}").into()
}

/// The figures of a few nodes with room.
fn examples(forecast: &Forecast, groups: &[(Standing, Group)]) -> Vec<String> {
    let mut examples = Vec::new();
    for (standing, group) in groups {
        if let Standing::HasRoom(position) = standing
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

fn nodes_without_room(forecast: &Forecast, standing: &Standing, group: &Group) -> String {
    let line =
        format!("{} {}", count(group.nodes, "node"), reason(forecast, standing, group.nodes));
    if let Standing::ShortOf(position) = standing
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
pub fn reason(forecast: &Forecast, standing: &Standing, nodes: usize) -> String {
    let (is, has) = if nodes == 1 { ("is", "has") } else { ("are", "have") };
    match standing {
        Standing::HasRoom(_) => format!("{has} room"),
        Standing::Cordoned => format!("{is} cordoned"),
        Standing::Tainted(taint) => format!("{has} {}", untolerated(taint)),
        Standing::Rejected(rejection) => rejected(forecast, *rejection, nodes),
        Standing::ShortOf(position) => match forecast.feasibility.resources().get(*position) {
            Some(fit) if fit.resource != Resource::Pods => {
                format!("{is} short of {}", fit.resource)
            }
            _ => format!("{is} at the limit of pods"),
        },
    }
}

pub fn untolerated(Taint { key, value, .. }: &Taint) -> String {
    let equals = if value.is_empty() { "" } else { "=" };
    format!("the untolerated taint {key}{equals}{value}")
}

fn rejected(
    Forecast { batch, feasibility, .. }: &Forecast,
    rejection: Rejection,
    nodes: usize,
) -> String {
    let (is, has, does) = if nodes == 1 { ("is", "has", "does") } else { ("are", "have", "do") };
    let spec = &batch.replica.spec;
    match rejection {
        Rejection::NodeSelector => {
            format!("{does} not match the nodeSelector {}", spec.node_selector)
        }
        Rejection::NodeAffinity => {
            let affinity = spec.node_affinity().map(ToString::to_string).unwrap_or_default();
            format!("{does} not match the node affinity {affinity}")
        }
        Rejection::MissingLabel(key) => format!("{has} no label {}", feasibility.name(key)),
        Rejection::TopologySpread(key) => {
            let key = feasibility.name(key);
            format!("{has} too many of the pods that the spread on {key} counts")
        }
        Rejection::PodAffinity(key) => {
            let key = feasibility.name(key);
            format!("{has} no pod nearby that it needs affinity to (on {key})")
        }
        Rejection::PodAntiAffinity(key) => {
            let key = feasibility.name(key);
            format!("{has} a pod nearby that its anti-affinity avoids (on {key})")
        }
        Rejection::ExistingPodAntiAffinity(key) => {
            let key = feasibility.name(key);
            format!("{has} a pod nearby whose anti-affinity repels it (on {key})")
        }
        Rejection::Volume(claim) => {
            format!("cannot reach a volume for the claim {}", feasibility.name(claim))
        }
        Rejection::HostPort => format!("{has} one of its host ports in use"),
        Rejection::NoSuchNode | Rejection::Taint(_) => format!("{is} not usable"),
    }
}
