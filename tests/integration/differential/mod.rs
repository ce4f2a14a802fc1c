//! Plimsoll against the real scheduler, at the boundary: the most replicas that it says fit, and one more.
//!
//! `PLIMSOLL_CASES` and `PLIMSOLL_SEED` choose the cases. One that disagrees is written to `target/differential/`.

mod drains;
mod generate;
mod recorded;
mod resets;
mod rollouts;
mod setup;
mod storage;
mod surroundings;
mod targets;
mod trial;

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use self::generate::Case;
use self::trial::{Agreement, Trial};
use crate::harness::ControlPlane;
use crate::harness::control_plane::ADMISSION_PLUGINS;

const MOST_REPLICAS: usize = 12;

/// The features that give a denial of their own, each with words of that denial.
const OWN_DENIALS: [(&str, &str); 4] = [
    ("attached-volumes", "volumes of disk.example.com"),
    ("single-pod-claim", "ReadWriteOncePod"),
    ("shared-disk", "ReadWriteOnce disk"),
    ("daemon-surge", "runs beside it"),
];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| {
        value.parse().unwrap_or_else(|_| panic!("{name} must be a number"))
    })
}

#[test]
fn random_cases_agree_with_the_scheduler() {
    let (first, cases) = (setting("PLIMSOLL_SEED", 1), setting("PLIMSOLL_CASES", 40));
    let (next, outcomes) = (AtomicU64::new(first), Mutex::new(Vec::new()));
    let denials = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for _ in 0..if cases > 100 { 3 } else { 1 } {
            scope.spawn(|| {
                let plane = ControlPlane::start_with(ADMISSION_PLUGINS);
                let _server = plane.serve("--mode=warn --no-events");
                for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
                    .take_while(|seed| *seed < first + cases)
                {
                    let case = Case::new(seed);
                    let is_unprovable = case.depends_on_order() || case.depends_on_the_unknown();
                    let (agreement, findings) = Trial::new(&plane, seed, case).run();
                    denials.lock().extend((agreement == Agreement::Denied).then_some(findings));
                    outcomes.lock().push((agreement, is_unprovable));
                }
            });
        }
    });

    let outcomes = outcomes.into_inner();
    let count =
        |wanted: Agreement| outcomes.iter().filter(|(agreement, _)| *agreement == wanted).count();
    let [wrong, denied, warned, missed, fitting] = [
        Agreement::FalseDenial,
        Agreement::Denied,
        Agreement::Warned,
        Agreement::Missed,
        Agreement::AllFit,
    ]
    .map(count);
    let avoidable =
        outcomes.iter().filter(|outcome| **outcome == (Agreement::Missed, true)).count();
    let missed = missed - avoidable;
    println!("{cases} cases: {wrong} false denials, {fitting} with no shortfall");
    println!("shortfalls: {denied} denied, {warned} warned about, {missed} missed");
    println!(
        "{avoidable} more were not caught in cases where the order of events, or a plugin, decides"
    );
    for (feature, words) in OWN_DENIALS {
        let drawn = denials.lock().iter().filter(|findings| findings.contains(words)).count();
        println!("{drawn} denials are for {feature}");
    }
    assert_eq!(wrong, 0, "false denials");
    assert!(missed * 100 <= denied + warned + missed, "more than 1% of the shortfalls were missed");
}

#[test]
fn each_denial_about_volumes_and_surges_is_drawn_and_holds() {
    let plane = ControlPlane::start_with(ADMISSION_PLUGINS);
    let _server = plane.serve("--mode=warn --no-events");
    for (feature, words) in OWN_DENIALS {
        let mut seeds = (1000..).filter(|seed| Case::new(*seed).has(feature)).take(20);
        let is_drawn = seeds.any(|seed| {
            let (agreement, findings) = Trial::new(&plane, seed, Case::new(seed)).run();
            assert_ne!(agreement, Agreement::FalseDenial, "case {seed}");
            agreement == Agreement::Denied && findings.contains(words)
        });
        assert!(is_drawn, "{feature}");
    }
}
