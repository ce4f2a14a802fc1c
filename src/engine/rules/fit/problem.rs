//! A forecast that falls short, and why it does.

use super::forecast::Forecast;
use super::rollout::Course;
use crate::engine::finding::Code;
use crate::model::cluster::view::Missing;
use crate::model::scheduling::admission::Refusal;
use crate::model::scheduling::admission::limit_range::Violation;
use crate::model::scheduling::admission::quota::Charge;
use crate::model::scheduling::simulate::rollout::Hang;
use crate::model::scheduling::{Batch, VolumeConflict};

pub(super) struct Problem<'a> {
    pub forecast: Forecast<'a>,
    pub cause: Cause,
    pub stage: Stage,
}

/// In the order in which a pod meets them.
pub(super) enum Cause {
    /// A class that the pod names.
    Missing(Missing),
    Contradiction(Refusal),
    LimitRange(Violation),
    Quota(Charge),
    VolumeConflict(VolumeConflict),
    Nodes,
    Hang(Hang),
}

/// What does not fit.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    EndState,
    /// The pods that a rollout must add before it deletes any.
    Surge,
    /// A later pod of a rollout.
    Rollout,
}

impl<'a> Problem<'a> {
    pub fn new(forecast: Forecast<'a>, stage: Stage) -> Self {
        let Batch { replica, view, .. } = &forecast.batch;
        let cause = if let Course::Hangs(hang) = &forecast.course {
            Cause::Hang(hang.clone())
        } else if let Some(class) = replica.missing.iter().find(|one| !view.expects(one)) {
            Cause::Missing(class.clone())
        } else if let Some(refusal) = &replica.contradiction {
            Cause::Contradiction(refusal.clone())
        } else if let Some(violation) =
            replica.violation.clone().or_else(|| Some(forecast.batch.refused_claim()?.0))
        {
            Cause::LimitRange(violation)
        } else if let Some(charge) = forecast.exceeded_quota() {
            Cause::Quota(charge.clone())
        } else if let Some(conflict) = VolumeConflict::find(&forecast.batch, &forecast.feasibility)
        {
            Cause::VolumeConflict(conflict)
        } else {
            Cause::Nodes
        };
        Self { forecast, cause, stage }
    }

    pub fn is_about_nodes(&self) -> bool {
        matches!(self.cause, Cause::Nodes)
    }

    pub fn code(&self) -> Code {
        match (self.stage, &self.cause) {
            (Stage::Surge | Stage::Rollout, _) | (_, Cause::Hang(_)) => Code::FitRolloutDeadlock,
            (Stage::EndState, Cause::LimitRange(_)) => Code::FitLimitRange,
            (Stage::EndState, Cause::Quota(_)) => Code::FitQuota,
            (Stage::EndState, Cause::VolumeConflict(_)) => Code::FitVolumeConflict,
            (Stage::EndState, Cause::Missing(_) | Cause::Contradiction(_) | Cause::Nodes) => {
                Code::FitUnschedulable
            }
        }
    }
}
