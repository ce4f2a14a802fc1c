//! `plimsoll explain CODE`: what the manual says of a finding.

use std::fmt::Write;

use super::failure::Failure;
use super::output::{self, BOLD};
use crate::engine::code::{Code, Entry};
use crate::objects::meta::ACCEPT;

const ALL: &str = "codes";

/// No kind has a hyphen in its name.
pub fn are_meant_by(word: &str) -> bool {
    !word.contains('/') && (word == ALL || word.contains('-') || word.parse::<Code>().is_ok())
}

pub fn explain(word: &str, as_json: bool) -> Result<(), Failure> {
    if word == ALL {
        let entries: Vec<_> = Code::ALL.iter().map(|code| code.entry()).collect();
        return output::print(&if as_json { output::json(&entries) } else { list(&entries) });
    }
    let code: Code = word.parse().map_err(|error| Failure::at("explain", error))?;
    output::print(&if as_json { output::json(&code.entry()) } else { text(&code.entry()) })
}

fn list(entries: &[Entry]) -> String {
    let width = entries.iter().map(|entry| entry.code.len()).max().unwrap_or_default();
    let lines =
        entries.iter().map(|Entry { code, meaning, .. }| format!("{code:width$}  {meaning}"));
    lines.collect::<Vec<_>>().join("\n") + "\n"
}

fn text(Entry { code, severity, meaning, what_to_do, page }: &Entry) -> String {
    let mut out = format!("{BOLD}{code}{BOLD:#} ({severity})\n  {meaning}\n");
    if !what_to_do.is_empty() {
        let _ = writeln!(out, "  {what_to_do}");
    }
    if *severity == "warn" && *code != Code::AcceptInvalid.name() {
        let _ = writeln!(
            out,
            "  If it is deliberate, annotate the object: {ACCEPT}=\"{code}: <reason>\""
        );
    }
    let _ = writeln!(out, "  More: docs/{page}");
    out
}
