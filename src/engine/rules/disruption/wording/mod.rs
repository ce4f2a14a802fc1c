//! What the warnings say, each in one line. The modules have the words for `what-if`.

pub mod answers;
pub mod impact;
pub mod upgrade;

use std::collections::BTreeSet;

use super::budgets::Deadlock;
use super::hpas::Overreach;
use crate::model::cluster::projections::Threshold;
use crate::model::scheduling::budget::BudgetStatus;
use crate::model::scheduling::simulate::Answer;
use crate::objects::meta::ObjectRef;
use crate::objects::selector::Selector;
use crate::objects::text::{count, shell_word, some_of};
use crate::objects::workload::{IntOrString, Workload};

pub(super) fn deadlock(Deadlock { namespace, name, status, owners }: &Deadlock) -> String {
    let BudgetStatus { threshold, pods, .. } = status;
    let of = some_of(owners.iter().map(|(kind, name)| format!("{kind} {name}")), 2);
    let of = if of.is_empty() { of } else { format!(" of {of}") };
    let even = if *pods == 0 {
        String::new()
    } else {
        format!(", even with {} Ready", count(pods, "pod"))
    };
    let fix = match threshold {
        Threshold::Neither => "Set maxUnavailable: 1".into(),
        _ if status.expected == 0 && *pods > 0 => {
            format!("Use a number as minAvailable: {}", answers::NO_SCALE)
        }
        Threshold::MinAvailable(IntOrString::Int(least)) => {
            format!("Run {} replicas, or use maxUnavailable: 1", i64::from(*least) + 1)
        }
        _ => "Use maxUnavailable: 1".into(),
    };
    format!(
        "PodDisruptionBudget {namespace}/{name} ({threshold}) allows no eviction{of}{even}, so a drain would hang. {fix}"
    )
}

pub(super) fn overlap(namespace: &str, names: &BTreeSet<&str>) -> String {
    format!(
        "The PodDisruptionBudgets {} in {namespace} select the same pods. \
         A pod with two cannot be evicted, so a drain would fail. Keep one",
        some_of(names, 3)
    )
}

pub(super) fn selects_nothing(budget: &ObjectRef, selector: Option<&Selector>) -> String {
    match selector {
        None => format!("{budget} has no selector, so it protects no pod. Give it its workload's"),
        Some(selector) => format!(
            "{budget} selects {selector}, which matches no pod and no pod template, so it protects \
             nothing. Give it its workload's selector, or delete it"
        ),
    }
}

pub(super) fn wrong_group(hpa: &ObjectRef, target: &ObjectRef) -> String {
    format!(
        "{hpa} scales a {} in the API group {:?}, which has none. Set apiVersion: apps/v1 in its scaleTargetRef",
        target.kind,
        target.group()
    )
}

/// The `namesake` is a workload of another kind.
pub(super) fn no_target(
    hpa: &ObjectRef,
    target: &ObjectRef,
    namesake: Option<&Workload>,
) -> String {
    let fix = match namesake {
        Some(workload) => format!("Set kind: {} in its scaleTargetRef", workload.kind_name()),
        None => "Correct its scaleTargetRef, or delete it".into(),
    };
    format!("{hpa} scales {} {}, which does not exist. {fix}", target.kind, target.name)
}

pub(super) fn overreach(
    Overreach { hpa, workload, field, replicas, placeable, cause }: &Overreach,
) -> String {
    format!(
        "HorizontalPodAutoscaler {hpa} has {field}: {replicas}, and {workload} has room for {placeable}. \
         Cause: {cause}"
    )
}

pub(super) fn failing_drain(node: &str, answer: &Answer) -> String {
    format!(
        "Draining {node} would fail: {}. See: plimsoll what-if drain {}",
        answers::summary(answer),
        shell_word(node)
    )
}
