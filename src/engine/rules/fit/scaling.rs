//! How a pod set would fare with another number of replicas, for `what-if scale` and for HPAs.

use super::assumption::Assumption;
use super::case::{Case, policy_for};
use super::change::Change;
use super::excuse::Excuse;
use super::fixes::{self, Advice};
use super::forecast::Forecast;
use super::problem::{Problem, Stage};
use super::sidecars::Sidecars;
use super::verdict::Verdict;
use super::wording;
use crate::engine::finding::Message;
use crate::engine::policy::{Active, FitPolicySpec, Mode, Policies};
use crate::model::cluster::view::View;
use crate::model::scheduling::Fix;
use crate::model::scheduling::simulate::{self, Answer};
use crate::objects::workload::{PodSet, PodSetRef, Progress};

/// The most that a workload can ask for.
const TOO_MANY: i64 = i32::MAX as i64;

/// A pod set whose number of replicas is open.
pub struct Scaling<'a> {
    pod_set: PodSetRef<'a>,
    /// The pods that run now give way to those of the set's template.
    is_rolling: bool,
    policy: Active<FitPolicySpec>,
    view: &'a View<'a>,
}

pub enum Prospect {
    /// Why placement is not judged.
    Unjudged(String),
    /// Even the best case has room for only so many.
    FallsShort { placeable: i64, why: Message, cause: String },
    /// There is room for only so many now, and this is what would make more.
    Depends { placeable: i64, on: String },
    /// The upper bound allows it.
    MayFit,
}

impl<'a> Scaling<'a> {
    pub fn new(
        pod_set: PodSetRef<'a>,
        is_rolling: bool,
        policies: &Policies,
        view: &'a View<'a>,
    ) -> Self {
        let meta = pod_set.meta();
        let matching = policy_for(&meta.namespace, &meta.labels, policies, view);
        let spec = matching.map(|policy| policy.spec.clone()).unwrap_or_default();
        // Nothing is admitted here, so the annotation that would admit it has no say.
        let spec = FitPolicySpec { allow_override: false, ..spec };
        Self {
            pod_set,
            is_rolling,
            policy: Active { name: String::new(), mode: Mode::Audit, spec },
            view,
        }
    }

    /// Without fixes in its message, which take most of the time.
    pub fn prospect(&self, replicas: i64) -> Prospect {
        self.at(replicas, |case| prospect(case, |_| Advice::default()))
    }

    pub fn prospect_with_fixes(&self, replicas: i64) -> Prospect {
        self.at(replicas, |case| prospect(case, |problem| fixes::find(case, problem)))
    }

    /// At most how many replicas fit as things are, with their sidecars. `None` if placement is not judged.
    pub fn most(&self) -> Option<i64> {
        self.at(TOO_MANY, |case| {
            case.unjudged().is_none().then(|| with_sidecars(case).fit.placeable)
        })
    }

    /// Why one replica more than `most` does not fit.
    pub fn obstacle_after(&self, most: i64) -> Message {
        self.at(most + 1, |case| {
            let problem = Problem::new(with_sidecars(case), Stage::EndState);
            let mut advice = fixes::find(case, &problem);
            advice.fixes.retain(|fix| !matches!(fix, Fix::Replicas(_)));
            wording::shortfall(&problem, &advice, &[])
        })
    }

    /// Places the new replicas one by one. `None` if they are too many for that.
    pub fn simulate(&self, replicas: i64) -> Option<Answer> {
        self.at(replicas, |case| {
            simulate::scale_up(&Forecast::end_state(case, &[]).batch, &case.staying_pods())
        })
    }

    /// It is an update from no replicas, so that having been stuck before excuses nothing.
    fn at<T>(&self, replicas: i64, ask: impl for<'c> FnOnce(Case<'c>) -> T) -> T {
        let new = PodSet { replicas, ..self.pod_set.set.clone() };
        let progress = if self.is_rolling { Progress::Unobserved } else { new.progress };
        let old = PodSet { replicas: 0, progress, ..new.clone() };
        let change = Change::Update {
            old: PodSetRef { set: &old, ..self.pod_set },
            new_template: self.is_rolling,
            revision: None,
        };
        let pod_set = PodSetRef { set: &new, ..self.pod_set };
        ask(Case {
            pod_set,
            change,
            user: "",
            policy: &self.policy,
            operator_policy: None,
            view: self.view,
        })
    }
}

fn with_sidecars(case: Case) -> Forecast {
    Forecast::end_state(case, Sidecars::expected(case).map(Assumption::Sidecars).as_slice())
}

fn prospect<'c>(case: Case<'c>, advice: impl Fn(&Problem<'c>) -> Advice) -> Prospect {
    if let Some(reason) = case.unjudged() {
        return Prospect::Unjudged(wording::unjudged(case.pod_set, &reason));
    }
    let Verdict { fit, problem, excuse, .. } = Verdict::of(case);
    let placeable = fit.placeable;
    let Some(problem) = problem.filter(|problem| problem.stage == Stage::EndState) else {
        return Prospect::MayFit;
    };
    match excuse {
        None | Some(Excuse::Operated(_)) => {
            let why = wording::shortfall(&problem, &advice(&problem), &[]);
            Prospect::FallsShort { placeable, why, cause: wording::nearest_cause(&problem) }
        }
        Some(excuse) => Prospect::Depends { placeable, on: wording::excused(&problem, &excuse) },
    }
}
