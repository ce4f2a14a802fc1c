//! The table of what is denied, warned about and left alone.

mod admitted;
mod advice;
mod audit;
mod best_case;
mod exemptions;
mod groups;
mod outgoing;
mod played;
mod pools;
mod printed_fixes;
mod refusals;
mod remembered;
mod rivals;
mod rollouts;
mod sidecars;
mod tightening;
mod warning_signs;
mod widening;

use serde_json::{Value, json};

use super::{Change, Fit, judge};
use crate::objects::workload::PodSet;
use crate::scene::objects::{REQUIRED, With, ZONE, node, object, pod, pods_of, term, workload};
use crate::scene::{Scene, parsed};

fn on(nodes: usize) -> Scene {
    Scene::new((1..=nodes).map(node))
}

fn big(kind: &str, replicas: u32) -> Value {
    workload(kind, "app", replicas).requesting("memory", "5Gi")
}

fn global(kind: &str, api_version: &str, name: &str, rest: Value) -> Value {
    object(api_version, kind, name).with(rest)
}

fn claimed(workload: Value, spec: &Value) -> Value {
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
            .with(spec.clone());
    workload.with(
        json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": spec}]}}),
    )
}

/// A claim of the StatefulSet `app`, bound to a volume that has `key=value` as its affinity.
fn pinned(ordinal: usize, key: &str, value: &str) -> [Value; 2] {
    let affinity = json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]}});
    let name = format!("data-app-{ordinal}");
    [
        global("PersistentVolumeClaim", "v1", &name, json!({"spec": {"volumeName": name}})),
        global(
            "PersistentVolume",
            "v1",
            &name,
            json!({"spec": {"nodeAffinity": affinity, "claimRef": {"namespace": "default", "name": name}}}),
        ),
    ]
}

#[test]
fn a_denial_reads_as_reasons_with_counts_then_fixes() {
    let tainted = node(5)
        .with(json!({"spec": {"taints": [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]}}));
    let scene = on(4).with([tainted, pod("other", 4, "6759Mi")]);
    let denial = scene
        .create(&workload("StatefulSet", "app", 4).requesting("memory", "2Gi").apart())
        .denial()
        .unwrap();
    let expected = "\
StatefulSet default/app needs 4 replicas; only 3 can be placed on the 5 nodes:
  3 nodes take one replica each (anti-affinity on kubernetes.io/hostname)
  1 node has the untolerated taint node-role.kubernetes.io/control-plane
  1 node is short of memory: node-4 has 1433Mi unrequested, a replica needs 2Gi
The scheduler counts requests, not usage: a node can be full while kubectl top shows room.
Any one of these would pass: 3 replicas; a memory request of 1433Mi or less; one more node like node-1.
To admit it anyway, annotate it with plimsoll.dev/allow-pending=\"<reason>\".";
    assert_eq!(denial, expected);
}

#[test]
fn a_denial_stays_short_on_5000_nodes_that_all_differ() {
    let tainted = |n: usize| {
        node(n).with(json!({"spec": {"taints": [{"key": "team", "value": n.to_string(), "effect": "NoSchedule"}]}}))
    };
    let scene = Scene::new((1..=5000).map(|n| if n % 2 == 0 { tainted(n) } else { node(n) }));
    let denial = scene.create(&big("Deployment", 4000)).denial().unwrap();
    assert!(denial.lines().count() <= 16 && denial.contains("a toleration for team"), "{denial}");
}

#[test]
fn what_fit_cannot_know_is_not_judged() {
    for spec in [
        json!({"schedulingGates": [{"name": "a"}]}),
        json!({"schedulerName": "volcano"}),
        json!({"nodeName": "node-1"}),
        json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": vec![term("a", "b"); 65]}}}),
    ] {
        assert_eq!(on(1).codes(&big("Deployment", 9).with_pod(spec)), ["info fit-not-judged"]);
    }
    assert_eq!(on(0).codes(&big("Deployment", 9)), ["info fit-not-judged"]);
    let owned = json!({"metadata": {"ownerReferences": [{"kind": "Deployment", "name": "a", "controller": true}]}});
    let elsewhere = big("Job", 1)
        .requesting("cpu", "64")
        .with(json!({"spec": {"managedBy": "kueue.x-k8s.io/multikueue"}}));
    assert_eq!(on(1).codes(&elsewhere), [""; 0]);
    for silent in [
        big("Deployment", 0),
        big("Job", 9).with(json!({"spec": {"suspend": true}})),
        big("ReplicaSet", 9).with(owned),
    ] {
        assert_eq!(on(1).codes(&silent), [""; 0]);
    }
}

