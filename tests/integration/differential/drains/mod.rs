//! `plimsoll what-if drain` against the real `kubectl drain`, with the controllers and the scheduler behind it.
//!
//! `PLIMSOLL_CASES` and `PLIMSOLL_SEED` choose the cases. One that disagrees is written to `target/differential/`.

mod generate;
mod trial;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use serde_json::json;

use self::generate::Case;
use self::trial::{Outcome, Trial};
use super::setting;
use crate::harness::ControlPlane;
use crate::harness::objects::{With, global};

#[test]
fn random_drains_agree_with_kubectl() {
    let (first, cases) = (setting("PLIMSOLL_SEED", 1), setting("PLIMSOLL_CASES", 10));
    let (next, outcomes) = (AtomicU64::new(first), Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for _ in 0..if cases > 20 { 4 } else { 1 } {
            scope.spawn(|| {
                let plane = ControlPlane::for_drains();
                for (name, value) in [("low", -10), ("high", 1000)] {
                    plane.api.create(
                        &global("scheduling.k8s.io/v1", "PriorityClass", name)
                            .with(json!({"value": value})),
                    );
                }
                let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for seed in seeds.take_while(|seed| *seed < first + cases) {
                    let outcome = Trial { plane: &plane, seed, case: Case::new(seed) }.run();
                    outcomes.lock().push(outcome);
                }
            });
        }
    });
    let outcomes = outcomes.into_inner();
    let mut tally = BTreeMap::<_, usize>::new();
    for Outcome { went_well, verdict, .. } in &outcomes {
        *tally
            .entry((if *went_well { "went well" } else { "went badly" }, verdict))
            .or_default() += 1;
    }
    let count = |test: fn(&Outcome) -> bool| outcomes.iter().filter(|one| test(one)).count();
    println!("{cases} drains: {tally:?}");
    println!(
        "{} preempted pods, and {} had unready ones",
        count(|one| one.has_preempted),
        count(|one| one.had_unready)
    );
    assert_eq!(
        count(|one| one.went_well && one.verdict == "fails"),
        0,
        "drains that went well were called failing"
    );
    let missed = count(|one| !one.went_well && one.verdict == "safe");
    assert_eq!(missed, 0, "drains that went badly were called safe");
    // A few cases say little of the share.
    let most_unsure = if cases < 300 { outcomes.len() / 2 } else { outcomes.len() * 4 / 100 };
    assert!(count(|one| one.verdict == "unsure") <= most_unsure, "too many verdicts were unsure");
}
