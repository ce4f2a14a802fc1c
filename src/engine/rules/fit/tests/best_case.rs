//! What is allowed because it fits at best, each beside a neighbour that does not.

use serde_json::{Value, json};

use super::{big, on};
use crate::scene::Scene;
use crate::scene::objects::{
    REQUIRED, With, ZONE, global, node, object, pod, pods_of, revision, term, workload,
};

const WAITING: [&str; 1] = ["warn fit-waiting"];
const DENIED: [&str; 1] = ["deny fit-unschedulable"];

fn tainted(number: usize, key: &str) -> Value {
    node(number).with(json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}}))
}

fn namespace(key: &str, value: &str) -> Value {
    global("v1", "Namespace", "default").with(json!({"metadata": {"annotations": {key: value}}}))
}

fn evenly(workload: Value) -> Value {
    let rule =
        json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": "Honor"});
    workload.with_pod(json!({"topologySpreadConstraints": [term("app", ZONE).with(rule)]}))
}

#[test]
fn a_temporary_taint_is_waited_for_and_never_suggested() {
    for key in [
        "node.kubernetes.io/unschedulable",
        "node.kubernetes.io/unreachable",
        "node.kubernetes.io/disk-pressure",
        "node.cloudprovider.kubernetes.io/uninitialized",
        "ebs.csi.aws.com/agent-not-ready",
        "karpenter.sh/unregistered",
    ] {
        let scene = Scene::new([tainted(1, key)]);
        assert_eq!(scene.codes(&big("StatefulSet", 1)), WAITING, "{key}");
        let denial = scene.create(&big("StatefulSet", 2)).denial().unwrap();
        assert!(denial.contains("only 1 can") && !denial.contains("toleration"), "{denial}");
    }
    let warnings =
        Scene::new([tainted(1, "a.io/agent-not-ready")]).create(&big("Job", 1)).warnings();
    let expected = "Job default/app needs 1 pod; none can be placed \
                    until the taint a.io/agent-not-ready on node-1 is lifted";
    assert_eq!(warnings, [expected]);
}

#[test]
fn a_suggested_toleration_names_its_value_if_another_value_is_temporary() {
    let group = |number, value| {
        let taint =
            json!({"key": "eks.amazonaws.com/nodegroup", "value": value, "effect": "NoSchedule"});
        node(number).with(json!({"spec": {"taints": [taint]}}))
    };
    let scene = Scene::new([group(1, "gpu"), group(2, "unschedulable")]);
    let denial = scene.create(&big("StatefulSet", 2)).denial().unwrap();
    assert!(denial.contains("a toleration for eks.amazonaws.com/nodegroup=gpu"), "{denial}");
}

#[test]
fn the_policy_extends_or_replaces_the_temporary_taints() {
    for (spec, expected) in [
        (json!({}), [DENIED, WAITING]),
        (json!({"extraTemporaryTaints": ["acme.io/*"]}), [WAITING, WAITING]),
        (json!({"extraTemporaryTaints": ["acme.io/booting:NoSchedule"]}), [WAITING, WAITING]),
        (json!({"extraTemporaryTaints": ["acme.io/booting:NoExecute"]}), [DENIED, WAITING]),
        (json!({"temporaryTaints": ["acme.io/*"]}), [WAITING, DENIED]),
    ] {
        let codes = ["acme.io/booting", "node.kubernetes.io/not-ready"].map(|key| {
            Scene::new([tainted(1, key)]).under("FitPolicy", &spec).codes(&big("StatefulSet", 1))
        });
        assert_eq!(codes, expected, "{spec}");
    }
}

#[test]
fn a_node_that_its_cloud_has_yet_to_initialise_gets_a_zone_and_no_other_label() {
    let unlabelled = json!({"metadata": {"labels": {ZONE: null}}});
    let starting = |key| Scene::new([tainted(1, key).with(unlabelled.clone())]);
    let scene = starting("node.cloudprovider.kubernetes.io/uninitialized");
    let selecting = |key: &str| big("StatefulSet", 1).with_pod(json!({"nodeSelector": {key: "a"}}));
    assert_eq!(scene.codes(&evenly(big("StatefulSet", 1))), WAITING);
    assert_eq!([scene.codes(&selecting(ZONE)), scene.codes(&selecting("disk"))], [WAITING, DENIED]);
    assert_eq!(scene.codes(&selecting("failure-domain.beta.kubernetes.io/zone")), WAITING);
    assert_eq!(starting("node.kubernetes.io/not-ready").codes(&selecting(ZONE)), DENIED);
}

