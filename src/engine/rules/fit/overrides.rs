//! The `allow-pending` annotations that workloads carry. One that is left behind admits any later
//! mistake.

use super::case::{Case, override_on};
use super::change::Change;
use super::verdict::Verdict;
use super::wording;
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::rules::{Context, template};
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
    workload.pod_sets().find_map(override_on)?;
    let view = View::of(context.cluster);
    let injected =
        workload.editable_pod_set().map(|stored| template::restarted(stored, context).pod_set);
    let restarts = workload.pod_sets().filter_map(|old| {
        let new = PodSetRef { set: injected.as_ref().unwrap_or(old.set), ..old };
        let change = Change::Update { old, new_template: true, revision: None };
        Case::open(new, change, "", context.policies, &view)
    });
    let cases: Vec<_> = restarts.collect();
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
    let reason = workload.pod_sets().find_map(override_on)?;
    unused_override(workload, findings, context).or_else(|| {
        let (mode, message) =
            (context.policies.settings.cap, wording::standing_override(workload, reason));
        Some(Finding::general(mode, Severity::Info, Code::FitOverridden, message))
    })
}
