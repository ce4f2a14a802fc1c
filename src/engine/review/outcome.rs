//! What a review found, and what each finding's mode lets the client see of it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use json_patch::PatchOperation;

use super::preview::Preview;
use crate::engine::finding::{Code, Finding, Message, Severity};
use crate::engine::policy::{Mode, Policies};
use crate::engine::rules::fit::Fit;
use crate::engine::rules::installer::resets::{Resets, Sighting};
use crate::model::cluster::Arrival;
use crate::objects::FieldError;
use crate::objects::meta::ObjectRef;
use crate::objects::text::{one_line, printable};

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
    /// The patch would restart pods, if the index has missed some.
    pub is_provisional: bool,
    /// The pods that are to come if the request is admitted.
    pub arrival: Option<Arc<Arrival>>,
    /// What it then means for the record of hand edits.
    pub sighting: Option<Box<Sighting>>,
    /// In an audit, for a workload that can roll.
    pub preview: Option<Box<Preview>>,
}

impl Outcome {
    pub fn of(finding: Finding) -> Self {
        Self { findings: vec![finding], ..Self::default() }
    }

    #[must_use]
    pub(super) fn and(mut self, resets: Resets) -> Self {
        self.findings.extend(resets.findings);
        Self { sighting: resets.sighting.map(Box::new), ..self }
    }

    /// Allows, with a warning that says `why`.
    pub fn unreviewed(subject: &ObjectRef, code: Code, why: &str, policies: &Policies) -> Self {
        let message = format!("{subject} was not reviewed, because {why}");
        Self::of(Finding::general(policies.settings.cap, Severity::Warn, code, message))
    }

    pub(super) fn unreadable(subject: &ObjectRef, error: &FieldError, policies: &Policies) -> Self {
        let why = format!("it could not be read: {error}");
        Self::unreviewed(subject, Code::Unreadable, &why, policies)
    }

    pub fn is_allowed(&self) -> bool {
        !self.findings.iter().any(Finding::denies)
    }

    /// Whether a denial, real or would-be, or the patch holds only if the index is current.
    pub fn rests_on_index(&self) -> bool {
        (self.is_provisional && !self.patch.is_empty())
            || self.findings.iter().any(Finding::rests_on_index)
    }

    /// Turns such denials into warnings, and drops such a patch.
    #[must_use]
    pub fn doubted(mut self) -> Self {
        if self.is_provisional {
            return Self::default();
        }
        for finding in self.findings.iter_mut().filter(|finding| finding.rests_on_index()) {
            let headline = &finding.message.headline;
            finding.message =
                format!("Allowed, because Plimsoll's view of the cluster may be stale: {headline}")
                    .into();
            (finding.severity, finding.for_sender) = (Severity::Warn, None);
        }
        self
    }

    pub fn denial(&self) -> Option<String> {
        if self.is_allowed() {
            return None;
        }
        let denials = self.findings.iter().filter(|finding| finding.denies());
        let messages: Vec<_> =
            denials.map(|finding| finding.message_for_sender().to_string()).collect();
        Some(printable(&messages.join("\n\n")).into_owned())
    }

    /// One line each.
    pub fn warnings(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for finding @ Finding { severity, mode, code, .. } in &self.findings {
            let message = finding.message_for_sender();
            match (mode, severity) {
                _ if finding.accepted.is_some() => {}
                (Mode::Warn, Severity::Deny) => {
                    let headline = format!("Plimsoll would deny this: {}", message.headline);
                    lines.extend(Message { headline, ..message.clone() }.lines());
                }
                (Mode::Warn, Severity::Info) if code.is_mutation() => {
                    lines.push(format!("Plimsoll would change {message}"));
                }
                (Mode::Warn | Mode::Enforce, Severity::Warn) if code.is_about_targets() => {
                    lines.extend(message.lines());
                }
                (Mode::Warn | Mode::Enforce, Severity::Warn)
                    if !finding.release.is_empty()
                        || matches!(code, Code::FitRolloutMayHang | Code::FitLimitsTightened) =>
                {
                    // The fix gets a line of its own only if it would be cut off.
                    let whole = message.lines().join(" ");
                    lines.extend(if whole.len() > LONGEST_WARNING {
                        message.lines()
                    } else {
                        vec![whole]
                    });
                }
                (Mode::Warn | Mode::Enforce, Severity::Warn) => lines.push(message.to_string()),
                _ => {}
            }
        }
        lines.iter().take(MOST_WARNINGS).map(|line| one_line(line, LONGEST_WARNING)).collect()
    }
}

/// What is found with each of two objects is kept for the first, and accepted if either accepts it.
pub(super) fn drop_echoes<'a>(outcomes: impl Iterator<Item = &'a mut Outcome>) {
    let outcomes: Vec<_> = outcomes.collect();
    let shared = outcomes.iter().flat_map(|outcome| &outcome.findings);
    let mut accepted: HashMap<_, _> = shared
        .filter(|found| found.object.is_some())
        .filter_map(|found| found.accepted.clone().map(|acceptance| (found.key(""), acceptance)))
        .collect();
    let mut said = HashSet::new();
    for outcome in outcomes {
        outcome.findings.retain_mut(|found| {
            if found.object.is_none() {
                return true;
            }
            let key = found.key("");
            found.accepted = accepted.remove(&key);
            said.insert(key)
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn denial(code: Code, mode: Mode) -> Outcome {
        let message = Message { causes: vec!["a cause".into()], ..String::from("No").into() };
        Outcome::of(Finding::general(mode, Severity::Deny, code, message))
    }

    #[test]
    fn the_mode_decides_what_the_client_sees_of_a_denial() {
        for (mode, refusal, warnings) in [
            (Mode::Enforce, Some("No:\n  a cause"), &[][..]),
            (Mode::Warn, None, &["Plimsoll would deny this: No:", "a cause"]),
            (Mode::Audit, None, &[]),
        ] {
            let outcome = denial(Code::FitQuota, mode);
            assert_eq!(outcome.denial().as_deref(), refusal, "{mode}");
            assert_eq!(outcome.warnings(), warnings, "{mode}");
        }
    }

    #[test]
    fn an_echo_is_known_by_its_key_whatever_its_words() {
        let mut outcomes =
            [("a", "room for 3"), ("a", "room for 4"), ("b", "room for 3")].map(|(hpa, words)| {
                let found = Finding::general(
                    Mode::Warn,
                    Severity::Warn,
                    Code::HpaDoesNotFit,
                    words.to_owned(),
                );
                Outcome::of(found.about(ObjectRef::new("", "Hpa", "", hpa), "maxReplicas"))
            });
        drop_echoes(outcomes.iter_mut());
        assert_eq!(outcomes.map(|outcome| outcome.findings.len()), [1, 0, 1]);
    }

    #[test]
    fn a_stale_index_lifts_only_the_denials_that_rest_on_it() {
        for (code, is_lifted) in [
            (Code::FitUnschedulable, true),
            (Code::InstallerReset, true),
            (Code::InstallerFragment, false),
            (Code::PolicyInvalid, false),
        ] {
            assert_eq!(denial(code, Mode::Enforce).doubted().is_allowed(), is_lifted, "{code:?}");
        }
        let warnings = denial(Code::FitQuota, Mode::Enforce).doubted().warnings();
        assert_eq!(warnings, ["Allowed, because Plimsoll's view of the cluster may be stale: No"]);
    }
}
