//! How many replicas a CSI driver can attach the volumes of.
//!
//! Finding what a node has attached means reading its pods' claims. That is done only for a node
//! whose pods mount so many that the limit could matter. Any other is taken to have none.

use std::collections::BTreeSet;

use super::feasibility::{Feasibility, UNLIMITED};
use crate::model::cluster::NodeId;
use crate::model::scheduling::batch::BatchRef;
use crate::model::scheduling::constraints::Attachments;
use crate::model::scheduling::storage::Storage;

/// More nodes than this are read only if that could change the count.
const ALWAYS_READ: usize = 64;

#[derive(Debug, Clone)]
pub(super) struct AttachLimit {
    pub driver: String,
    /// For each node.
    pub replicas: Vec<i64>,
    /// On the node with the lowest limit, if it had no pods.
    pub on_a_new_node: i64,
}

impl Feasibility {
    pub(super) fn add_attachments(&mut self, needed: &Attachments, batch: BatchRef) {
        let Some(storage) = Storage::of(batch) else { return };
        let mut replicas = vec![UNLIMITED; batch.view.nodes().id_limit()];
        for (node, limit) in needed.limits.iter() {
            replicas[*node] = replicas_beside(&BTreeSet::new(), *limit, needed);
        }
        let on_a_new_node = replicas.iter().copied().min().unwrap_or(UNLIMITED);
        for (node, limit) in self.worth_reading(needed, &replicas, batch) {
            let attached = storage.attached_to(node, needed.driver, batch.replica.preempts_below);
            replicas[node] = replicas_beside(&attached, limit, needed);
        }
        self.rejections.reject(needed.reason.clone(), |node| replicas[node] == 0);
        self.attach_limits.push(AttachLimit {
            driver: needed.driver.into(),
            replicas,
            on_a_new_node,
        });
    }

    /// The nodes, with their limits, that would take fewer replicas if every claim of their pods
    /// were a volume of this driver.
    fn worth_reading(
        &self,
        needed: &Attachments,
        if_empty: &[i64],
        batch: BatchRef,
    ) -> Vec<(NodeId, i64)> {
        let goal = batch.size() + 1;
        let mut most_room = self.room_by_every_rule();
        most_room.iter_mut().zip(if_empty).for_each(|(room, most)| *room = *most.min(room));
        let (mut least_room, mut doubtful) = (most_room.clone(), Vec::new());
        for (node, limit) in needed.limits.iter().copied() {
            let claims = batch.view.index().nodes.load(node).map_or(0, |load| load.claims);
            let least = replicas_beside(&BTreeSet::new(), limit - claims, needed);
            if claims > 0 && least < most_room[node].min(goal) {
                doubtful.push((node, limit));
            }
            least_room[node] = least_room[node].min(least);
        }
        let count = |room| self.limits.count(room, goal).placeable.min(goal);
        if doubtful.len() > ALWAYS_READ && count(least_room) >= count(most_room) {
            doubtful.clear();
        }
        doubtful
    }
}

/// On a node that has the volumes with these handles.
fn replicas_beside(attached: &BTreeSet<u64>, limit: i64, needed: &Attachments) -> i64 {
    let free = limit - attached.difference(&needed.own).map(|_| 1).sum::<i64>();
    let is_new = |handle: Option<u64>| handle.is_none_or(|handle| !attached.contains(&handle));
    let shared: i64 = needed.shared.iter().map(|(_, handle)| i64::from(is_new(*handle))).sum();
    match needed.per_replica {
        // The scheduler holds only new volumes against the limit.
        0 if shared == 0 || shared <= free => UNLIMITED,
        0 => 0,
        each => (free - shared).max(0) / each,
    }
}
