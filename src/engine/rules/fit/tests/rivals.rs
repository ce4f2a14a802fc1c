//! Other pods that want the same room.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{big, on};
use crate::engine::rules::fit::{Change, judge};
use crate::scene::objects::{With, ZONE, node, object, pod, pods_of, workload};
use crate::scene::{Scene, parsed};

fn queued(memory: &str) -> Value {
    pod("web", 1, memory).with_pod(json!({"nodeName": null}))
}

fn refused(memory: &str) -> Value {
    queued(memory)
        .with(json!({"status": {"conditions": [{"type": "PodScheduled", "status": "False"}]}}))
}

/// The warnings when a database of 5Gi on node 1 restarts.
fn restart_beside(others: impl IntoIterator<Item = Value>) -> Vec<String> {
    let db = big("StatefulSet", 1);
    let scene = on(1).with(pods_of(&db, &[1])).with(others);
    scene.update(&db, &db.clone().requesting("cpu", "1")).warnings()
}

#[test]
fn a_restart_is_warned_of_a_pending_pod_that_would_take_its_room() {
    assert_eq!(
        restart_beside([refused("4Gi")]),
        [
            "StatefulSet default/app fits, but waiting or just-admitted pods may take its room first \
          (Pod web). That would leave room for 0 of 1 replica"
        ]
    );
    let afar = refused("4Gi").with(json!({"metadata": {"namespace": "other"}}));
    assert!(restart_beside([afar])[0].contains("(1 pod of other namespaces)"));
}

#[test]
fn a_pod_that_cannot_or_need_not_take_the_room_is_no_rival() {
    for (behaviour, others) in [
        ("both fit", vec![queued("3Gi")]),
        ("it is too large", vec![refused("9Gi")]),
        (
            "it was refused for something else",
            vec![refused("2Gi"), refused("2Gi").with(json!({"metadata": {"name": "b"}}))],
        ),
        (
            "it wants other nodes",
            vec![refused("4Gi").with_pod(json!({"nodeSelector": {ZONE: "b"}}))],
        ),
        ("it has a lower priority", vec![refused("4Gi").with_pod(json!({"priority": -1}))]),
        ("it is gated", vec![refused("4Gi").with_pod(json!({"schedulingGates": [{"name": "a"}]}))]),
        ("another node has room", vec![queued("4Gi"), node(2)]),
    ] {
        assert_eq!(restart_beside(others), [""; 0], "{behaviour}");
    }
}

/// Returns whether it is warned about.
fn admit(scene: &Scene, manifest: &Value, at: Instant) -> bool {
    let (workload, context) = (parsed(manifest), scene.context());
    let judged = judge(&workload, Change::Create, "someone", context.policies, &scene.view());
    context.cluster.arrivals.admitted(&workload.reference(), judged.arrival, at);
    judged.findings.iter().any(|finding| finding.code.name() == "fit-rivals")
}

fn numbered(number: usize) -> Value {
    workload("StatefulSet", &format!("app-{number}"), 1).requesting("memory", "3Gi")
}

#[test]
fn creates_beyond_the_room_or_the_quota_are_warned_before_any_pod_exists() {
    let quota = object("v1", "ResourceQuota", "q").with(json!({"spec": {"hard": {"pods": "3"}}}));
    for (scene, room) in [(on(2), 4), (on(2).with([quota]), 3)] {
        let warned =
            [0, 1, 2, 3, 4, 5].map(|number| admit(&scene, &numbered(number), Instant::now()));
        assert_eq!(warned, [0, 1, 2, 3, 4, 5].map(|number| number >= room));
    }
}

#[test]
fn an_admitted_workload_counts_once_and_not_for_long() {
    let scene = on(1);
    admit(&scene, &numbered(0), Instant::now());
    admit(&scene, &numbered(0), Instant::now());
    let scene = scene.with(pods_of(&numbered(0), &[1]));
    assert!(!admit(&scene, &numbered(1), Instant::now()));
    assert!(admit(&scene, &numbered(2), Instant::now()));
    assert!(
        scene.context().cluster.arrivals.recent(Instant::now() + Duration::from_secs(6)).is_empty()
    );
}
