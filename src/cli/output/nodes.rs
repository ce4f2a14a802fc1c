//! The first table of `explain`: each node's load, and what the node does for the workload.

use std::fmt::Write;

use serde_json::{Value, json};

use super::table::{Row, aligned};
use super::text::{GREEN, RED};
use crate::engine::rules::fit::{Forecast, Shown, wording};
use crate::model::cluster::NodeId;
use crate::model::cluster::projections::Node;
use crate::model::scheduling::bound::census::{NodeFit, node_fit};
use crate::objects::resources::Resource;
use crate::objects::text::count;

const MOST_ROWS: usize = 20;
const BAR_WIDTH: usize = 10;

struct NodeRow<'a> {
    name: &'a str,
    /// For each resource that is shown.
    loads: Vec<Load<'a>>,
    room: i64,
    is_short: bool,
    verdict: String,
}

/// As in the index, which includes the pods that the forecast replaces.
struct Load<'a> {
    resource: &'a Resource,
    requested: i64,
    allocatable: i64,
}

pub fn node_table(shown: Shown, forecast: &Forecast, all_nodes: bool) -> String {
    let mut nodes = rows(shown, forecast);
    let hidden = if all_nodes { 0 } else { nodes.len().saturating_sub(MOST_ROWS) };
    nodes.truncate(nodes.len() - hidden);

    let resources = shown_resources(forecast).into_iter();
    let titles = resources.map(|resource| format!("{} REQUESTED", resource.name().to_uppercase()));
    let mut rows = vec![Row::header(["NODE".to_owned()].into_iter().chain(titles))];
    for NodeRow { name, loads, room, verdict, .. } in nodes {
        let cells = [name.to_owned()].into_iter().chain(loads.iter().map(gauge));
        rows.push(Row::new(cells, &verdict, if room > 0 { GREEN } else { RED }));
    }

    let mut table = String::new();
    if shown == Shown::NextReplica {
        table.push_str(
            "As many replicas as it wants have a node. This is where one more could go:\n",
        );
    }
    table.push_str(&aligned(&rows));
    if hidden > 0 {
        let _ = writeln!(table, "... and {} (--all-nodes shows them)", count(hidden, "more node"));
    }
    table
}

/// Every node. Amounts are whole numbers: millicores for cpu, and bytes for memory.
pub fn nodes_json(shown: Shown, forecast: &Forecast) -> Value {
    let each = rows(shown, forecast).into_iter().map(|NodeRow { name, loads, room, verdict, .. }| {
        let resources = loads.into_iter().map(|Load { resource, requested, allocatable }| {
            (resource.name(), json!({"requested": requested, "allocatable": allocatable}))
        });
        json!({"name": name, "room": room, "verdict": verdict, "resources": resources.collect::<Value>()})
    });
    each.collect()
}

/// Nodes with room come first, then those that nearly have it.
fn rows<'a>(shown: Shown, forecast: &'a Forecast) -> Vec<NodeRow<'a>> {
    let (batch, resources) = (&forecast.batch, shown_resources(forecast));
    let feasibility = forecast.feasibility.within_reach_of_volumes(batch);
    let room = feasibility.room_by_every_rule();
    let each = batch.view.nodes().iter().filter_map(|(id, node)| {
        let node_fit = node_fit(&feasibility, id)?;
        let (room, verdict) = match node_fit {
            NodeFit::HasRoom(_) if shown == Shown::OnePerNode => (1, "has room for its pod".into()),
            NodeFit::HasRoom(_) => (room[id], format!("has room for {}", room[id])),
            _ => (0, wording::nodes::reason(&feasibility, &node_fit, 1)),
        };
        let loads = resources.iter().map(|resource| load(resource, node, id, forecast)).collect();
        let is_short = matches!(node_fit, NodeFit::ShortOf(_));
        Some(NodeRow { name: &node.name, loads, room, is_short, verdict })
    });
    let mut rows: Vec<_> = each.collect();
    rows.sort_by_key(|row| (row.room == 0, !row.is_short, row.name));
    rows
}

/// What the pod requests, or the number of pods if it requests nothing.
fn shown_resources<'a>(forecast: &'a Forecast) -> Vec<&'a Resource> {
    let all = forecast.feasibility.resources();
    if all.len() < 2 {
        return vec![&Resource::Pods];
    }
    all.iter().map(|fit| &fit.resource).filter(|resource| **resource != Resource::Pods).collect()
}

fn load<'a>(resource: &'a Resource, node: &Node, id: NodeId, forecast: &Forecast) -> Load<'a> {
    let pods = forecast.batch.view.index().nodes.load(id);
    let requested = pods.map_or(0, |pods| pods.requested(resource, i32::MIN));
    Load { resource, requested, allocatable: node.allocatable.get(resource) }
}

/// `[######....] 9846Mi/15600Mi`
fn gauge(&Load { resource, requested, allocatable }: &Load) -> String {
    let share = (i128::from(requested) * BAR_WIDTH as i128).checked_div(allocatable.into());
    let bar = "#".repeat(usize::try_from(share.unwrap_or(0)).unwrap_or(0).min(BAR_WIDTH));
    format!("[{bar:.<BAR_WIDTH$}] {}", resource.show_share(requested, allocatable))
}