#[test]
fn what_may_be_next_in_the_same_apply_is_a_warning_unless_it_would_not_help() {
    let companion = json!({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term("db", "kubernetes.io/hostname")]}}});
    let claim = json!({"volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "a"}}]});
    let specs =
        [json!({"priorityClassName": "a"}), json!({"runtimeClassName": "a"}), companion, claim];
    let waiting = specs.map(|spec| big("StatefulSet", 1).with_pod(spec));
    for workload in waiting
        .into_iter()
        .chain([claimed(big("StatefulSet", 1), &json!({"storageClassName": "a"}))])
    {
        assert_eq!(on(2).codes(&workload), ["warn fit-waiting"]);
        assert_eq!(
            on(2).codes(&workload.with(json!({"spec": {"replicas": 3}}))),
            ["deny fit-unschedulable"]
        );
    }
}

#[test]
fn jobs_and_daemon_sets_are_denied_only_if_they_could_never_run() {
    let busy = on(2).with([pod("other", 1, "7Gi"), pod("more", 2, "7Gi")]);
    for kind in ["Job", "CronJob", "DaemonSet"] {
        assert_eq!(on(2).codes(&big(kind, 1)), [""; 0], "{kind}");
        assert_eq!(busy.codes(&big(kind, 1)), ["warn fit-pending"], "{kind}");
        assert_eq!(
            on(2).codes(&workload(kind, "app", 1).requesting("memory", "9Gi")),
            ["deny fit-unschedulable"],
            "{kind}"
        );
    }
    assert_eq!(
        on(2).codes(&big("DaemonSet", 1).with_pod(json!({"nodeSelector": {"os": "windows"}}))),
        [""; 0]
    );
    let cordoned = Scene::new([node(1).with(json!({"spec": {"unschedulable": true}}))]);
    assert_eq!(cordoned.create(&big("DaemonSet", 1)).fit.unwrap().placeable, 1);
}

#[test]
fn the_override_needs_a_reason_and_the_policys_consent() {
    let annotated = |reason: &str| {
        big("StatefulSet", 2)
            .with(json!({"metadata": {"annotations": {"plimsoll.dev/allow-pending": reason}}}))
    };
    assert_eq!(on(1).codes(&annotated("nodes come on Monday")), ["warn fit-overridden"]);
    assert_eq!(on(1).codes(&annotated(" ")), ["deny fit-unschedulable"]);
    let denial = on(1)
        .under("FitPolicy", &json!({"allowOverride": false}))
        .create(&annotated("please"))
        .denial()
        .unwrap();
    assert!(!denial.contains("allow-pending"));
}

#[test]
fn growth_and_ignored_resources_follow_the_policy() {
    let fargate = Scene::new([node(1).with(json!({"metadata": {"name": "fargate-ip-10"}}))]);
    assert_eq!(fargate.codes(&big("StatefulSet", 2)), ["warn fit-needs-nodes"]);
    let cast = json!({"metadata": {"labels": {"provisioner.cast.ai/managed-by": "cast.ai"}}});
    let managed = Scene::new([node(1).with(cast)]);
    assert!(managed.create(&big("StatefulSet", 2)).warnings()[0].contains("relies on CAST AI"));
    assert_eq!(managed.with([node(1)]).codes(&big("StatefulSet", 2)), ["deny fit-unschedulable"]);
    assert_eq!(
        fargate.under("FitPolicy", &json!({"growth": "Fixed"})).codes(&big("StatefulSet", 2)),
        ["deny fit-unschedulable"]
    );
    assert_eq!(
        on(1)
            .under("FitPolicy", &json!({"ignoredResources": ["memory"]}))
            .codes(&big("StatefulSet", 2)),
        [""; 0]
    );
}

#[test]
fn a_new_node_cures_zonal_volumes_together_and_not_local_ones() {
    let elastic = |key: &str, value: &str| {
        on(1)
            .with([0, 1].into_iter().flat_map(|n| pinned(n, key, value)))
            .under("FitPolicy", &json!({"growth": "Elastic"}))
    };
    let set = claimed(workload("StatefulSet", "app", 2).apart(), &json!({}));
    assert_eq!(
        elastic("kubernetes.io/hostname", "node-1").codes(&set),
        ["deny fit-volume-conflict"]
    );
    assert_eq!(elastic(ZONE, "a").codes(&set), ["warn fit-needs-nodes"]);
}

#[test]
fn ordinals_shift_the_claims() {
    let scene =
        on(2).with([5, 6].into_iter().flat_map(|n| pinned(n, "kubernetes.io/hostname", "node-1")));
    let set = claimed(big("StatefulSet", 2), &json!({}))
        .with(json!({"spec": {"ordinals": {"start": 5}}}));
    assert_eq!(scene.codes(&set), ["deny fit-unschedulable"]);
}

#[test]
fn provisioners_stay_within_their_topologies_and_one_pod_claims_serve_one() {
    let class = json!({"provisioner": "disks", "volumeBindingMode": "WaitForFirstConsumer", "allowedTopologies": [{"matchLabelExpressions": [{"key": ZONE, "values": ["a"]}]}]});
    let scene = on(3).with([global("StorageClass", "storage.k8s.io/v1", "zonal", class)]);
    assert_eq!(
        scene
            .create(&claimed(big("StatefulSet", 3), &json!({"storageClassName": "zonal"})))
            .fit
            .unwrap()
            .placeable,
        1
    );

    let scene = scene.with([global(
        "PersistentVolumeClaim",
        "v1",
        "a",
        json!({"spec": {"storageClassName": "zonal", "accessModes": ["ReadWriteOncePod"]}}),
    )]);
    let mounting = workload("Deployment", "app", 2)
        .with_pod(json!({"volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "a"}}]}));
    assert!(scene.create(&mounting).denial().unwrap().contains("the claim a is ReadWriteOncePod"));
}

#[test]
fn quota_on_claims_spares_those_that_exist() {
    let quota = global(
        "ResourceQuota",
        "v1",
        "q",
        json!({"spec": {"hard": {"requests.storage": "2Gi"}}, "status": {"used": {"requests.storage": "1Gi"}}}),
    );
    let class = global("StorageClass", "storage.k8s.io/v1", "any", json!({"provisioner": "disks"}));
    let scene = on(3).with([quota, class]).with(pinned(0, ZONE, "a"));
    let denial = scene
        .create(&claimed(workload("StatefulSet", "app", 3), &json!({"storageClassName": "any"})))
        .denial()
        .unwrap();
    assert!(
        denial.contains("only 2 can be created")
            && denial.contains("requests.storage of 3Gi in the quota"),
        "{denial}"
    );
}

#[test]
fn a_limit_range_refuses_a_request_above_its_default_limit() {
    let range = global(
        "LimitRange",
        "v1",
        "r",
        json!({"spec": {"limits": [{"type": "Container", "default": {"memory": "1Gi"}}]}}),
    );
    assert_eq!(on(1).with([range]).codes(&big("Deployment", 1)), ["deny fit-limit-range"]);
}

#[test]
fn running_replicas_count_even_on_nodes_that_would_now_refuse_them() {
    let tainted =
        |n| node(n).with(json!({"spec": {"taints": [{"key": "team", "effect": "NoSchedule"}]}}));
    let scene = Scene::new([tainted(1), tainted(2), node(3)])
        .with([pod("app-0", 1, "5Gi").of_app("app"), pod("app-1", 2, "5Gi").of_app("app")]);
    let old = big("StatefulSet", 2);
    assert!(scene.update(&old, &big("StatefulSet", 3)).is_allowed());
    assert!(!scene.update(&old, &big("StatefulSet", 4)).is_allowed());

    // A rollout would delete them and find no room, unless it leaves them alone.
    let rolled = old.clone().requesting("cpu", "1");
    assert!(!scene.update(&old, &rolled).is_allowed());
    for strategy in [json!({"type": "OnDelete"}), json!({"rollingUpdate": {"partition": 1}})] {
        assert!(
            scene
                .update(&old, &rolled.clone().with(json!({"spec": {"updateStrategy": strategy}})))
                .is_allowed()
        );
    }
    // Created again over its orphans, it adopts them where they run.
    assert!(scene.create(&old).is_allowed());
}

#[test]
fn terminating_pods_prove_nothing() {
    let leaving = pod("other", 1, "8Gi")
        .with(json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}));
    assert_eq!(on(1).with([leaving]).codes(&big("StatefulSet", 1)), [""; 0]);
}

#[test]
fn anti_affinity_within_one_revision_lets_the_next_one_in() {
    let own = term("app", "kubernetes.io/hostname")
        .with(json!({"matchLabelKeys": ["pod-template-hash"]}));
    let old = workload("Deployment", "app", 1)
        .with_pod(json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [own]}}}));
    let running = pod("app-x", 1, "0")
        .of_app("app")
        .with(json!({"metadata": {"labels": {"pod-template-hash": "x"}}}));
    let scene = on(1).with([running]);
    assert_eq!(scene.update(&old, &old.clone().requesting("cpu", "1")).findings, []);
    let plain = workload("Deployment", "app", 1).apart();
    assert!(!scene.update(&plain, &plain.clone().requesting("cpu", "1")).is_allowed());
}

