//! What the cluster shows already of pods like the new ones.

use serde_json::{Value, json};

use super::{claimed, on};
use crate::scene::objects::*;

const WAITS: [&str; 1] = ["warn fit-will-wait"];

fn created(object: Value, year: u32) -> Value {
    object.with(json!({"metadata": {"creationTimestamp": format!("{year}-01-01T00:00:00Z")}}))
}

fn class() -> Value {
    global("storage.k8s.io/v1", "StorageClass", "local").with(json!({"provisioner": DRIVER}))
}

fn unbound(name: &str, year: u32) -> Value {
    let annotations = json!({"volume.kubernetes.io/storage-provisioner": DRIVER});
    let claim = object("v1", "PersistentVolumeClaim", name)
        .with(json!({"metadata": {"annotations": annotations}, "spec": claim_spec()}));
    created(claim, year)
}

fn bound(name: &str, year: u32) -> Value {
    unbound(name, year).with(json!({"spec": {"volumeName": name}}))
}

#[test]
fn a_claim_that_is_new_or_waits_for_its_first_pod_is_no_warning_sign() {
    let app = workload("Deployment", "app", 1).mounting(&["data"]);
    let codes = |claim: Value| on(2).with([class(), claim]).codes(&app);
    assert_eq!(codes(unbound("data", 2020)), WAITS);
    assert_eq!(codes(unbound("data", 2100)), [""; 0]);
    assert_eq!(
        codes(unbound("data", 2020).with(json!({"metadata": {"annotations": null}}))),
        [""; 0]
    );
}

#[test]
fn a_class_is_a_warning_sign_until_it_has_served_a_younger_claim() {
    let set = claimed(workload("StatefulSet", "app", 1), &json!({"storageClassName": "local"}));
    for (behaviour, claims, is_warned) in [
        ("it has never served one", vec![unbound("a", 2020)], true),
        ("one odd claim", vec![bound("x", 2019), unbound("a", 2020)], false),
        (
            "two since the last",
            vec![bound("x", 2019), unbound("a", 2020), unbound("b", 2020)],
            true,
        ),
        (
            "a younger one is bound",
            vec![unbound("a", 2020), unbound("b", 2020), bound("x", 2021)],
            false,
        ),
        ("it was bound in the end", vec![unbound("a", 2020), bound("a", 2020)], false),
    ] {
        let codes = on(2).with([class()]).with(claims).codes(&set);
        assert_eq!(codes == WAITS, is_warned, "{behaviour}: {codes:?}");
    }
}

#[test]
fn a_scheduler_is_silent_only_if_it_has_answered_no_younger_pod() {
    let app = workload("Deployment", "app", 1);
    let queued = |year| created(pod("queued", 1, "0").with_pod(json!({"nodeName": null})), year);
    let placed = |year| created(pod("placed", 1, "0"), year);
    assert_eq!(on(2).with([placed(2019), queued(2020)]).codes(&app), WAITS);
    assert_eq!(on(2).with([queued(2020), placed(2021)]).codes(&app), [""; 0]);
    assert_eq!(on(2).with([queued(2100)]).codes(&app), [""; 0]);

    let volcano = json!({"schedulerName": "volcano"});
    let scene = on(2).with([queued(2020).with_pod(volcano.clone()), placed(2021)]);
    assert_eq!(scene.codes(&app), [""; 0]);
    assert_eq!(scene.codes(&app.with_pod(volcano)), ["info fit-not-judged", WAITS[0]]);
}

#[test]
fn a_refused_sysctl_is_a_warning_sign_on_the_nodes_that_refused_it() {
    let tuned = json!({"securityContext": {"sysctls": [{"name": "net.core.somaxconn"}]}});
    let status = json!({"status": {"phase": "Failed", "reason": "SysctlForbidden"}});
    let scene =
        || on(2).with([pod("refused", 1, "8Gi").with_pod(tuned.clone()).with(status.clone())]);
    let app = workload("StatefulSet", "app", 1).with_pod(tuned.clone());
    assert_eq!(scene().codes(&app), WAITS);
    assert_eq!(
        scene().codes(&app.clone().with_pod(json!({"nodeSelector": {HOSTNAME: "node-2"}}))),
        [""; 0]
    );
    let since_allowed = scene().with(pods_of(&app, &[1]));
    assert_eq!(since_allowed.update(&app, &app.clone().requesting("cpu", "1")).findings, []);
}
