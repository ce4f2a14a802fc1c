//! Results for people.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use serde_json::Value;

use super::report::{Judged, Report};
use crate::finding::{Finding, Severity};
use crate::policy::Mode;
use crate::text::{count, printable};
use crate::yaml;

pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const BOLD: Style = Style::new().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
const DIM: Style = Style::new().dimmed();

pub(super) fn render(report: &Report, with_diffs: bool) -> String {
    let mut out = String::new();
    for judged in &report.results {
        let mut findings: Vec<_> = judged.outcome.findings.iter().collect();
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        for finding in findings {
            write_finding(&mut out, finding, judged, report.is_audit);
        }
        if let Some([before, after]) = judged.diff.as_ref().filter(|_| with_diffs) {
            write_diff(&mut out, before, after);
        }
    }
    let _ = writeln!(out, "{BOLD}{}{BOLD:#}", summary(report));
    out
}

fn write_finding(out: &mut String, finding: &Finding, judged: &Judged, is_audit: bool) {
    let is_enforced = finding.mode == Mode::Enforce;
    let (style, label) = match finding.severity {
        Severity::Deny if is_audit => (RED, "stuck"),
        Severity::Deny => (RED, if is_enforced { "denied" } else { "would deny" }),
        Severity::Warn => (YELLOW, "warning"),
        Severity::Info if finding.code.is_mutation() => {
            (GREEN, if is_enforced { "mutated" } else { "would mutate" })
        }
        Severity::Info => (DIM, "note"),
    };
    let place = judged
        .origin
        .as_ref()
        .map(|(file, line)| format!(" {}:{line}", printable(file)))
        .unwrap_or_default();
    let _ = writeln!(out, "{style}{label}{style:#} {DIM}[{}]{place}{DIM:#}", finding.code.name());
    for line in printable(&finding.message.to_string()).lines() {
        let _ = writeln!(out, "  {line}");
    }
    out.push('\n');
}

fn write_diff(out: &mut String, before: &Value, after: &Value) {
    let (before, after) = (yaml::to_string(before), yaml::to_string(after));
    let diff = similar::TextDiff::configure()
        .timeout(std::time::Duration::from_secs(1))
        .diff_lines(&before, &after);
    for line in diff.unified_diff().context_radius(1).to_string().lines() {
        let (style, line) = match line.as_bytes().first() {
            Some(b'+') => (GREEN, line),
            Some(b'-') => (RED, line),
            Some(b'@') => (DIM, " ..."),
            _ => (DIM, line),
        };
        let _ = writeln!(out, "  {style}{}{style:#}", printable(line));
    }
    out.push('\n');
}

fn summary(report: &Report) -> String {
    let objects = count(report.results.len(), "object");
    let warnings = report.findings().filter(|finding| finding.severity == Severity::Warn).count();
    let warnings = count(warnings, "warning");
    if report.is_audit {
        let stuck = report.count(|outcome| {
            outcome.findings.iter().any(|finding| finding.severity == Severity::Deny)
        });
        return format!("{objects} audited: {stuck} stuck, {warnings}");
    }
    let denied = report.count(|outcome| !outcome.is_allowed());
    let mutated = report.count(|outcome| !outcome.patch.is_empty());
    let summary = format!("{objects} checked: {denied} denied, {mutated} mutated, {warnings}");
    match report.count(|outcome| outcome.findings.iter().any(is_would_be_denial)) {
        0 => summary,
        number => format!("{summary}, {number} that enforce mode would deny"),
    }
}

fn is_would_be_denial(finding: &Finding) -> bool {
    finding.severity == Severity::Deny && finding.mode != Mode::Enforce
}
