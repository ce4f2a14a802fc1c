//! One scenario of a survey, as the terminal's grid and the HTML report show it.

use anstyle::Style;

use super::text::{GREEN, RED, YELLOW};
use crate::engine::rules::disruption::wording::impact;
use crate::model::scheduling::simulate::{Impact, Verdict};

pub struct SurveyRow {
    pub title: String,
    pub impact: Impact,
    /// More is down than single replicas that restart and bare pods.
    pub has_outage: bool,
    /// How many are displaced, how many of those are stuck, and how many nothing replaces.
    pub pods: i64,
    pub stuck: i64,
    pub lost: usize,
    pub verdict: Verdict,
    pub summary: String,
}

impl SurveyRow {
    pub fn impact_name(&self) -> &'static str {
        match self.impact {
            Impact::Down if !self.has_outage => impact::SINGLE_PODS,
            impact => impact::name(impact),
        }
    }
}

pub fn style_and_name(verdict: Verdict) -> (Style, &'static str) {
    match verdict {
        Verdict::Fails => (RED, "fails"),
        Verdict::Unsure => (YELLOW, "unsure"),
        Verdict::Safe => (GREEN, "safe"),
    }
}
