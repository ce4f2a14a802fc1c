//! Requests against allocatable. Usage and limits play no part.

use crate::scheduling::survey::Need;
use crate::scheduling::{Batch, Survey};

pub fn apply(batch: &Batch, survey: &mut Survey) {
    let (nodes, firm) = (&batch.cluster.nodes, batch.firm_priority());
    let requests = batch
        .replica
        .shape
        .requests
        .iter()
        .filter(|(resource, _)| !batch.ignored.contains(resource));
    let need = |(resource, amount): (&_, _)| Need {
        resource: Clone::clone(resource),
        amount,
        free: vec![0; nodes.id_limit()],
    };
    survey.needs = requests.map(need).collect();

    for (id, node, load) in nodes.iter() {
        for Need { resource, free, .. } in &mut survey.needs {
            free[id] =
                node.allocatable.get(resource).saturating_sub(load.requested(resource, firm));
        }
    }
    for cohort in batch
        .replaced
        .iter()
        .filter(|cohort| !cohort.shape.terminating && cohort.shape.priority >= firm)
    {
        for Need { resource, free, .. } in &mut survey.needs {
            let amount = cohort.shape.requests.get(resource);
            cohort.nodes().for_each(|id| free[id] = free[id].saturating_add(amount));
        }
    }
}
