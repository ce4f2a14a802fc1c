//! Every fix that is printed is followed as a reader would, from its words alone, and must pass.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::engine::finding::{Code, Severity};
use crate::engine::rules::fit::{Change, explain, judge};
use crate::objects::workload::Workload;
use crate::scene::objects::{
    HOSTNAME, With, ZONE, node, object, pod, pods_of, revision, spread_on, workload,
};
use crate::scene::{Scene, parsed};

const CASES: u64 = 500;

#[derive(Debug, Clone)]
struct Sample {
    cluster: Vec<Value>,
    /// What each node's DaemonSet pod requests.
    daemon: Option<Value>,
    stored: Option<Value>,
    manifest: Value,
}

fn sized(object: Value, rng: &mut Rng) -> Value {
    object
        .requesting("cpu", &format!("{}m", rng.u32(50..2500)))
        .requesting("memory", &format!("{}Mi", rng.u32(64..5000)))
}

fn one_in(rng: &mut Rng, times: u8) -> bool {
    rng.u8(..times) == 0
}

impl Sample {
    fn new(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let nodes = rng.usize(1..5);
        let mut cluster = Vec::new();
        for number in 1..=nodes {
            let taints = Vec::from_iter(
                one_in(rng, 6).then(|| json!({"key": "team", "effect": "NoSchedule"})),
            );
            let spec = json!({"taints": taints, "unschedulable": one_in(rng, 10)});
            let allocatable = json!({"memory": format!("{}Gi", rng.u32(4..12))});
            cluster.push(
                node(number).with(json!({"spec": spec, "status": {"allocatable": allocatable}})),
            );
            cluster.extend(
                rng.bool().then(|| sized(pod(&format!("other-{number}"), number, "0"), rng)),
            );
        }
        if one_in(rng, 3) {
            let hard = json!({"requests.memory": format!("{}Gi", rng.u32(4..30))});
            cluster.push(object("v1", "ResourceQuota", "q").with(json!({"spec": {"hard": hard}})));
        }
        let daemon = one_in(rng, 3).then(|| {
            let daemons = workload("DaemonSet", "agent", 1)
                .requesting("memory", &format!("{}Mi", rng.u32(500..3000)));
            daemons.with_pod(json!({"tolerations": [{"operator": "Exists"}]}))
        });

        let mut manifest = Self::workload(rng);
        let stored = rng.bool().then(|| manifest.clone());
        if let Some(stored) = &stored {
            cluster.extend(Self::running(stored, nodes, rng));
            manifest = match rng.u8(..3) {
                0 => sized(manifest, rng),
                1 => manifest
                    .with(json!({"spec": {"template": {"metadata": {"labels": {"new": ""}}}}})),
                _ => manifest.with(json!({"spec": {"replicas": rng.u32(4..9)}})),
            };
        }
        Self { cluster, daemon, stored, manifest }
    }

