//! One case, put to `plimsoll check` and then to the control plane.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::MOST_REPLICAS;
use super::generate::{Action, Case};
use crate::harness::http::collection_of;
use crate::harness::objects::{With, is_refused, list};
use crate::harness::{ControlPlane, REPO, eventually};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Agreement {
    AllFit,
    Denied,
    /// The shortfall hangs on something that may yet change, or the workload was stuck already.
    Warned,
    Missed,
    FalseDenial,
}

#[expect(clippy::struct_excessive_bools, reason = "each is one thing that the findings say")]
struct Verdict {
    allowed: bool,
    /// How many replicas it expects to run once the case has played out.
    placeable: usize,
    deadlocks: bool,
    /// It warns that fewer may, without saying how many.
    has_doubts: bool,
    /// The same of a rollout's first step.
    may_hang: bool,
    findings: String,
}

pub struct Trial<'a> {
    pub(super) plane: &'a ControlPlane,
    pub(super) seed: u64,
    pub(super) case: Case,
    pub(super) path: String,
    /// What the same apply holds before the workload.
    pub(super) earlier_step: Option<Value>,
    /// The node that has a shared disk before the request, and keeps it.
    disk_node: Option<Value>,
}

impl<'a> Trial<'a> {
    pub fn new(plane: &'a ControlPlane, seed: u64, case: Case) -> Self {
        let path = format!("{}/subject-{seed}", collection_of(&case.workload));
        Self { plane, seed, case, path, earlier_step: None, disk_node: None }
    }

    /// Also returns the findings on the request.
    pub fn run(mut self) -> (Agreement, String) {
        self.build_cluster();
        let (agreement, verdict) = if self.case.has("daemon-surge") {
            self.surge_daemons()
        } else {
            self.change_replicas()
        };
        if matches!(agreement, Agreement::Missed | Agreement::FalseDenial) {
            self.keep_evidence(agreement);
        }
        self.clear();
        (agreement, verdict.findings)
    }

    fn change_replicas(&mut self) -> (Agreement, Verdict) {
        let running = self.start_earlier_revision();
        if running > 0 && self.case.action != Action::Update {
            self.disk_node = self.own_pods().pop().map(|mut pod| pod["spec"]["nodeName"].take());
        }
        self.add_temporary_taints();
        self.earlier_step = self.blue_scaled_down();
        if self.case.action == Action::Roll && running > 0 {
            self.roll(running)
        } else {
            self.grow(running)
        }
    }

    /// A denial is false if any new pod gets a node.
    fn surge_daemons(&mut self) -> (Agreement, Verdict) {
        self.plane.api.create(&self.case.workload);
        let running = self.observe(usize::MAX, 0);
        self.case.workload["spec"]["template"]["metadata"]["labels"]["revision"] = "2".into();
        self.snapshot();
        let verdict = self.check(running);
        self.plane.api.json("PATCH", &self.path, &self.case.workload);
        let is_stuck = verdict.deadlocks || verdict.findings.contains("fit-pending");
        let agreement = match self.observe(running, if is_stuck { 0 } else { running }) {
            1.. if !verdict.allowed => Agreement::FalseDenial,
            placed if placed == running => Agreement::AllFit,
            _ if !verdict.allowed => Agreement::Denied,
            _ if is_stuck => Agreement::Warned,
            _ => Agreement::Missed,
        };
        (agreement, verdict)
    }

    /// Returns how many replicas run before the request that is judged.
    fn start_earlier_revision(&mut self) -> usize {
        if self.case.action == Action::Create {
            return 0;
        }
        self.snapshot();
        let most = self.boundary(0).min(if self.case.action == Action::Roll { 3 } else { 2 });
        self.plane.api.create(&self.manifest(most));
        let running = self.observe(most, most);
        if running < most {
            // The scheduler's choices left less room than there could be. The case goes on from nothing.
            self.plane.api.json("PATCH", &self.path, &json!({"spec": {"replicas": 0}}));
            eventually("the replicas are gone", || self.own_pods().is_empty());
        }

        if self.case.action == Action::Scale {
            let node = self.case.any_node();
            self.retaint(&node, |taints| {
                taints.push(json!({"key": "retired", "effect": "NoSchedule"}))
            });
        } else {
            let (amounts, keeps_size) = (self.case.amounts(), self.case.action == Action::Roll);
            let template = &mut self.case.workload["spec"]["template"];
            template["metadata"]["labels"]["revision"] = "2".into();
            for side in
                template["spec"]["containers"][0]["resources"].as_object_mut().unwrap().values_mut()
            {
                if side["cpu"].is_string() && !keeps_size {
                    side["cpu"] = amounts["cpu"].clone();
                }
            }
        }
        if running < most { 0 } else { running }
    }

