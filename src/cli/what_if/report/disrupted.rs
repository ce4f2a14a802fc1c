//! A drain or an outage, and what an upgrade has in common with those.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::{Limits, because, workload};
use crate::cli::output::style_and_name;
use crate::engine::rules::disruption::wording::{answers, impact};
use crate::model::scheduling::simulate::{Action, Affected, Answer, Impact, Remedies};
use crate::objects::text::{count, some_of};

pub struct Disrupted {
    pub action: Action,
    pub nodes: Vec<String>,
    /// In a survey, the zone that the nodes make up.
    pub zone: Option<String>,
    pub answer: Answer,
    /// For the first few of the answer's workloads.
    pub fixes: Vec<Remedies>,
}

impl Disrupted {
    /// The worst is the least.
    pub fn rank(&self) -> impl Ord + use<> {
        (self.answer.verdict, Reverse((self.stuck(), self.lost_pods())))
    }

    pub fn displaced(&self) -> i64 {
        self.answer.workloads.iter().map(|workload| workload.displaced).sum()
    }

    pub fn stuck(&self) -> i64 {
        self.answer.workloads.iter().map(|workload| workload.stranded + workload.blocked).sum()
    }

    pub fn lost_pods(&self) -> usize {
        self.answer.workloads.iter().map(|workload| workload.lost_pods.len()).sum()
    }

    fn verb(&self) -> &'static str {
        if self.action == Action::Drain { "drain" } else { "lose" }
    }

    pub fn title(&self) -> String {
        match &self.zone {
            Some(zone) => format!("{} zone {zone}", self.verb()),
            None => format!("{} {}", self.verb(), some_of(&self.nodes, 3)),
        }
    }

    pub(super) fn lines(&self, limits: Limits) -> Vec<String> {
        let mut lines = details(&self.answer, &self.fixes, answers::headline, limits);
        lines.extend(answers::assumptions(self.action, &self.answer));
        lines
    }

    pub(super) fn to_json(&self) -> Value {
        let assumptions = answers::assumptions(self.action, &self.answer);
        let mut scenario = head(self.verb(), &self.nodes, &self.answer, &assumptions);
        if let Some(zone) = &self.zone {
            scenario["zone"] = zone.as_str().into();
        }
        let workloads = self.answer.workloads.iter().enumerate();
        scenario["workloads"] =
            workloads.map(|(at, own)| workload::to_json(own, self.fixes.get(at))).collect();
        scenario
    }
}

/// The reasons, each workload, and what is lost.
pub(super) fn details(
    Answer { reasons, workloads, .. }: &Answer,
    fixes: &[Remedies],
    headline: fn(&Affected) -> String,
    limits: Limits,
) -> Vec<String> {
    let mut lines: Vec<_> = answers::reasons(reasons).iter().map(|why| because(why)).collect();
    if workloads.is_empty() {
        lines.push("No pod has to move.".into());
    }
    let mut replaced =
        workloads.iter().enumerate().filter(|(_, own)| own.is_stuck() || !own.moves.is_empty());
    for (position, own) in replaced.by_ref().take(limits.workloads) {
        lines.extend(workload::lines(own, headline(own)));
        let fixes = fixes.get(position).map(answers::fixes).unwrap_or_default();
        lines.extend(fixes.into_iter().map(|sentence| format!("  {sentence}")));
    }
    if let more @ 1.. = replaced.count() {
        lines.push(format!("... and {} (--all shows them)", count(more, "more workload")));
    }
    let pods = workloads
        .iter()
        .flat_map(|own| own.lost_pods.iter().map(|pod| format!("{}/{pod}", own.owner.namespace)));
    let data = workloads.iter().flat_map(|own| {
        own.lost_data.iter().map(|data| format!("{} of {}", answers::local_data(data), own.owner))
    });
    for (title, names) in [
        ("Pods that nothing replaces", some_of(pods, limits.names)),
        ("Local data that is lost", some_of(data, limits.names)),
    ] {
        lines.extend((!names.is_empty()).then(|| format!("{title}: {names}")));
    }
    lines
}

/// All of a scenario but its workloads.
pub(super) fn head(
    action: &str,
    nodes: &[String],
    answer: &Answer,
    assumptions: &[String],
) -> Value {
    json!({
        "action": action,
        "nodes": nodes,
        "verdict": style_and_name(answer.verdict).1,
        "impact": impact::name(Impact::of_all(&answer.workloads)),
        "reasons": answers::reasons(&answer.reasons),
        "assumptions": assumptions,
    })
}
