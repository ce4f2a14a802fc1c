//! Workloads that are applied together, and must fit together.

use super::verdict::{self, is_patient, override_reason};
use super::{Case, Change, wording};
use crate::finding::{Code, Finding, Severity};
use crate::objects::workload::Workload;
use crate::rules::Context;
use crate::scheduling::joint::{Joint, Overflow};

/// For each workload in order, a finding if it fits alone and not beside those before it.
pub fn together(workloads: &[(&Workload, Change)], context: Context) -> Vec<Option<Finding>> {
    let cluster = context.cluster;
    // Whatever rolls or shrinks may free its room for the others, in whichever order they are applied.
    let gives_way = |(workload, change): &&(&Workload, Change)| matches!(change, Change::Update { old, new_template, .. } if *new_template || workload.replicas < old.replicas);
    let released = workloads.iter().filter(gives_way).flat_map(|(workload, _)| {
        cluster.pods.own(workload, true).map(|cohort| (workload.meta.namespace.as_str(), cohort))
    });
    let mut joint = Joint::new(released.collect());

    let mut judge = |&(workload, change)| {
        let case = Case::open(workload, change, context)
            .filter(|case| !is_patient(case.workload.kind) && case.unjudged().is_none())?;
        let overflow = joint.add(verdict::reach(case).fitting?.plan.batch)?;
        let may_grow = matches!(overflow, Overflow::Nodes { .. }) && case.grower().is_some();
        let is_excused = may_grow
            || override_reason(case).is_some()
            || cluster.gaps.keys().any(|kind| kind.decides_fit());
        let severity = if is_excused { Severity::Warn } else { Severity::Deny };
        Some(case.finding(severity, Code::FitTogether, wording::overflow(workload, &overflow)))
    };
    workloads.iter().map(&mut judge).collect()
}
