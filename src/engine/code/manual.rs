//! What the manual says of each code. `plimsoll explain`, SARIF and the HTML report show this text.

use serde::Serialize;

use super::Code;

const FINDINGS: &str = include_str!("../../../docs/findings.md");

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub code: &'static str,
    /// `info`, `warn` or `deny`, or several of them.
    pub severity: &'static str,
    pub meaning: &'static str,
    pub what_to_do: &'static str,
    /// The file in `docs/` that has more.
    pub page: &'static str,
}

/// Each is a row of a table, beneath a heading that links to its page.
fn entries() -> impl Iterator<Item = Entry> {
    let mut page = "";
    FINDINGS.lines().filter_map(move |line| {
        if let Some(heading) = line.strip_prefix("## [") {
            page = heading.split(['(', ')']).nth(1)?;
        }
        let mut cells = line.strip_prefix("| `")?.split('|').map(str::trim);
        let code = cells.next()?.trim_end_matches('`');
        Some(Entry {
            code,
            severity: cells.next()?,
            meaning: cells.next()?,
            what_to_do: cells.next()?,
            page,
        })
    })
}

impl Code {
    pub fn entry(self) -> Entry {
        entries().find(|entry| entry.code == self.name()).unwrap_or_default()
    }
}

impl Entry {
    pub fn text(&self) -> String {
        format!("{} {}", self.meaning, self.what_to_do).trim_end().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_and_no_other_has_an_entry_that_reads_well_outside_the_manual() {
        let mut documented: Vec<Code> =
            entries().map(|entry| entry.code.parse().unwrap()).collect();
        documented.sort();
        assert_eq!(documented, Code::ALL);
        for entry in entries() {
            let text = entry.text();
            assert!(text.ends_with('.') && !text.contains("]("), "{text}");
            assert!(entry.severity == "info" || !entry.what_to_do.is_empty(), "{text}");
            assert!(std::path::Path::new("docs").join(entry.page).is_file(), "{text}");
        }
    }
}
