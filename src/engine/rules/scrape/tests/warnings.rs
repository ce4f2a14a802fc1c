//! Each warning about targets, with its fix, beside a near twin that stays quiet.

use serde_json::{Value, json};

use super::{asking_service, reading, running};
use crate::engine::finding::Finding;
use crate::engine::review::audit;
use crate::scene::Scene;
use crate::scene::objects::{With, pods_of, revision};
use crate::scene::scrapers::{
    annotated, annotation_job, asking, exporter, metrics_service, monitor, prometheus,
    secretive_server, server, skipping_copies, with_copy, with_rule, within,
};

fn said(findings: impl IntoIterator<Item = Finding>) -> String {
    let own = findings.into_iter().filter(|finding| {
        finding.code.name().starts_with("scrape-") && !finding.code.is_mutation()
    });
    own.map(|finding| format!("{}: {}", finding.code.name(), finding.message))
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn audited(scene: &Scene) -> String {
    let context = scene.context();
    let each = audit::subjects(None, context).into_iter().map(|name| {
        let outcome = audit::subject(&name, context);
        (name, outcome)
    });
    said(
        audit::complete(each.collect(), None, context)
            .into_iter()
            .flat_map(|(_, own)| own.findings),
    )
}

/// With no `words` nothing may be said. Otherwise one thing is, which has them all.
#[track_caller]
fn assert_says(text: &str, words: &[&str]) {
    assert!(text.is_empty() == words.is_empty() && !text.contains("\n\n"), "{words:?}: {text}");
    words.iter().for_each(|word| assert!(text.contains(word), "{word}: {text}"));
}

fn web() -> Value {
    exporter("web", 1)
}

fn of_services(endpoint: &Value) -> Value {
    monitor("ServiceMonitor", "web", endpoint)
}

#[test]
fn a_well_run_cluster_gets_no_warning() {
    let (service, by_name) = (metrics_service("web", "web"), json!({"port": "metrics"}));
    let two_paths = of_services(&by_name).with(json!({"spec": {"endpoints": [by_name, {"port": "metrics", "path": "/more"}, {"port": "optional"}]}}));
    let second = prometheus().with(json!({"metadata": {"name": "second"}}));
    let by_hand = metrics_service("kubelet", "kubelet").with(json!({"spec": {"selector": null}}));
    let of_one_pod = json!({"spec": {"selector": {"statefulset.kubernetes.io/pod-name": "db-0"}}});
    let resting = [exporter("resting", 0), asking(metrics_service("resting", "resting"), "9102")];
    let for_sidecars = monitor("PodMonitor", "any", &json!({"port": "envoy"}))
        .with(json!({"spec": {"selector": {"matchLabels": null}}}));
    let switch = "__meta_kubernetes_pod_annotation_prometheus_io_scrape";
    let rules =
        json!({"relabelings": [{"action": "keep", "sourceLabels": [switch], "regex": "true"}]});
    let for_annotations = monitor("PodMonitor", "any", &rules)
        .with(json!({"spec": {"selector": {"matchLabels": null}}}));
    let meshed = web().with_pod(json!({"containers": [{"name": "proxy", "ports": [{"name": "envoy", "containerPort": 15090}]}]}));
    for objects in [
        [reading(&["pod", "endpointslice"]), vec![asking_service()], resting.into()].concat(),
        [reading(&["endpoints"]), vec![asking_service()]].concat(),
        [
            reading(&["pod", "endpoints"]),
            vec![asking(metrics_service("db-0", "db"), "1").with(of_one_pod)],
        ]
        .concat(),
        vec![prometheus(), second, asking_service(), two_paths],
        vec![prometheus(), by_hand, monitor("ServiceMonitor", "kubelet", &by_name)],
        [
            vec![prometheus(), for_sidecars],
            pods_of(&within("default", meshed.with(json!({"metadata": {"name": "meshed"}}))), &[1]),
        ]
        .concat(),
        vec![service.clone(), of_services(&json!({"port": "nothing takes monitors"}))],
        vec![secretive_server("main"), service],
        vec![prometheus(), for_annotations],
    ] {
        let scene = Scene::new(objects.clone()).with(running(&web())).live();
        assert_says(&audited(&scene), &[]);
        for object in objects.iter().chain([&web()]) {
            assert_says(&said(scene.create(object).findings), &[]);
        }
    }
}

#[test]
fn a_workload_with_no_target_or_a_double_is_told_so_at_admission_and_in_an_audit() {
    let asks = asking(web(), "9102");
    let pods_job = |rule: Value| server("main", &[with_rule(annotation_job("pod"), rule)]).to_vec();
    let meta = |name: &str| format!("__meta_kubernetes_{name}");
    let not_default = pods_job(
        json!({"action": "drop", "source_labels": [meta("namespace")], "regex": "default"}),
    );
    let declared = pods_job(
        json!({"action": "keep_if_equal", "source_labels": [meta("pod_annotation_prometheus_io_port"), meta("pod_container_port_number")]}),
    );
    let by_container = pods_job(
        json!({"source_labels": [meta("pod_container_name")], "target_label": "container"}),
    );
    let two_containers = asks.clone().with_pod(json!({"containers": [{"name": "main"}, {"name": "side", "ports": [{"containerPort": 9102}]}]}));
    let headless = asking(metrics_service("web-headless", "web"), "9102");
    let off = annotated(web(), &json!({"prometheus.io/scrape": "false"}));
    let both = reading(&["pod", "endpoints"]);
    for (objects, workload, words) in [
        (
            vec![prometheus()],
            &asks,
            &[
                "scrape-no-target",
                "kind: PodMonitor",
                r#""release":"stack""#,
                r#"{"port":"metrics"}"#,
            ][..],
        ),
        (vec![prometheus()], &asking(web(), "7000"), &["$1:7000"]),
        (vec![prometheus(), asking_service()], &web(), &["has no job that reads annotations"]),
        (vec![prometheus(), asking_service()], &off, &[]),
        (vec![], &asks, &[]),
        (
            [reading(&["endpoints"]), vec![metrics_service("web", "web")]].concat(),
            &asks,
            &["relabel_configs[0]", "on Service web"],
        ),
        (
            [not_default.clone(), vec![asking_service()]].concat(),
            &web(),
            &["relabel_configs[10]", "remove that rule"],
        ),
        (
            not_default,
            &asks,
            &[
                r#"relabel_configs[10], a drop by namespace, which is "default""#,
                "remove that rule",
            ],
        ),
        (declared.clone(), &asking(web(), "7000"), &["containerPort: 7000"]),
        (declared, &asks, &[]),
        (
            [both.clone(), vec![asking_service()]].concat(),
            &asks,
            &["scrape-twice", "from the pod template"],
        ),
        (
            [both, vec![asking_service(), headless]].concat(),
            &web(),
            &["remove prometheus.io/scrape from Service web-headless"],
        ),
        (
            by_container.clone(),
            &two_containers,
            &["for container main", r#""regex":"default;web;(main)""#],
        ),
        (by_container, &asks, &[]),
    ] {
        let scene = Scene::new(objects).live();
        assert_says(&said(scene.create(workload).findings), words);
        assert_says(&audited(&scene.with(running(workload))), words);
    }
}

#[test]
fn a_monitor_with_no_target_is_told_which_step_drops_it() {
    let right = || of_services(&json!({"port": "metrics"}));
    let selecting =
        |app: &str| right().with(json!({"spec": {"selector": {"matchLabels": {"app": app}}}}));
    let keeping = |app: &str| json!({"port": "metrics", "relabelings": [{"action": "keep", "sourceLabels": ["__meta_kubernetes_pod_label_app"], "regex": app}]});
    for (monitor, words) in [
        (right(), &[][..]),
        (
            right().with(json!({"metadata": {"labels": null}})),
            &["only those with the labels", "label it release=stack"],
        ),
        (within("monitoring", right()), &["no Service in monitoring", "matchNames to [default]"]),
        (selecting("www"), &["set its selector.matchLabels to app=web"]),
        (of_services(&json!({"port": "9102"})), &["web has no 9102", "write port: metrics."]),
        (
            of_services(&json!({"port": "metrics", "scrapeTimeout": "31s"})),
            &["longer than the interval of 30s"],
        ),
        (of_services(&keeping("api")), &["relabelings[0]", "remove that rule"]),
        (of_services(&keeping("web")), &[]),
        (
            monitor("PodMonitor", "web", &json!({"port": "prom"})),
            &["declares http (8080), metrics (9102)", "write port: metrics."],
        ),
    ] {
        let scene =
            Scene::new([prometheus(), metrics_service("web", "web")]).with(running(&web())).live();
        assert_says(&said(scene.create(&monitor).findings), words);
        assert_says(&audited(&scene.with([monitor])), words);
    }
}

#[test]
fn two_endpoints_on_one_port_are_a_double_only_if_they_get_the_same_metrics() {
    let probing = |target: &str| json!({"relabelings": [{"targetLabel": "__param_target", "replacement": target}]});
    let picking =
        |action: &str| json!({"metricRelabelings": [{"action": action, "regex": "slow_.*"}]});
    for (endpoints, words) in [
        ([probing("a"), probing("a")], &["scrape-twice"][..]),
        ([probing("a"), probing("b")], &[]),
        ([picking("keep"), picking("drop")], &[]),
    ] {
        let endpoints = endpoints.map(|own| own.with(json!({"port": "metrics"})));
        let monitor = of_services(&json!({})).with(json!({"spec": {"endpoints": endpoints}}));
        let scene = Scene::new([prometheus(), metrics_service("web", "web"), monitor])
            .with(running(&web()));
        assert_says(&audited(&scene), words);
    }
}

#[test]
fn a_fix_is_whole_and_takes_no_target_from_others() {
    let by_name = json!({"port": "metrics"});
    let (of_pods, service) =
        (monitor("PodMonitor", "web", &by_name), metrics_service("web", "web"));
    let unlabelled =
        |endpoint: &Value| of_services(endpoint).with(json!({"metadata": {"labels": null}}));
    let sharing =
        [running(&exporter("api", 1)), vec![metrics_service("api", "api").of_app("web")]].concat();
    let triple = ["a", "b", "c"].map(|name| metrics_service(name, "web"));
    for (objects, wanted, unwanted) in [
        (
            vec![service.clone(), of_services(&by_name), of_pods.clone()],
            "delete ServiceMonitor",
            "label",
        ),
        (
            [sharing, vec![service.clone(), of_services(&by_name), of_pods.clone()]].concat(),
            "label app from Service web",
            "delete ServiceMonitor",
        ),
        (
            [triple.to_vec(), vec![of_services(&by_name)]].concat(),
            "Service b, and remove the label app from Service c",
            "delete",
        ),
        (
            vec![service.clone(), unlabelled(&json!({"port": "a"}))],
            "label it release=stack, and write port: metrics",
            "twice",
        ),
        (vec![service, unlabelled(&by_name), of_pods], "only those with the labels", "label it"),
    ] {
        let text = audited(&Scene::new(objects).with([prometheus()]).with(running(&web())));
        assert!(text.contains(wanted) && !text.contains(unwanted), "{wanted}: {text}");
    }
}

#[test]
fn a_proposed_monitor_asks_for_what_the_annotations_do() {
    for (annotations, wanted) in [
        (json!({}), r#"[{"port":"metrics"}]"#),
        (
            json!({"prometheus.io/path": "/m", "prometheus.io/port": "8080"}),
            r#"[{"port":"http","path":"/m"}]"#,
        ),
        (json!({"prometheus.io/param_token": "hunter2"}), r#""targetLabel":"__param_token""#),
    ] {
        let workload = annotated(web(), &annotations.with(json!({"prometheus.io/scrape": "true"})));
        let text = said(Scene::new([prometheus()]).create(&workload).findings);
        assert!(text.contains(wanted) && !text.contains("hunter2"), "{text}");
    }
}

#[test]
fn what_a_mesh_annotates_or_selects_by_is_no_wish_for_a_target() {
    let present = "__meta_kubernetes_pod_annotationpresent_prometheus_io_scrape";
    let keeping = |source: &str, regex: &str| json!({"action": "keep", "sourceLabels": [source], "regex": regex});
    let rules =
        [keeping("__meta_kubernetes_pod_container_name", "proxy"), keeping(present, "true")];
    let for_proxies = monitor("PodMonitor", "any", &json!({"relabelings": rules})).with(
        json!({"spec": {"selector": {"matchLabels": null}, "namespaceSelector": {"any": true}}}),
    );
    let scene = Scene::new([prometheus(), for_proxies, web()]).with(revision(
        &asking(web(), "15020"),
        "1",
        &[1],
    ));
    assert_says(&audited(&scene), &[]);
    assert_says(&audited(&scene.with([asking_service()])), &["This monitor would work"]);
}

#[test]
fn a_prometheus_that_may_not_list_the_pods_is_named() {
    let objects =
        [prometheus(), metrics_service("web", "web"), of_services(&json!({"port": "metrics"}))];
    let scene = Scene::new(objects).with(running(&web())).confining(&prometheus(), "tenant");
    assert_says(&audited(&scene), &["may not list the pods of default"]);
}

#[test]
fn a_change_that_takes_a_monitors_last_target_is_warned_about() {
    let service = metrics_service("web", "web");
    let renamed =
        service.clone().with(json!({"spec": {"ports": [{"name": "prom", "port": 9102}]}}));
    let scene =
        Scene::new([prometheus(), service.clone(), of_services(&json!({"port": "metrics"}))])
            .with(running(&web()));
    assert_says(&said(scene.update(&service, &renamed).findings), &["ServiceMonitor default/web"]);
    assert_says(&said(scene.update(&renamed, &renamed).findings), &[]);

    let scene =
        Scene::new([prometheus(), monitor("PodMonitor", "web", &json!({"port": "metrics"}))])
            .with(running(&web()));
    let bare = web().with_pod(json!({"containers": [{"name": "main"}]}));
    assert_says(&said(scene.update(&web(), &bare).findings), &["PodMonitor default/web"]);
    assert_says(&said(scene.update(&web(), &web().requesting("cpu", "1m")).findings), &[]);
}

#[test]
fn what_selects_nothing_is_warned_about_unless_it_may_only_be_early() {
    let mistaken = asking_service().with(json!({"spec": {"selector": {"app": "www"}}}));
    let early = of_services(&json!({"port": "metrics"}));
    let empty = Scene::new([prometheus()]);
    assert_says(&said(empty.create(&mistaken).findings), &[]);
    assert_says(&said(empty.create(&early).findings), &[]);
    assert_says(
        &said(empty.update(&asking_service(), &mistaken).findings),
        &["no pod has the labels app=www"],
    );
    assert_says(
        &said(Scene::new([web()]).create(&mistaken).findings),
        &["set its selector to app=web"],
    );

    assert_says(
        &audited(&Scene::new([mistaken.clone()])),
        &["Service default/web yields no target"],
    );
    assert_says(&audited(&Scene::new([mistaken]).hiding("pods")), &[]);
    assert_says(&audited(&empty.with([early])), &["no Service in default has the labels app=web"]);
}

#[test]
fn an_audit_says_what_an_earlier_copy_does_and_which_jobs_are_unknown() {
    let copied = running(&with_copy(web(), "web"));
    let ruled =
        server("main", &[annotation_job("pod"), skipping_copies(annotation_job("endpoints"))]);
    let second = asking(metrics_service("web-second", "web"), "8080");
    let [deployment, config] = server("main", &[]);
    let broken = config.with(json!({"data": {"prometheus.yml": "global: {}\nscrape_configs: 1"}}));
    for (objects, words) in [
        ([reading(&["pod"]), running(&web())].concat(), &["scrape-pods-behind"][..]),
        ([reading(&["pod"]), copied.clone()].concat(), &[]),
        (
            [reading(&["pod", "endpoints"]), copied.clone()].concat(),
            &["scrape-twice", "with no restart"],
        ),
        ([ruled.to_vec(), copied.clone()].concat(), &[]),
        (
            [ruled.to_vec(), copied.clone(), vec![second]].concat(),
            &["scrape-no-target", "next rollout"],
        ),
        (
            [vec![secretive_server("main")], copied.clone()].concat(),
            &["scrape-unknown-jobs", "spec.scrapers"],
        ),
        (
            [vec![deployment, broken], copied].concat(),
            &["prometheus.yml in ConfigMap monitoring/main-config, line 2"],
        ),
    ] {
        assert_says(&audited(&Scene::new(objects).with([asking_service()])), words);
    }
}
