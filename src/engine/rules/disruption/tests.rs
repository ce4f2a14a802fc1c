//! Each warning, beside a neighbour that gets none. Nodes have 8Gi, and are in the zones a, b, c, a.

use serde_json::{Value, json};

use crate::engine::review::{Outcome, audit};
use crate::objects::meta::ObjectRef;
use crate::scene::Scene;
use crate::scene::objects::{
    REQUIRED, With, ZONE, budget, hpa, node, node_pool, object, pods_of, revision, term, workload,
};

fn cluster(objects: impl IntoIterator<Item = Value>) -> Scene {
    Scene::new((1..=4).map(node).chain(objects))
}

fn api(replicas: u32) -> Value {
    workload("Deployment", "api", replicas).requesting("memory", "4Gi")
}

fn running(deployment: &Value, nodes: &[usize]) -> Vec<Value> {
    [revision(deployment, "h", nodes), vec![deployment.clone()]].concat()
}

fn needing(least: u32) -> Value {
    budget("api", "api", json!({"minAvailable": least}))
}

/// All that is said, none of which may deny.
fn said(outcome: &Outcome) -> String {
    assert!(outcome.is_allowed(), "{outcome:?}");
    outcome.warnings().join("\n")
}

#[track_caller]
fn warns(outcome: &Outcome, part: &str) {
    assert!(said(outcome).contains(part), "expected {part:?} in {:?}", said(outcome));
}

#[track_caller]
fn is_silent(outcome: &Outcome) {
    assert_eq!(said(outcome), "");
}

fn audited(scene: &Scene) -> Vec<String> {
    let context = scene.context();
    let each = audit::subjects(None, context)
        .into_iter()
        .map(|name| (name.clone(), audit::subject(&name, context)));
    let results: Vec<(ObjectRef, _)> =
        audit::complete(each.chain(audit::cordoned_nodes(context)).collect(), None, context);
    let findings = results
        .iter()
        .flat_map(|(name, outcome)| outcome.findings.iter().map(move |one| (name, one)));
    findings.map(|(name, finding)| format!("{} {}", name.kind, finding.code.name())).collect()
}

#[test]
fn a_budget_that_allows_no_eviction_is_warned_about_whichever_comes_first() {
    let message = "allows no eviction of Deployment api, even with 1 pod Ready, so a drain would hang. Run 2 replicas";
    warns(&cluster(running(&api(1), &[1])).create(&needing(1)), message);
    warns(&cluster([api(1)]).create(&needing(1)), message);
    warns(&cluster([needing(1)]).create(&api(1)), message);
    warns(
        &cluster([]).create(&budget("api", "api", json!({"maxUnavailable": "0%"}))),
        "allows no eviction",
    );
    is_silent(&cluster([]).create(&needing(1)));
    is_silent(&cluster([needing(1)]).create(&api(2)));
}

#[test]
fn a_budget_is_judged_as_if_all_were_healthy() {
    is_silent(&cluster(running(&api(3), &[1])).create(&needing(2)));
    is_silent(&cluster([needing(1), hpa("api", 2, 3)]).create(&api(1)));
    let canary = workload("Deployment", "canary", 1)
        .with(json!({"spec": {"template": {"metadata": {"labels": {"app": "api"}}}}}));
    is_silent(&cluster(running(&api(1), &[1])).with([needing(1)]).create(&canary));
}

#[test]
fn budgets_that_no_drain_meets_or_that_an_operator_keeps_are_left_alone() {
    let agent = workload("DaemonSet", "api", 0);
    is_silent(&cluster(pods_of(&agent, &[1, 2])).with([agent]).create(&needing(2)));
    let operated = needing(1).owned_by(&object("postgresql.cnpg.io/v1", "Cluster", "db"));
    is_silent(&cluster(running(&api(1), &[1])).create(&operated));
    is_silent(
        &cluster(running(&api(1), &[1]))
            .under("FitPolicy", &json!({"warnOnDrain": false}))
            .create(&needing(1)),
    );
}

