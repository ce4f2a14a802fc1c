//! JUnit XML: one test case for each object, which is skipped if no rule judged it.

use std::fmt::Write;

use super::report::{FailOn, Judged, Report, full_text};
use crate::engine::finding::Finding;
use crate::objects::text::{inline, printable};

fn xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn attribute(text: &str) -> String {
    xml(&inline(text))
}

pub(super) fn render(report: &Report) -> String {
    let errors = report.errors.len();
    let tests = report.results.len() + errors;
    let failures = report.count(|one| one.has(|finding| report.fail_on.includes(finding)));
    let skipped = report.count(|one| one.skip.is_some());
    let totals = format!(
        r#"name="plimsoll" tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}""#
    );
    let mut out = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    let _ = writeln!(out, "<testsuites {totals}>\n  <testsuite {totals}>");
    for judged in &report.results {
        write_test_case(&mut out, judged, report.fail_on);
    }
    for error in report.errors.iter().map(|error| attribute(error)) {
        let _ = writeln!(out, r#"    <testcase name="{error}" classname="input">"#);
        let _ = writeln!(out, "      <error message=\"{error}\"/>\n    </testcase>");
    }
    out + "  </testsuite>\n</testsuites>\n"
}

fn write_test_case(out: &mut String, judged: &Judged, fail_on: FailOn) {
    let Judged { object, outcome, origin, skip, .. } = judged;
    let name = attribute(&object.to_string());
    let class = attribute(origin.as_ref().map_or(&object.namespace, |(file, _)| file));
    let _ = writeln!(out, r#"    <testcase name="{name}" classname="{class}">"#);
    if let Some(skip) = skip {
        let _ = writeln!(out, r#"      <skipped message="{}"/>"#, skip.reason());
    }
    let (failures, others): (Vec<_>, Vec<_>) =
        outcome.findings.iter().partition(|finding| fail_on.includes(finding));
    if let Some(worst) = failures.iter().rev().max_by_key(|finding| finding.severity) {
        let code = worst.code.name();
        let headline = attribute(&worst.message.first_line());
        let text = listed(failures.iter().copied().map(line));
        let _ =
            writeln!(out, r#"      <failure type="{code}" message="{headline}">{text}</failure>"#);
    }
    let rest = listed(others.into_iter().map(line).chain(judged.rollout()));
    if !rest.is_empty() {
        let _ = writeln!(out, "      <system-out>{rest}</system-out>");
    }
    out.push_str("    </testcase>\n");
}

fn line(finding: &Finding) -> String {
    format!("[{}] {}", finding.code.name(), full_text(finding))
}

fn listed(lines: impl Iterator<Item = String>) -> String {
    xml(&printable(&lines.collect::<Vec<_>>().join("\n")))
}
