//! `plimsoll what-if upgrade` as a user types it. Nodes have 8Gi, and are in the zones a, b, c, a.

use serde_json::{Value, json};

use crate::availability::{cluster, on_local_volumes, running};
use crate::harness::Shell;
use crate::harness::objects::{
    HOSTNAME, With, attach_limit, budget, claim_spec, disk, global, node, node_pool, object, pod,
    pods_of, spread_on, workload,
};

const ALL: &str = "-l kubernetes.io/os";

fn rehearse(shell: &Shell, flags: &str) -> Value {
    let run = shell.run(&format!("plimsoll what-if upgrade {flags} --cluster c.json -o json"));
    let scenario = run.json()["scenarios"][0].take();
    assert_eq!(run.code, i32::from(scenario["verdict"] == "fails"), "{run:?}");
    scenario
}

fn verdict(shell: &Shell, flags: &str) -> Value {
    rehearse(shell, &format!("{ALL} {flags}"))["verdict"].take()
}

fn steps(scenario: &Value) -> String {
    let each = scenario["steps"].as_array().unwrap().iter();
    let each: Vec<_> = each.map(|step| format!("{} {}", step["action"], step["node"])).collect();
    each.join(", ").replace('"', "").replace("node-", "")
}

fn sized(name: &str, memory: &str) -> Value {
    workload("Deployment", name, 0).requesting("memory", memory)
}

fn one_at_a_time(app: &str) -> Vec<Value> {
    vec![budget(app, app, json!({"maxUnavailable": 1}))]
}

/// Two of its pods are on the first node, and the other has no room for one.
fn crowded() -> Shell {
    cluster(2, &[running(sized("api", "4Gi"), &[1, 1, 2, 2]), one_at_a_time("api")])
}

#[test]
fn each_way_has_its_steps_and_nodes_go_in_the_order_given() {
    let shell = cluster(2, &[]);
    for (flags, expected) in [
        (
            "node-2 node-1 node-2",
            "drain 2, remove 2, join 2 (new), drain 1, remove 1, join 1 (new)",
        ),
        (
            "node-1 node-2 --surge 1",
            "join 1 (new), drain 1, remove 1, join 2 (new), drain 2, remove 2",
        ),
        ("node-1 --surge 9", "join 1 (new), drain 1, remove 1"),
        ("-l kubernetes.io/os --in-place", "drain 1, return 1, drain 2, return 2"),
        (
            "node-1 node-2 --like eks",
            "join 1 (new), join 2 (new), cordon 2, drain 1, remove 1, drain 2, remove 2",
        ),
        (
            "node-1 --like AKS",
            "join 1 (surge), drain 1, return 1, drain 1 (surge), remove 1 (surge)",
        ),
        ("node-1 --like kops --surge 0", "drain 1, remove 1, join 1 (new)"),
    ] {
        assert_eq!(steps(&rehearse(&shell, flags)), expected, "{flags}");
    }
}

#[test]
fn it_stops_where_a_budget_waits_for_a_pod_with_no_node_and_a_surge_mends_that() {
    let (shell, fields) = (crowded(), ["action", "verdict", "impact", "stoppedAt", "fixes"]);
    let scenario = rehearse(&shell, ALL);
    let expected = json!(["upgrade", "fails", "degraded", "node-1", ["a surge of 1 (--surge 1)"]]);
    assert_eq!(json!(fields.map(|field| &scenario[field])), expected);
    assert_eq!(scenario["workloads"][0]["blockedBy"], json!(["api"]));

    let scenario = rehearse(&shell, &format!("{ALL} --surge 1"));
    let api = &scenario["workloads"][0];
    assert_eq!(
        json!([scenario["verdict"], api["restarts"], api["fewestReady"]]),
        json!(["safe", 4, 3])
    );
    let in_place = rehearse(&shell, &format!("{ALL} --in-place"));
    assert_eq!(in_place["fixes"], json!(["1 more node like the upgraded node-1"]));
}

