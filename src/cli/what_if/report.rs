//! One scenario, as text and as JSON.

use std::cmp::Reverse;
use std::fmt::Write;

use serde_json::{Value, json};

use crate::cli::output::{BOLD, style_and_name};
use crate::engine::finding::Message;
use crate::engine::rules::disruption::wording::answers;
use crate::engine::rules::fit::wording::fix;
use crate::model::scheduling::simulate::{Action, Affected, Answer, Remedies, Verdict};
use crate::objects::meta::ObjectRef;
use crate::objects::text::{count, inline, some_of};

const MOST_WORKLOADS: usize = 20;
const MOST_NAMES: usize = 10;

pub enum Scenario {
    Disrupted(Disrupted),
    Scaled(Scaled),
}

pub struct Disrupted {
    pub action: Action,
    pub nodes: Vec<String>,
    /// In a survey, the zone that the nodes make up.
    pub zone: Option<String>,
    pub answer: Answer,
    /// For the first few of the answer's workloads.
    pub fixes: Vec<Remedies>,
}

pub struct Scaled {
    pub workload: ObjectRef,
    pub title: String,
    pub replicas: i64,
    /// An upper bound on what fits now. `None` where placement is not judged.
    pub most: Option<i64>,
    pub stranded: i64,
    pub verdict: Verdict,
    pub reasons: Vec<String>,
    /// Of the new pods, and of those that they preempt.
    pub workloads: Vec<Affected>,
    /// What stops the first replica that does not fit.
    pub obstacle: Option<Message>,
}

impl Scenario {
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Disrupted(one) => one.answer.verdict,
            Self::Scaled(one) => one.verdict,
        }
    }

    pub fn to_json(&self) -> Value {
        match self {
            Self::Disrupted(one) => one.to_json(),
            Self::Scaled(one) => one.to_json(),
        }
    }

    pub fn render(&self, shows_all: bool) -> String {
        let (title, lines) = match self {
            Self::Disrupted(one) => (one.title(), one.lines(shows_all)),
            Self::Scaled(one) => (one.title(), one.lines()),
        };
        let (style, verdict) = style_and_name(self.verdict());
        let mut text = format!("{style}{verdict}{style:#} {BOLD}{}{BOLD:#}\n", inline(&title));
        for line in lines {
            let _ = writeln!(text, "  {}", inline(&line));
        }
        text
    }
}

impl Disrupted {
    /// The worst is the least.
    pub fn rank(&self) -> impl Ord + use<> {
        (self.answer.verdict, Reverse((self.stuck(), self.lost_pods().count())))
    }

    pub fn displaced(&self) -> i64 {
        self.answer.workloads.iter().map(|workload| workload.displaced).sum()
    }

    pub fn stuck(&self) -> i64 {
        self.answer.workloads.iter().map(|workload| workload.stranded + workload.blocked).sum()
    }

    /// Each as `namespace/name`.
    pub fn lost_pods(&self) -> impl Iterator<Item = String> {
        self.answer.workloads.iter().flat_map(|workload| {
            workload.lost_pods.iter().map(|pod| format!("{}/{pod}", workload.owner.namespace))
        })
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

    fn lines(&self, shows_all: bool) -> Vec<String> {
        let Answer { reasons, workloads, .. } = &self.answer;
        let (most_workloads, most_names) =
            if shows_all { (usize::MAX, usize::MAX) } else { (MOST_WORKLOADS, MOST_NAMES) };
        let mut lines: Vec<_> = answers::reasons(reasons).iter().map(|why| because(why)).collect();
        if workloads.is_empty() {
            lines.push("No pod has to move.".into());
        }
        let mut replaced =
            workloads.iter().enumerate().filter(|(_, one)| one.is_stuck() || !one.moves.is_empty());
        for (position, workload) in replaced.by_ref().take(most_workloads) {
            lines.extend(lines_of(workload));
            let fixes = self.fixes.get(position).map(answers::fixes).unwrap_or_default();
            lines.extend(fixes.into_iter().map(|sentence| format!("  {sentence}")));
        }
        if let more @ 1.. = replaced.count() {
            lines.push(format!("... and {} (--all shows them)", count(more, "more workload")));
        }
        if self.lost_pods().next().is_some() {
            lines.push(format!(
                "Pods that nothing replaces: {}",
                some_of(self.lost_pods(), most_names)
            ));
        }
        let data = workloads.iter().flat_map(|workload| {
            workload
                .lost_data
                .iter()
                .map(|data| format!("{} of {}", answers::local_data(data), workload.owner))
        });
        if data.clone().next().is_some() {
            lines.push(format!("Local data that is lost: {}", some_of(data, most_names)));
        }
        lines.extend(answers::assumptions(self.action, &self.answer));
        lines
    }

    fn to_json(&self) -> Value {
        let Answer { verdict, reasons, workloads } = &self.answer;
        let workloads = workloads
            .iter()
            .enumerate()
            .map(|(at, workload)| json_of(workload, self.fixes.get(at)));
        let mut scenario = json!({
            "action": self.verb(),
            "nodes": self.nodes,
            "verdict": style_and_name(*verdict).1,
            "reasons": answers::reasons(reasons),
            "assumptions": answers::assumptions(self.action, &self.answer),
        });
        if let Some(zone) = &self.zone {
            scenario["zone"] = zone.as_str().into();
        }
        scenario["workloads"] = workloads.collect();
        scenario
    }
}

impl Scaled {
    fn title(&self) -> String {
        format!("scale {} to {}", self.title, count(self.replicas, "replica"))
    }

