//! SARIF 2.1.0, with what GitHub's code scanning requires beyond the schema.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::report::{Judged, Report};
use crate::cli::input::STANDARD_INPUT_NAME;
use crate::engine::code::Acceptance;
use crate::engine::finding::{Code, Finding, Severity};
use crate::objects::meta::ObjectRef;
use crate::objects::redact::digest;
use crate::objects::text::{count, inline, printable};

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
/// GitHub refuses a run with more.
const MOST_RESULTS: usize = 25_000;

pub(super) fn render(report: &Report) -> Value {
    let mut findings = report.worst_first();
    let mut notes = [report.notes.clone(), report.skipped()].concat();
    if let more @ 1.. = findings.len().saturating_sub(MOST_RESULTS) {
        notes.push(format!("{} left out: -o json has all", count(more, "milder finding")));
        findings.truncate(MOST_RESULTS);
    }
    let codes: BTreeSet<_> = findings.iter().map(|(_, finding)| finding.code).collect();
    let rules: Value = codes.into_iter().map(rule).collect();
    let results = findings.into_iter().map(|(judged, finding)| result(judged, finding, report));
    let results: Value = results.collect();
    let notice = |level, text: &String| json!({"level": level, "message": message(&inline(text))});
    let errors = report.errors.iter().map(|error| notice("error", error));
    let notices: Value = errors.chain(notes.iter().map(|note| notice("note", note))).collect();
    let driver = json!({"name": "plimsoll", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    let invocation = json!({"executionSuccessful": report.errors.is_empty(), "toolExecutionNotifications": notices});
    let run = json!({"tool": {"driver": driver}, "invocations": [invocation], "results": results});
    json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]})
}

fn rule(code: Code) -> Value {
    let entry = code.entry();
    let text = without_placeholders(&entry.text());
    json!({
        "id": code,
        "shortDescription": {"text": without_placeholders(entry.meaning)},
        "fullDescription": {"text": text},
        "help": {"text": text, "markdown": text},
    })
}

fn result(judged: &Judged, finding: &Finding, report: &Report) -> Value {
    let name = inline(&judged.object.to_string());
    let (uri, line) = match &judged.origin {
        Some((file, line)) => (file_uri(file), *line),
        None => (object_uri(&judged.object), 1),
    };
    let level = match finding.severity {
        Severity::Deny if finding.denies() => "error",
        Severity::Deny | Severity::Warn => "warning",
        Severity::Info => "note",
    };
    let mut result = json!({
        "ruleId": finding.code,
        "level": level,
        "message": message(&finding.message.to_string()),
        "locations": [{
            "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}},
            "logicalLocations": [{"fullyQualifiedName": name, "kind": "resource"}],
        }],
        // Many objects can share a line, as all of a kustomization do.
        "partialFingerprints": {"primaryLocationLineHash": digest(&name, 8)},
    });
    // A run has suppressions on all of its results, or on none.
    result["suppressions"] = finding.accepted.iter().map(|own| suppression(own)).collect();
    if report.has_baseline {
        result["baselineState"] = if finding.is_in_baseline { "unchanged" } else { "new" }.into();
    }
    if let Some(team) = &judged.team {
        result["properties"] = json!({"team": team});
    }
    result
}

fn suppression(acceptance: &Acceptance) -> Value {
    let kind = if acceptance.policy.is_some() { "external" } else { "inSource" };
    json!({"kind": kind, "status": "accepted", "justification": inline(&acceptance.to_string())})
}

/// SARIF reads `{0}` as the place of an argument.
fn without_placeholders(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

/// Even plain text can hold a link, as `[text](target)`.
fn message(text: &str) -> Value {
    let text = without_placeholders(&printable(text));
    if text.contains("](") {
        return json!({"text": text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]")});
    }
    json!({"text": text})
}

/// Relative to the working folder where it can be, which in CI is the repository.
fn file_uri(file: &str) -> String {
    if file == STANDARD_INPUT_NAME {
        return "stdin".into();
    }
    let here = std::env::current_dir().unwrap_or_default();
    let path = Path::new(file).strip_prefix(here).unwrap_or(Path::new(file));
    let parts = path.iter().map(|part| part.to_string_lossy());
    let uri = joined(parts.filter(|part| !matches!(&**part, "." | "/" | "\\")));
    if path.is_absolute() { format!("file:///{uri}") } else { uri }
}

/// What is audited has no file, so it gets a path that stays the same from run to run.
fn object_uri(ObjectRef { kind, namespace, name, .. }: &ObjectRef) -> String {
    joined(["cluster", namespace, kind, name].into_iter().filter(|part| !part.is_empty()))
}

fn joined(segments: impl Iterator<Item = impl AsRef<str>>) -> String {
    let encoded = segments.map(|segment| {
        let encoded: String =
            form_urlencoded::byte_serialize(segment.as_ref().as_bytes()).collect();
        encoded.replace('+', "%20")
    });
    encoded.collect::<Vec<_>>().join("/")
}
