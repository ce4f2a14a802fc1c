//! Where their replacements go, and what is said of that.

use super::*;

#[test]
fn a_replacement_meets_the_filters() {
    row("anti-affinity", 3).running(db().apart(), &[1, 2, 3]).drained(&[
        "Fails",
        "2 of 3 replicas stay up",
        "preferred instead of required",
        "one more node like node-1",
    ]);
    row("with a spare node", 4)
        .running(db().apart(), &[1, 2, 3])
        .drained(&["Safe", "could go to node-4"]);
    let cordoned = node(4).with(json!({"spec": {"unschedulable": true}}));
    row("that is cordoned", 3)
        .given([cordoned])
        .running(db().apart(), &[1, 2, 3])
        .drained(&["Fails", "uncordoning node-4"]);
    let rule = |kind: &str, app| json!({"affinity": {kind: {REQUIRED: [term(app, HOSTNAME)]}}});
    row("another pod's anti-affinity", 2)
        .running(db(), &[1])
        .given([pod("guard", 2, "0").with_pod(rule("podAntiAffinity", "db"))])
        .drained(&["Fails", "repels it"]);
    let follower = || sized("web", "1Gi").with_pod(rule("podAffinity", "db"));
    row("affinity follows a pod that moves", 3)
        .running(db(), &[1])
        .running(follower(), &[1])
        .drained(&["Safe"]);
    row("but not one that is lost", 3)
        .given([bare("db", 1)])
        .running(follower(), &[1])
        .drained(&["Fails", "needs affinity to"]);
    row("room", 2).running(sized("web", "5Gi"), &[1, 2]).drained(&[
        "Fails",
        "short of memory",
        "a memory request of 3Gi or less",
    ]);
    let port = json!({"containers": [{"name": "main", "ports": [{"hostPort": 80}]}]});
    row("a host port", 2).running(db().with_pod(port), &[1, 2]).drained(&["Fails", "host ports"]);
    row("a selector", 3)
        .running(db().with_pod(json!({"nodeSelector": {ZONE: "a"}})), &[1])
        .drained(&["Fails", "2 nodes do not match the nodeSelector"]);
    row("a stranded pod keeps the budget spent", 2)
        .running(db().requesting("memory", "4Gi"), &[1, 1, 2])
        .given([pod("other", 2, "1Gi"), most_unavailable(1)])
        .drained(&["Fails", "1 pod cannot be placed; 1 pod cannot be evicted; 2 of 3"]);
}

#[test]
fn a_closed_node_stays_a_spread_domain_unless_taints_are_honored() {
    let spread = |policy: &str| {
        let constraint = spread_on("db", ZONE).with(json!({"nodeTaintsPolicy": policy}));
        row("spread", 3)
            .running(db().with_pod(json!({"topologySpreadConstraints": [constraint]})), &[1, 2, 3])
    };
    for action in [Action::Drain, Action::Lose] {
        spread("Ignore").gives(action, &[1], &["Fails", "nodeTaintsPolicy: Honor in its spread"]);
        spread("Honor").gives(action, &[1], &["Safe"]);
    }
}

fn on_a_volume(behaviour: &'static str, key: &str, value: &str) -> Row {
    let claim = object("v1", "PersistentVolumeClaim", "data-db-0")
        .with(json!({"spec": claim_spec().with(json!({"volumeName": "disk"}))}));
    let volumes =
        json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data-db-0"}}]});
    row(behaviour, 4)
        .running(db().with_pod(volumes), &[1])
        .given([claim, local_volume("disk", key, value)])
}

#[test]
fn a_volume_keeps_its_pod_within_reach() {
    on_a_volume("a local one", HOSTNAME, "node-1")
        .drained(&["Fails", "3 nodes cannot reach the volume of the claim data-db-0"]);
    on_a_volume("no new node reaches it", HOSTNAME, "node-1").growing().drained(&["Fails"]);
    on_a_volume("a zonal one", ZONE, "a").drained(&["Safe", "node-4"]);
    on_a_volume("its zone is gone", ZONE, "a").gives(Action::Lose, &[1, 4], &["Fails"]);
    on_a_volume("a new node could be there", ZONE, "a").growing().gives(
        Action::Drain,
        &[1, 4],
        &["Unsure", "new nodes"],
    );
}

#[test]
fn where_no_one_change_is_enough_the_fix_has_two() {
    row("either budget holds it", 3)
        .running(db(), &[1, 2])
        .given([least_available(2), budget("other", "db", json!({"maxUnavailable": 0}))])
        .drained(&["Fails", "no budget but other for these pods, together with maxUnavailable: 1"]);
    let picky =
        db().requesting("memory", "5Gi").with_pod(json!({"nodeSelector": {HOSTNAME: "node-1"}}));
    row("a selector", 2)
        .running(picky.clone(), &[1])
        .drained(&["Fails", "a node: no nodeSelector."]);
    row("and no room", 2)
        .running(picky, &[1])
        .given([pod("a", 2, "4Gi")])
        .drained(&["Fails", "no nodeSelector, together with one more node"]);
}

#[test]
fn what_a_move_takes_for_granted_is_said() {
    row("a Job", 2)
        .running(workload("Job", "import", 1), &[1])
        .drained(&["Safe", "assumed to be retried: Job default/import"]);
    let tolerant = db().with_pod(json!({"tolerations": [{"operator": "Exists"}]}));
    row("any taint is tolerated", 1)
        .running(tolerant, &[1])
        .drained(&["Safe", "may come back to a drained node"]);
    row("a StatefulSet", 2).running(db(), &[1]).gives(
        Action::Lose,
        &[1],
        &["Safe", "force-deleted"],
    );
    let taints = json!([{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}]);
    row("a dead node", 2)
        .given([node(1).with(json!({"spec": {"taints": taints}}))])
        .running(db(), &[1])
        .drained(&["Unsure", "node-1 is unreachable"]);
}

