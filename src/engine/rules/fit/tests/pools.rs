//! Clusters that Karpenter adds nodes to.

use serde_json::{Value, json};

use super::{big, claimed, global, on, pinned};
use crate::scene::Scene;
use crate::scene::objects::{
    REQUIRED, With, ZONE, node, node_affinity, node_pool, pod, pods_of, revision, term, workload,
};

const CPU: &str = "karpenter.k8s.aws/instance-cpu";
const MEMORY: &str = "karpenter.k8s.aws/instance-memory";

/// Too large for any of today's nodes.
fn large(replicas: u32) -> Value {
    workload("StatefulSet", "app", replicas).requesting("cpu", "6")
}

fn selecting(key: &str, value: &str) -> Value {
    large(1).with_pod(json!({"nodeSelector": {key: value}}))
}

fn templated(pool: Value, spec: &Value) -> Value {
    pool.with(json!({"spec": {"template": {"spec": spec}}}))
}

fn tainted(pool: Value, key: &str, effect: &str) -> Value {
    templated(pool, &json!({"taints": [{"key": key, "effect": effect}]}))
}

fn of_provider(group: &str, requirements: &str) -> Value {
    templated(node_pool("a", requirements), &json!({"nodeClassRef": {"group": group}}))
}

fn limited(limits: &Value, used: &Value) -> Value {
    node_pool("a", "").with(json!({"spec": {"limits": limits}, "status": {"resources": used}}))
}

/// The denial, or else the warnings.
pub(super) fn said(scene: &Scene, workload: &Value) -> String {
    let outcome = scene.create(workload);
    match outcome.denial() {
        Some(denial) => format!("DENIED {denial}"),
        None => format!("allowed {}", outcome.warnings().join("\n")),
    }
}

#[track_caller]
pub(super) fn assert_says(scene: &Scene, workload: &Value, verdict: &str, text: &str) {
    let said = said(scene, workload);
    assert!(
        said.starts_with(verdict) && said.contains(text),
        "not {verdict} with {text:?}: {said}"
    );
}

#[test]
fn a_denial_says_why_for_each_pool_and_what_would_pass() {
    let tier = json!({"spec": {"template": {"metadata": {"labels": {"tier": "batch"}}}}});
    let scene = on(2).with([
        node_pool("general", "tier In web bath").with(json!({"spec": {"limits": {"cpu": 0}}})),
        node_pool("small", &format!("{CPU} Lt 5")).with(tier.clone()),
        tainted(node_pool("spot", ""), "spot", "NoSchedule").with(tier),
        node_pool("web", ""),
    ]);
    let expected = "\
StatefulSet default/app needs 1 replica; none can be placed on the 2 nodes or any that can be added:
  2 nodes do not match the nodeSelector tier=batch
  NodePool general has tier in (bath,web), and the nodeSelector needs tier=batch
  NodePool small adds nodes with at most 4 cpu, and a replica needs 6
  NodePool spot has the untolerated taint spot
  NodePool web has no label tier, and the nodeSelector needs tier=batch
Any one of these would pass: no nodeSelector; a cpu request of 3600m or less; \
a toleration for spot; NodePool web allowing tier=batch.";
    let denial = scene.create(&selecting("tier", "batch")).denial().unwrap();
    assert_eq!(denial.split("\nTo admit").next(), Some(expected));
}

