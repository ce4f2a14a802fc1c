//! The findings by namespace, each with its fixes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};

use super::{tally, team};
use crate::cli::output::report::{Judged, Report, is_settled, standing};
use crate::engine::finding::{Finding, Fixes, Priority, Severity};
use crate::objects::text::inline;

/// With more namespaces than this, each starts folded.
const MOST_UNFOLDED: usize = 8;

pub(super) type Found<'a> = Vec<(&'a Judged, &'a Finding)>;

pub(super) fn section(report: &Report) -> Markup {
    let mut by_namespace = BTreeMap::<&str, Found>::new();
    for (judged, finding) in report.worst_first() {
        by_namespace.entry(&judged.object.namespace).or_default().push((judged, finding));
    }
    let mut namespaces: Vec<_> = by_namespace.into_iter().collect();
    namespaces.sort_by_cached_key(|(_, found)| Reverse(counts(found)));
    let is_unfolded = namespaces.len() <= MOST_UNFOLDED;
    html! {
        section #findings {
            h2 { "Findings by namespace" }
            @if namespaces.is_empty() { p.quiet { "Nothing was found." } }
            div.groups {
                @for (name, found) in &namespaces { (namespace(name, found, is_unfolded, report)) }
            }
        }
    }
}

/// In the order in which groups are ranked.
pub(super) fn counts(found: &Found) -> [usize; 5] {
    let order = [
        Priority::Denial,
        Priority::Blockage,
        Priority::Warning,
        Priority::Note,
        Priority::Accepted,
    ];
    let place =
        |finding| if is_settled(finding) { Priority::Accepted } else { Finding::priority(finding) };
    order.map(|priority| found.iter().filter(|(_, finding)| place(finding) == priority).count())
}

pub(super) fn tallies(found: &Found, report: &Report) -> Markup {
    let [denials, blockages, others, notes, settled] = counts(found);
    let warnings = blockages + others;
    html! {
        (tally("bad", denials, if report.is_audit { "stuck" } else { "denied" }))
        (tally("doubtful", warnings, if warnings == 1 { "warning" } else { "warnings" }))
        (tally("plain", notes, if notes == 1 { "note" } else { "notes" }))
        (tally("plain", settled, if report.has_baseline { "accepted or in baseline" } else { "accepted" }))
    }
}

fn namespace(name: &str, found: &Found, is_unfolded: bool, report: &Report) -> Markup {
    html! {
        details.group open[is_unfolded] {
            summary {
                b.name { @if name.is_empty() { "Cluster-wide" } @else { (inline(name)) } } " "
                (tallies(found, report))
            }
            div.list { @for (judged, one) in found { (finding(judged, one, report)) } }
        }
    }
}

fn finding(judged: &Judged, finding: &Finding, report: &Report) -> Markup {
    let message = &finding.message;
    let tone = match finding.severity {
        Severity::Deny => "bad",
        Severity::Warn if !is_settled(finding) => "doubtful",
        Severity::Warn | Severity::Info => "plain",
    };
    let explanation = as_text(message.explanation());
    html! {
        article.row {
            p {
                span.tag.(tone) { (report.label(finding)) } " "
                @if finding.priority() == Priority::Blockage && !is_settled(finding) {
                    span.tag.bad { "blocks a deploy or a drain" } " "
                }
                (team(judged))
                (inline(&message.headline))
            }
            @if !explanation.is_empty() { pre { (explanation) } }
            (fixes(&message.fixes))
            @if let Some(standing) = standing(finding) { p.standing { (standing) } }
            p.quiet {
                code { (finding.code.name()) } " "
                @if let Some(place) = judged.place() { code { (place) } " " }
                @for (position, part) in finding.code.entry().text().split('`').enumerate() {
                    @if position % 2 == 0 { (part) } @else { code { (part) } }
                }
            }
        }
    }
}

fn fixes(fixes: &Fixes) -> Markup {
    html! {
        @match fixes {
            Fixes::AnyOf(changes) if !changes.is_empty() => div.fixes {
                @if changes.len() == 1 { "This would pass:" } @else { "Any one of these would pass:" }
                ul { @for change in changes { li { (inline(change)) } } }
            },
            Fixes::Steps(_) => pre.fixes { (as_text(fixes.lines().into_iter())) },
            Fixes::AnyOf(_) | Fixes::None => {},
        }
    }
}

fn as_text(lines: impl Iterator<Item = String>) -> String {
    lines.map(|line| inline(&line)).collect::<Vec<_>>().join("\n")
}
