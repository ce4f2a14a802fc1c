//! What a real cluster adds to a case: admission, nodes in maintenance, and another step in the apply.

use serde_json::{Value, json};

use super::generate::Case;
use crate::harness::objects::{With, workload};

const TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/defaultTolerations";
const NODE_SELECTOR: &str = "scheduler.alpha.kubernetes.io/node-selector";
const TEMPORARY_TAINTS: [&str; 5] = [
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/memory-pressure",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cilium.io/agent-not-ready",
];

#[derive(Default)]
pub struct Surroundings {
    pub namespace_annotations: Value,
    /// Each node that is tainted before the request and no longer after it, with the taint's key.
    pub temporary_taints: Vec<(String, &'static str)>,
    /// A Deployment that runs before the request, and how many of its replicas the same apply keeps at most.
    pub scaled_down: Option<(Value, usize)>,
}

impl Surroundings {
    pub fn without_annotations() -> Value {
        json!({TOLERATIONS: null, NODE_SELECTOR: null})
    }
}

impl Case {
    pub(super) fn add_surroundings(&mut self) {
        let mut annotations = Surroundings::without_annotations();
        if self.has("namespace-tolerations") {
            let toleration = json!({"key": "team", "value": self.pick(&["x", "y"]), "effect": self.pick(&["", "NoSchedule"])});
            annotations[TOLERATIONS] = json!([toleration]).to_string().into();
        }
        if self.has("namespace-selector") {
            annotations[NODE_SELECTOR] =
                self.pick(&["disk=ssd", "disk=hdd", "topology.kubernetes.io/zone=a"]).into();
        }
        self.surroundings.namespace_annotations = annotations;

        if self.has("temporary-taints") {
            for node in self.nodes.clone() {
                let key = self.pick(&TEMPORARY_TAINTS);
                if self.rng.bool() {
                    self.surroundings.temporary_taints.push((node, key));
                }
            }
        }
        if self.has("scale-down") {
            let labels = json!({"app": self.pick(&["cache", "web", "batch"]), "colour": "blue"});
            let main =
                json!({"name": "main", "image": "x", "resources": {"limits": self.amounts()}});
            let pod = json!({"containers": [main], "terminationGracePeriodSeconds": 0, "tolerations": [{"operator": "Exists"}]});
            let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}});
            let blue = workload("Deployment", "blue", self.rng.u32(2..6))
                .with(json!({"spec": spec}))
                .with_pod(pod);
            self.surroundings.scaled_down = Some((blue, self.pick(&[0, 0, 1, 2])));
        }
    }

    /// Whether all that Plimsoll may say the workload waits for comes true, missing objects aside.
    pub fn reaches_its_best_case(&self) -> bool {
        ["temporary-taints", "scale-down", "namespace-tolerations", "namespace-selector"]
            .iter()
            .any(|one| self.has(one))
    }

    /// Whether the count hangs on something that no object shows: which pods a controller deletes,
    /// whether they go before the new ones come, or whether a tainted node counts towards a spread.
    pub fn depends_on_the_unknown(&self) -> bool {
        let honors_taints = self.workload.to_string().contains(r#""nodeTaintsPolicy":"Honor""#);
        let may_tolerate =
            ["temporary-taints", "namespace-tolerations", "gpu"].iter().any(|one| self.has(one));
        let needs_others = self.has("affinity-other") || self.has("spread-other");
        let scaled_down = self.surroundings.scaled_down.as_ref();
        (honors_taints && may_tolerate)
            || scaled_down.is_some_and(|(_, kept)| *kept > 0 || needs_others)
    }
}