#[test]
fn a_pool_serves_unless_it_provably_cannot() {
    let pool = |requirements: &str| node_pool("a", requirements);
    let needing = |terms: &str| large(1).with_pod(node_affinity(terms));
    let memory = |amount| large(1).requesting("memory", amount);
    let startup = json!({"startupTaints": [{"key": "x", "effect": "NoSchedule"}]});
    for (pool, workload, serves) in [
        (pool("zone In a b"), selecting(ZONE, "b"), true),
        (pool("zone In a b"), selecting(ZONE, "c"), false),
        (pool("zone In a b"), selecting("failure-domain.beta.kubernetes.io/zone", "c"), false),
        (pool("zone In a b"), selecting("topology.ebs.csi.aws.com/zone", "c"), false),
        (pool("zone NotIn a"), selecting(ZONE, "a"), false),
        (pool(""), selecting(ZONE, "z"), true),
        (pool("zone In a"), needing("zone In b | zone In a"), true),
        (pool("zone In a"), needing("zone In b | zone NotIn a"), false),
        (pool("tier Exists"), selecting("tier", "any"), true),
        (pool(""), selecting("tier", "any"), false),
        (pool(""), needing("tier NotIn x"), true),
        (pool(""), needing("tier DoesNotExist"), true),
        (pool("tier In x"), needing("tier DoesNotExist"), false),
        (pool(""), selecting("karpenter.sh/nodepool", "a"), true),
        (pool(""), selecting("karpenter.sh/nodepool", "b"), false),
        (pool(""), selecting("karpenter.k8s.aws/ec2nodeclass", "default"), true),
        (pool(""), selecting("node-role.kubernetes.io/worker", ""), true),
        (pool(""), selecting("kubernetes.io/hostname", "node-1"), false),
        (pool(&format!("{CPU} Lte 8")), large(1), true),
        (pool(&format!("{CPU} Lte 5")), large(1), false),
        (pool(&format!("{CPU} In 2 4")), large(1), false),
        (pool(""), needing(&format!("{CPU} Lt 5")), false),
        (pool(&format!("{MEMORY} Lt 65537")), memory("60Gi"), true),
        (pool(&format!("{MEMORY} Lt 65537")), memory("900Gi"), false),
        (pool(""), memory("900Gi"), true),
        (pool(""), large(1).limited_to("nvidia.com/gpu", "8"), true),
        (tainted(pool(""), "x", "NoExecute"), large(1), false),
        (tainted(pool(""), "x", "PreferNoSchedule"), large(1), true),
        (tainted(pool(""), "node.cilium.io/agent-not-ready", "NoExecute"), large(1), true),
        (tainted(pool(""), "a.io/gpu", "NoSchedule"), large(1).limited_to("a.io/gpu", "1"), true),
        (templated(pool(""), &startup), large(1), true),
        (
            limited(&json!({"cpu": "0"}), &json!({})),
            workload("Job", "app", 1).with_pod(node_affinity("zone In z")),
            false,
        ),
        (limited(&json!({"cpu": "5"}), &json!({})), large(1), false),
        (limited(&json!({"cpu": "8"}), &json!({"cpu": "8"})), large(9), true),
        (limited(&json!({"nodes": "0"}), &json!({})), large(1), false),
        (limited(&json!({"nvidia.com/gpu": "0"}), &json!({})), large(1), true),
        (pool("").with(json!({"spec": {"replicas": 0}})), large(1), false),
        (pool("").with(json!({"spec": {"replicas": 2}})), large(1), true),
        (
            pool("").with(json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})),
            large(1),
            false,
        ),
    ] {
        let expected = if serves { "warn fit-needs-nodes" } else { "deny fit-unschedulable" };
        assert_eq!(on(2).with([pool.clone()]).codes(&workload), [expected], "{pool}\n{workload}");
    }
}

#[test]
fn each_provider_has_its_own_labels_and_sizes() {
    for (group, known, cpu) in [
        ("karpenter.k8s.aws", "topology.k8s.aws/zone-id", CPU),
        (
            "eks.amazonaws.com",
            "eks.amazonaws.com/instance-family",
            "eks.amazonaws.com/instance-cpu",
        ),
        ("karpenter.azure.com", "kubernetes.azure.com/mode", "karpenter.azure.com/sku-cpu"),
        ("karpenter.kwok.sh", "karpenter.kwok.sh/instance-size", "karpenter.kwok.sh/instance-cpu"),
    ] {
        let scene = on(1).with([of_provider(group, "")]);
        assert_says(&scene, &selecting(known, "x"), "allowed", "from NodePool a. ");
        assert_says(&scene, &selecting("tier", "x"), "DENIED", "has no label tier");
        let small = on(1).with([of_provider(group, &format!("{cpu} In 4"))]);
        assert_says(&small, &large(1), "DENIED", "at most 4 cpu");
    }
}

#[test]
fn an_undefined_label_proves_nothing_where_something_else_may_set_it() {
    let doubt = "NodePool a, which does not define the label tier";
    let unknown = on(1).with([of_provider("karpenter.example.com", "zone In a")]);
    assert_says(&unknown, &selecting("tier", "x"), "allowed", doubt);
    assert_says(&unknown, &selecting(ZONE, "b"), "DENIED", "NodePool a has");

    let labelled = |labels: Value| node(1).with(json!({"metadata": {"labels": labels}}));
    let by_hand = Scene::new([labelled(json!({"tier": "y"})), node_pool("a", "")]);
    assert_says(&by_hand, &selecting("tier", "x"), "allowed", doubt);
    let of_its_pool = labelled(json!({"tier": "y", "karpenter.sh/nodepool": "b"}));
    let explained = Scene::new([of_its_pool, node_pool("a", ""), node_pool("b", "tier In y")]);
    assert_says(&explained, &selecting("tier", "x"), "DENIED", "NodePool a has no label tier");
}

