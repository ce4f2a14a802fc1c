//! Fit: denies a workload whose pods provably cannot be placed, and warns where the proof falls short.
//!
//! A `plan` says which pods need a node, its forecast says how many get one, and the `verdict` weighs that against
//! every reason to let the request through anyway.

mod advice;
mod fixes;
mod plan;
#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;
mod together;
mod verdict;
pub mod wording;

use serde::Serialize;

pub use self::plan::Forecast;
pub use self::together::together;
use self::verdict::{Excuse, Problem, Verdict};
use super::Context;
use crate::cluster::Cluster;
use crate::finding::{Code, Finding, Message, Severity};
use crate::objects::workload::{Placement, PodSetRef, Progress, Workload};
use crate::policy::{Active, FitPolicySpec, Growth};

const OVERRIDE: &str = "plimsoll.dev/allow-pending";

/// What is happening to the workload.
#[derive(Clone, Copy)]
pub enum Change<'a> {
    Create,
    Update {
        old: PodSetRef<'a>,
        new_template: bool,
        /// The HPA or KEDA is asking.
        autoscaled: bool,
    },
    /// Nothing: it is audited as it stands.
    None,
}

/// What is happening to a whole workload.
#[derive(Clone, Copy)]
pub enum WorkloadEvent<'a> {
    Create,
    Update { old: &'a Workload, new_template: bool, autoscaled: bool },
    None,
}

/// Each pod set with what is happening to it. A set that the old workload lacks is created.
pub fn changes<'a>(
    workload: &'a Workload,
    event: WorkloadEvent<'a>,
) -> impl Iterator<Item = (PodSetRef<'a>, Change<'a>)> {
    workload.pod_sets().map(move |pod_set| {
        let change = match event {
            WorkloadEvent::Create => Change::Create,
            WorkloadEvent::None => Change::None,
            WorkloadEvent::Update { old, new_template, autoscaled } => {
                let old = old.pod_sets().find(|old| old.name == pod_set.name);
                old.map_or(Change::Create, |old| Change::Update { old, new_template, autoscaled })
            }
        };
        (pod_set, change)
    })
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Fit {
    pub wanted: i64,
    /// An upper bound, capped at `wanted`.
    pub placeable: i64,
}

#[derive(Debug, Default)]
pub struct Judgement {
    pub fit: Option<Fit>,
    pub findings: Vec<Finding>,
}

/// One workload before one policy.
#[derive(Clone, Copy)]
struct Case<'a> {
    pod_set: PodSetRef<'a>,
    change: Change<'a>,
    policy: &'a Active<FitPolicySpec>,
    cluster: &'a Cluster,
}

/// Why placement is not judged.
enum Unjudged {
    Gated,
    OtherScheduler(String),
    NodeName,
    DeviceClaims,
    TooLarge,
    NoNodes,
    Blind(String),
}

impl<'a> Case<'a> {
    /// `None` where fit has nothing to say: no policy applies, or no pod is asked for.
    fn open(pod_set: PodSetRef<'a>, change: Change<'a>, context: Context<'a>) -> Option<Self> {
        let policy = policy(pod_set, context)?;
        let asks_for_more = match change {
            Change::Update { .. } if pod_set.placement == Placement::Single => false,
            Change::Update { old, new_template, .. } => {
                new_template || pod_set.replicas > old.replicas || old.suspended
            }
            Change::Create | Change::None => true,
        };
        (asks_for_more && makes_pods(pod_set)).then_some(Self {
            pod_set,
            change,
            policy,
            cluster: context.cluster,
        })
    }

    fn unjudged(self) -> Option<Unjudged> {
        let spec = &self.pod_set.template.spec;
        Some(if !spec.scheduling_gates.is_empty() {
            Unjudged::Gated
        } else if !matches!(spec.scheduler_name.as_str(), "" | "default-scheduler") {
            Unjudged::OtherScheduler(spec.scheduler_name.clone())
        } else if !spec.node_name.is_empty() {
            Unjudged::NodeName
        } else if !spec.resource_claims.is_empty() {
            Unjudged::DeviceClaims
        } else if is_too_large(self.pod_set) {
            Unjudged::TooLarge
        } else if let Some(gap) = self.cluster.gaps().find(|gap| gap.kind.is_essential()) {
            Unjudged::Blind(gap.to_string())
        } else if self.cluster.nodes.is_empty() {
            Unjudged::NoNodes
        } else {
            return None;
        })
    }

    /// What adds nodes on demand, if anything does.
    fn grower(self) -> Option<&'static str> {
        match self.policy.spec.growth {
            Growth::Auto => self.cluster.autoscaler(),
            Growth::Fixed => None,
            Growth::Elastic => Some("an autoscaler"),
        }
    }

    fn finding(self, severity: Severity, code: Code, message: impl Into<Message>) -> Finding {
        Finding::new(self.policy, severity, code, message)
    }

    fn report(self, problem: &Problem, excuse: Option<&Excuse>) -> Finding {
        let Some(excuse) = excuse else {
            let message = wording::denial(
                self,
                problem,
                &fixes::find(self, problem),
                &advice::unit_slips(self),
            );
            return self.finding(Severity::Deny, problem.code(), message);
        };
        let (severity, code) = match excuse {
            Excuse::Overridden(_) => (Severity::Info, Code::FitOverridden),
            Excuse::Waiting(_) => (Severity::Warn, Code::FitWaiting),
            Excuse::Growing(_) => (Severity::Warn, Code::FitNeedsNodes),
            _ => (Severity::Warn, Code::FitPending),
        };
        self.finding(severity, code, wording::excused(self.pod_set, problem, excuse))
    }
}

