//! Ordinary clusters in which some feature meets many of two things at once.
//!
//! Each function takes a size, and all that it makes grows with that. The objects are as small as
//! they can be, so that reading them hides as little as possible.

use serde_json::{Value, json};

use crate::harness::objects::{
    DRIVER, HOSTNAME, With, ZONE, budget, claim_spec, csi_driver, global, hpa, node, object,
    pods_of, revision, spread_on, workload,
};

#[derive(Default)]
pub struct Input {
    pub cluster: Vec<Value>,
    pub manifests: Vec<Value>,
}

impl Input {
    fn on_nodes(nodes: usize) -> Self {
        Self { cluster: (0..nodes).map(node).collect(), manifests: Vec::new() }
    }

    /// A Deployment or a StatefulSet, with a pod on each of these nodes.
    pub fn run(&mut self, workload: &Value, nodes: &[usize]) {
        self.cluster.push(workload.clone());
        self.cluster.extend(if workload["kind"] == "Deployment" {
            revision(workload, "6d4cf56db6", nodes)
        } else {
            pods_of(workload, nodes)
        });
    }
}

/// This many nodes in a row, and so in different zones. The next workload gets the next ones.
fn row(workload: usize, pods: usize, nodes: usize) -> Vec<usize> {
    (0..pods).map(|pod| (workload * pods + pod) % nodes).collect()
}

fn deployment(number: usize, replicas: u32) -> Value {
    workload("Deployment", &format!("app-{number}"), replicas).requesting("memory", "256Mi")
}

pub fn spread_by(workload: Value, keys: &[&str]) -> Value {
    let name = workload["metadata"]["name"].as_str().unwrap();
    let constraints: Value = keys.iter().map(|key| spread_on(name, key)).collect();
    workload.with_pod(json!({"topologySpreadConstraints": constraints}))
}

pub fn with_claims(set: Value, class: &str) -> Value {
    let spec = claim_spec().with(json!({"storageClassName": class}));
    set.with(
        json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": spec}]}}),
    )
}

pub fn restarted(workload: Value) -> Value {
    workload.with(json!({"spec": {"template": {"metadata": {"annotations": {"at": "now"}}}}}))
}

/// The class `lvm`, whose driver publishes what each node has left.
pub fn class_with_capacity() -> [Value; 2] {
    let class = json!({"provisioner": DRIVER, "volumeBindingMode": "WaitForFirstConsumer"});
    [
        global("storage.k8s.io/v1", "StorageClass", "lvm").with(class),
        csi_driver(json!({"storageCapacity": true, "attachRequired": false})),
    ]
}

pub fn capacity(node: &str, gibibytes: usize) -> Value {
    object("storage.k8s.io/v1", "CSIStorageCapacity", node).with(json!({
        "storageClassName": "lvm",
        "nodeTopology": {"matchLabels": {HOSTNAME: node}},
        "capacity": format!("{gibibytes}Gi"),
    }))
}

pub fn budgets_on_one_label(deployments: usize) -> Input {
    let mut input = Input::on_nodes(deployments);
    let shared = json!({"spec": {"template": {"metadata": {"labels": {"tier": "web"}}}}});
    let selector =
        json!({"maxUnavailable": 1, "selector": {"matchLabels": {"app": null, "tier": "web"}}});
    for number in 0..deployments {
        input.run(&deployment(number, 3).with(shared.clone()), &row(number, 3, deployments));
        input.cluster.push(budget(&format!("app-{number}"), "", selector.clone()));
    }
    input
}

pub fn capacity_on_each_node(nodes: usize) -> Input {
    let mut input = Input::on_nodes(nodes);
    input.cluster.extend(class_with_capacity());
    input.cluster.extend((0..nodes).map(|node| capacity(&format!("node-{node}"), 50 + node % 50)));
    for number in 0..nodes / 10 {
        let set = workload("StatefulSet", &format!("db-{number}"), 3).apart();
        input.run(&with_claims(set, "lvm"), &row(number, 2, nodes));
    }
    input
}

pub fn hopeless_beside_scaling_down(shrinking: usize) -> Input {
    let mut input = Input::on_nodes(shrinking / 4);
    for number in 0..shrinking {
        input.run(&deployment(number, 2), &row(number, 3, shrinking / 4));
    }
    let hopeless = |number| deployment(shrinking + number, 3).requesting("memory", "64Gi");
    input.manifests.extend((0..shrinking / 20).map(hopeless));
    input
}

pub fn one_large_stateful_set(replicas: usize) -> Input {
    let mut input = Input::on_nodes(replicas + replicas / 10);
    let set = workload("StatefulSet", "db", replicas.try_into().unwrap()).apart();
    input.run(&spread_by(set, &[ZONE]), &row(0, replicas, replicas));
    input
}

pub fn first_injections(nodes: usize) -> Input {
    let mut input = Input::on_nodes(nodes);
    for number in 0..nodes / 40 {
        let labelled = deployment(number, 3).spread("ha");
        input.run(&labelled, &row(number, 3, nodes));
        input.manifests.push(restarted(labelled));
    }
    input
}

pub fn spread_by_host_and_zone(nodes: usize) -> Input {
    let mut input = Input::on_nodes(nodes);
    for number in 0..nodes {
        input.run(&spread_by(deployment(number, 3), &[HOSTNAME, ZONE]), &row(number, 3, nodes));
    }
    input
}

/// One node in fifty has room for a pod.
pub fn nearly_full(nodes: usize) -> Input {
    let mut input = Input::on_nodes(nodes);
    for number in 0..nodes {
        let pods = if number % 50 == 0 { 6 } else { 7 };
        let deployment = deployment(number, pods).requesting("memory", "1100Mi");
        input.run(&deployment, &vec![number; pods as usize]);
    }
    input
}

pub fn autoscaled_and_spread(nodes: usize) -> Input {
    let mut input = Input::on_nodes(nodes);
    for number in 0..nodes {
        input.run(&spread_by(deployment(number, 3), &[ZONE]), &row(number, 3, nodes));
        input.cluster.push(hpa(&format!("app-{number}"), 3, 10));
    }
    input
}

/// As an operator labels them, so that no two pods share a shape.
pub fn a_label_for_each_pod(nodes: usize) -> Input {
    let mut input = Input::on_nodes(nodes);
    for number in 0..nodes / 100 {
        let set = workload("StatefulSet", &format!("db-{number}"), 300).apart();
        input.run(&set.requesting("memory", "1Gi"), &row(number, 300, nodes));
    }
    for pod in input.cluster.iter_mut().filter(|object| object["kind"] == "Pod") {
        pod["metadata"]["labels"]["member"] = pod["metadata"]["name"].clone();
    }
    input
}