#[test]
fn the_warning_names_the_pool_that_would_serve_or_its_limit() {
    let nearly_used = limited(&json!({"cpu": "100"}), &json!({"cpu": "86"}));
    let scene = on(1).with([nearly_used, node_pool("b", "zone In b")]);
    let in_zone_a = |replicas| large(replicas).with_pod(node_affinity("zone In a"));
    assert_says(&scene, &large(3), "allowed", "relies on Karpenter to add nodes from NodePool b.");
    assert_says(&scene, &in_zone_a(2), "allowed", "to add nodes from NodePool a.");
    let too_small = "The remaining limits are too small: \
                     NodePool a has 14 of its 100 cpu left, enough for about 2 replicas.";
    assert_says(&scene, &in_zone_a(3), "allowed", too_small);
}

#[test]
fn another_source_of_nodes_or_a_pool_that_is_not_described_lifts_a_denial() {
    let scene = || on(1).with([node_pool("a", "zone In a")]);
    let in_zone_b = selecting(ZONE, "b");
    assert_says(&scene(), &in_zone_b, "DENIED", "");
    let status = global("ConfigMap", "v1", "cluster-autoscaler-status", json!({}));
    let fargate = node(2).with(json!({"metadata": {"name": "fargate-1"}}));
    for (scene, reason) in [
        (scene().with([status]), "relies on Cluster Autoscaler"),
        (scene().with([fargate]), "relies on Fargate"),
        (
            scene().with([crate::scene::objects::global("karpenter.sh/v1", "NodePool", "b")]),
            "from NodePool b",
        ),
        (scene().under("FitPolicy", &json!({"growth": "Elastic"})), "relies on an autoscaler"),
        (scene().hiding("nodepools"), "not certain"),
        (scene().hiding("configmaps"), "not certain"),
    ] {
        assert_says(&scene, &in_zone_b, "allowed", reason);
    }
    let fixed = scene().under("FitPolicy", &json!({"growth": "Fixed"}));
    assert_says(&fixed, &large(1), "DENIED", "on the one node:");
}

#[test]
fn in_the_webhook_a_pool_that_is_named_may_be_next_in_the_same_apply() {
    let scene = on(1).with([node_pool("general", "")]);
    let slip = selecting("karpenter.sh/nodepool", "generl");
    assert_says(&scene, &slip, "DENIED", "karpenter.sh/nodepool=general in the nodeSelector");
    assert_says(&scene.asked_by("helm"), &slip, "allowed", "generl, which does not exist yet");
}

#[test]
fn a_mistyped_key_is_corrected() {
    let scene = on(1).with([node_pool("a", "workload In batch")]);
    assert_says(&scene, &selecting("worklaod", "batch"), "DENIED", "workload=batch in the nodeSel");
}

#[test]
fn replicas_that_must_be_in_different_zones_need_as_many_zones() {
    let apart = json!({"affinity": {"podAntiAffinity": {REQUIRED: [term("app", ZONE)]}}});
    let set = |replicas| workload("StatefulSet", "app", replicas).with_pod(apart.clone());
    let scene = || on(1).with([node_pool("a", "zone In a b"), node_pool("b", "zone In b c")]);
    assert_says(&scene(), &set(3), "allowed", "relies on");
    assert_says(&scene(), &set(4), "DENIED", "together take only 3 replicas");
    assert_says(&scene(), &set(4), "DENIED", "would pass: 3 replicas");
    assert_says(&scene().with([node_pool("c", "")]), &set(9), "allowed", "relies on");

    let running = scene().with(pods_of(&set(1), &[1]));
    assert_eq!([3, 4].map(|to| running.update(&set(1), &set(to)).is_allowed()), [true, false]);
}