    fn workload(rng: &mut Rng) -> Value {
        let kind = ["Deployment", "Deployment", "StatefulSet", "StatefulSet", "DaemonSet", "Job"]
            [rng.usize(..6)];
        let plain = sized(workload(kind, "app", rng.u32(1..5)), rng);
        let surge = json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}});
        match rng.u8(..8) {
            0..4 if kind == "DaemonSet" => plain.with(json!({"spec": {"updateStrategy": surge}})),
            0 | 1 => plain.apart(),
            2 => plain.with_pod(json!({"topologySpreadConstraints": [spread_on("app", ZONE)]})),
            3 | 4 => plain.with_pod(json!({"nodeSelector": {ZONE: "a"}})),
            5 => plain.with_pod(json!({"priorityClassName": "missing"})),
            _ => plain,
        }
    }

    /// Its pods, on one node after another. Some workloads' have a sidecar.
    fn running(stored: &Value, nodes: usize, rng: &mut Rng) -> Vec<Value> {
        let replicas =
            stored["spec"]["replicas"].as_u64().map_or(nodes, |all| all.try_into().unwrap());
        let places: Vec<_> = (1..=nodes).cycle().take(replicas).collect();
        let mut all = if stored["kind"] == "Deployment" {
            revision(stored, "a", &places)
        } else {
            pods_of(stored, &places)
        };
        let proxy = one_in(rng, 4)
            .then(|| json!({"name": "proxy", "resources": {"requests": {"memory": "300Mi"}}}));
        for containers in
            all.iter_mut().filter_map(|one| one.pointer_mut("/spec/containers")?.as_array_mut())
        {
            containers.extend(proxy.clone());
        }
        all
    }

    /// Every node gets its DaemonSet pod, also one that a fix has added.
    fn scene(&self) -> Scene {
        let nodes = self
            .cluster
            .iter()
            .filter(|one| one["kind"] == "Node")
            .map(|node| &node["metadata"]["name"]);
        let daemons = self.daemon.iter().flat_map(|daemons| {
            let each = nodes.clone().map(|name| {
                let place = json!({"metadata": {"name": name}, "spec": {"nodeName": name}});
                pods_of(daemons, &[1]).remove(0).with(place)
            });
            each.chain([daemons.clone()])
        });
        let of_the_system =
            daemons.map(|one| one.with(json!({"metadata": {"namespace": "kube-system"}})));
        Scene::new(self.cluster.iter().cloned().chain(of_the_system).chain(self.stored.clone()))
    }

    /// A manifest that is the stored workload is explained as it runs, and audited.
    fn ask<T>(&self, ask: impl Fn(&Workload, Change<&Workload>, &Scene) -> T) -> T {
        let stored = self.stored.as_ref().map(|one| (one, parsed(one)));
        let change = match &stored {
            None => Change::Create,
            Some((stored, _)) if **stored == self.manifest => Change::Unchanged,
            Some((stored, old)) => Change::Update {
                old,
                new_template: stored["spec"]["template"] != self.manifest["spec"]["template"],
                revision: None,
            },
        };
        ask(&parsed(&self.manifest), change, &self.scene())
    }

    /// The text of `check` or `audit`, and of `explain`.
    fn printed(&self) -> [String; 2] {
        self.ask(|workload, change, scene| {
            let policies = scene.context().policies;
            let findings = judge(workload, change, "", policies, &scene.view()).findings;
            let checked = findings.iter().map(|finding| finding.message.to_string());
            let mut explained = Vec::new();
            explain(workload, change, policies, &scene.view(), |one| {
                explained.extend(one.conclusions.iter().map(ToString::to_string));
            });
            [checked.collect::<Vec<_>>().join("\n"), explained.join("\n")]
        })
    }

    /// What is denied, or allowed although its pods will wait for good.
    fn objections(&self) -> Vec<String> {
        self.ask(|workload, change, scene| {
            let findings =
                judge(workload, change, "", scene.context().policies, &scene.view()).findings;
            let against = findings.into_iter().filter(|one| {
                one.severity == Severity::Deny
                    || matches!(one.code, Code::FitPending | Code::FitRolloutMayHang)
            });
            against.map(|finding| finding.message.to_string()).collect()
        })
    }

    /// Also returns the sort of the fix.
    fn following(mut self, fix: &str) -> (Self, &'static str) {
        let manifest = self.manifest.clone();
        let rolling = |field: &str, both: Value| {
            manifest.clone().with(json!({"spec": {field: {"rollingUpdate": both}}}))
        };
        let sort;
        (self.manifest, sort) = match *fix.split(' ').collect::<Vec<_>>() {
            [replicas, "replica" | "replicas", ..] => (
                manifest.with(json!({"spec": {"replicas": replicas.parse::<u32>().unwrap()}})),
                "replicas",
            ),
            ["a", "cpu", "request", "of", most, "or", "less"] => {
                (manifest.requesting("cpu", most), "cpu")
            }
            ["a", "memory", "request", "of", most, "or", "less"] => {
                (manifest.requesting("memory", most), "memory")
            }
            ["a", "toleration", "for", key] => (
                manifest.with_pod(json!({"tolerations": [{"key": key, "operator": "Exists"}]})),
                "toleration",
            ),
            ["no", "nodeSelector"] => {
                (manifest.with_pod(json!({"nodeSelector": null})), "selector")
            }
            ["strategy.rollingUpdate.maxUnavailable:", pods] => (
                rolling("strategy", json!({"maxUnavailable": pods.parse::<u32>().unwrap()})),
                "strategy",
            ),
            [value, "in", "the", "nodeSelector"] => {
                let (key, value) = value.split_once('=').unwrap();
                (manifest.with_pod(json!({"nodeSelector": {key: value}})), "selector")
            }
            ["updateStrategy.rollingUpdate.maxSurge:", "0", "with", "maxUnavailable:", "1"] => {
                (rolling("updateStrategy", json!({"maxSurge": 0, "maxUnavailable": 1})), "surge")
            }
            [key, "of", amount, "in", "the", "quota"] => {
                self.cluster.push(
                    object("v1", "ResourceQuota", "q")
                        .with(json!({"spec": {"hard": {key: amount}}})),
                );
                (manifest, "quota")
            }
            [number, "more", "node" | "nodes", "like", like] => {
                let like = self
                    .cluster
                    .iter()
                    .find(|one| one["metadata"]["name"] == like)
                    .unwrap()
                    .clone();
                let first = self.cluster.len();
                for name in (0..if number == "one" { 1 } else { number.parse::<u32>().unwrap() })
                    .map(|n| format!("new-{first}-{n}"))
                {
                    self.cluster.push(
                        like.clone()
                            .with(json!({"metadata": {"name": name, "labels": {HOSTNAME: name}}})),
                    );
                }
                (manifest, "nodes")
            }
            _ => panic!("nobody could follow {fix:?}"),
        };
        (self, sort)
    }
}

fn fixes_in(text: &str) -> Vec<&str> {
    let lines =
        text.lines().filter_map(|line| line.split_once("would pass: ")?.1.strip_suffix('.'));
    lines.flat_map(|line| line.split("; ")).collect()
}

#[test]
fn every_fix_that_check_or_explain_prints_passes() {
    let mut sorts = [BTreeSet::new(), BTreeSet::new()];
    for seed in 0..CASES {
        let requested = Sample::new(seed);
        let as_it_runs =
            requested.stored.clone().map(|manifest| Sample { manifest, ..requested.clone() });
        for sample in as_it_runs.into_iter().chain([requested]) {
            for (text, seen) in sample.printed().iter().zip(&mut sorts) {
                for fix in fixes_in(text) {
                    let mut fixed = sample.clone();
                    for part in fix.split(", together with ") {
                        let sort;
                        (fixed, sort) = fixed.following(part);
                        seen.insert(sort);
                    }
                    assert_eq!(
                        fixed.objections(),
                        [""; 0],
                        "case {seed}, after {fix:?} from:\n{text}"
                    );
                }
            }
        }
    }
    assert_eq!(sorts.each_ref().map(BTreeSet::len), [9, 9], "{sorts:?}");
}
