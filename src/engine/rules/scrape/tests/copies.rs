//! A copy is made only where it brings a pod nearer to once.

use serde_json::{Value, json};

use super::{asking_service, reading, running};
use crate::engine::rules::scrape::{Sync, policy};
use crate::scene::objects::{With, object, revision};
use crate::scene::scrapers::{
    annotated, annotation_job, asking, exporter, metrics_service, monitor, prometheus,
    secretive_server, server, skipping_copies, with_copy, with_rule,
};
use crate::scene::{Scene, parsed};

fn has_copy(workload: &Value) -> bool {
    !workload["spec"]["template"]["metadata"]["annotations"]["plimsoll.dev/scrape-source"].is_null()
}

fn with_sync<T>(scene: &Scene, workload: &Value, ask: impl FnOnce(Sync) -> T) -> T {
    let (workload, context) = (parsed(workload), scene.context());
    let pod_set = workload.editable_pod_set().unwrap();
    ask(Sync { pod_set, policy: policy(pod_set, context).unwrap(), context, are_jobs_new: false })
}

/// Which of these end with a copy: a new workload, a bare pod that runs, a pod that runs with a copy,
/// and that one's template at its next rollout.
fn ends(objects: &[Value]) -> [bool; 4] {
    let (bare, copied) = (exporter("web", 1), with_copy(exporter("web", 1), "web"));
    let scene = |workload: Option<&Value>| {
        Scene::new(objects.to_vec()).with(workload.map(running).unwrap_or_default())
    };
    let changes = |workload| {
        with_sync(&scene(Some(workload)), workload, |sync| !sync.pods_behind().is_empty())
    };
    let rolled = copied.clone().with_pod(json!({"priorityClassName": "other"}));
    [
        has_copy(&scene(None).mutated(None, &bare)),
        changes(&bare),
        !changes(&copied),
        has_copy(&scene(Some(&copied)).mutated(Some(&copied), &rolled)),
    ]
}

const COPY: [bool; 4] = [true; 4];
const NO_COPY: [bool; 4] = [false; 4];
const LEAVE: [bool; 4] = [false, false, true, true];

#[test]
fn what_the_scrapers_do_decides_whether_a_pod_has_a_copy() {
    let (pods, services) = (annotation_job("pod"), annotation_job("endpointslice"));
    let of = |jobs: &[&Value]| {
        server("main", &jobs.iter().copied().cloned().collect::<Vec<_>>()).to_vec()
    };
    let [stopped, config] = server("main", &[pods.clone(), services.clone()]);
    let ruled = skipping_copies(services.clone());
    let second = asking(metrics_service("web-second", "web"), "8080");
    let of_node = json!({"action": "keep", "source_labels": ["__meta_kubernetes_pod_node_name"], "regex": "a"});
    let by_name =
        json!({"job_name": "static", "static_configs": [{"targets": ["web.default.svc:9102"]}]});
    let by_dns = json!({"job_name": "dns", "dns_sd_configs": [{"names": ["_metrics._tcp.web.default.svc"]}]});
    let probing = json!([{"source_labels": ["__address__"], "target_label": "__param_target"}]);
    let prober = by_name.clone().with(json!({"relabel_configs": probing}));
    let remote = services.clone().with(
        json!({"kubernetes_sd_configs": [{"role": "endpoints", "api_server": "https://other"}]}),
    );
    let broken = object("v1", "ConfigMap", "")
        .with(config.clone())
        .with(json!({"data": {"prometheus.yml": "["}}));
    let service_monitor = monitor("ServiceMonitor", "web", &json!({"port": "metrics"}));
    let with_more =
        prometheus().with(json!({"spec": {"additionalScrapeConfigs": {"name": "more"}}}));
    for (behaviour, objects, expected) in [
        ("no scraper", vec![], COPY),
        ("pod jobs only", of(&[&pods]), COPY),
        ("both jobs", of(&[&pods, &services]), NO_COPY),
        ("Service jobs only", of(&[&services]), LEAVE),
        (
            "both, scaled to 0",
            vec![stopped.clone().with(json!({"spec": {"replicas": 0}})), config],
            COPY,
        ),
        ("both, with a rule that skips copies", of(&[&pods, &ruled]), LEAVE),
        ("that rule alone", of(&[&ruled]), NO_COPY),
        (
            "that rule hides a second Service",
            [of(&[&pods, &ruled]), vec![second]].concat(),
            [false, false, true, false],
        ),
        (
            "a Service job that may drop it",
            of(&[&pods, &with_rule(services.clone(), of_node)]),
            LEAVE,
        ),
        ("a Service job for another cluster", of(&[&pods, &remote]), COPY),
        ("a job for the Service's address", of(&[&pods, &by_name]), LEAVE),
        (
            "one needs it and one doubles",
            [reading(&["pod", "endpoints"]), server("other", std::slice::from_ref(&pods)).into()]
                .concat(),
            LEAVE,
        ),
        ("a job for its name in DNS", of(&[&pods, &by_dns]), LEAVE),
        ("a prober of its address", of(&[&pods, &prober]), COPY),
        ("jobs in a Secret", vec![secretive_server("main")], LEAVE),
        ("a broken file", vec![stopped.clone(), broken], LEAVE),
        ("no file", vec![stopped], LEAVE),
        ("an operator's, which reads no annotations", vec![prometheus(), service_monitor], COPY),
        ("an operator's with more jobs in a Secret", vec![with_more], LEAVE),
    ] {
        assert_eq!(ends(&[objects, vec![asking_service()]].concat()), expected, "{behaviour}");
    }
}

