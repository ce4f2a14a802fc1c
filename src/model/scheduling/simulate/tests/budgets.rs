//! Which pods are evicted.

use super::*;

#[test]
fn budgets_are_counted_as_their_controller_counts() {
    let three = |behaviour, budget| row(behaviour, 3).running(db(), &[1, 2, 3]).given([budget]);
    three("half of three rounds up to two", least_available("50%")).drained(&["Safe"]);
    three("67% of three is all", least_available("67%")).drained(&[
        "Fails",
        "it needs 3 Ready",
        "maxUnavailable: 1 in the budget",
    ]);
    three("1% rounds up to one", most_unavailable("1%")).drained(&["Safe"]);
    three("a number needs one more pod", least_available(3)).drained(&[
        "Fails",
        "3 of 3 replicas stay up",
        "1 more Ready pod; minAvailable: 2",
    ]);
    three("neither field allows nothing", budget("pdb", "db", json!({}))).drained(&["Fails"]);
    three("two budgets are an error", most_unavailable(3))
        .given([budget("other", "db", json!({"maxUnavailable": 3}))])
        .drained(&[
            "Fails",
            "PodDisruptionBudgets other, pdb",
            "no budget but other for these pods; no budget but pdb",
        ]);
    three("a missing replica spends it", most_unavailable(1))
        .given([db().with(json!({"spec": {"replicas": 4}}))])
        .drained(&["Fails", "1 more Ready pod; maxUnavailable: 2"]);
    row("three on one node are only slow", 2)
        .running(db(), &[1, 1, 1])
        .given([most_unavailable(1)])
        .drained(&["Safe"]);

    let selecting = |selector| {
        most_unavailable(0)
            .with(json!({"spec": {"selector": null}}))
            .with(json!({"spec": {"selector": selector}}))
    };
    three("an empty selector selects all", selecting(json!({}))).drained(&["Fails"]);
    three(
        "but none in v1beta1",
        selecting(json!({})).with(json!({"apiVersion": "policy/v1beta1"})),
    )
    .drained(&["Safe"]);
    three("no selector selects none", selecting(json!(null))).drained(&["Safe"]);
    let named =
        |name| selecting(json!({"matchLabels": {"statefulset.kubernetes.io/pod-name": name}}));
    three("a budget for the one pod", named("db-0")).drained(&["Fails"]);
    three("a budget for another pod", named("db-1")).drained(&["Safe"]);
}

#[test]
fn pods_without_a_scale_need_a_number_as_min_available() {
    let bare_pods = |behaviour, budget| {
        row(behaviour, 3).given([bare("a", 1), bare("b", 2), bare("c", 3), budget])
    };
    bare_pods("bare pods expect none", most_unavailable(1))
        .drained(&["Fails", "minAvailable: 2 in the budget"]);
    bare_pods("a number counts them", least_available(1)).drained(&["Safe"]);
    bare_pods("nothing replaces the first", least_available(2)).gives(
        Action::Drain,
        &[1, 2],
        &["Fails"],
    );
    row("a Job fails the count", 3)
        .running(workload("Job", "db", 3), &[1, 2, 3])
        .given([most_unavailable(1)])
        .drained(&["Fails", "to have a scale"]);

    let cache = object("example.com/v1", "Cache", "main");
    let operated = |behaviour, budget| {
        row(behaviour, 3)
            .given((1..=3).map(|n| bare(&format!("p{n}"), n).owned_by(&cache)))
            .given([budget])
    };
    let status = |expected| json!({"status": {"observedGeneration": 1, "expectedPods": expected}});
    operated("an operator's scale is in the status", most_unavailable(1).with(status(3)))
        .drained(&["Safe", "Cache default/main: 1 pod could go"]);
    operated("also where it is short of one", most_unavailable(1).with(status(4)))
        .drained(&["Fails"]);
    operated("or else not known", most_unavailable(1)).drained(&["Unsure", "expects is not known"]);
    operated("an operator may relax its own", least_available(3).owned_by(&cache))
        .drained(&["Unsure", "Cache main may relax it"]);
}

