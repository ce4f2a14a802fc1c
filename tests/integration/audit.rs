//! Seeing what Plimsoll would do: the CLI on a live cluster, audit mode, Events and reports.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::control_plane::API_PORT;
use crate::harness::objects::{HOSTNAME, REQUIRED, With, list, object, service, term, workload};
use crate::harness::{ControlPlane, Server, eventually};
use crate::secrets::verdicts;

/// One workload for each thing that an audit finds, and one that fills its nodes and is not stuck.
fn troubled() -> ControlPlane {
    let plane = ControlPlane::with_nodes(2);
    let against =
        |app: &str| json!({"affinity": {"podAntiAffinity": {REQUIRED: [term(app, HOSTNAME)]}}});
    let env = json!({"containers": [{"name": "main", "image": "a", "args": ["--key=hunter2"], "env": [{"name": "KEY", "value": "hunter2"}]}]});
    plane.given(&list([
        workload("StatefulSet", "full", 2).limited_to("memory", "8Gi"),
        workload("StatefulSet", "crowded", 3).spread("one-per-node"),
        workload("StatefulSet", "idle-term", 1).with_pod(against("idle")),
        workload("Deployment", "tight", 2).with_pod(against("tight")).with_pod(env),
        workload("Deployment", "unscraped", 1),
        service("unscraped", "unscraped", "/m"),
    ]));
    for (app, running) in [("full", 2), ("crowded", 3), ("tight", 2), ("unscraped", 1)] {
        plane.settled(app, running, 0);
    }
    plane.given(&workload("Deployment", "stuck", 1).limited_to("memory", "1Gi"));
    plane.settled("stuck", 0, 1);
    plane
}

fn codes_by_name(report: &Value) -> Vec<(String, Vec<String>)> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let entry = |result: &Value| {
        (
            text(&result["name"]),
            result["findings"].as_array().unwrap().iter().map(|f| text(&f["code"])).collect(),
        )
    };
    report["results"].as_array().unwrap().iter().map(entry).collect()
}

