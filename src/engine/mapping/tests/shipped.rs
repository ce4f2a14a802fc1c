//! What each shipped policy knows of its operator.

use super::*;
use crate::engine::policy::{Policies, Policy, Settings};
use crate::engine::rules::fit::{Change, judge_together};
use crate::objects::workload::Workload;
use crate::scene::objects::{ZONE, claim_spec, local_class, local_volume};
use crate::scene::parsed;

/// A resource that is denied on two nodes, a change to its spec that passes, and part of the denial.
pub(super) fn denials_and_neighbours() -> Vec<(Value, Value, &'static str)> {
    let three = json!({"replicas": 3, "resources": memory("5Gi")});
    let two = json!({"replicas": 2});
    let patch = json!({"containers": [{"name": "rabbitmq", "resources": memory("9Gi")}]});
    let overridden = json!({"override": {"statefulSet": {"spec": {"template": {"spec": patch}}}}});
    let unsized_set = |count| json!({"name": "a", "count": count});
    vec![
        (
            monitoring(
                "Prometheus",
                json!({"shards": 2, "replicas": 2, "resources": memory("5Gi")}),
            ),
            json!({"shards": 1}),
            "spec.replicas: 1 or spec.shards: 1",
        ),
        (
            monitoring(
                "Prometheus",
                json!({"resources": memory("5Gi"), "thanos": {"resources": memory("4Gi")}}),
            ),
            json!({"thanos": {"resources": memory("3Gi")}}),
            "needs 9Gi",
        ),
        (
            monitoring("Prometheus", json!({"replicas": 3, "hostNetwork": true})),
            json!({"listenLocal": true}),
            "a host port",
        ),
        (monitoring("Alertmanager", three.clone()), two.clone(), "spec.replicas: 2"),
        // It requests 200Mi whatever its limit is.
        (
            monitoring("Alertmanager", json!({"resources": memory("9Gi")})),
            json!({"resources": {"requests": null, "limits": {"memory": "9Gi"}}}),
            "8Gi or less in spec.resources",
        ),
        (
            monitoring("ThanosRuler", json!({"nodeSelector": {"disk": "ssd"}})),
            json!({"nodeSelector": null}),
            "no spec.nodeSelector",
        ),
        (
            postgres(json!({"instances": 3, "affinity": {"podAntiAffinityType": "required"}})),
            json!({"affinity": {"enablePodAntiAffinity": false}}),
            "spec.instances: 2",
        ),
        (
            elastic(&[node_set("a", 0, "1Gi"), node_set("b", 3, "5Gi")]),
            json!({"nodeSets": [node_set("b", 2, "5Gi")]}),
            "spec.nodeSets[1].count: 2",
        ),
        (elastic(&[unsized_set(9)]), json!({"nodeSets": [unsized_set(8)]}), "needs 2Gi"),
        (
            elastic(&[unsized_set(1).with(json!({"zoneAwareness": {"zones": ["c"]}}))]),
            json!({"nodeSets": [unsized_set(1).with(json!({"zoneAwareness": {"zones": ["b"]}}))]}),
            ZONE,
        ),
        (rabbit(json!({"replicas": 9})), json!({"replicas": 8}), "9 pods (spec.replicas)"),
        (
            rabbit(overridden),
            json!({"override": null}),
            "in spec.override.statefulSet.spec.template.spec.containers[0].resources",
        ),
        (kafka_pool(three), two.clone(), "spec.replicas: 2"),
        (rollout(3, &json!({"canary": {}})), two.clone(), "Rollout default/db needs 3 pods"),
        (templated("apps.kruise.io/v1beta1", "CloneSet", 3), two.clone(), "spec.replicas: 2"),
        (templated("apps.kruise.io/v1alpha1", "StatefulSet", 3), two, "spec.replicas: 2"),
    ]
}

