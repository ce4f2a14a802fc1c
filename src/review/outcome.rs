//! What a review found, and what each finding's mode lets the client see of it.

use json_patch::PatchOperation;

use crate::policy::Mode;
use crate::rules::fit::Fit;
use crate::rules::{Finding, Severity};
use crate::text::{one_line, printable};

/// API servers may cut a longer warning.
const LONGEST_WARNING: usize = 255;
/// They cut all warnings once these pass 4,096 characters together.
const MOST_WARNINGS: usize = 16;

#[derive(Debug, Default)]
pub struct Outcome {
    /// From policies that enforce, and no others.
    pub patch: Vec<PatchOperation>,
    pub findings: Vec<Finding>,
    pub fit: Option<Fit>,
}

impl Outcome {
    pub fn of(finding: Finding) -> Self {
        Self { findings: vec![finding], ..Self::default() }
    }

    pub fn is_allowed(&self) -> bool {
        !self.findings.iter().any(Finding::denies)
    }

    /// Whether a denial, real or would-be, holds only if the index is current.
    pub fn rests_on_index(&self) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.severity == Severity::Deny && finding.code.rests_on_index())
    }

    /// Turns such denials into warnings.
    #[must_use]
    pub fn doubted(mut self) -> Self {
        for finding in self
            .findings
            .iter_mut()
            .filter(|f| f.severity == Severity::Deny && f.code.rests_on_index())
        {
            let headline = finding.message.lines().next().unwrap_or_default().trim_end_matches(':');
            finding.message =
                format!("Allowed, because Plimsoll's view of the cluster may be stale: {headline}");
            finding.severity = Severity::Warn;
        }
        self
    }

    pub fn denial(&self) -> Option<String> {
        let messages: Vec<_> = self
            .findings
            .iter()
            .filter(|finding| finding.denies())
            .map(|f| printable(&f.message))
            .collect();
        (!messages.is_empty()).then(|| messages.join("\n\n"))
    }

    /// One line each.
    pub fn warnings(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for Finding { severity, mode, code, message, .. } in &self.findings {
            match (mode, severity) {
                (Mode::Warn, Severity::Deny) => lines.extend(
                    format!("Plimsoll would deny this: {message}").lines().map(String::from),
                ),
                (Mode::Warn, Severity::Info) if code.is_mutation() => {
                    lines.push(format!("Plimsoll would change {message}"))
                }
                (Mode::Warn | Mode::Enforce, Severity::Warn) => lines.push(message.clone()),
                _ => {}
            }
        }
        lines.iter().take(MOST_WARNINGS).map(|line| one_line(line, LONGEST_WARNING)).collect()
    }
}
