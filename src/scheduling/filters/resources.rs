//! Requests against allocatable: the scheduler's NodeResourcesFit. Usage and limits play no part.
//!
//! It rejects no node. It records what each has free, from which its room follows. Pods that a
//! replica could preempt hold nothing.

use crate::scheduling::batch::Batch;
use crate::scheduling::feasibility::{Feasibility, ResourceFit};

pub(super) fn filter(batch: &Batch, feasibility: &mut Feasibility) {
    let requests = &batch.replica.shape.requests;
    let resources: Vec<_> = requests
        .iter()
        .map(|(resource, _)| resource)
        .filter(|resource| !batch.ignored_resources.contains(resource))
        .collect();
    let free = batch.view.unrequested(&resources, batch.replica.preempts_below);
    for (resource, free) in resources.into_iter().zip(free) {
        let request = requests.get(resource);
        feasibility.resources.push(ResourceFit { resource: resource.clone(), request, free });
    }
}
