//! One scenario of a survey, as the terminal's grid and the HTML report show it.

use anstyle::Style;

use super::text::{GREEN, RED, YELLOW};
use crate::model::scheduling::simulate::Verdict;

pub struct SurveyRow {
    pub title: String,
    /// How many are displaced, how many of those are stuck, and how many nothing replaces.
    pub pods: i64,
    pub stuck: i64,
    pub lost: usize,
    pub verdict: Verdict,
    pub summary: String,
}

pub fn style_and_name(verdict: Verdict) -> (Style, &'static str) {
    match verdict {
        Verdict::Fails => (RED, "fails"),
        Verdict::Unsure => (YELLOW, "unsure"),
        Verdict::Safe => (GREEN, "safe"),
    }
}
