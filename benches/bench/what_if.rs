//! Drains and outages on 5,000 nodes and 150,000 pods, from the command line and as a cordon.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::feeder;
use crate::harness::objects::With;
use crate::harness::{BINARY, Shell};
use crate::synthetic::{Mix, Synthetic};

pub fn run() {
    for (name, mix) in
        [("mixed", Mix::Usual), ("stateless", Mix::Stateless), ("stateful", Mix::Stateful)]
    {
        let (cluster, shell) = (Synthetic { mix, ..Synthetic::of(5000) }, Shell::new());
        write_snapshot(cluster, &shell);
        println!("{name}:");
        for number in [7, 2500, 4999] {
            let node = Synthetic::node(number)["metadata"]["name"].take();
            let (loading, answering, text) = timed(&shell, &["drain", node.as_str().unwrap()]);
            println!(
                "  {}: {answering:.1?}, after {loading:.1?} to load",
                text.lines().next().unwrap()
            );
        }
        let (loading, answering, text) = timed(&shell, &[]);
        let summary = text.lines().find(|line| line.contains(" scenarios: ")).unwrap();
        println!("  {summary}: {answering:.1?}, after {loading:.1?} to load");
        html_report(&shell);
        cordons(cluster, &shell);
    }
}

/// One kind is hidden, because the note about that is printed as soon as the cluster is loaded.
pub fn write_snapshot(cluster: Synthetic, shell: &Shell) {
    let path = shell.path("cluster.json");
    cluster.write(&path);
    let marker = json!({
        "apiVersion": "plimsoll.dev/v1alpha1", "kind": "PlimsollSnapshot", "format": 1,
        "hidden": ["runtimeclasses"], "read": ["poddisruptionbudgets", "controllerrevisions"],
    });
    writeln!(std::fs::File::options().append(true).open(path).unwrap(), "{marker}").unwrap();
}

/// The time until the first note, the time from then until the answer, and the answer.
pub fn timed(shell: &Shell, question: &[&str]) -> (Duration, Duration, String) {
    let started = Instant::now();
    let mut command = shell.command(BINARY);
    command.args(["what-if", "--cluster", "cluster.json"]).args(question);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut notes, mut output) = (
        BufReader::new(child.stderr.take().unwrap()),
        BufReader::new(child.stdout.take().unwrap()),
    );
    let (mut note, mut text) = (String::new(), String::new());
    notes.read_line(&mut note).unwrap();
    let loaded = Instant::now();
    assert!(note.starts_with("note: cannot read runtimeclasses"), "{note}");
    output.read_line(&mut text).unwrap();
    let answering = loaded.elapsed();
    output.read_to_string(&mut text).unwrap();
    assert!(matches!(child.wait().unwrap().code(), Some(0 | 1)));
    (loaded - started, answering, text)
}

fn html_report(shell: &Shell) {
    let started = Instant::now();
    let report = shell.run("plimsoll audit --cluster cluster.json -o html");
    assert!(report.code <= 1 && report.stdout.ends_with("</html>\n"));
    println!("  audit -o html: {} kB in {:.1?}", report.stdout.len() / 1000, started.elapsed());
}

fn cordons(cluster: Synthetic, shell: &Shell) {
    let (_feeder, server) = feeder::start(shell, cluster);
    let (mut times, mut warned) = (Vec::new(), 0);
    for node in (0..cluster.nodes).step_by(24).map(Synthetic::node) {
        let cordoned = node.clone().with(json!({"spec": {"unschedulable": true}}));
        let started = Instant::now();
        let response = server.review("/validate", &cordoned, Some(&node));
        times.push(started.elapsed());
        warned += usize::from(response["warnings"].is_array());
    }
    times.sort();
    let (median, slowest) = (times[times.len() / 2], times[times.len() - 1]);
    println!(
        "  {} cordons, {warned} warned about: median {median:.1?}, slowest {slowest:.1?}",
        times.len()
    );
}
