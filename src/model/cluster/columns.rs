//! What every review reads of every node, in arrays by [`NodeId`].
//!
//! A node with its load takes some 300 bytes, so a sweep over 5,000 of them waits mostly for
//! memory. These are copies, which [`super::nodes::Nodes`] keeps in step.

use std::sync::OnceLock;

use super::cohort::NodeId;
use super::nodes::Load;
use super::projections::Node;
use crate::objects::resources::{COMMON, Resource};

#[derive(Default)]
pub(super) struct Columns {
    /// One for each of the [`COMMON`] resources.
    resources: [ResourceColumn; 4],
    /// Of the pods on each node.
    pub lowest_priority: Vec<i32>,
    /// The least of those, once a review has asked.
    lowest_of_all: OnceLock<i32>,
    /// Whether there is a node, and it has no taint.
    pub is_untainted: Vec<bool>,
}

/// Both are 0 where no node has the id.
#[derive(Default)]
pub(super) struct ResourceColumn {
    pub allocatable: Vec<i64>,
    pub unrequested: Vec<i64>,
}

impl Columns {
    pub fn of(&self, resource: &Resource) -> Option<&ResourceColumn> {
        self.resources.get(COMMON.iter().position(|common| common == resource)?)
    }

    pub fn lowest_priority_of_all(&self) -> i32 {
        *self
            .lowest_of_all
            .get_or_init(|| self.lowest_priority.iter().copied().min().unwrap_or(i32::MAX))
    }

    pub fn update(&mut self, id: NodeId, node: Option<&Node>, load: &Load) {
        for (resource, column) in COMMON.iter().zip(&mut self.resources) {
            let allocatable = node.map_or(0, |node| node.allocatable.get(resource));
            let requested = if node.is_some() { load.requested(resource, i32::MIN) } else { 0 };
            set(&mut column.allocatable, id, allocatable);
            set(&mut column.unrequested, id, allocatable.saturating_sub(requested));
        }
        self.lowest_of_all.take();
        set(&mut self.lowest_priority, id, load.lowest_priority.unwrap_or(i32::MAX));
        set(&mut self.is_untainted, id, node.is_some_and(|node| node.taints.is_empty()));
    }
}

fn set<T: Clone + Default>(column: &mut Vec<T>, id: NodeId, value: T) {
    column.resize(column.len().max(id + 1), T::default());
    column[id] = value;
}
