//! Results for CI systems: JUnit XML and SARIF 2.1.0.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde_json::{Value, json};

use super::report::{Judged, Report};
use crate::finding::{Finding, Severity};
use crate::text::printable;

fn xml(text: &str) -> String {
    let text = printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// One test case for each object, which fails if the object is denied.
pub(super) fn junit(report: &Report) -> String {
    let tests = report.results.len();
    let failures = report.count(|outcome| !outcome.is_allowed());
    let totals = format!(r#"name="plimsoll" tests="{tests}" failures="{failures}" errors="0""#);
    let mut out = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    let _ = writeln!(out, "<testsuites {totals}>\n  <testsuite {totals}>");
    for judged in &report.results {
        write_test_case(&mut out, judged);
    }
    out + "  </testsuite>\n</testsuites>\n"
}

fn write_test_case(out: &mut String, Judged { object, outcome, origin, .. }: &Judged) {
    let name = xml(&object.to_string());
    let class = xml(origin.as_ref().map_or(&object.namespace, |(file, _)| file));
    let _ = writeln!(out, r#"    <testcase name="{name}" classname="{class}">"#);
    let (denials, others): (Vec<_>, Vec<_>) =
        outcome.findings.iter().partition(|finding| finding.denies());
    if let Some(first) = denials.first() {
        let code = first.code.name();
        let headline = xml(&first.message.first_line());
        let text = listed(&denials);
        let _ =
            writeln!(out, r#"      <failure type="{code}" message="{headline}">{text}</failure>"#);
    }
    if !others.is_empty() {
        let _ = writeln!(out, "      <system-out>{}</system-out>", listed(&others));
    }
    out.push_str("    </testcase>\n");
}

fn listed(findings: &[&Finding]) -> String {
    let each = findings.iter().map(|one| format!("[{}] {}", one.code.name(), one.message));
    xml(&each.collect::<Vec<_>>().join("\n"))
}

pub(super) fn sarif(report: &Report) -> Value {
    let mut results = Vec::new();
    for judged in &report.results {
        results.extend(judged.outcome.findings.iter().map(|finding| sarif_result(judged, finding)));
    }
    let codes: BTreeSet<_> = report.findings().map(|finding| finding.code).collect();
    let rules: Vec<_> = codes.iter().map(|code| json!({"id": code})).collect();
    let driver = json!({"name": "plimsoll", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    json!({"version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": results}]})
}

fn sarif_result(judged: &Judged, finding: &Finding) -> Value {
    let object = json!({"fullyQualifiedName": judged.object.to_string(), "kind": "resource"});
    let mut location = json!({"logicalLocations": [object]});
    if let Some((file, line)) = &judged.origin {
        location["physicalLocation"] =
            json!({"artifactLocation": {"uri": uri(file)}, "region": {"startLine": line}});
    }
    let level = match finding.severity {
        Severity::Deny if finding.denies() => "error",
        Severity::Deny | Severity::Warn => "warning",
        Severity::Info => "note",
    };
    json!({
        "ruleId": finding.code,
        "level": level,
        "message": {"text": finding.message},
        "locations": [location],
    })
}

fn uri(file: &str) -> String {
    let segments = file.trim_start_matches("./").split('/').map(|segment| {
        form_urlencoded::byte_serialize(segment.as_bytes()).collect::<String>().replace('+', "%20")
    });
    segments.collect::<Vec<_>>().join("/")
}
