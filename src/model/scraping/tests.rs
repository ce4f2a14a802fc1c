//! What the comparison with a real Prometheus 2 cannot show: newer rules, vmagent, Prometheus
//! Operator, and where a scraper's jobs come from.

use serde_json::{Value, json};

use super::*;
use crate::objects::Json;
use crate::objects::labels::Labels;
use crate::objects::meta::ObjectRef;
use crate::objects::ports::Containers;
use crate::objects::service::Service;
use crate::scene::objects::With;
use crate::scene::parsed;
use crate::scene::scrapers::{exporter, metrics_service, monitor, prometheus, server};

fn pod(spec: Value) -> Pod {
    let template = &parsed(&exporter("web", 1).with_pod(spec)).pod_sets[0].template;
    Pod {
        namespace: "default".into(),
        name: "web-0".into(),
        labels: template.labels().clone(),
        annotations: Labels::from_iter([
            ("example.com/port", "9102"),
            ("example.com/note", "(hidden)"),
        ]),
        controller: None,
        containers: Containers::of(&template.spec),
    }
}

/// Each target's port and path, with a `?` if it is unsure.
fn targets(pod: &Pod, program: Program, jobs: Vec<Job>) -> String {
    let service: Service = Json::Tree(&metrics_service("web", "web")).read().unwrap();
    let scraper = &ObjectRef::new("apps/v1", "Deployment", "monitoring", "main");
    let scrapers = [JobList {
        scraper,
        program,
        jobs: jobs.into_iter().map(std::borrow::Cow::Owned).collect(),
    }];
    let scrapes = scrape(pod, &[("web", &service)], &scrapers);
    let each = scrapes.targets.iter().map(|Target { url, is_sure, .. }| {
        format!(
            "{}{}{}",
            url.port,
            url.path().replace("/metrics", ""),
            if *is_sure { "" } else { "?" }
        )
    });
    each.collect::<Vec<_>>().join(" ")
}

/// `rules` is YAML, in which `~` stands for `__meta_kubernetes_`.
fn jobs(role: &str, rules: &str) -> Vec<Job> {
    let rules = rules.replace('~', "__meta_kubernetes_");
    let text = format!(
        "scrape_configs: [{{job_name: a, kubernetes_sd_configs: [{{role: {role}}}], relabel_configs: [{rules}]}}]"
    );
    match ConfigFile::read(&text) {
        ConfigFile::Jobs(jobs) => jobs,
        other => panic!("{other:?}"),
    }
}

#[test]
fn each_action_does_what_it_does_in_prometheus_or_vmagent() {
    let (number, wanted) = ("~pod_container_port_number", "~pod_annotation_example_com_port");
    let to_path = "{source_labels: [a], replacement: /$1, target_label: __metrics_path__}";
    for (rules, expected) in [
        (
            format!("{{action: keepequal, source_labels: [{number}], target_label: {wanted}}}"),
            "9102",
        ),
        (
            format!("{{action: DropEqual, source_labels: [{number}], target_label: {wanted}}}"),
            "8080",
        ),
        (format!("{{action: keep_if_equal, source_labels: [{number}, {wanted}]}}"), "9102"),
        (format!("{{action: drop_if_equal, source_labels: [{number}, {wanted}]}}"), "8080"),
        (format!("{{action: keep, source_labels: [{number}], regex: [1, 9102]}}"), "9102"),
        (
            format!(
                "{{action: uppercase, source_labels: [~pod_label_app], target_label: a}}, {to_path}"
            ),
            "8080/WEB 9102/WEB",
        ),
        (
            format!(
                "{{action: lowercase, source_labels: [~pod_phase], target_label: a}}, {to_path}"
            ),
            "8080/running 9102/running",
        ),
        ("{action: keep, source_labels: [~pod_ready], regex: true}".into(), "8080 9102"),
        ("{action: keep, source_labels: [~pod_ready], regex: True}".into(), ""),
    ] {
        assert_eq!(
            targets(&pod(json!({})), Program::Vmagent, jobs("pod", &rules)),
            expected,
            "{rules}"
        );
    }
}

