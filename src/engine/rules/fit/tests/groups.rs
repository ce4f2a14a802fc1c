//! Cluster Autoscaler's node groups, and what no autoscaler can cure.

use serde_json::{Value, json};

use super::pools::{assert_says, said};
use super::{claimed, global, on, pinned};
use crate::scene::Scene;
use crate::scene::objects::{With, ZONE, node, node_affinity, node_pool, workload};

/// In both, `general` has 3 of 3 nodes, and `gpu` has 0 of 4 and is backing off.
const TEXT: &str = include_str!("../../../../../tests/fixtures/autoscaler-status.txt");
const YAML: &str = include_str!("../../../../../tests/fixtures/autoscaler-status.yaml");

fn status(report: &str) -> Value {
    global("ConfigMap", "v1", "cluster-autoscaler-status", json!({"data": {"status": report}}))
}

fn healthy() -> Value {
    status(&YAML.replace("status: Backoff", "status: NoActivity"))
}

fn large(replicas: u32) -> Value {
    workload("StatefulSet", "app", replicas).requesting("cpu", "6")
}

fn training(replicas: u32, gpus: &str) -> Value {
    large(replicas).limited_to("nvidia.com/gpu", gpus).with_pod(node_affinity("accel In l4"))
}

fn groups() -> Value {
    let taints = json!([{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]);
    let size = json!({"cpu": "7900m", "nvidia.com/gpu": 1});
    json!([
        {"name": "gen*", "labels": {"pool": "general"}, "allocatable": {"cpu": 4}},
        {"name": "gpu", "labels": {"accel": "l4"}, "taints": taints, "allocatable": size},
    ])
}

fn declaring(groups: &Value) -> Scene {
    on(2).under("FitPolicy", &json!({"nodeGroups": groups}))
}

#[test]
fn groups_that_are_all_at_their_maximum_or_backing_off_are_not_relied_on() {
    for report in [TEXT, YAML] {
        let said = said(&on(2).with([status(report)]), &large(1));
        let expected = "Every node group is at its maximum or backing off: \
                        general is at its maximum of 3 nodes, gpu is backing off";
        assert!(said.starts_with("allowed") && said.contains(expected), "{said}");
        assert!(!said.contains("relies on"), "{said}");
    }
    let relies = "It relies on Cluster Autoscaler to add nodes. ";
    for status in [healthy(), status("Initializing")] {
        assert_says(&on(2).with([status]), &large(1), "allowed", relies);
    }
}

#[test]
fn declared_groups_are_judged_like_pools() {
    for scene in [declaring(&groups()), declaring(&groups()).with([healthy()])] {
        assert_says(&scene, &training(1, "1"), "allowed", "to add nodes to node group gpu.");
        let denial = "\
  node group gen* has no label accel, and the node affinity needs accel=l4
  node group gpu adds nodes with at most 1 nvidia.com/gpu, and a replica needs 2
";
        assert_says(&scene, &training(1, "2"), "DENIED", denial);
        assert_says(&scene, &large(1), "DENIED", "node group gpu has the untolerated taint");
        assert_says(&scene, &training(1, "1").requesting("memory", "1Ti"), "allowed", "relies on");
    }
}

#[test]
fn a_groups_maximum_warns_unless_it_is_declared_as_zero() {
    let with_maximum = |most: u32| {
        let mut groups = groups();
        groups[1]["maxNodes"] = json!(most);
        declaring(&groups)
    };
    assert_says(&with_maximum(2), &training(2, "1"), "allowed", "relies on an autoscaler");
    assert_says(&with_maximum(2), &training(3, "1"), "allowed", "gpu has 2 of its 2 nodes left");
    assert_says(
        &with_maximum(0),
        &training(1, "1"),
        "DENIED",
        "a higher maxNodes in node group gpu",
    );

    let reported = |report: &str| declaring(&groups()).with([status(report)]);
    let stalled = "Every node group that could serve is at its maximum or backing off: gpu is";
    assert_says(&reported(YAML), &training(1, "1"), "allowed", stalled);
    let none = YAML.replace("maxSize: 4", "maxSize: 0");
    assert_says(&reported(&none), &training(1, "1"), "allowed", "gpu is at its maximum of 0");
}

#[test]
fn a_group_that_is_not_declared_or_a_status_that_cannot_be_read_lifts_a_denial() {
    let only_general = declaring(&json!([groups()[0]])).with([healthy()]);
    assert_says(&only_general, &large(1), "allowed", "gpu, which the policy does not declare");
    let unreadable = declaring(&groups()).with([status("{")]);
    assert_says(&unreadable, &large(1), "allowed", "relies on Cluster Autoscaler");
}

#[test]
fn what_contradicts_itself_is_denied_under_any_autoscaler() {
    let small = || workload("StatefulSet", "app", 1);
    let in_zone = |zone| json!({"nodeSelector": {ZONE: zone}});
    let on_its_node = json!({"nodeSelector": {"kubernetes.io/hostname": "node-1"}});
    let cases = [
        (
            claimed(small(), &json!({})).with_pod(in_zone("b")),
            "the nodeSelector needs topology.kubernetes.io/zone=b, \
             and the volume of the claim data-app-0 needs topology.kubernetes.io/zone=a",
        ),
        (
            small().with_pod(json!({"nodeSelector": {"a": "1"}})).with_pod(node_affinity("a In 2")),
            "the nodeSelector needs a=1, and the node affinity needs a=2",
        ),
        (
            small().with_pod(node_affinity("a Gt 5; a Lt 3")),
            "the node affinity needs a>5 and also a<3",
        ),
        (large(1).with_pod(on_its_node), "kubernetes.io/hostname=node-1, which no new node would"),
    ];
    let scene = || on(2).with(pinned(0, ZONE, "a"));
    for scene in [
        scene().with([status("")]),
        scene().with([healthy()]),
        scene().with([node_pool("a", "a Exists")]),
        scene().under("FitPolicy", &json!({"growth": "Elastic"})),
    ] {
        for (workload, reason) in &cases {
            assert_says(&scene, workload, "DENIED", "\n  no new node can help: ");
            assert_says(&scene, workload, "DENIED", reason);
        }
        let agreeing = claimed(large(1), &json!({})).with_pod(in_zone("a"));
        assert_says(&scene, &agreeing, "allowed", "relies on");
    }
}

#[test]
fn a_group_with_no_nodes_may_get_the_labels_of_an_unknown_cloud() {
    let location = "csi.hetzner.cloud/location";
    let labelled = |labels: Value| node(1).with(json!({"metadata": {"labels": labels}}));
    let scene = |nodes: Vec<Value>| {
        let groups = json!([{"name": "big", "labels": {"pool": "big"}}]);
        Scene::new(nodes).under("FitPolicy", &json!({"nodeGroups": groups}))
    };
    let selecting = |key: &str| large(1).with_pod(json!({"nodeSelector": {key: "x"}}));
    let other = labelled(json!({location: "x", "disk": "x"}));
    let at_zero = scene(vec![other.clone()]);
    assert_says(&at_zero, &selecting(location), "allowed", "big, which does not define the label");
    assert_says(&at_zero, &selecting("disk"), "DENIED", "big has no label disk");
    assert_says(&at_zero, &selecting("example.com/typo"), "DENIED", "big has no label");

    let member = node(2).with(json!({"metadata": {"labels": {"pool": "big"}}}));
    assert_says(&scene(vec![other, member]), &selecting(location), "DENIED", "big has no label");
}

#[test]
fn a_group_is_declared_by_the_last_part_of_a_long_name() {
    let url = "name: https://example.com/zones/a/instanceGroups/gpu";
    let scene = declaring(&groups()).with([status(&YAML.replace("name: gpu", url))]);
    assert_says(&scene, &training(1, "1"), "allowed", "gpu is backing off");
    assert_says(&scene, &training(1, "2"), "DENIED", "at most 1 nvidia.com/gpu");
}
