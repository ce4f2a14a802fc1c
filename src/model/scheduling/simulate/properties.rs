//! On random small clusters, the simulation and the bound never contradict each other.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::search::{self, Search};
use super::{Action, Disruption, Gatherer, Verdict};
use crate::model::cluster::Member;
use crate::model::cluster::projections::Health;
use crate::model::scheduling::Feasibility;
use crate::model::scheduling::plugins::tests::{batch, pending};
use crate::scene::objects::{
    HOSTNAME, REQUIRED, With, ZONE, attach_limit, budget, disk, mounts, node, object, pods_of,
    spread_on, term, workload,
};
use crate::scene::{Scene, parsed, seeded};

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
        8 => mounts(&[&format!("disk-{}", rule % 2)]),
        9 => json!({"containers": [{"name": "main", "ports": [{"hostPort": 80}]}]}),
        _ => json!({}),
    };
    let mut app = workload("StatefulSet", name, nodes.len().try_into().unwrap()).with_pod(patch);
    if *gibibytes > 0 {
        app = app.requesting("memory", &format!("{gibibytes}Gi"));
    }
    let budget = (*allowance > 0).then(|| budget(name, name, json!({"maxUnavailable": allowance})));
    pods_of(&app, nodes).into_iter().chain(budget).chain([app]).collect()
}

pub(super) fn apps() -> impl Strategy<Value = Vec<App>> {
    let nodes = prop::collection::vec(1..=5_usize, 1..=4);
    prop::collection::vec((0..22_u8, 0..3_u8, 0..3_u8, nodes), 1..=3)
}

/// Five nodes, two disks, and maybe attach limits and a LimitRange that is newer than the pods.
pub(super) fn surroundings() -> impl Strategy<Value = Vec<Value>> {
    let limits = prop::collection::vec(0..3_usize, 0..=5);
    (limits, prop::option::of(1..10_u8)).prop_map(|(limits, default)| {
        let limits = (1..).zip(limits).map(|(n, most)| attach_limit(&format!("node-{n}"), most));
        let range = default.map(|gibibytes| {
            let limit = json!({"type": "Container", "defaultRequest": {"memory": format!("{gibibytes}Gi")}});
            object("v1", "LimitRange", "newer").with(json!({"spec": {"limits": [limit]}}))
        });
        let disks = [disk("disk-0", "ReadWriteOnce"), disk("disk-1", "ReadWriteMany")].concat();
        (1..=5).map(node).chain(limits).chain(range).chain(disks).collect()
    })
}

pub(super) fn all_objects(apps: &[App]) -> Vec<Value> {
    apps.iter().enumerate().flat_map(|(number, app)| objects(number, app)).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_simulation_places_more_than_the_bound(apps in apps(), surroundings in surroundings()) {
        let mut objects = all_objects(&apps);
        let new = parsed(&objects.pop().unwrap());
        objects.retain(|pod| pod["metadata"]["labels"]["app"] != new.meta.name);
        let scene = Scene::new(surroundings).with(objects);
        let batch = batch(&scene, new.pod_sets().next().unwrap());
        let bound = Feasibility::of(&batch).count(i64::MAX).placeable;
        let members: Vec<_> = (0..=bound.min(6))
            .map(|n| Member { name: format!("{}-{n}", new.meta.name).into(), node: None, health: Health::Ready })
            .collect();
        let scenario = Gatherer::new(&batch.view, |_, _| Vec::new()).scale_up(&batch, &members, &[]);
        let search = || search::find(&scenario, 200_000, |ending| !ending.is_stuck());
        prop_assert!(bound > 6 || !matches!(search(), Search::Found(_)), "more than {bound}");
    }

    #[test]
    fn no_drain_is_safe_if_fit_denies_its_pods_on_the_nodes_that_are_left(
        apps in apps(),
        surroundings in surroundings(),
    ) {
        let objects = all_objects(&apps);
        let scene = Scene::new(surroundings.clone()).with(objects.clone());
        let view = scene.view();
        let answer = Gatherer::new(&view, |_, _| Vec::new()).disruption(&Disruption::drain(vec![0])).answer();
        let (evicted, staying): (Vec<_>, Vec<_>) = objects.into_iter().partition(|pod| pod["spec"]["nodeName"] == "node-1");
        for app in staying.iter().filter(|app| app["kind"] == "StatefulSet" && answer.verdict == Verdict::Safe) {
            let (own, others): (Vec<_>, Vec<_>) = evicted.iter().cloned().partition(|pod| pod["metadata"]["labels"]["app"] == app["metadata"]["name"]);
            let cordoned = node(1).with(json!({"spec": {"unschedulable": true}}));
            let left = Scene::new(surroundings.clone()).with([cordoned]).with(staying.clone()).with(others.into_iter().map(pending));
            let app = parsed(app);
            let bound = Feasibility::of(&batch(&left, app.pod_sets().next().unwrap())).count(i64::MAX).placeable;
            prop_assert!(usize::try_from(bound).unwrap() >= own.len(), "{}", app.meta.name);
        }
    }

    #[test]
    fn a_failure_that_is_proven_has_no_good_order(
        apps in apps(),
        surroundings in surroundings(),
        closed in 1..=2_usize,
        is_lost: bool,
    ) {
        let scene = Scene::new(surroundings).with(all_objects(&apps));
        let action = if is_lost { Action::Lose } else { Action::Drain };
        let view = scene.view();
        let scenario = Gatherer::new(&view, |_, _| Vec::new()).disruption(&Disruption::of(action, (0..closed).collect()));
        let has_good_order = matches!(search::find(&scenario, 5_000_000, |ending| !ending.is_stuck()), Search::Found(_));
        prop_assert!(!(has_good_order && scenario.answer().verdict == Verdict::Fails));
        // The played orders may hide a count that is wrong, so each is asked alone too.
        let best_case = super::proof::BestCase::new(&scenario, &[]);
        let is_proven = (0..scenario.displaced).any(|pod| best_case.strands(pod) || best_case.overflows_around(pod));
        prop_assert!(!(has_good_order && (is_proven || best_case.overflows_cluster())));
    }
}
