//! One case: its workloads are started, put to `plimsoll check`, and then really updated.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::generate::{CASE, Case};
use crate::harness::http::collection_of;
use crate::harness::objects::{With, global, is_refused, is_running, list, object};
use crate::harness::{ControlPlane, REPO, eventually};

/// What `check` is given of a namespace, and what is cleared away.
const NAMESPACED: [(&str, &str); 8] = [
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "ControllerRevision"),
    ("v1", "Pod"),
    ("v1", "PersistentVolumeClaim"),
    ("v1", "ResourceQuota"),
];
/// The scheduler tries a refused pod again within a second of a change.
const PATIENCE: Duration = Duration::from_secs(4);

pub struct Trial<'a> {
    pub plane: &'a ControlPlane,
    pub case: Case,
    pub manifests: Vec<Value>,
}

impl<'a> Trial<'a> {
    /// Everything up to the update.
    pub fn start(plane: &'a ControlPlane, case: Case) -> Self {
        let mut trial = Self { plane, case, manifests: Vec::new() };
        plane.api.create(&global("v1", "Namespace", &trial.case.name));
        trial.case.cluster.iter().for_each(|object| drop(plane.api.create(object)));
        eventually("the claims are bound", || {
            trial
                .list("v1", "PersistentVolumeClaim")
                .iter()
                .all(|claim| claim["status"]["phase"] == "Bound")
        });
        (0..trial.case.before.len()).for_each(|position| trial.start_workload(position));
        if trial.case.has_one_in(6, "quota") {
            let spare = trial.case.pick(&[2, 4, 6, 8, 12]);
            trial.set_quota("requests.memory", &format!("{}Gi", trial.gibibytes_in_use() + spare));
        }
        trial.manifests = trial.case.update();
        if trial.case.has("Deployment") && trial.case.has_one_in(8, "paused") {
            trial.pause();
        }
        trial
    }

    /// It is left with as many replicas as run.
    fn start_workload(&mut self, position: usize) {
        loop {
            let workload = [self.case.before[position].clone()];
            self.put(&workload[0]);
            let has_finished = self.finishes(&workload, Duration::from_millis(500));
            match workload[0]["spec"]["replicas"].as_u64() {
                Some(replicas @ 1..) if !has_finished => {
                    self.case.before[position]["spec"]["replicas"] = (replicas - 1).into()
                }
                _ => return,
            }
        }
    }

    /// The update goes in while the Deployment is paused, and what is judged is that it resumes.
    fn pause(&mut self) {
        let main = self.manifests.iter_mut().find(|one| one["metadata"]["name"] == "main").unwrap();
        main["spec"]["replicas"] = self.case.before[1]["spec"]["replicas"].clone();
        let paused = main.clone().with(json!({"spec": {"paused": true}}));
        main["spec"]["paused"] = false.into();
        self.put(&paused);
        eventually("the pause is seen", || is_seen(&self.stored(&paused)));
    }

    fn gibibytes_in_use(&self) -> u32 {
        let pods = self.list("v1", "Pod");
        let requests =
            pods.iter().map(|pod| &pod["spec"]["containers"][0]["resources"]["requests"]);
        requests.filter_map(|requests| gibibytes(&requests["memory"])).sum()
    }

    /// The quota's controller can write a count that misses the newest pod, and so let one too many in.
    pub fn has_overrun_its_quota(&self) -> bool {
        let quotas = self.list("v1", "ResourceQuota");
        let mut limits =
            quotas.iter().filter_map(|one| gibibytes(&one["spec"]["hard"]["requests.memory"]));
        limits.any(|hard| self.gibibytes_in_use() > hard)
    }

    pub fn set_quota(&self, key: &str, hard: &str) {
        let quota = object("v1", "ResourceQuota", "q").with(
            json!({"metadata": {"namespace": self.case.name}, "spec": {"hard": {key: hard}}}),
        );
        self.put(&quota);
        eventually("the quota is counted", || {
            let stored = self.stored(&quota);
            stored["status"]["hard"] == stored["spec"]["hard"]
                && stored["status"]["used"].is_object()
        });
    }

    /// Creates it, or merges it into the one that exists.
    pub fn put(&self, manifest: &Value) {
        if self.plane.api.send("POST", &collection_of(manifest), manifest.to_string()).0 != 201 {
            self.plane.api.json("PATCH", &path_of(manifest), manifest);
        }
    }

    /// Returns the warnings, among which is what the webhook would deny.
    pub fn apply(&self, manifests: &[Value]) -> String {
        let file = format!("{}.json", self.case.name);
        self.plane.write(&file, list(manifests.to_vec()).to_string());
        self.plane.accepts(&format!("kubectl apply --validate=false -f {file}")).stderr
    }

    fn path(&self, api_version: &str, kind: &str) -> String {
        collection_of(
            &object(api_version, kind, "").with(json!({"metadata": {"namespace": self.case.name}})),
        )
    }

    fn own_of_the_cluster(&self, kind: &str) -> String {
        format!(
            "{}?labelSelector={CASE}%3D{}",
            collection_of(&global("v1", kind, "")),
            self.case.name
        )
    }

    fn list(&self, api_version: &str, kind: &str) -> Vec<Value> {
        self.plane.api.list(&self.path(api_version, kind))
    }

    fn stored(&self, manifest: &Value) -> Value {
        self.plane.api.get(&path_of(manifest))
    }

