//! Time and memory as the cluster grows, under churn, and through a relist.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use serde_json::{Value, json};

use crate::harness::objects::{With, object};
use crate::harness::server::review;
use crate::harness::{Server, Shell, eventually};
use crate::synthetic::{Mix, Synthetic};
use crate::{feeder, load};

const SECONDS: u64 = 8;
/// Workloads of the usual mix, by their number. The rollout of each is played.
const UPDATED: [(&str, usize); 3] = [
    ("a Deployment", 3),
    ("a Deployment with zone spread", 2),
    ("a StatefulSet with local volumes", 5),
];

pub fn run() {
    for (name, nodes, mix) in [
        ("mixed", 10, Mix::Usual),
        ("mixed", 500, Mix::Usual),
        ("mixed", 5000, Mix::Usual),
        ("stateful", 5000, Mix::Stateful),
    ] {
        let cluster = Synthetic { mix, ..Synthetic::of(nodes) };
        let (shell, started) = (Shell::new(), Instant::now());
        let feeder = feeder::serve(&shell, cluster);
        let server = Server::start(&shell, "--no-events");
        let (ready, mebibytes) = (started.elapsed(), |field| server.process.memory(field) / 1024);
        let pod_bytes = cluster.object("pods", 0).to_string().len();
        println!(
            "{name}: {nodes} nodes, {} pods of {pod_bytes} bytes, {} volumes: ready in {ready:.1?}",
            server.metric("indexed_objects pods"),
            cluster.numbers("persistentvolumes").len()
        );

        let drive = |object, seconds| {
            load::drive(
                server.ip,
                &server.certificate,
                "/validate",
                &review(&object, None),
                1,
                seconds,
            )
        };
        let meanwhile = drive(Synthetic::highly_available(), 1).percentile(99);
        eventually("the first audit is over", || server.metric("plimsoll_audits_total") > 0);
        let audit = started.elapsed().saturating_sub(ready);
        println!(
            "  the first audit: over within {audit:.1?}, with reviews at a p99 of {meanwhile:.2?}"
        );
        println!("  a denial: median {:.2?}", drive(cluster.too_many(), 2).percentile(50));

        let response = server.review("/validate", &Synthetic::highly_available(), None);
        assert!(
            response["allowed"] == true && !response.to_string().contains("not judged"),
            "{response}"
        );
        feeder.moves_wanted.store(usize::MAX, Relaxed);
        let latencies = drive(Synthetic::highly_available(), SECONDS);
        let (median, p99, changes) = (
            latencies.percentile(50),
            latencies.percentile(99),
            feeder.moves.load(Relaxed) as u64 / SECONDS,
        );
        println!(
            "  anti-affinity and zone spread, at {changes} pod changes a second: median {median:.2?}, p99 {p99:.2?}"
        );

        let steady = mebibytes("VmRSS");
        feeder.expired.store(true, Relaxed);
        eventually("the pods are listed again", || server.metric("watch_lists_total \"Pod\"") == 2);
        println!(
            "  memory: {steady} MiB, and at most {} MiB up to the end of a relist",
            mebibytes("VmHWM")
        );

        if mix == Mix::Usual {
            eventually("no watch is stale", || server.metric("watch_stale") == 0);
            UPDATED
                .into_iter()
                .for_each(|(what, number)| time_update(&server, what, &cluster.workload(number)));
        }

        feeder.moves_wanted.store(0, Relaxed);
        for keys in [10, 300] {
            let (edit, bytes) = hand_edit(keys);
            assert!(server.https.json("POST", "/resets", &edit).to_string().contains("will reset"));
            let latencies = load::drive(server.ip, &server.certificate, "/resets", &edit, 1, 2);
            println!(
                "  a hand edit of a ConfigMap of {bytes} bytes: median {:.2?}",
                latencies.percentile(50)
            );
        }
    }
}

fn time_update(server: &Server, what: &str, old: &Value) {
    let restart = json!({"spec": {"template": {"metadata": {"annotations": {"at": "now"}}}}});
    let new = old.clone().with(restart);
    let update = review(&new, Some(old));
    let latencies = load::drive(server.ip, &server.certificate, "/validate", &update, 1, 3);
    let response = server.review("/validate", &new, Some(old));
    let verdict = match (response["allowed"] == true, response["warnings"].is_null()) {
        (true, true) => "allowed",
        (true, false) => "warned",
        (false, _) => "denied",
    };
    println!(
        "  an update of {what}, {verdict}: median {:.2?}, p99 {:.2?}",
        latencies.percentile(50),
        latencies.percentile(99)
    );
}

/// The review of an edit to one key of a ConfigMap that Helm has installed, and its size.
fn hand_edit(keys: usize) -> (Value, usize) {
    let each = |value: &dyn Fn(usize) -> (String, Value)| (0..keys).map(value).collect::<Value>();
    let data = each(&|number| (format!("key-{number}"), format!("{number:0>200}").into()));
    let owned = each(&|number| (format!("f:key-{number}"), json!({})));
    let entry = |manager: &str, data: Value| json!({"manager": manager, "operation": "Update", "fieldsV1": {"f:data": data}});
    let stored = |data: &Value, entries: Value| {
        let annotations = json!({"meta.helm.sh/release-name": "shop"});
        let metadata = json!({"annotations": annotations, "managedFields": entries});
        object("v1", "ConfigMap", "settings").with(json!({"metadata": metadata, "data": data}))
    };
    let old = stored(&data, json!([entry("helm", owned.clone())]));
    let (kept, taken) = (owned.with(json!({"f:key-0": null})), json!({"f:key-0": {}}));
    let entries = json!([entry("helm", kept), entry("kubectl-edit", taken)]);
    let new = stored(&data.with(json!({"key-0": "tuned"})), entries);
    let options = json!({"request": {"options": {"fieldManager": "kubectl-edit"}}});
    (review(&new, Some(&old)).with(options), new.to_string().len())
}
