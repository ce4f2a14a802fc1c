//! Seeded random clusters and workloads.

use fastrand::Rng;
use serde_json::{Value, json};

use super::surroundings::Surroundings;
use crate::harness::objects::{HOSTNAME, REQUIRED, With, ZONE, global, object, term, workload};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    Create,
    /// Through `/scale`, after the cluster has changed around the running replicas.
    Scale,
    /// A new template under the Recreate strategy.
    Update,
    /// A new image under the default strategy, whose first step is a surge pod.
    Roll,
}

pub struct Case {
    pub action: Action,
    pub features: Vec<&'static str>,
    /// In the order of creation.
    pub cluster: Vec<Value>,
    pub workload: Value,
    pub surroundings: Surroundings,
    pub(super) rng: Rng,
    pub(super) nodes: Vec<String>,
}

const FEATURES: [&str; 45] = [
    "anti-self-host",
    "anti-self-zone",
    "anti-other",
    "anti-symmetric",
    "anti-other-namespace",
    "affinity-other",
    "affinity-self",
    "spread-host",
    "spread-zone",
    "spread-other",
    "taints",
    "cordon",
    "node-selector",
    "node-affinity",
    "missing-zone",
    "host-port",
    "host-network",
    "pod-count",
    "gpu",
    "ephemeral",
    "limits-only",
    "init",
    "sidecar",
    "pod-level",
    "overhead",
    "limit-range",
    "finished-pods",
    "preemption",
    "quota",
    "quota",
    "bound-volumes",
    "bound-volumes",
    "free-volumes",
    "attached-volumes",
    "single-pod-claim",
    "shared-disk",
    "daemon-surge",
    "temporary-taints",
    "temporary-taints",
    "scale-down",
    "scale-down",
    "namespace-tolerations",
    "namespace-tolerations",
    "namespace-selector",
    "namespace-selector",
];

/// What a case of a DaemonSet's surge can have besides.
const WITH_DAEMONS: [&str; 16] = [
    "daemon-surge",
    "anti-self-host",
    "taints",
    "cordon",
    "node-selector",
    "node-affinity",
    "host-port",
    "host-network",
    "pod-count",
    "gpu",
    "ephemeral",
    "limits-only",
    "init",
    "sidecar",
    "overhead",
    "finished-pods",
];

impl Case {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let mut action = [
            Action::Create,
            Action::Create,
            Action::Create,
            Action::Scale,
            Action::Update,
            Action::Roll,
        ][rng.usize(..6)];
        let mut features: Vec<_> =
            (0..rng.usize(1..=4)).map(|_| FEATURES[rng.usize(..FEATURES.len())]).collect();
        features.retain(|feature| {
            matches!(action, Action::Create | Action::Scale) || !feature.ends_with("volumes")
        });
        let has_daemons = features.contains(&"daemon-surge");
        if has_daemons {
            action = Action::Roll;
            features.retain(|feature| WITH_DAEMONS.contains(feature));
        }
        features.sort_unstable();
        features.dedup();
        let has_volumes = features.iter().any(|feature| feature.ends_with("volumes"));
        let is_stateful =
            has_volumes || (matches!(action, Action::Create | Action::Scale) && rng.u8(..4) == 0);
        let name = format!("subject-{seed}");
        let kind = if is_stateful { "StatefulSet" } else { "Deployment" };
        let mut workload = workload(if has_daemons { "DaemonSet" } else { kind }, &name, 1);
        workload = workload.with(match action {
            _ if has_daemons => json!({"spec": {"updateStrategy": {"rollingUpdate": {"maxSurge": "100%", "maxUnavailable": 0}}}}),
            _ if is_stateful => json!({"spec": {"podManagementPolicy": "Parallel"}}),
            Action::Update => json!({"spec": {"strategy": {"type": "Recreate"}}}),
            _ => json!({}),
        });

