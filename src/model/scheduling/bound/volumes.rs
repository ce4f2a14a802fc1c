//! Replicas that need a volume which only some nodes can reach.
//!
//! Matching them to nodes is a maximum flow: from a source to each pool of volumes, on to the nodes
//! that reach it, through those nodes' topology domain if there is one, and to a sink.

use std::collections::BTreeMap;

use petgraph::algo::dinics;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::model::cluster::NodeId;
use crate::model::scheduling::constraints::{Constraint, PoolSource, VolumePool, VolumeReach};
use crate::model::scheduling::domains::{Domains, Sums};
use crate::model::scheduling::storage::Reach;
use crate::objects::deadline::checkpoint;

/// One limit for the claims that are bound, and one for each template whose claims still need a
/// volume.
pub(super) fn limits(constraints: &[Constraint], replicas: i64) -> Vec<VolumeLimit> {
    let mut limits = Vec::from_iter(of_bound_claims(constraints, replicas));
    for constraint in constraints {
        let Constraint::NewVolumes(new) = constraint else { continue };
        let exempt = VolumePool::anywhere(new.exempt.len().try_into().unwrap_or(replicas));
        let pools: Vec<_> = new.pools.iter().cloned().chain([exempt]).collect();
        // Templates of one class and size limit the batch alike, so one can speak for all.
        if limits.iter().all(|other| other.pools != pools) {
            limits.push(VolumeLimit { claim: new.claim.into(), pools });
        }
    }
    limits
}

/// Pins each replica that has bound claims to the nodes which reach all of their volumes.
fn of_bound_claims(constraints: &[Constraint], replicas: i64) -> Option<VolumeLimit> {
    let mut by_replica = BTreeMap::new();
    for constraint in constraints {
        if let Constraint::Volume(VolumeReach { claim, reach, replica: Some(replica), .. }) =
            constraint
        {
            let (so_far, _) = by_replica.entry(*replica).or_insert((Reach::Anywhere, *claim));
            *so_far = so_far.intersection(reach);
        }
    }
    let unpinned = replicas - i64::try_from(by_replica.len()).ok()?;
    let mut pinned = BTreeMap::new();
    for (reach, claim) in by_replica.into_values() {
        pinned.entry(reach).or_insert((0, claim)).0 += 1;
    }
    let claim = pinned.values().map(|(_, claim)| (*claim).into()).min()?;
    let each = pinned.into_iter().map(|(reach, (replicas, claim))| VolumePool {
        replicas,
        reach,
        source: PoolSource::Bound(claim.into()),
    });
    Some(VolumeLimit {
        claim,
        pools: each.chain([VolumePool::anywhere(unpinned.max(0))]).collect(),
    })
}

impl VolumePool {
    /// For replicas that need none of the others.
    fn anywhere(replicas: i64) -> Self {
        Self { replicas, reach: Reach::Anywhere, source: PoolSource::Free }
    }

    pub(super) fn bound_claim(&self) -> Option<&str> {
        if let PoolSource::Bound(claim) = &self.source { Some(claim) } else { None }
    }

    /// With one pool, as a zonal class is, there is nothing to match: it fills what it reaches.
    fn flow_alone(&self, room: &[i64], caps: Option<(&Domains, &[i64])>) -> i64 {
        let each = room.iter().enumerate();
        let reached: Vec<_> =
            each.map(|(node, room)| if self.reach.includes(node) { *room } else { 0 }).collect();
        let usable = match caps {
            Some((domains, caps)) => {
                let Sums { inside, outside } = domains.sum(&reached);
                inside.iter().zip(caps).map(|(sum, cap)| sum.min(cap)).sum::<i64>() + outside
            }
            None => reached.iter().sum(),
        };
        usable.min(self.replicas)
    }

    /// Whether the nodes that reach it lack room for its replicas.
    pub fn is_short_of(&self, room: &[i64]) -> bool {
        let Reach::Only(nodes) = &self.reach else { return false };
        nodes.iter().map(|node| room[*node]).sum::<i64>() < self.replicas
    }
}

