//! Each command on awkward and on irregular clusters, at one size and at four times that.

use std::io::Write;
use std::path::Path;

use serde_json::Value;

use crate::awkward::{self, Input};
use crate::cost::{Cost, mark};
use crate::harness::Shell;
use crate::harness::objects::ZONE;
use crate::irregular;

/// For four times the size, in CPU and in memory.
const MOST_GROWTH: f64 = 6.0;
/// The better run counts, since the machine's noise only ever adds.
const RUNS: usize = 2;
const IRREGULAR_NODES: usize = 400;

type Shape = (&'static str, fn(usize) -> Input, usize, &'static str);

const AWKWARD: [Shape; 9] = [
    ("budgets", awkward::budgets_on_one_label, 100, "audit"),
    ("capacity", awkward::capacity_on_each_node, 500, "audit"),
    ("scaling-down", awkward::hopeless_beside_scaling_down, 1000, "check manifests.json"),
    ("large-set", awkward::one_large_stateful_set, 500, "what-if"),
    ("injections", awkward::first_injections, 2000, "check manifests.json"),
    ("host-and-zone", awkward::spread_by_host_and_zone, 480, "what-if drain -l ZONE=a"),
    ("nearly-full", awkward::nearly_full, 200, "what-if"),
    ("autoscaled", awkward::autoscaled_and_spread, 1000, "audit"),
    ("own-labels", awkward::a_label_for_each_pod, 500, "what-if lose -l ZONE=a"),
];

const ON_IRREGULAR: [&str; 22] = [
    "audit",
    "audit -o json",
    "audit -o yaml",
    "audit -o junit",
    "audit -o sarif",
    "audit -o markdown",
    "audit -o html",
    "check manifests.json",
    "check manifests.json -o json",
    "check manifests.json -o yaml",
    "check manifests.json -o sarif",
    "check manifests.json -o html",
    "explain deploy/DEPLOYMENT",
    "explain sts/STATEFULSET -o json",
    "what-if",
    "what-if -o json",
    "what-if drain node-7",
    "what-if drain -l ZONE=c",
    "what-if lose -l ZONE=a",
    "what-if scale deploy/DEPLOYMENT",
    "what-if upgrade -l pool=memory",
    "what-if upgrade -l pool=memory --like gke",
];

pub fn awkward() {
    for (name, make, size, command) in AWKWARD {
        let shells = [size, size * 4].map(|size| written(&format!("{name}-{size}"), &make(size)));
        compare(&format!("{name}, {size}"), &shells, &[command.into(), command.into()]);
    }
}

pub fn irregular() {
    let seed = seed();
    let inputs = [1, 4].map(|times| irregular::generate(seed, IRREGULAR_NODES * times));
    let shells = [0, 1].map(|at| written(&format!("irregular-{at}"), &inputs[at]));
    for command in ON_IRREGULAR {
        let commands = inputs.each_ref().map(|input| naming_workloads(command, input));
        compare(&format!("seed {seed}, {IRREGULAR_NODES} nodes"), &shells, &commands);
    }
    let snapshots = inputs.map(|input| {
        let shell = Shell::new();
        let _feeder = crate::feeder::serve_only(&shell, input.cluster);
        Cost::of(&shell, "snapshot")
    });
    report(&format!("seed {seed}, {IRREGULAR_NODES} nodes: snapshot"), snapshots);
}

pub fn seed() -> u64 {
    std::env::var("PLIMSOLL_SEED").map_or(1, |seed| seed.parse().unwrap())
}

fn naming_workloads(command: &str, input: &Input) -> String {
    ["Deployment", "StatefulSet"].iter().fold(command.into(), |command, kind| {
        let name = irregular::first_of(kind, input)["metadata"]["name"].as_str().unwrap();
        command.replace(&kind.to_uppercase(), name)
    })
}

/// In a folder of its own. `PLIMSOLL_BENCH_INPUTS` names one that gets a copy, for a profiler.
pub fn written(name: &str, input: &Input) -> Shell {
    let shell = Shell::new();
    let copy = std::env::var_os("PLIMSOLL_BENCH_INPUTS").map(|all| Path::new(&all).join(name));
    for folder in copy.into_iter().chain([shell.path("")]) {
        std::fs::create_dir_all(&folder).unwrap();
        write(&folder.join("cluster.json"), &input.cluster);
        write(&folder.join("manifests.json"), &input.manifests);
    }
    shell
}

fn write(path: &Path, objects: &[Value]) {
    let mut file = std::io::BufWriter::new(std::fs::File::create(path).unwrap());
    objects.iter().for_each(|object| writeln!(file, "{object}").unwrap());
}

fn compare(name: &str, shells: &[Shell; 2], commands: &[String; 2]) {
    let costs = [0, 1].map(|at| {
        let command = format!("{} --cluster cluster.json", commands[at].replace("ZONE", ZONE));
        (0..RUNS).map(|_| Cost::of(&shells[at], &command)).min_by_key(|cost| cost.cpu).unwrap()
    });
    report(&format!("{name}: {}", commands[0]), costs);
}

fn report(title: &str, [small, large]: [Cost; 2]) {
    let cpu = large.cpu.div_duration_f64(small.cpu);
    let memory = f64::from(large.peak_kibibytes) / f64::from(small.peak_kibibytes);
    println!(
        "{title}: CPU {:.0?} and {:.0?}, {cpu:.1} times; {} and {} MiB, {memory:.1} times: {}",
        small.cpu,
        large.cpu,
        small.mebibytes(),
        large.mebibytes(),
        mark(cpu.max(memory) <= MOST_GROWTH)
    );
}
