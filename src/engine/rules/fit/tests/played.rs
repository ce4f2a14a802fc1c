//! Rollouts that stop between their first step and their end, alone and together.

use serde_json::{Value, json};

use super::{big, claimed, on, pinned};
use crate::engine::finding::Severity;
use crate::engine::review::Outcome;
use crate::scene::Scene;
use crate::scene::objects::*;

fn deployment(replicas: u32) -> Value {
    workload("Deployment", "app", replicas)
}

fn restarted(old: &Value) -> Value {
    old.clone().with(json!({"spec": {"template": {"metadata": {"annotations": {"at": "now"}}}}}))
}

fn with_strategy(workload: Value, strategy: Value) -> Value {
    let field = if workload["kind"] == "Deployment" { "strategy" } else { "updateStrategy" };
    workload.with(json!({"spec": Value::from_iter([(field, strategy)])}))
}

fn one_unavailable(workload: Value) -> Value {
    with_strategy(workload, json!({"rollingUpdate": {"maxUnavailable": 1}}))
}

/// What is said of this rollout, as opposed to the next one or a drain.
fn said(outcome: &Outcome) -> String {
    let about_later = ["fit-next-rollout", "fit-no-spare-node"];
    let findings = outcome
        .findings
        .iter()
        .filter(|one| one.severity != Severity::Info && !about_later.contains(&one.code.name()));
    let each: Vec<_> =
        findings.map(|one| format!("{}: {}", one.code.name(), one.message)).collect();
    each.join("\n")
}

#[track_caller]
fn assert_says(outcome: &Outcome, parts: &[&str]) {
    let said = said(outcome);
    assert!(parts.iter().all(|part| said.contains(part)), "{said}");
}

#[test]
fn the_rollout_of_an_injection_stops_at_its_last_pod() {
    let (old, running) = (deployment(3), revision(&deployment(3), "a", &[1, 2, 3]));
    let new = old.clone().spread("one-per-node");

    let scene = on(3).with(revision(&old, "a", &[1, 1, 2]));
    let denial = scene.update(&old, &new).denial().unwrap();
    assert!(
        denial.contains("it stops at new pod") && denial.contains("its old pod app-a-"),
        "{denial}"
    );
    assert!(
        denial.contains("pass: strategy.rollingUpdate.maxUnavailable: 1; one more node like"),
        "{denial}"
    );
    assert_eq!(said(&scene.update(&old, &one_unavailable(new.clone()))), "");
    assert_eq!(said(&on(4).with(running).update(&old, &new)), "");
}

#[test]
fn fewer_replicas_are_offered_with_what_their_rollout_needs() {
    let old = deployment(4);
    let scene = on(3).with(revision(&old, "a", &[1, 2, 3, 3]));
    let fix = "3 replicas, together with strategy.rollingUpdate.maxUnavailable: 1";
    assert_says(&scene.update(&old, &old.clone().spread("one-per-node")), &[fix]);
}

#[test]
fn a_deployment_that_grows_makes_old_pods_first() {
    let scene = on(3).with(revision(&deployment(2).apart(), "a", &[1, 2]));
    let grown = restarted(&deployment(3).apart());
    assert_says(&scene.update(&deployment(2).apart(), &grown), &["fit-rollout-deadlock"]);
    assert_eq!(said(&scene.update(&deployment(2).apart(), &deployment(3).apart())), "");
    let recreated = with_strategy(grown, json!({"type": "Recreate"}));
    assert_eq!(said(&scene.update(&deployment(2).apart(), &recreated)), "");
}

#[test]
fn the_old_pods_that_a_deployment_adds_are_kept_apart_from_those_that_run() {
    let old = deployment(1).requesting("memory", "2Gi");
    let mut new = deployment(3).requesting("memory", "4Gi");
    new["spec"]["template"]["spec"]["containers"][0]["ports"] =
        json!([{"containerPort": 80, "hostPort": 80}]);
    let scene = on(3).with(revision(&old, "a", &[2])).with([pod("other", 1, "4Gi")]);
    assert_says(&scene.update(&old, &new), &["fit-rollout-may-hang", "holds the room on node-1"]);
}

