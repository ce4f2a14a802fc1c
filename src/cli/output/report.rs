//! What `check` and `audit` have to print, and the words that every format shares.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::html::Overview;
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
        finding.denies() || (self == Self::Warn && finding.severity >= Severity::Warn)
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
}

pub struct Report<'a> {
    pub results: Vec<Judged>,
    /// What could not be judged.
    pub notes: Vec<String>,
    pub is_audit: bool,
    pub fail_on: FailOn,
    /// For an audit in HTML.
    pub overview: Option<Overview<'a>>,
}

impl Report<'_> {
    pub fn passes(&self) -> bool {
        !self.findings().any(|(_, finding)| self.fail_on.includes(finding))
    }

    pub(super) fn findings(&self) -> impl Iterator<Item = (&Judged, &Finding)> {
        self.results.iter().flat_map(|one| one.outcome.findings.iter().map(move |it| (one, it)))
    }

    pub(super) fn worst_first(&self) -> Vec<(&Judged, &Finding)> {
        let mut all: Vec<_> = self.findings().collect();
        all.sort_by_key(|(_, finding)| Reverse(finding.severity));
        all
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
            Severity::Warn => "warning",
            Severity::Info if !finding.code.is_mutation() => "note",
            Severity::Info if is_enforced => "mutated",
            Severity::Info => "would mutate",
        }
    }

    pub(super) fn summary(&self) -> String {
        let objects = count(self.count(|one| one.skip.is_none()), "object");
        let warnings = self.findings().filter(|(_, one)| one.severity == Severity::Warn).count();
        let warnings = count(warnings, "warning");
        if self.is_audit {
            let stuck = self.count(|one| one.has(|finding| finding.severity == Severity::Deny));
            return format!("{objects} audited: {stuck} stuck, {warnings}");
        }
        let denied = self.count(|one| !one.outcome.is_allowed());
        let mutated = self.count(|one| !one.outcome.patch.is_empty());
        let mut parts =
            vec![format!("{objects} checked: {denied} denied, {mutated} mutated, {warnings}")];
        let is_withheld = |one: &Finding| one.severity == Severity::Deny && !one.denies();
        for (number, words) in [
            (self.count(|one| one.has(is_withheld)), "that enforce mode would deny"),
            (self.count(Judged::rolls), "would roll"),
        ] {
            parts.extend((number > 0).then(|| format!("{number} {words}")));
        }
        parts.join(", ")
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
        json!({"results": results, "notes": self.notes})
    }
}

impl Judged {
    pub fn new(object: ObjectRef, outcome: Outcome) -> Self {
        Self { object, outcome, origin: None, diff: None, skip: None, change: None }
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
        result["findings"] = json!(self.outcome.findings);
        if let Some((file, line)) = &self.origin {
            result["source"] = json!({"file": file, "line": line});
        }
        result
    }
}
