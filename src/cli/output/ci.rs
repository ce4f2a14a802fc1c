//! Results for CI systems: JUnit XML and SARIF 2.1.0.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde_json::{Value, json};

use super::{Judged, Report};
use crate::finding::{Finding, Severity};
use crate::text::printable;

fn xml(text: &str) -> String {
    let text = printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// One test case for each object, which fails if the object is denied.
pub(super) fn junit(report: &Report) -> String {
    let (tests, failures) = (
        report.results.len(),
        report.results.iter().filter(|judged| !judged.outcome.is_allowed()).count(),
    );
    let totals = format!(r#"name="plimsoll" tests="{tests}" failures="{failures}" errors="0""#);
    let mut out = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  <testsuite {totals}>\n"
    );
    for Judged { object, outcome, origin, .. } in &report.results {
        let class = origin.as_ref().map_or(&object.namespace, |(file, _)| file);
        let _ = writeln!(
            out,
            r#"    <testcase name="{}" classname="{}">"#,
            xml(&object.to_string()),
            xml(class)
        );
        let (denials, others): (Vec<_>, Vec<_>) =
            outcome.findings.iter().partition(|finding| finding.denies());
        let text = |findings: &[&Finding]| {
            xml(&findings
                .iter()
                .map(|f| format!("[{}] {}", f.code.name(), f.message))
                .collect::<Vec<_>>()
                .join("\n"))
        };
        if let Some(first) = denials.first() {
            let headline = xml(&first.message.first_line());
            let _ = writeln!(
                out,
                r#"      <failure type="{}" message="{headline}">{}</failure>"#,
                first.code.name(),
                text(&denials)
            );
        }
        if !others.is_empty() {
            let _ = writeln!(out, "      <system-out>{}</system-out>", text(&others));
        }
        out.push_str("    </testcase>\n");
    }
    out + "  </testsuite>\n</testsuites>\n"
}

pub(super) fn sarif(report: &Report) -> Value {
    let all = || {
        report
            .results
            .iter()
            .flat_map(|judged| judged.outcome.findings.iter().map(move |finding| (judged, finding)))
    };
    let codes: BTreeSet<_> = all().map(|(_, finding)| finding.code).collect();
    let results = all().map(|(judged, finding)| {
        let mut location =
            json!({"logicalLocations": [{"fullyQualifiedName": judged.object.to_string(), "kind": "resource"}]});
        if let Some((file, line)) = &judged.origin {
            location["physicalLocation"] =
                json!({"artifactLocation": {"uri": uri(file)}, "region": {"startLine": line}});
        }
        let level = match finding.severity {
            _ if finding.denies() => "error",
            Severity::Deny | Severity::Warn => "warning",
            Severity::Info => "note",
        };
        json!({"ruleId": finding.code, "level": level, "message": {"text": finding.message}, "locations": [location]})
    });
    let rules: Vec<_> = codes.iter().map(|code| json!({"id": code})).collect();
    let driver = json!({"name": "plimsoll", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    json!({"version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": results.collect::<Vec<_>>()}]})
}

fn uri(file: &str) -> String {
    let segment = |segment: &str| {
        form_urlencoded::byte_serialize(segment.as_bytes()).collect::<String>().replace('+', "%20")
    };
    file.trim_start_matches("./").split('/').map(segment).collect::<Vec<_>>().join("/")
}
