//! From a case to a denial, or to the reason why there is none.
//!
//! The case is tried as things are. If that falls short it is tried again at its best, and then
//! with new nodes as well. Only the problem that remains at the end can be a denial.

use super::assumption::Assumption;
use super::best_case;
use super::case::Case;
use super::change::Change;
use super::demand::Demand;
use super::excuse::Excuse;
use super::forecast::{Fit, Forecast};
use super::problem::{Problem, Stage};
use super::rollout::Course;
use super::symptoms::Symptom;
use crate::model::scheduling::growth::NewNodes;
use crate::objects::workload::{Placement, Progress};

pub(super) struct Verdict<'a> {
    pub fit: Fit,
    pub problem: Option<Problem<'a>>,
    /// A problem without one is a denial.
    pub excuse: Option<Excuse<'a>>,
    /// The forecast in which everything fits: now, under the fewest assumptions, or on new nodes.
    pub fitting: Option<Forecast<'a>>,
}

impl<'a> Verdict<'a> {
    pub fn of(case: Case<'a>) -> Self {
        let now = Attempt::of(case, &[]);
        let fit = now.fit;
        if now.fits() {
            return Self { fit, problem: None, excuse: None, fitting: Some(now.forecast) };
        }
        if is_idle(case) {
            let fit = Fit { placeable: fit.wanted, ..fit };
            return Self { fit, problem: None, excuse: None, fitting: None };
        }
        match Attempt::at_best(case, &now.forecast) {
            Some(best) if best.fits() => {
                let fitting = best.with_fewest_assumptions(case).forecast;
                let excuse = Some(Excuse::Waiting(fitting.clone().into()));
                Self { fit, problem: Some(now.into_problem()), excuse, fitting: Some(fitting) }
            }
            Some(best) => Self::short_of_room(case, best, Some(&now.forecast)),
            None => Self::short_of_room(case, now, None),
        }
    }

    /// The one that the verdict is about.
    pub fn forecast(&self) -> Option<&Forecast<'a>> {
        self.problem.as_ref().map(|problem| &problem.forecast).or(self.fitting.as_ref())
    }

    /// `now` is the forecast without assumptions, where the `best` has some.
    fn short_of_room(case: Case<'a>, best: Attempt<'a>, now: Option<&Forecast<'a>>) -> Self {
        let (fit, problem) = (best.fit, best.into_problem());
        let assumed = if problem.is_about_nodes() {
            best_case::with_new_nodes(case, now.unwrap_or(&problem.forecast))
        } else {
            None
        };
        let (fit, problem, fitting) = match assumed.map(|assumed| Attempt::of(case, &assumed)) {
            None => (fit, problem, None),
            Some(grown) if grown.fits() => (fit, problem, Some(grown.forecast)),
            Some(grown) => (grown.fit, grown.into_problem(), None),
        };
        let cure = fitting.as_ref().and_then(|grown| new_nodes_at(problem.stage, case, grown));
        Self { fit, excuse: Excuse::find(case, &problem, cure), problem: Some(problem), fitting }
    }
}

/// A surge pod may have to go where no replica of the end state does.
fn new_nodes_at<'a>(stage: Stage, case: Case<'a>, end_state: &Forecast<'a>) -> Option<NewNodes> {
    match stage {
        Stage::EndState | Stage::Rollout => end_state.new_nodes.clone(),
        Stage::Surge => Forecast::of(Demand::surge(case), &end_state.assumed).new_nodes,
    }
}

/// Whether every stage fits under exactly these assumptions.
pub(super) fn fits_under<'a>(case: Case<'a>, assumed: &[Assumption<'a>]) -> bool {
    Attempt::of(case, assumed).fits()
}

/// What falls short under exactly these assumptions.
pub(super) fn problem_under<'a>(case: Case<'a>, assumed: &[Assumption<'a>]) -> Option<Problem<'a>> {
    let attempt = Attempt::of(case, assumed);
    (!attempt.fits()).then(|| attempt.into_problem())
}

/// The case under some assumptions, up to the first stage that falls short.
struct Attempt<'a> {
    /// Of that stage, or else of the end state.
    forecast: Forecast<'a>,
    stage: Stage,
    /// Of the end state.
    fit: Fit,
}