#[test]
fn a_copy_is_made_where_it_mends_the_port_and_not_for_a_stray_target() {
    let both = |service: Value, workload: &Value| {
        has_copy(
            &Scene::new(reading(&["pod", "endpoints"])).with([service]).mutated(None, workload),
        )
    };
    let forwarding = json!({"spec": {"ports": [{"port": 80, "targetPort": 9102}]}});
    assert!(both(
        asking(metrics_service("web", "web").with(forwarding), "80"),
        &exporter("web", 1)
    ));

    let two_ports = json!({"metadata": {"annotations": {"prometheus.io/port": null}}, "spec": {"ports": [{"port": 1}, {"port": 2}]}});
    let undeclared = exporter("web", 1).with_pod(json!({"containers": [{"name": "main"}]}));
    assert!(!both(asking_service().with(two_ports), &undeclared));
}

#[test]
fn a_services_path_is_not_copied_over_the_target_of_another_port() {
    let with_path = |port| {
        annotated(asking(metrics_service("web", "web"), port), &json!({"prometheus.io/path": "/m"}))
    };
    for (port, expected) in [("8080", false), ("9102", true)] {
        let scene = Scene::new(reading(&["pod"])).with([with_path(port)]);
        assert_eq!(has_copy(&scene.mutated(None, &asking(exporter("web", 1), "9102"))), expected);
    }
}

#[test]
fn a_hidden_parameter_still_tells_the_same_target_from_another() {
    for (value, expected) in [("text", false), ("other", true)] {
        let fixed = json!({"job_name": "fixed", "params": {"format": [value]}});
        let service = annotated(asking_service(), &json!({"prometheus.io/param_format": "text"}));
        let mut by_service = annotation_job("endpoints").with(fixed);
        by_service["relabel_configs"]
            .as_array_mut()
            .unwrap()
            .retain(|rule| rule["action"] != "labelmap");
        let scene =
            Scene::new(server("main", &[annotation_job("pod"), by_service])).with([service]);
        assert_eq!(has_copy(&scene.mutated(None, &exporter("web", 1))), expected, "{value}");
    }
}

#[test]
fn a_scraper_counts_only_for_the_namespaces_that_it_may_list() {
    let scraper = reading(&["pod", "endpoints"]);
    for (namespace, expected) in [("tenant", true), ("default", false)] {
        let scene =
            Scene::new(scraper.clone()).with([asking_service()]).confining(&scraper[0], namespace);
        assert_eq!(has_copy(&scene.mutated(None, &exporter("web", 1))), expected, "{namespace}");
    }
}

#[test]
fn a_policy_can_say_what_a_scraper_reads() {
    for (reads, expected) in
        [(json!(["Pods"]), true), (json!(["Pods", "Services"]), false), (json!([]), true)]
    {
        let declared =
            json!({"scrapers": [{"namespace": "monitoring", "name": "main", "reads": reads}]});
        let scene = Scene::new([secretive_server("main"), asking_service()])
            .under("ScrapePolicy", &declared);
        assert_eq!(has_copy(&scene.mutated(None, &exporter("web", 1))), expected, "{reads}");
    }
}

#[test]
fn beside_unknown_jobs_a_copy_made_in_place_reaches_new_pods_and_the_next_template() {
    let bare = exporter("web", 2);
    let annotated = revision(&with_copy(bare.clone(), "web"), "1", &[1]).remove(1);
    let scene = Scene::new([secretive_server("main"), asking_service(), bare.clone()])
        .with(revision(&bare, "1", &[1, 2]))
        .with([annotated]);
    assert_eq!(with_sync(&scene, &bare, |sync| sync.pods_behind().concat()), "web-1-1");
    let rolled = bare.clone().with_pod(json!({"priorityClassName": "other"}));
    assert!(has_copy(&scene.mutated(Some(&bare), &rolled)));
}

#[test]
fn new_jobs_never_patch_a_template_and_take_no_copy_until_they_have_loaded() {
    let (bare, copied) = (exporter("web", 1), with_copy(exporter("web", 1), "web"));
    for (roles, workload, are_jobs_new, expected) in [
        (&["pod", "endpoints"][..], &copied, true, (false, 0)),
        (&["pod", "endpoints"], &copied, false, (false, 1)),
        (&["pod"], &bare, true, (false, 1)),
        (&["pod"], &bare, false, (true, 1)),
    ] {
        let scene = Scene::new(reading(roles)).with([asking_service()]).with(running(workload));
        let found = with_sync(&scene, workload, |sync| {
            let sync = Sync { are_jobs_new, ..sync };
            (!sync.changes_to_template(sync.pod_set).is_empty(), sync.pods_behind().len())
        });
        assert_eq!(found, expected, "{roles:?} {are_jobs_new}");
    }
}

#[test]
fn a_copy_that_hides_the_pod_from_the_only_job_goes_before_that_is_loaded() {
    let copied = with_copy(exporter("web", 1), "web");
    let scraper = server("main", &[skipping_copies(annotation_job("endpoints"))]);
    let scene = Scene::new(scraper).with([asking_service()]).with(running(&copied));
    assert_eq!(
        with_sync(&scene, &copied, |sync| Sync { are_jobs_new: true, ..sync }.pods_behind().len()),
        1
    );
}
