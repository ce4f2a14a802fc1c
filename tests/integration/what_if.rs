//! `plimsoll what-if` as a user types it.

use serde_json::{Value, json};

use crate::harness::objects::{
    REQUIRED, With, ZONE, budget, hpa, list, node, node_pool, pod, pods_of, revision, term,
    workload,
};
use crate::harness::{ControlPlane, Shell};

/// Three nodes with one member of `es` each, and `web` on the first.
fn shell(more: impl IntoIterator<Item = Value>) -> Shell {
    let (es, web) = (
        workload("StatefulSet", "es", 3).apart(),
        workload("Deployment", "web", 1).requesting("memory", "3Gi"),
    );
    let objects = [
        (1..=3).map(node).collect(),
        pods_of(&es, &[1, 2, 3]),
        revision(&web, "h", &[1]),
        vec![es, web],
    ];
    let shell = Shell::new();
    shell.write("c.json", list(objects.concat().into_iter().chain(more)).to_string());
    shell
}

#[test]
fn a_drain_is_asked_by_name_or_selector_and_answers_in_json() {
    let shell = shell([pod("debug", 1, "0")]);
    let by_name =
        shell.exits(1, "plimsoll what-if drain node-1 node/node-1 --cluster c.json -o json").json();
    let by_label = shell.exits(
        1,
        "plimsoll what-if -o json --cluster c.json drain -l 'topology.kubernetes.io/zone in (a)'",
    );
    assert_eq!(by_name, by_label.json());
    let scenario = &by_name["scenarios"][0];
    assert_eq!(
        json!([scenario["action"], scenario["nodes"], scenario["verdict"]]),
        json!(["drain", ["node-1"], "fails"])
    );
    let fields =
        ["kind", "namespace", "name", "displaced", "stranded", "blockedBy", "staysUp", "lostPods"];
    let workloads = scenario["workloads"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| json!(fields.map(|field| &one[field])));
    let expected = json!([
        ["StatefulSet", "default", "es", 1, 1, [], 2, []],
        ["Pod", "default", "debug", 1, 0, [], 0, ["debug"]],
        ["Deployment", "default", "web", 1, 0, [], 1, []],
    ]);
    assert_eq!(workloads.collect::<Value>(), expected);
    shell
        .exits(1, "plimsoll what-if drain node-1 --cluster c.json")
        .saying("Pods that nothing replaces: default/debug");
}

#[test]
fn a_wrong_question_exits_with_2() {
    let shell = shell([workload("DaemonSet", "agent", 0)]);
    for (question, cause) in [
        ("drain node-1 node-9", "Node node-9: not found"),
        ("lose -l pool=none", "pool=none: selects no node"),
        ("lose -l 'pool in x'", "is not like key=value"),
        ("drain", "<NODE>"),
        ("scale deploy/none", "Deployment default/none: not found"),
        ("scale ds/agent", "no replicas to scale"),
        ("scale deploy/web --replicas=-1", "--replicas"),
    ] {
        shell.exits(2, &format!("plimsoll what-if {question} --cluster c.json")).saying(cause);
    }
}

#[test]
fn the_survey_has_each_node_and_zone_worst_first() {
    let shell = shell([node(4), budget("web", "web", json!({"minAvailable": 1}))]);
    let survey = shell.exits(1, "plimsoll what-if --cluster c.json -o json").json();
    let rows = survey["scenarios"].as_array().unwrap().iter().map(|one| {
        format!("{} {} {}", one["verdict"], one["action"], one["nodes"]).replace('"', "")
    });
    let expected = [
        "fails drain [node-1]",
        "fails lose [node-1,node-4]",
        "safe drain [node-2]",
        "safe drain [node-3]",
        "safe drain [node-4]",
        "safe lose [node-2]",
        "safe lose [node-3]",
    ];
    assert_eq!(rows.collect::<Vec<_>>(), expected);
    assert_eq!(survey["scenarios"][0]["workloads"][0]["blockedBy"], json!(["web"]));
    shell
        .exits(1, "plimsoll what-if --cluster c.json")
        .saying("7 scenarios: 2 failing, 0 unsure, 5 safe");
}

#[test]
fn a_pod_that_needs_a_new_node_names_the_pool_that_may_add_it() {
    let shell = shell([node_pool("default", "")]);
    shell
        .accepts("plimsoll what-if drain node-1 --cluster c.json")
        .saying("unsure")
        .saying("new nodes are needed. It relies on Karpenter to add nodes from NodePool default");
    shell
        .accepts("plimsoll what-if scale deploy/web --replicas 7 --cluster c.json")
        .saying("unsure")
        .saying("NodePool default");
}

