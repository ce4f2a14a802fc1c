//! Causes that point at the right nodes, and fixes that can be followed.

use serde_json::{Value, json};

use super::{big, claimed, on, pinned};
use crate::engine::rules::fit::{Change, explain};
use crate::scene::objects::{With, ZONE, node, node_affinity, object, pod, pods_of, workload};
use crate::scene::{Scene, parsed};

fn explained(scene: &Scene, workload: &Value) -> String {
    let mut lines = Vec::new();
    explain(&parsed(workload), Change::Create, scene.context().policies, &scene.view(), |one| {
        lines.extend(one.conclusions.iter().map(ToString::to_string));
    });
    lines.join("\n")
}

#[test]
fn a_missing_class_is_the_cause_and_no_nodes_are_suggested() {
    let text = explained(
        &on(4),
        &workload("Deployment", "app", 1).with_pod(json!({"priorityClassName": "gold"})),
    );
    assert!(text.contains("PriorityClass gold does not exist") && !text.contains("node"), "{text}");
}

#[test]
fn a_node_is_not_suggested_if_daemon_sets_would_take_its_room() {
    let daemons = workload("DaemonSet", "agent", 1).requesting("memory", "4Gi");
    let scene = on(1).with(pods_of(&daemons, &[1])).with([daemons]);
    assert!(!scene.create(&big("Deployment", 1)).denial().unwrap().contains("more node"));
}

#[test]
fn a_node_is_not_suggested_for_a_pod_that_names_its_own() {
    let named = big("Deployment", 2)
        .with_pod(json!({"nodeSelector": {"kubernetes.io/hostname": "node-1"}}));
    assert!(!on(1).create(&named).denial().unwrap().contains("more node"));
}

#[test]
fn a_running_stateful_set_is_never_told_to_lose_members() {
    let old = workload("StatefulSet", "app", 3).requesting("memory", "2Gi");
    let scene = on(1).with(pods_of(&old, &[1, 1, 1]));
    let larger = scene.update(&old, &big("StatefulSet", 3)).denial().unwrap();
    assert!(larger.contains("would pass: a memory request of 2730Mi or less;"), "{larger}");
    let more =
        scene.update(&old, &old.clone().with(json!({"spec": {"replicas": 9}}))).denial().unwrap();
    assert!(more.contains("would pass: 4 replicas;"), "{more}");
}

#[test]
fn only_the_resource_that_is_short_is_to_be_lowered() {
    // The pods that run are larger than their template, so any new template would make room.
    let set = |replicas| {
        workload("StatefulSet", "app", replicas).requesting("cpu", "1").requesting("memory", "64Mi")
    };
    let scene = on(1).with(pods_of(&set(1).requesting("cpu", "3"), &[1]));
    let denial = scene.update(&set(1), &set(3)).denial().unwrap();
    assert!(!denial.contains("request of"), "{denial}");
    let scene = on(1).with(pods_of(&set(1), &[1]));
    let denial = scene.update(&set(1), &set(5)).denial().unwrap();
    assert!(
        denial.contains("a cpu request of 750m") && !denial.contains("memory request"),
        "{denial}"
    );
}

#[test]
fn a_stateful_sets_new_replicas_must_fit_beside_its_old_pods() {
    let set = |replicas, cpu| workload("StatefulSet", "app", replicas).requesting("cpu", cpu);
    let scene = on(2).with(pods_of(&set(2, "3"), &[1, 2]));
    let denial = scene.update(&set(2, "3"), &set(3, "3")).denial().unwrap();
    assert!(denial.contains("a cpu request of 1 or less"), "{denial}");

    let codes = |cpu| {
        let findings = scene.update(&set(2, "3"), &set(3, cpu)).findings;
        findings.iter().map(|one| one.code.name()).collect::<Vec<_>>()
    };
    assert_eq!(codes("2"), ["fit-rollout-deadlock"]);
    assert_eq!(codes("1"), [""; 0]);
}

