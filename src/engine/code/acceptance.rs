//! A decision to live with some warnings, and how an annotation spells it.

use std::sync::LazyLock;

use k8s_openapi::jiff::civil::Date;
use regex::Regex;
use serde::Serialize;

use super::{Code, UnknownCode};
use crate::objects::text::one_line;

const LONGEST_ANNOTATION: usize = 8 << 10;
const LONGEST_QUOTE: usize = 60;

/// An entry starts on a new line, or with a code after a `;` or a `,`.
static NEXT_ENTRY: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"[;,]\s*(?:spread|scrape|fit|budget|hpa|drain|installer)-[a-z-]+(?:\s*,\s*[a-z-]+)*(?:\s+\(?until\s+\S+)?\s*:").ok()
});
/// Whoever puts the end date in the reason means it too.
static DATE_IN_REASON: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:until|expires?|expiry)(?: on| at)?[ =:]+(\d+[-/.]\d+[-/.]\d+)").ok()
});

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Acceptance {
    #[serde(skip)]
    pub codes: Vec<Code>,
    pub reason: String,
    /// The last day on which it holds, in UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Date>,
    /// `None` for an annotation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum BadAcceptance {
    #[error("the annotation is longer than {LONGEST_ANNOTATION} bytes")]
    TooLong,
    #[error("it names no code")]
    NoCode,
    #[error("it gives no reason")]
    NoReason,
    #[error("{0:?} is not like CODE: reason")]
    NoColon(String),
    #[error(transparent)]
    UnknownCode(#[from] UnknownCode),
    #[error("{} is a denial, and only warnings can be accepted", .0.name())]
    Denial(Code),
    #[error("{0:?} is not a date like 2030-12-31")]
    Date(String),
}

impl Acceptance {
    /// Each entry is `CODE[, CODE] [until DATE]: reason`. A bad one does not spoil the others.
    pub fn in_annotation(text: &str) -> Vec<Result<Self, BadAcceptance>> {
        if text.len() > LONGEST_ANNOTATION {
            return vec![Err(BadAcceptance::TooLong)];
        }
        if text.trim().is_empty() {
            return vec![Err(BadAcceptance::NoCode)];
        }
        let mut lines = Vec::<String>::new();
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            // An end date on a line of its own belongs to the entry above.
            match lines.last_mut().filter(|_| line.starts_with("until")) {
                Some(above) => *above = format!("{above}, {line}"),
                None => lines.push(line.into()),
            }
        }
        lines.iter().flat_map(|line| entries_of(line)).map(Self::of_entry).collect()
    }

    fn of_entry(entry: &str) -> Result<Self, BadAcceptance> {
        let (head, reason) =
            entry.split_once(':').ok_or_else(|| BadAcceptance::NoColon(quoted(entry)))?;
        let mut words = head.split([' ', '\t', ',', '(', ')', '=']).filter(|word| !word.is_empty());
        let codes: Vec<_> = words.by_ref().take_while(|word| *word != "until").collect();
        let until = if head.contains("until") {
            Some(words.collect::<Vec<_>>().join(" "))
        } else {
            DATE_IN_REASON.as_ref().and_then(|date| Some(date.captures(reason)?[1].to_owned()))
        };
        Self::new(&codes, reason, until.as_deref())
    }

    pub fn new(
        codes: &[impl AsRef<str>],
        reason: &str,
        until: Option<&str>,
    ) -> Result<Self, BadAcceptance> {
        let mut codes: Vec<Code> =
            codes.iter().map(|name| name.as_ref().parse()).collect::<Result<_, _>>()?;
        codes.sort_unstable();
        codes.dedup();
        if let Some(denial) = codes.iter().find(|code| code.entry().severity == "deny") {
            return Err(BadAcceptance::Denial(*denial));
        }
        if codes.is_empty() {
            return Err(BadAcceptance::NoCode);
        }
        if reason.trim().is_empty() {
            return Err(BadAcceptance::NoReason);
        }
        let until = until.map(|text| text.parse().map_err(|_| BadAcceptance::Date(quoted(text))));
        Ok(Self { codes, reason: reason.trim().into(), until: until.transpose()?, policy: None })
    }

    pub fn holds_on(&self, day: Date) -> bool {
        self.until.is_none_or(|last| day <= last)
    }
}

