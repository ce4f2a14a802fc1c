//! A survey, with one row for each scenario.

use std::fmt::Write;

use super::report::{Disrupted, Scenario, style_and_name};
use crate::cli::output::{BOLD, Row, aligned};
use crate::rules::disruption::wording::answers;
use crate::scheduling::disruption::Verdict;
use crate::text::{count, one_line};

const MOST_ROWS: usize = 30;

pub fn render(scenarios: &[Scenario], shows_all: bool) -> String {
    let shown = if shows_all { scenarios.len() } else { MOST_ROWS };
    let mut rows = vec![Row::header(["SCENARIO", "PODS", "STUCK", "LOST"].map(Into::into))];
    for scenario in scenarios.iter().take(shown) {
        if let Scenario::Disrupted(one) = scenario {
            rows.push(row(one));
        }
    }
    let mut text = aligned(&rows);
    if let hidden @ 1.. = scenarios.len().saturating_sub(shown) {
        let _ = writeln!(text, "... and {} (--all shows them)", count(hidden, "more scenario"));
    }
    let [fail, unsure, safe] = [Verdict::Fails, Verdict::Unsure, Verdict::Safe]
        .map(|verdict| scenarios.iter().filter(|one| one.verdict() == verdict).count());
    let all = count(scenarios.len(), "scenario");
    let _ = writeln!(text, "\n{BOLD}{all}: {fail} failing, {unsure} unsure, {safe} safe{BOLD:#}");
    if fail + unsure > 0 {
        text.push_str("For causes and cures, ask about one: plimsoll what-if drain NODE, or lose -l SELECTOR\n");
    }
    text
}

fn row(scenario: &Disrupted) -> Row {
    let (style, name) = style_and_name(scenario.answer.verdict);
    let summary = answers::summary(&scenario.answer);
    let verdict = if summary.is_empty() { name.into() } else { format!("{name}: {summary}") };
    let cells = [
        one_line(&scenario.title(), usize::MAX),
        scenario.displaced().to_string(),
        scenario.stuck().to_string(),
        scenario.lost_pods().count().to_string(),
    ];
    Row::new(cells, &one_line(&verdict, usize::MAX), style)
}