#[test]
fn the_nodes_that_a_pod_asks_for_come_first() {
    let tainted = json!({"spec": {"taints": [{"key": "team", "effect": "NoSchedule"}]}});
    let cordoned = json!({"spec": {"unschedulable": true}});
    let asking = big("Deployment", 2)
        .with_pod(json!({"nodeSelector": {"kubernetes.io/hostname": "node-1"}}));

    let denial = on(7).with([node(1).with(tainted)]).create(&asking).denial().unwrap();
    assert!(
        denial.lines().nth(1).unwrap().contains("1 node has the untolerated taint"),
        "{denial}"
    );
    let text = explained(
        &on(7).with([node(1).with(cordoned)]),
        &asking.with(json!({"spec": {"replicas": 1}})),
    );
    assert_eq!(text.lines().nth(1), Some("  1 node is cordoned"));

    let job = big("Job", 1).with_pod(json!({"nodeSelector": {ZONE: "a"}}));
    let warnings = on(3).with([pod("other", 1, "7Gi")]).create(&job).warnings();
    assert!(warnings[0].contains("Cause: 1 node is short of memory"), "{warnings:?}");
}

#[test]
fn a_volume_that_holds_a_replica_back_is_named_with_its_zone() {
    let scene = on(3).with(pinned(0, ZONE, "a")).with([pod("other", 1, "7Gi")]);
    let denial = scene.create(&claimed(big("StatefulSet", 1), &json!({}))).denial().unwrap();
    let causes: Vec<_> = denial.lines().skip(1).take(2).collect();
    assert_eq!(
        causes,
        [
            "  1 node is short of memory: node-1 has 1Gi unrequested, a replica needs 5Gi",
            "  2 nodes cannot reach the volume of the claim data-app-0, which is in zone a",
        ]
    );
    let denial = scene.create(&claimed(big("StatefulSet", 2), &json!({}))).denial().unwrap();
    assert!(
        denial.contains(
            "one needs room beside the volume of the claim data-app-0, which is in zone a"
        ),
        "{denial}"
    );
}

#[test]
fn two_changes_are_offered_where_no_one_is_enough() {
    let tainted =
        node(1).with(json!({"spec": {"taints": [{"key": "team", "effect": "NoSchedule"}]}}));
    let huge = workload("StatefulSet", "app", 1).requesting("memory", "9Gi");
    let denial = Scene::new([tainted]).create(&huge).denial().unwrap();
    assert!(
        denial.contains("a toleration for team, together with a memory request of 8Gi or less"),
        "{denial}"
    );

    let denial = on(1).create(&huge.requesting("cpu", "5")).denial().unwrap();
    assert!(
        denial.contains("a cpu request of 4 or less, together with a memory request of 8Gi"),
        "{denial}"
    );
}

#[test]
fn a_slip_in_a_label_gets_the_nearest_that_a_node_has() {
    let labels = json!({"pool": "general", "kubernetes.io/arch": "amd64"});
    let scene = Scene::new([node(1).with(json!({"metadata": {"labels": labels}}))]);
    let denial =
        |pod| scene.create(&workload("StatefulSet", "app", 1).with_pod(pod)).denial().unwrap();
    for selector in [json!({"pool": "genral"}), json!({"pol": "general"})] {
        assert!(
            denial(json!({"nodeSelector": selector})).contains("pool=general in the nodeSelector")
        );
    }
    assert!(denial(node_affinity("pool In genral")).contains("pool=general in the node affinity"));
    for selector in [json!({"pool": "gpu"}), json!({"kubernetes.io/arch": "arm64"})] {
        assert!(!denial(json!({"nodeSelector": selector})).contains("in the nodeSelector"));
    }
}

#[test]
fn only_the_cordons_and_outgoing_pods_that_matter_are_named() {
    let cordoned = |number| node(number).with(json!({"spec": {"unschedulable": true}}));
    let pinned = big("StatefulSet", 1).with_pod(json!({"nodeSelector": {ZONE: "b"}}));
    let warnings = on(3).with([cordoned(1), cordoned(2)]).create(&pinned).warnings();
    assert!(warnings[0].ends_with("until the cordon on node-2 is lifted"), "{warnings:?}");

    let leaving = workload("StatefulSet", "leaving", 0);
    let afar = pods_of(&leaving, &[1])
        .into_iter()
        .chain([leaving])
        .map(|one| one.with(json!({"metadata": {"namespace": "afar"}})));
    let scene = on(3).with(afar);
    assert!(
        scene
            .create(&big("StatefulSet", 4))
            .denial()
            .unwrap()
            .contains("even if the outgoing pods")
    );
    let on_another_node = pinned.with(json!({"spec": {"replicas": 2}}));
    assert!(!scene.create(&on_another_node).denial().unwrap().contains("even if"));
    let quota = object("v1", "ResourceQuota", "q").with(json!({"spec": {"hard": {"pods": "1"}}}));
    assert!(
        !scene.with([quota]).create(&big("StatefulSet", 2)).denial().unwrap().contains("even if")
    );
}