#[test]
fn preemption_makes_no_room_in_a_full_cluster() {
    let app = |number: usize| {
        sized(&format!("app-{number}"), "1Gi").with_pod(json!({"priority": number % 4}))
    };
    let full = (0..8).fold(row("48 pods, and room for 40", 6), |row, number| {
        row.running(app(number), &[1, 2, 3, 4, 5, 6])
    });
    let view = full.scene.view();
    let answer =
        Gatherer::new(&view, |_, _| Vec::new()).disruption(&Disruption::drain(vec![0])).answer();
    assert_eq!(answer.verdict, Verdict::Fails);
}

#[test]
fn pods_are_placed_together() {
    let two = |behaviour, free_on_3| {
        row(behaviour, 3)
            .running(sized("large", "4Gi"), &[1])
            .running(sized("small", "2Gi"), &[1])
            .given([pod("a", 2, "3Gi"), pod("b", 3, free_on_3)])
    };
    two("each fits alone", "7Gi").drained(&["Fails", "do not all fit at once"]);
    two("the small one can take the large one's place", "6Gi").drained(&["Unsure", "the order"]);
    two("there is room either way", "4Gi").drained(&["Safe"]);
    two("an autoscaler may help", "7Gi").growing().drained(&["Unsure", "new nodes"]);

    // Too many for a search: 40 of them need 8000Mi, and the other node has 7Gi.
    let many = (0..40).fold(row("a count proves it", 2), |row, n| {
        row.running(sized(&format!("app-{n}"), "200Mi"), &[1])
    });
    many.given([pod("a", 2, "1Gi")]).drained(&["Fails", "do not all fit at once"]);
}

#[test]
fn a_victim_of_preemption_needs_a_node_too() {
    let important = || sized("api", "6Gi").with_pod(json!({"priority": 100}));
    let full =
        |behaviour, api| row(behaviour, 2).running(api, &[1]).running(sized("batch", "4Gi"), &[2]);
    full("none is left for it", important())
        .drained(&["Fails", "Deployment default/batch: 1 pod preempted"]);
    full("one is", important())
        .given([node(3), pod("a", 3, "4Gi").with_pod(json!({"priority": 100}))])
        .drained(&["Safe", "1 pod preempted; 1 pod could go to node-3"]);
    full("it never preempts", important().with_pod(json!({"preemptionPolicy": "Never"})))
        .drained(&["Fails", "default/api: 1 pod cannot be placed"]);
    row("a bare victim is lost", 2)
        .running(important(), &[1])
        .given([pod("a", 2, "4Gi")])
        .drained(&["Unsure", "nothing replaces"]);
}

#[test]
fn what_is_not_modelled_is_neither_safe_nor_proof() {
    let claim =
        json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "gone"}}]});
    for (patch, why) in [
        (json!({"schedulerName": "volcano"}), "uses the scheduler volcano"),
        (json!({"resourceClaims": [{"name": "gpu"}]}), "resource claims"),
        (json!({"nodeName": "node-1"}), "sets nodeName"),
        (claim, "the claim gone"),
    ] {
        row(why, 3).running(db().with_pod(patch.clone()), &[1]).drained(&["Unsure", why]);
        row(why, 3).running(db().with_pod(patch).apart(), &[1, 2, 3]).drained(&["Unsure", why]);
    }
    let quota = json!({"spec": {"hard": {"pods": "1"}}, "status": {"used": {"pods": "2"}}});
    row("quota", 2)
        .running(db(), &[1, 2])
        .given([object("v1", "ResourceQuota", "q").with(quota)])
        .drained(&["Unsure", "over ResourceQuota q"]);
    row("a scale-down frees room", 2)
        .running(sized("web", "5Gi"), &[1])
        .running(db().requesting("memory", "5Gi"), &[2])
        .given([db().requesting("memory", "5Gi")])
        .drained(&["Unsure", "outgoing pods"]);
}

#[test]
fn bare_pods_and_local_data_are_named_and_daemons_stay() {
    let volumes = json!([{"name": "tmp", "emptyDir": {}}, {"name": "logs", "hostPath": {"path": "/var/log"}}, {"name": "etc", "hostPath": {"path": "/etc"}}]);
    let mounts = json!([{"name": "logs"}, {"name": "etc", "readOnly": true}]);
    let scratch = db().with_pod(
        json!({"volumes": volumes, "containers": [{"name": "main", "volumeMounts": mounts}]}),
    );
    let mirror = pod("etcd", 1, "0").owned_by(&global("v1", "Node", "node-1"));
    let row = row("lost", 2)
        .running(scratch, &[1])
        .running(workload("DaemonSet", "agent", 0), &[1, 2])
        .given([pod("debug", 1, "0"), pod("twin", 1, "0"), mirror]);
    let (answer, _) = row.ask(Action::Drain, &[1]);
    let lost = answer.workloads.iter().map(|one| {
        json!([
            one.owner.name,
            one.lost_pods,
            one.lost_data.iter().map(answers::local_data).collect::<Value>()
        ])
    });
    assert_eq!(
        lost.collect::<Value>(),
        json!([
            ["db", [], ["emptyDir tmp", "hostPath /var/log"]],
            ["debug", ["debug"], []],
            ["twin", ["twin"], []]
        ])
    );
}
