//! Seeded random rollouts on a few nodes that have little room to spare.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::harness::objects::*;

/// A case has a namespace and nodes of its own, which carry this label.
pub const CASE: &str = "case";

pub struct Case {
    pub name: String,
    pub features: Vec<&'static str>,
    /// Nodes and volumes.
    pub cluster: Vec<Value>,
    /// The workloads that run at first.
    pub before: Vec<Value>,
    rng: Rng,
}

impl Case {
    pub fn new(seed: u64, name: String) -> Self {
        let mut rng = Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let kind = [
            "Deployment",
            "Deployment",
            "Deployment",
            "Deployment",
            "StatefulSet",
            "StatefulSet",
            "DaemonSet",
        ][rng.usize(..7)];
        let mut case =
            Self { name, features: vec![kind], cluster: Vec::new(), before: Vec::new(), rng };
        let nodes = case.rng.usize(2..=5);
        case.cluster = (0..nodes).map(|number| case.node(number)).collect();

        let other = case.workload("Deployment", "other", nodes);
        let main = case.workload(kind, "main", nodes + 1);
        let main = case.with_a_rule(main, 2);
        let main = case.with_a_strategy(main);
        case.before = vec![other, main];
        if kind == "StatefulSet" && case.has_one_in(2, "volumes") {
            case.add_volumes(nodes);
        }
        case
    }

    pub fn has(&self, feature: &str) -> bool {
        self.features.contains(&feature)
    }

    pub fn has_one_in(&mut self, times: u8, feature: &'static str) -> bool {
        let has = self.rng.u8(..times) == 0;
        self.features.extend(has.then_some(feature));
        has
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn node(&mut self, number: usize) -> Value {
        let name = format!("{}-n{number}", self.name);
        let labels = json!({CASE: self.name, HOSTNAME: name, ZONE: (["a", "b", "c"][number % 3]), "disk": self.pick(&["ssd", "ssd", "hdd"])});
        let allocatable = json!({"cpu": "8", "memory": self.pick(&["8Gi", "8Gi", "10Gi", "12Gi"]), "pods": "110"});
        global("v1", "Node", &name)
            .with(json!({"metadata": {"labels": labels}, "status": {"allocatable": allocatable}}))
    }

    fn workload(&mut self, kind: &str, name: &str, most: usize) -> Value {
        let replicas = self.rng.usize(1..=most).try_into().unwrap();
        workload(kind, name, replicas)
            .with(json!({"metadata": {"namespace": self.name}}))
            .with_pod(node_affinity(&format!("{CASE} In {}", self.name)))
            .with_pod(json!({"terminationGracePeriodSeconds": self.pick(&[0, 30])}))
            .requesting("memory", &format!("{}Gi", self.rng.u8(1..=4)))
    }

    fn with_a_rule(&mut self, mut main: Value, one_in: u8) -> Value {
        if self.has("DaemonSet") || self.rng.u8(..one_in) > 0 {
            return main;
        }
        let apart = |key| json!({"affinity": {"podAntiAffinity": {REQUIRED: [term("main", key)]}}});
        let spread = |key| json!({"topologySpreadConstraints": [spread_on("main", key)]});
        let rules = [
            ("anti-host", apart(HOSTNAME)),
            ("anti-zone", apart(ZONE)),
            ("spread-host", spread(HOSTNAME)),
            ("spread-zone", spread(ZONE)),
            ("host-port", json!({})),
        ];
        let (feature, rule) = self.pick(&rules);
        self.features.push(feature);
        if feature == "host-port" {
            main["spec"]["template"]["spec"]["containers"][0]["ports"] =
                json!([{"containerPort": 80, "hostPort": 8080}]);
        }
        main.with_pod(rule)
    }

    fn with_a_strategy(&mut self, main: Value) -> Value {
        let rolling = |surge: Value, unavailable: Value| json!({"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}});
        let choices = match self.features[0] {
            "Deployment" => vec![
                json!({}),
                json!({}),
                json!({"strategy": rolling(json!(1), json!(0))}),
                json!({"strategy": rolling(json!(2), json!(0))}),
                json!({"strategy": rolling(json!(0), json!(1))}),
                json!({"strategy": rolling(json!("50%"), json!("34%"))}),
                json!({"strategy": {"type": "Recreate"}}),
            ],
            "StatefulSet" => vec![
                json!({}),
                json!({"podManagementPolicy": "Parallel"}),
                json!({"updateStrategy": {"rollingUpdate": {"partition": self.rng.u8(1..4)}}}),
            ],
            _ => vec![json!({}), json!({"updateStrategy": rolling(json!(1), json!(0))})],
        };
        main.with(json!({"spec": self.pick(&choices)}))
    }

    /// Each ordinal has a claim that is bound to a volume on one node or in one zone.
    fn add_volumes(&mut self, nodes: usize) {
        let key = self.pick(&[HOSTNAME, ZONE]);
        let class = json!({"storageClassName": ""});
        for ordinal in 0..nodes + 3 {
            let (volume, claim) =
                (format!("{}-{ordinal}", self.name), format!("data-main-{ordinal}"));
            let place = self.cluster[(ordinal + self.rng.usize(..2)) % nodes]["metadata"]["labels"]
                [key]
                .clone();
            let bound =
                class.clone().with(json!({"claimRef": {"namespace": self.name, "name": claim}}));
            let spec = claim_spec().with(class.clone()).with(json!({"volumeName": volume}));
            self.cluster.extend([
                local_volume(&volume, key, place.as_str().unwrap())
                    .with(json!({"metadata": {"labels": {CASE: self.name}}, "spec": bound})),
                object("v1", "PersistentVolumeClaim", &claim)
                    .with(json!({"metadata": {"namespace": self.name}, "spec": spec})),
            ]);
        }
        self.before[1]["spec"]["volumeClaimTemplates"] =
            json!([{"metadata": {"name": "data"}, "spec": claim_spec().with(class)}]);
    }

    /// The manifests of the update, in the order in which they are applied.
    pub fn update(&mut self) -> Vec<Value> {
        let mut main = self.resized(self.before[1].clone());
        if let Some(replicas) = main["spec"]["replicas"].as_i64() {
            let (feature, change) = self.pick(&[
                ("more", 1),
                ("more", 2),
                ("fewer", -1),
                ("as-many", 0),
                ("as-many", 0),
                ("as-many", 0),
            ]);
            self.features.push(feature);
            main["spec"]["replicas"] = (replicas + change).max(1).into();
            if self.has_one_in(3, "injection") {
                main = main.spread(self.pick(&[
                    "one-per-node",
                    "one-per-node",
                    "one-per-zone",
                    "even-nodes",
                    "even-zones",
                    "ha",
                ]));
            } else {
                main = self.with_a_rule(main, 5);
            }
        }
        if self.has_one_in(8, "selector") {
            main = main.with_pod(json!({"nodeSelector": {"disk": "ssd"}}));
        }
        let mut all = vec![main];
        if self.has_one_in(4, "together") {
            all.push(self.resized(self.before[0].clone()));
            self.rng.shuffle(&mut all);
        }
        all
    }

    fn resized(&mut self, mut workload: Value) -> Value {
        let container = &mut workload["spec"]["template"]["spec"]["containers"][0];
        container["image"] = "app:2".into();
        let before: i32 = container["resources"]["requests"]["memory"]
            .as_str()
            .unwrap()
            .trim_end_matches("Gi")
            .parse()
            .unwrap();
        let after = (before + self.pick(&[0, 0, 1, 2, 3, -1])).max(1);
        workload.requesting("memory", &format!("{after}Gi"))
    }
}