fn entries_of(mut line: &str) -> Vec<&str> {
    let mut entries = Vec::new();
    while let Some(end) = end_of_first_entry(line) {
        entries.push(&line[..end]);
        line = &line[end + 1..];
    }
    entries.push(line);
    entries
}

fn end_of_first_entry(line: &str) -> Option<usize> {
    Some(NEXT_ENTRY.as_ref()?.find_at(line, line.find(':')?)?.start())
}

fn quoted(text: &str) -> String {
    one_line(text, LONGEST_QUOTE)
}

impl std::fmt::Display for Acceptance {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let by = self.policy.as_ref().map(|name| format!(" by AcceptPolicy {name}"));
        let until = self.until.map(|day| format!(" until {day}"));
        write!(
            f,
            "Accepted{}{}: {}",
            by.unwrap_or_default(),
            until.unwrap_or_default(),
            self.reason
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> String {
        let each = Acceptance::in_annotation(text).into_iter().map(|entry| match entry {
            Ok(read) => format!("{:?} {read}", read.codes),
            Err(fault) => fault.to_string(),
        });
        each.collect::<Vec<_>>().join(" | ")
    }

    #[test]
    fn entries_are_read_as_people_write_them() {
        let two = "[FitSidecars] Accepted: a | [HpaNoTarget] Accepted: b";
        let dated = "[FitSidecars] Accepted until 2030-01-31: a";
        for (text, expected) in [
            (
                "fit-sidecars: see OPS-1: soon; or, later",
                "[FitSidecars] Accepted: see OPS-1: soon; or, later",
            ),
            ("hpa-no-target,fit-sidecars : a", "[FitSidecars, HpaNoTarget] Accepted: a"),
            ("fit-sidecars: a\r\n\r\n  hpa-no-target: b\r\n", two),
            ("fit-sidecars: a; hpa-no-target: b", two),
            ("fit-sidecars: a, hpa-no-target: b", two),
            ("fit-sidecars until 2030-01-31: a", dated),
            ("fit-sidecars: a\nuntil: 2030-01-31", &format!("{dated}, until: 2030-01-31")),
            ("fit-sidecars: a, expires on 2030-01-31", &format!("{dated}, expires on 2030-01-31")),
            ("fit-sidecars (until=2030-01-31): a", dated),
            ("fit-sidecars: until 3 nodes come", "[FitSidecars] Accepted: until 3 nodes come"),
            (
                "fit-sidecars: a, until 2030-01-31",
                "[FitSidecars] Accepted until 2030-01-31: a, until 2030-01-31",
            ),
        ] {
            assert_eq!(read(text), expected, "{text}");
        }
    }

    #[test]
    fn a_bad_entry_names_its_cause() {
        for (text, expected) in [
            (" ", "it names no code"),
            (&"a".repeat(9000), "the annotation is longer than 8192 bytes"),
            (": a", "it names no code"),
            ("true", r#""true" is not like CODE: reason"#),
            ("fit-sidecars: ", "it gives no reason"),
            ("fit-sidecar: a", r#""fit-sidecar" is no code. Did you mean fit-sidecars?"#),
            ("*: a", r#""*" is no code. plimsoll explain codes lists them"#),
            ("fit-quota: a", "fit-quota is a denial, and only warnings can be accepted"),
            ("fit-sidecars until 2030-02-30: a", r#""2030-02-30" is not a date like 2030-12-31"#),
            ("fit-sidecars until: a", r#""" is not a date like 2030-12-31"#),
            ("fit-sidecars: until 01/02/2030", r#""01/02/2030" is not a date like 2030-12-31"#),
        ] {
            assert_eq!(read(text), expected, "{text}");
        }
    }
}
