//! Fit: denies a workload whose pods provably cannot be placed, and warns where the proof falls
//! short.
//!
//! Each pod set of the workload is one `Case`. Its `Demand` says which pods need a node, and the
//! scheduling model makes a `Forecast` of how many get one. A forecast that falls short, or a
//! `rollout` to it that cannot finish, is a `Problem`.
//!
//! The `Verdict` is a denial if it remains under every `Assumption` of the `best_case`,
//! also with every node that its `sources` could add, and there is no `Excuse`. Then `fixes` looks
//! for changes that would pass, and `wording` puts it all into a message.
//!
//! What is no proof gives warnings: `margins`, `sidecars`, `rivals`, `warning_signs`, `hooks` and a refusal. An
//! audit also reports the `symptoms` that the cluster shows, whatever the model says.

mod assumption;
mod best_case;
mod case;
mod change;
mod demand;
mod excuse;
mod explain;
mod fixes;
mod forecast;
mod hooks;
mod margins;
mod next_rollout;
mod overrides;
mod problem;
#[cfg(test)]
mod properties;
mod relevance;
mod respread;
mod rivals;
mod rollout;
mod rollouts_together;
mod scaling;
mod sidecars;
mod slips;
mod sources;
mod symptoms;
#[cfg(test)]
mod tests;
mod tightening;
mod together;
mod unowned;
mod vendors;
mod verdict;
mod warning_signs;
mod witnesses;
pub mod wording;

use std::sync::Arc;

pub use self::case::policy_for;
use self::case::{Case, Unjudged};
pub use self::change::Change;
use self::excuse::Excuse;
pub use self::explain::{Explanation, Shown, explain};
pub use self::forecast::{Fit, Forecast};
pub use self::hooks::judge_hook;
use self::margins::ThinMargin;
pub use self::next_rollout::{Admission, NextRollout};
pub use self::overrides::{listed_override, unused_override};
use self::problem::{Problem, Stage};
pub use self::respread::{Rolled, rolled_to};
pub use self::rollouts_together::{Applied, judge_rollouts};
pub use self::scaling::{Prospect, Scaling};
use self::slips::UnitSlip;
pub use self::sources::pools_under;
use self::symptoms::Symptom;
pub use self::tightening::{judge_limits, limits_pods};
pub use self::together::judge_together;
pub use self::unowned::stuck_without_workload;
use self::verdict::Verdict;
use self::warning_signs::WarningSign;
use super::Context;
use crate::engine::finding::{Code, Finding, Message, Severity};
use crate::engine::policy::Policies;
use crate::model::cluster::view::View;
use crate::model::cluster::{Arrival, kinds};
use crate::model::scheduling::admission::Refusal;
use crate::objects::workload::Workload;

#[derive(Debug, Default)]
pub struct Judgement {
    /// Summed over the pod sets that were judged.
    pub fit: Option<Fit>,
    pub findings: Vec<Finding>,
    pub arrival: Option<Arc<Arrival>>,
}

/// Judges each pod set alone, and then all of them together. `view` is the cluster as it is, with a
/// record of this request's reads and no other's.
pub fn judge(
    workload: &Workload,
    change: Change<&Workload>,
    user: &str,
    policies: &Policies,
    view: &View,
) -> Judgement {
    let mut judgement = Judgement::default();
    for pod_set in workload.pod_sets() {
        let view = &together::view_for(pod_set, change, view);
        if let Some(case) = Case::open(pod_set, change.to(pod_set), user, policies, view) {
            judgement.add(case);
        }
    }
    for finding in together::judge_sets(workload, change, user, policies, view) {
        judgement.findings.retain(|alone| alone.code != Code::FitNoSpareNode);
        judgement.findings.push(finding);
    }
    if matches!(change, Change::Unchanged)
        && policy_for(&workload.meta.namespace, &workload.meta.labels, policies, view).is_none()
    {
        // Nobody has asked for advice on it, so the audit says only whether it is stuck.
        judgement.findings.retain(|finding| finding.severity == Severity::Deny);
        for finding in &mut judgement.findings {
            finding.mode = finding.mode.min(policies.settings.cap);
        }
    }
    judgement
}

/// A warning that an audit has judged no placement, and so cannot vouch for the cluster.
pub fn unseen_cluster(Context { policies, cluster }: Context) -> Option<Finding> {
    let reason = match cluster.gaps().find(|gap| gap.kind.is_essential()) {
        Some(gap) => Unjudged::Gap(gap),
        None if cluster.nodes.len() == 0 => Unjudged::NoNodes,
        None => return None,
    };
    let message = wording::unjudged("The cluster", &reason);
    Some(Finding::general(policies.settings.cap, Severity::Warn, Code::FitNotJudged, message))
}

