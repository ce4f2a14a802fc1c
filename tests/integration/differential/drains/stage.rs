//! A random cluster on a real control plane: built, watched until it is still, and cleared away.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::generate::{Case, SHARING};
use crate::differential::setting;
use crate::harness::http::collection_of;
use crate::harness::objects::{With, global, is_refused, is_running};
use crate::harness::{ControlPlane, eventually, wait_for};

pub const PODS: &str = "/api/v1/namespaces/default/pods";
pub const BUDGETS: &str = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
const APPS: &str = "/apis/apps/v1/namespaces/default";
/// The scheduler tries a pod again within its one second of back-off.
pub const SCHEDULER_PAUSE: Duration = Duration::from_millis(1500);
/// Where all is expected to go well, only a real fault runs out of time.
pub const LONG_PAUSE: Duration = Duration::from_secs(30);

pub struct Stage<'a> {
    pub plane: &'a ControlPlane,
    pub seed: u64,
    pub case: Case,
}

/// Runs the cases that `PLIMSOLL_CASES` and `PLIMSOLL_SEED` choose.
pub fn each_case<T: Send>(by_default: u64, run: impl Fn(&ControlPlane, u64) -> T + Sync) -> Vec<T> {
    let (first, cases) = (setting("PLIMSOLL_SEED", 1), setting("PLIMSOLL_CASES", by_default));
    let (next, outcomes) = (AtomicU64::new(first), Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for _ in 0..if cases > 20 { 4 } else { 1 } {
            scope.spawn(|| {
                let plane = ControlPlane::for_drains();
                for (name, value) in [("low", -10), ("high", 1000)] {
                    let class = global("scheduling.k8s.io/v1", "PriorityClass", name);
                    plane.api.create(&class.with(json!({"value": value})));
                }
                let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for seed in seeds.take_while(|seed| *seed < first + cases) {
                    let outcome = run(&plane, seed);
                    outcomes.lock().push(outcome);
                }
            });
        }
    });
    outcomes.into_inner()
}