#[test]
fn pods_may_wait_for_the_successor() {
    let shell = cluster(
        3,
        &[running(workload("StatefulSet", "es", 0).apart(), &[1, 2, 3]), one_at_a_time("es")],
    );
    let scenario = rehearse(&shell, ALL);
    let es = &scenario["workloads"][0];
    assert_eq!(
        json!([scenario["verdict"], es["restarts"], es["fewestReady"]]),
        json!(["safe", 3, 2])
    );
    assert_eq!(scenario["steps"][0]["pending"], 1);

    cluster(1, &[running(sized("web", "1Gi"), &[1])])
        .accepts("plimsoll what-if upgrade node-1 --cluster c.json")
        .saying("Deployment default/web is down: its only replica has to wait for a node");
}

#[test]
fn a_pod_that_lands_on_an_old_node_restarts_again_and_its_budget_counts_then_too() {
    let shell = cluster(2, &[running(sized("web", "1Gi"), &[1, 2])]);
    let web = |shell: &Shell, flags: &str| {
        let web = rehearse(shell, &format!("{ALL} {flags}"))["workloads"][0].take();
        json!([web["restarts"], web["fewestReady"], web["impact"]])
    };
    assert_eq!(web(&shell, ""), json!([3, 0, "down"]));
    assert_eq!(web(&shell, "--like eks"), json!([2, 1, "degraded"]));
    let shell = cluster(2, &[running(sized("web", "1Gi"), &[1, 2]), one_at_a_time("web")]);
    assert_eq!(web(&shell, ""), json!([3, 1, "degraded"]));
}

#[test]
fn a_removed_node_is_no_spread_domain_and_a_cordoned_one_is() {
    let spread = json!({"topologySpreadConstraints": [spread_on("web", HOSTNAME)]});
    let shell = cluster(
        3,
        &[running(sized("web", "1Gi").with_pod(spread), &[1, 1, 2, 2, 3, 3]), one_at_a_time("web")],
    );
    assert_eq!(rehearse(&shell, ALL)["stoppedAt"], "node-1");
    assert_eq!(verdict(&shell, "--surge 1"), "safe");
}

#[test]
fn local_volumes_go_with_a_replaced_or_reimaged_node_and_stay_with_one_that_is_kept() {
    let shell = cluster(2, &[on_local_volumes(&[1, 2])]);
    let lost =
        json!(["local volume of the claim data-db-0", "local volume of the claim data-db-1"]);
    for (flags, verdict, lost) in
        [("", "fails", &lost), ("--like aks", "safe", &lost), ("--in-place", "safe", &json!([]))]
    {
        let scenario = rehearse(&shell, &format!("{ALL} {flags}"));
        assert_eq!(
            json!([scenario["verdict"], scenario["workloads"][0]["lostData"]]),
            json!([verdict, lost]),
            "{flags}"
        );
    }
    assert_eq!(
        rehearse(&shell, ALL)["fixes"],
        json!(["upgrading the nodes in place (--in-place)"])
    );
}

#[test]
fn a_provider_gives_up_or_kills_the_pods_that_a_budget_holds() {
    let held = vec![budget("api", "api", json!({"minAvailable": 2}))];
    let shell = cluster(2, &[running(sized("api", "1Gi"), &[1, 2]), held]);
    let like = |provider: &str| {
        format!("plimsoll what-if upgrade {ALL} --like {provider} --cluster c.json")
    };
    shell.exits(1, &like("eks")).saying("EKS gives up after 15 minutes").saying(
        "This would let it finish: for Deployment default/api, minAvailable: 1 in the budget.",
    );
    shell.exits(1, &like("karpenter")).saying("Karpenter skips the node");
    shell.exits(1, &like("openshift")).saying("waits for ever");
    shell
        .accepts(&like("gke"))
        .saying("unsure")
        .saying("Pods that are killed: default/api-h-0, default/api-h-1.");
    for provider in ["gke-blue-green", "aks", "kops", "cluster-api", "kubeadm"] {
        assert_ne!(verdict(&shell, &format!("--like {provider}")), "safe", "{provider}");
    }
}

