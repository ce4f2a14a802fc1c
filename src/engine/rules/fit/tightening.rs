//! A ResourceQuota or a LimitRange under which a running workload could get no new pod.
//!
//! The pods that run are untouched, so nothing shows until the next rollout, drain or crash.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::case::{Case, policy_for};
use super::change::Change;
use super::forecast::Forecast;
use super::problem::{Problem, Stage};
use super::wording;
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::rules::request::{Context, Request};
use crate::model::cluster::view::View;
use crate::model::cluster::{TableKind, kinds};
use crate::model::scheduling::Replica;
use crate::model::scheduling::admission::HoldUp;
use crate::objects::deadline::checkpoint;
use crate::objects::meta::ObjectRef;
use crate::objects::workload::{Placement, PodSetRef, Progress, Workload};
use crate::objects::{FieldError, Object};

/// No more are checked, so that a quota's review takes no longer than a workload's.
const MOST_WORKLOADS: usize = 1000;
/// What a forecast takes of the review's budget, for each node.
const STEPS_OF_A_FORECAST: usize = 5;

/// Whether it is a kind that limits a namespace's pods.
pub fn limits_pods(subject: &ObjectRef) -> bool {
    kinds::of(subject)
        .is_some_and(|kind| [&kinds::QUOTAS.kind, &kinds::LIMIT_RANGES.kind].contains(&kind))
}

/// One warning for all the workloads that were not held up before.
pub fn judge_limits(request: Request, context: Context) -> Result<Option<Finding>, FieldError> {
    let subject = request.subject;
    if !limits_pods(subject) || context.cluster.gap(&kinds::PODS).is_some() {
        return Ok(None);
    }
    if let Some(old) = request.old
        && old.tree()?["spec"] == request.object.tree()?["spec"]
    {
        return Ok(None);
    }
    let view = View::of(context.cluster).without_outgoing(context.cluster.outgoing());
    let with = |object: Option<&Object>| {
        if kinds::of(subject) == Some(&kinds::QUOTAS.kind) {
            with_object(&view, &kinds::QUOTAS, subject, object)
        } else {
            with_object(&view, &kinds::LIMIT_RANGES, subject, object)
        }
    };
    let (before, after) = (with(request.old)?, with(Some(request.object))?);

    let workloads = context.cluster.workloads(Some(&subject.namespace));
    let policy = |set: PodSetRef| {
        policy_for(&subject.namespace, &set.meta().labels, context.policies, &view)
    };
    let sets = workloads.flat_map(Workload::pod_sets);
    let sets = sets.filter(|set| runs_for_good(*set) && policy(*set).is_some());
    let mut largest_first: Vec<_> = sets.enumerate().collect();
    largest_first.sort_by_key(|(_, set)| Reverse(set.replicas));

    let (mut held_up, mut is_complete) = (BTreeMap::new(), largest_first.len() <= MOST_WORKLOADS);
    for (position, pod_set) in largest_first.into_iter().take(MOST_WORKLOADS) {
        checkpoint();
        let mut hold_up = by_admission(pod_set, [&before, &after]);
        if hold_up.is_none() && requests_grow(pod_set, [&before, &after]) {
            if view.spend(STEPS_OF_A_FORECAST * view.nodes().len()) {
                hold_up = by_the_nodes(pod_set, [&before, &after], context);
            } else {
                is_complete = false;
            }
        }
        held_up.extend(hold_up.map(|hold_up| (position, (pod_set, hold_up))));
    }
    if held_up.is_empty() && !is_complete {
        let (cap, message) = (context.policies.settings.cap, wording::checked_in_part(subject));
        return Ok(Some(Finding::general(cap, Severity::Info, Code::FitNotJudged, message)));
    }
    let held_up: Vec<_> = held_up.into_values().collect();
    Ok(held_up.first().and_then(|(first, _)| policy(*first)).map(|policy| {
        let message = wording::tightened(subject, &held_up, is_complete);
        Finding::new(policy, Severity::Warn, Code::FitLimitsTightened, message)
    }))
}

/// One that is new, or worse than before.
fn by_admission(pod_set: PodSetRef, [before, after]: [&View; 2]) -> Option<HoldUp> {
    HoldUp::of(pod_set, after).filter(|now| {
        HoldUp::of(pod_set, before)
            .is_none_or(|earlier| earlier.is_of_rollouts_only && !now.is_of_rollouts_only)
    })
}

fn requests_grow(pod_set: PodSetRef, views: [&View; 2]) -> bool {
    let [before, after] = views.map(|view| Replica::of(pod_set, None, view).shape.requests);
    after.beyond(&before).iter().next().is_some()
}

/// A LimitRange's default requests can make the pods too large for the nodes.
fn by_the_nodes(pod_set: PodSetRef, views: [&View; 2], context: Context) -> Option<HoldUp> {
    let restart = Change::Update { old: pod_set, new_template: true, revision: None };
    let [before, after] =
        views.map(|view| Case::open(pod_set, restart, "", context.policies, view));
    let (before, after) = (before?, after.filter(|case| case.unjudged().is_none())?);
    let short = Forecast::end_state(after, &[]);
    if short.shortfall() <= 0 {
        return None;
    }
    // The comparison, the new nodes and the wording each cost about one more forecast.
    after.view.spend(3 * STEPS_OF_A_FORECAST * after.view.nodes().len());
    let is_new = short.shortfall() > Forecast::end_state(before, &[]).shortfall();
    let problem = (is_new && !short.could_grow_to_fit(after))
        .then(|| Problem::new(short, Stage::EndState))?;
    let can_replace_one = problem.forecast.fit.placeable > 0;
    problem.is_about_nodes().then(|| {
        HoldUp::because(
            &format!("With its default requests, {}", wording::nearest_cause(&problem)),
            can_replace_one,
        )
    })
}

fn with_object<'a, T: serde::de::DeserializeOwned + 'static>(
    view: &View<'a>,
    kind: &'static TableKind<T>,
    name: &ObjectRef,
    object: Option<&Object>,
) -> Result<View<'a>, FieldError> {
    let object = object.map(|object| object.json().read()).transpose()?;
    Ok(view.clone().with_object(kind, &name.name, object))
}

/// One that is changing is judged by the review of that change.
fn runs_for_good(pod_set: PodSetRef) -> bool {
    matches!(pod_set.placement, Placement::Replicas | Placement::EveryNode)
        && pod_set.replicas > 0
        && pod_set.progress != Progress::Unobserved
        && pod_set.meta().deletion_timestamp.is_none()
}
