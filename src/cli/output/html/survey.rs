//! The what-if grid.

use maud::{Markup, html};

use super::tally;
use crate::cli::failure::Failure;
use crate::cli::output::survey::{SurveyRow, style_and_name};
use crate::model::scheduling::simulate::Verdict;
use crate::objects::text::inline;

pub(super) fn section(survey: Result<&[SurveyRow], &Failure>) -> Markup {
    html! {
        section #what-if {
            h2 { "What if a node is drained, or a zone is lost" }
            @match survey {
                Ok(rows) => (grid(rows)),
                Err(failure) => p.quiet { "Not simulated: " (inline(&failure.to_string())) "." },
            }
        }
    }
}

fn grid(rows: &[SurveyRow]) -> Markup {
    let number = |verdict| rows.iter().filter(|row| row.verdict == verdict).count();
    html! {
        p {
            (tally("bad", rows.iter().filter(|row| row.has_outage).count(), "with an outage"))
            (tally("bad", number(Verdict::Fails), "failing"))
            (tally("doubtful", number(Verdict::Unsure), "unsure"))
            (tally("good", number(Verdict::Safe), "safe"))
        }
        p.quiet {
            "A workload is down if it has no Ready pod at some moment, and degraded if some stay Ready. "
            "Pods are those that must move. A stuck one is not evicted or finds no node, and nothing "
            "replaces a lost one. For causes and fixes: " code { "plimsoll what-if drain NODE" }
        }
        div.card {
            table.grid {
                thead { tr { @for title in ["Scenario", "Impact", "Pods", "Stuck", "Lost", "Verdict"] { th { (title) } } } }
                tbody.list { @for row in rows { (scenario(row)) } }
            }
        }
    }
}

fn scenario(row: &SurveyRow) -> Markup {
    let SurveyRow { title, pods, stuck, lost, verdict, summary, has_outage, .. } = row;
    let tone = match verdict {
        Verdict::Fails => "bad",
        Verdict::Unsure => "doubtful",
        Verdict::Safe => "good",
    };
    html! {
        tr.row {
            td { (inline(title)) " " }
            td { span.tag[*has_outage].bad[*has_outage] { (row.impact_name()) } " " }
            td { (pods) } td { (stuck) } td { (lost) }
            td { " " span.tag.(tone) { (style_and_name(*verdict).1) } " " (inline(summary)) }
        }
    }
}
