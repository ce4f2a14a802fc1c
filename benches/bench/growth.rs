//! Work that must grow no faster than its input. Each is done at two sizes, one ten times the other.

use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::json;

use crate::cost::{Cost, mark};
use crate::harness::objects::{With, list, workload};
use crate::harness::server::review;
use crate::harness::{Server, Shell};
use crate::synthetic::{Mix, Synthetic};
use crate::{feeder, load};

pub fn run() {
    one_namespace();
    many_manifests();
    far_reaching_anti_affinity();
    one_large_deployment();
}

fn audited(cluster: Synthetic) -> Cost {
    let shell = Shell::new();
    cluster.write(&shell.path("cluster.json"));
    Cost::of(&shell, "audit --cluster cluster.json")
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
            .map(|file| Cost::of(&shell, &format!("check {file}.json --cluster cluster.json")));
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
            "CPU to list and audit one Deployment's {replicas} pods, and the nodes: {:.2?}",
            server.process.cpu_time()
        );
    }
}

/// The memory of a whole cluster from a file, in each form that kubectl and `snapshot` write.
pub fn large_files() {
    for (name, mix, most) in [("mixed", Mix::Usual, 150), ("stateful", Mix::Stateful, 250)] {
        let (shell, cluster) = (Shell::new(), Synthetic { mix, ..Synthetic::of(5000) });
        cluster.write(&shell.path("cluster.json"));
        let server = Server::start(&shell, "--cluster cluster.json");
        let peak = server.process.memory("VmHWM") / 1024;
        println!("{name}: serve from a file: at most {peak} MiB: {}", mark(peak <= most));
        drop(server);

        let _feeder = feeder::serve(&shell, cluster);
        let snapshot = Cost::of(&shell, "snapshot");
        std::fs::rename(shell.path("output"), shell.path("snapshot.json")).unwrap();
        println!("  snapshot, {} MB: {snapshot}", megabytes(&shell, "snapshot.json"));
        for file in ["cluster.json", "snapshot.json"] {
            let audit = Cost::of(&shell, &format!("audit --cluster {file}"));
            println!("  audit of {file}: {audit}: {}", mark(audit.mebibytes() <= most));
        }
    }
    yaml_list();
}

fn megabytes(shell: &Shell, file: &str) -> u64 {
    std::fs::metadata(shell.path(file)).unwrap().len() / 1_000_000
}

fn yaml_list() {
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
    let audit = Cost::of(&shell, "audit --cluster cluster.yaml");
    println!("audit of a YAML List of {} MB: {audit}", megabytes(&shell, "cluster.yaml"));
}
