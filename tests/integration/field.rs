//! Small inputs from real clusters, model-labelled from public reports and upstream source.

use serde_json::{Value, json};

use crate::harness::objects::With;
use crate::harness::{REPO, Shell};

/// The findings that say of a shortfall why it is allowed.
const EXCUSED: [&str; 4] = ["fit-waiting", "fit-needs-nodes", "fit-pending", "fit-let-through"];

/// The warnings that are about a case's very problem.
fn warnings_for(case: &Value) -> &'static [&'static str] {
    match case["name"].as_str() {
        Some("pdb-blocks-drain") => &["budget-blocks-eviction"],
        Some("hpa-minimum") => &["hpa-does-not-fit"],
        Some("hook-before-account") => &["fit-hook-too-early"],
        Some(name) if name.starts_with("pod-security") => &["fit-pods-refused"],
        Some("priority-fields-in-template" | "quota-replica-sets") => &["fit-pods-refused"],
        Some("claim-never-provisioned" | "scheduler-silent" | "sysctl-refused") => {
            &["fit-will-wait"]
        }
        _ if case["topic"] == "rollouts" => &["fit-rollout-may-hang"],
        Some("sidecar-past-quota") => &["fit-sidecars"],
        Some("rival-takes-the-room") => &["fit-rivals"],
        Some(name) if name.starts_with("scrape-") => &["scrape-ineffective"],
        Some(name) if name.contains("annotation-and") || name.contains("two-services") => {
            &["scrape-twice"]
        }
        Some(name) if name.starts_with("edit-of-") => &["installer-hand-edit"],
        _ if case["topic"] == "availability" => &["spread-one-node"],
        _ if case["topic"] == "reset" => &["installer-reset"],
        _ if case["topic"] == "scrape" => &["scrape-no-target"],
        _ => &EXCUSED,
    }
}

fn cases(of_drains: bool) -> Vec<Value> {
    let text = std::fs::read_to_string(format!("{REPO}/tests/fixtures/field-cases.jsonl")).unwrap();
    let all = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    all.filter(|case| case["drain"].is_array() == of_drains).collect()
}

#[test]
fn every_field_case_gets_its_expected_verdict() {
    let (cases, shell) = (cases(false), Shell::new());
    for case in &cases {
        shell.write("cluster.json", case["cluster"].to_string());
        shell.write("manifest.json", case["manifest"].to_string());
        let run = shell.run("plimsoll check manifest.json --cluster cluster.json -o json");
        let is_warned = warnings_for(case).iter().any(|code| run.stdout.contains(code));
        let as_expected = match case["expected"].as_str().unwrap() {
            "deny" => run.code == 1,
            "warn" => run.code == 0 && is_warned,
            "flag" => run.code == 1 || (run.code == 0 && is_warned),
            "quiet" => run.code == 0 && !run.stdout.contains(r#""severity": "warn""#),
            "allow" => run.code == 0,
            other => panic!("no verdict is called {other}"),
        };
        assert!(as_expected, "{}: {} {run:?}", case["name"], case["why"]);
    }
    assert_eq!(cases.len(), 111);
}

fn drained(shell: &Shell, cluster: &Value) -> Value {
    shell.write("cluster.json", cluster.to_string());
    let answer = shell.run("plimsoll what-if drain w1 --cluster cluster.json -o json").json();
    answer["scenarios"][0]["verdict"].clone()
}

/// The same cluster without the one thing that is in the way.
fn twin(case: &Value) -> Value {
    let mut items = case["cluster"]["items"].as_array().unwrap().clone();
    let mut patch = |kind: &str, patch: Value| {
        let of_kind = items.iter_mut().filter(|item| item["kind"] == kind);
        of_kind.for_each(|item| *item = item.take().with(patch.clone()));
    };
    let roomy = json!({"status": {"allocatable": {"cpu": "64", "memory": "256Gi"}}});
    match &case["name"].as_str().unwrap()["drain-".len()..] {
        "account-gone" | "runtime-class-gone" => {
            let spec = json!({"serviceAccountName": "default", "serviceAccount": null, "runtimeClassName": null});
            patch("Deployment", json!({"spec": {"template": {"spec": spec}}}));
        }
        "budget-by-zone" | "foreign-daemon-set" => {
            items.retain(|item| item["kind"] != "PodDisruptionBudget");
        }
        "declared-features" => {
            patch(
                "Node",
                json!({"status": {"declaredFeatures": ["RestartAllContainersOnContainerExits"]}}),
            );
        }
        "ephemeral-capacity" => patch("CSIStorageCapacity", json!({"capacity": "1Ti"})),
        "limit-range" => items.retain(|item| item["kind"] != "LimitRange"),
        "pod-security" => {
            patch(
                "Namespace",
                json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "privileged"}}}),
            );
        }
        "quota-needs-limits" => items.retain(|item| item["kind"] != "ResourceQuota"),
        "toleration-comparison" => {
            let taint = json!({"key": "example.com/sla", "value": "951", "effect": "NoSchedule"});
            patch("Node", json!({"spec": {"taints": [taint]}}));
        }
        _ => patch("Node", roomy),
    }
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

#[test]
fn no_drain_from_the_field_gets_the_wrong_verdict() {
    let (cases, shell) = (cases(true), Shell::new());
    for case in &cases {
        let (verdict, wrong) = (drained(&shell, &case["cluster"]), &case["expected"]);
        assert!(["safe", "unsure", "fails"].iter().any(|known| verdict == *known));
        assert_ne!(*wrong, format!("not-{}", verdict.as_str().unwrap()), "{}", case["why"]);
        if wrong == "not-safe" {
            assert_eq!(drained(&shell, &twin(case)), "safe", "the twin of {}", case["name"]);
        }
    }
    assert_eq!(cases.len(), 16);
}
