//! Other pods that have no node yet, and may get one before a batch does.
//!
//! Each is put where it takes the least from the batch, by its requests, its selectors and its
//! tolerations alone. That is an estimate, on which no denial rests.

use std::sync::Arc;

use super::admission::Replica;
use super::batch::Batch;
use super::bound::{Feasibility, replicas_in};
use crate::model::cluster::projections::{Health, Shape};
use crate::model::cluster::view::View;
use crate::model::cluster::{Cohort, Member, NodeId};
use crate::objects::deadline::checkpoint;
use crate::objects::resources::Resource;
use crate::objects::size::MOST_RESOURCES_COUNTED;

/// Identical pods that wait for a node.
pub struct Rival<'r, 'a> {
    pub namespace: &'r str,
    pub shape: &'r Shape,
    pub names: Vec<Arc<str>>,
    /// `None` for pods that have yet to be created.
    pub cohort: Option<Cohort<'a>>,
    /// The scheduler has found no node for them, so only room that the batch frees is of use.
    pub is_refused: bool,
}

/// The most room that one such pod can take from a batch, in the batch's replicas.
pub fn most_displaced(rival: &Shape, feasibility: &Feasibility) -> i64 {
    let each = feasibility.resources().iter().filter_map(|fit| {
        let taken = rival.requests.get(&fit.resource);
        taken.saturating_add(fit.request - 1).checked_div(fit.request)
    });
    each.max().unwrap_or(1)
}

/// The batch once its rivals have gone first, and the positions of those that were in its way.
pub fn after<'a>(
    rivals: &[Rival<'_, 'a>],
    batch: &Batch<'a>,
    feasibility: &Feasibility,
) -> (Batch<'a>, Vec<usize>) {
    let room = feasibility.within_reach_of_volumes(batch).room();
    let mut nodes: Vec<_> = batch.view.nodes().ids_by_name().collect();
    nodes.sort_by_key(|node| room[*node] > 0);
    let mut room_left = FreeRoom::new(rivals, &batch.view);

    let (mut view, mut in_the_way) = (batch.view.clone(), Vec::new());
    for (position, rival) in rivals.iter().enumerate() {
        let members = room_left.place(rival, &nodes);
        let shares_a_quota = rival.cohort.is_none() && rival.namespace == batch.namespace();
        if !shares_a_quota && members.iter().all(|pod| pod.node.is_none_or(|id| room[id] == 0)) {
            continue;
        }
        in_the_way.push(position);
        if let Some(cohort) = rival.cohort {
            view = view.without_pods(&[cohort], |pod| rival.names.binary_search(&pod.name).is_ok());
        }
        view = view.with_pods(rival.namespace, rival.shape.clone(), members);
    }
    (Batch { view, ..batch.clone() }, in_the_way)
}

/// What each node has left of what the rivals request, a column for each resource.
struct FreeRoom<'f> {
    view: &'f View<'f>,
    resources: Vec<&'f Resource>,
    free: Vec<Vec<i64>>,
    /// With the pods that the batch replaces still there.
    free_now: Vec<Vec<i64>>,
}

impl<'f> FreeRoom<'f> {
    fn new(rivals: &'f [Rival], view: &'f View<'f>) -> Self {
        let requested = rivals.iter().flat_map(|rival| rival.shape.requests.iter());
        let mut resources: Vec<_> = requested.map(|(resource, _)| resource).collect();
        resources.sort_unstable();
        resources.dedup();
        resources.truncate(MOST_RESOURCES_COUNTED);
        let free = resources.iter().map(|own| view.unrequested(own, i32::MIN)).collect();
        let free_now =
            resources.iter().map(|own| View::of(view.index()).unrequested(own, i32::MIN)).collect();
        Self { view, resources, free, free_now }
    }

    /// Fills the nodes in this order. A pod that finds none is left without one.
    fn place(&mut self, rival: &Rival, nodes: &[NodeId]) -> Vec<Member> {
        checkpoint();
        let requests: Vec<_> =
            self.resources.iter().map(|one| rival.shape.requests.get(one)).collect();
        let room_in = |free: &[Vec<i64>], node: NodeId| {
            let asked = free.iter().zip(&requests).filter(|(_, request)| **request > 0);
            asked.map(|(free, request)| replicas_in(free[node], *request)).min().unwrap_or(0)
        };
        let (pod, is_one_per_node) = (Replica::like(rival.shape), rival.shape.keeps_to_itself());

        let mut places = Vec::new();
        for &id in nodes {
            if places.len() == rival.names.len() {
                break;
            }
            let room = room_in(&self.free, id).min(if is_one_per_node { 1 } else { i64::MAX });
            let was_turned_down = || rival.is_refused && room_in(&self.free_now, id) > 0;
            let accepts = || self.view.nodes().get(id).is_some_and(|node| pod.asks_for(node));
            if room == 0 || was_turned_down() || !accepts() {
                continue;
            }
            let unplaced = rival.names.len() - places.len();
            for _ in (0..room).take(unplaced) {
                places.push(id);
                self.free.iter_mut().zip(&requests).for_each(|(free, request)| free[id] -= request);
            }
        }
        let each = rival.names.iter().enumerate().map(|(position, name)| Member {
            name: name.clone(),
            node: places.get(position).copied(),
            health: Health::Starting,
        });
        each.collect()
    }
}
