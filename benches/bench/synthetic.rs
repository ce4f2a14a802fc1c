//! A cluster of any size in Kubernetes' own proportions: 30 pods and 2 Services to a node.
//!
//! Each workload has 15 pods, and each namespace 20 workloads. One workload in five is a StatefulSet with anti-affinity,
//! whose pods all differ in their labels.

use serde_json::{Value, json};

use crate::harness::objects::{HOSTNAME, REQUIRED, With, ZONE, term, workload};

pub const PODS_PER_NODE: usize = 30;
const REPLICAS: usize = 15;

#[derive(Clone, Copy)]
pub struct Synthetic {
    pub nodes: usize,
}

fn metadata(number: usize, name: &str) -> Value {
    let app = format!("service-{number}");
    let labels = json!({
        "app": app,
        "app.kubernetes.io/name": app,
        "app.kubernetes.io/instance": format!("{app}-production"),
        "app.kubernetes.io/version": "2.14.7",
        "app.kubernetes.io/managed-by": "Helm",
        "helm.sh/chart": "service-4.2.0",
    });
    json!({"name": name, "namespace": format!("team-{}", number / 20), "resourceVersion": "1", "labels": labels})
}

fn pod_spec(number: usize) -> Value {
    let env: Vec<_> = (0..12)
        .map(|n| json!({"name": format!("SETTING_NUMBER_{n}"), "value": "a-value-of-some-usual-length"}))
        .collect();
    let container = |name: &str, memory: &str| {
        json!({
            "name": name,
            "image": "team/service:2.14.7",
            "env": env,
            "ports": [{"name": name, "containerPort": 8080, "protocol": "TCP"}],
            "resources": {"requests": {"cpu": "100m", "memory": memory}, "limits": {"memory": "2Gi"}},
            "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}, "periodSeconds": 10},
            "volumeMounts": [{"name": "config", "mountPath": "/etc/service", "readOnly": true}],
        })
    };
    let tolerations = ["not-ready", "unreachable"]
        .map(|key| json!({"key": format!("node.kubernetes.io/{key}"), "operator": "Exists", "effect": "NoExecute"}));
    let affinity = is_stateful(number).then(
        || json!({"podAntiAffinity": {REQUIRED: [term(&format!("service-{number}"), HOSTNAME)]}}),
    );
    let volumes = json!([{"name": "config", "configMap": {"name": "config"}}]);
    json!({"containers": [container("main", "896Mi"), container("proxy", "128Mi")], "volumes": volumes, "tolerations": tolerations})
        .with(json!({"affinity": affinity}))
}

fn is_stateful(number: usize) -> bool {
    number.is_multiple_of(5)
}

impl Synthetic {
    pub fn len(self, plural: &str) -> usize {
        let workloads = self.nodes * PODS_PER_NODE / REPLICAS;
        match plural {
            "nodes" => self.nodes,
            "pods" => self.nodes * PODS_PER_NODE,
            "services" => workloads,
            "statefulsets" => workloads / 5,
            "deployments" => workloads - workloads / 5,
            _ => 0,
        }
    }

    pub fn object(self, plural: &str, index: usize) -> Value {
        let owner = |kind: &str, number: usize| {
            let (name, template) = (
                format!("service-{number}"),
                json!({"metadata": {"labels": metadata(number, "")["labels"]}, "spec": pod_spec(number)}),
            );
            workload(kind, &name, 15)
                .with(json!({"metadata": metadata(number, &name), "spec": {"template": template}}))
        };
        match plural {
            "nodes" => Self::node(index),
            "pods" => self.pod(index, index % self.nodes),
            "statefulsets" => owner("StatefulSet", index * 5),
            "deployments" => owner("Deployment", index + index / 4 + 1),
            _ => {
                // Every Service has scrape annotations, and none asks for a change to its pods.
                let annotations =
                    json!({"prometheus.io/scrape": "true", "prometheus.io/port": "8080"});
                let metadata = metadata(index, &format!("service-{index}"))
                    .with(json!({"annotations": annotations}));
                json!({"metadata": metadata, "spec": {"selector": {"app": format!("service-{index}")}, "ports": [{"name": "http", "port": 80, "targetPort": 8080}]}})
            }
        }
    }

    /// Its pods hold 30Gi.
    pub fn allocatable_gibibytes(index: usize) -> usize {
        60 + index % 8
    }

    pub fn node(index: usize) -> Value {
        let name = format!("ip-10-0-{}-{}.compute.internal", index / 250, index % 250);
        let mut labels = json!({HOSTNAME: name, ZONE: format!("zone-{}", index % 3), "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"});
        for number in 0..12 {
            labels[format!("example.com/node-property-{number}")] = "a-usual-value".into();
        }
        let allocatable = json!({"cpu": "16", "memory": format!("{}Gi", Self::allocatable_gibibytes(index)), "pods": "110", "ephemeral-storage": "100G"});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "resourceVersion": "1", "labels": labels}, "status": {"allocatable": allocatable}})
    }

    pub fn pod(self, index: usize, node: usize) -> Value {
        let (number, replica) = (index / REPLICAS, index % REPLICAS);
        let (kind, owner, name, labels) = if is_stateful(number) {
            let name = format!("service-{number}-{replica}");
            let labels = json!({"controller-revision-hash": "6d4cf56db6", "statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": replica.to_string()});
            ("StatefulSet", format!("service-{number}"), name, labels)
        } else {
            let owner = format!("service-{number}-6d4cf56db6");
            (
                "ReplicaSet",
                owner.clone(),
                format!("{owner}-x{replica:04}"),
                json!({"pod-template-hash": "6d4cf56db6"}),
            )
        };
        let copied = json!({"prometheus.io/port": "8080", "prometheus.io/scrape": "true"});
        let record = json!({"plimsoll.dev/scrape-source": format!("service-{number}"), "plimsoll.dev/scrape-copied": copied.to_string()});
        let annotations = copied
            .with(record)
            .with(json!({"checksum/config": "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"}));
        let owners = json!([{"apiVersion": "apps/v1", "kind": kind, "name": owner, "uid": "d8067ffd-1bea-46c2-a40f-98b26d87d39f", "controller": true}]);
        let conditions = ["Initialized", "Ready", "ContainersReady", "PodScheduled"]
            .map(|kind| json!({"type": kind, "status": "True"}));
        let node = node % self.nodes;
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": metadata(number, &name).with(json!({"labels": labels, "annotations": annotations, "ownerReferences": owners})),
            "spec": pod_spec(number).with(json!({"nodeName": format!("ip-10-0-{}-{}.compute.internal", node / 250, node % 250)})),
            "status": {"phase": "Running", "conditions": conditions},
        })
    }

    /// Only every eighth node has room for one, so every node must be looked at.
    pub fn too_many(self) -> Value {
        workload("Deployment", "big", u32::try_from(self.nodes / 7 + 1).unwrap())
            .limited_to("memory", "37Gi")
            .limited_to("cpu", "1")
    }

    /// A StatefulSet as `ha` leaves it, in a namespace with 300 pods.
    pub fn highly_available() -> Value {
        let spread = term("db", ZONE)
            .with(json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": "Honor"}));
        let placement = json!({"affinity": {"podAntiAffinity": {REQUIRED: [term("db", HOSTNAME)]}}, "topologySpreadConstraints": [spread]});
        let set = workload("StatefulSet", "db", 5)
            .limited_to("memory", "2Gi")
            .spread("ha")
            .with_pod(placement);
        set.with(json!({"metadata": {"namespace": "team-0"}}))
    }
}