#[test]
fn a_rollout_deadlocks_if_its_surge_pod_has_no_zone_left() {
    let apart = json!({"affinity": {"podAntiAffinity": {REQUIRED: [term("app", ZONE)]}}});
    let old = workload("Deployment", "app", 2).with_pod(apart);
    let new = old.clone().requesting("cpu", "1");
    let scene = |zones| on(2).with(revision(&old, "x", &[1, 2])).with([node_pool("a", zones)]);
    assert!(scene("zone In a b").update(&old, &new).denial().unwrap().contains("cannot roll out"));
    let roomy = scene("zone In a b").with([node_pool("b", "zone In c")]).update(&old, &new);
    assert!(roomy.is_allowed() && roomy.warnings()[0].contains("from NodePool b"), "{roomy:?}");

    let at_first = |zones| on(2).with([node_pool("a", zones)]).codes(&old);
    assert_eq!(at_first("zone In a b"), ["warn fit-next-rollout"]);
    assert_eq!(at_first("zone In a b c"), [""; 0]);
}

#[test]
fn a_bound_volume_needs_a_pool_in_its_zone() {
    let set = claimed(large(2), &json!({}));
    let scene = |zone| {
        let volumes = [pinned(0, ZONE, "a"), pinned(1, "topology.ebs.csi.aws.com/zone", zone)];
        on(1).with(volumes.concat()).with([node_pool("a", "zone In a b")])
    };
    assert_says(&scene("b"), &set, "allowed", "relies on");
    assert_says(&scene("c"), &set, "DENIED", "only 1 can be placed");
    assert_says(&scene("c"), &set, "DENIED", "the volume of the claim data-app-1 needs");
}

#[test]
fn a_toleration_that_admission_may_add_opens_a_pool() {
    let tolerations = r#"[{"key": "team", "operator": "Exists"}]"#;
    let annotations = json!({"scheduler.alpha.kubernetes.io/defaultTolerations": tolerations});
    let namespace = crate::scene::objects::global("v1", "Namespace", "default")
        .with(json!({"metadata": {"annotations": annotations}}));
    let scene = || on(1).with([tainted(node_pool("a", ""), "team", "NoSchedule")]);
    assert_says(&scene(), &large(1), "DENIED", "a toleration for team");
    assert_says(&scene().with([namespace]), &large(1), "allowed", "relies on");
    assert_says(&scene().hiding("namespaces"), &large(1), "allowed", "");
}

#[test]
fn the_ways_out_hold_where_no_pool_serves() {
    let scene = on(1).with([node_pool("a", "zone In z"), pod("other", 1, "7Gi")]);
    let in_zone_a = |workload: Value| workload.with_pod(node_affinity("zone In a"));
    assert_says(&scene, &in_zone_a(big("Job", 1)), "allowed", "It can wait for room");
    let stuck = in_zone_a(large(2));
    assert!(scene.update(&stuck, &stuck.clone().requesting("cpu", "7")).is_allowed());
    assert!(!scene.update(&large(2), &stuck).is_allowed());
}

#[test]
fn a_cluster_with_pools_and_no_node_yet_is_judged() {
    let scene = Scene::new([node_pool("a", "zone In a")]);
    assert_says(&scene, &large(1), "allowed", "NodePool a. Cause: the cluster has no nodes");
    assert_says(&scene, &selecting(ZONE, "b"), "DENIED", "on the nodes that can be added:");
}

#[test]
fn daemon_sets_shape_the_advice_and_never_a_denial() {
    let agent = workload("DaemonSet", "agent", 1).requesting("cpu", "1");
    let elsewhere = workload("DaemonSet", "gpu", 1)
        .requesting("cpu", "2")
        .with_pod(node_affinity("gpu Exists"));
    let cpu = |replicas, amount| workload("StatefulSet", "app", replicas).requesting("cpu", amount);
    let fixed = || on(1).with([agent.clone(), elsewhere.clone()]).with(pods_of(&agent, &[1]));

    // A new node has 3 of its 4 cores left, which is room for one replica and not two.
    assert_says(&fixed(), &cpu(3, "2"), "DENIED", "2 more nodes like node-1");
    assert!(!said(&fixed(), &cpu(1, "3500m")).contains("more node"));

    let scene = fixed().with([node_pool("a", &format!("{CPU} In 8"))]);
    assert_says(&scene, &cpu(1, "9"), "DENIED", "a cpu request of 6200m or less");
    assert_says(&scene, &cpu(1, "7500m"), "allowed", "too little cpu beside DaemonSets");
}

