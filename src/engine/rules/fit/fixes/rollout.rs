//! Changes after which a rollout finishes.

use super::trial::{if_passing, passes};
use super::{more_nodes, request_of};
use crate::engine::rules::fit::assumption::assuming;
use crate::engine::rules::fit::case::Case;
use crate::engine::rules::fit::demand::Demand;
use crate::engine::rules::fit::forecast::Forecast;
use crate::model::scheduling::Fix;
use crate::model::scheduling::admission::quota;
use crate::model::scheduling::bound::what_if::{largest_passing, smallest_passing};
use crate::model::scheduling::plugins::node_resources_fit::SHORT_OF;
use crate::model::scheduling::simulate::rollout::{Hang, Stop};
use crate::objects::resources::Resource;
use crate::objects::workload::{Placement, Rollout};

/// A smaller request is looked for in this many equal steps, since each is played.
const SHARES: i64 = 32;

/// `end_state` fits.
pub(in crate::engine::rules::fit) fn for_hang<'a>(
    case: Case<'a>,
    end_state: &Forecast<'a>,
    hang: &Hang,
) -> Vec<Fix> {
    let mut fixes = Vec::from_iter(more_unavailable(case, end_state));
    fixes.extend(scale_later(case, end_state));
    match &hang.stop {
        Stop::NotReady { .. } => {
            fixes.extend(if_passing(case, end_state, Fix::Delete(hang.pod.to_string())))
        }
        Stop::Quota(_) => fixes.extend(larger_quota(case, end_state)),
        Stop::NoNode { reasons, .. } => {
            let short = reasons.iter().find(|(reason, _)| reason.kind == &SHORT_OF);
            fixes.extend(short.and_then(|(reason, _)| {
                smaller_request(case, end_state, &reason.subject.as_str().into())
            }));
            fixes.extend(more_nodes(case, end_state, end_state.count.placeable + 1));
        }
    }
    // A second change is no advice where it is enough alone.
    let alone = fixes.clone();
    fixes.retain(|fix| fix.parts()[1..].iter().all(|second| !alone.contains(second)));
    fixes
}

/// The least `maxUnavailable` that will do.
pub(super) fn more_unavailable(case: Case, forecast: &Forecast) -> Option<Fix> {
    let pod_set = case.pod_set;
    if !matches!(pod_set.rollout, Rollout::Surge { .. }) {
        return None;
    }
    let now = pod_set.rollout.most_unavailable(pod_set.replicas);
    let most = if pod_set.placement == Placement::EveryNode { 1 } else { pod_set.replicas - now };
    let more =
        smallest_passing(most, |more| passes(case, forecast, &Fix::Unavailable(now + more)))?;
    Some(Fix::Unavailable(now + more))
}

/// A StatefulSet makes its new replicas before it replaces an old pod.
fn scale_later(case: Case, end_state: &Forecast) -> Option<Fix> {
    let before = case.stored()?.replicas;
    let grows = case.pod_set.first_ordinal.is_some() && before < case.pod_set.replicas;
    // Below a partition no pod gets smaller, so there would be no more room afterwards.
    let grows = grows && case.pod_set.rollout.partition() == 0;
    if_passing(case, end_state, grows.then_some(Fix::ScaleLater(before))?)
}

/// With room for the fewest new pods beside all the old ones.
fn larger_quota<'a>(case: Case<'a>, end_state: &Forecast<'a>) -> Option<Fix> {
    let batch = assuming(&end_state.assumed, Demand::beside_all(case).batch);
    let tightest = quota::charges(batch.borrowed()).into_iter().min_by_key(quota::Charge::room)?;
    let beside =
        |pods| Fix::Quota(tightest.clone(), tightest.used.saturating_add(tightest.cost(pods)));
    smallest_passing(end_state.fit.wanted, |pods| passes(case, end_state, &beside(pods)))
        .map(beside)
}

/// Less than half of a request is no advice.
fn smaller_request(case: Case, end_state: &Forecast, resource: &Resource) -> Option<Fix> {
    let request = end_state.batch.replica.shape.requests.get(resource);
    let of_shares = |shares: i64| {
        request_of(end_state, resource, request / (2 * SHARES) * (SHARES - 1 + shares))
    };
    let shares = largest_passing(SHARES, |shares| {
        of_shares(shares).is_some_and(|fix| passes(case, end_state, &fix))
    })?;
    of_shares(shares)
}