#[test]
fn a_rule_that_goes_by_what_is_not_known_leaves_the_target_unsure() {
    let doubling = "{source_labels: [a, a, job], target_label: a}, ".repeat(200);
    for (rules, expected) in [
        ("{action: keep, source_labels: [~pod_node_name], regex: node-1}", "8080? 9102?"),
        (
            "{action: keep, source_labels: [~pod_annotation_example_com_note], regex: a}",
            "8080? 9102?",
        ),
        ("{action: keep, source_labels: [~pod_annotation_example_com_note], regex: true}", ""),
        ("{action: keep, source_labels: [~pod_annotation_example_com_other], regex: a}", ""),
        (r"{action: drop, source_labels: [__address__], regex: '10\..*'}", "8080? 9102?"),
        ("{action: drop, source_labels: [__address__], regex: '.*:8080'}", "9102"),
        ("{action: keep, source_labels: [~pod_name], regex: '%{NAME}'}", "8080? 9102?"),
        ("{action: drop, if: '{a=\"b\"}'}", "8080? 9102?"),
        ("{source_labels: [~pod_node_name], target_label: node}", "8080 9102"),
        (&format!("{doubling}{{action: keep, source_labels: [a], regex: x}}"), "8080? 9102?"),
    ] {
        assert_eq!(
            targets(&pod(json!({})), Program::Prometheus3, jobs("pod", rules)),
            expected,
            "{rules}"
        );
    }
}

#[test]
fn a_container_port_behind_a_service_has_the_services_protocol() {
    let pod = pod(
        json!({"containers": [{"name": "main", "ports": [{"containerPort": 9102, "protocol": "UDP"}]}]}),
    );
    let rule = "{action: keep, source_labels: [~pod_container_port_protocol], regex: TCP}";
    assert_eq!(targets(&pod, Program::Prometheus2, jobs("endpoints", rule)), "9102");
    assert_eq!(targets(&pod, Program::Prometheus2, jobs("pod", rule)), "");
}

#[test]
fn prometheus_3_keeps_a_bare_address_apart_and_lists_init_containers_behind_a_service() {
    let port = |number: u16| json!([{"containerPort": number}]);
    let pod = pod(json!({
        "containers": [{"name": "main", "ports": port(80)}, {"name": "bare"}],
        "initContainers": [{"name": "proxy", "restartPolicy": "Always", "ports": port(15090)}],
    }));
    for (program, role, expected) in [
        (Program::Prometheus2, "pod", "80 15090"),
        (Program::Prometheus3, "pod", "80 80 15090"),
        (Program::Prometheus2, "endpointslice", "9102 80"),
        (Program::Prometheus3, "endpointslice", "9102 80 15090"),
    ] {
        assert_eq!(targets(&pod, program, jobs(role, "")), expected, "{program:?} {role}");
    }
}

/// The targets that a monitor of `default` yields, or why it is not taken.
fn through(resource: &Value, monitor: &Value) -> String {
    let Source::Monitors(prometheus) =
        Scraper::of_resource(Json::Tree(resource)).unwrap().unwrap().source
    else {
        panic!("{resource}")
    };
    let kind = MonitorKind::named(monitor["kind"].as_str().unwrap()).unwrap();
    let name =
        ObjectRef::new("", kind.name(), monitor["metadata"]["namespace"].as_str().unwrap(), "web");
    let place = Whereabouts { is_beside_prometheus: false, namespace_labels: &Labels::default() };
    let jobs = if kind == MonitorKind::ScrapeConfig {
        let config = Json::Tree(monitor).read().unwrap();
        prometheus.take_scrape_config(&config, place).map(|()| vec![prometheus.job(&name, &config)])
    } else {
        let monitor = Json::Tree(monitor).read().unwrap();
        prometheus
            .take_monitor(kind, &monitor, place)
            .map(|()| prometheus.jobs(kind, &name, &monitor).collect())
    };
    match jobs {
        Ok(jobs) => targets(&pod(json!({})), Program::Prometheus3, jobs),
        Err(Refusal::Invalid(_)) => "invalid".into(),
        Err(_) => "not selected".into(),
    }
}

