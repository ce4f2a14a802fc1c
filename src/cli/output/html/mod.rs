//! One HTML file that needs nothing else.
//!
//! It is complete without its script, which only filters and pages the rows. Every list is the same
//! to the script: `.row`s within a `.list`, perhaps within a `.group` that hides when none is left.

mod findings;
mod preview;
mod room;
mod survey;
mod teams;

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::preview::Tally;
use super::report::{Judged, Report};
use super::survey::SurveyRow;
use crate::cli::failure::Failure;
use crate::cli::snapshot::Provenance;
use crate::model::cluster::Cluster;
use crate::objects::selector::Selector;
use crate::objects::text::inline;

const STYLE: &str = include_str!("report.css");
const SCRIPT: &str = include_str!("report.js");

/// What an audit's page shows besides the findings.
pub struct Overview<'a> {
    pub provenance: &'a Provenance,
    /// The only one that was audited.
    pub namespace: Option<&'a str>,
    pub selector: Option<&'a Selector>,
    pub cluster: &'a Cluster,
    pub survey: Result<Vec<SurveyRow>, Failure>,
}

pub(super) fn render(report: &Report) -> String {
    let title = if report.is_audit { "Plimsoll audit" } else { "Plimsoll check" };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(content_policy());
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                (header(title, report))
                main {
                    @if teams::has_any(report) { (teams::section(report)) }
                    (findings::section(report))
                    @if Tally::of(report).is_some() { (preview::section(report)) }
                    @if let Some(overview) = &report.overview {
                        (room::section(overview.cluster))
                        (survey::section(overview.survey.as_deref()))
                    }
                }
                footer { "Plimsoll " (env!("CARGO_PKG_VERSION")) }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    };
    page.into_string() + "\n"
}

/// The page can load nothing, and run no script but its own.
fn content_policy() -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, SCRIPT.replace('\r', "").as_bytes());
    let hash = BASE64_STANDARD.encode(hash);
    format!("default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{hash}'")
}

fn header(title: &str, report: &Report) -> Markup {
    let notes = [report.notes.clone(), report.skipped()].concat();
    html! {
        header {
            h1 { (title) }
            @if let Some(Overview { provenance, namespace, selector, .. }) = &report.overview {
                p.quiet {
                    "Of " (inline(&provenance.to_string()))
                    @if let Some(only) = namespace { ", with the findings of " (inline(only)) " alone" }
                    @if let Some(selector) = selector { ", for " code { (inline(&selector.to_string())) } }
                }
            }
            p #summary { (report.summary()) }
            @if let Some(tally) = Tally::of(report) { p #tally { (tally) } }
            @if !report.errors.is_empty() {
                details #errors open {
                    summary { span.tag.bad { "What could not be read" } }
                    ul { @for error in &report.errors { li { (inline(error)) } } }
                }
            }
            @if !notes.is_empty() {
                details #notes open[notes.len() <= 3] {
                    summary { "What was assumed, or not judged (" (notes.len()) ")" }
                    ul { @for note in &notes { li { (inline(note)) } } }
                }
            }
        }
        nav {
            @if teams::has_any(report) { a href="#teams" { "Teams" } }
            a href="#findings" { "Findings" }
            @if Tally::of(report).is_some() { a href="#preview" { "Preview" } }
            @if report.overview.is_some() {
                a href="#room" { "Room" }
                a href="#what-if" { "What if" }
            }
            input #filter type="search" placeholder="Filter by name, team, code or zone" aria-label="Filter" hidden;
        }
    }
}

/// The filter finds it as `team:name`.
fn team(judged: &Judged) -> Markup {
    html! { @if let Some(team) = &judged.team { span.tag.team { "team:" (inline(team)) } " " } }
}

/// A number of things, coloured by its `tone`. Nothing for none.
fn tally(tone: &str, number: usize, words: &str) -> Markup {
    html! { @if number > 0 { span.tag.(tone) { (number) " " (words) } " " } }
}