impl Stage<'_> {
    /// Writes `cluster.json`, and returns the pods that it has.
    pub fn snapshot(&self) -> Vec<Value> {
        wait_for("the cluster is still during a snapshot", || {
            let still = self.settle();
            self.plane.accepts("plimsoll snapshot > cluster.json");
            (self.fingerprint() == still).then(|| self.pods())
        })
    }

    /// The one scenario of a `plimsoll what-if` about the snapshot.
    pub fn ask(&self, question: &str) -> Value {
        let run = self.plane.run(&format!("plimsoll {question} --cluster cluster.json -o json"));
        run.json()["scenarios"][0].take()
    }

    /// Keeps the snapshot and the pods as they are now, and says how to ask again.
    pub fn keep_evidence(&self, name: &str, question: &str, why: &str) {
        let folder = format!("target/differential/{name}-{}", self.seed);
        self.plane.write("pods.json", json!(self.pods()).to_string());
        self.plane.accepts(&format!(
            "mkdir -p \"$REPO/{folder}\"; cp cluster.json pods.json \"$REPO/{folder}\""
        ));
        println!("case {} {why}, with {:?}:", self.seed, self.case.features);
        println!("  plimsoll {question} --cluster {folder}/cluster.json");
    }

    /// Whether each owner has as many pods with a node as `before`, but for the bare pods that were
    /// on the `drained` nodes.
    pub fn has_recovered(&self, before: &[Value], drained: &[String]) -> bool {
        let now = Self::placed_by_owner(&self.pods(), &[]);
        let wanted = Self::placed_by_owner(before, drained);
        wanted.iter().all(|(owner, pods)| now.get(owner).is_some_and(|own| own >= pods))
    }

    pub fn build(&self) {
        for object in &self.case.objects {
            // Each workload is in place before the next can take its room.
            let is_pod_or_node = object["kind"] == "Pod" || object["kind"] == "Node";
            if object["spec"]["template"].is_object() || is_pod_or_node {
                eventually("the pods so far are settled", || self.is_settled());
            }
            self.plane.api.json("POST", &collection_of(object), object);
        }
        self.settle();
        for rule in &self.case.newer {
            self.plane.api.json("POST", &collection_of(rule), rule);
        }
    }

    pub fn make_unready(&mut self) -> bool {
        let mut running = self.pods();
        running.retain(|pod| {
            is_running(pod)
                && pod["metadata"]["labels"]["app"].as_str().unwrap().starts_with("app-")
        });
        let chosen = self.case.random.choose_multiple(running, self.case.unready);
        for pod in &chosen {
            let path = format!("{PODS}/{}/status", pod["metadata"]["name"].as_str().unwrap());
            self.plane.api.json(
                "PATCH",
                &path,
                &json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}),
            );
        }
        !chosen.is_empty()
    }

    pub fn pods(&self) -> Vec<Value> {
        self.plane.api.list(PODS)
    }

    /// Whether every workload has its pods, or waits for one that the scheduler has refused.
    pub fn is_settled(&self) -> bool {
        let workloads = ["deployments", "statefulsets"]
            .map(|plural| self.plane.api.list(&format!("{APPS}/{plural}")));
        let pods = self.pods();
        let has_its_pods = |workload: &Value| {
            let own: Vec<_> = pods
                .iter()
                .filter(|pod| {
                    pod["metadata"]["labels"]["app"] == workload["metadata"]["name"]
                        && pod["metadata"]["name"] != "bare"
                })
                .collect();
            workload["spec"]["replicas"] == own.len() || own.into_iter().any(is_refused)
        };
        let is_still = |pod: &Value| {
            is_running(pod) || (is_refused(pod) && pod["status"]["nominatedNodeName"].is_null())
        };
        workloads.iter().flatten().all(has_its_pods) && pods.iter().all(is_still)
    }

    pub fn settle(&self) -> String {
        wait_for("the cluster is settled", || {
            self.wait_for_quiet(SCHEDULER_PAUSE, || false);
            self.is_settled().then(|| self.fingerprint())
        })
    }

    /// It changes whenever a pod comes, goes or moves on, and when a budget is counted anew.
    pub fn fingerprint(&self) -> String {
        let pods = self.pods();
        let pods = pods.iter().map(|pod| {
            json!([pod["metadata"]["uid"], pod["spec"]["nodeName"], pod["status"]["phase"]])
        });
        let budgets =
            self.plane.api.list(BUDGETS).into_iter().map(|mut budget| budget["status"].take());
        pods.chain(budgets).collect::<Value>().to_string()
    }

    /// Until nothing has changed for a `pause`, or it `is_done`.
    pub fn wait_for_quiet(&self, pause: Duration, mut is_done: impl FnMut() -> bool) {
        let (mut last, mut since) = (self.fingerprint(), Instant::now());
        while !is_done() && since.elapsed() < pause {
            std::thread::sleep(Duration::from_millis(200));
            let now = self.fingerprint();
            if now != last {
                (last, since) = (now, Instant::now());
            }
        }
    }

    /// How many pods of each owner have a node. Bare pods on the `drained` nodes are left out.
    fn placed_by_owner(pods: &[Value], drained: &[String]) -> BTreeMap<String, usize> {
        let (mut counts, mut node_with_disk) = (BTreeMap::new(), None);
        for pod in pods
            .iter()
            .filter(|pod| is_running(pod) && pod["metadata"]["deletionTimestamp"].is_null())
        {
            let owner = &pod["metadata"]["ownerReferences"][0]["name"];
            // A kubelet would not start a pod whose disk is attached to another node.
            let node = &pod["spec"]["nodeName"];
            if pod["metadata"]["labels"]["app"] == SHARING
                && *node_with_disk.get_or_insert(node) != node
            {
                continue;
            }
            if !(owner.is_null() && drained.iter().any(|name| node == name)) {
                *counts.entry(owner.to_string()).or_default() += 1;
            }
        }
        counts
    }

    pub fn clear(&self) {
        let api = &self.plane.api;
        let makers = ["deployments", "statefulsets", "daemonsets", "replicasets"]
            .map(|plural| format!("{APPS}/{plural}"));
        let rest = [
            &format!("{PODS}?gracePeriodSeconds=0"),
            "/api/v1/namespaces/default/persistentvolumeclaims",
            "/api/v1/namespaces/default/limitranges",
            "/api/v1/namespaces/default/resourcequotas",
            BUDGETS,
        ];
        let global = [
            "/api/v1/persistentvolumes",
            "/api/v1/nodes",
            "/apis/storage.k8s.io/v1/csinodes",
            "/apis/storage.k8s.io/v1/csidrivers",
            "/apis/storage.k8s.io/v1/storageclasses",
        ];
        eventually("the case is gone", || {
            let mut paths = makers.iter().map(String::as_str).chain(rest).chain(global);
            paths.all(|path| {
                api.json("DELETE", path, &Value::Null)["items"].as_array().is_none_or(Vec::is_empty)
            })
        });
    }
}