    fn grow(&self, running: usize) -> (Agreement, Verdict) {
        self.snapshot();
        let floor = if self.case.action == Action::Scale { running } else { 0 };
        let fitting = self.boundary(floor);
        let asked = (fitting + 1).min(MOST_REPLICAS);
        let verdict = self.check(asked);
        self.scale_blue_down();
        match self.case.action {
            Action::Create => drop(self.plane.api.create(&self.manifest(asked))),
            Action::Update | Action::Roll => {
                drop(self.plane.api.json("PATCH", &self.path, &self.manifest(asked)))
            }
            Action::Scale => {
                let scaled = self.plane.accepts(&format!(
                    "kubectl scale {}/subject-{} --replicas={asked}",
                    self.case.workload["kind"].as_str().unwrap(),
                    self.seed
                ));
                assert_eq!(
                    scaled.stderr.contains("would deny"),
                    !verdict.allowed,
                    "case {}: /scale and check differ",
                    self.seed
                );
            }
        }
        self.end_maintenance();
        // A warning's figure is that of the cluster as it was, which no longer holds.
        let is_a_bound = !verdict.allowed || !self.case.reaches_its_best_case();
        let agreement = match self.observe(
            asked,
            if verdict.has_doubts { fitting } else { verdict.placeable.max(fitting) },
        ) {
            placed if placed > verdict.placeable && is_a_bound => Agreement::FalseDenial,
            placed if placed == asked => Agreement::AllFit,
            // Plimsoll said that this many fit, and they do not.
            placed if placed < fitting => Agreement::Missed,
            _ if verdict.allowed => Agreement::Warned,
            _ => Agreement::Denied,
        };
        (agreement, verdict)
    }

    fn roll(&self, running: usize) -> (Agreement, Verdict) {
        self.snapshot();
        let verdict = self.check(running);
        self.scale_blue_down();
        self.plane.api.json("PATCH", &self.path, &self.manifest(running));
        self.end_maintenance();
        let is_stuck = verdict.deadlocks
            || verdict.has_doubts
            || verdict.may_hang
            || verdict.placeable < running;
        let placed = self.observe(running, if is_stuck { 0 } else { running });
        let agreement = match (is_stuck, placed) {
            (true, 1..) if !verdict.allowed && (verdict.deadlocks || placed == running) => {
                Agreement::FalseDenial
            }
            _ if placed == running => Agreement::AllFit,
            (true, _) if verdict.allowed => Agreement::Warned,
            (true, _) => Agreement::Denied,
            (false, _) => Agreement::Missed,
        };
        (agreement, verdict)
    }

    fn snapshot(&self) {
        self.plane.accepts("plimsoll snapshot > cluster.json");
    }

    fn manifest(&self, replicas: usize) -> Value {
        self.case.workload.clone().with(json!({"spec": {"replicas": replicas}}))
    }

    fn check(&self, replicas: usize) -> Verdict {
        let steps = self.earlier_step.clone().into_iter().chain([self.manifest(replicas)]);
        self.plane.write("manifest.json", list(steps).to_string());
        let report =
            self.plane.run("plimsoll check manifest.json --cluster cluster.json -o json").json();
        let result = report["results"].as_array().unwrap().last().unwrap();
        let says = |text: &str| result["findings"].to_string().contains(text);

        let waits_in_vain =
            says(" exist") || says("needs affinity to") || says("its old pods still count");
        let will_fit = says("fit-waiting") && !waits_in_vain && self.case.reaches_its_best_case();
        let placeable = match result["fit"]["placeable"].as_u64() {
            Some(placeable) if !will_fit => placeable.try_into().unwrap(),
            _ => replicas,
        };
        Verdict {
            allowed: result["allowed"] == true,
            placeable,
            deadlocks: says("cannot roll out") && !will_fit,
            has_doubts: says("its namespace's node selector allows")
                || says("may get a node that cannot attach"),
            may_hang: says("can hang in a rollout"),
            findings: result["findings"].to_string(),
        }
    }

