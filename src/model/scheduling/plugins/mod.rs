//! The scheduler's plugins, one file each, with their reasons and the words for those.
//!
//! A plugin reads the cluster for one batch, and adds what its rule demands to the
//! [`Constraints`]. Where it cannot tell, it adds a doubt and no constraint.

pub mod node_affinity;
mod node_declared_features;
mod node_ports;
pub mod node_resources_fit;
mod node_volume_limits;
pub mod pod_affinity;
pub mod pod_anti_affinity;
pub mod pod_topology_spread;
pub mod taint_toleration;
mod terms;
#[cfg(test)]
pub mod tests;
pub mod volume_binding;
mod volume_restrictions;

use super::batch::BatchRef;
use super::cache::Cache;
use super::constraints::Constraints;
use crate::objects::deadline::checkpoint;

/// A node is reported under the first that refuses it, so the widest misses come first.
const PLUGINS: &[fn(&mut Constraints)] = &[
    node_affinity::constrain,
    taint_toleration::constrain,
    node_declared_features::constrain,
    node_resources_fit::constrain,
    pod_topology_spread::constrain,
    pod_affinity::constrain,
    volume_binding::constrain,
    pod_anti_affinity::constrain,
    node_ports::constrain,
    node_volume_limits::constrain,
    volume_restrictions::constrain,
];

pub fn run<'a>(batch: BatchRef<'a>, cache: &'a Cache) -> Constraints<'a> {
    let missing = batch.replica.missing.clone();
    let mut constraints =
        Constraints { batch, cache, all: Vec::new(), missing, doubts: Vec::new() };
    for constrain in PLUGINS {
        checkpoint();
        constrain(&mut constraints);
    }
    constraints
}