#[test]
fn a_monitor_becomes_the_jobs_that_the_operator_makes_of_it() {
    let spec = |fields: Value| json!({"spec": fields});
    let of_services = |endpoint: Value| monitor("ServiceMonitor", "web", &endpoint);
    let of_pods = |endpoint: Value| monitor("PodMonitor", "web", &endpoint);
    let plain = || of_services(json!({"port": "metrics"}));
    let selecting = |rule: Value| {
        plain().with(spec(json!({"selector": {"matchLabels": null, "matchExpressions": [rule]}})))
    };
    let elsewhere = plain().with(
        json!({"metadata": {"namespace": "other"}, "spec": {"namespaceSelector": {"any": true}}}),
    );
    let dropping =
        json!([{"name": "a", "default": true, "relabelings": [{"action": "drop"}]}, {"name": "b"}]);
    let discovery = json!([{"role": "EndpointSlice", "namespaces": {"names": ["default"]}}]);
    let config = plain().with(json!({"kind": "ScrapeConfig", "spec": {"kubernetesSDConfigs": discovery, "metricsPath": "/m"}}));
    for (monitor, settings, expected) in [
        (plain(), json!({}), "9102"),
        (plain(), json!({"serviceDiscoveryRole": "EndpointSlice"}), "9102"),
        (of_services(json!({})), json!({}), "9102 8080"),
        (of_services(json!({"targetPort": "http", "path": "/m"})), json!({}), "8080/m"),
        (of_services(json!({"port": "met.*"})), json!({}), "9102"),
        (of_pods(json!({"portNumber": 8080, "targetPort": 9102})), json!({}), "8080"),
        (of_pods(json!({"targetPort": 9999})), json!({}), ""),
        (
            of_pods(
                json!({"relabelings": [{"action": "keep", "sourceLabels": ["job"], "regex": "default/web"}]}),
            ),
            json!({}),
            "8080 9102",
        ),
        (
            plain().with(spec(json!({"selector": {"matchLabels": {"app": "w.b"}}}))),
            json!({}),
            "9102",
        ),
        (
            selecting(json!({"key": "app", "operator": "NotIn", "values": ["db", "web"]})),
            json!({}),
            "",
        ),
        (selecting(json!({"key": "tier", "operator": "DoesNotExist"})), json!({}), "9102"),
        (selecting(json!({"key": "tier", "operator": "In"})), json!({}), "invalid"),
        (elsewhere.clone(), json!({}), "9102"),
        (elsewhere, json!({"ignoreNamespaceSelectors": true}), ""),
        (plain(), json!({"scrapeClasses": dropping}), ""),
        (
            plain().with(spec(json!({"scrapeClass": "b"}))),
            json!({"scrapeClasses": dropping}),
            "9102",
        ),
        (plain().with(spec(json!({"scrapeClass": "c"}))), json!({}), "invalid"),
        (of_services(json!({"scrapeTimeout": "1m"})), json!({}), "invalid"),
        (
            of_services(json!({"port": "metrics", "scrapeTimeout": "1m"})),
            json!({"scrapeInterval": "1m30s"}),
            "9102",
        ),
        (
            of_services(json!({"relabelings": [{"regex": "(", "action": "keep"}]})),
            json!({}),
            "invalid",
        ),
        (
            of_services(json!({"bearerTokenFile": "/t"})),
            json!({"arbitraryFSAccessThroughSMs": {"deny": true}}),
            "invalid",
        ),
        (plain(), json!({"mode": "DaemonSet"}), "not selected"),
        (plain(), json!({"serviceMonitorSelector": null}), "not selected"),
        (config, json!({}), "9102/m 8080/m"),
    ] {
        assert_eq!(
            through(&prometheus().with(spec(settings.clone())), &monitor),
            expected,
            "{monitor} {settings}"
        );
    }
}

