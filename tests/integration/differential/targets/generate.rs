//! A seeded random pod, with its Services and the jobs that look at it.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::harness::kubelet::ROUTABLE;
use crate::harness::objects::{With, object};
use crate::harness::scrapers::{annotation_job, within};
use crate::harness::tools;

const PORTS: [(&str, u16); 4] = [("metrics", 9090), ("http", 80), ("web", 8080), ("", 9102)];
const META: &str = "__meta_kubernetes_";

/// Labels that a rule may read, each with expressions that some of their values match.
const SOURCES: [(&str, &[&str]); 17] = [
    ("pod_label_app", &["web", "w.b|api", r"\w+", "(?i)WEB", "db"]),
    ("pod_label_example_com_tier", &["front", "(.+)", "", "v1.2"]),
    ("pod_labelpresent_example_com_tier", &["true"]),
    ("pod_annotation_prometheus_io_scrape", &["true", "true|false", "True"]),
    ("pod_annotation_example_com_monitored", &["true"]),
    ("pod_annotationpresent_example_com_note", &["true"]),
    ("pod_container_name", &["main", "side.*", "[ms].*", ""]),
    ("pod_container_init", &["true", "false"]),
    ("pod_container_port_name", &["metrics", ".*metrics|web", "", "(.+)"]),
    ("pod_container_port_number", &[r"9\d{3}", "80", r"\Q80\E.*"]),
    ("pod_container_port_protocol", &["TCP", "UDP"]),
    ("service_name", &["first", "(first|second)", ""]),
    ("service_label_team", &["shop", ".+"]),
    ("service_annotation_prometheus_io_scrape", &["true"]),
    ("ENDPOINT_port_name", &["metrics", "web|http", ""]),
    ("ENDPOINT_address_target_kind", &["Pod"]),
    ("pod_phase", &["Running", "Failed|Succeeded"]),
];

pub struct Case {
    pub namespace: String,
    pub pod: Value,
    pub services: Vec<Value>,
    pub jobs: Vec<Value>,
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let (rng, namespace) = (&mut Rng::with_seed(seed), format!("case-{seed}"));
        let pod = within(&namespace, pod(rng));
        let names = &["first", "second", "third"][..rng.usize(..=3)];
        let services = names.iter().map(|name| within(&namespace, service(rng, name))).collect();
        let jobs = (0..rng.usize(2..=4)).map(|number| job(rng, &namespace, number)).collect();
        Self { namespace, pod, services, jobs }
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn some_ports(rng: &mut Rng) -> Vec<(&'static str, u16)> {
    PORTS.into_iter().filter(|_| rng.u8(..3) == 0).collect()
}

fn annotations(rng: &mut Rng) -> Value {
    let all: [(&str, &[&str]); 7] = [
        ("prometheus.io/scrape", &["true", "true", "true", "false", "True"]),
        ("prometheus.io/port", &["9090", "80", "9999", "metrics"]),
        ("prometheus.io/path", &["/stats", "stats", ""]),
        ("prometheus.io/scheme", &["https", "HTTP"]),
        ("prometheus.io/param_format", &["text"]),
        ("example.com/monitored", &["true", "false", "later"]),
        ("example.com/note", &["anything"]),
    ];
    let mut drawn = json!({});
    for (position, (key, values)) in all.into_iter().enumerate() {
        if rng.u8(..10) < if position < 2 { 8 } else { 3 } {
            drawn[key] = pick(rng, values).into();
        }
    }
    drawn
}

fn pod(rng: &mut Rng) -> Value {
    let mut containers = ["main", "sidecar", "setup"]
        .map(|name| json!({"name": name, "image": "app:1", "ports": []}));
    for (name, number) in PORTS {
        let protocol = pick(rng, &["TCP", "TCP", "TCP", "UDP"]);
        if let Some(container) = containers.get_mut(pick(rng, &[0, 0, 1, 2, 3, 3])) {
            let port = json!({"name": name, "containerPort": number, "protocol": protocol});
            container["ports"].as_array_mut().unwrap().push(port);
        }
    }
    let init = &containers[2..2 + rng.usize(..2)];
    let spec = json!({"nodeName": "node-1", "containers": containers[..rng.usize(1..=2)], "initContainers": init});
    let tier = pick(rng, &[None, Some("front"), Some("v1-2"), Some("")]);
    let labels = json!({"app": "web", "example.com/tier": tier, ROUTABLE: "true"});
    object("v1", "Pod", "web").with(
        json!({"metadata": {"labels": labels, "annotations": annotations(rng)}, "spec": spec}),
    )
}

fn service(rng: &mut Rng, name: &str) -> Value {
    let mut drawn = some_ports(rng);
    if drawn.len() != 1 {
        drawn.retain(|(name, _)| !name.is_empty());
    }
    drawn.extend(drawn.is_empty().then_some(PORTS[0]));
    let ports = drawn.into_iter().map(|(name, port)| {
        let (other_name, other_number) = pick(rng, &PORTS[..3]);
        let target = [json!(port), json!(port), json!(other_name), json!(other_number)];
        json!({"name": name, "port": port, "targetPort": target[rng.usize(..4)]})
    });
    let ports: Vec<_> = ports.collect();
    let spec = json!({"clusterIP": "None", "selector": {"app": pick(rng, &["web", "web", "web", "api"])}, "ports": ports});
    let labels = json!({"team": pick(rng, &[None, Some("shop"), Some("bank")])});
    object("v1", "Service", name).with(
        json!({"metadata": {"labels": labels, "annotations": annotations(rng)}, "spec": spec}),
    )
}

/// This Prometheus reads EndpointSlices in a version that Kubernetes 1.25 took away.
pub fn roles() -> &'static [&'static str] {
    if tools::minor_version() < 25 {
        &["pod", "endpoints", "endpointslice"]
    } else {
        &["pod", "endpoints"]
    }
}