    /// Other cases share the control plane, so it is given this one's objects alone.
    pub fn check(&self) -> Value {
        let namespaced =
            NAMESPACED.map(|(version, kind)| (version, kind, self.path(version, kind)));
        let global =
            ["Node", "PersistentVolume"].map(|kind| ("v1", kind, self.own_of_the_cluster(kind)));
        let objects = namespaced.into_iter().chain(global).flat_map(|(version, kind, path)| {
            self.plane
                .api
                .list(&path)
                .into_iter()
                .map(move |item| item.with(json!({"apiVersion": version, "kind": kind})))
        });
        let name = &self.case.name;
        self.plane.write(&format!("{name}-cluster.json"), list(objects).to_string());
        self.plane
            .write(&format!("{name}-manifest.json"), list(self.manifests.clone()).to_string());
        self.plane
            .run(&format!(
                "plimsoll check {name}-manifest.json --cluster {name}-cluster.json -o json"
            ))
            .json()
    }

    /// Whether all of them finish, as opposed to coming to rest short of that.
    pub fn finishes(&self, workloads: &[Value], patience: Duration) -> bool {
        let (mut last, mut since) = (Vec::new(), Instant::now());
        loop {
            std::thread::sleep(Duration::from_millis(700));
            let stored: Vec<_> = workloads.iter().map(|workload| self.stored(workload)).collect();
            let now: Vec<_> =
                stored.iter().map(|one| one["metadata"]["resourceVersion"].clone()).collect();
            if now != last {
                (last, since) = (now, Instant::now());
            }
            let has_finished = stored.iter().all(has_rolled_out);
            if !stored.iter().all(is_seen) || !(has_finished || since.elapsed() > patience) {
                continue;
            }
            let is_at_rest = |pod: &Value| {
                pod["metadata"]["deletionTimestamp"].is_null()
                    && (is_running(pod) || is_refused(pod))
            };
            if self.list("v1", "Pod").iter().all(is_at_rest) {
                return has_finished;
            }
            since = Instant::now();
        }
    }

    /// A controller waits twice as long after each pod that a quota refuses, up to 17 minutes. So
    /// it is woken, and the update has hung only if no pod comes of that.
    pub fn update_finishes(&self) -> bool {
        let mut seen: Vec<Vec<Value>> = Vec::new();
        while !self.finishes(&self.manifests, PATIENCE) {
            let pods = self.list("v1", "Pod");
            let pods = pods.iter().map(|pod| pod["metadata"]["uid"].clone()).collect();
            if !self.case.has("quota") || seen.contains(&pods) {
                return false;
            }
            seen.push(pods);
            self.wake_controllers(seen.len());
        }
        true
    }

    fn wake_controllers(&self, round: usize) {
        let change = json!({"metadata": {"annotations": {"woken": round.to_string()}}});
        for kind in ["ReplicaSet", "StatefulSet", "DaemonSet"] {
            for owner in self.list("apps/v1", kind) {
                let name = owner["metadata"]["name"].as_str().unwrap();
                let path = format!("{}/{name}", self.path("apps/v1", kind));
                self.plane.api.json("PATCH", &path, &change);
            }
        }
    }

    pub fn keep_evidence(&self, why: &str) {
        let (name, folder) = (&self.case.name, "target/differential");
        self.plane.accepts(&format!("mkdir -p \"$REPO/{folder}\"; cp {name}-cluster.json {name}-manifest.json \"$REPO/{folder}\""));
        std::fs::write(
            format!("{REPO}/{folder}/{name}-pods.json"),
            json!(self.list("v1", "Pod")).to_string(),
        )
        .unwrap();
        println!("{name}: {why}, with {:?}", self.case.features);
        println!(
            "  plimsoll check {folder}/{name}-manifest.json --cluster {folder}/{name}-cluster.json"
        );
    }

    pub fn clear(self) {
        let namespaced =
            NAMESPACED.map(|(version, kind)| self.path(version, kind) + "?gracePeriodSeconds=0");
        for path in namespaced
            .into_iter()
            .chain(["Node", "PersistentVolume"].map(|kind| self.own_of_the_cluster(kind)))
        {
            self.plane.api.send("DELETE", &path, "");
        }
    }
}

fn gibibytes(quantity: &Value) -> Option<u32> {
    quantity.as_str()?.strip_suffix("Gi")?.parse().ok()
}

fn path_of(object: &Value) -> String {
    format!("{}/{}", collection_of(object), object["metadata"]["name"].as_str().unwrap())
}

fn is_seen(workload: &Value) -> bool {
    workload["status"]["observedGeneration"] == workload["metadata"]["generation"]
}

/// As `kubectl rollout status` has it.
fn has_rolled_out(workload: &Value) -> bool {
    let number = |pointer: &str| workload.pointer(pointer).and_then(Value::as_i64).unwrap_or(0);
    let status = |field: &str| number(&format!("/status/{field}"));
    if workload["kind"] == "DaemonSet" {
        return ["updatedNumberScheduled", "numberReady"].map(status)
            == [status("desiredNumberScheduled"); 2];
    }
    let replicas = number("/spec/replicas");
    let rolled = replicas - number("/spec/updateStrategy/rollingUpdate/partition");
    ["replicas", "readyReplicas"].map(status) == [replicas; 2]
        && status("updatedReplicas") >= rolled
}
