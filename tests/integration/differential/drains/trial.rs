//! One case: built, put to `plimsoll what-if`, drained, and cleared away.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::generate::{Case, SHARING};
use crate::harness::http::collection_of;
use crate::harness::objects::{is_refused, is_running};
use crate::harness::{ControlPlane, REPO, eventually, tools, wait_for};

const PODS: &str = "/api/v1/namespaces/default/pods";
const BUDGETS: &str = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
const APPS: &str = "/apis/apps/v1/namespaces/default";
/// The scheduler tries a pod again within its one second of back-off.
const SCHEDULER_PAUSE: Duration = Duration::from_millis(1500);
/// kubectl tries an eviction again after five seconds.
const KUBECTL_PAUSE: Duration = Duration::from_secs(7);
/// Where all is expected to go well, only a real fault runs out of time.
const LONG_PAUSE: Duration = Duration::from_secs(30);

pub struct Outcome {
    pub verdict: String,
    pub went_well: bool,
    pub has_preempted: bool,
    pub had_unready: bool,
}

pub struct Trial<'a> {
    pub plane: &'a ControlPlane,
    pub seed: u64,
    pub case: Case,
}

impl Trial<'_> {
    pub fn run(mut self) -> Outcome {
        self.build();
        let had_unready = self.make_unready();
        let before = wait_for("the cluster is still during a snapshot", || {
            let still = self.settle();
            self.plane.accepts("plimsoll snapshot > cluster.json");
            (self.fingerprint() == still).then(|| self.pods())
        });
        let question = format!("what-if drain {}", self.case.drained.join(" "));
        let answer =
            self.plane.run(&format!("plimsoll {question} --cluster cluster.json -o json")).json();
        let verdict = answer["scenarios"][0]["verdict"].as_str().unwrap().to_owned();

        let is_drained = self.drain(if verdict == "safe" { LONG_PAUSE } else { KUBECTL_PAUSE });
        let wanted = self.placed_by_owner(&before, true);
        let has_recovered = || {
            let now = self.placed_by_owner(&self.pods(), false);
            wanted.iter().all(|(owner, pods)| now.get(owner).is_some_and(|own| own >= pods))
        };
        self.wait_for_quiet(
            if verdict == "safe" { LONG_PAUSE } else { 2 * SCHEDULER_PAUSE },
            has_recovered,
        );
        self.wait_for_quiet(SCHEDULER_PAUSE, || false);
        let went_well = is_drained && has_recovered();
        let after = self.pods();
        let is_gone = |pod: &&Value| {
            after.iter().all(|other| other["metadata"]["uid"] != pod["metadata"]["uid"])
        };
        let has_preempted =
            before.iter().filter(is_gone).any(|pod| is_running(pod) && !self.is_drained(pod));
        let wrong = if went_well { "fails" } else { "safe" };
        if verdict == wrong {
            self.keep_evidence(&question, &after, wrong);
        }
        if verdict == "unsure" {
            println!("case {} is unsure: {}", self.seed, answer["scenarios"][0]["reasons"]);
            self.plane.accepts(&format!("mkdir -p \"$REPO/target/differential\"; cp cluster.json \"$REPO/target/differential/unsure-{}.json\"", self.seed));
            println!(
                "  plimsoll {question} --cluster target/differential/unsure-{}.json",
                self.seed
            );
        }
        self.clear();
        Outcome { verdict, went_well, has_preempted, had_unready }
    }

    fn build(&self) {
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

    fn make_unready(&mut self) -> bool {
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

    fn pods(&self) -> Vec<Value> {
        self.plane.api.list(PODS)
    }

    /// Whether every workload has its pods, or waits for one that the scheduler has refused.
    fn is_settled(&self) -> bool {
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

    fn settle(&self) -> String {
        wait_for("the cluster is settled", || {
            self.wait_for_quiet(SCHEDULER_PAUSE, || false);
            self.is_settled().then(|| self.fingerprint())
        })
    }

    /// It changes whenever a pod comes, goes or moves on, and when a budget is counted anew.
    fn fingerprint(&self) -> String {
        let pods = self.pods();
        let pods = pods.iter().map(|pod| {
            json!([pod["metadata"]["uid"], pod["spec"]["nodeName"], pod["status"]["phase"]])
        });
        let budgets =
            self.plane.api.list(BUDGETS).into_iter().map(|mut budget| budget["status"].take());
        pods.chain(budgets).collect::<Value>().to_string()
    }

    /// Until nothing has changed for a `pause`, or it `is_done`.
    fn wait_for_quiet(&self, pause: Duration, mut is_done: impl FnMut() -> bool) {
        let (mut last, mut since) = (self.fingerprint(), Instant::now());
        while !is_done() && since.elapsed() < pause {
            std::thread::sleep(Duration::from_millis(200));
            let now = self.fingerprint();
            if now != last {
                (last, since) = (now, Instant::now());
            }
        }
    }

    /// Whether kubectl succeeds. It is given up on when nothing happens for a `pause`.
    fn drain(&self, pause: Duration) -> bool {
        let mut command = self.plane.command(tools::path("kubectl"));
        command.args(["drain", "--ignore-daemonsets", "--force"]).args(&self.case.drained);
        let mut kubectl = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let first = format!("/api/v1/nodes/{}", self.case.drained[0]);
        eventually("kubectl has begun", || {
            self.plane.api.get(&first)["spec"]["unschedulable"] == true
        });
        self.wait_for_quiet(pause, || kubectl.try_wait().unwrap().is_some());
        kubectl.kill().unwrap();
        kubectl.wait().unwrap().success()
    }

    fn is_drained(&self, pod: &Value) -> bool {
        self.case.drained.iter().any(|node| pod["spec"]["nodeName"] == *node)
    }

    /// How many pods of each owner have a node. `is_target` leaves out the bare pods that the drain deletes.
    fn placed_by_owner(&self, pods: &[Value], is_target: bool) -> BTreeMap<String, usize> {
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
            if !(is_target && owner.is_null() && self.is_drained(pod)) {
                *counts.entry(owner.to_string()).or_default() += 1;
            }
        }
        counts
    }

    fn keep_evidence(&self, question: &str, after: &[Value], verdict: &str) {
        let folder = format!("target/differential/drain-{}", self.seed);
        self.plane
            .accepts(&format!("mkdir -p \"$REPO/{folder}\"; cp cluster.json \"$REPO/{folder}\""));
        std::fs::write(format!("{REPO}/{folder}/pods.json"), json!(after).to_string()).unwrap();
        println!("case {} was wrongly called {verdict}, with {:?}:", self.seed, self.case.features);
        println!("  plimsoll {question} --cluster {folder}/cluster.json");
    }

    fn clear(&self) {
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
