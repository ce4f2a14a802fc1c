//! Pod sets that must fit together: those of one custom resource, or of one apply.

use std::sync::Arc;

use super::assumption::assuming;
use super::case::Case;
use super::change::Change;
use super::excuse::Excuse;
use super::forecast::Forecast;
use super::verdict::Verdict;
use super::{best_case, sources, wording};
use crate::engine::finding::{Code, Finding, Message, Severity};
use crate::engine::policy::Policies;
use crate::model::cluster::view::View;
use crate::model::cluster::{Cluster, Removal};
use crate::model::scheduling::bound::joint::{Joint, Overflow};
use crate::objects::workload::{PodSetRef, Progress, Workload};

/// For each workload in order, a finding for each pod set that fits alone and not beside those
/// before it.
pub fn judge_together(
    workloads: &[(&Workload, Change<&Workload>)],
    user: &str,
    policies: &Policies,
    cluster: &Cluster,
) -> Vec<Vec<Finding>> {
    let released = released_by(workloads.iter().copied(), cluster);
    // Only end states count here, so no rollout is played.
    let view = View::with_steps(cluster, 0);
    let mut joints = Joints::default();

    let mut all = Vec::new();
    for (workload, change) in workloads {
        let cases = workload
            .pod_sets()
            .filter_map(|pod_set| Case::open(pod_set, change.to(pod_set), user, policies, &view));
        all.push(cases.filter_map(|case| joints.add(case, &released)).collect());
    }
    all
}

/// The same for the sets of one workload.
pub(super) fn judge_sets(
    workload: &Workload,
    change: Change<&Workload>,
    user: &str,
    policies: &Policies,
    view: &View,
) -> Vec<Finding> {
    if workload.pod_sets.len() < 2 {
        return Vec::new();
    }
    judge_together(&[(workload, change)], user, policies, view.index()).concat()
}

/// The cluster without the pods that a workload's other sets give up.
pub(super) fn view_for<'a>(
    pod_set: PodSetRef,
    change: Change<&Workload>,
    view: &View<'a>,
) -> View<'a> {
    let others = yielding_sets(pod_set.workload, change).filter(|one| one.name != pod_set.name);
    let released: Vec<_> = others.flat_map(|one| view.index().pods.own(one, true)).collect();
    view.clone().without_pods(&released, |_| true)
}

/// The pods that may give way during an apply of these.
pub(super) fn released_by<'w>(
    workloads: impl Iterator<Item = (&'w Workload, Change<&'w Workload>)>,
    cluster: &Cluster,
) -> Arc<Removal> {
    let yielding = workloads.flat_map(|(workload, change)| yielding_sets(workload, change));
    let pods: Vec<_> = yielding.flat_map(|pod_set| cluster.pods.own(pod_set, true)).collect();
    Removal::of(&cluster.parts(&pods, |_, _| true), cluster)
}

/// Whatever rolls, shrinks or goes may free its room for the others, in whichever order they are
/// applied.
fn yielding_sets<'w>(
    workload: &'w Workload,
    change: Change<&'w Workload>,
) -> impl Iterator<Item = PodSetRef<'w>> {
    let old = if let Change::Update { old, .. } = change { Some(old) } else { None };
    old.into_iter().flat_map(Workload::pod_sets).filter(move |before| {
        workload.pod_set(&before.name).is_none_or(|now| {
            now.replicas < before.replicas
                || matches!(change.to(now), Change::Update { new_template: true, .. })
        })
    })
}

/// The sets so far, as each fits alone and at its best. Only an overflow of the second is a denial.
#[derive(Default)]
struct Joints {
    as_they_fit: Joint,
    at_best: Joint,
}

impl Joints {
    /// Only a set that needs all of its pods at once, and that fits alone, takes part.
    fn add(&mut self, case: Case, released: &Arc<Removal>) -> Option<Finding> {
        if case.pod_set.placement.can_wait() || case.unjudged().is_some() {
            return None;
        }
        let on_todays_nodes = Verdict::of(case).fitting.filter(|one| one.new_nodes.is_none());
        let Forecast { mut batch, feasibility, .. } = on_todays_nodes?;
        batch.view = batch.view.without_all(released);
        let as_it_fits = self.as_they_fit.add(&batch);
        let assumed = best_case::assumptions(case, &batch, feasibility.missing());
        let (overflow, severity) = match self.at_best.add(&assuming(&assumed, batch)) {
            Some(overflow) if !may_grow(case, &overflow) && !is_excused(case) => {
                (overflow, Severity::Deny)
            }
            at_best => (at_best.or(as_it_fits)?, Severity::Warn),
        };
        let mut message = Message::from(wording::overflow(case.pod_set, &overflow));
        if severity == Severity::Deny && case.can_be_overridden() {
            message.override_hint = Some(wording::override_hint());
        }
        Some(case.finding(severity, Code::FitTogether, message))
    }
}

fn may_grow(case: Case, overflow: &Overflow) -> bool {
    !matches!(overflow, Overflow::Quota { .. }) && sources::can_grow(case)
}

pub(super) fn is_excused(case: Case) -> bool {
    !case.view.gaps_read().is_empty()
        || case.override_reason().is_some()
        || case.pod_set.doubt().is_some()
        || case.is_by_autoscaler()
        || may_mend_a_resource(case)
        || Excuse::for_harm_of_denying(case).is_some()
}

/// An update to a custom resource that is stuck or mid-rollout may be the way out of that.
fn may_mend_a_resource(case: Case) -> bool {
    let is_unsettled = |pod_set: PodSetRef| {
        pod_set.progress == Progress::RollingOut || Case { pod_set, ..case }.has_pending_pods()
    };
    case.pod_set.mapped.is_some()
        && !matches!(case.change, Change::Unchanged)
        && case.pod_set.workload.pod_sets().any(is_unsettled)
}
