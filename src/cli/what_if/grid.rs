//! A survey, with one row for each scenario.

use std::fmt::Write;

use super::report::Scenario;
use crate::cli::output::{BOLD, RED, Row, SurveyRow, aligned, style_and_name};
use crate::engine::rules::disruption::wording::impact;
use crate::model::scheduling::simulate::Verdict;
use crate::objects::text::count;

const MOST_ROWS: usize = 30;

/// By impact, with outages before single replicas that restart. The rest of the order is kept.
pub fn rows(scenarios: &[Scenario]) -> Vec<SurveyRow> {
    let each = scenarios.iter().filter_map(|scenario| match scenario {
        Scenario::Disrupted(disrupted) => Some(SurveyRow {
            title: disrupted.title(),
            impact: scenario.impact(),
            has_outage: scenario.has_outage(),
            pods: disrupted.displaced(),
            stuck: disrupted.stuck(),
            lost: disrupted.lost_pods(),
            verdict: disrupted.answer.verdict,
            summary: impact::summary(&disrupted.answer),
        }),
        Scenario::Upgraded(_) | Scenario::Scaled(_) => None,
    });
    let mut rows: Vec<_> = each.collect();
    rows.sort_by_key(|row| (row.impact, !row.has_outage));
    rows
}

pub fn render(scenarios: &[SurveyRow], shows_all: bool) -> String {
    // Where there is no room for all, outages and failures are the last to be left out.
    let mut shown: Vec<_> = scenarios.iter().enumerate().collect();
    shown.sort_by_key(|(_, row)| (!row.has_outage, row.verdict));
    shown.truncate(if shows_all { scenarios.len() } else { MOST_ROWS });
    shown.sort_by_key(|(position, _)| *position);

    let mut rows =
        vec![Row::header(["SCENARIO", "IMPACT", "PODS", "STUCK", "LOST"].map(Into::into))];
    rows.extend(shown.iter().map(|(_, scenario)| row(scenario)));
    let mut text = aligned(&rows);
    if let hidden @ 1.. = scenarios.len() - shown.len() {
        let _ = writeln!(text, "... and {} (--all shows them)", count(hidden, "more scenario"));
    }
    let [fail, unsure, safe] = [Verdict::Fails, Verdict::Unsure, Verdict::Safe]
        .map(|verdict| scenarios.iter().filter(|row| row.verdict == verdict).count());
    let outages = scenarios.iter().filter(|row| row.has_outage).count();
    let down = if outages > 0 { format!("; {outages} with an outage") } else { String::new() };
    let all = count(scenarios.len(), "scenario");
    let _ =
        writeln!(text, "\n{BOLD}{all}: {fail} failing, {unsure} unsure, {safe} safe{down}{BOLD:#}");
    if fail + unsure + outages > 0 {
        text.push_str("For causes and fixes, ask about one: plimsoll what-if drain NODE, or lose -l SELECTOR\n");
    }
    text
}

fn row(scenario: &SurveyRow) -> Row {
    let SurveyRow { title, pods, stuck, lost, verdict, summary, has_outage, .. } = scenario;
    let (style, name) = style_and_name(*verdict);
    let verdict = match verdict {
        _ if summary.is_empty() => name.into(),
        Verdict::Safe => format!("{name} {summary}"),
        Verdict::Fails | Verdict::Unsure => format!("{name}: {summary}"),
    };
    let impact = scenario.impact_name().into();
    let cells = [title.clone(), impact, pods.to_string(), stuck.to_string(), lost.to_string()];
    Row::new(cells, &verdict, if *has_outage { RED } else { style })
}
