//! Changes to a resource whose pods run.

use super::*;
use crate::engine::review::audit;

fn three_instances() -> (Scene, Value) {
    let labels = json!({"cnpg.io/cluster": "db", "cnpg.io/podRole": "instance"});
    let stored = postgres(json!({"instances": 3, "resources": memory("5Gi")}));
    (on(3).with(running("db", &labels, "5Gi", &[1, 2, 3])).with([stored.clone()]), stored)
}

fn of_node_set(name: &str, nodes: &[usize]) -> Vec<Value> {
    let stem = format!("db-es-{name}");
    let labels = json!({ES_CLUSTER: "db", "common.k8s.elastic.co/type": "elasticsearch", "elasticsearch.k8s.elastic.co/statefulset-name": stem});
    running(&stem, &labels, "5Gi", nodes)
}

#[test]
fn an_update_is_judged_without_its_own_pods() {
    let (scene, stored) = three_instances();
    let update = |spec| scene.update(&stored, &edited(&stored, spec));
    assert_fits(&update(json!({"resources": memory("8Gi")})));
    assert_denied(&update(json!({"resources": memory("9Gi")})), "8Gi or less");
    assert_denied(&update(json!({"instances": 4})), "spec.instances: 3");
}

#[test]
fn what_asks_for_no_new_pod_passes_even_on_a_stuck_resource() {
    let stuck = postgres(json!({"instances": 3, "resources": memory("900Gi")}));
    for new in [
        edited(&stuck, json!({"instances": 2})),
        edited(&stuck, json!({"resources": memory("921600Mi"), "imageName": "postgres:19"})),
        stuck.clone().with(json!({"status": {"phase": "Setting up primary"}})),
        stuck.clone().with(json!({"metadata": {"finalizers": ["a"]}})),
    ] {
        assert_not_judged(&on(3).update(&stuck, &new));
    }
    assert_warned(
        &on(3).update(&stuck, &edited(&stuck, json!({"resources": memory("90Gi")}))),
        "no worse",
    );
}

#[test]
fn the_operators_own_updates_are_not_judged() {
    let (scene, stored) = three_instances();
    let scene = scene.asked_by("system:serviceaccount:cnpg-system:cnpg-manager");
    assert_not_judged(&scene.update(&stored, &edited(&stored, json!({"instances": 9}))));
}

#[test]
fn a_resource_that_another_operator_controls_is_let_through() {
    let owner = object("example.com/v1", "Stack", "all");
    let huge = monitoring("Prometheus", json!({"resources": memory("900Gi")})).owned_by(&owner);
    assert_warned(&on(1).create(&huge), "Stack all controls it");
}

#[test]
fn waking_up_is_judged_and_resuming_over_running_pods_is_not() {
    let (scene, stored) = three_instances();
    let paused = |key: &str, value: &str| {
        stored.clone().with(json!({"metadata": {"annotations": {key: value}}}))
    };
    assert_denied(&on(2).update(&paused("cnpg.io/hibernation", "on"), &stored), "spec.instances");
    assert_not_judged(&scene.update(&paused("cnpg.io/reconciliationLoop", "disabled"), &stored));
}

#[test]
fn a_set_can_have_the_room_that_another_gives_up() {
    let stored = elastic(&[node_set("a", 2, "5Gi"), node_set("b", 1, "5Gi")]);
    let scene = on(3).with(of_node_set("a", &[1, 2])).with(of_node_set("b", &[3]));
    let update = |sets: [(&str, u32); 2]| {
        scene.update(&stored, &elastic(&sets.map(|(name, count)| node_set(name, count, "5Gi"))))
    };
    assert_fits(&update([("a", 1), ("b", 2)]));
    assert_fits(&update([("renamed", 2), ("b", 1)]));
    assert_not_judged(&update([("b", 1), ("a", 2)]));
    assert_denied(&update([("a", 2), ("b", 2)]), "spec.nodeSets[1].count: 1");
}

#[test]
fn room_that_a_resource_has_just_given_up_is_waited_for() {
    let (scene, stored) = three_instances();
    let next = workload("Deployment", "next", 1).requesting("memory", "5Gi");
    assert_denied(&scene.create(&next), "fit-unschedulable");
    for change in [json!({"instances": 2}), json!({"resources": memory("1Gi")})] {
        let scene = three_instances().0.with([edited(&stored, change)]);
        assert_warned(&scene.create(&next), "the outgoing pods of Cluster db");
    }
    let relabelled = edited(&stored, json!({"description": "the same pods"}));
    assert_denied(&scene.with([relabelled]).create(&next), "fit-unschedulable");
}

#[test]
fn fewer_replicas_are_not_offered_where_the_operator_cannot_shrink() {
    let labels = json!({"app.kubernetes.io/name": "db", "app.kubernetes.io/component": "rabbitmq", "app.kubernetes.io/part-of": "rabbitmq"});
    let scene = on(2).with(running("db-server", &labels, "2Gi", &[1, 1, 2]));
    let stored = rabbit(json!({"replicas": 3}));
    let larger = edited(&stored, json!({"resources": memory("5Gi")}));
    assert_denied(&on(2).create(&larger), "spec.replicas: 2");
    let outcome = scene.update(&stored, &larger);
    assert_denied(&outcome, "4Gi or less");
    assert!(!said(&outcome).contains("spec.replicas: 2"));
}

