//! Changes after which a pool would add nodes, to the workload or to the pool.

use std::mem::discriminant;

use super::labels::{is_a_real_value, nearest};
use super::request_of;
use super::trial::passes;
use crate::engine::rules::fit::assumption::Assumption;
use crate::engine::rules::fit::case::Case;
use crate::engine::rules::fit::forecast::Forecast;
use crate::engine::rules::fit::verdict::fits_under;
use crate::model::scheduling::Fix;
use crate::model::scheduling::growth::{
    Clash, LabelRule, Mismatch, NewNodes, Origin, Pool, PoolKind, PoolRefusal,
};
use crate::objects::label_values::LabelValues;
use crate::objects::taint::Toleration;
use crate::objects::workload::Placement;

/// Each try is a verdict of its own.
const MOST_TRIES: usize = 24;

/// At most one of each sort, in the order of the pools.
pub(super) fn find<'a>(case: Case<'a>, forecast: &Forecast<'a>, new_nodes: &NewNodes) -> Vec<Fix> {
    let mut candidates = Vec::from_iter(new_nodes.contradiction.as_ref().and_then(dropping));
    for (pool, offer) in new_nodes.offers() {
        if let Err(refusal) = offer {
            candidates.extend(curing(refusal, pool, forecast));
        }
    }
    // No pool adds a node for a DaemonSet, however it is edited.
    if forecast.batch.pod_set.placement == Placement::EveryNode {
        candidates.retain(|fix| !matches!(fix, Fix::PoolLimit { .. } | Fix::PoolLabel { .. }));
    }

    let (mut tried, mut found) = (Vec::new(), Vec::<Fix>::new());
    for fix in candidates {
        let is_covered = found.iter().any(|one| discriminant(one) == discriminant(&fix));
        if is_covered || tried.contains(&fix) || tried.len() == MOST_TRIES {
            continue;
        }
        if is_enough(case, forecast, &fix) {
            found.push(fix.clone());
        }
        tried.push(fix);
    }
    found
}

fn curing(refusal: &PoolRefusal, pool: &Pool, forecast: &Forecast) -> Vec<Fix> {
    match refusal {
        PoolRefusal::Contradiction | PoolRefusal::AddsNoNodes => Vec::new(),
        PoolRefusal::Taint(taint) => vec![Fix::Tolerate(Toleration::of(&taint.key, &taint.effect))],
        PoolRefusal::TooSmall { resource, usable, .. } => {
            Vec::from_iter(request_of(forecast, resource, *usable))
        }
        PoolRefusal::Limit { limit, .. } => {
            vec![Fix::PoolLimit { pool: pool.id.clone(), resource: limit.resource.clone() }]
        }
        PoolRefusal::Labels(mismatch) => {
            let clash = mismatch.clashes.first();
            let of_selector = clash.filter(|_| mismatch.origin == Origin::NodeSelector);
            let corrected = of_selector.and_then(|clash| corrected_selector(clash, pool));
            let labelled = clash.and_then(|clash| pool_label(clash, pool));
            corrected.into_iter().chain(dropping(mismatch)).chain(labelled).collect()
        }
    }
}

/// Without the part of the pod that is at fault.
fn dropping(Mismatch { origin, clashes }: &Mismatch) -> Option<Fix> {
    let earlier = clashes.iter().filter_map(|clash| clash.by.as_ref());
    [origin].into_iter().chain(earlier).find_map(|origin| match origin {
        Origin::NodeSelector => Some(Fix::DropNodeSelector),
        Origin::NodeAffinity => Some(Fix::DropNodeAffinity),
        _ => None,
    })
}

/// The pool's label that is nearest to the one that was asked for, by value or else by key.
fn corrected_selector(Clash { wanted, offered, .. }: &Clash, pool: &Pool) -> Option<Fix> {
    let asked = wanted.values.listed()?.first()?;
    if is_a_real_value(&wanted.key, asked) {
        return None;
    }
    let (key, value) = match offered.values.listed() {
        Some(values) => (&*wanted.key, nearest(asked, values.iter().map(String::as_str))?),
        None => (nearest(&wanted.key, pool.label_keys())?, asked.as_str()),
    };
    Some(Fix::Select { instead_of: wanted.key.clone(), key: key.into(), value: value.into() })
}

/// A group's labels only describe it, so only a NodePool is worth editing.
fn pool_label(clash: &Clash, pool: &Pool) -> Option<Fix> {
    let LabelRule { key, values } = &clash.wanted;
    let value = values.listed()?.first()?;
    let is_its_to_set = clash.by.is_none() && !clash.is_about_a_name() && pool.can_set(key, value);
    (pool.id.kind == PoolKind::NodePool && is_its_to_set).then(|| Fix::PoolLabel {
        pool: pool.id.clone(),
        key: key.clone(),
        value: value.clone(),
    })
}

fn is_enough<'a>(case: Case<'a>, forecast: &Forecast<'a>, fix: &Fix) -> bool {
    let (Fix::PoolLimit { pool: id, .. } | Fix::PoolLabel { pool: id, .. }) = fix else {
        return passes(case, forecast, fix);
    };
    let mut pools = forecast.batch.pools.to_vec();
    for pool in pools.iter_mut().filter(|pool| pool.id == *id) {
        match fix {
            Fix::PoolLimit { resource, .. } => pool.limits.retain(|one| one.resource != *resource),
            Fix::PoolLabel { key, value, .. } => pool.relabel(key, LabelValues::only(value)),
            _ => {}
        }
    }
    let edited = Assumption::NodesAreAdded(pools.into());
    fits_under(case, &[forecast.assumed.clone(), vec![edited]].concat())
}
