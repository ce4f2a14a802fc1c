//! The second table of `explain`: each source of new nodes, and what it does for the workload.

use serde_json::{Value, json};

use super::table::{Row, aligned};
use super::text::{GREEN, RED};
use crate::engine::rules::fit::wording;
use crate::model::scheduling::growth::{Limit, NewNodes, Offer, Pool};

pub fn pool_table(new_nodes: &NewNodes) -> String {
    let mut rows = vec![Row::header(["NEW NODES FROM", "LIMITS USED"].map(String::from))];
    for (pool, offer) in new_nodes.offers() {
        let style = if serves(pool, offer) { GREEN } else { RED };
        let verdict = wording::pools::reason(pool, offer);
        rows.push(Row::new([pool.id.to_string(), limits(pool)], &verdict, style));
    }
    aligned(&rows)
}

pub fn pools_json(new_nodes: &NewNodes) -> Value {
    let each = new_nodes.offers().map(|(pool, offer)| {
        let verdict = wording::pools::reason(pool, offer);
        json!({"name": pool.id.to_string(), "serves": serves(pool, offer), "verdict": verdict})
    });
    each.collect()
}

fn serves(pool: &Pool, offer: &Offer) -> bool {
    offer.as_ref().is_ok_and(|room| room.replicas() > 0) && !pool.is_stalled()
}

/// `cpu 12/100, nodes 3/10`
fn limits(pool: &Pool) -> String {
    let each = pool.limits.iter().map(|Limit { resource, hard, used, .. }| {
        format!("{resource} {}", resource.show_share(*used, *hard))
    });
    let mut each: Vec<_> = each.collect();
    each.dedup();
    if each.is_empty() { "-".into() } else { each.join(", ") }
}
