//! The second table of `explain`: each source of new nodes, and what it does for the workload.

use super::table::{Row, aligned};
use super::text::{GREEN, RED};
use crate::rules::fit::wording;
use crate::scheduling::growth::{Limit, NewNodes, Pool};

pub fn pool_table(new_nodes: &NewNodes) -> String {
    let mut rows = vec![Row::header(["NEW NODES FROM", "LIMITS USED"].map(String::from))];
    for (pool, offer) in new_nodes.offers() {
        let has_room = offer.as_ref().is_ok_and(|room| room.replicas() > 0);
        let style = if has_room && !pool.is_stalled() { GREEN } else { RED };
        let verdict = wording::pools::reason(pool, offer);
        rows.push(Row::new([pool.id.to_string(), limits(pool)], &verdict, style));
    }
    aligned(&rows)
}

/// `cpu 12/100, nodes 3/10`
fn limits(pool: &Pool) -> String {
    let each = pool.limits.iter().map(|Limit { resource, hard, used, .. }| {
        format!("{resource} {}/{}", resource.show(*used), resource.show(*hard))
    });
    let mut each: Vec<_> = each.collect();
    each.dedup();
    if each.is_empty() { "-".into() } else { each.join(", ") }
}
