//! From room on each node to an upper bound for the whole batch.
//!
//! A node's room is how many replicas it takes, if they were the only ones. But replicas also get in
//! each other's way: they repel each other, spread, or compete for volumes. Each of those
//! [`MutualLimits`] gives a bound of its own, and the count is the lowest.

use super::search;
use super::topology::{TopologyLimit, TopologyRule};
use super::volumes::VolumeLimit;
use crate::model::cluster::NodeId;
use crate::model::scheduling::domains::Domains;
use crate::objects::affinity::HOSTNAME;
use crate::objects::deadline::checkpoint;

/// Topology constraints can go on tightening each other for as long as there are replicas. Stopping
/// early only leaves more room.
const MOST_ROUNDS: usize = 6;
/// For a batch that must share one domain, how many of the roomiest are counted in full.
const DOMAINS_TRIED: usize = 8;

#[derive(Debug, Clone, PartialEq)]
pub struct Count {
    pub placeable: i64,
    pub bottleneck: Bottleneck,
}

/// What stops the next replica. A string is a topology key, or the name of a claim or a driver.
#[derive(Debug, Clone, PartialEq)]
pub enum Bottleneck {
    Room,
    /// With what they cannot share.
    OnePerNode(&'static str),
    AntiAffinity(String),
    Spread {
        key: String,
        max_skew: i64,
    },
    /// The batch is kept to one domain. What stops it inside that domain is not recorded.
    Affinity(String),
    Volumes,
    ReadWriteOncePod(String),
    /// The batch is kept to one node by a disk that its replicas share.
    SharedDisk(String),
    AttachLimit(String),
    /// Not all the pods that may go will, or smaller ones will take their place.
    Outgoing,
}

impl Count {
    pub fn lower_to(&mut self, placeable: i64, bottleneck: impl FnOnce() -> Bottleneck) {
        if placeable < self.placeable {
            *self = Self { placeable, bottleneck: bottleneck() };
        }
    }
}

/// The ways in which a batch's replicas limit each other.
#[derive(Debug, Clone, Default)]
pub struct MutualLimits {
    /// Why a node takes one at most.
    pub one_per_node: Option<Bottleneck>,
    /// They all mount this `ReadWriteOncePod` claim.
    pub single_pod_claim: Option<String>,
    /// They all mount this claim, whose disk is attached to one node at a time.
    pub shared_disk: Option<String>,
    /// A pod that stays has one of those two in use, so no new node can have it.
    pub is_claim_in_use: bool,
    /// They have affinity to each other: the first may start in any of these domains, and the rest
    /// must join it.
    pub same_domain: Option<Domains>,
    pub(super) topology: Vec<TopologyLimit>,
    pub(super) volumes: Vec<VolumeLimit>,
}

impl MutualLimits {
    /// At most how many replicas can be placed, if no node takes more than its entry in `room`.
    /// `goal` only saves work: a bound that reaches it may be left higher than it could be.
    pub fn count(&self, room: Vec<i64>, goal: i64) -> Count {
        let by_claims = self.count_by_shared_claims(&room);
        let mut count = match &self.same_domain {
            Some(domains) => self.count_in_best_domain(domains, &room, goal),
            None => self.count_across_nodes(room, goal),
        };
        if let Some(Count { placeable, bottleneck }) = by_claims {
            count.lower_to(placeable, || bottleneck);
        }
        count
    }

    /// What a claim that is for one pod or one node allows. `None` if they share no such claim.
    pub fn count_by_shared_claims(&self, room: &[i64]) -> Option<Count> {
        let bottleneck = self.shared_claim_bottleneck()?;
        if self.single_pod_claim.is_some() {
            return Some(Count { placeable: 1, bottleneck });
        }
        let mut room = room.to_vec();
        self.topology.iter().for_each(|constraint| constraint.cap_lone_nodes(&mut room));
        Some(Count { placeable: room.into_iter().max().unwrap_or(0), bottleneck })
    }

    /// The claim for one pod that they share, or else the disk.
    pub fn shared_claim_bottleneck(&self) -> Option<Bottleneck> {
        match &self.single_pod_claim {
            Some(claim) => Some(Bottleneck::ReadWriteOncePod(claim.clone())),
            None => self.shared_disk.clone().map(Bottleneck::SharedDisk),
        }
    }

    /// Lowers each node's room to its volumes, and to one where replicas repel each other.
    pub fn cap_nodes(&self, mut room: Vec<i64>) -> Vec<i64> {
        self.volumes.iter().for_each(|volumes| volumes.cap_nodes(&mut room));
        let repelling = self.topology.iter().filter(|constraint| constraint.is_anti_affinity());
        repelling.for_each(|constraint| constraint.cap_lone_nodes(&mut room));
        if self.single_pod_claim.is_some() {
            room.iter_mut().for_each(|room| *room = 1.min(*room));
        }
        room
    }