#[test]
fn unit_slips_are_pointed_out() {
    assert!(
        on(1).create(&workload("Job", "app", 1).requesting("memory", "512m")).warnings()[0]
            .ends_with("512Mi may be meant")
    );
    assert!(
        on(1)
            .create(&workload("Job", "app", 1).requesting("cpu", "500"))
            .denial()
            .unwrap()
            .contains("500m may be meant")
    );
    assert_eq!(on(1).codes(&workload("Job", "app", 1).requesting("memory", "1.1Gi")), [""; 0]);
}

#[test]
fn a_denial_does_not_depend_on_the_order_in_which_nodes_arrived() {
    for workload in [big("Deployment", 9), workload("Job", "app", 1).requesting("cpu", "9")] {
        let denial =
            |order: [usize; 6]| Scene::new(order.map(node)).create(&workload).denial().unwrap();
        assert_eq!(denial([1, 2, 3, 4, 5, 6]), denial([5, 3, 6, 2, 4, 1]));
    }
}

#[test]
fn a_denial_is_lifted_by_a_hidden_kind_only_if_it_read_that_kind() {
    let plain = big("StatefulSet", 3);
    let with_claims = claimed(plain.clone(), &json!({}));
    let sandboxed = plain.clone().with_pod(json!({"runtimeClassName": "a"}));
    let apart = plain.clone().apart();
    for (hidden, workload, is_lifted) in [
        ("priorityclasses", &plain, true),
        ("limitranges", &plain, true),
        ("nodepools", &plain, true),
        ("configmaps", &plain, true),
        ("resourcequotas", &plain, false),
        ("services", &plain, false),
        ("statefulsets", &plain, false),
        ("persistentvolumes", &plain, false),
        ("persistentvolumes", &with_claims, true),
        ("runtimeclasses", &plain, false),
        ("runtimeclasses", &sandboxed, true),
        ("namespaces", &plain, false),
        ("namespaces", &apart, true),
    ] {
        let expected = if is_lifted { "warn fit-pending" } else { "deny fit-unschedulable" };
        assert_eq!(on(2).hiding(hidden).codes(workload), [expected], "{hidden}: {workload}");
    }
}