#[test]
fn a_scale_down_into_a_budget_is_warned_about_once() {
    let scene = cluster(running(&api(3), &[1, 2, 3])).with([needing(2)]);
    warns(&scene.update(&api(3), &api(2)), "even with 2 pods Ready");
    is_silent(&scene.update(&api(3), &api(0)));
    is_silent(&scene.update(&api(2), &api(2).with(json!({"metadata": {"labels": {"a": "b"}}}))));
    is_silent(
        &scene.update(&needing(3), &needing(3).with(json!({"metadata": {"labels": {"a": "b"}}}))),
    );
    is_silent(&scene.hiding("poddisruptionbudgets").update(&api(3), &api(2)));
}

#[test]
fn a_second_budget_on_the_same_pods_is_warned_about() {
    let second = budget("team", "api", json!({"maxUnavailable": 1}));
    let message = "The PodDisruptionBudgets api, team in default select the same pods";
    let scene = cluster(running(&api(3), &[1, 2, 3])).with([needing(1)]);
    warns(&scene.create(&second), message);
    warns(&cluster([needing(1), second.clone()]).create(&api(3)), message);
    is_silent(&scene.update(&needing(1), &needing(2)));
    assert_eq!(audited(&scene.with([second])), ["PodDisruptionBudget budget-overlap"]);
}

#[test]
fn an_hpa_is_held_against_the_nodes_and_the_quota() {
    let scene = || cluster(running(&api(2), &[1, 2]));
    warns(
        &scene().create(&hpa("api", 9, 12)),
        "minReplicas: 9, and Deployment default/api has room for 8",
    );
    warns(&scene().create(&hpa("api", 2, 9)), "maxReplicas: 9");
    is_silent(&scene().create(&hpa("api", 2, 8)));
    is_silent(&scene().create(&hpa("other", 9, 12)));
    let grows = || scene().with([node_pool("default", "")]);
    is_silent(&grows().create(&hpa("api", 9, 12)));
    let quota =
        object("v1", "ResourceQuota", "team").with(json!({"spec": {"hard": {"pods": "5"}}}));
    warns(
        &grows().with([quota]).create(&hpa("api", 2, 6)),
        "room for 5. Cause: ResourceQuota team",
    );

    let scaled = scene().with([hpa("api", 2, 8)]);
    warns(&scaled.update(&api(2), &api(2).requesting("memory", "5Gi")), "maxReplicas: 8");
    assert_eq!(
        audited(&scene().with([hpa("api", 2, 9)])),
        ["HorizontalPodAutoscaler hpa-does-not-fit"]
    );
}

fn one_per_zone() -> Value {
    let apart = json!({"affinity": {"podAntiAffinity": {REQUIRED: [term("db", ZONE)]}}});
    workload("StatefulSet", "db", 3).with_pod(apart)
}

#[test]
fn any_node_can_be_the_one_that_is_not_spare() {
    warns(&cluster([]).create(&one_per_zone()), "can leave a replica Pending (node-2 is one)");
    is_silent(&cluster([node(5), node(6)]).create(&one_per_zone()));
    let scene = cluster(pods_of(&one_per_zone(), &[1, 2, 3])).with([one_per_zone()]);
    assert_eq!(audited(&scene), ["StatefulSet fit-no-spare-node"]);
}

#[test]
fn a_cordon_is_warned_about_if_its_drain_would_fail() {
    let scene = cluster(pods_of(&one_per_zone(), &[1, 2, 3])).with([one_per_zone()]);
    let cordoned = |number| node(number).with(json!({"spec": {"unschedulable": true}}));
    warns(
        &scene.update(&node(2), &cordoned(2)),
        "Draining node-2 would fail: StatefulSet default/db is stranded",
    );
    is_silent(&scene.update(&node(1), &cordoned(1)));
    // Before 1.20.6 both objects of a cordon are unschedulable, and only the index is not.
    warns(&scene.update(&cordoned(2), &cordoned(2)), "Draining node-2 would fail");

    let scene = scene.with([cordoned(2)]);
    is_silent(&scene.update(&cordoned(2), &cordoned(2)));
    is_silent(&scene.update(&cordoned(2), &node(2)));
    assert!(audited(&scene).contains(&"Node drain-would-fail".into()));
}
