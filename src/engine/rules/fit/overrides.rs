//! The `allow-pending` annotations that workloads carry. One that is left behind admits any later
//! mistake.

use super::case::Case;
use super::change::Change;
use super::verdict::Verdict;
use super::wording;
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::rules::Context;
use crate::model::cluster::kinds;
use crate::model::cluster::view::View;
use crate::objects::workload::{PodSetRef, Workload};

/// A warning if the workload and its next rollout both pass without it. `findings` are what has been
/// said of the workload.
pub fn unused_override(
    workload: &Workload,
    findings: &[Finding],
    context: Context,
) -> Option<Finding> {
    let view = View::of(context.cluster);
    let cases: Vec<_> =
        workload.pod_sets().filter_map(|set| restart(set, context, &view)).collect();
    let (first, reason) = cases.iter().find_map(|case| Some((case, case.override_reason()?)))?;
    let falls_short = |finding: &Finding| {
        matches!(finding.code, Code::FitOverridden | Code::FitTogether)
            || (finding.severity == Severity::Deny && finding.code.is_fit())
    };
    let is_unused = !findings.iter().any(falls_short)
        && context.cluster.gap(&kinds::PODS).is_none()
        && cases
            .iter()
            .all(|case| case.unjudged().is_none() && Verdict::of(*case).problem.is_none())
        && view.gaps_read().is_empty();
    let message = || wording::unused_override(workload, reason);
    is_unused.then(|| first.finding(Severity::Warn, Code::FitOverrideUnused, message()))
}

/// For an audit: that warning, or else a note.
pub fn listed_override(
    workload: &Workload,
    findings: &[Finding],
    context: Context,
) -> Option<Finding> {
    let reason = workload.pod_sets().find_map(super::case::override_on)?;
    unused_override(workload, findings, context).or_else(|| {
        let (mode, message) =
            (context.policies.settings.cap, wording::standing_override(workload, reason));
        Some(Finding::general(mode, Severity::Info, Code::FitOverridden, message))
    })
}

fn restart<'a>(
    pod_set: PodSetRef<'a>,
    context: Context<'a>,
    view: &'a View<'a>,
) -> Option<Case<'a>> {
    let change = Change::Update { old: pod_set, new_template: true, revision: None };
    Case::open(pod_set, change, "", context.policies, view)
}