fn job(rng: &mut Rng, namespace: &str, number: usize) -> Value {
    let role = pick(rng, roles());
    let mut job = if rng.bool() { annotation_job(role) } else { json!({"relabel_configs": []}) };
    let rules = job["relabel_configs"].as_array_mut().unwrap();
    for _ in 0..rng.usize(..4) {
        let position = rng.usize(..=rules.len());
        rules.splice(position..position, more_rules(rng, role));
    }
    let names = [pick(rng, &[namespace, namespace, namespace, namespace, namespace, "default"])];
    let mut discovery = json!({"role": role, "namespaces": {"names": names}});
    if rng.u8(..5) == 0 {
        let of = if role == "pod" { role } else { pick(rng, &[role, "pod", "service"]) };
        let selector = [
            ("label", "app=web"),
            ("label", "team in (shop)"),
            ("label", "!team"),
            ("field", "metadata.name=first"),
        ];
        let (by, text) = pick(rng, &selector);
        discovery["selectors"] = json!([{"role": of, by: text}]);
    }
    let scheme = pick(rng, &[None, None, None, Some("https")]);
    let path = pick(rng, &[None, None, Some("/federate")]);
    job.with(json!({"job_name": format!("{namespace}/{number}"), "kubernetes_sd_configs": [discovery], "scheme": scheme, "metrics_path": path}))
}

fn more_rules(rng: &mut Rng, role: &str) -> Vec<Value> {
    let object = if role == "endpointslice" { role } else { "endpoint" };
    let source = |rng: &mut Rng| {
        let (name, patterns) = pick(rng, &SOURCES);
        (format!("{META}{}", name.replace("ENDPOINT", object)), pick(rng, patterns))
    };
    let ((first, regex), (second, other_regex)) = (source(rng), source(rng));
    let action = pick(rng, &["keep", "Keep", "drop"]);
    match rng.u8(..12) {
        0 | 1 => vec![json!({"action": action, "source_labels": [first], "regex": regex})],
        2 => vec![
            json!({"action": action, "source_labels": [first, second], "separator": "~", "regex": format!("({regex})~({other_regex})")}),
        ],
        // The path shows what discovery gave.
        3 | 4 => {
            let replacement = pick(rng, &["/$1/$2", "/${2}x/$1x", "/$$/${name}", ""]);
            vec![
                json!({"source_labels": [first, second], "regex": "(?P<name>.*);(.*)", "replacement": replacement, "target_label": "__metrics_path__"}),
            ]
        }
        5 => {
            let replacement = pick(rng, &["$1:9090", "$1", "$1:80", "", "$1/x"]);
            vec![
                json!({"source_labels": ["__address__"], "regex": r"([^:]+)(:\d+)?", "replacement": replacement, "target_label": "__address__"}),
            ]
        }
        6 | 7 => {
            let target = pick(
                rng,
                &["kept", "__tmp_kept", "__meta_gone", "instance", "__param_a", "of_${1}"],
            );
            vec![json!({"source_labels": [first], "target_label": target})]
        }
        8 => vec![
            json!({"action": "labelmap", "regex": format!("{META}{}", pick(rng, &["(pod_container_.+)", "(service_name)", "(.*)_port_name"]))}),
        ],
        9 => vec![
            json!({"action": "labeldrop", "regex": pick(rng, &["service|kept", "pod_container_.*", ".*annotation.*", "__scheme__"])}),
        ],
        10 => {
            vec![json!({"action": "labelkeep", "regex": pick(rng, &["__.*|job", "__.*__", "job"])})]
        }
        _ => {
            let source = pick(rng, &[&*first, &first, &first, "__address__"]);
            let hash = json!({"action": "hashmod", "source_labels": [source], "modulus": 3, "target_label": "__tmp_hash"});
            vec![hash, json!({"action": "keep", "source_labels": ["__tmp_hash"], "regex": "0|1"})]
        }
    }
}
