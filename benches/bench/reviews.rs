//! The CPU of single reviews on an irregular cluster of 5,000 nodes, and of a zone's loss the memory.

use std::time::Duration;

use serde_json::{Value, json};

use crate::awkward::{self, Input, restarted, spread_by, with_claims};
use crate::cost::{Cost, mark};
use crate::harness::objects::{HOSTNAME, With, ZONE, budget, hpa, object, service, workload};
use crate::harness::{Server, costly};
use crate::{irregular, shapes, tenants};

const NODES: usize = 5000;
const MOST_CPU: Duration = Duration::from_millis(50);
/// For the loss of a zone, beside an audit.
const MOST_MEMORY: f64 = 3.0;

pub fn run() {
    let input = irregular::generate(shapes::seed(), NODES);
    let shell = shapes::written("irregular-5000", &input);
    let server = Server::start(&shell, "--cluster cluster.json");
    for (name, object, is_allowed) in creates() {
        let (cpu, response) = timed(&server, &object, None);
        assert_eq!(response["allowed"], is_allowed, "{name}: {response}");
        println!("{name}: {cpu:.1?}: {}", mark(cpu <= MOST_CPU));
    }
    slowest_of("updates", &server, updates(&input));
    slowest_of("cordons", &server, cordons(&input));
    drop(server);

    let own_labels = shapes::written("own-labels-5000", &awkward::a_label_for_each_pod(NODES));
    for (name, shell) in [("irregular", shell), ("own-labels", own_labels)] {
        let [audit, loss] = ["audit".into(), format!("what-if lose -l {ZONE}=a")]
            .map(|command| Cost::of(&shell, &format!("{command} --cluster cluster.json")));
        let times = f64::from(loss.peak_kibibytes) / f64::from(audit.peak_kibibytes);
        println!(
            "{name}: audit {audit}; a zone's loss {loss}, {times:.1} times: {}",
            mark(times <= MOST_MEMORY)
        );
    }
}

/// Each with its verdict. The first review of a sort finds nothing that an earlier one has left.
fn creates() -> Vec<(String, Value, bool)> {
    let set = |replicas| workload("StatefulSet", "db", replicas).requesting("memory", "100Mi");
    let mut all = Vec::new();
    for class in ["lvm", "local", "zonal"] {
        for (replicas, is_allowed) in [(3, true), (500, true), (6000, false)] {
            let set = with_claims(spread_by(set(replicas).apart(), &[ZONE]), class);
            all.push((format!("{replicas} replicas apart, of the class {class}"), set, is_allowed));
        }
    }
    let hopeless = workload("Deployment", "big", 3).requesting("memory", "100Gi");
    let many = workload("Deployment", "many", 100_000).requesting("memory", "1Gi");
    let tier =
        json!({"minAvailable": 1, "selector": {"matchLabels": {"app": null, "tier": "web"}}});
    let hard = json!({"spec": {"hard": {"requests.memory": "1Gi"}}});
    let defaults = json!({"spec": {"limits": [{"type": "Container", "defaultRequest": {"ephemeral-storage": "1Gi"}}]}});
    let others = [
        ("a hopeless Deployment", hopeless, false),
        ("100,000 replicas, spread by host and zone", spread_by(many, &[HOSTNAME, ZONE]), false),
        ("a DaemonSet", workload("DaemonSet", "new", 0).requesting("memory", "1Gi"), true),
        ("64 claim templates", costly::many_claims(), false),
        ("600 node affinity terms too", tenants::many_node_terms(), false),
        ("1,800 extended resources", costly::many_resources(), false),
        ("a budget for a whole tier", budget("tier", "", tier), true),
        ("a budget that selects nothing", budget("none", "none", json!({"minAvailable": 1})), true),
        ("an HPA", hpa("none", 1, 1000), true),
        ("a Service that selects nothing", service("none", "none", "/metrics"), true),
        ("a quota", object("v1", "ResourceQuota", "tight").with(hard), true),
        ("a LimitRange", object("v1", "LimitRange", "defaults").with(defaults), true),
    ];
    all.extend(others.map(|(name, object, is_allowed)| (name.into(), object, is_allowed)));
    all
}

/// The manifests of the apply, and a restart of as many other workloads, each with what is stored.
fn updates(input: &Input) -> Vec<(Value, &Value)> {
    let is_workload = |own: &&Value| own["kind"] == "Deployment" || own["kind"] == "StatefulSet";
    let stored: Vec<_> = input.cluster.iter().filter(is_workload).collect();
    let applied = input.manifests.iter().map(|new| {
        let old = stored.iter().find(|old| old["metadata"] == new["metadata"]).unwrap();
        (new.clone(), *old)
    });
    let restarts = stored.iter().step_by(20).map(|old| (restarted((*old).clone()), *old));
    applied.chain(restarts).collect()
}

fn cordons(input: &Input) -> Vec<(Value, &Value)> {
    let nodes = input.cluster.iter().filter(|own| own["kind"] == "Node").step_by(25);
    nodes.map(|old| (old.clone().with(json!({"spec": {"unschedulable": true}})), old)).collect()
}

fn slowest_of(what: &str, server: &Server, updates: Vec<(Value, &Value)>) {
    let each = updates.into_iter().map(|(new, old)| (timed(server, &new, Some(old)).0, new));
    let mut all: Vec<_> = each.collect();
    all.sort_by_key(|(cpu, _)| *cpu);
    let (median, (slowest, object)) = (all[all.len() / 2].0, &all[all.len() - 1]);
    println!(
        "{} {what}: median {median:.1?}, slowest {slowest:.1?} for {}: {}",
        all.len(),
        object["metadata"]["name"],
        mark(*slowest <= MOST_CPU)
    );
}

/// Of the whole process. A review that ran out of time has no verdict, and stops the benchmark.
fn timed(server: &Server, object: &Value, old: Option<&Value>) -> (Duration, Value) {
    let before = server.process.cpu_time();
    let response = server.review("/validate", object, old);
    assert!(!response.to_string().contains("did not finish"), "{response}");
    (server.process.cpu_time().saturating_sub(before), response)
}