#[test]
fn the_successors_have_other_resources_labels_or_taints_and_their_daemon_sets() {
    let agent = workload("DaemonSet", "agent", 0).requesting("memory", "1Gi");
    let amd = json!({"kubernetes.io/arch": "amd64"});
    let nodes = (1..=2).map(|number| node(number).with(json!({"metadata": {"labels": amd}})));
    let api = running(sized("api", "4Gi").with_pod(json!({"nodeSelector": amd})), &[1, 2]);
    let shell = cluster(0, &[nodes.collect(), api, pods_of(&agent, &[1, 2]), vec![agent]]);
    for (to, expected) in [
        ("memory=5Gi,cpu=2,team=shop", "safe"),
        ("memory=4608Mi", "fails"),
        ("arch=arm64", "fails"),
        ("kubernetes.io/arch-", "fails"),
        ("dedicated=db:NoSchedule", "fails"),
        ("dedicated=db:PreferNoSchedule", "safe"),
    ] {
        assert_eq!(verdict(&shell, &format!("--surge 1 --to {to}")), expected, "{to}");
    }
    let scenario = rehearse(&shell, &format!("{ALL} --to memory=4Gi"));
    assert_eq!(scenario["fixes"], json!(["larger nodes (--to memory=5Gi)"]));
    let scenario = rehearse(&shell, "node-1 --to memory=512Mi");
    assert_eq!(
        scenario["reasons"][0],
        "node-1 (new) has too little memory for the pods of its DaemonSets"
    );
    let scenario = rehearse(&shell, &format!("{ALL} --to arch=arm64"));
    assert_eq!(scenario["fixes"], json!(["for Deployment default/api, no nodeSelector"]));
    assert!(scenario["assumptions"].to_string().contains("Every image is taken to run on arm64"));
}

#[test]
fn a_daemon_set_that_admission_now_refuses_gets_no_pod_on_a_new_node() {
    let agent = workload("DaemonSet", "agent", 0).requesting("memory", "256Mi");
    let under = |rule: Value| cluster(1, &[pods_of(&agent, &[1]), vec![agent.clone(), rule]]);
    let at_least = |memory: &str| {
        let limits = json!([{"type": "Container", "min": {"memory": memory}}]);
        under(object("v1", "LimitRange", "newer").with(json!({"spec": {"limits": limits}})))
    };
    at_least("1Gi")
        .exits(1, "plimsoll what-if upgrade node-1 --cluster c.json")
        .saying("admission refuses the pod of DaemonSet default/agent for a new node");
    assert_eq!(
        [verdict(&at_least("1Gi"), "--in-place"), verdict(&at_least("1Mi"), "")],
        ["safe"; 2]
    );
    let level =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    assert_eq!(verdict(&under(global("v1", "Namespace", "default").with(level)), ""), "unsure");
}

#[test]
fn a_daemon_set_that_does_not_follow_to_the_new_nodes_or_fit_them_is_named() {
    let agent = workload("DaemonSet", "agent", 0).requesting("memory", "4Gi");
    let shell = cluster(1, &[pods_of(&agent, &[1]), vec![agent]]);
    let scenario = rehearse(&shell, "node-1 --to dedicated=db:NoSchedule");
    let reason = "DaemonSet default/agent runs on the old nodes, and does not select or tolerate the new ones";
    assert_eq!(json!([scenario["verdict"], scenario["reasons"]]), json!(["unsure", [reason]]));
    assert_eq!(
        rehearse(&shell, "node-1 --to memory=0")["fixes"],
        json!(["larger nodes (--to memory=4Gi)"])
    );
}

#[test]
fn karpenter_alone_leaves_the_node_of_a_pod_that_is_not_to_be_disrupted() {
    let annotated = |value: &str| {
        let metadata = json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": value}}});
        cluster(
            2,
            &[running(sized("api", "1Gi").with(json!({"spec": {"template": metadata}})), &[1, 2])],
        )
    };
    let verdicts = [("true", "karpenter"), ("false", "karpenter"), ("true", "gke")]
        .map(|(value, provider)| verdict(&annotated(value), &format!("--like {provider}")));
    assert_eq!(verdicts, ["unsure", "safe", "safe"]);
}

