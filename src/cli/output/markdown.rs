//! Markdown for a pull request's comment. Users' text is always within code, where it can be no
//! link, tag or mention.

use std::fmt::Write;

use super::preview::{self, Tally};
use super::report::{Judged, Report, full_text};
use crate::engine::finding::{Finding, Severity};
use crate::objects::text::{count, inline, printable};

/// GitHub takes 65,536 characters in a comment.
const LONGEST: usize = 60_000;
const MOST_LINES: usize = 50;

pub(super) fn render(report: &Report) -> String {
    let verdict = if report.passes() { "passed" } else { "failed" };
    let mut out = format!("## Plimsoll {verdict}\n\n{}\n", report.summary());
    if let Some(tally) = Tally::of(report) {
        let _ = writeln!(out, "\n{tally}");
    }

    let shown = report.worst_first().into_iter().filter(|(_, finding)| report.shows(finding));
    let (serious, mild): (Vec<_>, Vec<_>) =
        shown.partition(|(_, finding)| finding.severity >= Severity::Warn);
    let mut sections = Vec::from_iter(list("Could not be read", report.errors.iter().cloned()));
    sections.extend(serious.into_iter().map(|(judged, finding)| section(judged, finding, report)));
    let previews = preview::rows(report).into_iter();
    let previews = previews.map(|row| format!("{}: {}", row.verdict(), row.text()));
    sections.extend(list("At the next rollout, in enforce mode", previews));
    let rollouts = report.results.iter().filter_map(Judged::rollout);
    let mild =
        mild.into_iter().map(|(_, one)| format!("{}: {}", report.label(one), one.message.headline));
    sections.extend(list("Rollouts", rollouts));
    sections.extend(list("Changes and notes", mild));
    let unjudged =
        list("Assumed, or not judged", report.notes.iter().cloned().chain(report.skipped()));

    let mut room = LONGEST.saturating_sub(unjudged.as_ref().map_or(0, String::len));
    let mut left_out = 0;
    for section in sections {
        match room.checked_sub(section.len()) {
            Some(rest) => {
                room = rest;
                out.push_str(&section);
            }
            None => left_out += 1,
        }
    }
    if left_out > 0 {
        let _ = writeln!(out, "\n{} left out: `-o text` has all.", count(left_out, "more section"));
    }
    out + &unjudged.unwrap_or_default()
}

fn section(judged: &Judged, finding: &Finding, report: &Report) -> String {
    let (label, name) = (report.label(finding), code(&inline(&judged.object.to_string())));
    let place = judged.place().map(|place| format!(" in {}", code(&place))).unwrap_or_default();
    let message = block(&printable(&full_text(finding)));
    format!("\n**{label}** {name}{place} (`{}`)\n\n{message}", finding.code.name())
}

fn list(title: &str, mut lines: impl Iterator<Item = String>) -> Option<String> {
    let mut shown: Vec<_> = lines.by_ref().take(MOST_LINES).map(|line| inline(&line)).collect();
    if let more @ 1.. = lines.count() {
        shown.push(format!("... and {more} more"));
    }
    (!shown.is_empty()).then(|| format!("\n### {title}\n\n{}", block(&shown.join("\n"))))
}

fn code(text: &str) -> String {
    let fence = fence_for(text, 1);
    let pad = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

fn block(text: &str) -> String {
    let fence = fence_for(text, 3);
    format!("{fence}text\n{text}\n{fence}\n")
}

/// Longer than any run of backticks in the text.
fn fence_for(text: &str, shortest: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(shortest.max(longest + 1))
}