#[test]
fn a_scraper_is_known_by_what_it_runs_and_its_file_by_what_it_mounts() {
    let source = |container: Value, volume: Value| {
        let [mut deployment, _] = server("any", &[]);
        let pod = &mut deployment["spec"]["template"]["spec"];
        json_patch::merge(&mut pod["containers"][0], &container);
        json_patch::merge(&mut pod["volumes"][0], &volume);
        match Scraper::of_workload(&parsed(&deployment), Json::Tree(&deployment))
            .map(|own| own.source)
        {
            Some(Source::ConfigMap { name, key }) => format!("{name} {key}"),
            other => format!("{other:?}"),
        }
    };
    let (usual, none) = ("any-config prometheus.yml", json!({}));
    let mounted = |mount: Value| json!({"args": null, "volumeMounts": [json!({"name": "config"}).with(mount)]});
    let projected = json!({"configMap": null, "projected": {"sources": [{"secret": {"name": "a"}}, {"configMap": {"name": "b"}}]}});
    for (container, volume, expected) in [
        (json!({}), &none, usual),
        (json!({"image": "mirror.example.com:5000/mirrored-prometheus@sha256:1"}), &none, usual),
        (
            json!({"image": "ours:1", "args": ["--config.file", "/etc/config/prometheus.yml", "--storage.tsdb.path=/d"]}),
            &none,
            usual,
        ),
        (
            json!({"image": "ours:1", "args": null, "command": ["sh", "-c", "exec /bin/prometheus --config.file='/etc/config/a.yml'"]}),
            &none,
            "any-config a.yml",
        ),
        (
            json!({"image": "vmagent:v1", "args": ["-promscrape.config.strictParse=false", "-promscrape.config=/etc/config/scrape.yml"]}),
            &none,
            "any-config scrape.yml",
        ),
        (mounted(json!({"mountPath": "/etc/prometheus/"})), &none, usual),
        (
            mounted(json!({"mountPath": "/etc/prometheus/prometheus.yml", "subPath": "own"})),
            &none,
            "any-config own",
        ),
        (
            json!({}),
            &json!({"configMap": {"items": [{"key": "own", "path": "prometheus.yml"}]}}),
            "any-config own",
        ),
        (json!({}), &projected, "b prometheus.yml"),
        (json!({}), &json!({"configMap": null, "secret": {}}), "Some(Secret)"),
        (json!({}), &json!({"configMap": null, "emptyDir": {}}), "Some(Elsewhere)"),
        (json!({"image": "gke/prometheus-engine/prometheus:v2"}), &none, "None"),
        (json!({"image": "prometheus/alertmanager:v1"}), &none, "None"),
        (json!({"image": "prometheus-blackbox-exporter:v1"}), &none, "None"),
        (json!({"image": "kafka-prometheus:v1", "args": null}), &none, "None"),
    ] {
        assert_eq!(source(container.clone(), volume.clone()), expected, "{container} {volume}");
    }
}

#[test]
fn a_broken_file_gives_its_line_and_quotes_nothing() {
    let job = "global: {}\nscrape_configs:\n- job_name: a\n";
    for (rest, expected) in [
        ("  relabel_configs:\n  - action: keep\n    regex: (hunter2\n", 6),
        ("  relabel_configs:\n  - action: keep\n    hunter2: a\n", 6),
        ("  relabel_configs: hunter2\n", 4),
        ("  relabel_configs:\n  - action: hunter2\n", 5),
        ("  kubernetes_sd_config: [{role: pod}]\n", 4),
        ("  kubernetes_sd_configs:\n  - role: node\n  - role: hunter2\n", 6),
        ("- job_name: a\n", 4),
        ("  password: \"hunter2\n", 4),
    ] {
        let ConfigFile::Invalid { line, cause } = ConfigFile::read(&format!("{job}{rest}")) else {
            panic!("{rest}")
        };
        assert!(line == expected && !cause.contains("hunter2"), "{rest}: {line} {cause}");
    }
    assert_eq!(ConfigFile::read("\u{feff}# none\r\n"), ConfigFile::Jobs(Vec::new()));
    assert_eq!(ConfigFile::read("scrape_config_files: [more.yml]"), ConfigFile::Incomplete);
}

#[test]
fn no_credential_is_kept_and_what_is_kept_reads_back_the_same() {
    let rules = [
        ("__param_token", "hunter2"),
        ("__param_token", "${1}hunter2"),
        ("__address__", "me:hunter2@$1"),
        ("__param_target", "$1"),
    ];
    let job = json!({
        "job_name": "a",
        "bearer_token": "hunter2",
        "basic_auth": {"password": "hunter2"},
        "metrics_path": "/m?token=hunter2",
        "params": {"token": ["hunter2"]},
        "static_configs": [{"targets": ["me:hunter2@db", "https://db/hunter2"], "labels": {"a": "hunter2"}}],
        "kubernetes_sd_configs": [{"role": "pod"}, {"role": "pod", "api_server": "https://hunter2", "bearer_token": "hunter2"}],
        "relabel_configs": rules.map(|(target, text)| json!({"target_label": target, "replacement": text})),
    });
    let file = ConfigFile::read(
        &json!({"scrape_configs": [job], "remote_write": [{"url": "hunter2"}]}).to_string(),
    );
    assert!(!format!("{file:?}").contains("hunter2") && format!("{file:?}").contains("\"$1\""));
    assert_eq!(Json::Tree(&json!(file)).read::<ConfigFile>().unwrap(), file);
}
