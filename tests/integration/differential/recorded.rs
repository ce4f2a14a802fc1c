//! Cases recorded from kube-scheduler 1.34.3: a snapshot, a workload, and the replicas that it placed in two runs.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::harness::objects::With;
use crate::harness::{REPO, Shell};

#[test]
fn recorded_cases_agree_with_the_scheduler() {
    let file =
        std::fs::File::open(format!("{REPO}/tests/fixtures/scheduler-cases.jsonl.gz")).unwrap();
    let (shell, mut denied, mut waiting) = (Shell::new(), 0, 0);
    for line in BufReader::new(flate2::read::GzDecoder::new(file)).lines() {
        let case: Value = serde_json::from_str(&line.unwrap()).unwrap();
        shell.write("cluster.json", case["cluster"].to_string());
        let check = |replicas: u64| {
            shell.write(
                "workload.json",
                case["workload"].clone().with(json!({"spec": {"replicas": replicas}})).to_string(),
            );
            shell.run("plimsoll check workload.json --cluster cluster.json -o json").json()["results"][0].take()
        };
        let placed =
            case["placed"].as_array().unwrap().iter().filter_map(Value::as_u64).max().unwrap();
        let at_boundary = check(placed);
        assert!(
            at_boundary["allowed"] == true
                && (placed == 0 || at_boundary["fit"]["placeable"] == placed),
            "{}",
            case["seed"]
        );

        if case["exact"] == true && case["asked"] != placed {
            let beyond = check(placed + 1);
            assert_eq!(beyond["fit"]["placeable"], placed, "{}", case["seed"]);
            let is_waiting = beyond["findings"][0]["code"] == "fit-waiting";
            assert_eq!(beyond["allowed"], is_waiting, "{}", case["seed"]);
            *if is_waiting { &mut waiting } else { &mut denied } += 1;
        }
    }
    assert_eq!((denied, waiting), (112, 18));
}