impl Judgement {
    fn add(&mut self, case: Case) {
        let refusals = case.refusals();
        let verdict = match case.unjudged() {
            None => Some(Verdict::of(case)),
            Some(reason) => {
                self.findings.extend(not_judged(case, &reason));
                None
            }
        };
        let forecast = verdict.as_ref().and_then(Verdict::forecast);
        self.arrival =
            forecast.and_then(|own| rivals::arrival(case, &own.batch.replica)).map(Arc::new);
        if let Some(Verdict { fit, .. }) = &verdict {
            let sum = self.fit.get_or_insert(Fit { wanted: 0, placeable: 0 });
            sum.wanted += fit.wanted;
            sum.placeable += fit.placeable;
        }

        if let Some(Verdict { problem: Some(problem), excuse: None, .. }) = &verdict {
            self.findings.push(denial(case, problem));
            return;
        }
        if let Some(symptom) = Symptom::find(case, forecast) {
            self.findings.push(stuck(case, &symptom, verdict.as_ref(), &refusals));
        } else {
            self.findings.extend(refusals.iter().map(|refusal| {
                case.finding(
                    Severity::Warn,
                    Code::FitPodsRefused,
                    wording::refused(case.pod_set, refusal),
                )
            }));
            self.findings.extend(
                WarningSign::find(case, forecast.map(|forecast| &forecast.batch)).iter().map(
                    |sign| {
                        let finding = case.finding(
                            Severity::Warn,
                            Code::FitWillWait,
                            wording::warning_sign(case.pod_set, sign),
                        );
                        Finding { part: sign.part().into(), ..finding }
                    },
                ),
            );
            self.findings.extend(verdict.iter().flat_map(|verdict| warnings(case, verdict)));
        }
        self.findings.extend(unit_slips(case));
    }
}

/// Why a shortfall is allowed, and what is thin about a fit.
fn warnings<'a>(case: Case<'a>, verdict: &Verdict<'a>) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let (Some(problem), Some(excuse)) = (&verdict.problem, &verdict.excuse) {
        let code = excuse.code();
        let mut message = Message::from(wording::excused(problem, excuse));
        // Nobody is denied, so the Event is all that tells the owner what would pass.
        if code == Code::FitLetThrough {
            message.fixes = wording::fixes(case.pod_set, &fixes::find(case, problem).fixes);
        }
        findings.push(at_stage(problem.stage, case.finding(Severity::Warn, code, message)));
    }
    if let Some(forecast) = &verdict.fitting {
        findings.extend(rollout::warning(case, forecast).map(|message| {
            let finding = case.finding(Severity::Warn, Code::FitRolloutMayHang, message);
            // Under `OnDelete` nothing rolls now, whatever else the apply holds.
            if rollout::replaces_pods(case) { at_stage(Stage::Rollout, finding) } else { finding }
        }));
        for margin in ThinMargin::find(case, forecast) {
            let message = wording::thin_margin(forecast, &margin);
            findings.push(case.finding(Severity::Warn, margin.code(), message));
        }
    }
    if case.view.index().gap(&kinds::PODS).is_some() {
        findings.extend(not_judged(case, &Unjudged::RoomInUse));
    }
    if !case.pod_set.template.spec.resource_claims.is_empty() {
        findings.extend(not_judged(case, &Unjudged::Devices));
    }
    findings
}

/// With the model's cause, where it has one that can be trusted.
fn stuck<'a>(
    case: Case<'a>,
    symptom: &Symptom,
    verdict: Option<&Verdict<'a>>,
    refusals: &[Refusal],
) -> Finding {
    let message = match verdict {
        Some(Verdict { problem: Some(problem), excuse: Some(excuse), .. })
            if symptom.is_about_placement()
                && refusals.is_empty()
                && !matches!(excuse, Excuse::Gap(_) | Excuse::Doubt(_)) =>
        {
            let shortfall = wording::shortfall(problem, &fixes::find(case, problem), &[]);
            wording::confirmed(shortfall, symptom, wording::hope(problem, excuse))
        }
        _ => wording::stuck(&case.pod_set, symptom, refusals),
    };
    case.finding(Severity::Deny, Code::FitStuck, message)
}

fn denial<'a>(case: Case<'a>, problem: &Problem<'a>) -> Finding {
    let mut message =
        wording::shortfall(problem, &fixes::find(case, problem), &UnitSlip::find(case));
    message.override_hint = case.can_be_overridden().then(wording::override_hint);
    at_stage(problem.stage, case.finding(Severity::Deny, problem.code(), message))
}

fn at_stage(stage: Stage, finding: Finding) -> Finding {
    if stage == Stage::EndState {
        finding
    } else {
        Finding { part: rollout::OF_THE_ROLLOUT.into(), ..finding }
    }
}

/// An audit says nothing here, since it would say it of every such workload, every time.
fn not_judged(case: Case, reason: &Unjudged) -> Option<Finding> {
    if matches!(case.change, Change::Unchanged) {
        return None;
    }
    let index = case.view.index();
    let is_for_lack_of_input = match reason {
        Unjudged::Gap(_) | Unjudged::RoomInUse => true,
        Unjudged::NoNodes => index.is_from_file,
        _ => false,
    };
    let severity = if is_for_lack_of_input { Severity::Warn } else { Severity::Info };
    Some(case.finding(severity, Code::FitNotJudged, wording::unjudged(case.pod_set, reason)))
}

fn unit_slips(case: Case) -> impl Iterator<Item = Finding> {
    UnitSlip::find(case).into_iter().map(move |slip| Finding {
        part: format!("{} {}", slip.container, slip.resource),
        ..case.finding(Severity::Warn, Code::FitUnitSlip, wording::slip(case.pod_set, &slip))
    })
}
