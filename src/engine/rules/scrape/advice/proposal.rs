//! Monitors that may get a pod the target which its annotations ask for.

use serde_json::{Value, json};

use super::fix::{Fix, labels_for};
use crate::engine::rules::scrape::sample::Sample;
use crate::engine::rules::scrape::settings::{self, Setting, Settings};
use crate::engine::rules::scrape::site::{Site, Surroundings, monitor_name};
use crate::model::scraping::{MonitorKind, Pod};
use crate::objects::labels::Labels;
use crate::objects::meta::ObjectRef;
use crate::objects::ports::Containers;
use crate::objects::redact::{HIDDEN, may_hold_a_credential};
use crate::objects::scrape::label_name;

/// The plainest come first: those beside the pod, and those that name a port.
pub fn monitors(sample: &Sample, wish: &Settings, around: &Surroundings, site: &Site) -> Vec<Fix> {
    let (pod, mut found) = (&sample.pod, Vec::new());
    let specs = specs(sample, wish, around);
    let counts = |name: &ObjectRef| around.scrapers.iter().any(|jobs| jobs.scraper == name);
    for (scraper, prometheus) in site.prometheuses().filter(|(name, _)| counts(name)) {
        for namespace in [&pod.namespace, &scraper.namespace] {
            for (kind, spec) in &specs {
                let Some((selector, _)) = prometheus.selectors(*kind) else { continue };
                let name = free_name(*kind, namespace, sample, site);
                let mut metadata = json!({"name": name.name, "namespace": namespace});
                if !selector.is_empty() {
                    metadata["labels"] = json!(labels_for(selector, &Labels::default()));
                }
                let mut spec = spec.clone();
                if *namespace != pod.namespace {
                    spec["namespaceSelector"] = json!({"matchNames": [pod.namespace]});
                }
                let manifest = json!({"apiVersion": name.api_version, "kind": name.kind, "metadata": metadata, "spec": spec});
                found.push(Fix::AddMonitor(name, manifest));
            }
        }
    }
    found
}

fn free_name(kind: MonitorKind, namespace: &str, sample: &Sample, site: &Site) -> ObjectRef {
    let stem = sample.pod_set.map_or(&*sample.pod.name, |pod_set| pod_set.stem());
    let plain = monitor_name(kind, namespace, stem);
    match site.monitor(&plain) {
        None => plain,
        Some(_) => monitor_name(kind, namespace, &format!("{stem}-metrics")),
    }
}

fn specs(sample: &Sample, wish: &Settings, around: &Surroundings) -> Vec<(MonitorKind, Value)> {
    let Pod { labels, containers, .. } = &sample.pod;
    let path = wish.get("path").map_or("", |setting| &setting.value);
    let is_printable = path != HIDDEN && !may_hold_a_credential(path);
    let Some(number) = port(wish, containers).filter(|_| is_printable) else { return Vec::new() };
    let endpoint = |fields: Value| json!([with_settings(fields, wish)]);
    let selector = sample.pod_set.and_then(|pod_set| pod_set.set.selector.as_ref());
    let selector = selector.map_or_else(|| json!({"matchLabels": labels}), |own| json!(own));
    let of_pods = |fields| {
        (
            MonitorKind::PodMonitor,
            json!({"selector": selector, "podMetricsEndpoints": endpoint(fields)}),
        )
    };

    let mut specs = Vec::new();
    if let Some(port) = containers.ports().find(|port| port.number == number) {
        let is_named = !port.name.is_empty();
        specs.push(of_pods(if is_named {
            json!({"port": port.name})
        } else {
            json!({"targetPort": number})
        }));
    }
    for (_, service) in around.services.iter().filter(|(_, own)| !own.labels.is_empty()).take(2) {
        let Some(port) = service.ports.iter().find(|port| port.target(containers) == Some(number))
        else {
            continue;
        };
        let is_named = !port.name.is_empty();
        let fields =
            if is_named { json!({"port": port.name}) } else { json!({"targetPort": number}) };
        let selector = json!({"matchLabels": lasting(&service.labels)});
        specs.push((
            MonitorKind::ServiceMonitor,
            json!({"selector": selector, "endpoints": endpoint(fields)}),
        ));
    }
    let to_port = json!({"sourceLabels": ["__meta_kubernetes_pod_ip"], "targetLabel": "__address__", "replacement": format!("$1:{number}")});
    specs.push(of_pods(
        json!({"relabelings": [to_port, {"action": "labeldrop", "regex": "container"}]}),
    ));
    specs
}

/// The one that the annotation gives by number or by name, or else the likeliest.
fn port(wish: &Settings, containers: &Containers) -> Option<i32> {
    let name = wish.get("port").map(|setting| &*setting.value);
    let declared = containers
        .ports()
        .min_by_key(|port| (Some(&*port.name) != name, !is_for_metrics(&port.name)));
    settings::port(wish).or(declared.map(|port| port.number))
}

/// By its name.
pub fn is_for_metrics(port: &str) -> bool {
    port.contains("metrics") || port.contains("prom")
}

/// A parameter can be a token, so it is left in the pod's annotation, and a rule reads it there.
fn with_settings(mut endpoint: Value, wish: &Settings) -> Value {
    let mut rules = endpoint["relabelings"].as_array().cloned().unwrap_or_default();
    for (name, Setting { key, value }) in wish {
        if name == "path" || name == "scheme" {
            endpoint[name] = value.as_str().into();
        } else if name.starts_with("param_") {
            let source = label_name(&["__meta_kubernetes_pod_annotation_"], key);
            rules.push(json!({"sourceLabels": [source], "targetLabel": format!("__{name}")}));
        }
    }
    if !rules.is_empty() {
        endpoint["relabelings"] = rules.into();
    }
    endpoint
}

/// Without the labels that change with each release, unless there are no others.
pub fn lasting(labels: &Labels) -> Labels {
    let is_lasting = |key: &str| !["version", "chart", "hash"].iter().any(|end| key.ends_with(end));
    Some(labels.filtered(is_lasting))
        .filter(|kept| !kept.is_empty())
        .unwrap_or_else(|| labels.clone())
}