    /// The most replicas that Plimsoll expects to be placed.
    fn boundary(&self, floor: usize) -> usize {
        let fits = |replicas: &usize| {
            let verdict = self.check(*replicas);
            assert!(
                verdict.allowed || verdict.placeable < *replicas || verdict.deadlocks,
                "case {}: denied although it fits",
                self.seed
            );
            verdict.placeable == *replicas && !verdict.has_doubts
        };
        let largest = self.check(MOST_REPLICAS);
        let most = if largest.allowed && self.case.reaches_its_best_case() {
            MOST_REPLICAS
        } else {
            largest.placeable
        };
        (floor + 1..=most).rev().find(fits).unwrap_or(floor)
    }

    fn own_pods(&self) -> Vec<Value> {
        self.plane.api.list(&format!(
            "/api/v1/namespaces/default/pods?labelSelector=app%3Dsubject-{}",
            self.seed
        ))
    }

    /// How many pods of the newest template get a node. It waits longer while that is fewer than `expected`.
    fn observe(&self, asked: usize, expected: usize) -> usize {
        let revision = &self.case.workload["spec"]["template"]["metadata"]["labels"]["revision"];
        let (mut last, mut since) = ((0, 0, false), Instant::now());
        let mut has_retried = false;
        loop {
            let (all, workload) = (self.own_pods(), self.plane.api.get(&self.path));
            let pods: Vec<_> = all
                .iter()
                .filter(|pod| pod["metadata"]["labels"]["revision"] == *revision)
                .collect();
            let bound = pods.iter().filter(|pod| pod["spec"]["nodeName"].is_string()).count();
            let placed =
                if self.case.has("shared-disk") { self.beside_the_disk(&pods) } else { bound };
            let refused = pods
                .iter()
                .filter(|pod| is_refused(pod) && pod["status"]["nominatedNodeName"].is_null())
                .count();
            let is_seen =
                workload["status"]["observedGeneration"] == workload["metadata"]["generation"];
            let now = (
                placed,
                all.len(),
                bound + refused == pods.len() && (is_seen || pods.len() < asked),
            );
            if now != last {
                (last, since) = (now, Instant::now());
            }
            // A pod that was refused is tried again within the scheduler's one second of back-off.
            let patience = if placed >= expected && now.2 {
                Duration::from_millis(1300)
            } else {
                Duration::from_secs(8)
            };
            if placed == asked || since.elapsed() > patience {
                return placed;
            }
            if since.elapsed() > Duration::from_secs(4) && !has_retried {
                has_retried = true;
                self.retry_nominated(&pods);
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// The scheduler can miss that a pod's victims have gone, and then looks again only after five minutes.
    /// It sees a replacement at once.
    fn retry_nominated(&self, pods: &[&Value]) {
        for pod in pods {
            if pod["spec"]["nodeName"].is_null() && pod["status"]["nominatedNodeName"].is_string() {
                let name = pod["metadata"]["name"].as_str().unwrap();
                self.plane.api.send(
                    "DELETE",
                    &format!("/api/v1/namespaces/default/pods/{name}"),
                    "",
                );
            }
        }
    }

    /// No controller attaches disks here, so the disk is where it was, or else where most pods are.
    fn beside_the_disk(&self, pods: &[&Value]) -> usize {
        let nodes = pods.iter().map(|pod| &pod["spec"]["nodeName"]).filter(|node| node.is_string());
        let on = |node: &Value| nodes.clone().filter(|own| *own == node).count();
        self.disk_node.as_ref().map_or_else(|| nodes.clone().map(on).max().unwrap_or(0), on)
    }

    fn keep_evidence(&self, agreement: Agreement) {
        let folder = format!("target/differential/{}", self.seed);
        self.plane.accepts(&format!(
            "mkdir -p \"$REPO/{folder}\"; cp cluster.json manifest.json \"$REPO/{folder}\""
        ));
        std::fs::write(format!("{REPO}/{folder}/pods.json"), json!(self.own_pods()).to_string())
            .unwrap();
        let Case { action, features, .. } = &self.case;
        println!("case {}: {agreement:?} on {action:?} with {features:?}", self.seed);
        println!("  plimsoll check {folder}/manifest.json --cluster {folder}/cluster.json");
    }
}