#[test]
fn a_rollout_needs_the_room_that_its_strategy_takes() {
    let labels = json!({"app": "db", "rollouts-pod-template-hash": "old"});
    let routed = |dynamic| json!({"canary": {"trafficRouting": {}, "dynamicStableScale": dynamic}});
    for (strategy, nodes_needed, with_one_fewer) in [
        (json!({"canary": {}}), 3, Some("spec.strategy.canary.maxUnavailable: 1")),
        (json!({"canary": {"maxUnavailable": 1}}), 2, None),
        (json!({"blueGreen": {}}), 4, Some("until as many new ones run, and only 1 can be placed")),
        (routed(false), 4, Some("fit-rollout-deadlock")),
        (routed(true), 2, None),
    ] {
        let stored = rollout(2, &strategy);
        let mut new = stored.clone();
        new["spec"]["template"]["spec"]["containers"][0]["image"] = "app:2".into();
        let scene = |nodes| on(nodes).with(running("db", &labels, "5Gi", &[1, 2]));
        assert!(scene(nodes_needed).update(&stored, &new).is_allowed(), "{strategy}");
        if let Some(saying) = with_one_fewer {
            assert_denied(&scene(nodes_needed - 1).update(&stored, &new), saying);
        }
    }
}

#[test]
fn a_new_image_needs_no_node_where_it_is_put_in_place() {
    let tainted = node(1).with(json!({"spec": {"taints": [{"key": "a", "effect": "NoSchedule"}]}}));
    let scene = on(0).with([tainted]).with(running("db", &json!({"app": "db"}), "5Gi", &[1]));
    let new_image = |strategy| {
        let clone_set = templated("apps.kruise.io/v1alpha1", "CloneSet", 1);
        let stored = edited(&clone_set, json!({"updateStrategy": {"type": strategy}}));
        let mut new = stored.clone();
        new["spec"]["template"]["spec"]["containers"][0]["image"] = "app:2".into();
        scene.update(&stored, &new)
    };
    assert_not_judged(&new_image("InPlaceIfPossible"));
    assert_denied(&new_image("ReCreate"), "untolerated taint");
}

#[test]
fn another_spelling_of_a_template_is_no_rollout() {
    let stored = rollout(2, &json!({"blueGreen": {}}));
    let scene = on(2).with(running("db", &json!({"app": "db"}), "5Gi", &[1, 2]));
    let respelled = stored.clone().requesting("memory", "5120Mi").with_pod(json!({"volumes": []}));
    assert_not_judged(&scene.update(&stored, &respelled));
}

#[test]
fn a_way_out_of_a_stuck_rollout_is_never_denied() {
    let revision = |hash| json!({"app": "db", "rollouts-pod-template-hash": hash});
    let scene = on(2).with(running("db-a", &revision("a"), "5Gi", &[1])).with(running(
        "db-b",
        &revision("b"),
        "5Gi",
        &[2],
    ));
    let stored = rollout(2, &json!({"canary": {}}));
    assert_warned(
        &scene.update(&stored, &stored.clone().requesting("memory", "9Gi")),
        "unfinished",
    );
}

#[test]
fn a_rollout_that_could_make_no_new_pod_can_be_rolled_back() {
    let labels = json!({"app": "db", "rollouts-pod-template-hash": "good"});
    let scene = on(2).with(running("db", &labels, "5Gi", &[1, 2]));
    let roll_back = |latest| {
        let good =
            rollout(2, &json!({"canary": {}})).with(json!({"status": {"currentPodHash": latest}}));
        scene.update(&good.clone().requesting("cpu", "1"), &good)
    };
    assert_warned(&roll_back("bad"), "unfinished");
    assert_denied(&roll_back("good"), "fit-rollout-deadlock");
}

#[test]
fn dropping_a_set_is_no_new_template_for_the_others() {
    let over_all_sets = json!([{"maxSkew": 1, "topologyKey": "rack", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {ES_CLUSTER: "db"}}}]);
    let spread = json!({"podTemplate": {"spec": {"topologySpreadConstraints": over_all_sets}}});
    let sets = ["a", "b"].map(|name| node_set(name, 1, "5Gi").with(spread.clone()));
    let scene = on(2).with(of_node_set("a", &[1]));
    assert_not_judged(&scene.update(&elastic(&sets), &elastic(&sets[..1])));
}

#[test]
fn an_audit_names_the_resource_and_not_its_stateful_set() {
    let prometheus = monitoring("Prometheus", json!({"resources": memory("900Gi")}));
    let child = workload("StatefulSet", "prometheus-db", 1).requesting("memory", "900Gi");
    let stuck = |objects: &[Value]| {
        let scene = on(1).with(objects.to_vec());
        let context = scene.context();
        let judged = audit::subjects(None, context).into_iter().map(|name| {
            let outcome = audit::subject(&name, context);
            (name, outcome)
        });
        let results = audit::complete(judged.collect(), None, context).into_iter();
        results
            .filter(|(_, outcome)| !outcome.is_allowed())
            .map(|(name, _)| name.kind)
            .collect::<Vec<_>>()
    };
    let child = child.owned_by(&prometheus);
    assert_eq!(stuck(&[prometheus, child.clone()]), ["Prometheus"]);
    assert_eq!(stuck(&[child]), ["StatefulSet"]);
}