#[test]
fn a_read_only_account_can_audit_explain_and_take_a_snapshot() {
    let plane = troubled();
    plane.accepts("kubectl create serviceaccount reader; kubectl create clusterrolebinding view --clusterrole=view --serviceaccount=default:reader");
    plane.write_kubeconfig("reader", Some(("default", "reader")), API_PORT);
    let limited = plane
        .exits(1, "plimsoll audit --kubeconfig reader")
        .saying("cannot read nodes (access is forbidden): placement is not judged");
    limited
        .saying("scrape-pods-behind")
        .saying("The scheduler says")
        .not_saying("fit-unschedulable");
    plane
        .exits(1, "plimsoll snapshot --kubeconfig reader > blind.json; plimsoll audit --cluster blind.json")
        .saying("cannot read nodes");

    plane.accepts("kubectl create clusterrole read --verb=get,list --resource=nodes,pv,storageclasses,priorityclasses,runtimeclasses,csidrivers,csinodes");
    plane.accepts(
        "kubectl create clusterrolebinding read --clusterrole=read --serviceaccount=default:reader",
    );
    let as_reader = |code, command: &str| {
        plane.exits(code, &format!("export KUBECONFIG=missing:reader; {command}"))
    };
    let report = as_reader(1, "plimsoll audit -A --context test -o json").json();
    let expected = [
        ("stuck", &["fit-unschedulable"][..]),
        ("crowded", &["spread-shared-domain", "spread-missing", "fit-next-rollout"]),
        ("tight", &["fit-no-spare-node", "fit-next-rollout"]),
        ("full", &["fit-no-spare-node"]),
        ("idle-term", &["spread-selects-nothing"]),
        ("unscraped", &["scrape-pods-behind"]),
    ];
    assert_eq!(json!(codes_by_name(&report)), json!(expected));
    as_reader(0, "plimsoll audit -n kube-public").saying("0 objects audited");

    as_reader(1, "plimsoll explain deploy/stuck")
        .saying("node-1  [##########] 8Gi/8Gi")
        .saying("is short of memory");
    as_reader(0, "plimsoll explain sts full").saying("fits: 2 of 2");
    as_reader(2, "plimsoll explain deploy/absent").saying("Deployment default/absent: not found");
    let pending = plane.pods("stuck")[0]["metadata"]["name"].take();
    as_reader(1, &format!("plimsoll explain pod/{pending}"))
        .saying("The scheduler says: 0/2 nodes are available");

    // A claim that binds at once and has no provisioner behind it is nothing that the model can see.
    let class = crate::harness::objects::local_class()
        .with(json!({"provisioner": "example.com/absent", "volumeBindingMode": "Immediate"}));
    let claim = object("v1", "PersistentVolumeClaim", "data")
        .with(json!({"spec": crate::harness::objects::claim_spec()}));
    let spec = json!({"containers": [{"name": "a", "image": "a"}], "volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "data"}}]});
    plane.given(&list([
        class,
        claim,
        object("v1", "Pod", "waiting")
            .with(json!({"metadata": {"labels": {"app": "waiting"}}, "spec": spec})),
    ]));
    eventually("the scheduler has its say", || {
        plane.pods("waiting")[0].to_string().contains("unbound immediate")
    });
    as_reader(0, "plimsoll explain po/waiting")
        .saying("Pending although")
        .saying("unbound immediate PersistentVolumeClaims");

    // A snapshot gives the live verdicts, also on a manifest whose env it does not hold.
    as_reader(0, "plimsoll snapshot | tee snapshot.json").not_saying("hunter2");
    let report = as_reader(1, "plimsoll audit -o json").saying("Pod default/waiting").json();
    assert_eq!(as_reader(1, "plimsoll audit --cluster snapshot.json -o json").json(), report);
    plane.accepts("kubectl apply view-last-applied deployment/tight > same.yaml; sed 's/value: hunter2/value: other/' same.yaml > changed.yaml");
    for (file, code) in [("same.yaml", 0), ("changed.yaml", 1)] {
        let [live, stored] = ["", "--cluster snapshot.json"]
            .map(|flag| as_reader(code, &format!("plimsoll check {file} {flag} -o json")).json());
        assert_eq!(verdicts(&live), verdicts(&stored));
    }
}

#[test]
fn enforce_mode_audit_mode_and_check_agree() {
    let plane = crate::examples::furnished();
    plane.given(
        &workload("Deployment", "apart", 4).with_pod(
            json!({"affinity": {"podAntiAffinity": {REQUIRED: [term("apart", HOSTNAME)]}}}),
        ),
    );
    plane.settled("apart", 4, 0);
    let requests = [
        workload("StatefulSet", "five", 5).spread("one-per-node"),
        workload("StatefulSet", "four", 4).spread("ha"),
        workload("StatefulSet", "typo", 1).spread("one-per-rack").limited_to("memory", "512m"),
        workload("Deployment", "orders", 11).limited_to("memory", "2Gi"),
        workload("ReplicationController", "websocket", 1),
        workload("Job", "huge", 1).limited_to("cpu", "9"),
        workload("Deployment", "apart", 4).limited_to("memory", "6Gi").spread("even-zones"),
    ];
    let fingerprint =
        |finding: &Value, text: &str| format!("{} {}", finding["code"], finding[text]);
    let mut by_check = BTreeSet::new();
    for (number, request) in requests.iter().enumerate() {
        plane.write(&format!("requests/{number}.json"), request.to_string());
        let result =
            plane.run(&format!("plimsoll check requests/{number}.json -o json")).json()["results"]
                [0]
            .take();
        by_check.extend(
            result["findings"]
                .as_array()
                .unwrap()
                .iter()
                .map(|finding| fingerprint(finding, "message")),
        );
    }
    assert!(by_check.len() >= 10, "{by_check:#?}");

    for mode in ["enforce", "audit"] {
        let server = plane.serve(&format!("--mode={mode} --log-level=info,plimsoll=debug"));
        plane.run("kubectl apply --dry-run=server -f requests");
        let lines = server.process.log();
        let findings = lines
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|line| line["code"].is_string());
        assert_eq!(
            findings.map(|line| fingerprint(&line, "detail")).collect::<BTreeSet<_>>(),
            by_check,
            "{mode}"
        );
        assert_eq!(
            server.metric("plimsoll_findings_total") + server.metric("plimsoll_writes_total"),
            0,
            "a dry run leaves no trace"
        );
    }
}

#[test]
fn a_would_be_denial_becomes_a_metric_an_audit_annotation_and_one_event() {
    let plane = ControlPlane::with_nodes(1);
    let server = plane.serve("--mode=audit");
    let hopeless = workload("Deployment", "big", 1).limited_to("memory", "1Ti");
    for _ in 0..3 {
        plane.given(&hopeless);
        plane.accepts("kubectl delete deployment big");
    }
    plane.given(&workload("StatefulSet", "db", 1).spread("one-per-node"));
    let events =
        |reason: &str| plane.api.list(&format!("/api/v1/events?fieldSelector=reason%3D{reason}"));
    eventually("the Events are written", || {
        events("WouldMutate").len() == 1 && server.metric("writes_total event ok") >= 2
    });
    assert_eq!((events("WouldDeny").len(), server.metric("writes_total event")), (1, 2));
    assert_eq!(
        server.metric(
            r#"findings_total policy="fit" code="fit-unschedulable" severity="deny" mode="audit""#
        ),
        3
    );
    let annotation =
        server.review("/validate", &hopeless, None)["auditAnnotations"]["fit-unschedulable"].take();
    assert!(
        annotation.as_str().unwrap().starts_with("audit: Deployment default/big needs 1 replica")
    );
}

#[test]
fn an_object_with_a_generated_or_a_very_long_name_gets_its_event_once() {
    let plane = ControlPlane::with_nodes(1);
    let server = plane.serve("--mode=audit");
    let hopeless =
        |name| workload("Deployment", name, 1).limited_to("memory", "1Ti").spread("one-per-node");
    let generated =
        hopeless("big").with(json!({"metadata": {"name": null, "generateName": "big-"}}));
    for _ in 0..3 {
        plane.api.create(&generated);
    }
    plane.api.create(&hopeless("long").with(json!({"metadata": {"name": "l".repeat(253)}})));

    eventually("the Events are written", || server.metric("writes_total event ok") == 4);
    let events =
        plane.api.list("/api/v1/events?fieldSelector=reportingComponent%3Dplimsoll.dev/webhook");
    let mut found: Vec<_> = events
        .iter()
        .map(|event| {
            [&event["reason"], &event["involvedObject"]["name"]].map(|text| text.as_str().unwrap())
        })
        .map(|[reason, name]| format!("{reason} {name:.4}"))
        .collect();
    found.sort();
    assert_eq!(found, ["WouldDeny big-", "WouldDeny llll", "WouldMutate big-", "WouldMutate llll"]);
}

#[test]
fn the_background_audit_writes_a_report_on_change_only_and_removes_it_when_empty() {
    let plane = troubled();
    let server = Server::start(&plane, "--mode=audit --audit-interval=1");
    plane.define("openreports.io/v1alpha1", "Report", "Namespaced");
    let reports = || plane.api.list("/apis/openreports.io/v1alpha1/reports");
    eventually("a report is written", || reports().len() == 1);
    let report = reports().remove(0);
    assert_eq!([&report["summary"]["fail"], &report["summary"]["warn"]], [1, 7]);
    assert_eq!(
        [&report["results"][0]["rule"], &report["results"][0]["resources"][0]["name"]],
        ["fit-unschedulable", "stuck"]
    );

    let audits = server.metric("plimsoll_audits_total");
    eventually("it audits twice more", || server.metric("plimsoll_audits_total") >= audits + 2);
    assert_eq!((server.metric("plimsoll_writes_total"), reports()), (1, vec![report]));

    plane.accepts("kubectl delete deployment stuck");
    eventually("the report follows", || reports()[0]["summary"]["fail"] == 0);
    plane.accepts("kubectl delete deployments,statefulsets,services --all");
    eventually("the report is removed", || reports().is_empty());
}
