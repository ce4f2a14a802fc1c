//! The words for what enforcing would do to the workloads of an audit.

use std::fmt;

use serde::Serialize;

use super::report::{Judged, Report};
use crate::engine::review::Preview;
use crate::engine::rules::fit::Admission;
use crate::objects::text::{count, inline};

pub(super) const TITLE: &str = "If every policy enforces";

/// In workloads.
#[derive(Default, Serialize)]
pub(super) struct Tally {
    change: usize,
    denied: usize,
    unknown: usize,
    restart: usize,
}

impl Tally {
    /// `None` if no workload has a preview.
    pub fn of(report: &Report) -> Option<Self> {
        let mut tally = None;
        for preview in report.results.iter().filter_map(|judged| judged.outcome.preview.as_ref()) {
            let Self { change, denied, unknown, restart } = tally.get_or_insert_default();
            *change += usize::from(!preview.changes.is_empty());
            *denied += usize::from(preview.admission == Admission::Denied);
            *unknown += usize::from(preview.admission == Admission::Unknown);
            *restart += usize::from(preview.restarts);
        }
        tally
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { change, denied, unknown, restart } = *self;
        let workloads = count(change, "workload");
        write!(
            f,
            "{TITLE}: {workloads} will change at the next rollout, {denied} would be denied"
        )?;
        if unknown > 0 {
            write!(f, ", {unknown} could not be judged")?;
        }
        match restart {
            0 => f.write_str(", none restarts"),
            _ => write!(f, ", {restart} would restart at once"),
        }
    }
}

/// A workload whose next rollout is not like its last.
pub(super) struct Row<'a> {
    pub judged: &'a Judged,
    pub is_denied: bool,
    pub changes: Vec<String>,
}

/// Those that would be denied come first.
pub(super) fn rows<'a>(report: &'a Report) -> Vec<Row<'a>> {
    let each = report.results.iter().filter_map(|judged| {
        let preview = judged.outcome.preview.as_ref()?;
        let (is_denied, changes) =
            (preview.admission == Admission::Denied, changes(judged, preview));
        (is_denied || !changes.is_empty()).then_some(Row { judged, is_denied, changes })
    });
    let mut rows: Vec<_> = each.collect();
    rows.sort_by_key(|row| (!row.is_denied, &row.judged.object.namespace, &row.judged.object.name));
    rows
}

fn changes(judged: &Judged, preview: &Preview) -> Vec<String> {
    let name = format!("{}: ", judged.object);
    let headlines = preview.changes.iter().map(|change| &change.message.headline);
    let mut all: Vec<_> =
        headlines.map(|line| inline(line.strip_prefix(&name).unwrap_or(line))).collect();
    all.extend(preview.restarts.then(|| "restart it at once, for sync: Templates".into()));
    all
}

impl Row<'_> {
    pub fn verdict(&self) -> &'static str {
        if self.is_denied { "denied" } else { "changed" }
    }

    /// Its name, and what is done to it.
    pub fn text(&self) -> String {
        let name = inline(&self.judged.object.to_string());
        if self.changes.is_empty() { name } else { format!("{name}: {}", self.changes.join("; ")) }
    }
}
