//! Whole rollouts under the real controllers and scheduler, beside what Plimsoll said of them.
//!
//! The webhook injects for real, and only warns of what fit would deny, so that each rollout can be
//! watched. A case for which a fix is printed is then built again, and rolled out with that fix.

mod fixes;
mod generate;
mod trial;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use serde_json::{Value, json};

use self::generate::Case;
use self::trial::Trial;
use super::setting;
use crate::harness::{ControlPlane, REPO};

/// Most of a case is waiting, so several share one control plane.
const AT_ONCE: u64 = 16;

const FALSE_DENIAL: &str = "finished, denied";
const FALSE_WARNING: &str = "finished, warned";
const MISSED: &str = "hung, quiet";
const FAILED_FIX: &str = "hung with its fix";
const GOOD_FIX: &str = "finished with its fix";

/// What a report of `check` says of this rollout: `denied`, `warned` or `quiet`.
pub(super) fn verdict(report: &Value) -> &'static str {
    let results = report["results"].as_array().unwrap().iter();
    let findings = results.flat_map(|result| result["findings"].as_array().unwrap());
    let is_about_later = |code: &str| {
        ["fit-no-spare-node", "fit-next-rollout"].contains(&code) || !code.starts_with("fit-")
    };
    let severities: Vec<_> = findings
        .filter(|one| !is_about_later(one["code"].as_str().unwrap()))
        .map(|one| &one["severity"])
        .collect();
    [("deny", "denied"), ("warn", "warned")]
        .into_iter()
        .find(|(severity, _)| severities.iter().any(|own| own == severity))
        .map_or("quiet", |(_, verdict)| verdict)
}

/// What happened, in the words of the tally.
fn run(plane: &ControlPlane, seed: u64) -> Vec<String> {
    let trial = Trial::start(plane, Case::new(seed, format!("case{seed}")));
    let report = trial.check();
    // The webhook judges each manifest alone, and so cannot count on a later one.
    let is_refused =
        trial.apply(&trial.manifests).contains("would deny") && trial.manifests.len() == 1;
    let ending = match trial.update_finishes() {
        true if trial.has_overrun_its_quota() => "overran its quota",
        true => "finished",
        false => "hung",
    };
    let mut events =
        vec![format!("{ending}, {}", if is_refused { "denied" } else { verdict(&report) })];
    if [FALSE_DENIAL, MISSED].contains(&events[0].as_str()) {
        trial.keep_evidence(&events[0]);
    }
    events.extend(
        trial
            .case
            .has("injection")
            .then(|| format!("of those that an injection started, {ending}")),
    );
    trial.clear();
    if !fixes::printed(&report).is_empty() {
        events.extend(with_a_fix(plane, seed).map(String::from));
    }
    events
}

/// `None` if the pods have landed otherwise this time, and no fix is printed.
fn with_a_fix(plane: &ControlPlane, seed: u64) -> Option<&'static str> {
    let mut trial = Trial::start(plane, Case::new(seed, format!("case{seed}-fixed")));
    let fixes = fixes::printed(&trial.check());
    // A fix is for one workload, and says nothing of the next one's end state.
    let is_for_all = |fix: &String| trial.manifests.len() == 1 || fix.contains(" in each of ");
    let fixes: Vec<_> = fixes.into_iter().filter(|(_, fix)| is_for_all(fix)).collect();
    let event = (!fixes.is_empty()).then(|| {
        let (workload, fix) = trial.case.pick(&fixes);
        trial.follow(&workload, &fix);
        trial.manifests.iter().for_each(|manifest| trial.put(manifest));
        if trial.update_finishes() {
            return GOOD_FIX;
        }
        trial.keep_evidence(&format!("it hung with {fix}"));
        FAILED_FIX
    });
    trial.clear();
    event
}

#[test]
fn random_rollouts_agree_with_the_controllers() {
    let (first, cases) = (setting("PLIMSOLL_SEED", 1), setting("PLIMSOLL_CASES", 12));
    let plane = ControlPlane::start();
    let policy = |name| std::fs::read_to_string(format!("{REPO}/policies/{name}.yaml")).unwrap();
    plane.write(
        "policies.yaml",
        format!(
            "{}\n---\n{}",
            policy("spread"),
            policy("fit").replace("mode: enforce", "mode: warn")
        ),
    );
    let _server = plane.serve("--mode=enforce --policies=policies.yaml --no-events");
    // Each pod and ReplicaSet would cost two reviews, in which nothing is judged.
    let rules = json!([{"operations": ["UPDATE"], "apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments", "statefulsets", "daemonsets"]}]);
    for kind in ["mutating", "validating"] {
        let path =
            format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations/test");
        let mut configuration = plane.api.get(&path);
        configuration["webhooks"][0]["rules"] = rules.clone();
        plane.api.json("PUT", &path, &configuration);
    }

    let (next, tally) = (AtomicU64::new(first), Mutex::new(BTreeMap::<String, u64>::new()));
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE.min(cases / 3).max(1) {
            scope.spawn(|| {
                let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for seed in seeds.take_while(|seed| *seed < first + cases) {
                    run(&plane, seed)
                        .into_iter()
                        .for_each(|event| *tally.lock().entry(event).or_default() += 1);
                }
            });
        }
    });

    let tally = tally.into_inner();
    println!("{cases} rollouts: {tally:#?}");
    let count = |start: &str| {
        tally
            .iter()
            .filter(|(event, _)| event.starts_with(start))
            .map(|(_, cases)| cases)
            .sum::<u64>()
    };
    assert_eq!(count(FALSE_DENIAL), 0, "rollouts that finished were denied");
    assert!(
        count(GOOD_FIX) > 0 && count(FAILED_FIX) * 100 <= count(GOOD_FIX),
        "fixes did not finish"
    );
    // A few cases say little of the shares.
    if cases >= 300 {
        assert!(count(MISSED) * 100 <= count("hung, ") * 3, "too many hung in silence");
        assert!(count(FALSE_WARNING) * 100 <= count("finished, ") * 5, "too many got a warning");
    }
}
