//! A seeded random cluster, and the nodes of it that are drained.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::harness::objects::{
    HOSTNAME, REQUIRED, With, ZONE, attach_limit, budget, claim_spec, csi_driver, disk,
    local_class, local_volume, node, object, spread_on, term, workload,
};

/// The workload whose replicas all mount one `ReadWriteOnce` disk.
pub const SHARING: &str = "sharing";

pub struct Case {
    pub random: Rng,
    /// In the order in which to create them.
    pub objects: Vec<Value>,
    /// Rules of admission that are created once the pods run.
    pub newer: Vec<Value>,
    pub drained: Vec<String>,
    /// How many of the running pods turn unready before the drain.
    pub unready: usize,
    pub features: BTreeSet<&'static str>,
    pub nodes: usize,
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let nodes = random.usize(3..=6);
        let mut case = Self {
            random,
            objects: vec![local_class()],
            newer: Vec::new(),
            drained: Vec::new(),
            unready: 0,
            features: BTreeSet::new(),
            nodes,
        };
        (1..=nodes).for_each(|number| case.add_node(number));
        if case.has("daemon", 30) {
            case.objects.push(workload("DaemonSet", "agent", 0).requesting("memory", "256Mi"));
        }
        let has_priorities = case.has("priorities", 45);
        let apps = case.random.usize(2..=4);
        for number in 0..apps {
            // The higher priorities come first, so that nothing is preempted before the drain.
            let class = if number == 0 { "high" } else { "" };
            case.add_app(number, if has_priorities { class } else { "" });
        }
        if has_priorities {
            case.add_filler();
        }
        if case.has("bare", 20) {
            let spec = json!({"containers": [{"name": "main", "image": "app:1"}]});
            let app = if case.random.bool() { "app-0" } else { "bare" };
            case.objects.push(
                object("v1", "Pod", "bare")
                    .of_app(app)
                    .with(json!({"spec": spec}))
                    .requesting("memory", "1Gi"),
            );
        }
        if case.has("unready", 35) {
            case.unready = case.random.usize(1..=2);
        }
        let count = if nodes > 3 && case.has("two-nodes", 20) { 2 } else { 1 };
        let drained = case.random.choose_multiple(1..=nodes, count);
        case.drained = drained.into_iter().map(|number| format!("node-{number}")).collect();
        if case.has("attach-limits", 20) {
            case.add_attach_limits();
        }
        if case.has("shared-disk", 15) {
            case.add_shared_disk();
        }
        if case.has("newer-admission", 20) {
            case.add_newer_rule();
        }
        case
    }

    /// Most such clusters would fail any upgrade, so half of them lose the commonest causes.
    pub fn for_an_upgrade(seed: u64) -> Self {
        let mut case = Self::new(seed);
        if case.has("eased", 50) {
            case.newer.clear();
            case.objects.retain(|object| {
                object["metadata"]["name"].as_str().is_some_and(|name| !name.ends_with("-too"))
            });
            for budget in case.objects.iter_mut().filter(|own| own["kind"] == "PodDisruptionBudget")
            {
                *budget = budget
                    .take()
                    .with(json!({"spec": {"minAvailable": null, "maxUnavailable": 1}}));
            }
        }
        case
    }

    fn add_attach_limits(&mut self) {
        for number in 1..=self.nodes {
            let limit = self.pick(&[1, 1, 2]);
            self.objects.push(attach_limit(&format!("node-{number}"), limit));
        }
        let replicas = self.random.usize(self.nodes - 1..=self.nodes + 2);
        let disks = (0..replicas).flat_map(|n| disk(&format!("data-store-{n}"), "ReadWriteOnce"));
        let templates = json!([{"metadata": {"name": "data"}, "spec": claim_spec()}]);
        let spec = json!({"podManagementPolicy": "Parallel", "volumeClaimTemplates": templates});
        let store = extra("StatefulSet", "store", replicas).with(json!({"spec": spec}));
        self.objects.extend(disks.chain([store.requesting("memory", "256Mi")]));
    }

    /// Its replicas start on the first node, since the others come after them.
    fn add_shared_disk(&mut self) {
        let (replicas, memory) = self.pick(&[(1, "1Gi"), (2, "1Gi"), (2, "3Gi"), (2, "4Gi")]);
        let mut app = extra("Deployment", SHARING, replicas).requesting("memory", memory);
        if self.has("kept-together", 50) {
            let affinity = json!({"podAffinity": {REQUIRED: [term(SHARING, HOSTNAME)]}});
            app = app.with_pod(json!({"affinity": affinity}));
        }
        let driver = csi_driver(json!({"attachRequired": true}));
        let objects =
            disk("common", "ReadWriteOnce").into_iter().chain([driver, app.mounting(&["common"])]);
        self.objects.splice(2..2, objects);
        if self.random.bool() {
            self.drained = vec!["node-1".into()];
        }
    }

    fn add_newer_rule(&mut self) {
        self.objects.push(extra("Deployment", "unsized", self.nodes));
        let range = |key: &str, memory: &str| {
            let limits = json!([{"type": "Container", key: {"memory": memory}}]);
            object("v1", "LimitRange", "newer").with(json!({"spec": {"limits": limits}}))
        };
        let quota = |key: &str| {
            object("v1", "ResourceQuota", "newer").with(json!({"spec": {"hard": {key: "1Ti"}}}))
        };
        let rule = self.pick(&[
            range("defaultRequest", "256Mi"),
            range("defaultRequest", "6Gi"),
            range("defaultRequest", "20Gi"),
            range("default", "2Gi"),
            range("min", "1Gi"),
            quota("limits.memory"),
            quota("requests.storage"),
        ]);
        self.newer.push(rule);
    }

    fn has(&mut self, feature: &'static str, percent: u8) -> bool {
        let has = self.random.u8(..100) < percent;
        self.features.extend(has.then_some(feature));
        has
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.random.usize(..options.len())].clone()
    }

    fn add_node(&mut self, number: usize) {
        let memory = self.pick(&["8Gi", "12Gi", "16Gi"]);
        let status = json!({"allocatable": {"cpu": "8", "memory": memory}, "conditions": [{"type": "Ready", "status": "True"}]});
        let labels = json!({"disk": if number <= 3 { "ssd" } else { "hdd" }});
        self.objects
            .push(node(number).with(json!({"metadata": {"labels": labels}, "status": status})));
    }

    fn add_app(&mut self, number: usize, class: &str) {
        let name = &format!("app-{number}");
        let (kind, replicas) = (self.pick(&["Deployment", "StatefulSet"]), self.random.u32(1..=3));
        let sizes: &[_] =
            if class.is_empty() { &["512Mi", "1Gi", "2Gi", "3Gi"] } else { &["3Gi", "4Gi", "5Gi"] };
        let mut app = workload(kind, name, replicas)
            .requesting("memory", self.pick(sizes))
            .with_pod(json!({"priorityClassName": class, "terminationGracePeriodSeconds": 0}))
            .with_pod(self.placement(name, number));
        if kind == "StatefulSet" {
            app["spec"]["podManagementPolicy"] = self.pick(&["OrderedReady", "Parallel"]).into();
            if self.has("volumes", 25) {
                self.add_volumes(name);
                app["spec"]["volumeClaimTemplates"] =
                    json!([{"metadata": {"name": "data"}, "spec": claim_spec()}]);
            }
        }
        self.objects.push(app);
        if self.has("budget", 55) {
            self.add_budget(name, name);
            if self.has("two-budgets", 8) {
                self.add_budget(&format!("{name}-too"), name);
            }
        }
    }

    fn placement(&mut self, name: &str, number: usize) -> Value {
        let key = self.pick(&[HOSTNAME, ZONE]);
        let (feature, patch) = match self.random.u8(..12) {
            0 | 1 => (
                "anti-affinity",
                json!({"affinity": {"podAntiAffinity": {REQUIRED: [term(name, key)]}}}),
            ),
            2 | 3 => {
                let policy = self.pick(&["Honor", "Honor", "Ignore"]);
                let spread = spread_on(name, key)
                    .with(json!({"nodeTaintsPolicy": policy, "maxSkew": self.random.u8(1..=2)}));
                ("spread", json!({"topologySpreadConstraints": [spread]}))
            }
            4 => ("selector", json!({"nodeSelector": {"disk": "ssd"}})),
            5 if number > 0 => {
                ("affinity", json!({"affinity": {"podAffinity": {REQUIRED: [term("app-0", key)]}}}))
            }
            6 if number > 0 => (
                "avoids-another",
                json!({"affinity": {"podAntiAffinity": {REQUIRED: [term("app-0", HOSTNAME)]}}}),
            ),
            7 => {
                let ports = json!([{"containerPort": 80, "hostPort": 8000 + number}]);
                let resources = json!({"requests": {"memory": "1Gi"}});
                (
                    "host-port",
                    json!({"containers": [{"name": "main", "image": "app:1", "ports": ports, "resources": resources}]}),
                )
            }
            _ => ("plain", json!({})),
        };
        self.features.insert(feature);
        patch
    }

    fn add_volumes(&mut self, app: &str) {
        let key = self.pick(&[HOSTNAME, ZONE, ZONE]);
        for number in 1..=self.nodes {
            let value = node(number)["metadata"]["labels"][key].take();
            self.objects.push(local_volume(
                &format!("{app}-{number}"),
                key,
                value.as_str().unwrap(),
            ));
        }
    }

    fn add_budget(&mut self, name: &str, app: &str) {
        let mut spec = self.pick(&[
            json!({"maxUnavailable": 1}),
            json!({"maxUnavailable": 1}),
            json!({"maxUnavailable": 2}),
            json!({"maxUnavailable": "34%"}),
            json!({"minAvailable": 1}),
            json!({"minAvailable": 2}),
            json!({"minAvailable": "50%"}),
        ]);
        if self.has("always-allow", 25) {
            spec["unhealthyPodEvictionPolicy"] = "AlwaysAllow".into();
        }
        self.objects.push(budget(name, app, spec));
    }

    /// Pods of a low priority that take much of the room that is left.
    fn add_filler(&mut self) {
        let replicas = u32::try_from(self.nodes + self.random.usize(..=self.nodes)).unwrap();
        let filler = workload("Deployment", "filler", replicas)
            .requesting("memory", self.pick(&["1Gi", "2Gi", "3Gi"]));
        self.objects.push(
            filler
                .with_pod(json!({"priorityClassName": "low", "terminationGracePeriodSeconds": 0})),
        );
    }
}

fn extra(kind: &str, name: &str, replicas: usize) -> Value {
    let spec = json!({"containers": [{"name": "main", "image": "app:1"}], "terminationGracePeriodSeconds": 0});
    workload(kind, name, replicas.try_into().unwrap()).with_pod(spec)
}
