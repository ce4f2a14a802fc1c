//! Which pods of a lower priority would give way to one that no node takes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fastrand::Rng;

use super::scenario::PodId;
use super::simulation::{Place, Simulation};
use crate::model::cluster::NodeId;

/// The sets of more pods than this on one node are too many to try.
const MOST_CANDIDATES: usize = 6;
/// Taking a pod off its node and putting it back costs about as much as looking at this many nodes.
const EFFORT_OF_A_MOVE: usize = 4;

/// A pod goes to a node, once its victims have left that.
#[derive(Clone)]
pub(super) struct Binding {
    pub node: NodeId,
    pub victims: Vec<PodId>,
}

impl Simulation<'_> {
    /// The scheduler's choice: on each node it spares the most important pods that it can, and it
    /// takes the node whose victims are the least important, and then the fewest. Among equals it
    /// goes by their age, which is not known.
    pub fn likely_preemption(&mut self, pod: PodId, random: &mut Rng) -> Option<Binding> {
        let mut options = Vec::new();
        for (node, mut victims) in self.lesser_pods(pod) {
            if !self.fits_without(pod, node, &victims) {
                continue;
            }
            victims.sort_by_key(|victim| Reverse(self.footprint(*victim).priority));
            for spared in victims.clone() {
                let fewer = without(&victims, spared);
                if self.fits_without(pod, node, &fewer) {
                    victims = fewer;
                }
            }
            options.push(Binding { node, victims });
        }
        let priority = |victim: &PodId| self.footprint(*victim).priority;
        options.into_iter().min_by_key(|Binding { victims, .. }| {
            (victims.first().map(priority), victims.len(), random.u32(..))
        })
    }

    /// Every choice in which no victim could be spared. `None` if there are too many, or the `effort` runs out.
    pub fn possible_preemptions(&mut self, pod: PodId, effort: &mut usize) -> Option<Vec<Binding>> {
        let mut options = Vec::new();
        for (node, lesser) in self.lesser_pods(pod) {
            if !self.fits_without(pod, node, &lesser) {
                continue;
            }
            if lesser.len() > MOST_CANDIDATES {
                return None;
            }
            *effort = effort
                .checked_sub((lesser.len() * lesser.len() * EFFORT_OF_A_MOVE) << lesser.len())?;
            for bits in 1..1_u32 << lesser.len() {
                let chosen = lesser.iter().enumerate().filter(|(at, _)| bits & (1 << at) != 0);
                let victims: Vec<_> = chosen.map(|(_, victim)| *victim).collect();
                if self.fits_without(pod, node, &victims)
                    && !victims
                        .iter()
                        .any(|one| self.fits_without(pod, node, &without(&victims, *one)))
                {
                    options.push(Binding { node, victims });
                }
            }
        }
        Some(options)
    }

    pub fn bind(&mut self, pod: PodId, binding: &Binding) {
        self.move_to(pod, Place::Bound(binding.node));
        binding.victims.iter().for_each(|victim| self.evict(*victim));
    }

    /// By node, those that the pod can preempt on the nodes that it could ever use.
    fn lesser_pods(&self, pod: PodId) -> BTreeMap<NodeId, Vec<PodId>> {
        let scenario = self.scenario;
        let preempts_below = scenario.group_of(pod).preempts_below;
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        if scenario.lacks_victims || preempts_below <= scenario.lowest_priority {
            return by_node;
        }
        let filters = self.filters(pod);
        for other in 0..scenario.pods.len() {
            if let Some(node) = self.node_of(other)
                && self.footprint(other).priority < preempts_below
                && filters.is_usable(node)
                && filters.reaches(node)
            {
                by_node.entry(node).or_default().push(other);
            }
        }
        by_node
    }

    pub fn fits_without(&mut self, pod: PodId, node: NodeId, others: &[PodId]) -> bool {
        let before = self.mark();
        others.iter().for_each(|other| self.move_to(*other, Place::Gone));
        let fits = self.filters(pod).is_feasible(node);
        self.revert(before);
        fits
    }
}

fn without(pods: &[PodId], one: PodId) -> Vec<PodId> {
    pods.iter().copied().filter(|other| *other != one).collect()
}
