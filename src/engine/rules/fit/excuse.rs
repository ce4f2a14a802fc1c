//! The reasons to admit a workload although it does not fit.

use super::case::Case;
use super::change::Change;
use super::forecast::Forecast;
use super::problem::{Cause, Problem, Stage};
use super::rollout;
use super::witnesses::Witnesses;
use crate::engine::finding::Code;
use crate::engine::rules::Operator;
use crate::model::cluster::projections::Health;
use crate::model::cluster::{Gap, kinds};
use crate::model::scheduling::growth::NewNodes;
use crate::objects::workload::{PodSetRef, Progress, Rollout};

pub(super) enum Excuse<'a> {
    /// It fits under the assumptions of this forecast.
    Waiting(Box<Forecast<'a>>),
    /// By the annotation, with this reason.
    Overridden(String),
    AskedByAutoscaler,
    /// A rollout is paused or under way, so the update may be the way out of it.
    MidRollout,
    /// It was at least as stuck before the update.
    NoWorse,
    /// The shortfall rests on a kind that cannot be trusted.
    Gap(Gap),
    /// The pods may not be made or placed as the model has it, for this reason.
    Doubt(String),
    /// A Job or a DaemonSet, which runs where and when there is room.
    CanWait,
    /// It fits with the nodes that pools may add.
    MayGrow(NewNodes),
    /// This operator wrote it. A denial would reach nobody, and it may have deleted the old one.
    Operated(String),
    /// A denial would leave running pods without a controller.
    AdoptsPods,
    /// A denial would leave a hole in a restore, while a Pending pod only waits.
    Restored,
}

impl Excuse<'_> {
    /// The first that applies. [`Self::Waiting`] is found with the problem itself. `cure` is the
    /// new nodes with which it would fit.
    pub fn find<'a>(case: Case<'a>, problem: &Problem<'a>, cure: Option<NewNodes>) -> Option<Self> {
        if let Some(reason) = case.override_reason() {
            return Some(Self::Overridden(reason.into()));
        }
        if case.is_by_autoscaler() {
            return Some(Self::AskedByAutoscaler);
        }
        if let Change::Update { old, new_template, .. } = case.change {
            let is_mid_rollout = old.is_mid_rollout() || case.pod_set.progress == Progress::Paused;
            if new_template && is_mid_rollout {
                return Some(Self::MidRollout);
            }
            if was_as_stuck(case, old, problem) {
                return Some(Self::NoWorse);
            }
        }

        // This reads the view, so it is worked out before the view is asked for its gaps.
        let can_wait = case.pod_set.placement.can_wait() && problem.forecast.could_ever_run();
        if let Some(gap) = case.view.gaps_read().into_iter().find(|gap| could_cause(*gap, problem))
        {
            return Some(Self::Gap(gap));
        }
        if let Some(doubt) = doubt(case, problem) {
            return Some(Self::Doubt(doubt));
        }
        if can_wait {
            return Some(Self::CanWait);
        }
        cure.map(Self::MayGrow).or_else(|| Self::for_harm_of_denying(case))
    }

    /// Where a denial would make things worse, however hopeless the pods are.
    pub fn for_harm_of_denying(case: Case) -> Option<Self> {
        let operator = Operator::writing(case.pod_set.workload, case.user);
        match (case.change, operator) {
            // An audit denies nobody. It says what is stuck.
            (Change::Unchanged, _) => None,
            (_, Some(operator)) => Some(Self::Operated(operator.name)),
            (Change::Create, None) if case.view.index().has_orphans_of(case.pod_set) => {
                Some(Self::AdoptsPods)
            }
            (Change::Create, None) if case.pod_set.workload.is_from_a_backup() => {
                Some(Self::Restored)
            }
            (Change::Create | Change::Update { .. }, None) => None,
        }
    }

    pub fn code(&self) -> Code {
        match self {
            Self::Overridden(_) => Code::FitOverridden,
            Self::Waiting(_) => Code::FitWaiting,
            Self::Operated(_) | Self::AdoptsPods | Self::Restored => Code::FitLetThrough,
            Self::MayGrow(_) => Code::FitNeedsNodes,
            _ => Code::FitPending,
        }
    }
}

fn doubt(case: Case, problem: &Problem) -> Option<String> {
    if let Some(doubt) = case.pod_set.doubt() {
        return Some(doubt.into());
    }
    if problem.stage == Stage::Surge && may_delete_unready_pods_first(case) {
        return Some("its operator may first delete the old pods that are not Ready".into());
    }
    if problem.stage == Stage::Rollout
        && rollout::moving_neighbours(case, &problem.forecast).next().is_some()
    {
        return Some("another workload is rolling, and its pods may move".into());
    }
    let is_placement = problem.is_about_nodes() || problem.stage == Stage::Rollout;
    let scheduler = Witnesses::of(case).other_scheduler().filter(|_| is_placement)?;
    Some(format!("admission has handed its other pods to the scheduler {scheduler}"))
}

/// A Deployment counts them against `maxUnavailable`. OpenKruise, for one, does not.
fn may_delete_unready_pods_first(case: Case) -> bool {
    let pods = case.staying_pods();
    let mut members = pods.iter().flat_map(|cohort| cohort.members);
    case.pod_set.mapped.is_some()
        && matches!(case.pod_set.rollout, Rollout::Surge { .. })
        && members.any(|pod| pod.node.is_some() && pod.health != Health::Ready)
}

fn was_as_stuck<'a>(case: Case<'a>, old: PodSetRef<'a>, problem: &Problem<'a>) -> bool {
    let before = Case { pod_set: old, change: Change::Unchanged, ..case };
    if !before.makes_pods() || before.unjudged().is_some() {
        return false;
    }
    let before = Forecast::end_state(before, &problem.forecast.assumed);
    if case.pod_set.placement.can_wait() {
        return !before.could_ever_run();
    }
    match problem.stage {
        Stage::EndState => before.shortfall() >= problem.forecast.shortfall(),
        Stage::Surge | Stage::Rollout => before.shortfall() > 0,
    }
}

/// Any kind that was read may be to blame, with one exception. Quotas are read for every batch, and
/// change nothing but their own limit.
fn could_cause(gap: Gap, problem: &Problem) -> bool {
    *gap.kind != kinds::QUOTAS.kind || matches!(problem.cause, Cause::Quota(_) | Cause::Hang(_))
}
