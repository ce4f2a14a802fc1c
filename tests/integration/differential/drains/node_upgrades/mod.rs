//! `plimsoll what-if upgrade` against real upgrades of every node: replaced, with a surge, and in place.

mod readiness;
mod upgrader;

use std::collections::BTreeMap;

use serde_json::Value;

use self::readiness::Readiness;
use self::upgrader::{Upgrader, Way};
use super::generate::{Case, SHARING};
use super::stage::{LONG_PAUSE, SCHEDULER_PAUSE, Stage, each_case};
use crate::harness::ControlPlane;

struct Outcome {
    way: Way,
    verdict: String,
    went_well: bool,
    /// `None` unless the real upgrade stopped.
    stops_as_said: Option<bool>,
    /// For each workload, the fewest Ready pods that were foretold less the real ones.
    errors: Vec<i64>,
}

#[test]
fn random_node_upgrades_agree_with_the_control_plane() {
    let outcomes = each_case(3, run);
    let (mut verdicts, mut errors) = (BTreeMap::<_, usize>::new(), BTreeMap::<_, usize>::new());
    for Outcome { way, verdict, went_well, .. } in &outcomes {
        let ending = if *went_well { "went well" } else { "went badly" };
        *verdicts.entry((way, ending, verdict)).or_default() += 1;
    }
    for error in outcomes.iter().flat_map(|outcome| &outcome.errors) {
        *errors.entry(*error).or_default() += 1;
    }
    let count = |test: fn(&Outcome) -> bool| outcomes.iter().filter(|own| test(own)).count();
    println!("{} upgrades: {verdicts:?}", outcomes.len());
    let stopped = count(|own| own.stops_as_said.is_some());
    println!(
        "{stopped} stopped, {} at the node that was named",
        count(|own| own.stops_as_said == Some(true))
    );
    println!(
        "workloads, by the fewest Ready pods that were foretold less the real ones: {errors:?}"
    );

    assert_eq!(
        count(|own| own.went_well && own.verdict == "fails"),
        0,
        "called failing, and went well"
    );
    let missed = count(|own| !own.went_well && own.verdict == "safe");
    assert!(missed * 100 <= count(|own| !own.went_well), "called safe, and went badly");
    assert!(count(|own| own.verdict == "unsure") <= 1 + outcomes.len() / 5, "too many are unsure");
    let compared: usize = errors.values().sum();
    let too_hopeful: usize = errors.range(1..).map(|(_, workloads)| workloads).sum();
    assert!(
        compared > 0 && too_hopeful <= 1 + compared / 100,
        "fewer pods stayed Ready than was said"
    );
}

fn run(plane: &ControlPlane, seed: u64) -> Outcome {
    let mut stage = Stage { plane, seed, case: Case::for_an_upgrade(seed) };
    let way = match seed % 3 {
        0 => Way::InPlace,
        1 => Way::Replace,
        _ => Way::Surge(stage.case.random.usize(1..=2)),
    };
    let memory = stage.case.random.choice([None, None, None, Some("8Gi"), Some("12Gi")]).flatten();
    let nodes: Vec<_> = (1..=stage.case.nodes).map(|number| format!("node-{number}")).collect();
    stage.build();
    stage.make_unready();
    let before = stage.snapshot();
    let to = memory.map(|memory| format!(" --to memory={memory}")).unwrap_or_default();
    let question = format!("what-if upgrade {}{}{to}", nodes.join(" "), way.flag());
    let answer = stage.ask(&question);
    let verdict = answer["verdict"].as_str().unwrap().to_owned();

    let readiness = Readiness::watch(plane);
    let patience = if verdict == "safe" { LONG_PAUSE } else { 2 * SCHEDULER_PAUSE };
    let stopped_at = Upgrader { stage: &stage, way, memory, patience }.upgrade(&nodes);
    let has_recovered = || stage.has_recovered(&before, &nodes);
    if stopped_at.is_none() {
        stage.wait_for_quiet(patience, has_recovered);
    }
    let went_well = stopped_at.is_none() && has_recovered();
    let went_as_far = answer["stoppedAt"].as_str() == stopped_at;
    let errors = if went_as_far { errors(&answer, &readiness.fewest()) } else { BTreeMap::new() };

    if verdict == "unsure" {
        let why = format!("is unsure, and went well: {went_well}: {}", answer["reasons"]);
        stage.keep_evidence("upgrade", &question, &why);
    } else if went_well != (verdict == "safe") {
        stage.keep_evidence("upgrade", &question, &format!("was wrongly called {verdict}"));
    }
    if errors.values().any(|error| *error > 0) {
        stage.keep_evidence("upgrade", &question, &format!("had fewer Ready pods: {errors:?}"));
    }
    stage.clear();
    let (stops_as_said, errors) = (stopped_at.map(|_| went_as_far), errors.into_values().collect());
    Outcome { way, verdict, went_well, stops_as_said, errors }
}

/// A workload that the answer does not name keeps its pods. No kubelet holds back a pod whose disk
/// is elsewhere, so the workload that shares one is left out.
fn errors(answer: &Value, real: &BTreeMap<String, [i64; 2]>) -> BTreeMap<String, i64> {
    let each = real.iter().filter(|(name, _)| *name != SHARING).map(|(name, [before, fewest])| {
        let mut workloads = answer["workloads"].as_array().unwrap().iter();
        let said = workloads.find(|workload| workload["name"] == **name);
        (name.clone(), said.map_or(*before, |said| said["fewestReady"].as_i64().unwrap()) - fewest)
    });
    each.collect()
}