#[test]
fn a_shortage_fails_if_no_pool_could_serve_the_pod() {
    let tainted = json!({"spec": {"template": {"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}}});
    let small = node_pool("small", "karpenter.k8s.aws/instance-memory In 2048");
    let full = |pools: &[Value]| {
        let big = workload("Deployment", "big", 3).requesting("memory", "4Gi");
        let others = [pod("second", 2, "4Gi"), pod("third", 3, "4Gi"), node(4)];
        shell(
            [&revision(&big, "h", &[2, 3, 4]), &[big, pod("fourth", 4, "4Gi")][..], &others, pools]
                .concat(),
        )
    };
    full(&[node_pool("gpu", "").with(tainted), small.clone()])
        .exits(1, "plimsoll what-if drain node-1 --cluster c.json")
        .saying("NodePool gpu has the untolerated taint gpu")
        .saying("NodePool small adds nodes with at most 2Gi memory, and a replica needs 3Gi");
    full(&[small, node_pool("large", "")])
        .accepts("plimsoll what-if drain node-1 --cluster c.json")
        .saying("NodePool large");
}

#[test]
fn a_pool_serves_the_zone_of_a_drained_node_and_not_one_that_is_lost() {
    let by_zone = json!({"affinity": {"podAntiAffinity": {REQUIRED: [term("kafka", ZONE)]}}});
    let kafka = workload("StatefulSet", "kafka", 3).with_pod(by_zone);
    let verdicts = |zones: &str| {
        let pool = node_pool("default", &format!("zone In {zones}"));
        let shell = shell(pods_of(&kafka, &[1, 2, 3]).into_iter().chain([kafka.clone(), pool]));
        ["drain node-1".into(), format!("lose -l {ZONE}=a")].map(|question: String| {
            let run = shell.run(&format!("plimsoll what-if {question} --cluster c.json -o json"));
            run.json()["scenarios"][0]["verdict"].take()
        })
    };
    assert_eq!(verdicts("a b c"), ["unsure", "fails"]);
    assert_eq!(verdicts("b c"), ["fails", "fails"]);
    assert_eq!(verdicts("a b c d"), ["unsure", "unsure"]);
}

#[test]
fn scale_says_how_many_fit_and_what_stops_the_next() {
    let shell = shell([]);
    shell
        .accepts("plimsoll what-if scale deploy/web --cluster c.json")
        .saying("safe scale Deployment default/web to 6 replicas")
        .saying("only 6 can be placed");
    shell
        .accepts("plimsoll what-if scale sts es --replicas 2 --cluster c.json")
        .saying("safe")
        .saying("anti-affinity");
    let answer = shell
        .exits(1, "plimsoll what-if scale deploy/web --replicas 8 --cluster c.json -o json")
        .json();
    let own = &answer["scenarios"][0]["workloads"][0];
    assert_eq!(json!([own["replicas"], own["fit"], own["stranded"]]), json!([8, 6, 2]));
}

#[test]
fn a_scale_up_is_not_safe_if_the_running_pods_are_larger_than_their_template() {
    let injected =
        revision(&workload("Deployment", "web", 1).requesting("memory", "5Gi"), "h", &[1])
            .remove(1);
    shell([injected])
        .accepts("plimsoll what-if scale deploy/web --replicas 4 --cluster c.json")
        .saying("unsure")
        .saying("as large as the running ones");
}

#[test]
fn names_stay_text() {
    let shell = shell([
        pod("a\u{1b}[2J\n::error::b", 2, "0"),
        node(4).with(json!({"metadata": {"name": "x\u{1b}[2J\n::error::"}})),
    ]);
    for question in ["", "drain node-2"] {
        shell
            .run(&format!("plimsoll what-if {question} --cluster c.json"))
            .saying("\\u001b")
            .not_saying("\u{1b}")
            .not_saying("\n::error");
    }
}

#[test]
fn an_older_snapshot_knows_no_budgets_and_so_no_safe_drain() {
    let marker = json!({"apiVersion": "plimsoll.dev/v1alpha1", "kind": "PlimsollSnapshot", "format": 1, "hidden": []});
    let shell = shell([node(4), marker]);
    shell
        .accepts("plimsoll what-if drain node-1 --cluster c.json")
        .saying("unsure")
        .saying("poddisruptionbudgets are not known");
    shell.accepts("plimsoll what-if lose node-1 --cluster c.json").saying("the verdict is safe");
    shell.accepts("plimsoll audit --cluster c.json").saying("0 stuck, 0 warnings");
}

#[test]
fn check_judges_a_budget_and_an_hpa_by_the_whole_apply_and_says_each_once() {
    let shell = shell([]);
    let codes = |replicas| {
        let web = workload("Deployment", "web", replicas).requesting("memory", "4Gi");
        shell.write(
            "m.json",
            list([budget("web", "web", json!({"minAvailable": 1})), web, hpa("web", 1, 9)])
                .to_string(),
        );
        let report = shell.accepts("plimsoll check m.json --cluster c.json -o json").json();
        let findings = report["results"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|one| one["findings"].as_array().unwrap());
        let mut codes: Vec<_> =
            findings.map(|one| one["code"].as_str().unwrap().to_owned()).collect();
        codes.sort();
        codes
    };
    assert_eq!(codes(1), ["budget-blocks-eviction", "hpa-does-not-fit"]);
    assert_eq!(codes(2), ["hpa-does-not-fit"]);
}

#[test]
fn a_live_cluster_is_only_read_and_scales_as_far_as_was_said() {
    let plane = ControlPlane::for_drains().and_nodes(3);
    plane.given(&list([
        workload("Deployment", "web", 2).requesting("memory", "3Gi"),
        budget("web", "web", json!({"minAvailable": 2})),
    ]));
    let pods = plane.settled("web", 2, 0);
    let drain = format!("plimsoll what-if drain {}", pods[0]["spec"]["nodeName"]);
    plane.exits(1, &drain).saying("PodDisruptionBudget web (minAvailable: 2) holds");
    plane.accepts("kubectl get nodes").not_saying("SchedulingDisabled");

    plane
        .accepts("plimsoll what-if scale deploy/web")
        .saying("safe scale Deployment default/web to 6 replicas");
    plane.accepts("kubectl scale deploy/web --replicas=7");
    plane.settled("web", 6, 1);
}
