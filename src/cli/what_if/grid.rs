//! A survey, with one row for each scenario.

use std::fmt::Write;

use super::report::Scenario;
use crate::cli::output::{BOLD, Row, SurveyRow, aligned, style_and_name};
use crate::engine::rules::disruption::wording::answers;
use crate::model::scheduling::simulate::Verdict;
use crate::objects::text::count;

const MOST_ROWS: usize = 30;

pub fn rows(scenarios: &[Scenario]) -> Vec<SurveyRow> {
    let each = scenarios.iter().filter_map(|scenario| match scenario {
        Scenario::Disrupted(one) => Some(SurveyRow {
            title: one.title(),
            pods: one.displaced(),
            stuck: one.stuck(),
            lost: one.lost_pods().count(),
            verdict: one.answer.verdict,
            summary: answers::summary(&one.answer),
        }),
        Scenario::Scaled(_) => None,
    });
    each.collect()
}

pub fn render(scenarios: &[SurveyRow], shows_all: bool) -> String {
    let shown = if shows_all { scenarios.len() } else { MOST_ROWS };
    let mut rows = vec![Row::header(["SCENARIO", "PODS", "STUCK", "LOST"].map(Into::into))];
    rows.extend(scenarios.iter().take(shown).map(row));
    let mut text = aligned(&rows);
    if let hidden @ 1.. = scenarios.len().saturating_sub(shown) {
        let _ = writeln!(text, "... and {} (--all shows them)", count(hidden, "more scenario"));
    }
    let [fail, unsure, safe] = [Verdict::Fails, Verdict::Unsure, Verdict::Safe]
        .map(|verdict| scenarios.iter().filter(|one| one.verdict == verdict).count());
    let all = count(scenarios.len(), "scenario");
    let _ = writeln!(text, "\n{BOLD}{all}: {fail} failing, {unsure} unsure, {safe} safe{BOLD:#}");
    if fail + unsure > 0 {
        text.push_str("For causes and fixes, ask about one: plimsoll what-if drain NODE, or lose -l SELECTOR\n");
    }
    text
}

fn row(SurveyRow { title, pods, stuck, lost, verdict, summary }: &SurveyRow) -> Row {
    let (style, name) = style_and_name(*verdict);
    let verdict = if summary.is_empty() { name.into() } else { format!("{name}: {summary}") };
    Row::new(
        [title.clone(), pods.to_string(), stuck.to_string(), lost.to_string()],
        &verdict,
        style,
    )
}
