//! Custom resources on nodes of 4 cores and 8Gi, under the shipped policies unless a test has its own.

mod policies;
mod shipped;
mod updates;

use serde_json::{Value, json};

use crate::engine::review::Outcome;
use crate::scene::Scene;
use crate::scene::objects::{HOSTNAME, REQUIRED, With, global, node, object, pod, workload};

const ES_CLUSTER: &str = "elasticsearch.k8s.elastic.co/cluster-name";

fn on(nodes: usize) -> Scene {
    let default = json!({"storageclass.kubernetes.io/is-default-class": "true"});
    let class = global("storage.k8s.io/v1", "StorageClass", "standard")
        .with(json!({"metadata": {"annotations": default}, "provisioner": "example.com/disk"}));
    Scene::new((1..=nodes).map(node)).with([class])
}

fn resource(api_version: &str, kind: &str, spec: Value) -> Value {
    object(api_version, kind, "db").with(Value::from_iter([("spec", spec)]))
}

fn edited(resource: &Value, spec: Value) -> Value {
    resource.clone().with(Value::from_iter([("spec", spec)]))
}

fn monitoring(kind: &str, spec: Value) -> Value {
    resource("monitoring.coreos.com/v1", kind, spec)
}

fn postgres(spec: Value) -> Value {
    resource("postgresql.cnpg.io/v1", "Cluster", spec)
}

fn rabbit(spec: Value) -> Value {
    resource("rabbitmq.com/v1beta1", "RabbitmqCluster", spec)
}

fn elastic(node_sets: &[Value]) -> Value {
    resource("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", json!({"nodeSets": node_sets}))
}

fn node_set(name: &str, count: u32, amount: &str) -> Value {
    let main = json!({"name": "elasticsearch", "resources": memory(amount)});
    json!({"name": name, "count": count, "podTemplate": {"spec": {"containers": [main]}}})
}

fn kafka_pool(spec: Value) -> Value {
    resource("kafka.strimzi.io/v1", "KafkaNodePool", spec)
        .with(json!({"metadata": {"labels": {"strimzi.io/cluster": "db"}}}))
}

fn kafka(spec: &Value) -> Value {
    resource("kafka.strimzi.io/v1", "Kafka", json!({"kafka": spec}))
}

/// One with a Deployment's fields, whose pods take a node each.
fn templated(api_version: &str, kind: &str, replicas: u32) -> Value {
    let like = workload("Deployment", "db", replicas).requesting("memory", "5Gi");
    like.with(json!({"apiVersion": api_version, "kind": kind}))
}

fn rollout(replicas: u32, strategy: &Value) -> Value {
    edited(&templated("argoproj.io/v1alpha1", "Rollout", replicas), json!({"strategy": strategy}))
}

fn memory(amount: &str) -> Value {
    json!({"requests": {"memory": amount}})
}

fn apart_by(selector: &Value) -> Value {
    json!({"podAntiAffinity": {REQUIRED: [{"topologyKey": HOSTNAME, "labelSelector": selector}]}})
}

/// Pods that an operator has made, by way of a controller of which nothing is known.
fn running(stem: &str, labels: &Value, amount: &str, nodes: &[usize]) -> Vec<Value> {
    let each = nodes.iter().enumerate().map(|(ordinal, node)| {
        pod(&format!("{stem}-{ordinal}"), *node, amount)
            .with(json!({"metadata": {"labels": labels}}))
            .owned_by(&object("example.com/v1", "PodSet", stem))
    });
    each.collect()
}

/// Every finding, each with its severity and code.
fn said(outcome: &Outcome) -> String {
    let each = outcome.findings.iter().map(|finding| {
        format!("{} {}: {}\n", finding.severity.name(), finding.code.name(), finding.message)
    });
    each.collect::<Vec<_>>().concat()
}

#[track_caller]
fn assert_denied(outcome: &Outcome, saying: &str) {
    let said = said(outcome);
    assert!(!outcome.is_allowed() && said.contains(saying), "expected {saying:?} in: {said}");
}

#[track_caller]
fn assert_warned(outcome: &Outcome, saying: &str) {
    let said = said(outcome);
    assert!(outcome.is_allowed() && said.contains(saying), "expected {saying:?} in: {said}");
}

/// It was judged, and every pod has a place.
#[track_caller]
fn assert_fits(outcome: &Outcome) {
    let fits = outcome.fit.is_some_and(|fit| fit.placeable == fit.wanted);
    assert!(
        fits && !said(outcome).contains("fit-together"),
        "{:?}: {}",
        outcome.fit,
        said(outcome)
    );
}

#[track_caller]
fn assert_not_judged(outcome: &Outcome) {
    assert!(outcome.fit.is_none() && outcome.findings.is_empty(), "{}", said(outcome));
}