#[test]
fn a_rollout_that_would_deadlock_with_every_node_back_is_denied() {
    let old = workload("Deployment", "app", 2).apart();
    let new = old.clone().requesting("cpu", "1");
    let scene = on(1).with([tainted(2, "node.kubernetes.io/unschedulable")]).with(revision(
        &old,
        "a",
        &[1, 2],
    ));
    assert!(scene.update(&old, &new).denial().unwrap().contains("cannot roll out"));
    assert!(
        scene.with([tainted(3, "node.kubernetes.io/not-ready")]).update(&old, &new).is_allowed()
    );
}

#[test]
fn lifting_a_taint_does_not_add_a_full_zone_to_the_spread() {
    // Zone b must come back and zone c must not: the full node there would cap the others at one.
    let cordon = "node.kubernetes.io/unschedulable";
    let scene = on(1).with([
        tainted(2, cordon),
        tainted(3, "a.io/agent-not-ready"),
        pod("other", 3, "8Gi"),
    ]);
    let set =
        |replicas| evenly(workload("StatefulSet", "app", replicas).requesting("memory", "4Gi"));
    assert_eq!([4, 5].map(|replicas| scene.create(&set(replicas)).is_allowed()), [true, false]);
}

#[test]
fn old_pods_may_hold_up_the_spread_while_a_deployment_rolls() {
    let old = evenly(workload("Deployment", "app", 3).requesting("memory", "1Gi"));
    let scene = on(3).with([pod("other", 3, "7Gi")]).with(revision(&old, "a", &[1, 2, 3]));
    let new = old.clone().requesting("memory", "2Gi");
    assert!(scene.update(&old, &new).warnings()[0].ends_with("still count towards the spread"));
    let recreated = new.with(json!({"spec": {"strategy": {"type": "Recreate"}}}));
    assert!(!scene.update(&old, &recreated).is_allowed());
}