    /// The topology keys on which replicas have anti-affinity to each other.
    pub fn anti_affinity_keys(&self) -> impl Iterator<Item = &str> {
        let repelling = self.topology.iter().filter(|constraint| constraint.is_anti_affinity());
        repelling.map(|constraint| constraint.domains.key.as_str())
    }

    /// Whether no two replicas can share a node.
    pub fn is_one_per_node(&self) -> bool {
        self.one_per_node.is_some() || self.anti_affinity_keys().any(|key| key == HOSTNAME)
    }

    /// Only the replicas' affinity and anti-affinity to each other.
    pub fn only_pod_affinity(&self) -> Self {
        let repelling = self.topology.iter().filter(|constraint| constraint.is_anti_affinity());
        Self {
            topology: repelling.cloned().collect(),
            same_domain: self.same_domain.clone(),
            ..Self::default()
        }
    }

    /// A node's domain under each constraint. Of its hostname it says only whether there is one.
    pub fn shared_domains_of(&self, node: NodeId) -> Vec<Option<usize>> {
        let all =
            self.topology.iter().map(|constraint| &*constraint.domains).chain(&self.same_domain);
        let shared = |domains: &Domains| {
            domains.of(node).map(|own| if domains.key == HOSTNAME { 0 } else { own })
        };
        all.map(shared).collect()
    }

    fn count_in_best_domain(&self, domains: &Domains, room: &[i64], goal: i64) -> Count {
        let mut roomiest: Vec<_> = domains.sum(room).inside.into_iter().enumerate().collect();
        roomiest.sort_by_key(|(_, sum)| std::cmp::Reverse(*sum));

        // No domain that is not tried has more room than the first of them.
        let mut placeable = roomiest.get(DOMAINS_TRIED).map_or(0, |(_, sum)| *sum);
        for (domain, _) in roomiest.into_iter().take(DOMAINS_TRIED) {
            let mut inside = room.to_vec();
            for (node, room) in inside.iter_mut().enumerate() {
                if domains.of(node) != Some(domain) {
                    *room = 0;
                }
            }
            placeable = placeable.max(self.count_across_nodes(inside, goal).placeable);
        }
        Count { placeable, bottleneck: Bottleneck::Affinity(domains.key.clone()) }
    }

    fn count_across_nodes(&self, mut room: Vec<i64>, goal: i64) -> Count {
        let bottleneck = self.one_per_node.clone().unwrap_or(Bottleneck::Room);
        let mut count = Count { placeable: room.iter().sum(), bottleneck };
        for volumes in &self.volumes {
            volumes.cap_nodes(&mut room);
            count.lower_to(volumes.max_flow(&room, None), || Bottleneck::Volumes);
        }

        let has_several = self.topology.len() > 1;
        let rounds = if has_several { MOST_ROUNDS } else { 1 };
        for _ in 0..rounds {
            let mut has_tightened = false;
            for constraint in &self.topology {
                has_tightened |= self.apply_topology(constraint, &mut room, &mut count);
            }
            if !has_tightened {
                break;
            }
        }

        if has_several
            && let Some(spread) = self.topology.iter().find(|one| !one.is_anti_affinity())
            && let Some(most) = search::most(&self.topology, &room, count.placeable.min(goal))
        {
            count.lower_to(most, || bottleneck_of(spread));
        }
        count
    }

    /// Lowers the count and each node's room to what one constraint allows. Returns whether a node
    /// lost room, in which case the other constraints may now allow less.
    fn apply_topology(
        &self,
        constraint: &TopologyLimit,
        room: &mut [i64],
        count: &mut Count,
    ) -> bool {
        checkpoint();
        let domains = &constraint.domains;
        let mut sums = domains.sum(room);
        for volumes in &self.volumes {
            volumes.cap_domains(domains, &mut sums.inside);
        }
        let caps = constraint.caps(&sums.inside);
        let inside: i64 = sums.inside.iter().zip(&caps).map(|(sum, cap)| *sum.min(cap)).sum();
        count.lower_to(inside + sums.outside, || bottleneck_of(constraint));

        let mut has_tightened = false;
        if self.topology.len() == 1 && self.volumes.is_empty() {
            return has_tightened;
        }
        for (node, room) in room.iter_mut().enumerate() {
            if let Some(domain) = domains.of(node)
                && caps[domain] < *room
            {
                *room = caps[domain];
                has_tightened = true;
            }
        }
        for volumes in &self.volumes {
            let flow = volumes.max_flow(room, Some((domains, &caps)));
            count.lower_to(flow, || bottleneck_of(constraint));
        }
        has_tightened
    }
}

fn bottleneck_of(constraint: &TopologyLimit) -> Bottleneck {
    let key = constraint.domains.key.clone();
    match &constraint.rule {
        TopologyRule::AntiAffinity => Bottleneck::AntiAffinity(key),
        TopologyRule::Spread(spread) => Bottleneck::Spread { key, max_skew: spread.max_skew },
    }
}
