//! The workloads whose next rollout enforcing would change or deny.

use maud::{Markup, html};

use super::team;
use crate::cli::output::preview::{self, TITLE};
use crate::cli::output::report::Report;
use crate::objects::text::inline;

pub(super) fn section(report: &Report) -> Markup {
    let rows = preview::rows(report);
    html! {
        section #preview {
            h2 { (TITLE) }
            @if rows.is_empty() {
                p.quiet { "No workload's next rollout is known to be changed or denied." }
            } @else {
                div.card { table {
                    thead { tr { th { "Workload" } th { "Next rollout" } th { "What Plimsoll does to it" } } }
                    tbody.list {
                        @for row in &rows {
                            tr.row {
                                td { (inline(&row.judged.object.to_string())) " " (team(row.judged)) }
                                td { span.tag.(if row.is_denied { "bad" } else { "good" }) { (row.verdict()) } }
                                td { (row.changes.join("; ")) }
                            }
                        }
                    }
                } }
            }
        }
    }
}
