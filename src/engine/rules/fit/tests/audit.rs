//! What an audit makes of the signs that a cluster gives.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{big, on};
use crate::engine::finding::Severity;
use crate::engine::review::audit;
use crate::scene::Scene;
use crate::scene::objects::{
    With, csi_driver, disk, node, object, pod, pods_of, revision, workload,
};

/// The message of everything that is reported as stuck.
fn stuck(scene: &Scene) -> Vec<String> {
    let context = scene.context();
    let judged = audit::subjects(None, context).into_iter().map(|name| {
        let outcome = audit::subject(&name, context);
        (name, outcome)
    });
    let findings = audit::complete(judged.collect(), None, context)
        .into_iter()
        .flat_map(|(_, one)| one.findings);
    findings
        .filter(|one| one.severity == Severity::Deny)
        .map(|one| one.message.to_string())
        .collect()
}

#[track_caller]
fn assert_stuck(scene: &Scene, texts: &[&str]) {
    let found = stuck(scene);
    assert!(found.len() == 1 && texts.iter().all(|text| found[0].contains(text)), "{found:#?}");
}

fn refused(pod: Value) -> Value {
    let condition =
        json!({"type": "PodScheduled", "status": "False", "message": "the extender says no"});
    pod.with_pod(json!({"nodeName": null})).with(json!({"status": {"conditions": [condition]}}))
}

fn failing(pod: Value, reason: &str) -> Value {
    pod.with(json!({"status": {"containerStatuses": [{"state": {"waiting": {"reason": reason}}}]}}))
}

fn minutes_ago(minutes: i64) -> String {
    (Timestamp::now() - SignedDuration::from_mins(minutes)).to_string()
}

fn unready_for(minutes: i64) -> Value {
    let since = minutes_ago(minutes);
    json!({"conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": since}]})
}

fn seen(workload: Value, status: Value) -> Value {
    workload.with(json!({"status": json!({"observedGeneration": 1}).with(status)}))
}

fn with_pod(scene: Scene, workload: &Value, edit: impl Fn(Value) -> Value) -> Scene {
    scene.live().with([workload.clone()]).with(pods_of(workload, &[1]).into_iter().map(edit))
}

#[test]
fn a_pod_that_the_scheduler_has_refused_is_reported_though_the_model_has_room() {
    for kind in ["StatefulSet", "DaemonSet", "Job"] {
        let scene = with_pod(on(1), &workload(kind, "app", 1), refused);
        assert_stuck(
            &scene,
            &["has 1 pod that the scheduler has refused (app-0)", "says: the extender says no"],
        );
    }
}

#[test]
fn nothing_that_would_admit_a_workload_hides_it() {
    let annotated = json!({"metadata": {"annotations": {"plimsoll.dev/allow-pending": "later"}}});
    let full = || on(1).with([pod("other", 1, "7Gi")]);
    let set = big("StatefulSet", 1);
    assert_stuck(&with_pod(full(), &set.clone().with(annotated), refused), &["short of memory"]);
    assert_stuck(&with_pod(full(), &big("Job", 1), refused), &["short of memory", "the extender"]);
    let elastic = full().under("FitPolicy", &json!({"growth": "Elastic"}));
    assert_stuck(&with_pod(elastic, &set, refused), &["short of memory", "to add nodes"]);
    let cordoned = Scene::new([node(1).with(json!({"spec": {"unschedulable": true}}))]);
    assert_stuck(&with_pod(cordoned, &set, refused), &["until the cordon on node-1 is lifted"]);
}

#[test]
fn a_pod_of_another_scheduler_is_reported_unless_it_is_in_a_queue() {
    let unbound = |pod: Value| pod.with_pod(json!({"nodeName": null}));
    let job = workload("Job", "app", 1);
    assert_eq!(stuck(&with_pod(on(1), &job, unbound)), [""; 0]);
    let job = job.with_pod(json!({"schedulerName": "volcano"}));
    assert_stuck(&with_pod(on(1), &job, unbound), &["that its scheduler has not placed"]);
    let queued = job.with(json!({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "a"}}}));
    assert_eq!(stuck(&with_pod(on(1), &queued, refused)), [""; 0]);
}

#[test]
fn a_controller_that_makes_no_pods_is_quoted_or_explained() {
    let failure = json!({"conditions": [{"type": "ReplicaFailure", "status": "True", "message": "a webhook denied it"}]});
    let deployment = seen(workload("Deployment", "app", 1), failure.clone());
    assert_stuck(&on(1).with([deployment.clone()]), &["Its controller says: a webhook denied it"]);

    let set = seen(workload("StatefulSet", "app", 2), json!({}));
    assert_stuck(
        &on(1).live().with([set.clone()]),
        &["needs 2 pods, and has 0", "kubectl describe"],
    );
    assert_eq!(stuck(&on(1).with([set])), [""; 0], "a hand-written snapshot may leave pods out");
    let exported = seen(workload("StatefulSet", "app", 2), json!({"replicas": 0}));
    assert_stuck(&on(1).with([exported]), &["needs 2 pods, and has 0"]);
    let just_scaled = seen(workload("StatefulSet", "app", 2), json!({"replicas": 2}));
    assert_eq!(
        stuck(&on(1).live().with([just_scaled])),
        [""; 0],
        "its pods are newer than the list"
    );
    let unseen = workload("StatefulSet", "app", 2);
    assert_eq!(stuck(&on(1).live().with([unseen.clone()])), [""; 0]);
    let signed_in = unseen.with_pod(json!({"serviceAccountName": "robot"}));
    assert_stuck(&on(1).live().with([signed_in]), &["ServiceAccount robot does not exist"]);

    let of_an_operator =
        revision(&deployment, "a", &[]).remove(0).owned_by(&object("example.com/v1", "Shop", "a"));
    assert_stuck(
        &on(1).with([of_an_operator.with(json!({"status": failure}))]),
        &["ReplicaSet default/app-a makes no"],
    );
}

