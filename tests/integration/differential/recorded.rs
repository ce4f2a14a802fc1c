//! Cases recorded from real components: a snapshot, a workload, and how many of its replicas ran.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::harness::objects::With;
use crate::harness::{REPO, Shell};

fn cases(fixture: &str) -> impl Iterator<Item = Value> {
    let file = std::fs::File::open(format!("{REPO}/tests/fixtures/{fixture}")).unwrap();
    let lines = BufReader::new(flate2::read::GzDecoder::new(file)).lines();
    lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap())
}

/// The result for the case's workload with this many replicas.
fn check(case: &Value, replicas: u64) -> Value {
    let workload = case["workload"].clone().with(json!({"spec": {"replicas": replicas}}));
    let shell = Shell::new();
    shell.write("cluster.json", case["cluster"].to_string());
    shell.write("workload.json", workload.to_string());
    let run = shell.run("plimsoll check workload.json --cluster cluster.json -o json");
    run.json()["results"][0].take()
}

/// From kube-scheduler 1.34.3, in two runs each.
#[test]
fn recorded_cases_agree_with_the_scheduler() {
    let (mut denied, mut waiting) = (0, 0);
    for case in cases("scheduler-cases.jsonl.gz") {
        let placed =
            case["placed"].as_array().unwrap().iter().filter_map(Value::as_u64).max().unwrap();
        let at_boundary = check(&case, placed);
        assert!(
            at_boundary["allowed"] == true
                && (placed == 0 || at_boundary["fit"]["placeable"] == placed),
            "{}",
            case["seed"]
        );

        if case["exact"] == true && case["asked"] != placed {
            let beyond = check(&case, placed + 1);
            assert_eq!(beyond["fit"]["placeable"], placed, "{}", case["seed"]);
            let is_waiting = beyond["findings"][0]["code"] == "fit-waiting";
            assert_eq!(beyond["allowed"], is_waiting, "{}", case["seed"]);
            *if is_waiting { &mut waiting } else { &mut denied } += 1;
        }
    }
    assert_eq!((denied, waiting), (112, 18));
}

#[test]
fn recorded_cases_agree_with_karpenter() {
    // How many cases there are, and how many are denied.
    let (mut never_started, mut partly_ran, mut all_ran) = ((0, 0), (0, 0), (0, 0));
    for case in cases("karpenter-cases.jsonl.gz") {
        let asked = case["workload"]["spec"]["replicas"].as_u64().unwrap();
        let placed = case["placed"].as_u64().unwrap();
        for replicas in 1..=placed {
            assert_eq!(check(&case, replicas)["allowed"], true, "{} at {replicas}", case["seed"]);
        }
        let (number, denied) = match placed {
            0 => &mut never_started,
            _ if placed < asked => &mut partly_ran,
            _ => &mut all_ran,
        };
        *number += 1;
        *denied += u32::from(check(&case, asked)["allowed"] == false);
    }
    assert_eq!((never_started, partly_ran, all_ran), ((37, 36), (6, 5), (77, 0)));
}

/// From the eviction API, the controllers and the scheduler of Kubernetes 1.34.3.
#[test]
fn recorded_drains_and_outages_get_their_verdicts() {
    let (shell, mut tally) = (Shell::new(), BTreeMap::<_, u32>::new());
    for case in cases("disruption-cases.jsonl.gz") {
        shell.write("cluster.json", case["cluster"].to_string());
        let nodes: Vec<_> =
            case["nodes"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
        let question = format!("{} {}", case["action"].as_str().unwrap(), nodes.join(" "));
        let run = shell.run(&format!("plimsoll what-if {question} --cluster cluster.json -o json"));
        let verdict = run.json()["scenarios"][0]["verdict"].as_str().unwrap().to_owned();
        assert_eq!(run.code, i32::from(verdict == "fails"), "{}", case["seed"]);
        let went_well = case["not_evicted"] == json!([]) && case["not_running"] == json!({});
        let outcome = match (case["exact"] == true, went_well) {
            (false, _) => "could go either way",
            (true, true) => "went well",
            (true, false) => "went badly",
        };
        *tally.entry(format!("{outcome}: {verdict}")).or_default() += 1;
    }
    let expected =
        json!({"could go either way: unsure": 3, "went badly: fails": 60, "went well: safe": 67});
    assert_eq!(json!(tally), expected);
}

/// From the controllers and the scheduler of Kubernetes 1.34.3.
#[test]
fn recorded_rollouts_that_hung_are_told_and_none_that_finished_is_denied() {
    let (shell, mut tally) = (Shell::new(), BTreeMap::<_, u32>::new());
    for case in cases("rollout-cases.jsonl.gz") {
        shell.write("cluster.json", case["cluster"].to_string());
        shell.write("manifest.json", case["manifest"].to_string());
        let report =
            shell.run("plimsoll check manifest.json --cluster cluster.json -o json").json();
        let ending = if case["finished"] == true { "finished" } else { "hung" };
        *tally.entry(format!("{ending}, {}", super::rollouts::verdict(&report))).or_default() += 1;
    }
    let expected = json!({"finished, quiet": 211, "finished, warned": 5, "hung, denied": 56, "hung, warned": 12});
    assert_eq!(json!(tally), expected);
}

/// From Prometheus Operator 0.87.1 and kube-scheduler 1.34.3.
#[test]
fn recorded_cases_agree_with_the_prometheus_operator() {
    // How many cases there are, and how many are denied.
    let (mut fell_short, mut all_ran) = ((0, 0), (0, 0));
    for case in cases("operator-cases.jsonl.gz") {
        let result = check(&case, case["workload"]["spec"]["replicas"].as_u64().unwrap());
        assert_eq!(result["fit"]["wanted"], case["wanted"], "{}", case["seed"]);
        assert!(result["fit"]["placeable"].as_u64() >= case["placed"].as_u64(), "{}", case["seed"]);
        let (number, denied) =
            if case["placed"] == case["wanted"] { &mut all_ran } else { &mut fell_short };
        *number += 1;
        *denied += u32::from(result["allowed"] == false);
    }
    assert_eq!((fell_short, all_ran), ((23, 23), (22, 0)));
}

/// From the eviction API, the controllers and the scheduler of Kubernetes 1.34.3.
#[test]
fn recorded_node_upgrades_get_their_verdicts_and_stop_where_they_did() {
    let (shell, mut tally) = (Shell::new(), BTreeMap::<_, u32>::new());
    for case in cases("upgrade-cases.jsonl.gz") {
        shell.write("cluster.json", case["cluster"].to_string());
        let way = match case["way"].as_str().unwrap() {
            "surge" => "--surge 1",
            "in-place" => "--in-place",
            _ => "",
        };
        let to =
            case["memory"].as_str().map(|size| format!("--to memory={size}")).unwrap_or_default();
        let run = shell.run(&format!(
            "plimsoll what-if upgrade -l case {way} {to} --cluster cluster.json -o json"
        ));
        let scenario = run.json()["scenarios"][0].take();
        assert_eq!(run.code, i32::from(scenario["verdict"] == "fails"), "{}", case["seed"]);
        assert_eq!(scenario["stoppedAt"], case["stopped_at"], "{}", case["seed"]);
        let went_well = case["stopped_at"].is_null() && case["not_running"] == json!({});
        let outcome = if went_well { "went well" } else { "went badly" };
        *tally
            .entry(format!("{outcome}: {}", scenario["verdict"].as_str().unwrap()))
            .or_default() += 1;
    }
    assert_eq!(
        json!(tally),
        json!({"went badly: fails": 31, "went well: safe": 37, "went well: unsure": 1})
    );
}