#[test]
fn a_static_pool_may_serve_while_it_has_nodes_to_add_or_replace() {
    let member =
        node(1).with(json!({"metadata": {"labels": {"karpenter.sh/nodepool": "a", CPU: "4"}}}));
    let of_one =
        |requirements: &str| node_pool("a", requirements).with(json!({"spec": {"replicas": 1}}));
    let complete = Scene::new([member.clone(), of_one("zone In a b")]);
    assert_says(&complete, &large(1), "DENIED", "is static, and has all of its nodes");

    let leaving = json!({"status": {"resources": {"nodes": "0"}}});
    let old_taint = json!({"spec": {"taints": [{"key": "team", "effect": "NoSchedule"}]}});
    for objects in [
        [member.clone(), of_one("").with(leaving)],
        [member.clone(), of_one(&format!("{CPU} In 16"))],
        [member.clone(), of_one("tier In x")],
        [member.with(old_taint), of_one("")],
    ] {
        assert_says(&Scene::new(objects), &large(1), "allowed", "1 node still to add or replace");
    }
}

#[test]
fn a_pool_that_is_not_ready_is_named_last_and_never_denies() {
    let conditions = json!([{"type": "Ready", "status": "False"}]);
    let scene =
        || on(1).with([node_pool("a", "").with(json!({"status": {"conditions": conditions}}))]);
    assert_says(&scene(), &large(1), "allowed", "from NodePool a, which is not Ready");
    assert_says(&scene().with([node_pool("b", "")]), &large(1), "allowed", "from NodePool b.");
}

#[test]
fn the_volume_that_is_blamed_is_one_that_no_node_reaches() {
    let set = claimed(workload("StatefulSet", "app", 2), &json!({}));
    for (zones, stuck) in [(["a", "d"], 1), (["d", "a"], 0)] {
        let volumes = [pinned(0, ZONE, zones[0]), pinned(1, ZONE, zones[1])];
        let scene = on(1).with(volumes.concat()).with([node_pool("a", "zone In b")]);
        let reason = format!("zone=b, and the volume of the claim data-app-{stuck} needs");
        assert_says(&scene, &set, "DENIED", &reason);
    }
}

#[test]
fn no_pool_is_said_to_add_a_node_for_a_daemon_set() {
    let agent = workload("DaemonSet", "agent", 1).requesting("cpu", "6");
    let open = on(1).with([node_pool("a", "")]);
    assert_says(&open, &agent, "allowed", "A DaemonSet causes no new node");
    let denial = said(&on(1).with([limited(&json!({"cpu": "5"}), &json!({}))]), &agent);
    assert!(denial.starts_with("DENIED") && !denial.contains("limits.cpu"), "{denial}");
}

#[test]
fn advice_keeps_to_labels_that_a_node_can_have_and_an_image_can_run_on() {
    let (capacity, arch) = ("karpenter.sh/capacity-type", "kubernetes.io/arch");
    let requirements = format!("{capacity} In on-demand; {arch} In amd64");
    let scene = on(1).with([of_provider("eks.amazonaws.com", &requirements)]);
    for (key, value, fixes) in [
        (
            capacity,
            "ondemand",
            "no nodeSelector; karpenter.sh/capacity-type=on-demand in the nodeSelector.",
        ),
        (arch, "arm64", "no nodeSelector; NodePool a allowing kubernetes.io/arch=arm64."),
        ("eks.amazonaws.com/compute-type", "ec2", "no nodeSelector."),
    ] {
        assert_says(&scene, &selecting(key, value), "DENIED", &format!("pass: {fixes}"));
    }
}

#[test]
fn a_label_that_is_only_in_a_known_domain_is_doubted() {
    let scene = on(1).with([node_pool("a", "")]);
    for key in ["karpenter.sh/nodepol", "eks.amazonaws.com/nodegroup"] {
        let doubt = format!("NodePool a, which does not define the label {key}");
        assert_says(&scene, &selecting(key, "x"), "allowed", &doubt);
    }
}

#[test]
fn a_memory_limit_must_hold_one_machine_less_its_overhead() {
    let scene = |limit: &str| {
        let limits = json!({"spec": {"limits": {"memory": limit}}});
        on(1).with([node_pool("a", &format!("{MEMORY} In 65536")).with(limits)])
    };
    assert_says(
        &scene("16Gi"),
        &large(1),
        "DENIED",
        "of 16Gi, and one node would count at least 48Gi",
    );
    assert_says(&scene("60Gi"), &large(1), "allowed", "relies on");
}
