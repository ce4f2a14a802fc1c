//! Results for people.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use serde_json::Value;

use super::report::{Judged, Report};
use crate::engine::finding::{Finding, Severity};
use crate::objects::text::printable;
use crate::objects::yaml;

pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const BOLD: Style = Style::new().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
const BLUE: Style = AnsiColor::Blue.on_default();
const DIM: Style = Style::new().dimmed();

pub(super) fn render(report: &Report, with_diffs: bool) -> String {
    let mut out = String::new();
    for judged in &report.results {
        let mut findings: Vec<_> = judged.outcome.findings.iter().collect();
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        for finding in findings {
            write_finding(&mut out, finding, judged, report);
        }
        if let Some([before, after]) = judged.diff.as_ref().filter(|_| with_diffs) {
            write_diff(&mut out, before, after);
        }
        if let Some(rollout) = judged.rollout() {
            let place = judged.place().unwrap_or_default();
            let _ = writeln!(out, "{BLUE}rolls{BLUE:#} {DIM}{place}{DIM:#}\n  {rollout}\n");
        }
    }
    for line in report.skipped() {
        let _ = writeln!(out, "{DIM}{line}{DIM:#}");
    }
    let _ = writeln!(out, "{BOLD}{}{BOLD:#}", report.summary());
    out
}

fn write_finding(out: &mut String, finding: &Finding, judged: &Judged, report: &Report) {
    let style = match finding.severity {
        Severity::Deny => RED,
        Severity::Warn => YELLOW,
        Severity::Info if finding.code.is_mutation() => GREEN,
        Severity::Info => DIM,
    };
    let label = report.label(finding);
    let place = judged.place().map(|place| format!(" {place}")).unwrap_or_default();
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