    fn lines(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.reasons.iter().map(|reason| because(reason)).collect();
        for workload in &self.workloads {
            if workload.displaced == 0 {
                lines.extend(lines_of(workload));
                continue;
            }
            let (placed, nodes) =
                (count(workload.moves.len(), "new pod"), answers::destinations(workload));
            let headline = if nodes.is_empty() {
                "No new pod was placed".into()
            } else {
                format!("{placed} could go to {nodes}")
            };
            lines.extend(Message { causes: answers::causes(workload), ..headline.into() }.lines());
        }
        if let Some(most) = self.most.filter(|_| self.verdict != Verdict::Fails) {
            lines.push(format!("At most {most} fit now. With one more:"));
        }
        lines.extend(self.obstacle.iter().flat_map(Message::lines));
        lines
    }

    fn to_json(&self) -> Value {
        let (new, preempted): (Vec<_>, Vec<_>) =
            self.workloads.iter().partition(|one| one.displaced > 0);
        let ObjectRef { kind, namespace, name, .. } = &self.workload;
        let own = json!({
            "kind": kind,
            "namespace": namespace,
            "name": name,
            "displaced": 0,
            "stranded": self.stranded,
            "blockedBy": [],
            "replicas": self.replicas,
            "fit": self.most,
            "obstacle": self.obstacle,
            "placements": new.into_iter().flat_map(placements).collect::<Value>(),
        });
        let others = preempted.into_iter().map(|workload| json_of(workload, None));
        json!({
            "action": "scale",
            "nodes": [],
            "verdict": style_and_name(self.verdict).1,
            "reasons": self.reasons,
            "assumptions": [],
            "workloads": std::iter::once(own).chain(others).collect::<Value>(),
        })
    }
}

fn because(reason: &str) -> String {
    format!("Why: {reason}.")
}

fn lines_of(workload: &Affected) -> Vec<String> {
    Message { causes: answers::causes(workload), ..answers::headline(workload).into() }.lines()
}

fn json_of(workload: &Affected, fixes: Option<&Remedies>) -> Value {
    let budgets = workload.blockage.iter().flat_map(|blockage| &blockage.budgets);
    let causes = answers::causes(workload)
        .into_iter()
        .flat_map(|cause| [cause.text].into_iter().chain(cause.details));
    let fixes =
        fixes.into_iter().flat_map(|both| both.of_eviction.iter().chain(&both.of_placement));
    json!({
        "kind": workload.owner.kind,
        "namespace": workload.owner.namespace,
        "name": workload.owner.name,
        "displaced": workload.displaced,
        "stranded": workload.stranded,
        "blockedBy": budgets.map(|budget| budget.name.as_str()).collect::<Value>(),
        "blocked": workload.blocked,
        "preempted": workload.preempted,
        "replicas": workload.owner.pods,
        "staysUp": workload.stays_up,
        "causes": causes.collect::<Value>(),
        "fixes": fixes.map(|change| fix(change, None)).collect::<Value>(),
        "placements": placements(workload).collect::<Value>(),
        "lostPods": workload.lost_pods,
        "lostData": workload.lost_data.iter().map(answers::local_data).collect::<Value>(),
    })
}

fn placements(workload: &Affected) -> impl Iterator<Item = Value> {
    workload.moves.iter().map(|(pod, node)| json!({"pod": pod, "node": node}))
}
