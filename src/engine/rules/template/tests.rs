//! The templates that are left as they run, or as an operator wrote them.

use serde_json::{Value, json};

use crate::scene::Scene;
use crate::scene::objects::{With, object, pods_of, revision, service, workload};

fn scraped() -> Scene {
    Scene::new([service("app", "app", "/metrics")])
}

fn template(workload: &Value) -> &Value {
    &workload["spec"]["template"]
}

fn unowned(object: Value) -> Value {
    object.with(json!({"metadata": {"ownerReferences": null}}))
}

fn with_image(workload: &Value, image: &str) -> Value {
    let mut workload = workload.clone();
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
    workload
}

#[test]
fn a_rollback_gets_the_additions_of_the_revision_that_still_runs() {
    let manifest = workload("Deployment", "app", 1).spread("even-zones");
    let earlier = Scene::new([service("app", "app", "/old")]).mutated(None, &manifest);
    for running in [manifest.clone(), earlier] {
        let stored = scraped().mutated(Some(&running), &with_image(&running, "app:2"));
        let scene = scraped().with(revision(&running, "a", &[1]));
        // As `rollout undo`, Helm and `kubectl replace` send it.
        for sent in [&running, &with_image(&stored, "app:1"), &manifest] {
            assert_eq!(template(&scene.mutated(Some(&stored), sent)), template(&running));
        }
        let forward = with_image(&manifest, "app:3");
        assert_eq!(scene.mutated(Some(&stored), &forward), scraped().mutated(None, &forward));
    }
}

#[test]
fn taking_the_label_back_returns_to_the_revision_that_still_runs() {
    let running = workload("Deployment", "app", 1);
    let scene = scraped().with(revision(&running, "a", &[1])).asked_by("someone");
    let stored = scene.mutated(Some(&running), &running.clone().spread("ha"));
    assert_ne!(template(&stored), template(&running));
    assert_eq!(scene.mutated(Some(&stored), &running), running);
    assert_eq!(
        scene.mutated(Some(&stored), &running.spread("ha")),
        stored,
        "a replace undoes nothing"
    );
}

#[test]
fn a_restored_replica_set_and_its_deployment_stay_as_they_were() {
    let manifest = workload("Deployment", "app", 1).spread("ha");
    for backup in [manifest.clone(), Scene::new([]).mutated(None, &manifest)] {
        let set = unowned(revision(&backup, "a", &[]).remove(0));
        assert_eq!(scraped().mutated(None, &set), set);
        assert_eq!(scraped().with([set]).mutated(None, &backup), backup);
    }
}

#[test]
fn a_create_is_injected_although_the_pods_of_its_deleted_namesake_still_run() {
    let manifest = workload("Deployment", "app", 1).spread("ha");
    let scene = scraped().with(revision(&manifest, "a", &[1]));
    assert_eq!(scene.mutated(None, &manifest), scraped().mutated(None, &manifest));
}

#[test]
fn a_create_over_orphans_of_an_unknown_revision_is_injected_only_if_they_were() {
    let manifest = workload("StatefulSet", "app", 1).spread("ha");
    for running in [manifest.clone(), scraped().mutated(None, &manifest)] {
        let scene = scraped().with(pods_of(&running, &[1]).into_iter().map(unowned));
        assert_eq!(scene.mutated(None, &manifest), running);
    }
}

#[test]
fn an_operators_template_gets_only_the_spread_that_its_label_asks_for() {
    let owned =
        workload("StatefulSet", "app", 1).owned_by(&object("example.com/v1", "Database", "a"));
    assert_eq!(scraped().codes(&owned), ["info fit-not-judged"]);
    assert_eq!(
        scraped().codes(&owned.clone().spread("ha"))[..2],
        ["info spread-injected", "info fit-not-judged"]
    );
    let for_all = json!({"antiAffinity": [{"topologyKey": "a"}]});
    assert_eq!(scraped().under("SpreadPolicy", &for_all).mutated(None, &owned), owned);

    let orphaned = unowned(owned.clone());
    let scene = scraped().under("SpreadPolicy", &for_all);
    assert_eq!(
        scene.mutated(Some(&owned), &orphaned),
        orphaned,
        "losing its owner restarts nothing"
    );
}

#[test]
fn an_operator_that_would_loop_gets_nothing() {
    let labelled = workload("StatefulSet", "app", 1).spread("ha");
    let by_label = labelled.clone().with(json!({"metadata": {"labels": {"application": "spilo"}}}));
    let by_owner = labelled.clone().owned_by(&object("acid.zalan.do/v1", "postgresql", "a"));
    for set in [by_label, by_owner] {
        assert_eq!(scraped().codes(&set), ["warn spread-not-applied", "info fit-not-judged"]);
    }
    let by_user = scraped().asked_by("system:serviceaccount:db:postgres-operator");
    assert_eq!(by_user.mutated(None, &labelled), labelled);
}

#[test]
fn only_plimsolls_user_may_change_the_copied_annotations_and_nothing_else() {
    let manifest = workload("Deployment", "app", 1).spread("ha");
    let policies = [
        ("ScrapePolicy", json!({"sync": "Templates"})),
        ("SpreadPolicy", json!({"value": "ha", "antiAffinity": [{"topologyKey": "a"}]})),
    ];
    let scene = |user| scraped().under_all(&policies).live().asked_by(user);
    let stored = Scene::new([]).under_all(&policies).mutated(None, &manifest);
    let synced = scene("anyone").mutated(None, &manifest);
    assert_ne!(synced, stored);
    assert_eq!(scene("plimsoll").mutated(Some(&stored), &synced), synced);
    assert_eq!(scene("anyone").mutated(Some(&stored), &synced), stored);
    assert_eq!(scene("plimsoll").mutated(Some(&stored), &manifest), stored);
}

#[test]
fn a_label_on_the_template_is_honoured_and_restarts_nothing_by_itself() {
    let scene = Scene::new([]);
    let labels = json!({"metadata": {"labels": {"plimsoll.dev/spread": "one-per-node"}}});
    let manifest = workload("StatefulSet", "app", 1).with(json!({"spec": {"template": labels}}));
    let has_term = |workload: &Value| template(workload)["spec"]["affinity"].is_object();
    assert!(has_term(&scene.mutated(None, &manifest)));
    assert!(!has_term(&scene.mutated(None, &manifest.clone().spread("even-zones"))));

    // It was stored without an injection.
    let scaled = manifest.clone().with(json!({"spec": {"replicas": 2}}));
    assert_eq!(scene.mutated(Some(&manifest), &scaled), scaled);
    assert_eq!(scene.mutated(Some(&manifest.clone().spread("one-per-node")), &manifest), manifest);
    assert!(has_term(&scene.mutated(Some(&manifest), &with_image(&manifest, "app:2"))));
}
