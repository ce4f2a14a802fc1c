//! How much room the pods that are on their way out give to another workload.

use serde_json::{Value, json};

use super::on;
use crate::scene::Scene;
use crate::scene::objects::{
    HOSTNAME, REQUIRED, With, global, node, object, pods_of, revision, term, workload,
};

/// Each replica takes a node.
fn large(kind: &str, name: &str, replicas: u32) -> Value {
    workload(kind, name, replicas).requesting("cpu", "3")
}

/// Three nodes, on each of which runs a pod of the Deployment `blue`, which is not given.
fn after_blue() -> Scene {
    on(3).with(revision(&large("Deployment", "blue", 3), "a", &[1, 2, 3]))
}

fn most_allowed(scene: &Scene, cpu: &str) -> usize {
    let green = |replicas| workload("StatefulSet", "green", replicas).requesting("cpu", cpu);
    (1..20).take_while(|replicas| scene.create(&green(*replicas)).is_allowed()).count()
}

fn deleted() -> Value {
    json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}})
}

#[test]
fn a_scale_down_frees_its_surplus_and_no_more() {
    for (blue, green) in [(3, 0), (2, 1), (1, 2), (0, 3)] {
        let scene = after_blue().with([large("Deployment", "blue", blue)]);
        assert_eq!(most_allowed(&scene, "3"), green, "blue at {blue}");
        assert_eq!(most_allowed(&scene, "2500m"), green, "blue at {blue}");
        assert_eq!(most_allowed(&scene, "1"), 3 + 3 * green, "blue at {blue}");
    }
    let scene = after_blue().with([large("Deployment", "blue", 0)]);
    let warning = &scene.create(&large("StatefulSet", "green", 1)).warnings()[0];
    assert!(warning.ends_with("until the outgoing pods of Deployment blue have left"), "{warning}");
}

#[test]
fn the_pods_that_stay_keep_their_host_port_and_go_on_repelling() {
    let port =
        json!({"containers": [{"name": "a", "ports": [{"containerPort": 80, "hostPort": 80}]}]});
    let against = |app| json!({"affinity": {"podAntiAffinity": {REQUIRED: [term(app, HOSTNAME)]}}});
    for (of_blue, of_green) in
        [(port.clone(), port), (json!({}), against("blue")), (against("green"), json!({}))]
    {
        let blue = |replicas| workload("Deployment", "blue", replicas).with_pod(of_blue.clone());
        let scene = on(3).with(revision(&blue(3), "a", &[1, 2, 3])).with([blue(2)]);
        let green = |replicas| {
            workload("StatefulSet", "green", replicas)
                .with_pod(of_green.clone())
                .requesting("cpu", "3")
        };
        assert_eq!(
            [1, 2].map(|replicas| scene.create(&green(replicas)).is_allowed()),
            [true, false],
            "{of_green}"
        );
    }
}

#[test]
fn a_workload_that_no_longer_selects_a_node_frees_it() {
    let elsewhere = json!({"nodeSelector": {HOSTNAME: "node-2"}});
    for kind in ["DaemonSet", "StatefulSet"] {
        let blue = large(kind, "blue", 1);
        let scene = on(2).with(pods_of(&blue, &[1])).with([blue.clone()]);
        let green =
            large("Deployment", "green", 1).with_pod(json!({"nodeSelector": {HOSTNAME: "node-1"}}));
        assert!(!scene.create(&green).is_allowed());
        assert!(
            scene.with([blue.with_pod(elsewhere.clone())]).create(&green).is_allowed(),
            "{kind}"
        );
    }
}

#[test]
fn a_replica_set_under_an_unknown_controller_frees_its_own_surplus() {
    let rollout = object("argoproj.io/v1alpha1", "Rollout", "blue");
    let set = |replicas| large("ReplicaSet", "blue-a", replicas).owned_by(&rollout);
    for (blue, green) in [(3, 0), (1, 2)] {
        let scene = on(3).with(pods_of(&set(3), &[1, 2, 3])).with([set(blue)]).live();
        assert_eq!(most_allowed(&scene, "3"), green, "blue at {blue}");
    }
}

#[test]
fn a_sidecar_does_not_make_a_rollout_look_like_shrinking() {
    let blue = workload("Deployment", "blue", 3).requesting("cpu", "1");
    let scene = after_blue().with(revision(&blue, "a", &[])).with([blue]);
    assert_eq!(most_allowed(&scene, "3"), 0);
}

#[test]
fn a_stateful_set_frees_its_highest_ordinals() {
    let scene = on(2).with(pods_of(&large("StatefulSet", "blue", 2), &[1, 2])).with([large(
        "StatefulSet",
        "blue",
        1,
    )]);
    let on_node = |name: &str| {
        large("Deployment", "green", 1).with_pod(json!({"nodeSelector": {HOSTNAME: name}}))
    };
    assert_eq!(
        ["node-1", "node-2"].map(|name| scene.create(&on_node(name)).is_allowed()),
        [false, true]
    );
}

#[test]
fn a_deleted_workload_frees_everything_and_one_that_is_not_known_nothing() {
    let blue = large("Deployment", "blue", 3);
    let pods_alone = || on(3).with(revision(&blue, "a", &[1, 2, 3]).into_iter().skip(1));
    let namespace = global("v1", "Namespace", "default").with(deleted());
    for (behaviour, scene, green) in [
        ("it is being deleted", after_blue().with([blue.clone().with(deleted())]), 3),
        ("its ReplicaSet is left", after_blue(), 3),
        ("its pods are left", pods_alone().live(), 3),
        ("its namespace is being deleted", after_blue().with([blue.clone(), namespace]), 3),
        ("a hand-written snapshot lacks it", pods_alone(), 0),
        ("an older snapshot lacks its ReplicaSet", pods_alone().live().with([blue.clone()]), 0),
        ("Deployments are hidden", after_blue().live().hiding("deployments"), 0),
    ] {
        assert_eq!(most_allowed(&scene, "3"), green, "{behaviour}");
    }
}