impl<'a> Attempt<'a> {
    fn of(case: Case<'a>, assumed: &[Assumption<'a>]) -> Self {
        let mut end_state = Forecast::end_state(case, assumed);
        let fit = end_state.fit;
        // A DaemonSet that lacks room on some nodes still has to roll on the others.
        let runs_in_part = case.pod_set.placement == Placement::EveryNode && fit.placeable > 0;
        if (end_state.shortfall() == 0 || runs_in_part) && starts_with_a_surge(case) {
            let surge = Forecast::of(Demand::surge(case), assumed);
            if surge.shortfall() > 0 && (end_state.shortfall() == 0 || surge.fit.placeable == 0) {
                return Self { forecast: surge, stage: Stage::Surge, fit };
            }
        }
        end_state.course = Course::of(case, &end_state);
        let stage = if matches!(end_state.course, Course::Hangs(_)) {
            Stage::Rollout
        } else {
            Stage::EndState
        };
        Self { forecast: end_state, stage, fit }
    }

    fn fits(&self) -> bool {
        self.forecast.shortfall() == 0 && self.stage != Stage::Rollout
    }

    fn into_problem(self) -> Problem<'a> {
        Problem::new(self.forecast, self.stage)
    }

    /// `None` if nothing could be better than it is `now`.
    fn at_best(case: Case<'a>, now: &Forecast<'a>) -> Option<Self> {
        let mut assumed = best_case::assumptions(case, &now.batch, now.feasibility.missing());
        let without_selector = (!assumed.is_empty()).then(|| Self::of(case, &assumed));
        let Some(selector) = best_case::node_selector(case) else { return without_selector };
        if without_selector.as_ref().is_some_and(Self::fits) {
            return without_selector;
        }
        assumed.push(selector);
        let selected = Self::of(case, &assumed);
        let to_beat = without_selector.as_ref().map_or(now, |attempt| &attempt.forecast);
        let is_better = selected.fits() || selected.forecast.fit.placeable > to_beat.fit.placeable;
        // A DaemonSet also fits where it has no node to run on, which is no better.
        if is_better && selected.fit.wanted > 0 { Some(selected) } else { without_selector }
    }

    /// Drops each assumption that it fits without, so that a warning names only what matters.
    fn with_fewest_assumptions(mut self, case: Case<'a>) -> Self {
        for position in (0..self.forecast.assumed.len()).rev() {
            let mut fewer = self.forecast.assumed.clone();
            fewer.remove(position);
            if fewer.is_empty() {
                break;
            }
            let attempt = Self::of(case, &fewer);
            if attempt.fits() {
                self = attempt;
            }
        }
        self
    }
}

/// In an audit, a Job or a DaemonSet is not stuck unless the cluster shows that.
fn is_idle(case: Case) -> bool {
    matches!(case.change, Change::Unchanged)
        && case.pod_set.placement.can_wait()
        && !case.has_pending_pods()
        && Symptom::find(case, None).is_none()
}

/// Whether a rollout must place a new pod first, and it is certain that all the old ones stay until
/// then.
pub(super) fn starts_with_a_surge(case: Case) -> bool {
    let pod_set = case.pod_set;
    let is_rolling = match case.change {
        Change::Create => false,
        Change::Update { old, new_template, .. } => {
            new_template
                && old.replicas <= pod_set.replicas
                && !case.staying_pods().into_iter().any(|pods| case.is_current(pods))
        }
        Change::Unchanged => pod_set.progress == Progress::RollingOut && case.has_pending_pods(),
    };
    if !is_rolling || pod_set.surge_size() == 0 {
        return false;
    }
    let running = case.running_pods();
    running == pod_set.replicas || (pod_set.placement == Placement::EveryNode && running > 0)
}
