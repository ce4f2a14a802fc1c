//! Which annotations are copied, and what is warned about.

use serde_json::{Value, json};

use crate::scene::Scene;
use crate::scene::objects::{With, annotated_service, workload};

/// The copied settings, without their prefix, and the codes of the warnings.
fn copied(services: Vec<Value>, own: &Value) -> (Value, Vec<String>) {
    let container = json!({"containers": [{"name": "main", "ports": [{"name": "web", "containerPort": 8080}, {"name": "metrics", "containerPort": 9102}]}]});
    let manifest = workload("Deployment", "app", 1).with_pod(container).with(own.clone());
    let scene = Scene::new(services);
    let annotations =
        scene.mutated(None, &manifest)["spec"]["template"]["metadata"]["annotations"].take();
    let settings = annotations.as_object().into_iter().flatten().filter_map(|(key, value)| {
        Some((key.strip_prefix("prometheus")?[4..].to_owned(), value.clone()))
    });
    (
        settings.collect(),
        scene.codes(&manifest).into_iter().filter(|code| code.starts_with("warn")).collect(),
    )
}

fn scraped(name: &str, port: Option<&str>, ports: &Value) -> Value {
    annotated_service(
        name,
        "app",
        &json!({"prometheus.io/scrape": "true"}).with(json!({"prometheus.io/port": port})),
    )
    .with(json!({"spec": {"ports": ports}}))
}

#[test]
fn the_port_is_the_pods() {
    let one = json!([{"name": "http", "port": 80, "targetPort": "web"}]);
    for (written, ports, expected, is_translated) in [
        (Some("9999"), &one, Some("9999"), false),
        (Some("80"), &one, Some("8080"), true),
        (Some("9102"), &json!([{"port": 9102, "targetPort": 1}]), Some("9102"), false),
        (Some("metrics"), &one, Some("9102"), false),
        (Some("http"), &one, Some("8080"), false),
        (None, &one, Some("8080"), false),
        (None, &json!([{"port": 80}, {"port": 81}]), None, false),
    ] {
        let (settings, warnings) = copied(vec![scraped("a", written, ports)], &json!({}));
        assert_eq!(
            (settings["port"].as_str(), !warnings.is_empty()),
            (expected, is_translated),
            "{written:?} {ports}"
        );
    }
}

#[test]
fn every_setting_but_probe_is_copied_and_the_users_own_win_however_they_are_spelled() {
    let all = json!({"prometheus.io/scrape_slow": "true", "prometheus.io/scheme": "https", "prometheus.io/param_a": "b", "prometheus.io/probe": "true", "prometheus.io/path": "/theirs"});
    let own = json!({"spec": {"template": {"metadata": {"annotations": {"prometheus-io/path": "/mine"}}}}});
    assert_eq!(
        copied(vec![annotated_service("a", "app", &all)], &own).0,
        json!({"path": "/mine", "scrape_slow": "true", "scheme": "https", "param_a": "b"})
    );
}

#[test]
fn services_that_agree_are_normal_and_those_that_do_not_get_a_warning() {
    let port = |name, port| scraped(name, Some(port), &json!([]));
    assert_eq!(copied(vec![port("b", "1"), port("a", "1")], &json!({})).1, [""; 0]);
    assert_eq!(
        copied(vec![port("b", "2"), port("a", "1")], &json!({})),
        (json!({"scrape": "true", "port": "1"}), vec!["warn scrape-conflict".into()])
    );
}

#[test]
fn nothing_is_copied_from_or_to_what_opts_out_or_does_not_match() {
    let (plain, opt_out) = (
        scraped("a", None, &json!([])),
        json!({"metadata": {"annotations": {"plimsoll.dev/scrape-sync": "false"}}}),
    );
    for change in [
        opt_out.clone(),
        json!({"spec": {"selector": null}}),
        json!({"spec": {"selector": {"tier": "x"}}}),
        json!({"metadata": {"namespace": "other"}}),
    ] {
        assert_eq!(copied(vec![plain.clone().with(change)], &json!({})).0, json!({}));
    }
    assert_eq!(copied(vec![plain], &opt_out).0, json!({}));
}

#[test]
fn annotations_on_the_workload_itself_get_a_warning() {
    assert_eq!(
        copied(vec![], &json!({"metadata": {"annotations": {"prometheus.io/scrape": "true"}}})).1,
        ["warn scrape-misplaced"]
    );
}

#[test]
fn settings_that_do_nothing_get_a_warning() {
    let on_pod = |part: &str, key: &str, value: &str| json!({"spec": {"template": {"metadata": {part: {format!("prometheus.io/{key}"): value}}}}});
    let forwarding = json!([{"port": 80, "targetPort": 8080}]);
    let plain = scraped("a", None, &forwarding).with(json!({"metadata": {"annotations": null}}));
    let label = json!({"metadata": {"labels": {"prometheus.io/scrape": "true"}}});
    let both = on_pod("labels", "scrape", "true").with(on_pod("annotations", "scrape", "true"));
    let switched_off =
        on_pod("annotations", "port", "a").with(on_pod("annotations", "scrape", "False"));
    for (behaviour, services, own, is_warned) in [
        ("a label of the pod", vec![], on_pod("labels", "scrape", "true"), true),
        ("of the workload", vec![], label.clone(), true),
        ("of the Service", vec![plain.clone().with(label)], json!({}), true),
        ("beside the annotation", vec![], both, false),
        ("True", vec![], on_pod("annotations", "scrape", "True"), true),
        ("yes", vec![], on_pod("annotations", "scrape", "yes"), true),
        ("HTTPS", vec![], on_pod("annotations", "scheme", "HTTPS"), true),
        ("a port's name", vec![], on_pod("annotations", "port", "metrics"), true),
        ("two ports", vec![scraped("a", Some("8080,9102"), &forwarding)], json!({}), true),
        ("the Service's port", vec![plain.clone()], on_pod("annotations", "port", "80"), true),
        ("the pod's", vec![plain], on_pod("annotations", "port", "9102"), false),
        ("no scraping is wanted", vec![], switched_off, false),
    ] {
        let expected = Vec::from_iter(is_warned.then_some("warn scrape-ineffective"));
        assert_eq!(copied(services, &own).1, expected, "{behaviour}");
    }
}
