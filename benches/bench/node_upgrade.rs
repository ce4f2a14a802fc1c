//! Rehearsals of an upgrade of some of the mixed cluster's 5,000 nodes.
//!
//! Its StatefulSets have local volumes and budgets, so replacing nodes stops at the second one. In
//! place, and like GKE, which kills what a budget holds, every node is drained.

use crate::harness::Shell;
use crate::synthetic::{Mix, Synthetic, node_name};
use crate::what_if::{timed, write_snapshot};

const WAYS: [&str; 5] =
    ["", "--surge 1", "--in-place", "--like gke", "--like gke-blue-green --to memory=24Gi"];

pub fn run() {
    for (name, mix) in [("mixed", Mix::Usual), ("stateless", Mix::Stateless)] {
        let shell = Shell::new();
        write_snapshot(Synthetic { mix, ..Synthetic::of(5000) }, &shell);
        for way in WAYS {
            println!("{name}, upgrade {way}:");
            for nodes in [125, 500, 2000] {
                let names: Vec<_> = (0..nodes).map(node_name).collect();
                let words = way.split_whitespace().chain(names.iter().map(String::as_str));
                let question: Vec<_> = ["upgrade", "--all"].into_iter().chain(words).collect();
                let (loading, answering, text) = timed(&shell, &question);
                let lead = text.split(" upgrade ").next().unwrap();
                let drains = text.lines().filter(|line| line.starts_with("    drain ")).count();
                println!(
                    "  {nodes} nodes: {lead} after {drains} drains: {answering:.1?}, after {loading:.1?} to load"
                );
            }
        }
    }
}
