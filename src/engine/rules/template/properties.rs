//! What holds for every patch.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::additions::REQUIRED;
use crate::scene::objects::{With, annotated_service, node, term, workload};
use crate::scene::{Scene, seeded};

fn manifests() -> impl Strategy<Value = Value> {
    let one_of = |choices: Vec<Value>| proptest::sample::select(choices);
    let host = "kubernetes.io/hostname";
    let constraint = |when: &str| {
        term("app", "topology.kubernetes.io/zone")
            .with(json!({"maxSkew": 2, "whenUnsatisfiable": when, "future": 1}))
    };
    let affinity = one_of(vec![
        Value::Null,
        json!({}),
        json!({"podAntiAffinity": {}, "futureAffinity": [1]}),
        json!({"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term("app", host)}]}}),
        json!({"podAntiAffinity": {REQUIRED: [term("other", host).with(json!({"future": true}))]}}),
        json!({"podAntiAffinity": {REQUIRED: [term("app", host)]}}),
    ]);
    let spread = one_of(vec![
        Value::Null,
        json!([constraint("ScheduleAnyway")]),
        json!([constraint("DoNotSchedule")]),
    ]);
    let annotations = one_of(vec![
        Value::Null,
        json!({"a/b~c": "x"}),
        json!({"prometheus.io.port": "1"}),
        json!({"prometheus.io/scrape": "false"}),
    ]);
    let kind = proptest::sample::select(vec!["Deployment", "StatefulSet", "DaemonSet", "CronJob"]);
    (kind, labels(), affinity, spread, annotations).prop_map(|(kind, label, affinity, spread, annotations)| {
        let mut manifest = workload(kind, "app", 2)
            .with(json!({"metadata": {"labels": {"plimsoll.dev/spread": label}}, "future": {"x": 1.5}}));
        let pod = json!({"affinity": affinity, "topologySpreadConstraints": spread, "futureField": ["kept"]});
        json_patch::merge(template(&mut manifest), &json!({"metadata": {"annotations": annotations}, "spec": pod}));
        manifest
    })
}

fn labels() -> impl Strategy<Value = Option<&'static str>> {
    proptest::option::of(proptest::sample::select(vec![
        "one-per-node",
        "one-per-zone",
        "even-nodes",
        "even-zones",
        "ha",
    ]))
}

fn template(object: &mut Value) -> &mut Value {
    let pointer = if object["kind"] == "CronJob" {
        "/spec/jobTemplate/spec/template"
    } else {
        "/spec/template"
    };
    object.pointer_mut(pointer).unwrap()
}

fn scenes() -> impl Strategy<Value = Vec<Value>> {
    let services = ["/a", "/b"].map(|path| {
        annotated_service(
            "app",
            "app",
            &json!({"prometheus.io/scrape": "true", "prometheus.io/path": path}),
        )
    });
    proptest::sample::subsequence(services.to_vec(), 0..=1)
}

/// Whether all of `part` is in `whole`, with list items where they were.
fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(key, value)| contains(&whole[key], value))
        }
        (Value::Array(all), Value::Array(items)) => all.starts_with(items),
        _ => whole == part,
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_patch_applies_keeps_what_the_user_wrote_and_is_idempotent(manifest in manifests(), services in scenes()) {
        let scene = Scene::new(services);
        let stored = scene.mutated(None, &manifest);
        prop_assert!(contains(&stored, &manifest));
        prop_assert_eq!(scene.mutated(None, &stored), stored);
    }

    #[test]
    fn sending_the_same_again_keeps_the_template_whatever_has_changed(manifest in manifests(), then in scenes(), now in scenes(), has_policies: bool) {
        let stored = Scene::new(then).mutated(None, &manifest);
        let scene = if has_policies { Scene::new(now) } else { Scene::new(now).under("FitPolicy", &json!({})) };
        for sent in [&manifest, &stored] {
            prop_assert_eq!(&scene.mutated(Some(&stored), sent), &stored);
        }
    }

    #[test]
    fn a_rollout_ends_where_a_new_workload_would_start(manifest in manifests(), label in labels(), then in scenes(), now in scenes()) {
        let (stored, scene) = (Scene::new(then).mutated(None, &manifest), Scene::new(now));
        let edited = |object: &Value| {
            let mut object = object.clone().with(json!({"metadata": {"labels": {"plimsoll.dev/spread": label}}}));
            template(&mut object)["spec"]["containers"][0]["image"] = "app:2".into();
            object
        };
        let expected = scene.mutated(None, &edited(&manifest));
        for sent in [edited(&manifest), edited(&stored)] {
            let once = scene.mutated(Some(&stored), &sent);
            prop_assert_eq!(&once, &expected);
            prop_assert_eq!(&scene.mutated(Some(&stored), &once), &once);
        }
    }
}

