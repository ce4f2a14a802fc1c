//! From a case to a denial, or to the reason why there is none.

use super::case::Case;
use super::change::Change;
use super::demand::Demand;
use super::excuse::Excuse;
use super::forecast::{Fit, Forecast};
use super::problem::{Problem, Stage};
use crate::objects::workload::Progress;

pub(super) struct Verdict<'a> {
    pub fit: Fit,
    pub problem: Option<Problem<'a>>,
    /// A problem without one is a denial.
    pub excuse: Option<Excuse>,
    /// The forecast in which everything fits, now or once nothing is missing.
    pub fitting: Option<Forecast<'a>>,
}

impl<'a> Verdict<'a> {
    pub fn of(case: Case<'a>) -> Self {
        let end_state = Forecast::end_state(case);
        let fit = end_state.fit;
        if end_state.shortfall() > 0 {
            if is_idle(case) {
                let fit = Fit { placeable: fit.wanted, ..fit };
                return Self { fit, problem: None, excuse: None, fitting: None };
            }
            return Self::of_shortfall(case, end_state, Stage::EndState);
        }
        if starts_with_a_surge(case) {
            let surge = Forecast::of(Demand::surge_pod(case));
            if surge.shortfall() > 0 {
                return Self {
                    fit,
                    fitting: None,
                    ..Self::of_shortfall(case, surge, Stage::Surge)
                };
            }
        }
        Self { fit, problem: None, excuse: None, fitting: Some(end_state) }
    }

    /// What is missing may be next in the same apply. So the problem that counts is the one that
    /// remains once it is there.
    fn of_shortfall(case: Case<'a>, now: Forecast<'a>, stage: Stage) -> Self {
        match now.once_nothing_is_missing() {
            Some(later) if later.shortfall() == 0 => Self {
                fit: now.fit,
                excuse: Some(Excuse::Missing(now.feasibility.missing().to_vec())),
                problem: Some(Problem::new(now, stage)),
                fitting: Some(later),
            },
            later => {
                let problem = Problem::new(later.unwrap_or(now), stage);
                let excuse = Excuse::find(case, &problem);
                Self { fit: problem.forecast.fit, problem: Some(problem), excuse, fitting: None }
            }
        }
    }
}

/// In an audit, a Job or a DaemonSet is not stuck unless one of its pods is Pending.
fn is_idle(case: Case) -> bool {
    matches!(case.change, Change::Unchanged)
        && case.pod_set.placement.can_wait()
        && !case.has_pending_pods()
}

/// Whether a rollout must place a new pod first, and it is certain that all the old ones stay until
/// then.
fn starts_with_a_surge(case: Case) -> bool {
    let pod_set = case.pod_set;
    let is_rolling = match case.change {
        Change::Create => false,
        Change::Update { old, new_template, .. } => {
            new_template && old.replicas <= pod_set.replicas
        }
        Change::Unchanged => pod_set.progress == Progress::RollingOut && case.has_pending_pods(),
    };
    if !is_rolling || !pod_set.must_surge() {
        return false;
    }
    let running: i64 =
        case.staying_pods().iter().map(|cohort| cohort.size() - cohort.pending()).sum();
    running == pod_set.replicas
}
