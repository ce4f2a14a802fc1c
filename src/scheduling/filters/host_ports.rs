//! Host ports, each of which only one pod on a node can hold: the scheduler's NodePorts.

use crate::scheduling::batch::Batch;
use crate::scheduling::feasibility::{Feasibility, Rejection};

pub(super) fn filter(batch: &Batch, feasibility: &mut Feasibility) {
    let wanted = &batch.replica.shape.host_ports;
    if wanted.is_empty() {
        return;
    }
    feasibility.constraints.one_per_node = true;

    let mut is_taken = vec![false; batch.view.nodes().id_limit()];
    for (node, pod) in batch.view.pods().with_host_ports() {
        let clashes =
            pod.host_ports.iter().any(|held| wanted.iter().any(|port| port.clashes_with(held)));
        if clashes && !batch.can_preempt(pod) {
            is_taken[node] = true;
        }
    }
    feasibility.reject(Rejection::HostPort, |node| is_taken[node]);
}
