//! Which nodes take a pod at one moment: each constraint as kube-scheduler tests it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use fastrand::Rng;
use foldhash::HashMap;

use super::scenario::{Group, PodId, Subject, Volumes};
use super::simulation::{NodeState, Simulation};
use crate::model::cluster::NodeId;
use crate::model::scheduling::Miss;
use crate::model::scheduling::constraints::{Rule, Skew, Test};
use crate::model::scheduling::reason::Reason;

const MOST_DRAWS: usize = 16;

pub(super) struct Filters<'f> {
    pub simulation: &'f Simulation<'f>,
    pub group: &'f Group,
    pub volumes: Option<&'f Volumes>,
    /// For each rule, how many of the counted pods the node's domain may have.
    pub allowed: Vec<RangeInclusive<i64>>,
}

impl Simulation<'_> {
    pub fn filters(&self, pod: PodId) -> Filters<'_> {
        let group = self.scenario.group_of(pod);
        let allowed =
            group.rules.iter().map(|(rule, counter)| self.allowed(rule, *counter)).collect();
        Filters {
            simulation: self,
            group,
            volumes: self.scenario.pods[pod].volumes.as_ref(),
            allowed,
        }
    }

    fn allowed(&self, rule: &Rule, counter: usize) -> RangeInclusive<i64> {
        // The first of several pods with affinity to each other may start anywhere.
        let is_first = rule.counts_itself && self.counts[counter].occupied() == 0;
        match &rule.test {
            Test::AntiAffinity | Test::OnePerNode(_) | Test::OnePerCluster => 0..=0,
            Test::Affinity if !is_first => 1..=i64::MAX,
            Test::Affinity | Test::SameNode => 0..=i64::MAX,
            Test::Spread(skew) => {
                0..=self.fewest(skew, counter) + skew.max - i64::from(rule.counts_itself)
            }
        }
    }

    /// The pods in a spread's emptiest domain.
    fn fewest(&self, skew: &Skew, counter: usize) -> i64 {
        let (counts, counter) = (&self.counts[counter], &self.scenario.counters[counter]);
        let domains = self.eligible_domains(counter);
        let has_minimum = counts.occupied() >= domains && domains >= skew.min_domains;
        if has_minimum { counts.iter().map(|(_, pods)| pods).min().unwrap_or(0) } else { 0 }
    }
}

impl<'f> Filters<'f> {
    /// The nodes that reach the pod's volumes, from one that `start` picks.
    pub fn candidates(&self, start: usize) -> impl Iterator<Item = NodeId> {
        let (reach, len) = (self.volumes.map(|volumes| &*volumes.reach), self.candidate_count());
        let first = start.checked_rem(len).unwrap_or(0);
        (first..len).chain(0..first).map(move |at| reach.map_or(at, |nodes| nodes[at]))
    }

    pub fn candidate_count(&self) -> usize {
        self.volumes.map_or(self.simulation.scenario.is_closed.len(), |volumes| volumes.reach.len())
    }

    /// A `start` at an open node, if a few draws find one. From any start in a run of closed nodes,
    /// the same few nodes after that run would be scored.
    pub fn random_start(&self, random: &mut Rng) -> usize {
        let mut draws = std::iter::repeat_with(|| random.usize(..)).take(MOST_DRAWS);
        let is_at_open =
            |start: &usize| self.candidates(*start).next().is_none_or(|node| self.is_open(node));
        draws.find(is_at_open).unwrap_or(0)
    }

    /// Those of them that would take it, were it not for other pods.
    pub fn usable(&self) -> impl Iterator<Item = NodeId> {
        self.candidates(0).filter(|node| self.is_usable(*node))
    }

    pub fn feasible(&self, start: usize) -> impl Iterator<Item = NodeId> {
        self.promising(start).filter(|node| self.is_feasible(*node))
    }

    /// Whether the node is one of the candidates.
    pub fn reaches(&self, node: NodeId) -> bool {
        self.volumes.is_none_or(|volumes| volumes.reach.binary_search(&node).is_ok())
    }

    #[inline]
    pub fn is_open(&self, node: NodeId) -> bool {
        match self.simulation.node_state(node) {
            NodeState::Open => true,
            NodeState::Cordoned | NodeState::Draining => self.group.enters_closed,
            NodeState::Absent => false,
        }
    }

