//! Small inputs from real clusters, model-labelled from public reports and upstream source.

use serde_json::Value;

use crate::harness::{REPO, Shell};

/// The findings that say of a shortfall why it is allowed.
const EXCUSED: [&str; 4] = ["fit-waiting", "fit-needs-nodes", "fit-pending", "fit-let-through"];

/// The warnings that are about a case's very problem.
fn warnings_for(case: &Value) -> &'static [&'static str] {
    match case["name"].as_str() {
        Some("pdb-blocks-drain") => &["budget-blocks-eviction"],
        Some("hpa-minimum") => &["hpa-does-not-fit"],
        Some("hook-before-account") => &["fit-hook-too-early"],
        Some("pod-security") => &["fit-pods-refused"],
        Some("sidecar-past-quota") => &["fit-sidecars"],
        Some("rival-takes-the-room") => &["fit-rivals"],
        Some(name) if name.starts_with("scrape-") => &["scrape-ineffective"],
        Some(name) if name.contains("annotation-and") || name.contains("two-services") => {
            &["scrape-twice"]
        }
        _ if case["topic"] == "scrape" => &["scrape-no-target"],
        _ => &EXCUSED,
    }
}

#[test]
fn every_field_case_gets_its_expected_verdict() {
    let cases =
        std::fs::read_to_string(format!("{REPO}/tests/fixtures/field-cases.jsonl")).unwrap();
    let shell = Shell::new();
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        shell.write("cluster.json", case["cluster"].to_string());
        shell.write("manifest.json", case["manifest"].to_string());
        let run = shell.run("plimsoll check manifest.json --cluster cluster.json -o json");
        let is_warned = warnings_for(&case).iter().any(|code| run.stdout.contains(code));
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
    assert_eq!(cases.lines().count(), 64);
}
