//! Results for people.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use serde_json::Value;

use super::preview::{self, Tally};
use super::report::{Judged, Report, full_text, is_settled};
use crate::engine::finding::{Finding, Severity};
use crate::objects::text::{inline, printable};
use crate::objects::yaml;

pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const BOLD: Style = Style::new().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
const BLUE: Style = AnsiColor::Blue.on_default();
const DIM: Style = Style::new().dimmed();

pub(super) fn render(report: &Report, with_diffs: bool) -> String {
    let mut out = String::new();
    if report.is_audit {
        for (judged, finding) in report.worst_first() {
            write_finding(&mut out, finding, judged, report);
        }
        write_preview(&mut out, report);
    } else {
        report
            .results
            .iter()
            .for_each(|judged| write_manifest(&mut out, judged, report, with_diffs));
    }
    for line in report.skipped() {
        let _ = writeln!(out, "{DIM}{line}{DIM:#}");
    }
    let _ = writeln!(out, "{BOLD}{}{BOLD:#}", report.summary());
    if let Some(tally) = Tally::of(report) {
        let _ = writeln!(out, "{BOLD}{tally}{BOLD:#}");
    }
    out
}

fn write_manifest(out: &mut String, judged: &Judged, report: &Report, with_diff: bool) {
    let mut findings: Vec<_> = judged.outcome.findings.iter().collect();
    findings.sort_by_key(|finding| finding.priority());
    for finding in findings {
        write_finding(out, finding, judged, report);
    }
    if let Some([before, after]) = judged.diff.as_ref().filter(|_| with_diff) {
        write_diff(out, before, after);
    }
    if let Some(rollout) = judged.rollout() {
        let place = judged.place().unwrap_or_default();
        let _ = writeln!(out, "{BLUE}rolls{BLUE:#} {DIM}{place}{DIM:#}\n  {rollout}\n");
    }
}

fn write_preview(out: &mut String, report: &Report) {
    let rows = preview::rows(report);
    if rows.is_empty() {
        return;
    }
    let _ = writeln!(out, "{BLUE}at the next rollout{BLUE:#} {DIM}in enforce mode{DIM:#}");
    for row in rows {
        let style = if row.is_denied { RED } else { GREEN };
        let _ = writeln!(out, "  {style}{:7}{style:#} {}", row.verdict(), row.text());
    }
    out.push('\n');
}

fn write_finding(out: &mut String, finding: &Finding, judged: &Judged, report: &Report) {
    if !report.shows(finding) {
        return;
    }
    let style = match finding.severity {
        Severity::Deny => RED,
        Severity::Warn if is_settled(finding) => DIM,
        Severity::Warn => YELLOW,
        Severity::Info if finding.code.is_mutation() => GREEN,
        Severity::Info => DIM,
    };
    let label = report.label(finding);
    let place = judged.place().map(|place| format!(" {place}")).unwrap_or_default();
    let team =
        judged.team.as_ref().map(|team| format!(" team {}", inline(team))).unwrap_or_default();
    let code = finding.code.name();
    let _ = writeln!(out, "{style}{label}{style:#} {DIM}[{code}]{place}{team}{DIM:#}");
    for line in printable(&full_text(finding)).lines() {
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
