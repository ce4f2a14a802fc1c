//! Builds a case's cluster, changes it around the request, and clears it away.

use std::time::Duration;

use serde_json::{Value, json};

use super::surroundings::Surroundings;
use super::trial::Trial;
use crate::harness::http::collection_of;
use crate::harness::objects::{With, is_refused, is_running};
use crate::harness::{eventually, wait_for};

const BLUE: &str = "/apis/apps/v1/namespaces/default/deployments/blue";

impl Trial<'_> {
    pub(super) fn build_cluster(&self) {
        let api = &self.plane.api;
        for object in &self.case.cluster {
            // Admission learns of a new PriorityClass a moment after it is stored.
            eventually("the object is created", || {
                let (status, text) = api.send("POST", &collection_of(object), object.to_string());
                assert!(
                    status == 201 || text.contains("no PriorityClass"),
                    "case {}: {text}",
                    self.seed
                );
                status == 201
            });
        }
        let is_settled = |pod: &Value| pod["status"]["phase"] != "Pending";
        eventually("the neighbours run", || api.list("/api/v1/pods").iter().all(is_settled));
        eventually("claims are bound", || {
            api.list("/api/v1/persistentvolumeclaims")
                .iter()
                .all(|c| c["status"]["phase"] == "Bound")
        });
        eventually("volumes are ready", || {
            api.list("/api/v1/persistentvolumes").iter().all(is_settled)
        });
        eventually("quotas are counted", || {
            api.list("/api/v1/resourcequotas")
                .iter()
                .all(|quota| quota["status"]["used"].is_object())
        });
        self.start_blue();
        self.annotate_namespace(&self.case.surroundings.namespace_annotations);
    }

    fn annotate_namespace(&self, annotations: &Value) {
        self.plane.api.json(
            "PATCH",
            "/api/v1/namespaces/default",
            &json!({"metadata": {"annotations": annotations}}),
        );
    }

    /// It is left with the replicas that run, since a Pending one would compete for room.
    fn start_blue(&self) {
        let Some((blue, _)) = &self.case.surroundings.scaled_down else { return };
        let api = &self.plane.api;
        let pods = || api.list("/api/v1/namespaces/default/pods?labelSelector=colour");
        api.create(blue);
        let running = wait_for("its pods run or are refused", || {
            let is_over_quota = api.get(BLUE)["status"].to_string().contains("ReplicaFailure");
            let pods = pods();
            let is_settled = |pod: &Value| {
                is_running(pod) || (is_refused(pod) && pod["status"]["nominatedNodeName"].is_null())
            };
            let are_all_made = is_over_quota || blue["spec"]["replicas"] == pods.len();
            (are_all_made && pods.iter().all(is_settled))
                .then(|| pods.iter().filter(|pod| is_running(pod)).count())
        });
        if blue["spec"]["replicas"] != running {
            api.json("PATCH", BLUE, &json!({"spec": {"replicas": running}}));
            eventually("the others are gone", || {
                pods().len() == running && pods().iter().all(is_running)
            });
            // Quota gives their share back a moment later.
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    /// The Deployment as the same apply scales it down.
    pub(super) fn blue_scaled_down(&self) -> Option<Value> {
        let (blue, kept) = self.case.surroundings.scaled_down.as_ref()?;
        let running = self.plane.api.get(BLUE)["spec"]["replicas"].as_u64().unwrap();
        Some(blue.clone().with(json!({"spec": {"replicas": running.min(*kept as u64)}})))
    }

    pub(super) fn scale_blue_down(&self) {
        if let Some(blue) = &self.earlier_step {
            self.plane.api.json("PATCH", BLUE, blue);
        }
    }

    /// Rewrites a node's taints.
    pub(super) fn retaint(&self, node: &str, edit: impl FnOnce(&mut Vec<Value>)) {
        let path = format!("/api/v1/nodes/{node}");
        let mut taints = serde_json::from_value(self.plane.api.get(&path)["spec"]["taints"].take())
            .unwrap_or_default();
        edit(&mut taints);
        self.plane.api.json("PATCH", &path, &json!({"spec": {"taints": taints}}));
    }

    pub(super) fn add_temporary_taints(&self) {
        for (node, key) in &self.case.surroundings.temporary_taints {
            self.retaint(node, |taints| taints.push(json!({"key": key, "effect": "NoSchedule"})));
        }
    }

    /// Cordons end too. In other cases they stay, and the count as things are is put to the test.
    pub(super) fn end_maintenance(&self) {
        if !self.case.reaches_its_best_case() {
            return;
        }
        for (node, key) in &self.case.surroundings.temporary_taints {
            self.retaint(node, |taints| taints.retain(|taint| taint["key"] != *key));
        }
        for node in &self.case.nodes {
            self.plane.api.json(
                "PATCH",
                &format!("/api/v1/nodes/{node}"),
                &json!({"spec": {"unschedulable": false}}),
            );
        }
    }

    pub(super) fn clear(&self) {
        let api = &self.plane.api;
        api.send("DELETE", &self.path, "");
        api.send("DELETE", BLUE, "");
        self.annotate_namespace(&Surroundings::without_annotations());
        let namespaced = ["resourcequotas", "limitranges", "persistentvolumeclaims"]
            .map(|plural| format!("/api/v1/namespaces/default/{plural}"));
        eventually("the pods are gone", || {
            let pods = ["default", "kube-public"]
                .map(|name| format!("/api/v1/namespaces/{name}/pods?gracePeriodSeconds=0"));
            let sets = "/apis/apps/v1/namespaces/default/replicasets".to_owned();
            [sets].iter().chain(&pods).all(|path| {
                api.json("DELETE", path, &Value::Null)["items"].as_array().is_none_or(Vec::is_empty)
            })
        });
        let global = [
            "/api/v1/persistentvolumes",
            "/api/v1/nodes",
            "/apis/storage.k8s.io/v1/storageclasses",
            "/apis/storage.k8s.io/v1/csidrivers",
            "/apis/storage.k8s.io/v1/csinodes",
            "/apis/node.k8s.io/v1/runtimeclasses",
            "/apis/scheduling.k8s.io/v1/priorityclasses/low",
            "/apis/scheduling.k8s.io/v1/priorityclasses/high",
        ];
        for path in namespaced.iter().map(String::as_str).chain(global) {
            api.send("DELETE", path, "");
        }
    }
}