/// Its second new pod fits only if the old pod on node-2 went first.
fn hanging_by_chance() -> (Scene, Value, Value) {
    let old = deployment(2).requesting("memory", "3Gi");
    let others = [pod("small", 1, "3Gi"), pod("tiny", 3, "1Gi")];
    let scene = on(3).with(revision(&old, "a", &[1, 2])).with(others);
    (scene, old.clone(), old.requesting("memory", "6Gi"))
}

#[test]
fn a_rollout_that_hangs_in_some_orders_is_a_warning_with_a_fix() {
    let (scene, old, new) = hanging_by_chance();
    let outcome = scene.update(&old, &new);
    let parts = [
        "fit-rollout-may-hang",
        "at new pod 2 of 2",
        "app-a-1 holds the room on node-2",
        "maxUnavailable: 1",
    ];
    assert_says(&outcome, &parts);
    assert!(outcome.is_allowed() && !outcome.warnings().concat().contains("next rollout"));
    assert_eq!(said(&scene.update(&old, &one_unavailable(new))), "");
}

#[test]
fn an_autoscaler_ends_a_hang_that_is_for_lack_of_a_node() {
    let (scene, old, new) = hanging_by_chance();
    assert_eq!(said(&scene.with([node_pool("general", "")]).update(&old, &new)), "");

    let apart = |replicas| {
        deployment(replicas)
            .with_pod(json!({"affinity": {"podAntiAffinity": {REQUIRED: [term("app", ZONE)]}}}))
    };
    let scene = on(3).with(revision(&apart(2), "a", &[1, 2])).with([node_pool("general", "")]);
    assert_says(&scene.update(&apart(2), &restarted(&apart(3))), &["fit-rollout-may-hang"]);
}

