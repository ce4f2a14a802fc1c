//! Work that must grow no faster than its input. Each is done at two sizes, one ten times the other.

use std::io::Write;
use std::process::Stdio;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::objects::{With, list, workload};
use crate::harness::server::review;
use crate::harness::{BINARY, Shell};
use crate::synthetic::{Mix, Synthetic};
use crate::{feeder, load};

pub fn run() {
    one_namespace();
    many_manifests();
    far_reaching_anti_affinity();
    one_large_deployment();
    large_files();
}

/// Runs a command that is to find nothing wrong, and says how long it took and its peak memory.
pub fn measured(shell: &Shell, arguments: &str) -> String {
    let started = Instant::now();
    let output = std::fs::File::create(shell.path("output")).unwrap();
    let mut command = shell.command(BINARY);
    let mut child =
        command.args(arguments.split(' ')).stdout(output).stderr(Stdio::null()).spawn().unwrap();
    let mut peak = 0;
    let status = loop {
        peak = peak_kibibytes(child.id()).unwrap_or(peak);
        match child.try_wait().unwrap() {
            Some(status) => break status,
            None => std::thread::sleep(Duration::from_millis(2)),
        }
    };
    assert!(status.success(), "plimsoll {arguments}: {status}");
    format!("{:.2?}, {} MiB", started.elapsed(), peak / 1024)
}

fn peak_kibibytes(process: u32) -> Option<u32> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}

fn audited(cluster: Synthetic) -> String {
    let shell = Shell::new();
    cluster.write(&shell.path("cluster.json"));
    measured(&shell, "audit --cluster cluster.json")
}

fn one_namespace() {
    for workloads in [500, 5000] {
        let cluster = Synthetic { workloads, per_namespace: workloads, ..Synthetic::of(5000) };
        println!(
            "audit of one namespace with {workloads} workloads and Services: {}",
            audited(cluster)
        );

        let shell = Shell::new();
        let (feeder, server) = feeder::start(&shell, cluster);
        std::thread::sleep(Duration::from_secs(5));
        let before = server.process.cpu_time();
        feeder.moves_wanted.store(2, Relaxed);
        std::thread::sleep(Duration::from_secs(2));
        assert_eq!(feeder.moves.load(Relaxed), 2);
        println!(
            "  CPU in the 2 s after two pod changes: {:.2?}",
            server.process.cpu_time().saturating_sub(before)
        );
    }
}

fn many_manifests() {
    let cluster = Synthetic { workloads: 1000, mix: Mix::Stateless, ..Synthetic::of(5000) };
    let shell = Shell::new();
    cluster.write(&shell.path("cluster.json"));
    for count in [100, 1000] {
        let new = (0..count).map(|number| {
            workload("Deployment", &format!("new-{number}"), 3)
                .requesting("memory", &format!("{}Mi", 100 + number))
        });
        let restart =
            json!({"spec": {"template": {"metadata": {"annotations": {"restarted": "now"}}}}});
        let rolled = (0..count).map(|number| cluster.workload(number).with(restart.clone()));
        shell.write("new.json", list(new).to_string());
        shell.write("rolled.json", list(rolled).to_string());
        let [new, rolled] = ["new", "rolled"]
            .map(|file| measured(&shell, &format!("check {file}.json --cluster cluster.json")));
        println!(
            "check of {count} workloads beside 15,000 pods: {new} if they are new; {rolled} if all roll"
        );
    }
}

fn far_reaching_anti_affinity() {
    for workloads in [1000, 10_000] {
        let cluster = Synthetic { workloads, mix: Mix::Repelling, ..Synthetic::of(5000) };
        let shell = Shell::new();
        let (_feeder, server) = feeder::start(&shell, cluster);
        let plain = review(&workload("Deployment", "plain", 3).requesting("memory", "1Gi"), None);
        let median =
            load::drive(server.ip, &server.certificate, "/validate", &plain, 1, 2).percentile(50);
        drop(server);
        println!(
            "beside {workloads} terms with namespaceSelector {{}}: a plain review {median:.2?}; audit {}",
            audited(cluster)
        );
    }
}

fn one_large_deployment() {
    for replicas in [3000, 30_000] {
        let cluster =
            Synthetic { workloads: 1, replicas, mix: Mix::Stateless, ..Synthetic::of(5000) };
        let shell = Shell::new();
        let (_feeder, server) = feeder::start(&shell, cluster);
        println!(
            "CPU to list one Deployment's {replicas} pods, and the nodes: {:.2?}",
            server.process.cpu_time()
        );
    }
}

fn large_files() {
    let shell = Shell::new();
    let mut file =
        std::io::BufWriter::new(std::fs::File::create(shell.path("cluster.yaml")).unwrap());
    writeln!(file, "apiVersion: v1\nitems:").unwrap();
    for object in Synthetic::of(660).objects() {
        let text = serde_saphyr::to_string(&object).unwrap();
        writeln!(file, "- {}", text.trim_end().replace('\n', "\n  ")).unwrap();
    }
    writeln!(file, "kind: List").unwrap();
    drop(file);
    let megabytes = |name| std::fs::metadata(shell.path(name)).unwrap().len() / 1_000_000;
    let figures = measured(&shell, "audit --cluster cluster.yaml");
    println!("audit of a YAML List of {} MB: {figures}", megabytes("cluster.yaml"));

    let _feeder = feeder::serve(&shell, Synthetic::of(5000));
    let figures = measured(&shell, "snapshot");
    println!("snapshot of 150,000 pods, {} MB: {figures}", megabytes("output"));
}