#[test]
fn unready_pods_go_free_only_while_the_budget_holds() {
    let three = |behaviour| row(behaviour, 3).running(db(), &[1, 2, 3]);
    three("two Ready of two").given([unready(0, 1), least_available(2)]).drained(&["Safe"]);
    three("one Ready of two")
        .given([unready(0, 1), unready(1, 2), least_available(2)])
        .drained(&["Fails", "AlwaysAllow"]);
    three("an unready pod elsewhere")
        .given([unready(2, 3), least_available(2)])
        .drained(&["Fails", "it needs 2 Ready, and has 2"]);
    let only =
        |behaviour, budget| row(behaviour, 2).running(db(), &[1]).given([unready(0, 1), budget]);
    only("where none is desired it is held", most_unavailable(1)).drained(&["Fails"]);
    only(
        "unless the policy frees it",
        most_unavailable(1).with(json!({"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}})),
    )
    .drained(&["Safe"]);
    let starting = |ordinal, node| with_status(ordinal, node, json!({"phase": "Pending"}));
    three("a Pending pod always goes")
        .given([starting(0, 1), most_unavailable(0)])
        .drained(&["Safe"]);
    three("one that starts may free the budget")
        .given([starting(2, 3), most_unavailable(1)])
        .drained(&["Unsure", "getting Ready"]);
    row("a StatefulSet waits for lower ordinals", 3)
        .running(workload("StatefulSet", "db", 0), &[2, 1])
        .given([unready(0, 2)])
        .drained(&["Fails", "db-1 is not created until db-0 is Ready"]);
}

#[test]
fn a_replica_that_is_on_its_way_may_free_the_budget() {
    let two = |behaviour, second| {
        row(behaviour, 3).running(db(), &[1, 2]).given([second, most_unavailable(1)])
    };
    let waiting = |status| with_status(1, 2, status).with_pod(json!({"nodeName": null}));
    let refused =
        json!({"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False"}]});
    two("it has yet to be scheduled", waiting(json!({"phase": "Pending"}))).drained(&["Unsure"]);
    two("it was refused", waiting(refused.clone())).drained(&["Fails"]);
    two("and may get a new node", waiting(refused)).growing().drained(&["Unsure"]);
    let deleted = json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}});
    two("it follows one that terminates", with_status(1, 2, json!({})).with(deleted))
        .drained(&["Unsure"]);
    let just_scaled = json!({"metadata": {"generation": 2}, "spec": {"replicas": 2}, "status": {"observedGeneration": 1}});
    row("it was just asked for", 3)
        .running(db(), &[1])
        .given([db().with(just_scaled), least_available(1)])
        .drained(&["Unsure"]);
}

#[test]
fn an_outage_ignores_budgets() {
    let held = row("lost", 3).running(db(), &[1, 2]).given([most_unavailable(0)]);
    held.gives(Action::Lose, &[1], &["Safe"]);
    let stays = json!({"tolerations": [{"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"}]});
    row("never evicted", 2).running(db().with_pod(stays), &[1]).gives(
        Action::Lose,
        &[1],
        &["Unsure", "tolerates an unreachable node"],
    );
}

#[test]
fn hidden_budgets_rule_out_safe_and_not_fails() {
    let hiding = |row: Row| Row { scene: row.scene.hiding("poddisruptionbudgets"), ..row };
    hiding(row("placed", 4).running(db().apart(), &[1, 2, 3]))
        .drained(&["Unsure", "poddisruptionbudgets are not known"]);
    hiding(row("stranded", 3).running(db().apart(), &[1, 2, 3])).drained(&["Fails"]);
    hiding(row("lost", 4).running(db().apart(), &[1, 2, 3])).gives(Action::Lose, &[1], &["Safe"]);
}

#[test]
fn a_pod_that_is_about_to_go_anyway_is_not_sure_to_be_held() {
    let status = json!({"observedGeneration": 1, "replicas": 2, "updatedReplicas": 1});
    let held = |behaviour, workload| {
        row(behaviour, 3).running(workload, &[1, 2]).given([most_unavailable(0)])
    };
    held("a rollout", db().with(json!({"status": status}))).drained(&["Unsure", "is being rolled"]);
    held("a Job", workload("Job", "db", 2)).drained(&["Fails", "waiting until it has finished"]);
}
