//! What injection is expected to add.

use serde_json::{Value, json};

use super::on;
use crate::scene::Scene;
use crate::scene::objects::{With, object, pods_of, workload};

fn app(name: &str, replicas: u32) -> Value {
    workload("StatefulSet", name, replicas).requesting("memory", "1Gi")
}

/// The workload, and its one pod with a proxy of 1Gi.
fn injected(workload: Value) -> [Value; 2] {
    let mut pod = pods_of(&workload, &[1]).remove(0);
    let proxy = json!({"name": "proxy", "resources": {"requests": {"memory": "1Gi"}}});
    pod["spec"]["containers"].as_array_mut().unwrap().push(proxy);
    [workload, pod]
}

fn plain(name: &str) -> Vec<Value> {
    [vec![app(name, 1)], pods_of(&app(name, 1), &[1])].concat()
}

fn switched(workload: Value, value: &str) -> Value {
    workload.with(
        json!({"spec": {"template": {"metadata": {"annotations": {"linkerd.io/inject": value}}}}}),
    )
}

fn is_warned(scene: &Scene, workload: &Value) -> bool {
    scene.codes(workload).contains(&"warn fit-sidecars".into())
}

#[test]
fn a_scale_up_reckons_with_the_sidecars_of_its_own_pods() {
    let scene = on(1).with(injected(app("app", 1)));
    let scaled = |replicas| scene.update(&app("app", 1), &app("app", replicas));
    assert_eq!(scaled(4).findings, []);
    assert_eq!(
        scaled(5).warnings(),
        [
            "StatefulSet default/app needs 5 replicas; only 4 can be placed with the sidecars that its pods \
          get (about 1Gi memory a pod). Cause: 1 node has room for 3 replicas"
        ]
    );
    let denial = scaled(9).denial().unwrap();
    assert!(
        denial.contains("only 7 can be placed") && denial.contains("pass: 4 replicas;"),
        "{denial}"
    );
}

#[test]
fn sidecars_count_against_a_quota_where_nodes_can_be_added() {
    let elastic =
        || on(1).with(injected(app("app", 1))).under("FitPolicy", &json!({"growth": "Elastic"}));
    assert_eq!(elastic().update(&app("app", 1), &app("app", 5)).findings, []);
    let quota =
        object("v1", "ResourceQuota", "q").with(json!({"spec": {"hard": {"memory": "3Gi"}}}));
    let warnings = elastic().with([quota]).update(&app("app", 1), &app("app", 2)).warnings();
    assert!(warnings[0].contains("only 1 can be created with the sidecars"), "{warnings:?}");
}

#[test]
fn a_new_workload_is_taken_to_be_like_most_of_its_namespace() {
    let meshed = || on(1).with(injected(app("a", 1)));
    let new = app("app", 4);
    assert!(is_warned(&meshed(), &new));
    assert!(is_warned(&meshed().with(plain("b")), &new));
    assert!(!is_warned(&meshed().with(plain("b")).with(plain("c")), &new));
    assert!(!is_warned(&meshed(), &switched(new.clone(), "disabled")));
    assert!(!is_warned(&meshed(), &new.clone().with_pod(json!({"hostNetwork": true}))));

    let on_request =
        on(1).with(injected(switched(app("a", 1), "enabled"))).with(plain("b")).with(plain("c"));
    assert!(!is_warned(&on_request, &new));
    assert!(is_warned(&on_request, &switched(new.clone(), "enabled")));

    let dapr =
        json!({"spec": {"template": {"metadata": {"annotations": {"dapr.io/enabled": "true"}}}}});
    assert!(!is_warned(&on(1).with(injected(app("a", 1).with(dapr))), &new));
}

#[test]
fn its_own_pods_count_for_more_than_its_neighbours() {
    let scene = on(1).with(injected(app("a", 1))).with(plain("app"));
    assert_eq!(scene.update(&app("app", 1), &app("app", 6)).findings, []);
}
