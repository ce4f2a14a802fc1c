//! Host ports, which one pod on a node can hold.

use crate::cluster::projections::Shape;
use crate::scheduling::{Bar, Batch, Survey};

pub fn apply(batch: &Batch, survey: &mut Survey) {
    let wanted = &batch.replica.shape.host_ports;
    if wanted.is_empty() {
        return;
    }
    survey.one_per_node = true;
    let firm = batch.firm_priority();
    let clashes = |pod: &Shape| {
        pod.priority >= firm
            && pod.host_ports.iter().any(|held| wanted.iter().any(|port| port.clashes_with(held)))
            && !batch.replaced.iter().any(|cohort| std::ptr::eq(cohort.shape, pod))
    };
    for (id, _, load) in batch.cluster.nodes.iter() {
        if survey.bars[id].is_none() && load.host_port_holders().any(clashes) {
            survey.bars[id] = Some(Bar::HostPort);
        }
    }
}
