//! The first table of `explain`: each node's load as bars, and what the node does for the workload.

use std::fmt::Write;

use super::table::{Row, aligned};
use super::text::{GREEN, RED};
use crate::cluster::NodeId;
use crate::cluster::nodes::Nodes;
use crate::cluster::projections::Node;
use crate::objects::resources::Resource;
use crate::rules::fit::{Forecast, wording};
use crate::scheduling::census::{Standing, standing};
use crate::text::count;

const MOST_ROWS: usize = 20;
const BAR_WIDTH: usize = 10;

/// The bars show the load in the `index`, which includes the pods that the forecast replaces.
pub fn node_table(forecast: &Forecast, index: &Nodes, all_nodes: bool) -> String {
    let nodes = forecast.batch.view.nodes();
    let room = forecast.feasibility.room();
    let mut standings: Vec<_> = nodes
        .iter()
        .filter_map(|(id, node)| Some((standing(&forecast.feasibility, nodes, id)?, id, node)))
        .collect();
    // Nodes with room come first, then those that nearly have it.
    standings.sort_by_key(|(standing, id, node)| {
        (room[*id] == 0, !matches!(standing, Standing::ShortOf(_)), &node.name)
    });
    let hidden = if all_nodes { 0 } else { standings.len().saturating_sub(MOST_ROWS) };
    standings.truncate(standings.len() - hidden);

    let resources = shown_resources(forecast);
    let mut header = vec!["NODE".to_owned()];
    header.extend(
        resources.iter().map(|resource| format!("{} REQUESTED", resource.name().to_uppercase())),
    );
    let mut rows = vec![Row::header(header)];
    for (standing, id, node) in standings {
        let (style, verdict) = match standing {
            Standing::HasRoom(_) => (GREEN, format!("has room for {}", room[id])),
            _ => {
                (RED, wording::nodes::reason(&forecast.batch, &forecast.feasibility, &standing, 1))
            }
        };
        let mut cells = vec![node.name.to_string()];
        cells.extend(resources.iter().map(|resource| gauge(resource, node, id, index)));
        rows.push(Row::new(cells, &verdict, style));
    }

    let mut table = aligned(&rows);
    if hidden > 0 {
        let _ = writeln!(table, "... and {} (--all-nodes shows them)", count(hidden, "more node"));
    }
    table
}

/// What the pod requests, or the number of pods if it requests nothing.
fn shown_resources<'a>(forecast: &'a Forecast) -> Vec<&'a Resource> {
    let all = forecast.feasibility.resources();
    if all.len() < 2 {
        return vec![&Resource::Pods];
    }
    all.iter().map(|fit| &fit.resource).filter(|resource| **resource != Resource::Pods).collect()
}

/// `[######....] 9846Mi/15600Mi`
fn gauge(resource: &Resource, node: &Node, id: NodeId, index: &Nodes) -> String {
    let requested = index.load(id).map_or(0, |load| load.requested(resource, i32::MIN));
    let all = node.allocatable.get(resource);
    let share = (i128::from(requested) * BAR_WIDTH as i128).checked_div(all.into()).unwrap_or(0);
    let bar = "#".repeat(usize::try_from(share).unwrap_or(0).min(BAR_WIDTH));
    format!("[{bar:.<BAR_WIDTH$}] {}/{}", resource.show(requested), resource.show(all))
}
