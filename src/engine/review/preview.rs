//! What enforcing every policy would do to a workload that runs, when it is next restarted.

use serde::Serialize;

use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::rules::fit::{self, Admission};
use crate::engine::rules::scrape::{self, Sync};
use crate::engine::rules::{Context, spread, template};
use crate::objects::workload::{PodSetRef, TemplateEdits, Workload};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    /// To its pod template.
    pub changes: Vec<Finding>,
    pub admission: Admission,
    /// Its pods are replaced with no rollout asked for, as only `sync: Templates` does.
    pub restarts: bool,
}

impl Preview {
    /// It adds a warning to the workload's `findings` if that rollout would not pass.
    pub(super) fn of(
        workload: &Workload,
        findings: &mut Vec<Finding>,
        context: Context,
    ) -> Option<Self> {
        let can_roll = workload.kind.template_edits == TemplateEdits::Always;
        let stored = workload.editable_pod_set().filter(|_| can_roll)?;
        let template::Restarted { pod_set, added, changes } = template::restarted(stored, context);
        let is_told =
            added.is_empty() && findings.iter().any(|finding| finding.code == Code::FitNextRollout);
        let is_stuck = findings.iter().any(|finding| finding.severity == Severity::Deny);
        let rollout = fit::NextRollout {
            new: PodSetRef { set: &pod_set, ..stored },
            old: stored,
            adds: (!added.is_empty()).then(|| spread::wording::describe(&added)),
        };
        let (admission, warning) = rollout.judge(!is_told && !is_stuck, context);
        if let Some(warning) = warning {
            findings.retain(|finding| finding.code != Code::FitNextRollout);
            // `spread-missing` advises a restart, which would be denied or hang, so it becomes a note.
            for finding in findings.iter_mut().filter(|own| own.code == Code::SpreadMissing) {
                finding.severity = Severity::Info;
                finding.message = spread::wording::lacks(stored, &added).into();
            }
            findings.push(warning);
        }
        Some(Self { changes, admission, restarts: is_restarted_by_sync(stored, context) })
    }
}

fn is_restarted_by_sync(pod_set: PodSetRef, context: Context) -> bool {
    let policy = scrape::policy(pod_set, context).filter(|_| scrape::knows_services(context));
    policy.is_some_and(|policy| {
        Sync { pod_set, policy, context, are_jobs_new: false }.is_template_behind()
    })
}
