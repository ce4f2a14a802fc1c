//! Workloads that are applied together, and must fit together.

use super::verdict::{self, override_reason};
use super::{Case, Change, wording};
use crate::finding::{Code, Finding, Severity};
use crate::objects::workload::PodSetRef;
use crate::rules::Context;
use crate::scheduling::joint::{Joint, Overflow};

/// For each workload in order, a finding if it fits alone and not beside those before it.
pub fn together(workloads: &[(PodSetRef, Change)], context: Context) -> Vec<Option<Finding>> {
    let cluster = context.cluster;
    // Whatever rolls or shrinks may free its room for the others, in whichever order they are applied.
    let gives_way = |(pod_set, change): &&(PodSetRef, Change)| matches!(change, Change::Update { old, new_template, .. } if *new_template || pod_set.replicas < old.replicas);
    let released = workloads.iter().filter(gives_way).flat_map(|(pod_set, _)| {
        cluster.pods.own(*pod_set, true).map(|cohort| (pod_set.meta().namespace.as_str(), cohort))
    });
    let mut joint = Joint::new(released.collect());

    let mut judge = |&(pod_set, change)| {
        let case = Case::open(pod_set, change, context)
            .filter(|case| !case.pod_set.placement.can_wait() && case.unjudged().is_none())?;
        let overflow = joint.add(verdict::reach(case).fitting?.plan.batch)?;
        let may_grow = matches!(overflow, Overflow::Nodes { .. }) && case.grower().is_some();
        let is_excused = may_grow
            || override_reason(case).is_some()
            || cluster.gaps().any(|gap| gap.kind.decides_fit);
        let severity = if is_excused { Severity::Warn } else { Severity::Deny };
        Some(case.finding(severity, Code::FitTogether, wording::overflow(pod_set, &overflow)))
    };
    workloads.iter().map(&mut judge).collect()
}
