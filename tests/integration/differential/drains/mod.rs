//! `plimsoll what-if drain` against the real `kubectl drain`, with the controllers and the scheduler behind it.
//!
//! `PLIMSOLL_CASES` and `PLIMSOLL_SEED` choose the cases. One that disagrees is written to `target/differential/`.

mod generate;
mod node_upgrades;
mod stage;
mod trial;

use std::collections::BTreeMap;

use self::generate::Case;
use self::stage::{Stage, each_case};
use self::trial::Outcome;

#[test]
fn random_drains_agree_with_kubectl() {
    let outcomes =
        each_case(10, |plane, seed| trial::run(Stage { plane, seed, case: Case::new(seed) }));
    let cases = outcomes.len();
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
