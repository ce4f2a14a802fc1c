//! Changes that open nodes which the pod does not tolerate or select. They have yet to be tried.

use std::collections::BTreeSet;

use crate::engine::rules::fit::case::Case;
use crate::engine::rules::fit::forecast::Forecast;
use crate::model::scheduling::growth::every_value_of;
use crate::model::scheduling::plugins::node_affinity::{NODE_AFFINITY, NODE_SELECTOR};
use crate::model::scheduling::{Fix, Miss};
use crate::objects::labels::Labels;
use crate::objects::taint::Toleration;

/// How alike two names must be, from 0 to 1, for one to be a slip for the other.
const LIKENESS: f32 = 0.6;
/// A label with more values than this names single nodes.
const MOST_VALUES: usize = 256;

pub(super) fn openings(case: Case, forecast: &Forecast) -> Vec<Fix> {
    let [by_selector, by_affinity] = [&NODE_SELECTOR, &NODE_AFFINITY]
        .map(|kind| forecast.feasibility.rejections().has_any(kind));
    let mut fixes = Vec::from_iter(toleration(case, forecast));
    if by_selector || by_affinity {
        fixes.extend(respelled(case));
    }
    fixes.extend(by_selector.then_some(Fix::DropNodeSelector));
    fixes
}

/// Temporary taints and Kubernetes' own are left out: tolerating them is rarely what anyone wants.
fn toleration(case: Case, forecast: &Forecast) -> Option<Fix> {
    let nodes = forecast.batch.view.nodes();
    let tainted = forecast.feasibility.rejections().examples(|why| why.kind.miss == Miss::Tainted);
    let untolerated = tainted.filter_map(|id| forecast.batch.replica.untolerated(nodes.get(id)?));
    let is_temporary = |taint| case.policy.spec.is_temporary(taint);
    let first = untolerated
        .collect::<BTreeSet<_>>()
        .into_iter()
        .find(|taint| !is_temporary(*taint) && !taint.key.contains("kubernetes.io/"))?;
    let all = nodes.tainted_or_vacant().filter_map(|(_, node)| node).flat_map(|node| &node.taints);
    let namesakes: BTreeSet<_> = all.filter(|one| one.key == first.key).collect();
    let toleration = if namesakes.into_iter().any(is_temporary) {
        Toleration::exactly(first)
    } else {
        Toleration::of(&first.key, &first.effect)
    };
    Some(Fix::Tolerate(toleration))
}

/// For the first label that the pod asks for and no node has, the nearest that some node has.
fn respelled(case: Case) -> Option<Fix> {
    let pod = &case.pod_set.template.spec;
    let labels = || case.view.nodes().iter().map(|(_, node)| &node.labels);
    let mut wanted =
        pod.wanted_node_labels().filter(|(_, value)| !value.is_empty()).take(MOST_VALUES);
    let (key, asked) =
        wanted.find(|(key, value)| labels().all(|own| own.get(key) != Some(value)))?;
    let is_in_selector = pod.node_selector.get(key) == Some(asked);
    let values: BTreeSet<_> = labels().filter_map(|own| own.get(key)).collect();
    if values.is_empty() && is_in_selector {
        let keys: BTreeSet<_> = labels()
            .flat_map(Labels::iter)
            .filter(|(_, value)| *value == asked)
            .map(|(key, _)| key)
            .collect();
        let meant = nearest(key, keys.into_iter().take(MOST_VALUES))?;
        return Some(Fix::Select {
            instead_of: key.into(),
            key: meant.into(),
            value: asked.into(),
        });
    }
    if values.len() > MOST_VALUES || is_a_real_value(key, asked) {
        return None;
    }
    let value = nearest(asked, values.into_iter())?.into();
    Some(if is_in_selector {
        Fix::Select { instead_of: key.into(), key: key.into(), value }
    } else {
        Fix::Require { key: key.into(), instead_of: asked.into(), value }
    })
}

/// `arm64` is no slip for `amd64`.
pub(super) fn is_a_real_value(key: &str, value: &str) -> bool {
    every_value_of(key).is_some_and(|all| all.contains(&value))
}

pub(super) fn nearest<'t>(word: &str, among: impl Iterator<Item = &'t str>) -> Option<&'t str> {
    similar::get_close_matches(word, &among.collect::<Vec<_>>(), 1, LIKENESS).pop()
}
