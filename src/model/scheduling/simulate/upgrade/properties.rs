//! On random small clusters, no proof contradicts an upgrade that was played to a good end.

use std::rc::Rc;

use proptest::prelude::*;

use super::{Method, Upgrade, Variant};
use crate::model::scheduling::simulate::Gatherer;
use crate::model::scheduling::simulate::ending::Ending;
use crate::model::scheduling::simulate::proof::Proof;
use crate::model::scheduling::simulate::properties::{all_objects, apps, surroundings};
use crate::model::scheduling::simulate::simulation::Place;
use crate::scene::{Scene, seeded};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_upgrade_that_can_finish_has_no_proof_that_it_fails(
        apps in apps(),
        surroundings in surroundings(),
        method in prop::sample::select([Method::of_providers(), &[Method::default()]].concat()),
        nodes in prop::sample::subsequence(vec![0, 1, 2, 3, 4], 2..=3),
    ) {
        let scene = Scene::new(surroundings).with(all_objects(&apps));
        let view = scene.view();
        let upgrade = Upgrade {
            gatherer: &Gatherer::new(&view, |_, _| Vec::new()),
            nodes: &nodes,
            method,
            edits: Vec::new(),
            is_temporary: &|_| false,
            on_drain: Rc::new(|_, _| {}),
        };
        let variant = Variant { upgrade, more_nodes: Vec::new(), changes: Vec::new() };
        let scenario = variant.staged(|gatherer, disruption, _| gatherer.disruption(disruption));
        let good = scenario.played().take(8).find(|ending| !ending.is_stuck());
        if let Some(good) = good {
            // Every pod is made a suspect, so that each proof is tried.
            let (places, stuck) = (vec![Place::Pending; good.places.len()], (0..scenario.displaced).collect());
            let proof = scenario.prove_failure(&Ending { places, stuck, ..good.clone() }, &[good]);
            prop_assert!(!matches!(proof, Proof::Stuck(_)));
        }
    }
}
