//! Rollouts whose first new pod needs what an old one holds.

use serde_json::{Value, json};

use super::{big, on};
use crate::scene::Scene;
use crate::scene::objects::{
    HOSTNAME, REQUIRED, With, csi_driver, disk, global, object, pod, pods_of, revision, term,
    workload,
};

fn surging(daemons: Value) -> Value {
    let rolling = json!({"maxSurge": "10%", "maxUnavailable": 0});
    daemons.with(json!({"spec": {"updateStrategy": {"rollingUpdate": rolling}}}))
}

fn on_a_port() -> Value {
    workload("DaemonSet", "app", 1)
        .with_pod(json!({"containers": [{"name": "main", "ports": [{"hostPort": 80}]}]}))
}

/// The findings when only an annotation of the template changes.
fn restarted(scene: &Scene, old: &Value) -> Vec<String> {
    let new = old
        .clone()
        .with(json!({"spec": {"template": {"metadata": {"annotations": {"at": "now"}}}}}));
    let findings = scene.update(old, &new).findings.into_iter();
    findings
        .map(|one| format!("{} {}: {}", one.severity.name(), one.code.name(), one.message))
        .collect()
}

#[track_caller]
fn assert_says(findings: &[String], code: &str, text: &str) {
    assert!(
        findings.iter().any(|one| one.starts_with(code) && one.contains(text)),
        "{findings:#?}"
    );
}

#[test]
fn a_daemon_set_cannot_surge_on_a_port_or_beyond_a_nodes_size() {
    for daemons in [on_a_port(), big("DaemonSet", 1)] {
        let scene = on(2).with(pods_of(&daemons, &[1, 2]));
        assert_eq!(restarted(&scene, &daemons), [""; 0]);
        let findings = restarted(&scene, &surging(daemons.clone()));
        assert_says(&findings, "deny fit-rollout-deadlock", "on 2 of 2 nodes");
        assert_says(&findings, "deny", "maxSurge: 0 with maxUnavailable: 1");
        assert_eq!(on(2).codes(&surging(daemons)), ["warn fit-next-rollout"]);
    }
}

#[test]
fn a_daemon_set_whose_surge_other_pods_block_is_warned() {
    let daemons = surging(workload("DaemonSet", "app", 1).requesting("memory", "2Gi"));
    let scene = on(2).with(pods_of(&daemons, &[1, 2]));
    assert_eq!(restarted(&scene, &daemons), [""; 0]);
    let findings = restarted(&scene.with([pod("other", 1, "5Gi")]), &daemons);
    assert_says(&findings, "warn fit-pending", "on 1 of 2 nodes");
}

#[test]
fn a_daemon_set_surges_past_pods_that_are_not_ready_and_within_one_pod_of_its_quota() {
    let daemons = surging(on_a_port());
    let unready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    let scene =
        on(2).with(pods_of(&daemons, &[1, 2]).into_iter().map(|pod| pod.with(unready.clone())));
    assert!(restarted(&scene, &daemons).iter().all(|one| one.starts_with("warn fit-next-rollout")));

    let daemons = surging(workload("DaemonSet", "app", 1));
    let quota = object("v1", "ResourceQuota", "q").with(json!({"spec": {"hard": {"pods": "3"}}}));
    assert_eq!(restarted(&on(2).with(pods_of(&daemons, &[1, 2])).with([quota]), &daemons), [""; 0]);
}

#[test]
fn a_full_node_does_not_hide_that_a_daemon_set_can_surge_nowhere() {
    let daemons = surging(on_a_port().requesting("memory", "1Gi"));
    let scene = on(3).with(pods_of(&daemons, &[1, 2])).with([pod("other", 3, "8Gi")]);
    assert_says(&restarted(&scene, &daemons), "deny fit-rollout-deadlock", "host ports in use");
}

