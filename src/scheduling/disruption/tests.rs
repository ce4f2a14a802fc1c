//! Small clusters, each with one thing that decides. Nodes have 8Gi, and are in the zones a, b, c, a.

use serde_json::{Value, json};

use super::{Action, Answer, Disruption, Gatherer, Verdict, cures};
use crate::cluster::view::View;
use crate::rules::disruption::wording::answers;
use crate::scene::Scene;
use crate::scene::objects::{
    HOSTNAME, REQUIRED, With, ZONE, budget, claim_spec, global, local_volume, node, object, pod,
    pods_of, revision, spread_on, term, workload,
};

struct Row {
    behaviour: &'static str,
    scene: Scene,
    can_grow: bool,
}

fn row(behaviour: &'static str, nodes: usize) -> Row {
    Row { behaviour, scene: Scene::new((1..=nodes).map(node)), can_grow: false }
}

impl Row {
    fn given(self, objects: impl IntoIterator<Item = Value>) -> Self {
        Self { scene: self.scene.with(objects), ..self }
    }

    /// A workload, with a pod on each of these nodes.
    fn running(self, workload: Value, nodes: &[usize]) -> Self {
        let workload = workload.with(json!({"spec": {"replicas": nodes.len()}}));
        let pods = if workload["kind"] == "Deployment" {
            revision(&workload, "h", nodes)
        } else {
            pods_of(&workload, nodes)
        };
        self.given(pods).given([workload])
    }

    fn growing(self) -> Self {
        Self { can_grow: true, ..self }
    }

    fn ask(&self, action: Action, nodes: &[usize]) -> (Answer, String) {
        let view: View = self.scene.view();
        let disruption = Disruption {
            action,
            nodes: nodes.iter().map(|number| number - 1).collect(),
            is_lost_zone: false,
        };
        let mut gatherer = Gatherer::new(&view, self.can_grow);
        let scenario = gatherer.disruption(&disruption);
        let answer = scenario.answer();
        let mut words = vec![format!("{:?}", answer.verdict)];
        words.extend(answers::assumptions(action, &answer));
        words.extend(answer.reasons.iter().map(answers::reason));
        for impact in &answer.impacts {
            words.push(answers::headline(impact));
            words.extend(
                answers::causes(impact)
                    .into_iter()
                    .flat_map(|cause| [cause.text, cause.details.join(", ")]),
            );
            words.extend(answers::cures(&cures(&gatherer, &disruption, &scenario, impact)));
        }
        (answer, words.join("\n"))
    }

    /// `expected` has the verdict, and then parts of what is said.
    #[track_caller]
    fn gives(&self, action: Action, nodes: &[usize], expected: &[&str]) {
        let (_, text) = self.ask(action, nodes);
        let has_all =
            text.starts_with(expected[0]) && expected.iter().all(|part| text.contains(part));
        assert!(has_all, "{}: expected {expected:?} in\n{text}", self.behaviour);
    }

    #[track_caller]
    fn drained(&self, expected: &[&str]) {
        self.gives(Action::Drain, &[1], expected);
    }
}

fn db() -> Value {
    workload("StatefulSet", "db", 0).with(json!({"spec": {"podManagementPolicy": "Parallel"}}))
}

fn sized(name: &str, memory: &str) -> Value {
    workload("Deployment", name, 0).requesting("memory", memory)
}

fn most_unavailable(most: impl Into<Value>) -> Value {
    budget("pdb", "db", json!({"maxUnavailable": most.into()}))
}

fn least_available(least: impl Into<Value>) -> Value {
    budget("pdb", "db", json!({"minAvailable": least.into()}))
}

fn with_status(ordinal: usize, node: usize, status: Value) -> Value {
    pods_of(&db(), &vec![node; ordinal + 1])
        .remove(ordinal)
        .with(Value::from_iter([("status", status)]))
}

fn unready(ordinal: usize, node: usize) -> Value {
    with_status(
        ordinal,
        node,
        json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}),
    )
}

fn bare(name: &str, node: usize) -> Value {
    pod(name, node, "0").of_app("db")
}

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
        "a request of 3Gi memory or less",
    ]);
    let port = json!({"containers": [{"name": "main", "ports": [{"hostPort": 80}]}]});
    row("a host port", 2).running(db().with_pod(port), &[1, 2]).drained(&["Fails", "host ports"]);
    row("a selector", 3)
        .running(db().with_pod(json!({"nodeSelector": {ZONE: "a"}})), &[1])
        .drained(&["Fails", "2 nodes do not match its nodeSelector"]);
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
fn where_no_one_change_is_enough_the_cure_has_two() {
    row("either budget holds it", 3)
        .running(db(), &[1, 2])
        .given([least_available(2), budget("other", "db", json!({"maxUnavailable": 0}))])
        .drained(&["Fails", "no budget but other for these pods, together with maxUnavailable: 1"]);
    let picky =
        db().requesting("memory", "5Gi").with_pod(json!({"nodeSelector": {HOSTNAME: "node-1"}}));
    row("a selector", 2)
        .running(picky.clone(), &[1])
        .drained(&["Fails", "a node: no nodeSelector and no required node affinity."]);
    row("and no room", 2)
        .running(picky, &[1])
        .given([pod("a", 2, "4Gi")])
        .drained(&["Fails", "node affinity, together with one more node"]);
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
    let answer = Gatherer::new(&view, false).disruption(&Disruption::drain(vec![0])).answer();
    assert_eq!(answer.verdict, Verdict::Fails);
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
fn hidden_budgets_rule_out_safe_and_not_fails() {
    let hiding = |row: Row| Row { scene: row.scene.hiding("poddisruptionbudgets"), ..row };
    hiding(row("placed", 4).running(db().apart(), &[1, 2, 3]))
        .drained(&["Unsure", "poddisruptionbudgets are not known"]);
    hiding(row("stranded", 3).running(db().apart(), &[1, 2, 3])).drained(&["Fails"]);
    hiding(row("lost", 4).running(db().apart(), &[1, 2, 3])).gives(Action::Lose, &[1], &["Safe"]);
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
    let lost = answer.impacts.iter().map(|one| {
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