#[test]
fn an_ordered_set_is_at_work_while_its_pod_starts_and_stuck_behind_one_that_is_not_ready() {
    let set = seen(workload("StatefulSet", "app", 2), json!({}));
    let with_status =
        |status: Value| with_pod(on(1), &set, |pod| pod.with(json!({"status": status})));
    assert_eq!(stuck(&with_status(json!({"phase": "Pending"}))), [""; 0]);
    assert_eq!(stuck(&with_status(unready_for(9))), [""; 0]);
    assert_stuck(
        &with_status(unready_for(11)),
        &["needs 2 pods, and has 1", "until app-0 is Ready"],
    );
    let crashing = with_pod(on(1), &set, |pod| {
        failing(pod.with(json!({"status": unready_for(0)})), "CrashLoopBackOff")
    });
    assert_stuck(&crashing, &["until app-0 is Ready"]);

    let settling =
        set.with(json!({"spec": {"minReadySeconds": 60}, "status": {"readyReplicas": 1}}));
    assert_eq!(stuck(&with_pod(on(1), &settling, |pod| pod)), [""; 0]);
}

#[test]
fn a_rollout_without_a_deadline_hangs_on_a_pod_that_stays_unready() {
    let scene = |updated, minutes| {
        let status = json!({"replicas": 1, "updatedReplicas": updated});
        let set = seen(workload("StatefulSet", "app", 1), status);
        with_pod(on(1), &set, |pod| pod.with(json!({"status": unready_for(minutes)})))
    };
    assert_stuck(&scene(0, 11), &["has 1 pod not Ready for over 10 minutes in a rollout (app-0)"]);
    assert_eq!(stuck(&scene(0, 9)), [""; 0]);
    assert_eq!(stuck(&scene(1, 11)), [""; 0]);
}

#[test]
fn a_pod_may_wait_for_the_one_that_it_replaces_unless_that_never_goes() {
    let deleted = |pod: Value, minutes| {
        pod.with(json!({"metadata": {"deletionTimestamp": minutes_ago(minutes)}}))
    };
    let set = seen(workload("StatefulSet", "app", 1), json!({"replicas": 1}));
    assert_eq!(stuck(&with_pod(on(1), &set, |pod| deleted(pod, 9))), [""; 0]);
    assert_stuck(&with_pod(on(1), &set, |pod| deleted(pod, 11)), &["terminating for over 10"]);

    let rolling = |minutes| {
        let daemons = workload("DaemonSet", "app", 1);
        let [old, new] = pods_of(&daemons, &[1, 1]).try_into().unwrap();
        on(1).live().with([daemons, deleted(old, minutes), refused(new)])
    };
    assert_eq!(stuck(&rolling(0)), [""; 0]);
    assert_stuck(&rolling(11), &["that the scheduler has refused"]);
}

#[test]
fn a_container_that_does_not_start_is_reported_and_one_that_crashes_only_in_a_rollout() {
    let set = |updated| {
        seen(workload("StatefulSet", "app", 1), json!({"replicas": 1, "updatedReplicas": updated}))
    };
    let scene = |updated, reason| with_pod(on(1), &set(updated), |pod| failing(pod, reason));
    assert_stuck(&scene(1, "ImagePullBackOff"), &["The kubelet says: ImagePullBackOff"]);
    assert_stuck(&scene(0, "CrashLoopBackOff"), &["does not start"]);
    assert_eq!(stuck(&scene(1, "CrashLoopBackOff")), [""; 0]);
    assert_eq!(stuck(&scene(0, "ContainerCreating")), [""; 0]);
}

#[test]
fn a_pod_on_another_node_than_its_disk_is_reported() {
    let set = workload("StatefulSet", "app", 2).mounting(&["data"]);
    let mut pods = pods_of(&set, &[1, 2]);
    pods[1]["status"] = json!({"phase": "Pending"});
    let scene =
        on(2).with(disk("data", "ReadWriteOnce")).with([csi_driver(json!({})), set]).with(pods);
    assert_stuck(&scene, &["app-1 is on another node than the ReadWriteOnce disk"]);
}

#[test]
fn pods_of_no_known_workload_are_reported_once_for_their_owner() {
    let owner = object("example.com/v1", "Shop", "main");
    let pods = ["b", "a"].map(|name| refused(pod(name, 1, "0")).owned_by(&owner));
    assert_stuck(
        &on(1).with(pods),
        &["Shop default/main has 2 pods that the scheduler has refused (a is one)"],
    );
    assert_stuck(
        &on(1).with([refused(pod("bare", 1, "0"))]),
        &["Pod default/bare", "the extender"],
    );
}
