//! SARIF 2.1.0, with what GitHub's code scanning requires beyond the schema.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::report::{Judged, Report};
use crate::cli::input::STANDARD_INPUT_NAME;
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
    let results: Value = findings.into_iter().map(|(judged, one)| result(judged, one)).collect();
    let notes =
        notes.iter().map(|note| json!({"level": "note", "message": message(&inline(note))}));
    let driver = json!({"name": "plimsoll", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    let invocation = json!({"executionSuccessful": true, "toolExecutionNotifications": notes.collect::<Value>()});
    let run = json!({"tool": {"driver": driver}, "invocations": [invocation], "results": results});
    json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]})
}

fn rule(code: Code) -> Value {
    let meaning = code.meaning();
    let first_sentence = meaning.split_inclusive(". ").next().unwrap_or_default().trim_end();
    json!({
        "id": code,
        "shortDescription": {"text": first_sentence},
        "fullDescription": {"text": meaning},
        "help": {"text": meaning, "markdown": meaning},
    })
}

fn result(judged: &Judged, finding: &Finding) -> Value {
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
    json!({
        "ruleId": finding.code,
        "level": level,
        "message": message(&finding.message.to_string()),
        "locations": [{
            "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}},
            "logicalLocations": [{"fullyQualifiedName": name, "kind": "resource"}],
        }],
        // Many objects can share a line, as all of a kustomization do.
        "partialFingerprints": {"primaryLocationLineHash": digest(&name, 8)},
    })
}

/// Even plain text can hold a link, as `[text](target)`.
fn message(text: &str) -> Value {
    let text = printable(text);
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
