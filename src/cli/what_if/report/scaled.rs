//! A scale-up.

use serde_json::{Value, json};

use super::{because, workload};
use crate::cli::output::style_and_name;
use crate::engine::finding::Message;
use crate::engine::rules::disruption::wording::{answers, impact};
use crate::model::scheduling::simulate::{Affected, Impact, Verdict};
use crate::objects::meta::ObjectRef;
use crate::objects::text::count;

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

impl Scaled {
    pub(super) fn title(&self) -> String {
        format!("scale {} to {}", self.title, count(self.replicas, "replica"))
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.reasons.iter().map(|reason| because(reason)).collect();
        for workload in &self.workloads {
            if workload.displaced == 0 {
                lines.extend(workload::lines(workload, answers::headline(workload)));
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

    pub(super) fn to_json(&self) -> Value {
        let (new, preempted): (Vec<_>, Vec<_>) =
            self.workloads.iter().partition(|own| own.displaced > 0);
        let ObjectRef { kind, namespace, name, .. } = &self.workload;
        let own = json!({
            "kind": kind,
            "namespace": namespace,
            "name": name,
            "impact": impact::name(Impact::None),
            "displaced": 0,
            "stranded": self.stranded,
            "blockedBy": [],
            "replicas": self.replicas,
            "fit": self.most,
            "obstacle": self.obstacle,
            "placements": new.into_iter().flat_map(workload::placements).collect::<Value>(),
        });
        let others = preempted.into_iter().map(|workload| workload::to_json(workload, None));
        json!({
            "action": "scale",
            "nodes": [],
            "verdict": style_and_name(self.verdict).1,
            "impact": impact::name(Impact::of_all(&self.workloads)),
            "reasons": self.reasons,
            "assumptions": [],
            "workloads": std::iter::once(own).chain(others).collect::<Value>(),
        })
    }
}
