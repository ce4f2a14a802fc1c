//! One case: put to `plimsoll what-if`, and drained.

use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;

use super::stage::{LONG_PAUSE, SCHEDULER_PAUSE, Stage};
use crate::harness::objects::is_running;
use crate::harness::{eventually, tools};

/// kubectl tries an eviction again after five seconds.
const KUBECTL_PAUSE: Duration = Duration::from_secs(7);

pub struct Outcome {
    pub verdict: String,
    pub went_well: bool,
    pub has_preempted: bool,
    pub had_unready: bool,
}

pub fn run(mut stage: Stage) -> Outcome {
    stage.build();
    let had_unready = stage.make_unready();
    let (before, drained) = (stage.snapshot(), &stage.case.drained);
    let question = format!("what-if drain {}", drained.join(" "));
    let answer = stage.ask(&question);
    let verdict = answer["verdict"].as_str().unwrap().to_owned();

    let is_drained = drain(&stage, if verdict == "safe" { LONG_PAUSE } else { KUBECTL_PAUSE });
    let has_recovered = || stage.has_recovered(&before, drained);
    stage.wait_for_quiet(
        if verdict == "safe" { LONG_PAUSE } else { 2 * SCHEDULER_PAUSE },
        has_recovered,
    );
    stage.wait_for_quiet(SCHEDULER_PAUSE, || false);
    let went_well = is_drained && has_recovered();
    let after = stage.pods();
    let is_gone =
        |pod: &&Value| after.iter().all(|other| other["metadata"]["uid"] != pod["metadata"]["uid"]);
    let was_elsewhere = |pod: &Value| drained.iter().all(|node| pod["spec"]["nodeName"] != *node);
    let has_preempted =
        before.iter().filter(is_gone).any(|pod| is_running(pod) && was_elsewhere(pod));
    if verdict == "unsure" {
        stage.keep_evidence("drain", &question, &format!("is unsure: {}", answer["reasons"]));
    } else if went_well != (verdict == "safe") {
        stage.keep_evidence("drain", &question, &format!("was wrongly called {verdict}"));
    }
    stage.clear();
    Outcome { verdict, went_well, has_preempted, had_unready }
}

/// Whether kubectl succeeds. It is given up on when nothing happens for a `pause`.
fn drain(stage: &Stage, pause: Duration) -> bool {
    let mut command = stage.plane.command(tools::path("kubectl"));
    command.args(["drain", "--ignore-daemonsets", "--force"]).args(&stage.case.drained);
    let mut kubectl = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let first = format!("/api/v1/nodes/{}", stage.case.drained[0]);
    eventually("kubectl has begun", || {
        stage.plane.api.get(&first)["spec"]["unschedulable"] == true
    });
    stage.wait_for_quiet(pause, || kubectl.try_wait().unwrap().is_some());
    kubectl.kill().unwrap();
    kubectl.wait().unwrap().success()
}
