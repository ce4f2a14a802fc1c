//! A ResourceQuota or a LimitRange that would hold up the workloads which run.

use serde_json::{Value, json};

use super::on;
use crate::scene::Scene;
use crate::scene::objects::*;

/// They request 4Gi together.
fn running() -> Scene {
    let web = workload("Deployment", "web", 2).requesting("memory", "1Gi");
    let db = workload("StatefulSet", "db", 1).requesting("memory", "2Gi");
    on(3).with(revision(&web, "a", &[1, 2])).with(pods_of(&db, &[3])).with([web, db])
}

fn quota(key: &str, hard: &str) -> Value {
    object("v1", "ResourceQuota", "q").with(json!({"spec": {"hard": {key: hard}}}))
}

#[test]
fn a_quota_needs_room_for_a_surge_pod_and_for_a_replacement() {
    let said = |hard| running().create(&quota("requests.memory", hard)).warnings().join(" ");
    assert_eq!(said("5Gi"), "");
    assert_eq!(
        said("4Gi"),
        "With this ResourceQuota, Deployment web could not roll out. ResourceQuota q allows \
         requests.memory of 4Gi, 4Gi is in use, and a replica needs 1Gi. \
         This would pass: requests.memory of 5Gi in the quota."
    );
    assert!(
        said("3Gi").contains("Deployment web, StatefulSet db could not replace a pod"),
        "{}",
        said("3Gi")
    );
    let unset = running().create(&quota("limits.cpu", "99")).warnings();
    assert!(unset[0].contains("container main must set it"), "{unset:?}");
}

#[test]
fn what_was_held_up_before_is_not_said_again() {
    let (old, raised) = (quota("requests.memory", "2Gi"), quota("requests.memory", "3Gi"));
    assert_eq!(running().with([old.clone()]).update(&old, &raised).findings, []);
}

#[test]
fn a_limit_range_can_refuse_the_next_pod() {
    let range = |most: &str| {
        let limits = json!([{"type": "Container", "default": {"memory": most}}]);
        object("v1", "LimitRange", "r").with(json!({"spec": {"limits": limits}}))
    };
    let warnings = running().create(&range("1Gi")).warnings();
    assert!(warnings[0].contains("StatefulSet db could not replace a pod"), "{warnings:?}");
    assert_eq!(running().codes(&range("2Gi")), [""; 0]);
}

#[test]
fn a_larger_default_is_held_against_the_quota_and_the_nodes_for_every_replica() {
    let range = |cpu: &str| {
        let limits = json!([{"type": "Container", "defaultRequest": {"cpu": cpu}}]);
        object("v1", "LimitRange", "r").with(json!({"spec": {"limits": limits}}))
    };
    let said = |scene: Scene, cpu| scene.create(&range(cpu)).warnings().join(" ");
    assert_eq!(said(running(), "4"), "");
    assert!(said(running(), "5").contains("3 nodes are short of cpu"), "{}", said(running(), "5"));

    let web = workload("Deployment", "web", 2);
    let with_defaults = revision(&web, "a", &[1, 2])
        .into_iter()
        .map(|one| if one["kind"] == "Pod" { one.requesting("cpu", "1") } else { one });
    let scene = on(3).with(with_defaults).with([web, range("1"), quota("requests.cpu", "4")]);
    let warnings = scene.update(&range("1"), &range("2")).warnings().join(" ");
    assert!(
        warnings.contains("could not roll out") && warnings.contains("requests.cpu of 5 in"),
        "{warnings}"
    );
}

#[test]
fn a_rollout_needs_one_more_replica_set() {
    let with = |hard| {
        quota("count/replicasets.apps", hard)
            .with(json!({"status": {"used": {"count/replicasets.apps": "1"}}}))
    };
    assert_eq!(running().update(&with("9"), &with("2")).findings, []);
    assert!(
        running().update(&with("9"), &with("1")).warnings()[0]
            .contains("Deployment web could not roll out")
    );
}

#[test]
fn of_very_many_workloads_the_largest_are_checked_and_no_quota_is_suggested() {
    let small = (0..1000).flat_map(|number| {
        let set = workload("StatefulSet", &format!("a-{number}"), 1).requesting("cpu", "1m");
        pods_of(&set, &[1]).into_iter().chain([set])
    });
    let scene = running().with(small);
    assert_eq!(scene.codes(&quota("pods", "9999")), ["info fit-not-judged"]);
    assert_eq!(running().codes(&quota("pods", "9999")), [""; 0]);
    let warnings = scene.create(&quota("limits.cpu", "99")).warnings().join(" ");
    assert!(warnings.contains("Deployment web, StatefulSet a-0 and 998 more could"), "{warnings}");
    assert!(warnings.ends_with("Only the workloads with the most replicas were checked."));
}
