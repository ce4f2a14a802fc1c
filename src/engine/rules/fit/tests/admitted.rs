//! What admission does to pods, as running ones or a vendor's habits show. Each is beside a twin
//! that is denied.

use serde_json::{Value, json};

use super::pools::assert_says;
use super::{big, on};
use crate::scene::Scene;
use crate::scene::objects::{
    HOSTNAME, REQUIRED, With, ZONE, global, local_volume, mounts, node, node_affinity, node_pool,
    object, pod, revision, spread_on, term, workload,
};

/// Whether it may go from one replica to four, if its pod has had `rewrite` merged over its spec.
fn may_scale(scene: Scene, deployment: &Value, rewrite: &Value) -> bool {
    let mut objects = revision(deployment, "a", &[1]);
    objects[1] = objects[1].clone().with_pod(rewrite.clone());
    let scaled = deployment.clone().with(json!({"spec": {"replicas": 4}}));
    scene.with(objects).update(deployment, &scaled).is_allowed()
}

#[test]
fn a_rule_that_a_running_pod_has_lost_denies_nothing() {
    let on_node_1 = |kind: &str| json!({kind: {REQUIRED: [term("app", HOSTNAME)]}});
    let container = json!({"name": "main", "resources": {"requests": {"memory": "3Gi"}}});
    let on_a_port = container.clone().with(json!({"ports": [{"containerPort": 1, "hostPort": 1}]}));
    let spread = spread_on("app", ZONE).with(json!({"minDomains": 9}));
    let bound = json!({"spec": {"volumeName": "data"}});
    let scene = || {
        let claim = object("v1", "PersistentVolumeClaim", "data").with(bound.clone());
        on(2).with([claim, local_volume("data", HOSTNAME, "node-1")])
    };
    for (rule, without) in [
        (json!({"nodeSelector": {ZONE: "a"}}), json!({"nodeSelector": null})),
        (node_affinity("zone In a"), node_affinity("zone In a|zone In b")),
        (json!({"affinity": on_node_1("podAffinity")}), json!({"affinity": null})),
        (json!({"affinity": on_node_1("podAntiAffinity")}), json!({"affinity": null})),
        (
            json!({"topologySpreadConstraints": [spread]}),
            json!({"topologySpreadConstraints": null}),
        ),
        (json!({"containers": [on_a_port]}), json!({"containers": [container]})),
        (mounts(&["data"]), json!({"volumes": null})),
    ] {
        let deployment =
            workload("Deployment", "app", 1).requesting("memory", "3Gi").with_pod(rule);
        assert!(may_scale(scene(), &deployment, &without), "{without}");
        let only_adds = json!({"nodeSelector": {"kubernetes.io/os": "linux"}});
        assert!(!may_scale(scene(), &deployment, &only_adds), "{without}");
    }
}

#[test]
fn a_priority_or_a_scheduler_that_only_the_pods_have_counts() {
    let class = global("scheduling.k8s.io/v1", "PriorityClass", "high").with(json!({"value": 9}));
    let scene = || on(4).with([class.clone(), pod("filler", 2, "5Gi")]);
    for (rewrite, is_allowed) in [
        (json!({"priorityClassName": "high", "priority": 9}), true),
        (json!({"priorityClassName": "high", "priority": 9, "preemptionPolicy": "Never"}), false),
        (json!({"schedulerName": "gpu-share"}), true),
        (json!({"schedulerName": "default-scheduler"}), false),
    ] {
        assert_eq!(may_scale(scene(), &big("Deployment", 1), &rewrite), is_allowed, "{rewrite}");
    }
}

#[test]
fn amounts_that_admission_sets_satisfy_a_quota_or_a_limit_range() {
    let quota = |hard| object("v1", "ResourceQuota", "q").with(json!({"spec": {"hard": hard}}));
    let range = |bound: Value| {
        let limits = [bound.with(json!({"type": "Container"}))];
        object("v1", "LimitRange", "l").with(json!({"spec": {"limits": limits}}))
    };
    let sized = |resources| json!({"containers": [{"name": "main", "resources": resources}]});
    let cpu = |side: &str, amount: &str| sized(json!({side: {"cpu": amount}}));
    let limited = |limit| sized(json!({"requests": {"cpu": "1m"}, "limits": {"cpu": limit}}));
    for (rule, written, running) in [
        (quota(json!({"requests.cpu": 9})), json!({}), cpu("requests", "1")),
        (quota(json!({"limits.cpu": 9})), cpu("requests", "1"), cpu("limits", "1")),
        (quota(json!({"limits.cpu": 9})), limited("3"), limited("1")),
        (range(json!({"min": {"cpu": 1}})), cpu("requests", "1m"), cpu("requests", "1")),
        (range(json!({"max": {"cpu": 2}})), limited("3"), limited("1")),
    ] {
        let deployment = workload("Deployment", "app", 1).with_pod(written);
        let scene = || on(2).with([rule.clone()]);
        assert!(may_scale(scene(), &deployment, &running), "{rule}");
        assert!(!may_scale(scene(), &deployment, &json!({})), "{rule}");
    }
}

#[test]
fn gke_tolerates_the_taint_of_what_a_pod_selects() {
    for (key, value, taint) in [
        ("kubernetes.io/os", "windows", "node.kubernetes.io/os"),
        ("cloud.google.com/compute-class", "cheap", "cloud.google.com/compute-class"),
    ] {
        let taints = json!([{"key": taint, "value": value, "effect": "NoSchedule"}]);
        let labels = json!({key: value, "cloud.google.com/gke-nodepool": "a"});
        let scene = Scene::new([
            node(1).with(json!({"metadata": {"labels": labels}, "spec": {"taints": taints}}))
        ]);
        let selecting = big("Deployment", 1).with_pod(json!({"nodeSelector": {key: value}}));
        assert_says(&scene, &selecting, "allowed", "GKE tolerates");
        assert_says(&scene, &big("Deployment", 1), "DENIED", "untolerated taint");
    }
}

#[test]
fn an_autoscalers_own_label_waits_for_the_first_pool() {
    let with = |rule| big("Deployment", 2).with_pod(rule);
    let spot = with(json!({"nodeSelector": {"karpenter.sh/capacity-type": "spot"}}));
    for waiting in [
        with(json!({"nodeSelector": {"karpenter.sh/nodepool": "general"}})),
        with(node_affinity("karpenter.k8s.aws/instance-cpu Gt 4")),
        spot.clone(),
    ] {
        assert_says(&on(1), &waiting, "allowed", "does not exist yet");
    }
    assert_says(&on(1), &with(node_affinity("karpenter.sh/nodepool DoesNotExist")), "DENIED", "");
    assert_says(&on(1).under("FitPolicy", &json!({"growth": "Fixed"})), &spot, "DENIED", "");
    let on_demand = node_pool("general", "karpenter.sh/capacity-type In on-demand");
    assert_says(&on(1).with([on_demand]), &spot, "DENIED", "");
}