    #[inline]
    pub fn is_usable(&self, node: NodeId) -> bool {
        self.is_open(node) && self.group.nodes.accepts(node)
    }

    /// For one of the candidates.
    #[inline]
    pub fn is_feasible(&self, node: NodeId) -> bool {
        self.is_usable(node) && self.broken_rule(node).is_none() && self.shortage(node).is_none()
    }

    /// Whether the node has the cpu, memory and other resources that the pod requests.
    pub fn has_resources(&self, node: NodeId) -> bool {
        let Simulation { scenario, .. } = self.simulation;
        self.group.next.requests.iter().all(|(supply, amount)| {
            scenario.supplies[*supply].resource.is_none()
                || *amount <= self.simulation.free(*supply, node).max(0)
        })
    }

    /// Why no open node runs the pod. Each reason has its number of nodes, the nearest misses first.
    pub fn reasons(&self) -> Vec<(Reason, usize)> {
        // Thousands of nodes have a few reasons, which are told apart sooner by address than by text.
        let mut by_address = HashMap::<_, (&Reason, usize)>::default();
        let open = self.candidates(0).filter(|node| self.is_open(*node));
        for reason in open.filter_map(|node| self.reason(node)) {
            by_address.entry(std::ptr::from_ref(reason)).or_insert((reason, 0)).1 += 1;
        }
        let mut by_reason = BTreeMap::<_, usize>::new();
        by_address
            .into_values()
            .for_each(|(reason, nodes)| *by_reason.entry(reason).or_default() += nodes);
        if let Some(volumes) = self.volumes {
            let is_open = |node: &&NodeId| self.simulation.node_state(**node) == NodeState::Open;
            let reaching = volumes.reach.iter().filter(is_open).count();
            by_reason.insert(&volumes.reason, self.simulation.open_nodes() - reaching);
        }
        by_reason.retain(|reason, nodes| *nodes > 0 && reason.kind.miss != Miss::Vacant);
        by_reason.into_iter().rev().map(|(reason, nodes)| (reason.clone(), nodes)).collect()
    }

    /// Whether the pod would be placed on one of the candidates, and get its disks there.
    #[inline]
    pub fn would_run_on(&self, node: NodeId) -> bool {
        let mut counters = self.group.rules.iter().map(|(_, counter)| *counter);
        self.is_feasible(node)
            && !counters.any(|counter| self.simulation.is_disk_elsewhere(counter, node))
    }

    /// Why an open candidate does not run the pod. Room comes last, so a node that lacks it lacks
    /// nothing else that the scheduler checks.
    pub fn reason(&self, node: NodeId) -> Option<&'f Reason> {
        let mut rules = self.group.rules.iter();
        let mut disk =
            || rules.find(|(_, counter)| self.simulation.is_disk_elsewhere(*counter, node));
        let by_scheduler = self.group.nodes.get(node).or_else(|| self.broken_rule(node));
        by_scheduler
            .or_else(|| self.shortage(node))
            .or_else(|| disk().map(|(rule, _)| &rule.reason))
    }

    #[inline]
    fn broken_rule(&self, node: NodeId) -> Option<&'f Reason> {
        let mut rules = self.group.rules.iter().zip(&self.allowed);
        let broken =
            rules.find(|((rule, counter), allowed)| match self.simulation.domain(*counter, node) {
                Some(domain) => !allowed.contains(&self.simulation.counts[*counter].get(domain)),
                // Only anti-affinity lets a pod onto a node without the topology label.
                None => !rule.test.repels(),
            });
        broken.map(|((rule, _), _)| &rule.reason)
    }

    #[inline]
    fn shortage(&self, node: NodeId) -> Option<&'f Reason> {
        let mut requests = self.group.next.requests.iter();
        let (supply, _) = requests.find(|(supply, amount)| {
            let needed = amount + self.shared_volumes_to_attach(*supply, node);
            needed > 0 && self.simulation.free(*supply, node) < needed
        })?;
        Some(&self.simulation.scenario.supplies[*supply].reason)
    }

    #[inline]
    fn shared_volumes_to_attach(&self, supply: usize, node: NodeId) -> i64 {
        let Simulation { scenario, counts, .. } = self.simulation;
        let is_new = |counter: usize| {
            scenario.counters[counter].subject == Subject::Attachment(supply)
                && counts[counter].get(node) == 0
        };
        self.group.shared_volumes.iter().map(|counter| i64::from(is_new(*counter))).sum()
    }
}
