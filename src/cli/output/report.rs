//! What `check` and `audit` have to print, and the words that every format shares.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::html::Overview;
use super::preview::Tally;
use crate::engine::finding::{Finding, Severity};
use crate::engine::policy::Mode;
use crate::engine::review::{Outcome, Skip, TemplateChange};
use crate::objects::meta::ObjectRef;
use crate::objects::text::{count, inline, some_of};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum FailOn {
    #[default]
    Deny,
    Warn,
}

impl FailOn {
    pub(super) fn includes(self, finding: &Finding) -> bool {
        let is_severe =
            finding.denies() || (self == Self::Warn && finding.severity >= Severity::Warn);
        is_severe && finding.accepted.is_none() && !finding.is_in_baseline
    }
}

/// Whether it needs no attention. A denial always does, since the deploy meets it all the same.
pub(super) fn is_settled(finding: &Finding) -> bool {
    finding.accepted.is_some() || (finding.is_in_baseline && finding.severity == Severity::Warn)
}

/// Its message, and why it fails nothing if it does not.
pub(super) fn full_text(finding: &Finding) -> String {
    let lines = finding.message.lines().into_iter().chain(standing(finding));
    lines.collect::<Vec<_>>().join("\n")
}

pub(super) fn standing(finding: &Finding) -> Option<String> {
    match &finding.accepted {
        Some(acceptance) => Some(inline(&acceptance.to_string())),
        None if finding.is_in_baseline && finding.severity == Severity::Deny => {
            Some("The baseline has this too.".into())
        }
        None => None,
    }
}

pub struct Judged {
    pub object: ObjectRef,
    pub outcome: Outcome,
    /// The file and line of its manifest.
    pub origin: Option<(String, usize)>,
    /// The object before and after mutation.
    pub diff: Option<[Value; 2]>,
    pub skip: Option<Skip>,
    /// For an update of a workload.
    pub change: Option<TemplateChange>,
    pub team: Option<String>,
}

pub struct Report<'a> {
    pub results: Vec<Judged>,
    /// What could not be judged.
    pub notes: Vec<String>,
    /// What could not be read, each with its place.
    pub errors: Vec<String>,
    pub skipped_files: Vec<String>,
    pub is_audit: bool,
    pub fail_on: FailOn,
    pub has_baseline: bool,
    /// Whether text for people lists the settled warnings, or only counts them.
    pub shows_accepted: bool,
    /// For an audit in HTML.
    pub overview: Option<Overview<'a>>,
}

