//! Rules out most nodes for a pod by sets of bits, so that finding the few that take it costs no sweep.
//!
//! It never rules out a node that takes the pod. The filters still test each one that it leaves.

use fixedbitset::FixedBitSet;

use super::filters::Filters;
use crate::model::cluster::NodeId;

/// So few nodes are tested sooner than a set is made.
const FEWEST_SIEVED: usize = 32;

enum Sieved<L, S> {
    Listed(L),
    FromSet(S),
}

impl<L: Iterator<Item = NodeId>, S: Iterator<Item = NodeId>> Iterator for Sieved<L, S> {
    type Item = NodeId;

    #[inline]
    fn next(&mut self) -> Option<NodeId> {
        match self {
            Self::Listed(nodes) => nodes.next(),
            Self::FromSet(nodes) => nodes.next(),
        }
    }
}

impl Filters<'_> {
    /// Those of [`Self::candidates`] that may take the pod now, in the same order.
    pub fn promising(&self, start: usize) -> impl Iterator<Item = NodeId> {
        #[cfg(test)]
        self.assert_that_no_feasible_node_is_ruled_out();
        let nodes = (self.candidate_count() >= FEWEST_SIEVED).then(|| self.sieve());
        match nodes {
            Some(mut later) if self.volumes.is_none() => {
                let (first, mut earlier) = (start % later.len(), later.clone());
                later.remove_range(..first);
                earlier.remove_range(first..);
                Sieved::FromSet(later.into_ones().chain(earlier.into_ones()))
            }
            _ => {
                let is_left = move |node: &NodeId| nodes.as_ref().is_none_or(|own| own[*node]);
                Sieved::Listed(self.candidates(start).filter(is_left))
            }
        }
    }

    /// Every scenario of the unit tests holds the sieve to that, at each step.
    #[cfg(test)]
    fn assert_that_no_feasible_node_is_ruled_out(&self) {
        let left = self.sieve();
        assert!(self.candidates(0).all(|node| left[node] || !self.is_feasible(node)));
    }

    fn sieve(&self) -> FixedBitSet {
        let (simulation, group) = (self.simulation, self.group);
        let scenario = simulation.scenario;
        let rules = || group.rules.iter().map(|(_, counter)| *counter).zip(&self.allowed);

        // A node that had no room at first still has none, unless one of the scenario's pods was on it.
        let mut nodes = group.nodes.accepted().clone();
        group.roomy.iter().for_each(|roomy| nodes.intersect_with(roomy));
        for (counter, _) in rules().filter(|(_, allowed)| *allowed.end() == 0) {
            let taken = scenario.counters[counter].residents.nodes.iter();
            taken.for_each(|taken| nodes.difference_with(taken));
        }
        nodes.union_with(&scenario.origins);

        if !group.enters_closed {
            nodes.intersect_with(simulation.open_set());
        }
        for (counter, allowed) in rules() {
            let domains = scenario.counters[counter].domains.nodes_of_each().iter().enumerate();
            let full =
                domains.filter(|(own, _)| !allowed.contains(&simulation.counts[counter].get(*own)));
            full.for_each(|(_, its_nodes)| nodes.difference_with(its_nodes));
        }
        nodes
    }
}