#[test]
fn a_namespace_may_add_tolerations() {
    let key = "scheduler.alpha.kubernetes.io/defaultTolerations";
    for (value, expected) in [
        (r#"[{"key": "team", "operator": "Exists"}]"#, WAITING),
        (r#"[{"Key": "team", "Operator": "Exists", "value": null}]"#, WAITING),
        (r#"[{"Key": "other", "Operator": "Exists"}]"#, DENIED),
        (r#"[{"key": "other", "operator": "Exists"}]"#, DENIED),
        ("not JSON", DENIED),
        ("redacted-1a2b", WAITING),
    ] {
        let scene = Scene::new([tainted(1, "team"), namespace(key, value)]);
        assert_eq!(scene.codes(&big("StatefulSet", 1)), expected, "{value}");
        assert_eq!(scene.codes(&big("StatefulSet", 2)), DENIED, "{value}");
    }
}

#[test]
fn a_namespaces_node_selector_may_take_a_zone_out_of_the_spread() {
    let set =
        |replicas| evenly(workload("StatefulSet", "app", replicas).requesting("memory", "2Gi"));
    let ours = |number| node(number).with(json!({"metadata": {"labels": {"team": "a"}}}));
    for key in ["scheduler.alpha.kubernetes.io/node-selector", "openshift.io/node-selector"] {
        let scene = Scene::new([ours(1), ours(2), node(3), namespace(key, "team = a")]);
        assert_eq!(scene.codes(&set(9)), ["warn fit-pending"], "it fits only without the selector");
        let elsewhere = set(1).with_pod(json!({"nodeSelector": {"team": "b"}}));
        let theirs = node(4).with(json!({"metadata": {"labels": {"team": "b"}}}));
        let contradicting = Scene::new([theirs, namespace(key, "team=a")]);
        assert_eq!(contradicting.codes(&elsewhere), ["warn fit-pending"]);
        let scene = scene.with([pod("other", 3, "8Gi")]);
        assert_eq!(scene.codes(&set(3)), WAITING);
        assert!(scene.create(&set(9)).denial().unwrap().contains("only 8 can"));
    }
}

#[test]
fn only_gke_tolerates_arm_and_only_for_a_pod_that_asks_for_it() {
    let arch = "kubernetes.io/arch";
    let arm = tainted(1, arch).with(json!({"metadata": {"labels": {arch: "arm64"}}}));
    let gke =
        arm.clone().with(json!({"metadata": {"labels": {"cloud.google.com/gke-nodepool": "a"}}}));
    let term = json!({"matchExpressions": [{"key": arch, "operator": "In", "values": ["arm64"]}]});
    let by_affinity =
        json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}});
    for (node, pod, expected) in
        [(&gke, &by_affinity, WAITING), (&gke, &json!({}), DENIED), (&arm, &by_affinity, DENIED)]
    {
        let set = big("StatefulSet", 1).with_pod(pod.clone());
        assert_eq!(Scene::new([node.clone()]).codes(&set), expected, "{node} {pod}");
    }
}

#[test]
fn a_device_class_serves_its_own_resources() {
    let class = global("resource.k8s.io/v1", "DeviceClass", "gpu")
        .with(json!({"spec": {"extendedResourceName": "a.io/gpu"}}));
    let asking = |resource| workload("StatefulSet", "app", 1).limited_to(resource, "2");
    let scene = on(1).with([class]);
    assert_eq!(scene.codes(&asking("a.io/gpu")), WAITING);
    assert_eq!(scene.codes(&asking("deviceclass.resource.kubernetes.io/gpu")), WAITING);
    assert_eq!(scene.codes(&asking("a.io/fpga")), DENIED);
    assert_eq!(scene.codes(&asking("a.io/gpu").requesting("memory", "9Gi")), DENIED);

    let with_one = node(1).with(json!({"status": {"allocatable": {"a.io/gpu": 1}}}));
    let hidden = Scene::new([with_one]).hiding("deviceclasses");
    assert_eq!(
        [hidden.codes(&asking("a.io/fpga")), hidden.codes(&asking("a.io/gpu"))],
        [WAITING, DENIED]
    );
}

#[test]
fn pods_that_request_less_than_their_template_speak_for_the_next_ones() {
    let old = big("StatefulSet", 1);
    let scaled = |replicas: u32| old.clone().with(json!({"spec": {"replicas": replicas}}));
    let resized = on(1).with(pods_of(&old.clone().requesting("memory", "1Gi"), &[1]));
    assert!(resized.update(&old, &scaled(8)).warnings()[0].contains("request 1Gi of memory"));
    assert!(!resized.update(&old, &scaled(9)).is_allowed());
    assert!(!resized.update(&old, &old.clone().requesting("cpu", "9")).is_allowed());

    // Pods of an earlier template show nothing.
    let status = json!({"status": {"observedGeneration": 2, "replicas": 1, "updatedReplicas": 0}});
    assert!(!resized.update(&old.clone().with(status), &scaled(3)).is_allowed());
    let as_written = on(1).with(pods_of(&old, &[1]));
    assert!(!as_written.update(&old, &old.clone().requesting("memory", "9Gi")).is_allowed());
}

#[test]
fn pods_that_request_less_than_a_limit_ranges_default_speak_for_the_next_ones_too() {
    let limits = json!([{"type": "Container", "defaultRequest": {"memory": "5Gi"}}]);
    let range = object("v1", "LimitRange", "r").with(json!({"spec": {"limits": limits}}));
    let old = workload("StatefulSet", "app", 1);
    for (held, is_allowed) in [("1Gi", true), ("5Gi", false), ("0", false)] {
        let pods = pods_of(&old.clone().requesting("memory", held), &[1]);
        let scene = on(1).with([range.clone()]).with(pods);
        let outcome = scene.update(&old, &workload("StatefulSet", "app", 3));
        assert_eq!(outcome.is_allowed(), is_allowed, "{held}");
    }
}

#[test]
fn a_toleration_counts_if_something_added_it_and_not_if_the_update_removes_it() {
    let bare = workload("StatefulSet", "app", 1);
    let tolerant =
        bare.clone().with_pod(json!({"tolerations": [{"key": "team", "operator": "Exists"}]}));
    let scene = Scene::new([tainted(1, "team")]).with(pods_of(&tolerant, &[1]));
    assert!(scene.update(&bare, &bare.clone().requesting("cpu", "1")).is_allowed());
    assert!(!scene.update(&tolerant, &bare).is_allowed());
}

#[test]
fn in_a_rollout_each_pod_is_held_against_its_own_revision() {
    let rolling = json!({"status": {"observedGeneration": 2, "replicas": 1, "updatedReplicas": 0}});
    let small = workload("Deployment", "app", 1).requesting("memory", "1Gi");
    let stored = big("Deployment", 1).with(rolling);
    let scaled = stored.clone().with(json!({"spec": {"replicas": 3}}));
    for (its_template, is_allowed) in [(&stored, true), (&small, false)] {
        let set = revision(its_template, "a", &[]);
        let scene = on(1).with(revision(&small, "a", &[1])).with(set);
        assert_eq!(scene.update(&stored, &scaled).is_allowed(), is_allowed);
    }
}
