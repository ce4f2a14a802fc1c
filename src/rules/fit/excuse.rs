//! The reasons to admit a workload although it does not fit.

use super::case::Case;
use super::change::Change;
use super::forecast::Forecast;
use super::problem::{Cause, Problem, Stage};
use crate::cluster::view::Missing;
use crate::cluster::{Gap, kinds};
use crate::finding::{Code, Severity};
use crate::objects::workload::{PodSetRef, Progress};

pub(super) enum Excuse {
    /// It fits once these exist.
    Missing(Vec<Missing>),
    /// By the annotation, with this reason.
    Overridden(String),
    AskedByAutoscaler,
    /// A rollout is paused or under way, so the update may be the way out of it.
    MidRollout,
    /// It was at least as stuck before the update.
    NoWorse,
    /// The shortfall rests on a kind that cannot be trusted.
    Gap(Gap),
    /// A Job or a DaemonSet, which runs where and when there is room.
    CanWait,
    /// This autoscaler may add nodes.
    MayGrow(&'static str),
}

impl Excuse {
    /// The first that applies. [`Self::Missing`] is found with the problem itself.
    pub fn find(case: Case, problem: &Problem) -> Option<Self> {
        if let Some(reason) = case.override_reason() {
            return Some(Self::Overridden(reason.into()));
        }
        if let Change::Update { old, new_template, by_autoscaler } = case.change {
            if by_autoscaler {
                return Some(Self::AskedByAutoscaler);
            }
            let is_mid_rollout =
                old.progress == Progress::RollingOut || case.pod_set.progress == Progress::Paused;
            if new_template && is_mid_rollout {
                return Some(Self::MidRollout);
            }
            if was_as_stuck(case, old, problem) {
                return Some(Self::NoWorse);
            }
        }

        // Both of these read the view, so they are worked out before it is asked for its gaps.
        let can_wait = case.pod_set.placement.can_wait() && problem.forecast.could_ever_run();
        let autoscaler = if problem.is_about_nodes() { case.autoscaler() } else { None };
        if let Some(gap) = case.view.gaps_read().into_iter().find(|gap| could_cause(*gap, problem))
        {
            return Some(Self::Gap(gap));
        }
        if can_wait {
            return Some(Self::CanWait);
        }
        autoscaler.map(Self::MayGrow)
    }

    pub fn severity_and_code(&self) -> (Severity, Code) {
        match self {
            Self::Overridden(_) => (Severity::Info, Code::FitOverridden),
            Self::Missing(_) => (Severity::Warn, Code::FitWaiting),
            Self::MayGrow(_) => (Severity::Warn, Code::FitNeedsNodes),
            _ => (Severity::Warn, Code::FitPending),
        }
    }
}

fn was_as_stuck(case: Case, old: PodSetRef, problem: &Problem) -> bool {
    let before = Case { pod_set: old, change: Change::Unchanged, ..case };
    if !before.makes_pods() || before.unjudged().is_some() {
        return false;
    }
    let before = Forecast::end_state(before);
    if case.pod_set.placement.can_wait() {
        return !before.could_ever_run();
    }
    match problem.stage {
        Stage::EndState => before.shortfall() >= problem.forecast.shortfall(),
        Stage::Surge => before.shortfall() > 0,
    }
}

/// Any kind that was read may be to blame, with one exception. Quotas are read for every batch, and
/// change nothing but their own limit.
fn could_cause(gap: Gap, problem: &Problem) -> bool {
    *gap.kind != kinds::QUOTAS.kind || matches!(problem.cause, Cause::Quota(_))
}