#[test]
fn a_namespaces_selector_keeps_a_daemon_set_off_nodes() {
    let annotations =
        json!({"scheduler.alpha.kubernetes.io/node-selector": "kubernetes.io/hostname=node-1"});
    let scene = on(3).with([global("v1", "Namespace", "default")
        .with(json!({"metadata": {"annotations": annotations}}))]);
    let daemons = workload("DaemonSet", "app", 1);
    assert!(scene.create(&daemons).warnings()[0].contains("makes pods for 2 nodes"));
    assert_eq!(
        scene.codes(&daemons.with_pod(json!({"nodeSelector": {HOSTNAME: "node-1"}}))),
        [""; 0]
    );
}

fn running_on_a_disk(app: &Value, access_mode: &str) -> Scene {
    on(2).with(disk("data", access_mode)).with([csi_driver(json!({}))]).with(revision(
        app,
        "a",
        &[1],
    ))
}

#[test]
fn a_surge_pod_cannot_have_the_claim_of_the_old_one() {
    let app = workload("Deployment", "app", 1).mounting(&["data"]);
    let scene = running_on_a_disk(&app, "ReadWriteOncePod");
    assert_says(
        &restarted(&scene, &app),
        "deny fit-rollout-deadlock",
        "ReadWriteOncePod claim data",
    );
    assert_eq!(
        restarted(&scene, &app.clone().with(json!({"spec": {"strategy": {"type": "Recreate"}}}))),
        [""; 0]
    );

    let warnings = on(2).with(disk("data", "ReadWriteOncePod")).create(&app).warnings();
    assert!(warnings[0].contains("needs the ReadWriteOncePod claim data"), "{warnings:?}");
}

#[test]
fn a_surge_pod_must_fit_beside_its_disk_and_may_still_miss_it() {
    let large = big("Deployment", 1).mounting(&["data"]);
    let scene = running_on_a_disk(&large, "ReadWriteOnce");
    assert_says(
        &restarted(&scene, &large),
        "deny fit-rollout-deadlock",
        "cannot attach the ReadWriteOnce disk",
    );
    assert_says(
        &restarted(&scene.hiding("csidrivers"), &large),
        "warn fit-waiting",
        "unless the ReadWriteOnce volume",
    );

    let small = workload("Deployment", "app", 1).mounting(&["data"]);
    let scene = running_on_a_disk(&small, "ReadWriteOnce");
    assert_says(&restarted(&scene, &small), "warn fit-shared-disk", "can hang in a rollout");
    let together =
        small.with_pod(json!({"affinity": {"podAffinity": {REQUIRED: [term("app", HOSTNAME)]}}}));
    assert_eq!(restarted(&running_on_a_disk(&together, "ReadWriteOnce"), &together), [""; 0]);
}

#[test]
fn replicas_that_our_injection_keeps_apart_cannot_share_a_disk_even_on_new_nodes() {
    let scene = || on(3).with(disk("data", "ReadWriteOnce")).with([csi_driver(json!({}))]);
    let set = workload("StatefulSet", "app", 2).mounting(&["data"]);
    assert_eq!(scene().codes(&set), ["warn fit-shared-disk"]);
    for value in ["one-per-node", "even-zones"] {
        let denial = scene().create(&set.clone().spread(value)).denial().unwrap();
        assert!(denial.contains("the claim data is a ReadWriteOnce disk"), "{denial}");
    }
    let elastic = scene().under("FitPolicy", &json!({"growth": "Elastic"}));
    assert_eq!(elastic.codes(&set.apart()), ["deny fit-unschedulable"]);
}

#[test]
fn all_but_the_devices_of_resource_claims_is_judged() {
    let claiming = |replicas| {
        big("StatefulSet", replicas).with_pod(json!({"resourceClaims": [{"name": "gpu"}]}))
    };
    assert_eq!(on(1).codes(&claiming(1)), ["info fit-not-judged"]);
    assert_eq!(on(1).codes(&claiming(2)), ["deny fit-unschedulable"]);
}
