//! What stays up in a drain or an outage, and the workloads that one node would take down.

use serde_json::{Value, json};

use crate::harness::objects::{
    HOSTNAME, REQUIRED, With, ZONE, budget, claim_spec, hpa, list, local_volume, node, object,
    per_node, pod, pods_of, revision, spread_on, term, workload,
};
use crate::harness::{ControlPlane, Shell, eventually};

/// A workload with a pod on each of these nodes.
pub fn running(workload: Value, nodes: &[usize]) -> Vec<Value> {
    let workload = workload.with(json!({"spec": {"replicas": nodes.len()}}));
    let pods = match workload["kind"].as_str() {
        Some("Deployment") => revision(&workload, "h", nodes),
        _ => pods_of(&workload, nodes),
    };
    [pods, vec![workload]].concat()
}

/// The StatefulSet `db`, with a local volume on each of these nodes.
pub fn on_local_volumes(nodes: &[usize]) -> Vec<Value> {
    let templates = json!([{"metadata": {"name": "data"}, "spec": claim_spec()}]);
    let db =
        workload("StatefulSet", "db", 0).with(json!({"spec": {"volumeClaimTemplates": templates}}));
    let mut all = running(db, nodes);
    for (ordinal, node) in nodes.iter().enumerate() {
        let name = format!("data-db-{ordinal}");
        all[ordinal]["spec"]["volumes"] =
            json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
        let spec = claim_spec().with(json!({"volumeName": name}));
        all.push(object("v1", "PersistentVolumeClaim", &name).with(json!({"spec": spec})));
        all.push(local_volume(&name, HOSTNAME, &format!("node-{node}")));
    }
    all
}

pub fn cluster(nodes: usize, objects: &[Vec<Value>]) -> Shell {
    let shell = Shell::new();
    shell.write("c.json", list((1..=nodes).map(node).chain(objects.concat())).to_string());
    shell
}

fn web() -> Value {
    workload("Deployment", "web", 3).requesting("memory", "1Gi")
}

/// The verdict, the impact, and the first workload's impact and fewest Ready pods.
fn outcome(shell: &Shell, question: &str) -> Value {
    let all = shell.run(&format!("plimsoll what-if {question} --cluster c.json -o json")).json();
    let (scenario, first) = (&all["scenarios"][0], &all["scenarios"][0]["workloads"][0]);
    json!([scenario["verdict"], scenario["impact"], first["impact"], first["fewestReady"]])
}

#[test]
fn the_impact_goes_by_the_fewest_ready_pods() {
    let bunched = running(web(), &[1, 1, 1]);
    let allowing = |pods: u8| vec![budget("web", "web", json!({"maxUnavailable": pods}))];
    for (objects, question, expected) in [
        (vec![bunched.clone()], "drain node-1", json!(["safe", "down", "down", 0])),
        (vec![bunched.clone()], "drain node-2", json!(["safe", "none", null, null])),
        (
            vec![bunched.clone(), allowing(1)],
            "drain node-1",
            json!(["safe", "degraded", "degraded", 2]),
        ),
        (
            vec![bunched.clone(), allowing(2)],
            "drain node-1",
            json!(["safe", "degraded", "degraded", 1]),
        ),
        (vec![bunched.clone(), allowing(0)], "drain node-1", json!(["fails", "none", "none", 3])),
        (vec![bunched, allowing(1)], "lose node-1", json!(["safe", "down", "down", 0])),
        (
            vec![running(web().apart(), &[1, 2, 3])],
            "lose node-1",
            json!(["fails", "degraded", "degraded", 2]),
        ),
        (
            vec![pods_of(&workload("Job", "once", 1), &[1])],
            "drain node-1",
            json!(["safe", "degraded", "degraded", 0]),
        ),
    ] {
        assert_eq!(outcome(&cluster(3, &objects), question), expected, "{question} {objects:?}");
    }
}

#[test]
fn an_outage_leads_the_text_and_fails_only_the_stricter_gate() {
    let shell = cluster(3, &[running(web(), &[1, 1, 1])]);
    let run = shell.accepts("plimsoll what-if lose node-1 --cluster c.json");
    assert!(
        run.stdout.starts_with("down lose node-1\n  Deployment default/web is down"),
        "{run:?}"
    );
    shell.exits(1, "plimsoll what-if lose node-1 --cluster c.json --fail-on down");
    shell.exits(1, "plimsoll what-if --cluster c.json --fail-on down");
    shell.accepts("plimsoll what-if lose node-2 --cluster c.json --fail-on down");
}

#[test]
fn a_single_replica_is_set_apart_and_a_lost_majority_is_named() {
    let db = running(workload("StatefulSet", "db", 0), &[1, 1, 2]);
    let shell = cluster(3, &[db, running(web(), &[3])]);
    shell
        .accepts("plimsoll what-if drain node-3 --cluster c.json")
        .saying("down (single pods) drain node-3")
        .saying("Single replicas that only restart: Deployment default/web.");
    shell
        .accepts("plimsoll what-if drain node-1 --cluster c.json")
        .saying("StatefulSet default/db loses its majority: only 1 of 3 Ready.");
    shell.accepts("plimsoll what-if drain node-2 --cluster c.json").not_saying("majority");
    cluster(2, &[running(web().with_pod(json!({"nodeName": "node-1"})), &[1])])
        .accepts("plimsoll what-if lose node-1 --cluster c.json")
        .saying("it has one replica, and the next may not start");
}