fn policy<'a>(pod_set: PodSetRef, context: Context<'a>) -> Option<&'a Active<FitPolicySpec>> {
    let meta = pod_set.meta();
    context
        .policies
        .fit
        .iter()
        .find(|policy| context.selects(&policy.spec.r#match, &meta.namespace, &meta.labels))
}

/// The cost of a review grows with these numbers, and no real pod comes near them.
fn is_too_large(pod_set: PodSetRef) -> bool {
    let spec = &pod_set.set.template.spec;
    let resources =
        spec.all_containers().map(|container| &container.resources).chain([&spec.resources]);
    let entries: usize =
        resources.map(|both| 1 + both.requests.iter().count() + both.limits.iter().count()).sum();
    let rules = spec.affinity_terms().len()
        + spec.anti_affinity_terms().len()
        + spec.required_spread().count();
    let ports: usize = spec.all_containers().map(|container| container.ports.len()).sum();
    rules > 64
        || pod_set.claim_templates.len() > 64
        || [entries, ports, spec.volumes.len(), spec.tolerations.len()].iter().any(|n| *n > 2048)
}

fn makes_pods(pod_set: PodSetRef) -> bool {
    pod_set.replicas > 0
        && !pod_set.suspended
        && !pod_set.workload.is_derived()
        && pod_set.progress != Progress::Finished
        && pod_set.meta().deletion_timestamp.is_none()
}

/// Judges each pod set alone. The figures are their sums.
pub fn judge(workload: &Workload, event: WorkloadEvent, context: Context) -> Judgement {
    let mut all = Judgement::default();
    for (pod_set, change) in changes(workload, event) {
        let Judgement { fit, findings } = judge_pod_set(pod_set, change, context);
        all.findings.extend(findings);
        if let Some(fit) = fit {
            let sum = all.fit.get_or_insert(Fit { wanted: 0, placeable: 0 });
            sum.wanted += fit.wanted;
            sum.placeable += fit.placeable;
        }
    }
    all
}

fn judge_pod_set(pod_set: PodSetRef, change: Change, context: Context) -> Judgement {
    let Some(case) = Case::open(pod_set, change, context) else { return Judgement::default() };
    let slips = || {
        advice::unit_slips(case).into_iter().map(|slip| {
            case.finding(Severity::Warn, Code::FitUnitSlip, wording::slip(pod_set, &slip))
        })
    };
    if let Some(reason) = case.unjudged() {
        let severity =
            if matches!(reason, Unjudged::Blind(_)) { Severity::Warn } else { Severity::Info };
        let note = case.finding(severity, Code::FitNotJudged, wording::unjudged(pod_set, &reason));
        let note = Some(note).filter(|_| !matches!(change, Change::None));
        return Judgement { fit: None, findings: note.into_iter().chain(slips()).collect() };
    }

    let Verdict { fit, problem, fitting } = verdict::reach(case);
    let mut findings =
        Vec::from_iter(problem.map(|(problem, excuse)| case.report(&problem, excuse.as_ref())));
    if findings.iter().all(|finding| finding.severity != Severity::Deny) {
        findings.extend(fitting.iter().flat_map(|forecast| advice::margins(case, forecast)));
        findings.extend(slips());
    }
    Judgement { fit: Some(fit), findings }
}

pub struct Explanation<'a> {
    /// `None` where placement is not judged.
    pub forecast: Option<&'a Forecast<'a>>,
    pub conclusion: String,
    pub fits: bool,
}

/// Shows the reasoning behind [`judge`], also for a workload that no policy covers or that a controller made.
pub fn explain<T>(
    pod_set: PodSetRef,
    change: Change,
    context: Context,
    show: impl FnOnce(Explanation) -> T,
) -> T {
    let fallback = Active {
        name: String::new(),
        mode: crate::policy::Mode::Audit,
        spec: FitPolicySpec::default(),
    };
    let case = Case {
        pod_set,
        change,
        policy: policy(pod_set, context).unwrap_or(&fallback),
        cluster: context.cluster,
    };
    if let Some(reason) = case.unjudged() {
        return show(Explanation {
            forecast: None,
            conclusion: wording::unjudged(pod_set, &reason),
            fits: true,
        });
    }
    let Verdict { fit, problem, fitting } = verdict::reach(case);
    let Some((problem, excuse)) = &problem else {
        let margins = fitting
            .iter()
            .flat_map(|forecast| advice::margins(case, forecast))
            .map(|finding| finding.message.to_string());
        let conclusion =
            [wording::fits(pod_set, fit)].into_iter().chain(margins).collect::<Vec<_>>().join("\n");
        return show(Explanation { forecast: fitting.as_ref(), conclusion, fits: true });
    };
    let account =
        wording::account(case, problem, &fixes::find(case, problem), &advice::unit_slips(case));
    let excuse = excuse.as_ref().map(|excuse| wording::excused(pod_set, problem, excuse));
    let conclusion = [account.to_string()].into_iter().chain(excuse).collect::<Vec<_>>().join("\n");
    show(Explanation { forecast: Some(&problem.forecast), conclusion, fits: false })
}
