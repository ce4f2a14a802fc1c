//! Small clusters, each with one thing that decides. Nodes have 8Gi, and are in the zones a, b, c, a.

mod budgets;
mod placement;
mod replacements;

use serde_json::{Value, json};

use super::{Action, Answer, Disruption, Gatherer, Verdict, fixes};
use crate::engine::rules::disruption::wording::answers;
use crate::model::cluster::view::View;
use crate::model::scheduling::growth::Pool;
use crate::objects::resources::Resource;
use crate::scene::Scene;
use crate::scene::objects::{
    HOSTNAME, REQUIRED, With, ZONE, budget, claim_spec, global, local_volume, node, object, pod,
    pods_of, revision, spread_on, term, workload,
};

struct Row {
    behaviour: &'static str,
    scene: Scene,
    can_grow: bool,
    ignored: Vec<Resource>,
}

fn row(behaviour: &'static str, nodes: usize) -> Row {
    Row {
        behaviour,
        scene: Scene::new((1..=nodes).map(node)),
        can_grow: false,
        ignored: Vec::new(),
    }
}

impl Row {
    fn given(self, objects: impl IntoIterator<Item = Value>) -> Self {
        Self { scene: self.scene.with(objects), ..self }
    }

    /// A workload, with a pod on each of these nodes.
    fn running(self, workload: Value, nodes: &[usize]) -> Self {
        let workload = workload.with(json!({"spec": {"replicas": nodes.len()}}));
        let pods = if workload["kind"] == "Deployment" {
            revision(&workload, "h", nodes)
        } else {
            pods_of(&workload, nodes)
        };
        self.given(pods).given([workload])
    }

    fn growing(self) -> Self {
        Self { can_grow: true, ..self }
    }

    fn ask(&self, action: Action, nodes: &[usize]) -> (Answer, String) {
        let view: View = self.scene.view();
        let disruption = Disruption::of(action, nodes.iter().map(|number| number - 1).collect());
        let mut gatherer = Gatherer::new(&view, |_, _| self.ignored.clone());
        if self.can_grow {
            let pools = std::rc::Rc::from([Pool::of_any("an autoscaler")]);
            gatherer = gatherer.with_pools(move |_, _| std::rc::Rc::clone(&pools));
        }
        let scenario = gatherer.disruption(&disruption);
        let answer = scenario.answer();
        let mut words = vec![format!("{:?}", answer.verdict)];
        words.extend(answers::assumptions(action, &answer));
        words.extend(answer.reasons.iter().map(answers::reason));
        for workload in &answer.workloads {
            words.push(answers::headline(workload));
            words.extend(
                answers::causes(workload)
                    .into_iter()
                    .flat_map(|cause| [cause.text, cause.details.join(", ")]),
            );
            words.extend(answers::fixes(&fixes(&gatherer, &disruption, &scenario, workload)));
        }
        (answer, words.join("\n"))
    }

    /// `expected` has the verdict, and then parts of what is said.
    #[track_caller]
    fn gives(&self, action: Action, nodes: &[usize], expected: &[&str]) {
        let (_, text) = self.ask(action, nodes);
        let has_all =
            text.starts_with(expected[0]) && expected.iter().all(|part| text.contains(part));
        assert!(has_all, "{}: expected {expected:?} in\n{text}", self.behaviour);
    }

    #[track_caller]
    fn drained(&self, expected: &[&str]) {
        self.gives(Action::Drain, &[1], expected);
    }
}

fn db() -> Value {
    workload("StatefulSet", "db", 0).with(json!({"spec": {"podManagementPolicy": "Parallel"}}))
}

fn sized(name: &str, memory: &str) -> Value {
    workload("Deployment", name, 0).requesting("memory", memory)
}

fn most_unavailable(most: impl Into<Value>) -> Value {
    budget("pdb", "db", json!({"maxUnavailable": most.into()}))
}

fn least_available(least: impl Into<Value>) -> Value {
    budget("pdb", "db", json!({"minAvailable": least.into()}))
}

fn with_status(ordinal: usize, node: usize, status: Value) -> Value {
    pods_of(&db(), &vec![node; ordinal + 1])
        .remove(ordinal)
        .with(Value::from_iter([("status", status)]))
}

fn unready(ordinal: usize, node: usize) -> Value {
    with_status(
        ordinal,
        node,
        json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}),
    )
}

fn bare(name: &str, node: usize) -> Value {
    pod(name, node, "0").of_app("db")
}