#[test]
fn the_grid_puts_the_one_outage_above_failures_that_leave_replicas_up() {
    let by_zone = json!({"affinity": {"podAntiAffinity": {REQUIRED: [term("kafka", ZONE)]}}});
    let kafka = running(workload("StatefulSet", "kafka", 0).with_pod(by_zone), &[1, 2, 3]);
    let shell = cluster(6, &[kafka, running(web(), &[3, 6])]);
    let run = shell.exits(1, "plimsoll what-if --cluster c.json");
    let rows: Vec<_> = run
        .stdout
        .lines()
        .map(|row| row.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    let kafka = "StatefulSet default/kafka is stranded, with 2 of 3 up";
    assert_eq!(
        rows[1],
        format!("lose zone c down 3 1 0 fails: Deployment default/web is down; {kafka}")
    );
    assert_eq!(rows[2], format!("lose zone a degraded 1 1 0 fails: {kafka}"));
    run.saying("9 scenarios: 3 failing, 0 unsure, 6 safe; 1 with an outage");
}

/// The messages of an audit's warnings with this code.
fn audited(shell: &Shell, code: &str) -> Vec<String> {
    messages(&shell.run("plimsoll audit --cluster c.json -o json").json(), code)
}

fn checked(shell: &Shell, manifests: &[Value], code: &str) -> Vec<String> {
    shell.write("m.json", list(manifests.to_vec()).to_string());
    messages(&shell.run("plimsoll check m.json --cluster c.json -o json").json(), code)
}

fn messages(report: &Value, code: &str) -> Vec<String> {
    let results = report["results"].as_array().unwrap().iter();
    let findings = results.flat_map(|result| result["findings"].as_array().unwrap());
    findings
        .filter(|found| found["code"] == code)
        .map(|found| found["message"].to_string())
        .collect()
}

#[test]
fn replicas_on_one_node_get_the_value_that_fits_and_rolls_out() {
    let db = workload("StatefulSet", "db", 0);
    for (nodes, objects, value) in [
        (5, running(web(), &[1, 1, 1]), "one-per-node"),
        (3, running(web(), &[1, 1, 1]), "even-nodes"),
        (2, running(db.clone(), &[1, 1, 1]), "even-nodes"),
        (4, running(db, &[1, 1, 1]), "one-per-node"),
        (5, [running(web(), &[1, 1, 1]), vec![hpa("web", 3, 9)]].concat(), "even-nodes"),
    ] {
        let found = audited(&cluster(nodes, &[objects]), "spread-one-node");
        let advice = format!(
            "run on node-1, and no required rule keeps them apart. Label it plimsoll.dev/spread={value}:"
        );
        assert!(found.len() == 1 && found[0].contains(&advice), "{nodes} nodes: {found:?}");
    }
}

#[test]
fn the_advice_goes_by_the_workloads_own_constraint_and_update_strategy() {
    let spread = |skew: u8| {
        let constraint = spread_on("web", HOSTNAME).with(json!({"maxSkew": skew}));
        web().with_pod(json!({"topologySpreadConstraints": [constraint]}))
    };
    let db = |strategy: Value| {
        workload("StatefulSet", "db", 0).with(json!({"spec": {"updateStrategy": strategy}}))
    };
    for (workload, advice) in [
        (
            spread(1),
            "against its own spread constraint. Restart it: that fits, and its rollout finishes",
        ),
        (spread(3), "Set maxSkew: 1 in its spread"),
        (web().with(json!({"spec": {"paused": true}})), "Its pods move once you resume it"),
        (db(json!({"type": "OnDelete"})), "as you delete them"),
        (db(json!({"rollingUpdate": {"partition": 2}})), "below its partition"),
    ] {
        let found = audited(&cluster(3, &[running(workload, &[1, 1, 1])]), "spread-one-node");
        assert!(found.len() == 1 && found[0].contains(advice), "{advice}: {found:?}");
    }
}

#[test]
fn nothing_is_said_where_one_node_is_no_accident() {
    let together = json!({"affinity": {"podAffinity": {REQUIRED: [term("web", HOSTNAME)]}}});
    let full = vec![pod("second", 2, "8Gi"), pod("third", 3, "8Gi")];
    for (why, objects) in [
        ("several nodes", running(web(), &[1, 1, 2])),
        ("one replica", running(web(), &[1])),
        (
            "a Job",
            [pods_of(&workload("Job", "once", 2), &[1, 1]), vec![workload("Job", "once", 2)]]
                .concat(),
        ),
        ("pinned", running(web().with_pod(json!({"nodeSelector": {ZONE: "a"}})), &[1, 1])),
        ("affinity", running(web().with_pod(together), &[1, 1])),
        ("no room", [running(web(), &[1, 1]), full].concat()),
        ("local volumes", on_local_volumes(&[1, 1])),
    ] {
        assert_eq!(audited(&cluster(3, &[objects]), "spread-one-node"), [""; 0], "{why}");
    }
}

#[test]
fn check_warns_of_one_node_until_the_manifest_has_the_fix() {
    let shell = cluster(5, &[running(web(), &[1, 1, 1])]);
    let on_template =
        json!({"spec": {"template": {"metadata": {"labels": {"plimsoll.dev/spread": "ha"}}}}});
    assert_eq!(checked(&shell, &[web()], "spread-one-node").len(), 1);
    for fixed in [web().spread("one-per-node"), web().apart(), web().with(on_template)] {
        assert_eq!(checked(&shell, &[fixed], "spread-one-node"), [""; 0]);
    }
}

#[test]
fn a_budget_that_selects_nothing_is_warned_about_once_the_whole_apply_is_seen() {
    let (code, of) =
        ("budget-selects-nothing", |app| budget("pdb", app, json!({"maxUnavailable": 1})));
    let stopped = workload("Deployment", "stopped", 0);
    let audit = |pdb: Value| {
        audited(&cluster(3, &[running(web(), &[1, 2]), vec![stopped.clone(), pdb]]), code)
    };
    assert!(
        audit(of("wbe"))[0].contains("selects app=wbe, which matches no pod and no pod template")
    );
    assert!(
        audit(of("web").with(json!({"spec": {"selector": null}})))[0].contains("has no selector")
    );
    let operated = of("wbe").owned_by(&object("postgresql.cnpg.io/v1", "Cluster", "db"));
    assert_eq!([of("web"), of("stopped"), operated].map(audit), [[""; 0]; 3]);

    let (shell, api) = (cluster(3, &[running(web(), &[1, 2])]), workload("Deployment", "api", 2));
    assert_eq!(checked(&shell, &[of("ipa"), api.clone()], code).len(), 1);
    let by_role =
        of("api").with(json!({"spec": {"selector": {"matchLabels": {"role": "primary"}}}}));
    let resource = object("example.com/v1", "Database", "api");
    for quiet in [[of("api"), api.clone()], [by_role, api], [of("api"), resource]] {
        assert_eq!(checked(&shell, &quiet, code), [""; 0]);
    }
}

#[test]
fn an_hpa_with_no_target_is_warned_about_once_the_whole_apply_is_seen() {
    let (code, db) = ("hpa-no-target", running(workload("StatefulSet", "db", 0), &[1]));
    let audit =
        |hpa: Value| audited(&cluster(3, &[running(web(), &[1, 2]), db.clone(), vec![hpa]]), code);
    assert!(audit(hpa("wbe", 1, 2))[0].contains("scales Deployment wbe, which does not exist"));
    assert!(audit(hpa("db", 1, 2))[0].contains("Set kind: StatefulSet"));
    let aimed_at =
        |target: Value| hpa("db", 1, 2).with(json!({"spec": {"scaleTargetRef": target}}));
    assert!(
        audit(aimed_at(json!({"apiVersion": "extensions/v1beta1"})))[0]
            .contains("Set apiVersion: apps/v1")
    );
    let custom = aimed_at(json!({"apiVersion": "example.com/v1", "kind": "Database"}));
    assert_eq!(
        [hpa("web", 1, 2), aimed_at(json!({"kind": "StatefulSet"})), custom].map(audit),
        [[""; 0]; 3]
    );

    let (shell, api) = (cluster(3, &[running(web(), &[1, 2])]), workload("Deployment", "api", 2));
    assert_eq!(checked(&shell, &[hpa("api", 1, 2)], code).len(), 1);
    assert_eq!(checked(&shell, &[hpa("api", 1, 2), api], code), [""; 0]);
    shell.write(
        "m.json",
        list([hpa("api", 1, 2), budget("api", "api", json!({"maxUnavailable": 1}))]).to_string(),
    );
    shell.accepts("plimsoll check m.json --offline").saying("0 warnings");
}

#[test]
fn the_advised_label_on_the_pod_template_parts_real_replicas() {
    let plane = ControlPlane::with_nodes(1);
    plane.given(&web());
    plane.settled("web", 3, 0);
    (2..=3).for_each(|number| drop(plane.api.create(&node(number))));
    let _server = plane.serve("--mode=enforce");
    plane.accepts("plimsoll audit").saying("Label it plimsoll.dev/spread=even-nodes");

    let labels = json!({"spec": {"template": {"metadata": {"labels": {"plimsoll.dev/spread": "even-nodes"}}}}});
    plane.accepts(&format!("kubectl patch deploy/web -p '{labels}'"));
    plane.accepts("kubectl rollout status deploy/web --timeout=60s");
    eventually("each node has one", || per_node(&plane.settled("web", 3, 0)) == [1, 1, 1]);
    plane.accepts("plimsoll audit").not_saying("spread-");
}
