//! A ResourceQuota or a LimitRange under which a running workload could get no new pod.
//!
//! The pods that run are untouched, so nothing shows until the next rollout, drain or crash.

use super::case::policy_for;
use super::wording;
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::rules::request::{Context, Request};
use crate::model::cluster::view::View;
use crate::model::cluster::{TableKind, kinds};
use crate::model::scheduling::admission::NextPod;
use crate::objects::deadline::checkpoint;

use crate::objects::meta::ObjectRef;
use crate::objects::workload::{Placement, PodSetRef, Progress, Workload};
use crate::objects::{FieldError, Object};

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
    let view = View::of(context.cluster).without_outgoing(context.cluster.outgoing().into());
    let with = |object: Option<&Object>| {
        if kinds::of(subject) == Some(&kinds::QUOTAS.kind) {
            with_object(&view, &kinds::QUOTAS, subject, object)
        } else {
            with_object(&view, &kinds::LIMIT_RANGES, subject, object)
        }
    };
    let (before, after) = (with(request.old)?, with(Some(request.object))?);

    let (mut policy, mut held_up) = (None, Vec::new());
    for pod_set in context
        .cluster
        .workloads(Some(&subject.namespace))
        .flat_map(Workload::pod_sets)
        .filter(|set| runs_for_good(*set))
    {
        checkpoint();
        if let Some(next) = NextPod::refused(pod_set, &after)
            && NextPod::refused(pod_set, &before)
                .is_none_or(|earlier| earlier.is_for_a_surge && !next.is_for_a_surge)
            && let Some(matching) =
                policy_for(&subject.namespace, &pod_set.meta().labels, context.policies, &view)
        {
            policy.get_or_insert(matching);
            held_up.push((pod_set, next));
        }
    }
    Ok(policy.map(|policy| {
        Finding::new(
            policy,
            Severity::Warn,
            Code::FitLimitsTightened,
            wording::tightened(subject, &held_up),
        )
    }))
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
