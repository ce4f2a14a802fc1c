//! From a forecast to a denial, or to the reason why there is none.

use super::plan::{Forecast, Plan};
use super::{Case, Change, Fit, OVERRIDE};
use crate::cluster::{Kind, kinds};
use crate::finding::Code;
use crate::objects::workload::{Progress, Rollout};
use crate::scheduling::Missing;
use crate::scheduling::limit_range::Refusal;
use crate::scheduling::quota::Charge;
use crate::scheduling::volumes::Collision;

pub(super) struct Verdict<'a> {
    pub fit: Fit,
    pub problem: Option<(Problem<'a>, Option<Excuse>)>,
    /// The forecast in which everything fits, if there is one.
    pub fitting: Option<Forecast<'a>>,
}

pub(super) struct Problem<'a> {
    pub forecast: Forecast<'a>,
    pub cause: Cause,
    /// The end state fits. What does not is the one pod that a rollout must add first.
    pub is_deadlock: bool,
}

pub(super) enum Cause {
    Refused(Refusal),
    Quota(Charge),
    Collision(Collision),
    Nodes,
}

/// Why a problem is no ground for denial.
pub(super) enum Excuse {
    Overridden(String),
    NoWorse,
    /// A rollout is paused or under way, so the update may be the way out of it.
    MidRollout,
    Autoscaled,
    Unsure(String),
    Waiting(Vec<Missing>),
    /// A Job or a DaemonSet, which runs where and when there is room.
    Patient,
    Growing(&'static str),
}

impl<'a> Problem<'a> {
    fn new(forecast: Forecast<'a>, is_deadlock: bool) -> Self {
        let batch = &forecast.plan.batch;
        let cause = (batch.replica.refusal.clone().map(Cause::Refused))
            .or_else(|| forecast.short_quota().cloned().map(Cause::Quota))
            .or_else(|| batch.collision(&forecast.survey).map(Cause::Collision))
            .unwrap_or(Cause::Nodes);
        Self { forecast, cause, is_deadlock }
    }

