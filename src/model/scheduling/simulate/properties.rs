//! On random small clusters, no count proves a failure where some order succeeds.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::search::{self, Search};
use super::{Action, Disruption, Gatherer, Verdict};
use crate::scene::objects::{
    HOSTNAME, REQUIRED, With, ZONE, budget, node, pods_of, spread_on, term, workload,
};
use crate::scene::{Scene, seeded};

/// A workload's rule, its request in Gi, its budget and its pods' nodes.
type App = (u8, u8, u8, Vec<usize>);

fn objects(number: usize, (rule, gibibytes, allowance, nodes): &App) -> Vec<Value> {
    let (name, key) = (&format!("app-{number}"), if rule % 2 == 0 { HOSTNAME } else { ZONE });
    let spread =
        |app, patch| json!({"topologySpreadConstraints": [spread_on(app, key).with(patch)]});
    let patch = match rule / 2 {
        0 => json!({"affinity": {"podAntiAffinity": {REQUIRED: [term(name, key)]}}}),
        1 => json!({"affinity": {"podAntiAffinity": {REQUIRED: [term("app-0", key)]}}}),
        2 => json!({"affinity": {"podAffinity": {REQUIRED: [term("app-0", key)]}}}),
        3 => spread(name, json!({})),
        4 => spread(name, json!({"maxSkew": 2})),
        5 => spread(name, json!({"nodeTaintsPolicy": "Honor", "minDomains": 2})),
        6 => spread(
            name,
            json!({"labelSelector": {"matchLabels": null, "matchExpressions": [{"key": "app", "operator": "Exists"}]}}),
        ),
        7 => json!({"nodeSelector": {ZONE: "a"}}),
        _ => json!({}),
    };
    let app = workload("StatefulSet", name, nodes.len().try_into().unwrap())
        .requesting("memory", &format!("{gibibytes}Gi"))
        .with_pod(patch);
    let budget = (*allowance > 0).then(|| budget(name, name, json!({"maxUnavailable": allowance})));
    pods_of(&app, nodes).into_iter().chain(budget).chain([app]).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_failure_that_is_proven_has_no_good_order(
        apps in prop::collection::vec((0..18_u8, 0..3_u8, 0..3_u8, prop::collection::vec(1..=5_usize, 1..=4)), 1..=3),
        closed in 1..=2_usize,
        is_lost: bool,
    ) {
        let apps = apps.iter().enumerate().flat_map(|(number, app)| objects(number, app));
        let scene = Scene::new((1..=5).map(node).chain(apps));
        let action = if is_lost { Action::Lose } else { Action::Drain };
        let view = scene.view();
        let scenario = Gatherer::new(&view, false, |_, _| Vec::new()).disruption(&Disruption { action, nodes: (0..closed).collect(), is_lost_zone: false });
        let has_good_order = matches!(search::find(&scenario, 5_000_000, |ending| ending.stuck == 0), Search::Found(_));
        prop_assert!(!(has_good_order && scenario.answer().verdict == Verdict::Fails));
        // The played orders may hide a count that is wrong, so each is asked alone too.
        let best_case = super::proof::BestCase::new(&scenario, &[]);
        let is_proven = (0..scenario.displaced).any(|pod| best_case.strands(pod) || best_case.overflows_around(pod));
        prop_assert!(!(has_good_order && (is_proven || best_case.overflows_cluster())));
    }
}
