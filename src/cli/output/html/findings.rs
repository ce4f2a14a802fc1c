//! The findings by namespace, each with its fixes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};

use super::tally;
use crate::cli::output::report::{Judged, Report};
use crate::engine::finding::{Finding, Fixes, Severity};
use crate::objects::text::inline;

/// With more namespaces than this, each starts folded.
const MOST_UNFOLDED: usize = 8;

type Found<'a> = Vec<(&'a Judged, &'a Finding)>;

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

fn counts(found: &Found) -> [usize; 3] {
    [Severity::Deny, Severity::Warn, Severity::Info]
        .map(|severity| found.iter().filter(|(_, finding)| finding.severity == severity).count())
}

fn namespace(name: &str, found: &Found, is_unfolded: bool, report: &Report) -> Markup {
    let [denials, warnings, notes] = counts(found);
    html! {
        details.group open[is_unfolded] {
            summary {
                b.name { @if name.is_empty() { "Cluster-wide" } @else { (inline(name)) } } " "
                (tally("bad", denials, if report.is_audit { "stuck" } else { "denied" }))
                (tally("doubtful", warnings, if warnings == 1 { "warning" } else { "warnings" }))
                (tally("plain", notes, if notes == 1 { "note" } else { "notes" }))
            }
            div.list { @for (judged, one) in found { (finding(judged, one, report)) } }
        }
    }
}

fn finding(judged: &Judged, finding: &Finding, report: &Report) -> Markup {
    let message = &finding.message;
    let tone = match finding.severity {
        Severity::Deny => "bad",
        Severity::Warn => "doubtful",
        Severity::Info => "plain",
    };
    let explanation = as_text(message.explanation());
    html! {
        article.row {
            p { span.tag.(tone) { (report.label(finding)) } " " (inline(&message.headline)) }
            @if !explanation.is_empty() { pre { (explanation) } }
            (fixes(&message.fixes))
            p.quiet {
                code { (finding.code.name()) } " "
                @if let Some(place) = judged.place() { code { (place) } " " }
                @for (position, part) in finding.code.meaning().split('`').enumerate() {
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