#[test]
fn a_value_that_the_user_has_since_written_too_is_theirs() {
    let with_port = |port: &str| {
        Scene::new([annotated_service(
            "app",
            "app",
            &json!({"prometheus.io/scrape": "true", "prometheus.io/port": port}),
        )])
    };
    let stored = with_port("1").mutated(None, &workload("Deployment", "app", 1));
    let manifest = workload("Deployment", "app", 1).with(
        json!({"spec": {"template": {"metadata": {"annotations": {"prometheus.io/port": "1"}}}}}),
    );
    let applied = json!({"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": manifest.to_string()}}});
    let mut result =
        with_port("2").mutated(Some(&stored), &stored.clone().with(applied).requesting("cpu", "1"));
    assert_eq!(template(&mut result)["metadata"]["annotations"]["prometheus.io/port"], "1");
}

#[test]
fn a_second_call_does_not_take_our_term_for_an_applied_one() {
    let fields = json!({"f:affinity": {"f:podAntiAffinity": {format!("f:{REQUIRED}"): {}}}});
    let fields = json!({"f:spec": {"f:template": {"f:spec": fields}}});
    let applier = json!({"manager": "gitops", "operation": "Apply", "fieldsV1": fields});
    let manifest = workload("StatefulSet", "app", 2)
        .spread("one-per-node")
        .with_pod(json!({"affinity": {"podAntiAffinity": {REQUIRED: []}}}))
        .with(json!({"metadata": {"managedFields": [applier]}}));
    let scene = Scene::new([]);
    let once = scene.mutated(None, &manifest);
    assert_ne!(once, manifest);
    assert_eq!(scene.mutated(None, &once), once);
}

#[test]
fn an_edit_to_an_injected_constraint_is_stored() {
    let scene = Scene::new([]);
    let manifest = workload("Deployment", "app", 2)
        .with(json!({"metadata": {"labels": {"plimsoll.dev/spread": "even-zones"}}}));
    let stored = scene.mutated(None, &manifest);
    for (field, value) in [
        ("maxSkew", json!(3)),
        ("minDomains", json!(2)),
        ("matchLabelKeys", json!(["version"])),
        ("nodeAffinityPolicy", json!("Ignore")),
        ("nodeTaintsPolicy", json!("Ignore")),
    ] {
        let mut sent = stored.clone();
        template(&mut sent)["spec"]["topologySpreadConstraints"][0][field] = value;
        let mut result = scene.mutated(Some(&stored), &sent);
        assert_eq!(template(&mut result)["spec"], template(&mut sent)["spec"], "{field}");
    }
}

#[test]
fn a_policy_in_audit_mode_gets_nothing_denied_by_one_that_enforces() {
    let spread = json!({"mode": "audit", "value": "x", "antiAffinity": [{"topologyKey": "kubernetes.io/hostname"}]});
    let scene =
        Scene::new([node(1)]).under_all(&[("SpreadPolicy", spread), ("FitPolicy", json!({}))]);
    let outcome = scene.create(
        &workload("StatefulSet", "app", 2)
            .with(json!({"metadata": {"labels": {"plimsoll.dev/spread": "x"}}})),
    );
    assert!(outcome.is_allowed() && outcome.patch.is_empty() && outcome.warnings().is_empty());
    assert_eq!(
        outcome.findings.iter().map(|finding| finding.code.name()).collect::<Vec<_>>(),
        ["spread-injected", "fit-unschedulable"]
    );
}
