//! Workloads that are applied together, and must fit together.

use super::assumption::assuming;
use super::best_case;
use super::case::Case;
use super::change::Change;
use super::excuse::Excuse;
use super::forecast::Forecast;
use super::verdict::Verdict;
use super::{sources, wording};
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
    let released = released_pods(workloads, cluster);
    let view = View::of(cluster);
    let mut joints = Joints::default();

    let mut all = Vec::new();
    for (workload, change) in workloads {
        let cases = workload
            .pod_sets()
            .filter_map(|pod_set| Case::open(pod_set, change.to(pod_set), "", policies, &view));
        all.push(cases.filter_map(|case| joints.add(case, &released)).collect());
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
            if let Change::Update { old, new_template } = change.to(pod_set)
                && (new_template || pod_set.replicas < old.replicas)
            {
                released.extend(cluster.pods.own(pod_set, true));
            }
        }
    }
    released
}

/// The sets so far, as each fits alone and at its best. Only an overflow of the second is a denial.
#[derive(Default)]
struct Joints {
    as_they_fit: Joint,
    at_best: Joint,
}

impl Joints {
    /// Only a set that needs all of its pods at once, and that fits alone, takes part.
    fn add<'a>(&mut self, case: Case<'a>, released: &[Cohort<'a>]) -> Option<Finding> {
        if case.pod_set.placement.can_wait() || case.unjudged().is_some() {
            return None;
        }
        let on_todays_nodes = Verdict::of(case).fitting.filter(|one| one.new_nodes.is_none());
        let Forecast { mut batch, feasibility, .. } = on_todays_nodes?;
        batch.view = batch.view.without_pods(released, |_| true);
        let as_it_fits = self.as_they_fit.add(&batch);
        let assumed = best_case::assumptions(case, &batch, feasibility.missing());
        let (overflow, severity) = match self.at_best.add(&assuming(&assumed, batch)) {
            Some(overflow) if !is_excused(case, &overflow) => (overflow, Severity::Deny),
            at_best => (at_best.or(as_it_fits)?, Severity::Warn),
        };
        Some(case.finding(severity, Code::FitTogether, wording::overflow(case.pod_set, &overflow)))
    }
}

fn is_excused(case: Case, overflow: &Overflow) -> bool {
    let may_grow = matches!(overflow, Overflow::Nodes { .. }) && sources::can_grow(case);
    may_grow
        || !case.view.gaps_read().is_empty()
        || case.override_reason().is_some()
        || Excuse::for_harm_of_denying(case).is_some()
}
