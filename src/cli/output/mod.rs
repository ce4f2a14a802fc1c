//! Results go to standard output. Notes and progress go to standard error.

mod html;
mod junit;
mod markdown;
mod nodes;
mod pools;
mod preview;
mod report;
mod sarif;
mod survey;
mod table;
mod targets;
mod text;

use std::io::{ErrorKind, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

pub(super) use self::html::Overview;
pub(super) use self::nodes::{node_table, nodes_json};
pub(super) use self::pools::{pool_table, pools_json};
pub(super) use self::report::{FailOn, Judged, Report};
pub(super) use self::survey::{SurveyRow, style_and_name};
pub(super) use self::table::{Row, aligned};
pub(super) use self::targets::target_table;
pub(super) use self::text::{BOLD, RED, YELLOW};
use super::failure::Failure;
use crate::objects::text::{inline, printable};
use crate::objects::yaml;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Yaml,
    Junit,
    Sarif,
    Markdown,
    Html,
}

pub fn print_report(report: &Report, format: Format) -> Result<(), Failure> {
    report.notes.iter().for_each(|line| note(line));
    print(&match format {
        Format::Text => text::render(report, true),
        Format::Json => json(&report.to_json()),
        Format::Yaml => yaml::to_string(&report.to_json()),
        Format::Junit => junit::render(report),
        Format::Sarif => json(&sarif::render(report)),
        Format::Markdown => markdown::render(report),
        Format::Html => html::render(report),
    })
}

pub fn json(value: &impl Serialize) -> String {
    [&printable(&serde_json::to_string_pretty(value).unwrap_or_default()), "\n"].concat()
}

/// For when standard output is taken by manifests.
pub fn print_aside(report: &Report) {
    report.notes.iter().for_each(|line| note(line));
    let _ = anstream::stderr().write_all(text::render(report, false).as_bytes());
}

/// Colours are dropped unless a terminal wants them. A reader that has had enough is no error.
pub fn print(text: &str) -> Result<(), Failure> {
    let mut out: Box<dyn Write> = if text.contains('\x1b') {
        Box::new(anstream::stdout().lock())
    } else {
        Box::new(std::io::stdout().lock())
    };
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::at("cannot write the output", error))
        }
        _ => Ok(()),
    }
}

pub fn note(text: &str) {
    let _ = writeln!(std::io::stderr(), "note: {}", inline(text));
}

/// A bar that shows only on a terminal, and goes when it is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(verb: &'static str, steps: usize) -> Self {
        let style = ProgressStyle::with_template("{prefix} [{bar:30}] {pos}/{len} {msg}")
            .unwrap_or(ProgressStyle::default_bar());
        Self(
            ProgressBar::new(steps as u64)
                .with_style(style.progress_chars("=> "))
                .with_prefix(verb)
                .with_finish(ProgressFinish::AndClear),
        )
    }

    pub fn step(&self, what: &str) {
        self.0.set_message(inline(what));
        self.0.inc(1);
    }

    /// For work that starts again.
    pub fn go_to(&self, step: usize, what: &str) {
        self.0.set_message(inline(what));
        self.0.set_position(step as u64);
    }
}
