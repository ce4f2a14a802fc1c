//! How many findings each team has.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};

use super::findings::{Found, counts, tallies};
use crate::cli::output::report::Report;
use crate::objects::text::inline;

pub(super) fn has_any(report: &Report) -> bool {
    report.findings().any(|(judged, _)| judged.team.is_some())
}

pub(super) fn section(report: &Report) -> Markup {
    let mut by_team = BTreeMap::<_, Found>::new();
    for (judged, finding) in report.findings() {
        by_team.entry(judged.team.as_deref()).or_default().push((judged, finding));
    }
    let mut teams: Vec<_> = by_team.into_iter().collect();
    teams.sort_by_cached_key(|(_, found)| Reverse(counts(found)));
    html! {
        section #teams {
            h2 { "Findings by team" }
            div.card { table {
                tbody.list {
                    @for (team, found) in &teams {
                        tr.row {
                            th scope="row" { @if let Some(team) = team { "team:" (inline(team)) } @else { "No team" } }
                            td { (tallies(found, report)) }
                        }
                    }
                }
            } }
        }
    }
}
