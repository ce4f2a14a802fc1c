//! The rehearsal of an upgrade.

use serde_json::{Value, json};

use super::{Limits, disrupted, workload};
use crate::engine::rules::disruption::wording::{answers, upgrade};
use crate::model::scheduling::simulate::upgrade::{Method, NodeEdit, Rehearsal, Taken};
use crate::model::scheduling::simulate::{Action, Drained};
use crate::objects::text::{count, some_of};

pub struct Upgraded {
    pub nodes: Vec<String>,
    pub method: Method,
    pub edits: Vec<NodeEdit>,
    pub rehearsal: Rehearsal,
}

impl Upgraded {
    pub(super) fn title(&self) -> String {
        format!("upgrade {}", some_of(&self.nodes, 3))
    }

    fn stopped_at(&self) -> Option<&str> {
        match self.rehearsal.steps.last() {
            Some(Taken::Drain(node, _)) if self.rehearsal.is_stopped => Some(node),
            _ => None,
        }
    }

    /// Where it stops, and which pods are killed.
    fn overrides(&self, most_names: usize) -> impl Iterator<Item = String> + use<> {
        let stop = self
            .stopped_at()
            .map(|node| upgrade::stop(node, self.rehearsal.answer.verdict, &self.method));
        stop.into_iter().chain(upgrade::kills(
            &self.rehearsal.answer.workloads,
            &self.method,
            most_names,
        ))
    }

    fn assumptions(&self) -> Vec<String> {
        let of_pods = answers::assumptions(Action::Drain, &self.rehearsal.answer);
        [of_pods, upgrade::assumptions(&self.method, &self.edits)].concat()
    }

    pub(super) fn lines(&self, limits: Limits) -> Vec<String> {
        let Rehearsal { answer, fix, .. } = &self.rehearsal;
        let mut steps = upgrade::steps(&self.rehearsal);
        if let hidden @ 2.. = steps.len().saturating_sub(limits.names) {
            let gap = format!("... {} (--all shows them)", count(hidden, "more drain"));
            steps.splice(limits.names / 2..limits.names / 2 + hidden, [gap]);
        }
        let mut lines = vec!["Steps:".to_owned()];
        lines.extend(steps.iter().map(|step| format!("  {step}")));
        lines.extend(self.overrides(limits.names));
        lines.extend(disrupted::details(answer, &[], upgrade::headline, limits));
        lines.extend(
            upgrade::smallest_fix(fix).map(|fix| format!("This would let it finish: {fix}.")),
        );
        lines.extend(self.assumptions());
        lines
    }

    pub(super) fn to_json(&self) -> Value {
        let Rehearsal { answer, surge, steps, fix, .. } = &self.rehearsal;
        let mut scenario = disrupted::head("upgrade", &self.nodes, answer, &self.assumptions());
        let reasons = answers::reasons(&answer.reasons).into_iter();
        scenario["reasons"] = reasons.chain(self.overrides(usize::MAX)).collect();
        scenario["surge"] = json!(surge);
        scenario["steps"] = steps.iter().map(step_json).collect();
        scenario["stoppedAt"] = json!(self.stopped_at());
        scenario["fixes"] = upgrade::smallest_fix(fix).into_iter().collect();
        scenario["workloads"] =
            answer.workloads.iter().map(|own| workload::to_json(own, None)).collect();
        scenario
    }
}

fn step_json(step: &Taken) -> Value {
    match step {
        Taken::Drain(node, Drained { evicted, killed, waiting }) => {
            json!({"action": "drain", "node": node, "evicted": evicted, "killed": killed, "pending": waiting})
        }
        Taken::Join(node) => json!({"action": "join", "node": node}),
        Taken::Cordon(node) => json!({"action": "cordon", "node": node}),
        Taken::Remove(node) => json!({"action": "remove", "node": node}),
        Taken::Return(node) => json!({"action": "return", "node": node}),
    }
}