#[test]
fn a_shrunk_workload_frees_the_difference_until_its_rollout_ends() {
    let shrunk = |cpu| workload("Deployment", "blue", 3).requesting("cpu", cpu);
    let rolled_out =
        json!({"status": {"observedGeneration": 1, "replicas": 3, "updatedReplicas": 3}});
    for (blue, green) in [
        (shrunk("1"), 3),
        (shrunk("2900m"), 0),
        (shrunk("1").with(rolled_out), 0),
        (shrunk("1").with(json!({"spec": {"paused": true}})), 0),
    ] {
        assert_eq!(most_allowed(&after_blue().with([blue.clone()]), "3"), green, "{blue}");
    }
}

#[test]
fn a_rollout_frees_what_its_new_template_gives_up_and_nothing_that_it_keeps() {
    let against = |app| json!({"affinity": {"podAntiAffinity": {REQUIRED: [term(app, HOSTNAME)]}}});
    let sized = |kind, name, cpu| workload(kind, name, 2).requesting("cpu", cpu);
    let on_port = |mut workload: Value| {
        workload["spec"]["template"]["spec"]["containers"][0]["ports"] =
            json!([{"containerPort": 80, "hostPort": 80}]);
        workload
    };
    for kind in ["StatefulSet", "DaemonSet"] {
        let (blue, green) = (|cpu| sized(kind, "blue", cpu), sized("StatefulSet", "green", "1"));
        let repelling = |cpu| blue(cpu).with_pod(against("green"));
        for (behaviour, before, after, green, is_allowed) in [
            ("a port is dropped", on_port(blue("1")), blue("1"), on_port(green.clone()), true),
            (
                "a port is kept",
                on_port(blue("1")),
                on_port(blue("9m")),
                on_port(green.clone()),
                false,
            ),
            ("a term is dropped", repelling("1"), blue("1"), green.clone(), true),
            ("a term is kept", repelling("3"), repelling("2500m"), green.clone(), false),
            (
                "too little is freed",
                blue("3"),
                blue("2900m"),
                large("StatefulSet", "green", 1),
                false,
            ),
        ] {
            let scene = on(2).with(pods_of(&before, &[1, 2])).with([after]);
            assert_eq!(scene.create(&green).is_allowed(), is_allowed, "{kind}: {behaviour}");
        }
    }
}

#[test]
fn a_rollout_frees_a_node_that_it_must_leave() {
    let team = json!({"spec": {"taints": [{"key": "team", "effect": "NoSchedule"}]}});
    let tolerant = json!({"tolerations": [{"key": "team", "operator": "Exists"}]});
    let blue = workload("Deployment", "blue", 2).requesting("cpu", "2");
    let green = workload("StatefulSet", "green", 1)
        .requesting("cpu", "2")
        .with_pod(tolerant.clone().with(json!({"nodeSelector": {HOSTNAME: "node-1"}})));
    let before = blue.clone().with_pod(tolerant);
    for (behaviour, after, is_allowed) in [
        ("nothing changes", before.clone(), false),
        ("it drops its toleration", blue, true),
        ("it gains anti-affinity", before.clone().apart(), true),
    ] {
        let scene = on(2).with([node(1).with(team.clone()), after]);
        let scene = scene.with(revision(&before, "a", &[1, 1]));
        assert_eq!(scene.create(&green).is_allowed(), is_allowed, "{behaviour}");
    }
}

#[test]
fn a_rollout_frees_what_admission_no_longer_adds() {
    let blue = workload("Deployment", "blue", 3);
    let marked = |field: &str, key: &str| {
        let template = json!({"metadata": {field: {key: "false"}}});
        blue.clone().with(json!({"spec": {"template": template}}))
    };
    for (after, green) in [
        (blue.clone().requesting("cpu", "500m"), 3),
        (marked("labels", "sidecar.istio.io/inject"), 3),
        (marked("annotations", "linkerd.io/inject"), 3),
        (marked("labels", "canary"), 0),
    ] {
        let scene = after_blue().with(revision(&blue, "a", &[])).with([after.clone()]);
        assert_eq!(most_allowed(&scene, "3"), green, "{after}");
    }
}

#[test]
fn a_scale_down_frees_its_surplus_of_a_quota() {
    let quota = object("v1", "ResourceQuota", "q")
        .with(json!({"spec": {"hard": {"pods": "3"}}, "status": {"used": {"pods": "3"}}}));
    for (blue, green) in [(3, 0), (2, 1), (0, 3)] {
        let scene = after_blue().with([quota.clone(), large("Deployment", "blue", blue)]);
        assert_eq!(most_allowed(&scene, "1m"), green, "blue at {blue}");
    }
}

#[test]
fn a_namespace_that_had_no_outgoing_pods_is_looked_at_again_when_it_changes() {
    let scene = after_blue().with([large("Deployment", "blue", 3)]);
    assert_eq!(most_allowed(&scene, "3"), 0);
    assert_eq!(most_allowed(&scene.with([large("Deployment", "blue", 2)]), "3"), 1);
}