    pub fn code(&self) -> Code {
        match self.cause {
            _ if self.is_deadlock => Code::FitRolloutDeadlock,
            Cause::Refused(_) => Code::FitLimitRange,
            Cause::Quota(_) => Code::FitQuota,
            Cause::Collision(_) => Code::FitVolumeConflict,
            Cause::Nodes => Code::FitUnschedulable,
        }
    }
}

/// The workload's end state.
pub(super) fn forecast(case: Case) -> Forecast {
    let pod_set = case.pod_set;
    let keeps_pods = match case.change {
        _ if !pod_set.placement.counts_running_pods() => false,
        Change::Update { new_template, .. } => {
            !new_template || pod_set.rollout == Rollout::OnDelete
        }
        Change::None => true,
        Change::Create => {
            // Orphans are adopted as they run if their template is this one, which cannot be told from here.
            let replacing = case.replacing().forecast();
            let adopts = replacing.shortfall() > 0 && !replacing.plan.batch.replaced.is_empty();
            return adopts
                .then(|| case.keeping().forecast())
                .filter(|keeping| keeping.shortfall() == 0)
                .unwrap_or(replacing);
        }
    };
    if keeps_pods { case.keeping() } else { case.replacing() }.forecast()
}

pub(super) fn reach(case: Case) -> Verdict {
    let end_state = forecast(case);
    let stands_idle = || {
        let on_demand = case.pod_set.placement.can_wait();
        matches!(case.change, Change::None) && on_demand && case.bound_and_waiting().1 == 0
    };
    if end_state.shortfall() > 0 && stands_idle() {
        return Verdict {
            fit: Fit { placeable: end_state.fit.wanted, ..end_state.fit },
            problem: None,
            fitting: None,
        };
    }
    if end_state.shortfall() > 0 {
        return weigh(case, end_state, false);
    }
    let first_step = first_step(case).map(Plan::forecast).filter(|step| step.shortfall() > 0);
    match first_step.map(|step| weigh(case, step, true).problem) {
        Some(problem) => Verdict { fit: end_state.fit, problem, fitting: None },
        None => Verdict { fit: end_state.fit, problem: None, fitting: Some(end_state) },
    }
}

/// The pod that a rollout must place before it may delete any, if it is certain that all the old ones stay till then.
fn first_step(case: Case) -> Option<Plan> {
    let pod_set = case.pod_set;
    let rolls = match case.change {
        Change::Update { old, new_template, .. } => {
            new_template && old.replicas <= pod_set.replicas
        }
        Change::None => pod_set.progress == Progress::RollingOut && case.bound_and_waiting().1 > 0,
        Change::Create => false,
    };
    (rolls && pod_set.must_surge() && case.bound_and_waiting().0 == pod_set.replicas)
        .then(|| case.surging())
}

fn weigh<'a>(case: Case<'a>, strict: Forecast<'a>, is_deadlock: bool) -> Verdict<'a> {
    let hopeful = (!strict.survey.missing.is_empty()).then(|| strict.plan.hopeful().forecast());
    let (problem, fitting) = match hopeful {
        Some(hopeful) if hopeful.shortfall() > 0 => (Problem::new(hopeful, is_deadlock), None),
        hopeful => (Problem::new(strict, is_deadlock), hopeful),
    };
    let waiting =
        fitting.as_ref().map(|_| Excuse::Waiting(problem.forecast.survey.missing.clone()));
    let excuse = waiting.or_else(|| excuse(case, &problem));
    Verdict { fit: problem.forecast.fit, problem: Some((problem, excuse)), fitting }
}

fn excuse(case: Case, problem: &Problem) -> Option<Excuse> {
    let pod_set = case.pod_set;
    if let Some(reason) = override_reason(case) {
        return Some(Excuse::Overridden(reason.into()));
    }
    if let Change::Update { old, new_template, autoscaled } = case.change {
        if autoscaled {
            return Some(Excuse::Autoscaled);
        }
        if new_template
            && (old.progress == Progress::RollingOut || pod_set.progress == Progress::Paused)
        {
            return Some(Excuse::MidRollout);
        }
        let before = Case { pod_set: old, change: Change::None, ..case };
        let was_stuck = || super::makes_pods(old) && before.unjudged().is_none();
        let shortfall = if problem.is_deadlock { 1 } else { problem.forecast.shortfall() };
        if was_stuck() && forecast(before).shortfall() >= shortfall && !pod_set.placement.can_wait()
        {
            return Some(Excuse::NoWorse);
        }
        if was_stuck() && pod_set.placement.can_wait() && !can_ever_run(&forecast(before).plan) {
            return Some(Excuse::NoWorse);
        }
    }
    if let Some(gap) =
        kinds_consulted(case, problem).into_iter().find_map(|kind| case.cluster.gap(kind))
    {
        return Some(Excuse::Unsure(gap.to_string()));
    }
    if pod_set.placement.can_wait() && can_ever_run(&problem.forecast.plan) {
        return Some(Excuse::Patient);
    }
    case.grower().filter(|_| matches!(problem.cause, Cause::Nodes)).map(Excuse::Growing)
}

pub(super) fn override_reason(case: Case<'_>) -> Option<&str> {
    case.pod_set
        .meta()
        .annotations
        .get(OVERRIDE)
        .filter(|reason| !reason.trim().is_empty() && case.policy.spec.allow_override)
}

fn can_ever_run(plan: &Plan) -> bool {
    let Fit { wanted, placeable } = plan.alone().forecast().fit;
    placeable > 0 || wanted == 0
}

/// The kinds whose absence from the index could have caused this problem.
fn kinds_consulted(case: Case, problem: &Problem) -> Vec<&'static Kind> {
    let (pod_set, spec) = (case.pod_set, &case.pod_set.template.spec);
    let mut kinds = vec![&kinds::PRIORITY_CLASSES.kind, &kinds::LIMIT_RANGES.kind];
    kinds.extend(matches!(problem.cause, Cause::Quota(_)).then_some(&kinds::QUOTAS.kind));
    kinds.extend((!spec.runtime_class_name.is_empty()).then_some(&kinds::RUNTIME_CLASSES.kind));
    kinds.extend(
        matches!(case.change, Change::Update { new_template: false, .. })
            .then(|| kinds::of(&pod_set.workload.reference()))
            .flatten(),
    );
    if spec.affinity.is_some()
        || problem
            .forecast
            .survey
            .bars
            .iter()
            .any(|bar| matches!(bar, Some(crate::scheduling::Bar::Repelled(_))))
    {
        kinds.push(&kinds::NAMESPACES.kind);
    }
    if !pod_set.claim_templates.is_empty()
        || spec.volumes.iter().any(|v| v.persistent_volume_claim.is_some() || v.ephemeral.is_some())
    {
        kinds.extend([&kinds::CLAIMS.kind, &kinds::VOLUMES.kind, &kinds::STORAGE_CLASSES.kind]);
    }
    if case.policy.spec.growth == crate::policy::Growth::Auto
        && matches!(problem.cause, Cause::Nodes)
    {
        kinds.extend([&kinds::NODE_POOLS.kind, &kinds::AUTOSCALER_STATUS.kind]);
    }
    kinds
}