#[test]
fn a_stale_quota_or_a_policy_chosen_by_unknown_labels_denies_nothing() {
    let quota = global("ResourceQuota", "v1", "q", json!({"spec": {"hard": {"pods": "0"}}}));
    let stale = on(2).with([quota]).hiding("resourcequotas");
    assert_eq!(stale.codes(&big("StatefulSet", 1)), ["warn fit-pending"]);

    let unless_opted_out =
        json!({"matchExpressions": [{"key": "opt-out", "operator": "DoesNotExist"}]});
    let scene =
        on(2).under("FitPolicy", &json!({"match": {"namespaceSelector": unless_opted_out}}));
    assert_eq!(scene.codes(&big("StatefulSet", 3)), ["deny fit-unschedulable"]);
    assert_eq!(scene.hiding("namespaces").codes(&big("StatefulSet", 3)), ["warn fit-pending"]);
}

#[test]
fn each_pod_set_of_a_workload_is_judged_by_name() {
    let with_sets = |sets: &[(&str, i64)]| {
        let mut workload = parsed(&big("StatefulSet", 1));
        let each = sets.iter().map(|(name, replicas)| PodSet {
            name: (*name).into(),
            replicas: *replicas,
            ..workload.pod_sets[0].clone()
        });
        workload.pod_sets = each.collect();
        workload
    };
    let scene = on(2);
    let new = with_sets(&[("master", 1), ("data", 3)]);
    let judged = |change| judge(&new, change, "", scene.context().policies, &scene.view());

    let created = judged(Change::Create);
    assert_eq!(created.fit, Some(Fit { wanted: 4, placeable: 3 }));
    let headlines: Vec<_> = created.findings.iter().map(|one| &one.message.headline).collect();
    assert_eq!(
        headlines,
        ["StatefulSet default/app (data) needs 3 replicas; only 2 can be placed on the 2 nodes"]
    );

    // The set that does not fit is as it was, and the other is new.
    let old = with_sets(&[("data", 3)]);
    let updated = judged(Change::Update { old: &old, new_template: false, revision: None });
    assert_eq!((updated.fit, updated.findings), (Some(Fit { wanted: 1, placeable: 1 }), vec![]));
}