#[test]
fn a_hang_is_denied_only_at_best_and_without_an_excuse() {
    let (old, new) = (deployment(2).apart(), restarted(&deployment(3).apart()));
    let scene = || on(3).with(revision(&old, "a", &[1, 2]));
    let cordoned = node(4).with(json!({"spec": {"unschedulable": true}}));
    assert_says(
        &scene().with([cordoned]).update(&old, &new),
        &["fit-waiting", "the cordon on node-4"],
    );

    let annotated = new
        .clone()
        .with(json!({"metadata": {"annotations": {"plimsoll.dev/allow-pending": "known"}}}));
    assert_says(&scene().update(&old, &annotated), &["fit-overridden"]);

    let unseen = json!({"metadata": {"generation": 2}, "status": {"observedGeneration": 1}});
    assert_says(&scene().update(&old.clone().with(unseen), &new), &["fit-rollout-may-hang"]);

    let other = workload("Deployment", "other", 1);
    let neighbour = |status: Value| {
        [
            vec![other.clone().with(json!({"metadata": {"generation": 2}, "status": status}))],
            revision(&other, "b", &[3]),
        ]
        .concat()
    };
    let settled = json!({"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1});
    assert!(!scene().with(neighbour(settled)).update(&old, &new).is_allowed());
    let rolling = scene().with(neighbour(json!({"observedGeneration": 1})));
    assert_says(&rolling.update(&old, &new), &["fit-pending", "another workload is rolling"]);
}

#[test]
fn preemption_makes_room_in_the_middle_of_a_rollout() {
    let old = big("Deployment", 2);
    let filler = |priority: i32| pod("filler", 4, "6Gi").with_pod(json!({"priority": priority}));
    let scene = |priority| on(4).with(revision(&old, "a", &[1, 2])).with([filler(priority)]);
    let new = restarted(&big("Deployment", 3));
    assert!(!scene(0).update(&old, &new).is_allowed());
    assert_eq!(said(&scene(-1).update(&old, &new)), "");
}

#[test]
fn a_quota_can_have_room_for_the_first_step_and_the_end_and_not_between() {
    let old = deployment(3).requesting("memory", "1Gi");
    let quota = |hard: &str| {
        object("v1", "ResourceQuota", "q")
            .with(json!({"spec": {"hard": {"requests.memory": hard}}}))
    };
    let scene = |hard| on(3).with(revision(&old, "a", &[1, 2, 3])).with([quota(hard)]);
    let new = old.clone().requesting("memory", "2Gi");
    let parts = [
        "fit-rollout-deadlock",
        "new pod 3 of 3, which cannot be created",
        "requests.memory in ResourceQuota default/q",
        "in the quota",
    ];
    assert_says(&scene("6Gi").update(&old, &new), &parts);
    assert_eq!(said(&scene("7Gi").update(&old, &new)), "");
}

#[test]
fn a_paused_deployment_is_played_when_it_resumes() {
    let running = revision(&deployment(3), "a", &[1, 1, 2]);
    let paused = |updated: u32| {
        let status = json!({"observedGeneration": 1, "replicas": 3, "updatedReplicas": updated});
        deployment(3).apart().with(json!({"spec": {"paused": true}, "status": status}))
    };
    let resumed = |updated| {
        on(3)
            .with(running.clone())
            .update(&paused(updated), &paused(updated).with(json!({"spec": {"paused": false}})))
    };
    assert_says(&resumed(0), &["fit-rollout-deadlock"]);
    assert_eq!(resumed(3).findings, []);
}

#[test]
fn going_back_to_a_revision_that_still_runs_is_no_rollout() {
    let good = deployment(3).apart();
    let status = json!({"status": {"observedGeneration": 1, "replicas": 4, "updatedReplicas": 1}});
    let stuck = restarted(&good).with(status.clone());
    let mut waiting = revision(&stuck, "b", &[1]);
    waiting[1]["spec"]["nodeName"] = "".into();
    let scene = on(3).with(revision(&good, "a", &[1, 2, 3])).with(waiting);
    assert_eq!(said(&scene.update(&stuck, &good.clone().with(status.clone()))), "");
    assert_says(
        &scene.update(&stuck, &good.with(status).requesting("cpu", "1")),
        &["cannot roll out"],
    );
}

fn set(replicas: u32, memory: &str) -> Value {
    workload("StatefulSet", "app", replicas).requesting("memory", memory)
}

#[test]
fn a_stateful_set_replaces_its_last_pod_first() {
    // One of them can move to node-2 and one cannot. Both grow.
    let old = claimed(set(2, "4Gi"), &json!({}));
    let scene = |pinned_ordinal: usize| {
        let anywhere = pinned(1 - pinned_ordinal, "kubernetes.io/os", "linux");
        on(2)
            .with(pods_of(&old, &[1, 1]))
            .with(pinned(pinned_ordinal, HOSTNAME, "node-1"))
            .with(anywhere)
    };
    let new = old.clone().requesting("memory", "6Gi");
    assert_says(
        &scene(1).update(&old, &new),
        &["fit-rollout-deadlock", "at pod app-1", "its old pod app-0 holds the room on node-1"],
    );
    assert_eq!(said(&scene(0).update(&old, &new)), "");
}

#[test]
fn a_stateful_set_grows_before_it_rolls() {
    let scene = on(2).with(pods_of(&set(2, "6Gi"), &[1, 2]));
    for policy in ["OrderedReady", "Parallel"] {
        let [old, new] = [set(2, "6Gi"), set(3, "4Gi")]
            .map(|set| set.with(json!({"spec": {"podManagementPolicy": policy}})));
        assert_says(
            &scene.update(&old, &new),
            &["at pod app-2", "2 replicas until the new template has rolled out"],
        );
    }
}

#[test]
fn a_new_replica_below_the_partition_gets_the_old_template() {
    let partitioned = |set| with_strategy(set, json!({"rollingUpdate": {"partition": 3}}));
    let update = |nodes| {
        on(nodes)
            .with(pods_of(&set(2, "6Gi"), &[1, 2]))
            .update(&set(2, "6Gi"), &partitioned(set(3, "1Gi")))
    };
    assert_says(&update(2), &["fit-rollout-deadlock", "at pod app-2"]);
    assert_eq!(said(&update(3)), "");
}

#[test]
fn an_ordered_set_does_not_replace_a_pod_that_never_gets_ready() {
    let crashing = json!({"status": {"containerStatuses": [{"state": {"waiting": {"reason": "CrashLoopBackOff"}}}], "conditions": [{"type": "Ready", "status": "False"}]}});
    let old = set(2, "1Gi");
    let mut pods = pods_of(&old, &[1, 2]);
    pods[1] = pods[1].take().with(crashing);
    let scene = on(3).with(pods);
    let outcome = scene.update(&old, &restarted(&old));
    assert_says(
        &outcome,
        &["fit-rollout-may-hang", "while app-1 is not Ready", "deleting the pod app-1"],
    );
    let parallel = old.with(json!({"spec": {"podManagementPolicy": "Parallel"}}));
    assert_eq!(said(&scene.update(&parallel, &restarted(&parallel))), "");
}

#[test]
fn a_template_that_waits_for_a_deletion_is_judged_too() {
    let old = with_strategy(set(2, "1Gi"), json!({"type": "OnDelete"}));
    let scene = on(3).with(pods_of(&old, &[1, 2]));
    let outcome = scene.update(&old, &old.clone().requesting("memory", "9Gi"));
    assert_says(&outcome, &["fit-rollout-may-hang", "0 of 2 replicas would come back"]);
    assert_eq!(said(&scene.update(&old, &old.clone().requesting("memory", "8Gi"))), "");
}

#[test]
fn a_daemon_sets_pod_that_gets_no_room_holds_up_the_other_nodes() {
    let old = workload("DaemonSet", "app", 1).requesting("memory", "1Gi");
    let scene = on(3).with(pods_of(&old, &[1, 2, 3])).with([pod("other", 2, "6Gi")]);
    assert_says(
        &scene.update(&old, &old.clone().requesting("memory", "3Gi")),
        &["hold up its rollouts"],
    );
    assert_eq!(said(&scene.update(&old, &old.clone().requesting("memory", "2Gi"))), "");

    let quota = object("v1", "ResourceQuota", "q")
        .with(json!({"spec": {"hard": {"requests.memory": "12Gi"}}}));
    let surging = with_strategy(
        old.clone().requesting("memory", "2Gi"),
        json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}),
    );
    let scene = on(3).with(pods_of(&old, &[1, 2, 3])).with([
        pod("other", 1, "3Gi"),
        pod("more", 2, "3Gi"),
        quota,
    ]);
    assert_says(
        &scene.update(&old, &surging),
        &["fit-rollout-may-hang", "new pod 3 of 3", "ResourceQuota"],
    );
}

