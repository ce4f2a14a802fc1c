//! Another namespace's verdicts, the watches, CPU and memory beside one tenant's costly objects.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::feeder;
use crate::harness::objects::{HOSTNAME, REQUIRED, With, workload};
use crate::harness::server::review;
use crate::harness::{Server, Shell, costly};
use crate::load::Latencies;
use crate::synthetic::{Synthetic, node_name};

const SENDERS: usize = 8;
const FLOOD: Duration = Duration::from_secs(12);
/// The chart's.
const MEMORY_LIMIT: u32 = 384;

pub fn run() {
    let hopeless = workload("Deployment", "api", 1).requesting("memory", "1Ti");
    let repelling =
        |pods, terms| (0..pods).map(|n| costly::repelling_pod(n, &node_name(n), terms)).collect();
    let (claims, padded) = (costly::many_claims(), costly::padded(hopeless.clone()));
    for (name, shape, victim, stored) in [
        ("64 zonal claim templates", Some(claims.clone()), &hopeless, Vec::new()),
        ("the same, above 32 KiB", Some(costly::padded(claims)), &padded, Vec::new()),
        ("1,800 extended resources", Some(costly::many_resources()), &hopeless, Vec::new()),
        ("600 node affinity terms too", Some(many_node_terms()), &hopeless, Vec::new()),
        ("10 stored pods of 10,000 terms", None, &hopeless, repelling(10, 10_000)),
        ("1,000 stored pods of 64 terms", None, &hopeless, repelling(1000, 64)),
    ] {
        println!("{name}");
        measure(shape.as_ref(), victim, stored);
    }
}

/// Everything is sent by one user, as a deploy tool would, while 500 pods a second move.
fn measure(shape: Option<&Value>, victim: &Value, mut stored: Vec<Value>) {
    let shell = Shell::new();
    stored.push(costly::zonal_class(["zone-0", "zone-1", "zone-2"]));
    let feeder = feeder::serve_with(&shell, Synthetic::of(5000), stored);
    let server = Server::start(&shell, "--no-events --audit-interval=0");
    feeder.moves_wanted.store(usize::MAX, Relaxed);

    let end = Instant::now() + FLOOD;
    let (own, others) = std::thread::scope(|scope| {
        let send = |object, pause| {
            let server = &server;
            scope.spawn(move || send_until(end, server, object, pause))
        };
        let senders: Vec<_> = shape
            .into_iter()
            .flat_map(|shape| [shape; SENDERS])
            .map(|shape| send(shape, Duration::ZERO))
            .collect();
        let others = send(victim, Duration::from_millis(100)).join().unwrap();
        (senders.into_iter().flat_map(|sender| sender.join().unwrap()).collect::<Vec<_>>(), others)
    });
    let stale = server.metric("plimsoll_watch_stale");
    feeder.moves_wanted.store(0, Relaxed);
    std::thread::sleep(Duration::from_secs(1));
    let before = server.process.cpu_time();
    std::thread::sleep(Duration::from_secs(1));
    let busy = server.process.cpu_time().saturating_sub(before);
    let peak = server.process.memory("VmHWM") / 1024;

    if shape.is_some() {
        println!("  its own reviews: {}", summary(own));
    }
    let are_all_denied = others.iter().all(|(is_denied, _)| *is_denied);
    println!("  another namespace's: {}", summary(others));
    println!(
        "  {stale} stale watches, at most {peak} MiB, {busy:.0?} of CPU in the second second after"
    );
    let holds = are_all_denied && stale == 0 && peak <= MEMORY_LIMIT && busy.as_millis() < 50;
    println!("  {}", if holds { "ok" } else { "MISSED" });
}

/// Whether each was denied, and how long its answer took.
fn send_until(
    end: Instant,
    server: &Server,
    object: &Value,
    pause: Duration,
) -> Vec<(bool, Duration)> {
    let (body, mut answers) = (review(object, None), Vec::new());
    while Instant::now() < end {
        let started = Instant::now();
        let answer = server.https.json("POST", "/validate?timeout=5s", &body);
        answers.push((answer["response"]["allowed"] == false, started.elapsed()));
        std::thread::sleep(pause);
    }
    answers
}

fn summary(answers: Vec<(bool, Duration)>) -> String {
    let denied = answers.iter().filter(|(is_denied, _)| *is_denied).count();
    let took = Latencies::new(answers.into_iter().map(|(_, took)| took).collect());
    let (median, longest) = (took.percentile(50), took.percentile(100));
    format!("{denied} of {} denied, median {median:.0?}, at most {longest:.0?}", took.count())
}

/// Just within the limits: each node is held against 600 terms, in each of many sweeps.
pub fn many_node_terms() -> Value {
    let term = |key: String| json!({"matchExpressions": [{"key": key, "operator": "Exists"}]});
    let keys = (0..600).map(|n| format!("k{n}")).chain([HOSTNAME.into()]);
    let affinity = json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": keys.map(term).collect::<Value>()}}});
    costly::many_claims().with_pod(json!({"affinity": affinity})).requesting("memory", "1Gi")
}