#[test]
fn every_shipped_policy_has_a_denial_and_a_neighbour_that_passes() {
    let scene = on(2).with([kafka(&json!({}))]);
    let mut unused = Policies::new(Policy::built_in(), Settings::default()).operator;
    for (resource, change, saying) in denials_and_neighbours() {
        let outcome = scene.create(&resource);
        assert_denied(&outcome, saying);
        assert_fits(&scene.create(&edited(&resource, change)));
        unused.retain(|policy| policy.name != outcome.findings[0].policy);
    }
    assert_eq!(unused.iter().map(|policy| &policy.name).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_override_annotation_admits_each() {
    let scene = on(2).with([kafka(&json!({}))]);
    let annotated = json!({"metadata": {"annotations": {"plimsoll.dev/allow-pending": "soon"}}});
    for (resource, ..) in denials_and_neighbours() {
        assert_warned(&scene.create(&resource.with(annotated.clone())), "fit-overridden");
    }
}

#[test]
fn an_escape_hatch_turns_a_denial_into_a_warning() {
    let huge = json!({"replicas": 1, "resources": memory("900Gi")});
    let clone_set = templated("apps.kruise.io/v1alpha1", "CloneSet", 3);
    let strategy = json!({"updateStrategy": {"rollingUpdate": {"partition": 2}}});
    let partitioned = json!({"override": {"statefulSet": {"spec": strategy}}});
    let patched = json!({"metadata": {"annotations": {"cnpg.io/podPatch": "[]"}}});
    for (resource, why) in [
        (postgres(huge.clone()).with(patched), "cnpg.io/podPatch"),
        (edited(&postgres(huge.clone()), json!({"plugins": [{"name": "a"}]})), "a plugin"),
        (edited(&rabbit(huge.clone()), partitioned), "partition"),
        (kafka_pool(huge), "its Kafka does not exist yet"),
        (edited(&clone_set, json!({"updateStrategy": {"partition": 1}})), "partition"),
    ] {
        assert_warned(&on(2).create(&resource), why);
    }
}

#[test]
fn a_resource_that_makes_no_pods_is_not_judged() {
    let huge = json!({"resources": memory("900Gi")});
    let hibernating = json!({"metadata": {"annotations": {"cnpg.io/hibernation": "on"}}});
    for resource in [
        edited(&monitoring("Prometheus", huge.clone()), json!({"paused": true})),
        edited(&monitoring("Alertmanager", huge.clone()), json!({"replicas": 0})),
        postgres(huge.clone()).with(hibernating),
        resource("argoproj.io/v1alpha1", "Rollout", json!({"workloadRef": {"name": "a"}})),
        resource("cluster.x-k8s.io/v1", "Cluster", huge),
    ] {
        assert_not_judged(&on(2).create(&resource));
    }
}

#[test]
fn what_the_operators_flags_size_counts_as_nothing() {
    let reloader = json!([{"name": "config-reloader", "resources": {"limits": {"memory": "9Gi"}}}]);
    let full = json!({"resources": memory("8Gi"), "containers": reloader});
    assert_fits(&on(1).create(&monitoring("Prometheus", full)));
}

#[test]
fn an_empty_list_in_an_override_changes_nothing() {
    let tainted =
        node(1).with(json!({"spec": {"taints": [{"key": "mq", "effect": "NoSchedule"}]}}));
    let emptied = json!({"statefulSet": {"spec": {"template": {"spec": {"tolerations": []}}}}});
    let spec = json!({"tolerations": [{"key": "mq", "operator": "Exists"}], "override": emptied});
    assert_fits(&on(0).with([tainted]).create(&rabbit(spec)));
}

#[test]
fn a_rollout_does_not_take_the_pods_of_a_deployment_for_its_own() {
    let pods = |hash: &str| running("db", &json!({"app": "db", hash: "a"}), "5Gi", &[1, 2]);
    let new = rollout(2, &json!({"canary": {}}));
    assert_denied(&on(2).with(pods("pod-template-hash")).create(&new), "fit-unschedulable");
    assert_fits(&on(2).with(pods("rollouts-pod-template-hash")).create(&new));
}

#[test]
fn a_pools_pod_template_replaces_that_of_its_kafka() {
    let apart = apart_by(&json!({"matchLabels": {"strimzi.io/name": "db-kafka"}}));
    let scene = on(2).with([kafka(&json!({"template": {"pod": {"affinity": apart}}}))]);
    let pool = kafka_pool(json!({"replicas": 3}));
    assert_denied(&scene.create(&pool), "anti-affinity");
    assert_fits(&scene.create(&edited(&pool, json!({"template": {"pod": {}}}))));
}

#[test]
fn a_rack_binds_brokers_alone() {
    let scene = on(2).with([kafka(&json!({"rack": {"topologyKey": "rack"}}))]);
    let pool = |role| kafka_pool(json!({"replicas": 1, "roles": [role]}));
    assert_denied(&scene.create(&pool("broker")), "rack");
    assert_fits(&scene.create(&pool("controller")));
}

#[test]
fn the_sets_of_one_resource_must_fit_together() {
    let big = elastic(&[node_set("a", 2, "5Gi"), node_set("b", 2, "5Gi")]);
    assert_denied(&on(3).create(&big), "fits alone with 2 pods (spec.nodeSets[1].count)");
    assert_fits(&on(4).create(&big));

    let apart = |selector: Value| {
        let affinity = json!({"podTemplate": {"spec": {"affinity": apart_by(&selector)}}});
        elastic(&["a", "b"].map(|name| node_set(name, 2, "1Gi").with(affinity.clone())))
    };
    let all_apart = apart(json!({"matchLabels": {ES_CLUSTER: "db"}}));
    assert_denied(&on(3).create(&all_apart), "one of their 4 pods for each kubernetes.io/hostname");
    assert_fits(&on(4).create(&all_apart));
    let first_set = json!({"elasticsearch.k8s.elastic.co/statefulset-name": "db-es-a"});
    assert_fits(&on(3).create(&apart(json!({"matchLabels": first_set}))));
}

#[test]
fn workloads_of_one_apply_need_a_domain_each_only_if_all_of_them_keep_apart() {
    let member = |name, avoided: &[&str]| {
        let selector =
            json!({"matchExpressions": [{"key": "app", "operator": "In", "values": avoided}]});
        parsed(&workload("StatefulSet", name, 2).with_pod(json!({"affinity": apart_by(&selector)})))
    };
    let denials = |nodes, members: [Workload; 2]| {
        let (scene, creates) = (on(nodes), members.each_ref().map(|one| (one, Change::Create)));
        let context = scene.context();
        judge_together(&creates, "", context.policies, context.cluster).concat().len()
    };
    assert_eq!(denials(3, [member("a", &["a"]), member("b", &["a", "b"])]), 1);
    assert_eq!(denials(4, [member("a", &["a"]), member("b", &["a", "b"])]), 0);
    assert_eq!(denials(3, [member("a", &["a"]), member("b", &["b"])]), 0);
    assert_eq!(denials(3, [member("a", &["a", "b"]), member("b", &["a"])]), 0);
}

#[test]
fn a_rule_about_a_label_that_the_operator_may_add_is_left_out() {
    let shard = "operator.prometheus.io/shard";
    let sharded = monitoring("Prometheus", json!({"shards": 2, "replicas": 2}));
    let mut within_a_shard = apart_by(&json!({"matchLabels": {"prometheus": "db"}}));
    assert_denied(&on(2).create(&edited(&sharded, json!({"affinity": within_a_shard}))), "anti-");
    within_a_shard["podAntiAffinity"][REQUIRED][0]["matchLabelKeys"] = json!([shard]);
    assert_fits(&on(2).create(&edited(&sharded, json!({"affinity": within_a_shard}))));

    let unsharded =
        apart_by(&json!({"matchExpressions": [{"key": shard, "operator": "DoesNotExist"}]}));
    assert_fits(&on(2).create(&edited(&sharded, json!({"affinity": unsharded}))));
    let repelling = pod("other", 1, "1Gi").with_pod(json!({"affinity": unsharded}));
    assert_fits(&on(1).with([repelling]).create(&sharded));
}

#[test]
fn limits_that_the_operators_own_containers_could_meet_are_no_denial() {
    let in_namespace = |kind, spec| resource("v1", kind, spec);
    let prometheus = monitoring("Prometheus", json!({}));
    let best_effort = json!({"hard": {"pods": "0"}, "scopes": ["BestEffort"]});
    assert_fits(&on(1).with([in_namespace("ResourceQuota", best_effort)]).create(&prometheus));
    let least =
        |of| in_namespace("LimitRange", json!({"limits": [{"type": of, "min": {"cpu": "10m"}}]}));
    assert_fits(&on(1).with([least("Pod")]).create(&prometheus));

    let quota = in_namespace("ResourceQuota", json!({"hard": {"pods": "0"}}));
    assert_denied(&on(1).with([quota]).create(&prometheus), "fit-quota");
}

#[test]
fn claims_need_volumes_and_numbered_ones_pin_their_pods() {
    let volume = |name, node| local_volume(name, HOSTNAME, node);
    let storage = json!({"volumeClaimTemplate": {"spec": claim_spec()}});
    let prometheus =
        monitoring("Prometheus", json!({"resources": memory("5Gi"), "storage": storage}));
    let bound = |claim: &str| {
        let spec = claim_spec().with(json!({"volumeName": "one"}));
        let claim = object("v1", "PersistentVolumeClaim", claim).with(json!({"spec": spec}));
        on(2).with([local_class(), volume("one", "node-1"), claim, pod("other", 1, "5Gi")])
    };
    assert_denied(&bound("prometheus-db-db-prometheus-db-0").create(&prometheus), "node-1");

    let sized = json!({"instances": 2, "storage": {"size": "1Gi"}});
    let quota = resource("v1", "ResourceQuota", json!({"hard": {"requests.storage": "1Gi"}}));
    let scene = on(2).with([quota]);
    assert_denied(&scene.create(&postgres(sized.clone())), "requests.storage");
    // Its claims are not numbered, so with one there it is not known how many are still needed.
    assert_fits(
        &scene.with([object("v1", "PersistentVolumeClaim", "db-7")]).create(&postgres(sized)),
    );
}