/// Each replica needs a volume from one of these pools, on a node that reaches it.
#[derive(Debug, Clone)]
pub struct VolumeLimit {
    /// The claim or the template that a message names.
    pub claim: Box<str>,
    pub pools: Vec<VolumePool>,
}

impl VolumeLimit {
    /// The nodes from which any of the pools can be used.
    pub fn reach(&self) -> Reach {
        Reach::union(self.pools.iter().filter(|pool| pool.replicas > 0).map(|pool| &pool.reach))
    }

    /// Lowers each node's room to the volumes that it reaches.
    pub(super) fn cap_nodes(&self, room: &mut [i64]) {
        self.cap(room, Some);
    }

    /// Lowers each domain's room to the volumes that any of its nodes reaches.
    pub(super) fn cap_domains(&self, domains: &Domains, room: &mut [i64]) {
        self.cap(room, |node| domains.of(node));
    }

    /// `place_of` gives a node's position in `room`.
    fn cap(&self, room: &mut [i64], place_of: impl Fn(NodeId) -> Option<usize>) {
        checkpoint();
        let mut everywhere = 0;
        let mut local = vec![0; room.len()];
        for pool in &self.pools {
            let Reach::Only(nodes) = &pool.reach else {
                everywhere += pool.replicas;
                continue;
            };
            // A pool counts once for a domain, however many of its nodes reach it.
            let mut places: Vec<_> = nodes.iter().filter_map(|node| place_of(*node)).collect();
            places.sort_unstable();
            places.dedup();
            for place in places {
                local[place] += pool.replicas;
            }
        }
        for (room, local) in room.iter_mut().zip(local) {
            *room = (everywhere + local).min(*room);
        }
    }

    /// The most replicas that get a volume, with `room` on each node and a cap on each domain.
    pub(super) fn max_flow(&self, room: &[i64], caps: Option<(&Domains, &[i64])>) -> i64 {
        checkpoint();
        let mut stocked = self.pools.iter().filter(|pool| pool.replicas > 0);
        if let (Some(only), None) = (stocked.next(), stocked.next()) {
            return only.flow_alone(room, caps);
        }
        let mut graph = Graph::new();
        let source = graph.add_node(());
        let sink = graph.add_node(());

        let mut outlets = vec![sink; room.len()];
        if let Some((domains, caps)) = caps {
            let of_domain: Vec<_> =
                caps.iter().map(|cap| add_feeding(&mut graph, sink, *cap)).collect();
            for (node, outlet) in outlets.iter_mut().enumerate() {
                *outlet = domains.of(node).map_or(sink, |domain| of_domain[domain]);
            }
        }
        let mut of_node = Vec::with_capacity(room.len());
        for (room, outlet) in room.iter().zip(outlets) {
            of_node.push((*room > 0).then(|| add_feeding(&mut graph, outlet, *room)));
        }

        for pool in self.pools.iter().filter(|pool| pool.replicas > 0) {
            let vertex = graph.add_node(());
            graph.add_edge(source, vertex, pool.replicas.unsigned_abs());
            let reached: Vec<_> = match &pool.reach {
                Reach::Anywhere => of_node.iter().flatten().copied().collect(),
                Reach::Only(nodes) => nodes.iter().filter_map(|node| of_node[*node]).collect(),
            };
            for node in reached {
                graph.add_edge(vertex, node, pool.replicas.unsigned_abs());
            }
        }
        dinics(&graph, source, sink).0.try_into().unwrap_or(i64::MAX)
    }
}

/// An edge's weight is its capacity in replicas.
type Graph = DiGraph<(), u64>;

/// Adds a vertex through which `capacity` replicas can flow to `target`.
fn add_feeding(graph: &mut Graph, target: NodeIndex, capacity: i64) -> NodeIndex {
    let vertex = graph.add_node(());
    graph.add_edge(vertex, target, capacity.unsigned_abs());
    vertex
}
