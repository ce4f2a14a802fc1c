//! What the model of Prometheus costs: the mixed cluster with the stock jobs, and a monitor for one
//! workload in five.

use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::{Value, json};

use crate::cost::Cost;
use crate::harness::objects::With;
use crate::harness::scrapers::{annotation_job, monitor, prometheus, server, with_rule, within};
use crate::harness::server::review;
use crate::harness::{Server, Shell};
use crate::synthetic::Synthetic;
use crate::{feeder, load};

pub fn run() {
    let cluster = Synthetic::of(5000);
    println!("without scrapers");
    let without = serve(cluster, Vec::new());
    // The stock jobs scrape the pods through their Services, so Plimsoll leaves them no copy.
    for (name, has_copies) in
        [("with scrapers", false), ("the same, while the copies are still there", true)]
    {
        println!("{name}");
        let with = serve(Synthetic { has_copies, ..cluster }, scrapers(cluster));
        println!("  that is {:+.1}%", (f64::from(with) / f64::from(without) - 1.0) * 100.0);
    }

    for (name, per_namespace) in [("20 to a namespace", 20), ("all in one namespace", usize::MAX)] {
        for workloads in [1000, 10_000] {
            let (cluster, shell) =
                (Synthetic { workloads, per_namespace, ..cluster }, Shell::new());
            cluster.write(&shell.path("cluster.json"));
            let plain = Cost::of(&shell, "audit --cluster cluster.json");
            let mut file =
                std::fs::File::options().append(true).open(shell.path("cluster.json")).unwrap();
            scrapers(cluster).iter().for_each(|object| writeln!(file, "{object}").unwrap());
            let scraped = Cost::of(&shell, "audit --cluster cluster.json");
            println!(
                "audit of {workloads} workloads, {name}: {plain} without scrapers; {scraped} with"
            );
        }
    }
}

/// The Prometheus chart's jobs for annotations, probes and the API server, and beside that one
/// Prometheus Operator's. Half of the monitors are for pods, and one in four looks in every namespace.
fn scrapers(cluster: Synthetic) -> Vec<Value> {
    let keeping = |name: &str, role: &str, source: &str, regex: &str| {
        let rule = json!({"action": "keep", "source_labels": [format!("__meta_kubernetes_{source}")], "regex": regex});
        with_rule(
            json!({"job_name": name, "kubernetes_sd_configs": [{"role": role}], "relabel_configs": []}),
            rule,
        )
    };
    let jobs = [
        annotation_job("pod"),
        annotation_job("endpointslice"),
        keeping("slow-pods", "pod", "pod_annotation_prometheus_io_scrape_slow", "true"),
        keeping("slow", "endpointslice", "service_annotation_prometheus_io_scrape_slow", "true"),
        keeping("api", "endpointslice", "service_name", "kubernetes"),
        keeping("probes", "service", "service_annotation_prometheus_io_probe", "true"),
        keeping("pushgateway", "service", "service_annotation_prometheus_io_probe", "pushgateway"),
    ];
    let monitors = (0..cluster.workloads / 5).map(|number| monitor_of(cluster, number));
    server("stock", &jobs).into_iter().chain([prometheus()]).chain(monitors).collect()
}

fn monitor_of(cluster: Synthetic, number: usize) -> Value {
    let metadata = cluster.workload(number * 5 + 2)["metadata"].take();
    let app = metadata["name"].as_str().unwrap();
    let rule = json!({"sourceLabels": ["__meta_kubernetes_pod_label_app"], "regex": format!("({app})(-.+)?"), "targetLabel": "app"});
    let (kind, port) =
        if number.is_multiple_of(2) { ("ServiceMonitor", "http") } else { ("PodMonitor", "main") };
    let own = monitor(kind, app, &json!({"port": port, "interval": "30s", "relabelings": [rule]}))
        .with(json!({"metadata": {"labels": metadata["labels"]}}));
    if number % 8 < 2 {
        return within("monitoring", own)
            .with(json!({"spec": {"namespaceSelector": {"any": true}}}));
    }
    within(metadata["namespace"].as_str().unwrap(), own)
}

/// Returns its memory in KiB, after the reviews.
fn serve(cluster: Synthetic, extra: Vec<Value>) -> u32 {
    let (shell, has_scrapers) = (Shell::new(), !extra.is_empty());
    let feeder = feeder::serve_with(&shell, cluster, extra);
    let server = feeder::audited(Server::start(&shell, "--no-events"));
    std::thread::sleep(Duration::from_secs(10));
    feeder.moves_wanted.store(usize::MAX, Relaxed);

    let stored = cluster.object("deployments", 2);
    let rolled = stored
        .clone()
        .with(json!({"spec": {"template": {"metadata": {"annotations": {"restarted": "now"}}}}}));
    let rollout = review(&rolled, Some(&stored));
    let mutation = server.review("/mutate", &rolled, Some(&stored));
    assert_eq!(mutation["patch"].is_string(), has_scrapers && cluster.has_copies, "a copy goes");
    for (name, path, request) in [
        ("a rollout, mutated", "/mutate", &rollout),
        ("a rollout, validated", "/validate", &rollout),
        ("a Service", "/validate", &review(&cluster.object("services", 2), None)),
        ("a monitor for every namespace", "/validate", &review(&monitor_of(cluster, 0), None)),
    ] {
        let latencies = load::drive(server.ip, &server.certificate, path, request, 1, 4);
        println!(
            "  {name}: median {:.2?}, p99 {:.2?}",
            latencies.percentile(50),
            latencies.percentile(99)
        );
    }
    let memory = server.process.memory("VmRSS");
    println!("  memory: {} MiB", memory / 1024);
    memory
}