        let mut case = Self {
            action,
            features,
            cluster: Vec::new(),
            workload,
            surroundings: Surroundings::default(),
            rng,
            nodes: Vec::new(),
        };
        case.add_nodes();
        case.add_neighbours();
        case.add_containers();
        case.add_placement(&name);
        case.add_volumes(&name);
        case.add_namespace_rules();
        case.add_surroundings();
        case
    }

    pub(super) fn has(&self, feature: &str) -> bool {
        self.features.contains(&feature)
    }

    /// Whether the scheduler's own choices can leave it with fewer replicas than the best order would place.
    pub fn depends_on_order(&self) -> bool {
        let own_rules = [
            "anti-self-host",
            "anti-self-zone",
            "spread-host",
            "spread-zone",
            "bound-volumes",
            "free-volumes",
        ];
        let spreads = self.has("spread-host") || self.has("spread-zone");
        let has_volumes = self.has("bound-volumes") || self.has("free-volumes");
        self.has("affinity-self")
            || ((spreads || has_volumes)
                && own_rules.iter().filter(|rule| self.has(rule)).count() > 1)
    }

    pub(super) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn any_node(&mut self) -> String {
        self.nodes[self.rng.usize(..self.nodes.len())].clone()
    }

    fn pod(&mut self, patch: Value) {
        self.workload = self.workload.take().with_pod(patch);
    }

    fn add_nodes(&mut self) {
        for number in 0..self.rng.usize(2..=6) {
            let name = format!("n{number}");
            let mut labels = json!({HOSTNAME: name, "disk": self.pick(&["ssd", "hdd"]), "gen": self.rng.u8(4..9).to_string()});
            if !(self.has("missing-zone") && self.rng.u8(..3) == 0) {
                labels[ZONE] = self.pick(&["a", "b", "c"]).into();
            }
            let allocatable = json!({
                "cpu": self.pick(&["2", "3920m", "4"]),
                "memory": self.pick(&["3977908Ki", "7901Mi", "8G"]),
                "ephemeral-storage": self.pick(&["18242267924", "40Gi"]),
                "pods": if self.has("pod-count") { self.rng.u8(3..7) } else { 110 },
                "example.com/gpu": if self.has("gpu") { self.rng.u8(..4) } else { 0 },
            });
            let mut spec = json!({"unschedulable": self.has("cordon") && self.rng.u8(..3) == 0});
            if self.has("gpu") && self.rng.bool() {
                spec["taints"] = json!([{"key": "example.com/gpu", "effect": "NoSchedule"}]);
            }
            if (self.has("taints") || self.has("namespace-tolerations")) && self.rng.bool() {
                let effect = self.pick(&["NoSchedule", "NoExecute", "PreferNoSchedule"]);
                spec["taints"] =
                    json!([{"key": "team", "value": self.pick(&["x", "y"]), "effect": effect}]);
            }
            let node = json!({"metadata": {"labels": labels}, "spec": spec, "status": {"allocatable": allocatable}});
            self.cluster.push(global("v1", "Node", &name).with(node));
            self.nodes.push(name);
        }
    }

    fn add_neighbours(&mut self) {
        if self.has("preemption") {
            let policy = self.pick(&["PreemptLowerPriority", "PreemptLowerPriority", "Never"]);
            let class = |name, value: i32| {
                global("scheduling.k8s.io/v1", "PriorityClass", name).with(json!({"value": value}))
            };
            self.cluster.extend([
                class("low", -5),
                class("high", 100).with(json!({"preemptionPolicy": policy})),
            ]);
            let own = self.pick(&["high", ""]);
            self.pod(json!({"priorityClassName": own}));
        }
        for number in 0..self.rng.usize(1..=self.nodes.len() + 2) {
            let pod = self.neighbour(number);
            self.cluster.push(pod);
        }
    }

    pub fn neighbour(&mut self, number: usize) -> Value {
        let requests = json!({"cpu": self.pick(&["100m", "0.5", "1100m"]), "memory": self.pick(&["256Mi", "1e9", "1500M", "2Gi"])});
        let mut container =
            json!({"name": "main", "image": "other", "resources": {"requests": requests}});
        if (self.has("host-port") || self.has("host-network")) && self.rng.bool() {
            let (protocol, ip) =
                (self.pick(&["TCP", "TCP", "UDP"]), self.pick(&["", "127.0.0.1", "127.0.0.2"]));
            container["ports"] = json!([{"containerPort": 80, "hostPort": 8080, "protocol": protocol, "hostIP": ip}]);
        }
        let node = self.any_node();
        // No kubelet runs two pods on one host port, and the scheduler frees it when either goes.
        let holds_it = |pod: &Value| {
            pod["spec"]["nodeName"] == node
                && pod["spec"]["containers"][0]["ports"] == container["ports"]
        };
        if self.cluster.iter().any(holds_it) {
            container.as_object_mut().unwrap().remove("ports");
        }
        let mut spec = json!({"nodeName": node, "containers": [container], "terminationGracePeriodSeconds": 0});
        let is_afar = self.has("anti-other-namespace") && self.rng.bool();
        if self.has("anti-symmetric") && self.rng.u8(..3) == 0 {
            let mut term = term(
                self.workload["metadata"]["name"].as_str().unwrap(),
                [HOSTNAME, HOSTNAME, ZONE][self.rng.usize(..3)],
            );
            if self.rng.bool() {
                term["namespaceSelector"] = json!({});
            }
            spec["affinity"] = json!({"podAntiAffinity": {REQUIRED: [term]}});
        }
        if self.has("preemption") {
            spec["priorityClassName"] = self.pick(&["low", "", "high"]).into();
        }
        let mut labels = json!({"app": self.pick(&["cache", "web", "batch"])});
        if self.has("finished-pods") && self.rng.bool() {
            labels["phase"] = self.pick(&["Succeeded", "Failed"]).into();
        }
        let metadata =
            json!({"labels": labels, "namespace": if is_afar { "kube-public" } else { "default" }});
        object("v1", "Pod", &format!("other-{number}"))
            .with(json!({"metadata": metadata, "spec": spec}))
    }

    pub fn amounts(&mut self) -> Value {
        json!({"cpu": self.pick(&["300m", "0.75", "1", "1300m"]), "memory": self.pick(&["700Mi", "1e9", "1.5Gi", "2500M"])})
    }

    fn add_containers(&mut self) {
        let side = if self.has("limits-only") { "limits" } else { "requests" };
        let mut main =
            json!({"name": "main", "image": "app:1", "resources": {side: self.amounts()}});
        if self.has("gpu") {
            main["resources"]["limits"]["example.com/gpu"] = 1.into();
        }
        if self.has("ephemeral") {
            main["resources"]["requests"]["ephemeral-storage"] = self.pick(&["9Gi", "15G"]).into();
        }
        if self.has("host-network") {
            main["ports"] = json!([{"containerPort": 8080}]);
        } else if self.has("host-port") {
            main["ports"] = json!([{"containerPort": 80, "hostPort": 8080, "hostIP": self.pick(&["", "127.0.0.1"])}]);
        }
        let mut inits = Vec::new();
        if self.has("sidecar") {
            inits.push(json!({"name": "sidecar", "image": "x", "restartPolicy": "Always", "resources": {"requests": self.amounts()}}));
        }
        if self.has("init") {
            inits.push(json!({"name": "init", "image": "x", "resources": {side: self.amounts()}}));
        }
        self.rng.shuffle(&mut inits);
        let mut containers = vec![main];
        if self.has("limit-range") {
            containers.push(json!({"name": "bare", "image": "x"}));
        } else if self.has("pod-level") && inits.is_empty() && !self.has("limits-only") {
            if self.rng.bool() {
                containers[0]["resources"]["requests"].as_object_mut().unwrap().remove("memory");
            }
            let side = self.pick(&["requests", "limits"]);
            self.pod(json!({"resources": {side: {"memory": "2600Mi"}}}));
        }
        let on_host = self.has("host-network");
        self.pod(json!({"containers": containers, "initContainers": inits, "hostNetwork": on_host, "terminationGracePeriodSeconds": 0}));
        if self.has("overhead") {
            let class = json!({"handler": "sandbox", "overhead": {"podFixed": {"cpu": "250m", "memory": "300Mi"}}});
            self.cluster.push(global("node.k8s.io/v1", "RuntimeClass", "sandbox").with(class));
            self.pod(json!({"runtimeClassName": "sandbox"}));
        }
    }

    fn add_placement(&mut self, own: &str) {
        let key = self.pick(&[HOSTNAME, ZONE]);
        let afar = term("web", HOSTNAME).with(json!({"namespaces": ["kube-public"]}));
        let against = [
            ("anti-self-host", term(own, HOSTNAME)),
            ("anti-self-zone", term(own, ZONE)),
            ("anti-other", term("cache", key)),
            ("anti-other-namespace", afar),
        ];
        let towards = [("affinity-other", term("web", key)), ("affinity-self", term(own, ZONE))];
        let mut constraint = |app: &str, key: &str| {
            let policies = json!({"nodeTaintsPolicy": self.pick(&["Honor", "Ignore"]), "nodeAffinityPolicy": self.pick(&["Honor", "Ignore"])});
            let skew = json!({"maxSkew": self.pick(&[1, 1, 2]), "minDomains": self.pick(&[1, 1, 1, 3]), "whenUnsatisfiable": "DoNotSchedule"});
            term(app, key).with(policies).with(skew)
        };
        let spread = [
            ("spread-host", constraint(own, HOSTNAME)),
            ("spread-zone", constraint(own, ZONE)),
            ("spread-other", constraint("cache", "disk")),
        ];
        let chosen = |all: &[(&str, Value)]| {
            all.iter()
                .filter(|(name, _)| self.has(name))
                .map(|(_, v)| v.clone())
                .collect::<Vec<_>>()
        };
        let affinity = json!({"podAntiAffinity": {REQUIRED: chosen(&against)}, "podAffinity": {REQUIRED: chosen(&towards)}});
        self.pod(json!({"affinity": affinity, "topologySpreadConstraints": chosen(&spread)}));

        if self.has("taints") && self.rng.bool() {
            let effect = self.pick(&["", "NoSchedule"]);
            self.pod(json!({"tolerations": [{"key": "team", "value": "x", "effect": effect}]}));
        }
        if self.has("node-selector") {
            self.pod(json!({"nodeSelector": {"disk": "ssd"}}));
        }
        if self.has("node-affinity") {
            let by_label = json!({"key": "gen", "operator": self.pick(&["Gt", "Lt", "NotIn"]), "values": ["6"]});
            let by_name =
                json!({"key": "metadata.name", "operator": "In", "values": [self.any_node()]});
            let terms = json!([{"matchExpressions": [by_label]}, {"matchFields": [by_name]}]);
            self.pod(
                json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}),
            );
        }
    }

    fn add_namespace_rules(&mut self) {
        if self.has("limit-range") {
            let field = self.pick(&["max", "default", "defaultRequest"]);
            let limits =
                json!([{"type": "Container", field: {"memory": self.pick(&["1200Mi", "2600Mi"])}}]);
            self.cluster.push(
                object("v1", "LimitRange", "limits").with(json!({"spec": {"limits": limits}})),
            );
        }
        if self.has("quota") {
            let (key, hard) = self.pick(&[
                ("pods", "7"),
                ("requests.cpu", "5"),
                ("memory", "10Gi"),
                ("limits.memory", "6Gi"),
                ("count/pods", "9"),
            ]);
            let scopes: &[&str] = if key == "count/pods" {
                &[]
            } else {
                self.pick(&[&[][..], &[], &["NotTerminating"], &["Terminating"]])
            };
            self.cluster.push(
                object("v1", "ResourceQuota", "quota")
                    .with(json!({"spec": {"hard": {key: hard}, "scopes": scopes}})),
            );
        }
    }
}