impl Report<'_> {
    pub fn passes(&self) -> bool {
        self.errors.is_empty()
            && !self.findings().any(|(_, finding)| self.fail_on.includes(finding))
    }

    pub(super) fn findings(&self) -> impl Iterator<Item = (&Judged, &Finding)> {
        self.results.iter().flat_map(|one| one.outcome.findings.iter().map(move |it| (one, it)))
    }

    pub(super) fn worst_first(&self) -> Vec<(&Judged, &Finding)> {
        let mut all: Vec<_> = self.findings().collect();
        all.sort_by_key(|(_, finding)| (is_settled(finding), finding.priority()));
        all
    }

    pub(super) fn shows(&self, finding: &Finding) -> bool {
        self.shows_accepted || !is_settled(finding)
    }

    /// How many objects pass `test`.
    pub(super) fn count(&self, test: impl Fn(&Judged) -> bool) -> usize {
        self.results.iter().filter(|judged| test(judged)).count()
    }

    pub(super) fn label(&self, finding: &Finding) -> &'static str {
        let is_enforced = finding.mode == Mode::Enforce;
        match finding.severity {
            Severity::Deny if self.is_audit => "stuck",
            Severity::Deny if is_enforced => "denied",
            Severity::Deny => "would deny",
            Severity::Warn if finding.accepted.is_some() => "accepted",
            Severity::Warn if finding.is_in_baseline => "in baseline",
            Severity::Warn => "warning",
            Severity::Info if !finding.code.is_mutation() => "note",
            Severity::Info if is_enforced => "mutated",
            Severity::Info => "would mutate",
        }
    }

    pub(super) fn summary(&self) -> String {
        let objects = count(self.count(|judged| judged.skip.is_none()), "object");
        let is_open_warning =
            |finding: &Finding| finding.severity == Severity::Warn && !is_settled(finding);
        let warnings = count(self.count_findings(is_open_warning), "warning");
        let first = if self.is_audit {
            let stuck =
                self.count(|judged| judged.has(|finding| finding.severity == Severity::Deny));
            format!("{objects} audited: {stuck} stuck, {warnings}")
        } else {
            let denied = self.count(|judged| !judged.outcome.is_allowed());
            let mutated = self.count(|judged| !judged.outcome.patch.is_empty());
            format!("{objects} checked: {denied} denied, {mutated} mutated, {warnings}")
        };
        let is_withheld = |finding: &Finding| {
            finding.severity == Severity::Deny && !finding.denies() && !self.is_audit
        };
        let is_known =
            |finding: &Finding| finding.is_in_baseline && finding.severity >= Severity::Warn;
        let mut parts = vec![first];
        for (number, words) in [
            (self.count(|judged| judged.has(is_withheld)), "that enforce mode would deny"),
            (self.count(Judged::rolls), "would roll"),
            (self.count_findings(|finding| finding.accepted.is_some()), "accepted"),
            (self.count_findings(is_known), "in the baseline"),
            (self.errors.len(), "could not be read"),
        ] {
            parts.extend((number > 0).then(|| format!("{number} {words}")));
        }
        parts.join(", ")
    }

    fn count_findings(&self, test: impl Fn(&Finding) -> bool) -> usize {
        self.findings().filter(|(_, finding)| test(finding)).count()
    }

    /// A line for each reason, with the kinds.
    pub(super) fn skipped(&self) -> Vec<String> {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for Judged { skip, object, .. } in &self.results {
            skip.iter().for_each(|skip| by_reason.entry(*skip).or_default().push(&object.kind));
        }
        let each = by_reason.into_iter().map(|(skip, kinds)| {
            let objects = count(kinds.len(), "object");
            let kinds = some_of(kinds.into_iter().collect::<BTreeSet<_>>(), 6);
            inline(&format!("{objects} skipped, because {}: {kinds}", skip.reason()))
        });
        each.collect()
    }

    pub(super) fn to_json(&self) -> Value {
        let results: Vec<_> = self.results.iter().map(Judged::to_json).collect();
        let mut report = json!({"results": results, "notes": self.notes});
        for (key, list) in [("errors", &self.errors), ("skippedFiles", &self.skipped_files)] {
            if !list.is_empty() {
                report[key] = json!(list);
            }
        }
        if let Some(tally) = Tally::of(self) {
            report["preview"] = json!(tally);
        }
        report
    }
}

impl Judged {
    pub fn new(object: ObjectRef, outcome: Outcome) -> Self {
        Self { object, outcome, origin: None, diff: None, skip: None, change: None, team: None }
    }

    pub(super) fn has(&self, test: impl Fn(&Finding) -> bool) -> bool {
        self.outcome.findings.iter().any(test)
    }

    fn rolls(&self) -> bool {
        self.change.as_ref().is_some_and(|change| change.rolls)
    }

    /// `file:line`
    pub(super) fn place(&self) -> Option<String> {
        self.origin.as_ref().map(|(file, line)| inline(&format!("{file}:{line}")))
    }

    /// What an update that replaces the pods changes.
    pub(super) fn rollout(&self) -> Option<String> {
        let why = match self.change.as_ref().filter(|change| change.rolls)?.fields.as_slice() {
            [] => "as its rollout resumes".into(),
            fields => format!("for a change to {}", some_of(fields, 3)),
        };
        Some(inline(&format!("{} would replace its pods, {why}", self.object)))
    }

    fn to_json(&self) -> Value {
        let mut result = json!(self.object);
        result["allowed"] = self.outcome.is_allowed().into();
        if let Some(skip) = self.skip {
            result["skipped"] = skip.reason().into();
        }
        result["patch"] = json!(self.outcome.patch);
        if let Some(fit) = self.outcome.fit {
            result["fit"] = json!(fit);
        }
        if let Some(TemplateChange { fields, rolls }) = &self.change {
            result["rolls"] = (*rolls).into();
            result["templateChanges"] = fields.iter().map(ToString::to_string).collect();
        }
        if let Some(team) = &self.team {
            result["team"] = json!(team);
        }
        if let Some(preview) = &self.outcome.preview {
            result["nextRollout"] = json!(preview);
        }
        let findings = self.outcome.findings.iter().map(|finding| {
            let mut fields = json!(finding);
            fields["key"] = finding.key(&self.object).to_string().into();
            fields
        });
        result["findings"] = findings.collect();
        if let Some((file, line)) = &self.origin {
            result["source"] = json!({"file": file, "line": line});
        }
        result
    }
}
