//! What the nodes do for a batch, in a few lines however many there are.

use crate::cluster::NodeId;
use crate::finding::Point;
use crate::objects::pod::HOSTNAME;
use crate::objects::resources::Resource;
use crate::rules::fit::Forecast;
use crate::scheduling::census::{Group, Standing};
use crate::scheduling::{Bar, Limit};
use crate::text::count;

const MOST_REASONS: usize = 6;
const MOST_NODES: usize = 4;

/// Whether requests against allocatable kept a replica out.
pub(super) fn is_shortage(forecast: &Forecast) -> bool {
    let survey = &forecast.survey;
    let is_short = |node: usize| {
        survey
            .needs
            .iter()
            .any(|need| need.resource != Resource::Pods && need.free[node] < need.amount)
    };
    (forecast.count.limit == Limit::Room && forecast.count.placeable > 0)
        || survey.bars.iter().enumerate().any(|(node, bar)| bar.is_none() && is_short(node))
}

pub(super) fn lines(forecast: &Forecast) -> Vec<Point> {
    let census = forecast.survey.census(&forecast.plan.batch.cluster.nodes);
    let (takers, mut others): (Vec<_>, Vec<_>) =
        census.iter().partition(|(standing, _)| matches!(standing, Standing::Takes(_)));
    let mut lines = Vec::new();
    match forecast.plan.kept {
        0 => {}
        1 => lines.push("1 replica stays where it runs".into()),
        kept => lines.push(format!("{kept} replicas stay where they run").into()),
    }
    lines.extend(taking(forecast, &takers));

    others.sort_by_key(|(_, group)| std::cmp::Reverse(group.nodes));
    let rest: usize =
        others.drain(MOST_REASONS.min(others.len())..).map(|(_, group)| group.nodes).sum();
    others.sort_by_key(|(standing, _)| *standing);
    for (standing, group) in others {
        let mut line =
            format!("{} {}", count(group.nodes, "node"), reason(forecast, standing, group.nodes));
        if let (Standing::Short(need), Some((_, node))) = (standing, group.nearest.first()) {
            line = format!("{line}: {}", nearest_miss(forecast, *need, *node, group.nodes));
        }
        lines.push(line.into());
    }
    if rest > 0 {
        lines.push(format!("{} ruled out for other reasons", count(rest, "more node")).into());
    }
    lines
}

fn taking(forecast: &Forecast, takers: &[(&Standing, &Group)]) -> Option<Point> {
    let number: usize = takers.iter().map(|(_, group)| group.nodes).sum();
    let (nodes, placeable) = (count(number, "node"), forecast.count.placeable);
    let (take, have, each) =
        if number == 1 { ("takes", "has", "") } else { ("take", "have", " each") };
    let only = |rule: String| {
        format!("{nodes} {have} room, but only for {}: {rule}", count(placeable, "replica"))
    };
    let is_one_each = usize::try_from(placeable) == Ok(number);
    let text = match &forecast.count.limit {
        _ if number == 0 => return None,
        Limit::Room => {
            let shown = takers.iter().flat_map(|(standing, group)| {
                group.nearest.iter().map(move |(_, node)| (*standing, *node))
            });
            let figures = shown.take(MOST_NODES).filter_map(|(standing, node)| {
                let Standing::Takes(need) = standing else { return None };
                Some(figures(forecast, *need, node))
            });
            let text = format!("{nodes} {have} room for {}", count(placeable, "replica"));
            return Some(Point::with_details(text, figures.collect()));
        }
        Limit::HostPort => format!("{nodes} {take} one replica{each} (a host port)"),
        Limit::Apart(key) if key == HOSTNAME && is_one_each => {
            format!("{nodes} {take} one replica{each} (anti-affinity on {key})")
        }
        Limit::Apart(key) if forecast.survey.is_tied_to_volumes() => {
            only(format!("volumes, and anti-affinity on {key}"))
        }
        Limit::Apart(key) => only(format!("anti-affinity allows one for each value of {key}")),
        Limit::Even { key, max_skew } => {
            only(format!("the spread on {key} allows {max_skew} more than in its emptiest domain"))
        }
        Limit::Together(key) => only(format!("affinity keeps all replicas on one value of {key}")),
        Limit::Volumes => only("the other replicas' volumes are not on nodes with room".into()),
        Limit::SinglePodClaim(claim) => only(format!("the claim {claim} is ReadWriteOncePod")),
    };
    Some(text.into())
}

