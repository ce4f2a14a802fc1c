//! Scrapers and their jobs, for tests to build on. Like `objects`, all three suites include it.

#![allow(dead_code, reason = "each of the three uses a part")]

use serde_json::{Value, json};

use super::objects::{With, object, workload};

pub const MONITORING: &str = "monitoring.coreos.com/v1";

/// A job that works as the Prometheus chart's does, for the role `pod` or one of the two for endpoints.
pub fn annotation_job(role: &str) -> Value {
    let of = if role == "pod" { "pod" } else { "service" };
    let annotation = |name: &str| format!("__meta_kubernetes_{of}_annotation_prometheus_io_{name}");
    let copy = |source: &str, target: &str| json!({"source_labels": [format!("__meta_kubernetes_{source}")], "target_label": target});
    let mut rules = vec![
        json!({"action": "keep", "source_labels": [annotation("scrape")], "regex": true}),
        json!({"action": "drop", "source_labels": [annotation("scrape_slow")], "regex": true}),
        json!({"source_labels": [annotation("scheme")], "regex": "(https?)", "target_label": "__scheme__"}),
        json!({"source_labels": [annotation("path")], "regex": "(.+)", "target_label": "__metrics_path__"}),
        json!({"action": "labelmap", "regex": annotation("param_(.+)"), "replacement": "__param_$1"}),
        json!({"action": "labelmap", "regex": format!("__meta_kubernetes_{of}_label_(.+)")}),
        copy("namespace", "namespace"),
        copy(&format!("{of}_name"), of),
        copy("pod_node_name", "node"),
    ];
    rules.push(if role == "pod" {
        json!({"source_labels": [annotation("port"), "__meta_kubernetes_pod_ip"], "regex": r"(\d+);((([0-9]+?)(\.|$)){4})", "replacement": "$2:$1", "target_label": "__address__"})
    } else {
        json!({"source_labels": ["__address__", annotation("port")], "regex": r"(.+?)(?::\d+)?;(\d+)", "replacement": "$1:$2", "target_label": "__address__"})
    });
    json!({"job_name": role, "kubernetes_sd_configs": [{"role": role}], "relabel_configs": rules})
}

pub fn with_rule(mut job: Value, rule: Value) -> Value {
    job["relabel_configs"].as_array_mut().unwrap().push(rule);
    job
}

/// It leaves the pods that have a copy to the job for pods.
pub fn skipping_copies(job: Value) -> Value {
    let label = "__meta_kubernetes_pod_annotationpresent_plimsoll_dev_scrape_source";
    with_rule(job, json!({"action": "drop", "source_labels": [label], "regex": "true"}))
}

/// A Deployment in the namespace `monitoring`, and the ConfigMap that it mounts.
pub fn server(name: &str, jobs: &[Value]) -> [Value; 2] {
    let container = json!({
        "name": "server",
        "image": "prometheus:v2.34.0",
        "args": ["--config.file=/etc/config/prometheus.yml"],
        "volumeMounts": [{"name": "config", "mountPath": "/etc/config"}],
    });
    let volumes = json!([{"name": "config", "configMap": {"name": format!("{name}-config")}}]);
    let deployment = workload("Deployment", name, 1).with_pod(
        json!({"serviceAccountName": name, "containers": [container], "volumes": volumes}),
    );
    let file = json!({"scrape_configs": jobs}).to_string();
    let config = object("v1", "ConfigMap", &format!("{name}-config"))
        .with(json!({"data": {"prometheus.yml": file}}));
    [deployment, config].map(|own| within("monitoring", own))
}

/// The same Deployment with its config in a Secret.
pub fn secretive_server(name: &str) -> Value {
    let [deployment, _] = server(name, &[]);
    deployment.with_pod(json!({"volumes": [{"name": "config", "secret": {"secretName": name}}]}))
}

/// It takes the monitors of any namespace that have the label `release: stack`.
pub fn prometheus() -> Value {
    let mut spec = json!({});
    for kind in ["serviceMonitor", "podMonitor", "scrapeConfig"] {
        spec[format!("{kind}Selector")] = json!({"matchLabels": {"release": "stack"}});
        spec[format!("{kind}NamespaceSelector")] = json!({});
    }
    within("monitoring", object(MONITORING, "Prometheus", "main").with(json!({"spec": spec})))
}

/// A ServiceMonitor or a PodMonitor that [`prometheus`] takes, for what has the label `app`.
pub fn monitor(kind: &str, app: &str, endpoint: &Value) -> Value {
    let field = if kind == "PodMonitor" { "podMetricsEndpoints" } else { "endpoints" };
    let spec = json!({"selector": {"matchLabels": {"app": app}}, field: [endpoint]});
    object(MONITORING, kind, app)
        .with(json!({"metadata": {"labels": {"release": "stack"}}, "spec": spec}))
}

/// A Deployment whose pods declare the port `metrics`, which is 9102.
pub fn exporter(name: &str, replicas: u32) -> Value {
    let ports = json!([{"name": "http", "containerPort": 8080}, {"name": "metrics", "containerPort": 9102}]);
    workload("Deployment", name, replicas)
        .with_pod(json!({"containers": [{"name": "main", "image": "app:1", "ports": ports}]}))
}

/// A Service for an [`exporter`], with its label.
pub fn metrics_service(name: &str, app: &str) -> Value {
    let spec = json!({"selector": {"app": app}, "ports": [{"name": "metrics", "port": 9102}]});
    object("v1", "Service", name).of_app(app).with(json!({"spec": spec}))
}

/// The object, or its pod template, asks to be scraped at this port.
pub fn asking(object: Value, port: &str) -> Value {
    annotated(object, &json!({"prometheus.io/scrape": "true", "prometheus.io/port": port}))
}

/// With the copy that a Service which is [`asking`] for 9102 leaves on a template.
pub fn with_copy(workload: Value, service: &str) -> Value {
    let record = r#"{"prometheus.io/port":"9102","prometheus.io/scrape":"true"}"#;
    let record =
        json!({"plimsoll.dev/scrape-source": service, "plimsoll.dev/scrape-copied": record});
    annotated(asking(workload, "9102"), &record)
}

/// A workload's annotations go on its template.
pub fn annotated(object: Value, annotations: &Value) -> Value {
    let patch = json!({"metadata": {"annotations": annotations}});
    let has_template = !object["spec"]["template"].is_null();
    object.with(if has_template { json!({"spec": {"template": patch}}) } else { patch })
}

pub fn within(namespace: &str, object: Value) -> Value {
    object.with(json!({"metadata": {"namespace": namespace}}))
}
