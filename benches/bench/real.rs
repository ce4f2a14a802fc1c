//! Through a real API server.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::objects::{With, global, workload};
use crate::harness::soak::Soak;
use crate::harness::{ControlPlane, Server, eventually};
use crate::load::Latencies;
use crate::synthetic::{PODS_PER_NODE, Synthetic};

/// Five minutes of denials, each for an object of its own. In audit mode, one minute for one object.
pub fn soak() {
    for (mode, seconds, objects) in [("enforce", 300, u32::MAX), ("audit", 60, 1)] {
        println!("{mode} mode, {seconds} s: {:?}", Soak::run(mode, seconds, objects));
    }
}

/// What both webhooks add to the apply of a StatefulSet that is mutated and judged.
pub fn apply() {
    let plane = ControlPlane::with_nodes(10);
    let body =
        workload("StatefulSet", "db", 3).limited_to("memory", "1Gi").spread("ha").to_string();
    let measure = |label: &str| {
        let once = |_| {
            let started = Instant::now();
            assert_eq!(
                plane
                    .api
                    .send(
                        "POST",
                        "/apis/apps/v1/namespaces/default/statefulsets?dryRun=All",
                        &*body
                    )
                    .0,
                201
            );
            started.elapsed()
        };
        let latencies = Latencies::new((0..1200).map(once).collect::<Vec<_>>().split_off(200));
        println!(
            "{label}: median {:.2?}, p99 {:.2?}",
            latencies.percentile(50),
            latencies.percentile(99)
        );
    };
    measure("no webhook");
    let _server = plane.serve("");
    measure("both webhooks");
}

/// `PLIMSOLL_BENCH_PODS` pods, listed from and then watched on a real API server.
pub fn watch() {
    let pods: usize =
        std::env::var("PLIMSOLL_BENCH_PODS").map_or(20_000, |pods| pods.parse().unwrap());
    let (plane, cluster) = (ControlPlane::start(), Synthetic::of(pods / PODS_PER_NODE));
    let create = |object: serde_json::Value| {
        drop(plane.api.create(&object.with(json!({"metadata": {"resourceVersion": null}}))))
    };
    // With no owner and no stand-in kubelet at work, the pods stay as they are created.
    let pod = |index| {
        cluster
            .pod(index, index)
            .with(json!({"metadata": {"ownerReferences": null, "labels": {"unmanaged": "true"}}}))
    };
    (0..=pods / 300 + 1)
        .for_each(|team| create(global("v1", "Namespace", &format!("team-{team}"))));
    (0..cluster.nodes).for_each(|index| create(Synthetic::node(index)));
    std::thread::scope(|scope| {
        for worker in 0..8 {
            scope.spawn(move || (worker..pods).step_by(8).for_each(|index| create(pod(index))));
        }
    });

    let started = Instant::now();
    let server = Server::start(&plane, "--no-events");
    let indexed = || usize::try_from(server.metric("indexed_objects pods")).unwrap();
    println!(
        "{} pods: ready in {:.1?}, {} MiB at most",
        indexed(),
        started.elapsed(),
        server.process.memory("VmHWM") / 1024
    );
    let lag = |index| {
        create(pod(index));
        let created = Instant::now();
        while indexed() <= index && created.elapsed() < Duration::from_secs(30) {}
        created.elapsed()
    };
    let lags = Latencies::new((pods..pods + 200).map(lag).collect());
    eventually("every pod is indexed", || indexed() == pods + 200);
    println!(
        "from a pod's creation to the index: median {:.2?}, p99 {:.2?}",
        lags.percentile(50),
        lags.percentile(99)
    );
}