fn figures(forecast: &Forecast, position: usize, id: NodeId) -> String {
    let (nodes, survey) = (&forecast.plan.batch.cluster.nodes, &forecast.survey);
    let (Some(need), Some(node)) = (survey.needs.get(position), nodes.get(id)) else {
        return String::new();
    };
    let (resource, takes) = (&need.resource, survey.takes(position, id));
    let allocatable = node.allocatable.get(resource);
    let [all, held, each] = [allocatable, allocatable.saturating_sub(need.free[id]), need.amount]
        .map(|amount| resource.show(amount));
    match resource {
        Resource::Pods => format!("{} takes {takes}: it runs {held} of its {all} pods", node.name),
        _ => {
            format!(
                "{} takes {takes}: {held} of its {all} {resource} is requested, a replica needs {each}",
                node.name
            )
        }
    }
}

fn nearest_miss(forecast: &Forecast, position: usize, id: NodeId, among: usize) -> String {
    let name = forecast.plan.batch.cluster.nodes.name(id);
    let Some(need) = forecast.survey.needs.get(position) else { return String::new() };
    let [free, each] = [need.free[id].max(0), need.amount].map(|amount| need.resource.show(amount));
    match need.resource {
        Resource::Pods if among == 1 => name.into(),
        Resource::Pods => format!("{name} is one"),
        _ if among == 1 => format!("{name} has {free} unrequested, a replica needs {each}"),
        _ => format!("{name} has the most unrequested, {free}, and a replica needs {each}"),
    }
}

/// What follows "3 nodes" or a node's name.
pub fn reason(forecast: &Forecast, standing: &Standing, nodes: usize) -> String {
    let (is, has, does) = if nodes == 1 { ("is", "has", "does") } else { ("are", "have", "do") };
    let spec = &forecast.plan.batch.replica.spec;
    let resource =
        |position: &usize| forecast.survey.needs.get(*position).map(|need| &need.resource);
    match standing {
        Standing::Takes(_) => format!("{has} room"),
        Standing::Cordoned => format!("{is} cordoned"),
        Standing::Tainted(taint) if taint.value.is_empty() => {
            format!("{has} the untolerated taint {}", taint.key)
        }
        Standing::Tainted(taint) => {
            format!("{has} the untolerated taint {}={}", taint.key, taint.value)
        }
        Standing::Short(need) => match resource(need) {
            Some(Resource::Pods) | None => format!("{is} at the limit of pods"),
            Some(resource) => format!("{is} short of {resource}"),
        },
        Standing::Barred(bar, subject) => match bar {
            Bar::NodeSelector => {
                format!("{does} not match the nodeSelector {}", spec.node_selector)
            }
            Bar::NodeAffinity => {
                format!(
                    "{does} not match the node affinity {}",
                    spec.node_affinity().map(|a| a.describe()).unwrap_or_default()
                )
            }
            Bar::Unlabelled(_) => format!("{has} no label {subject}"),
            Bar::Skewed(_) => {
                format!("{has} too many of the pods that the spread on {subject} counts")
            }
            Bar::Lonely(_) => {
                format!("{has} no pod nearby that it needs affinity to (on {subject})")
            }
            Bar::Avoids(_) => {
                format!("{has} a pod nearby that its anti-affinity avoids (on {subject})")
            }
            Bar::Repelled(_) => {
                format!("{has} a pod nearby whose anti-affinity repels it (on {subject})")
            }
            Bar::Volume(_) => format!("cannot reach a volume for the claim {subject}"),
            Bar::HostPort => format!("{has} one of its host ports in use"),
            Bar::Vacant | Bar::Taint(_) => format!("{is} not usable"),
        },
    }
}