#[test]
fn a_successor_keeps_attach_limits_and_lasting_taints_but_no_cordon() {
    let templates = json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec()}]}});
    let mut store = running(workload("StatefulSet", "store", 0).with(templates), &[1, 1]);
    for ordinal in 0..2 {
        let name = format!("data-store-{ordinal}");
        store[ordinal]["spec"]["volumes"] =
            json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
        store.extend(disk(&name, "ReadWriteOnce"));
    }
    let limited = |most| cluster(1, &[store.clone(), vec![attach_limit("node-1", most)]]);
    assert_eq!([1, 2].map(|most| verdict(&limited(most), "")), ["fails", "safe"]);

    let with_spec = |spec: Value| {
        cluster(0, &[vec![node(1).with(json!({"spec": spec}))], running(sized("web", "1Gi"), &[1])])
    };
    let tainted = |key: &str| with_spec(json!({"taints": [{"key": key, "effect": "NoSchedule"}]}));
    assert_eq!(verdict(&with_spec(json!({"unschedulable": true})), ""), "safe");
    assert_eq!(verdict(&tainted("node.kubernetes.io/disk-pressure"), ""), "safe");
    assert_eq!(["", "--to gpu-"].map(|to| verdict(&tainted("gpu"), to)), ["fails", "safe"]);
}

#[test]
fn a_pod_that_is_pending_already_may_take_the_new_room() {
    let refused = json!({"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]});
    let waiting = |memory| {
        pod("waiting", 1, memory).with(json!({"spec": {"nodeName": null}, "status": refused}))
    };
    let beside = |memory| cluster(1, &[running(sized("api", "6Gi"), &[1]), vec![waiting(memory)]]);
    assert_eq!(verdict(&beside("9Gi"), "--surge 1"), "safe");
    assert_ne!(verdict(&beside("4Gi"), "--surge 1"), "safe");
}

#[test]
fn a_pool_may_add_the_node_that_a_drain_waits_for() {
    let api = [running(sized("api", "4Gi"), &[1, 1, 2, 2]), one_at_a_time("api")].concat();
    let scenario = rehearse(&cluster(2, &[api, vec![node_pool("default", "")]]), ALL);
    assert_eq!(scenario["verdict"], "unsure");
    assert!(scenario["reasons"][0].as_str().unwrap().contains("NodePool default"));
}

#[test]
fn a_wrong_question_exits_with_2_and_its_cause() {
    let shell = crowded();
    for (flags, cause) in [
        ("-l pool=none", "pool=none: selects no node"),
        ("node-9", "Node node-9: not found"),
        ("node-1 --to memory=lots", "--to \"memory=lots\": "),
        ("node-1 --to memory=-1Gi", "memory cannot be negative"),
        ("node-1 --to memroy=8Gi", "no node has a resource or a label memroy"),
        ("node-1 --to memory", "it is not like memory=8Gi"),
        ("node-1 --to memory=8Gi,", "is not the name of"),
        ("node-1 --to gpu=yes:Never", "a taint's effect is one of NoSchedule"),
        ("node-1 --to 'team=a b'", "is not a label's value"),
        ("node-1 --to spot-", "no node has spot"),
        ("node-1 --to kubernetes.io/hostname=x", "a hostname of its own"),
        ("node-1 --surge 1 --in-place", "cannot be used with"),
        ("node-1 --like nobody", "eks, gke"),
    ] {
        shell.exits(2, &format!("plimsoll what-if upgrade {flags} --cluster c.json")).saying(cause);
    }
}

#[test]
fn only_a_terminal_gets_a_progress_bar() {
    let (shell, command) = (crowded(), "plimsoll what-if upgrade node-1 node-2 --cluster c.json");
    shell.run(command).not_saying("rehearsing");
    shell
        .run(&format!("TERM=xterm script -qec 'stty cols 80; {command}' /dev/null"))
        .saying("rehearsing [");
}
