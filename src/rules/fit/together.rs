//! Workloads that are applied together, and must fit together.

use super::case::Case;
use super::change::Change;
use super::verdict::Verdict;
use super::wording;
use crate::cluster::view::View;
use crate::cluster::{Cluster, Cohort};
use crate::finding::{Code, Finding, Severity};
use crate::objects::workload::Workload;
use crate::policy::Policies;
use crate::scheduling::joint::{Joint, Overflow};

/// For each workload in order, a finding for each pod set that fits alone and not beside those
/// before it.
pub fn judge_together(
    workloads: &[(&Workload, Change<&Workload>)],
    policies: &Policies,
    cluster: &Cluster,
) -> Vec<Vec<Finding>> {
    let view = View::of(cluster);
    let released = released_pods(workloads, cluster);
    let has_gaps = cluster.gaps().any(|gap| gap.kind.decides_fit);
    let mut joint = Joint::default();

    let mut all = Vec::new();
    for (workload, change) in workloads {
        let mut findings = Vec::new();
        for pod_set in workload.pod_sets() {
            let Some(case) = Case::open(pod_set, change.to(pod_set), policies, &view) else {
                continue;
            };
            let Some(overflow) = add(case, &released, &mut joint) else { continue };
            let may_grow =
                matches!(overflow, Overflow::Nodes { .. }) && case.autoscaler().is_some();
            let is_excused = may_grow || has_gaps || case.override_reason().is_some();
            let severity = if is_excused { Severity::Warn } else { Severity::Deny };
            findings.push(case.finding(
                severity,
                Code::FitTogether,
                wording::overflow(pod_set, &overflow),
            ));
        }
        all.push(findings);
    }
    all
}

/// Whatever rolls or shrinks may free its room for the others, in whichever order they are applied.
fn released_pods<'a>(
    workloads: &[(&Workload, Change<&Workload>)],
    cluster: &'a Cluster,
) -> Vec<Cohort<'a>> {
    let mut released = Vec::new();
    for (workload, change) in workloads {
        for pod_set in workload.pod_sets() {
            if let Change::Update { old, new_template, .. } = change.to(pod_set)
                && (new_template || pod_set.replicas < old.replicas)
            {
                released.extend(cluster.pods.own(pod_set, true));
            }
        }
    }
    released
}

/// Only a set that needs all of its pods at once, and that fits alone, takes part.
fn add<'a>(case: Case<'a>, released: &[Cohort<'a>], joint: &mut Joint) -> Option<Overflow> {
    if case.pod_set.placement.can_wait() || case.unjudged().is_some() {
        return None;
    }
    let mut batch = Verdict::of(case).fitting?.batch;
    batch.view = batch.view.without_pods(released, |_| true);
    joint.add(&batch)
}
