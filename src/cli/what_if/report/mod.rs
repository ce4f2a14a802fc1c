//! One scenario, as text and as JSON.

mod disrupted;
mod scaled;
mod upgraded;
mod workload;

use std::fmt::Write;

use serde::{Serialize, Serializer};

pub use self::disrupted::Disrupted;
pub use self::scaled::Scaled;
pub use self::upgraded::Upgraded;
use crate::cli::output::{BOLD, RED, YELLOW, style_and_name};
use crate::engine::rules::disruption::wording::impact;
use crate::model::scheduling::simulate::{Affected, Impact, Verdict};
use crate::objects::text::inline;

const MOST_WORKLOADS: usize = 20;
const MOST_NAMES: usize = 10;

pub enum Scenario {
    Disrupted(Disrupted),
    Upgraded(Upgraded),
    Scaled(Scaled),
}

/// How many of each list the text shows.
#[derive(Clone, Copy)]
struct Limits {
    workloads: usize,
    names: usize,
}

impl Scenario {
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Disrupted(disrupted) => disrupted.answer.verdict,
            Self::Upgraded(upgraded) => upgraded.rehearsal.answer.verdict,
            Self::Scaled(scaled) => scaled.verdict,
        }
    }

    pub fn impact(&self) -> Impact {
        Impact::of_all(self.workloads())
    }

    pub fn has_outage(&self) -> bool {
        self.workloads().iter().any(Affected::has_outage)
    }

    fn workloads(&self) -> &[Affected] {
        match self {
            Self::Disrupted(disrupted) => &disrupted.answer.workloads,
            Self::Upgraded(upgraded) => &upgraded.rehearsal.answer.workloads,
            Self::Scaled(scaled) => &scaled.workloads,
        }
    }

    /// It leads with the worse news. A failure is worse than a single replica that restarts.
    pub fn render(&self, shows_all: bool) -> String {
        let limits = if shows_all {
            Limits { workloads: usize::MAX, names: usize::MAX }
        } else {
            Limits { workloads: MOST_WORKLOADS, names: MOST_NAMES }
        };
        let (title, details) = match self {
            Self::Disrupted(disrupted) => (disrupted.title(), disrupted.lines(limits)),
            Self::Upgraded(upgraded) => (upgraded.title(), upgraded.lines(limits)),
            Self::Scaled(scaled) => (scaled.title(), scaled.lines()),
        };
        let mut lines = impact::sentences(self.workloads(), limits.names);
        let (style, lead) = if self.has_outage() {
            (RED, impact::name(Impact::Down))
        } else if (self.impact(), self.verdict()) == (Impact::Down, Verdict::Safe) {
            (YELLOW, impact::SINGLE_PODS)
        } else {
            style_and_name(self.verdict())
        };
        if lead != style_and_name(self.verdict()).1 {
            lines.push(impact::verdict(self.verdict()).into());
        }
        let mut text = format!("{style}{lead}{style:#} {BOLD}{}{BOLD:#}\n", inline(&title));
        for line in lines.into_iter().chain(details) {
            let _ = writeln!(text, "  {}", inline(&line));
        }
        text
    }
}

/// One at a time, since a survey as one tree would take many times the memory of its text.
impl Serialize for Scenario {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let tree = match self {
            Self::Disrupted(disrupted) => disrupted.to_json(),
            Self::Upgraded(upgraded) => upgraded.to_json(),
            Self::Scaled(scaled) => scaled.to_json(),
        };
        tree.serialize(serializer)
    }
}

fn because(reason: &str) -> String {
    format!("Why: {reason}.")
}
