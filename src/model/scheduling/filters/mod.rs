//! The scheduler's filters, one file each.
//!
//! The scheduler filters nodes for one pod. These do it once for a whole batch, so each has up to
//! two things to say: which nodes it rejects because of what is there already, and how the replicas
//! limit each other. Where a filter cannot be sure, it rejects nothing.

mod attach_limits;
mod host_ports;
mod node;
mod outgoing;
mod pod_affinity;
mod pod_anti_affinity;
mod resources;
mod shared_claims;
mod terms;
#[cfg(test)]
mod tests;
mod topology_spread;
mod volumes;

pub(super) use self::host_ports::clashes as clashes_on_a_port;
pub(super) use self::pod_affinity::keys_of_pod_affinity;
pub(super) use self::pod_anti_affinity::closed_domains;
use super::batch::Batch;
use super::feasibility::Feasibility;
use crate::objects::deadline::checkpoint;

/// A node is reported under the first filter that rejects it.
const FILTERS: [fn(&Batch, &mut Feasibility); 10] = [
    // This one comes first, because it overwrites earlier rejections.
    node::filter,
    resources::filter,
    topology_spread::filter,
    pod_affinity::filter,
    volumes::filter,
    // These reject last, so that a node which they reject is suitable in every other way: an empty
    // one like it would take a replica. Anti-affinity also reads the earlier rejections.
    pod_anti_affinity::filter,
    host_ports::filter,
    attach_limits::filter,
    // The scheduler would take a node that this one rejects, unless the claim is for one pod.
    shared_claims::filter,
    // This one sums over the nodes that all the others leave.
    outgoing::filter,
];

pub fn run_filters(batch: &Batch) -> Feasibility {
    let mut feasibility = Feasibility::new(batch.view.nodes().id_limit());
    feasibility.missing.clone_from(&batch.replica.missing);
    for filter in FILTERS {
        checkpoint();
        filter(batch, &mut feasibility);
    }
    feasibility
}