#[test]
fn a_rollout_of_more_replicas_than_are_played_is_judged_by_its_ends() {
    let nodes: Vec<_> = (1..=201).collect();
    let old = with_strategy(
        deployment(201).apart(),
        json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}),
    );
    let scene = on(201).with(revision(&old, "a", &nodes));
    assert_says(
        &scene.update(&old, &restarted(&old)),
        &["fit-rollout-deadlock", "maxUnavailable: 1"],
    );
    let larger = restarted(&old).with(json!({"spec": {"replicas": 300}}));
    assert_says(
        &scene.update(&old, &larger),
        &["201 replicas, together with strategy.rollingUpdate.maxUnavailable: 1"],
    );
}

#[test]
fn a_daemon_set_that_leaves_nodes_frees_their_quota_before_it_surges() {
    let old = with_strategy(
        workload("DaemonSet", "app", 1),
        json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}),
    );
    let quota = object("v1", "ResourceQuota", "q").with(json!({"spec": {"hard": {"pods": "3"}}}));
    let scene = on(3).with(pods_of(&old, &[1, 2, 3])).with([quota]);
    assert!(!scene.update(&old, &restarted(&old)).is_allowed());
    assert_eq!(
        said(&scene.update(&old, &old.clone().with_pod(json!({"nodeSelector": {ZONE: "a"}})))),
        ""
    );
}

#[test]
fn an_ordered_set_that_is_renumbered_makes_its_new_pod_first() {
    let old = set(2, "6Gi");
    let new = old.clone().with(json!({"spec": {"ordinals": {"start": 1}}}));
    let update = |nodes| on(nodes).with(pods_of(&old, &[1, 2])).update(&old, &new);
    assert_says(&update(2), &["fit-rollout-deadlock", "at pod app-2"]);
    assert_eq!(said(&update(3)), "");
}
