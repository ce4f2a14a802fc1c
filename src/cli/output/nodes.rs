//! The table of `explain`: each node's load as bars, and what the node does for the workload.

use std::fmt::Write;

use super::text::{BOLD, GREEN, RED};
use crate::cluster::nodes::Load;
use crate::cluster::projections::Node;
use crate::objects::resources::Resource;
use crate::rules::fit::{Forecast, wording};
use crate::scheduling::census::Standing;
use crate::text::{count, printable};

const MOST_ROWS: usize = 20;
const BAR: usize = 10;

pub fn node_table(forecast: &Forecast, all_nodes: bool) -> String {
    let (nodes, survey) = (&forecast.plan.batch.cluster.nodes, &forecast.survey);
    let requested = survey
        .needs
        .iter()
        .map(|need| &need.resource)
        .filter(|resource| **resource != Resource::Pods);
    let resources: Vec<_> =
        if survey.needs.len() > 1 { requested.collect() } else { vec![&Resource::Pods] };
    let room = survey.room();

    let mut standings: Vec<_> = nodes
        .iter()
        .filter_map(|(id, node, load)| Some((survey.standing(nodes, id)?, id, node, load)))
        .collect();
    // Nodes with room come first, then those that nearly have it.
    standings.sort_by_key(|(standing, id, node, _)| {
        (room[*id] == 0, !matches!(standing, Standing::Short(_)), &node.name)
    });
    let hidden = if all_nodes { 0 } else { standings.len().saturating_sub(MOST_ROWS) };
    standings.truncate(standings.len() - hidden);

    let header = ["NODE".into()].into_iter().chain(
        resources.iter().map(|resource| format!("{} REQUESTED", resource.name().to_uppercase())),
    );
    let mut rows = vec![(BOLD, header.chain(["VERDICT".into()]).collect::<Vec<String>>())];
    for (standing, id, node, load) in standings {
        let (style, verdict) = match standing {
            Standing::Takes(_) => (GREEN, format!("has room for {}", room[id])),
            _ => (RED, wording::nodes::reason(forecast, &standing, 1)),
        };
        let cells = [node.name.to_string()]
            .into_iter()
            .chain(resources.iter().map(|resource| gauge(resource, node, load)));
        rows.push((
            style,
            cells.chain([verdict]).map(|cell| printable(&cell).into_owned()).collect(),
        ));
    }

    let mut table = String::new();
    let widths: Vec<_> = (0..=resources.len())
        .map(|column| rows.iter().map(|(_, row)| row[column].chars().count()).max())
        .collect();
    for (style, row) in &rows {
        for (cell, width) in row.iter().zip(&widths) {
            let _ = write!(table, "{cell:width$}  ", width = width.unwrap_or(0));
        }
        let _ = writeln!(table, "{style}{}{style:#}", row.last().map_or("", String::as_str));
    }
    if hidden > 0 {
        let _ = writeln!(table, "... and {} (--all-nodes shows them)", count(hidden, "more node"));
    }
    table
}

/// `[######....] 9846Mi/15600Mi`
fn gauge(resource: &Resource, node: &Node, load: &Load) -> String {
    let (held, all) = (load.requested(resource, i32::MIN), node.allocatable.get(resource));
    let filled = (i128::from(held) * BAR as i128)
        .checked_div(all.into())
        .and_then(|filled| usize::try_from(filled).ok());
    format!(
        "[{:.<BAR$}] {}/{}",
        "#".repeat(filled.unwrap_or(0).min(BAR)),
        resource.show(held),
        resource.show(all)
    )
}
