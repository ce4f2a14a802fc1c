//! The nodes' order by name, as numbers.
//!
//! Messages break ties between nodes by name, because ids follow the order in which events happened
//! to arrive. Thousands of nodes can tie, and comparing their names would take a tenth of a denial.

use std::cmp::Ordering;

use super::cohort::NodeId;

#[derive(Default)]
pub(super) struct NameOrder {
    sorted: Vec<NodeId>,
    /// For each id, its position in `sorted`.
    ranks: Vec<usize>,
}

impl NameOrder {
    #[inline]
    pub fn rank(&self, id: NodeId) -> Option<usize> {
        self.ranks.get(id).copied()
    }

    pub fn sorted(&self) -> &[NodeId] {
        &self.sorted
    }

    /// `compare` says how another node's name is ordered against the new one's.
    pub fn insert(&mut self, id: NodeId, compare: impl Fn(NodeId) -> Ordering) {
        let rank = self.sorted.partition_point(|other| compare(*other).is_lt());
        self.sorted.insert(rank, id);
        self.ranks.resize(self.ranks.len().max(id + 1), 0);
        self.renumber_from(rank);
    }

    pub fn remove(&mut self, id: NodeId) {
        if let Some(rank) = self.sorted.iter().position(|other| *other == id) {
            self.sorted.remove(rank);
            self.renumber_from(rank);
        }
    }

    fn renumber_from(&mut self, first: usize) {
        for (rank, id) in self.sorted.iter().enumerate().skip(first) {
            self.ranks[*id] = rank;
        }
    }
}