#[test]
fn a_running_replica_with_a_higher_ordinal_does_not_make_the_volumes_fewer() {
    // One replica is wanted and one runs, so nothing needs a node, whatever claims there are.
    let scene = on(1).with([pod("app-1", 1, "0").of_app("app")]).with(pinned(0, ZONE, "b"));
    let set = parsed(&claimed(workload("StatefulSet", "app", 1), &json!({})));
    let audited = judge(&set, Change::Unchanged, "", scene.context().policies, &scene.view());
    assert_eq!((audited.fit, audited.findings), (Some(Fit { wanted: 1, placeable: 1 }), vec![]));
}

#[test]
fn a_node_is_suggested_for_anti_affine_replicas_only_if_it_would_reach_their_volume() {
    let mount =
        json!({"volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "data-app-0"}}]});
    let set = workload("StatefulSet", "app", 2).apart().with_pod(mount);
    for (key, value, is_suggested) in
        [(ZONE, "a", true), ("kubernetes.io/hostname", "node-1", false)]
    {
        let denial = on(2).with(pinned(0, key, value)).create(&set).denial().unwrap();
        assert_eq!(denial.contains("one more node like node-1"), is_suggested, "{denial}");
    }
}

#[test]
fn a_partition_frees_only_the_pods_that_it_rolls() {
    let old = workload("StatefulSet", "app", 2).requesting("memory", "4Gi");
    let scene = on(1).with(pods_of(&old, &[1, 1]));
    let partitioned =
        old.clone().with(json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 1}}}}));
    let is_allowed =
        |memory| scene.update(&old, &partitioned.clone().requesting("memory", memory)).is_allowed();
    assert_eq!(["3Gi", "5Gi"].map(is_allowed), [true, false]);
}

#[test]
fn new_numbered_pods_get_the_revision_of_the_last_one_and_not_of_most() {
    let hash = "controller-revision-hash";
    let own = term("app", "kubernetes.io/hostname").with(json!({"matchLabelKeys": [hash]}));
    let set = |replicas| {
        workload("StatefulSet", "app", replicas)
            .with(json!({"spec": {"updateStrategy": {"type": "OnDelete"}}}))
            .with_pod(json!({"affinity": {"podAntiAffinity": {REQUIRED: [own]}}}))
    };
    let pods = pods_of(&set(3), &[1, 2, 3]).into_iter().zip(["old", "old", "new"]);
    let scene = on(3).with(
        pods.map(|(pod, revision)| pod.with(json!({"metadata": {"labels": {hash: revision}}}))),
    );
    assert_eq!(
        [5, 6].map(|replicas| scene.update(&set(3), &set(replicas)).is_allowed()),
        [true, false]
    );
}
