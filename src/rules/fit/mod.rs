//! Fit: denies a workload whose pods provably cannot be placed, and warns where the proof falls
//! short.
//!
//! Each pod set of the workload is one `Case`. Its `Demand` says which pods need a node, and the
//! scheduling model makes a `Forecast` of how many get one. A forecast that falls short is a
//! `Problem`. The `Verdict` is a denial if it remains under every `Assumption` of the `best_case`,
//! also with every node that its `sources` could add, and there is no `Excuse`. Then `fixes` looks
//! for changes that would pass, and `wording` puts it all into a message.

mod assumption;
mod best_case;
mod case;
mod change;
mod demand;
mod excuse;
mod explain;
mod fixes;
mod forecast;
mod margins;
mod problem;
#[cfg(test)]
mod properties;
mod rivals;
mod scaling;
mod sidecars;
mod slips;
mod sources;
#[cfg(test)]
mod tests;
mod together;
mod verdict;
mod witnesses;
pub mod wording;

pub use self::case::policy_for;
use self::case::{Case, Unjudged};
pub use self::change::Change;
pub use self::explain::explain;
pub use self::forecast::{Fit, Forecast};
use self::margins::ThinMargin;
use self::problem::Problem;
pub use self::scaling::{Prospect, Scaling};
use self::slips::UnitSlip;
pub use self::sources::may_grow;
pub use self::together::judge_together;
use self::verdict::Verdict;
use crate::cluster::Arrival;
use crate::cluster::view::View;
use crate::finding::{Code, Finding, Message, Severity};
use crate::objects::workload::Workload;
use crate::policy::Policies;

#[derive(Debug, Default)]
pub struct Judgement {
    /// Summed over the pod sets that were judged.
    pub fit: Option<Fit>,
    pub findings: Vec<Finding>,
    pub arrival: Option<Arrival>,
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
    judgement
}

impl Judgement {
    fn add(&mut self, case: Case) {
        if let Some(reason) = case.unjudged() {
            self.findings.extend(not_judged(case, &reason));
            self.findings.extend(unit_slips(case));
            return;
        }
        let verdict = Verdict::of(case);
        let sum = self.fit.get_or_insert(Fit { wanted: 0, placeable: 0 });
        sum.wanted += verdict.fit.wanted;
        sum.placeable += verdict.fit.placeable;
        self.arrival = verdict.forecast().and_then(|one| rivals::arrival(case, &one.batch.replica));

        if let Some(problem) = &verdict.problem {
            let Some(excuse) = &verdict.excuse else {
                self.findings.push(denial(case, problem));
                return;
            };
            let (severity, code) = excuse.severity_and_code();
            let mut message = Message::from(wording::excused(problem, excuse));
            // Nobody is denied, so the Event is all that tells the owner what would pass.
            if code == Code::FitLetThrough {
                message.fixes = wording::fixes(problem, &fixes::find(case, problem).fixes);
            }
            self.findings.push(case.finding(severity, code, message));
        }
        if let Some(forecast) = &verdict.fitting {
            for margin in ThinMargin::find(case, forecast) {
                let message = wording::thin_margin(forecast, &margin);
                self.findings.push(case.finding(Severity::Warn, margin.code(), message));
            }
        }
        if !case.pod_set.template.spec.resource_claims.is_empty() {
            self.findings.extend(not_judged(case, &Unjudged::Devices));
        }
        self.findings.extend(unit_slips(case));
    }
}

fn denial<'a>(case: Case<'a>, problem: &Problem<'a>) -> Finding {
    let mut message =
        wording::shortfall(problem, &fixes::find(case, problem), &UnitSlip::find(case));
    message.override_hint = case.can_be_overridden().then(wording::override_hint);
    case.finding(Severity::Deny, problem.code(), message)
}

/// An audit says nothing here, since it would say it of every such workload, every time.
fn not_judged(case: Case, reason: &Unjudged) -> Option<Finding> {
    if matches!(case.change, Change::Unchanged) {
        return None;
    }
    let severity = if matches!(reason, Unjudged::Gap(_)) { Severity::Warn } else { Severity::Info };
    Some(case.finding(severity, Code::FitNotJudged, wording::unjudged(case.pod_set, reason)))
}

fn unit_slips(case: Case) -> impl Iterator<Item = Finding> {
    UnitSlip::find(case).into_iter().map(move |slip| {
        case.finding(Severity::Warn, Code::FitUnitSlip, wording::slip(case.pod_set, &slip))
    })
}
