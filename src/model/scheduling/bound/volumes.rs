//! Replicas that need a volume which only some nodes can reach.
//!
//! Matching them to nodes is a maximum flow: from a source to each pool of volumes, on to the nodes
//! that reach it, through those nodes' topology domain if there is one, and to a sink. The graph
//! stays small: a pool on one node needs no matching, and nodes that reach the same pools are one.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use petgraph::algo::dinics;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::model::cluster::NodeId;
use crate::model::scheduling::constraints::{Constraint, PoolSource, VolumePool, VolumeReach};
use crate::model::scheduling::domains::Domains;
use crate::model::scheduling::storage::Reach;
use crate::objects::deadline::checkpoint;

/// One limit for the claims that are bound, and one for each template whose claims still need a
/// volume.
pub(super) fn limits(constraints: &[Constraint], replicas: i64) -> Vec<VolumeLimit> {
    let mut limits = Vec::from_iter(of_bound_claims(constraints, replicas));
    for constraint in constraints {
        let Constraint::NewVolumes(new) = constraint else { continue };
        let (pools, exempt) = (new.pools.clone(), new.exempt.len().try_into().unwrap_or(replicas));
        // Templates of one class and size limit the batch alike, so one can speak for all.
        if !limits.iter().any(|other| other.exempt == exempt && other.has_pools(&pools)) {
            limits.push(VolumeLimit { claim: new.claim.into(), pools, exempt });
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
    Some(VolumeLimit { claim, pools: each.collect(), exempt: unpinned.max(0) })
}

impl VolumePool {
    pub(super) fn bound_claim(&self) -> Option<&str> {
        if let PoolSource::Bound(claim) = &self.source { Some(claim) } else { None }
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
    pub pools: Arc<[VolumePool]>,
    /// How many replicas need none of them.
    exempt: i64,
}

impl VolumeLimit {
    fn has_pools(&self, pools: &Arc<[VolumePool]>) -> bool {
        Arc::ptr_eq(&self.pools, pools) || self.pools == *pools
    }

    /// The nodes from which any of the pools can be used.
    pub fn reach(&self) -> Reach {
        if self.exempt > 0 {
            return Reach::Anywhere;
        }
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
        let mut everywhere = self.exempt;
        // For each place, with the last pool that it has counted.
        let mut local = vec![(0, usize::MAX); room.len()];
        for (position, pool) in self.pools.iter().enumerate() {
            let Reach::Only(nodes) = &pool.reach else {
                everywhere += pool.replicas;
                continue;
            };
            // A pool counts once for a domain, however many of its nodes reach it.
            for place in nodes.iter().filter_map(|node| place_of(*node)) {
                if local[place].1 != position {
                    local[place] = (local[place].0 + pool.replicas, position);
                }
            }
        }
        for (room, (local, _)) in room.iter_mut().zip(local) {
            *room = (everywhere + local).min(*room);
        }
    }

    /// The most replicas that get a volume, with `room` on each node and a cap on each domain.
    pub(super) fn max_flow(&self, room: &[i64], caps: Option<(&Domains, &[i64])>) -> i64 {
        checkpoint();
        let (domains, caps) = caps.unzip();
        let mut left = Left { room: room.into(), domains, caps: caps.unwrap_or_default().into() };
        let (mut settled, mut anywhere, mut shared) = (0, self.exempt, Vec::new());
        for pool in self.pools.iter().filter(|pool| pool.replicas > 0) {
            match pool.reach.nodes() {
                None => anywhere += pool.replicas,
                // It has no other way to go, so some best matching has all that it can place.
                Some([only]) => settled += left.take(*only, pool.replicas),
                Some(several) => shared.push((pool.replicas, several)),
            }
        }
        settled + if anywhere == 0 && shared.is_empty() { 0 } else { left.flow(anywhere, &shared) }
    }
}

/// The room on each node and in each domain.
struct Left<'d> {
    room: Vec<i64>,
    domains: Option<&'d Domains>,
    caps: Vec<i64>,
}

/// An edge's weight is its capacity in replicas.
type Graph = DiGraph<(), u64>;

impl Left<'_> {
    fn domain_of(&self, node: NodeId) -> Option<usize> {
        self.domains?.of(node)
    }

    fn on(&self, node: NodeId) -> i64 {
        self.domain_of(node).map_or(i64::MAX, |domain| self.caps[domain]).min(self.room[node])
    }

    /// Returns how many of them there is room for.
    fn take(&mut self, node: NodeId, replicas: i64) -> i64 {
        let taken = self.on(node).min(replicas);
        self.room[node] -= taken;
        self.domain_of(node).into_iter().for_each(|domain| self.caps[domain] -= taken);
        taken
    }

    /// From volumes that every node reaches, and from pools that are each on some.
    fn flow(&self, anywhere: i64, pools: &[(i64, &[NodeId])]) -> i64 {
        let mut graph = Graph::new();
        let [source, sink, everywhere] = [(); 3].map(|()| graph.add_node(()));
        graph.add_edge(source, everywhere, anywhere.unsigned_abs());

        // Each node has a vertex into which all of its pools flow.
        let mut inlets = vec![everywhere; self.room.len()];
        for (replicas, nodes) in pools {
            let (pool, mut joined) = (graph.add_node(()), HashMap::default());
            graph.add_edge(source, pool, replicas.unsigned_abs());
            for node in *nodes {
                let earlier = inlets[*node];
                inlets[*node] =
                    *joined.entry(earlier).or_insert_with(|| join(&mut graph, [earlier, pool]));
            }
        }

        // The cap of a domain with one node is in that node's room.
        let is_shared = |domain: &usize| self.domains.is_some_and(|all| all.size_of(*domain) > 1);
        let mut rooms = HashMap::<_, u64>::default();
        for (node, inlet) in inlets.into_iter().enumerate().filter(|(node, _)| self.room[*node] > 0)
        {
            *rooms.entry((inlet, self.domain_of(node).filter(is_shared))).or_default() +=
                self.on(node).unsigned_abs();
        }
        let mut of_domains = HashMap::default();
        for ((inlet, domain), room) in rooms {
            let outlet = domain.map_or(sink, |domain| {
                *of_domains
                    .entry(domain)
                    .or_insert_with(|| add_feeding(&mut graph, sink, self.caps[domain]))
            });
            graph.add_edge(inlet, outlet, room);
        }
        dinics(&graph, source, sink).0.try_into().unwrap_or(i64::MAX)
    }
}

/// Adds a vertex into which all flows that reaches either of these.
fn join(graph: &mut Graph, sources: [NodeIndex; 2]) -> NodeIndex {
    let vertex = graph.add_node(());
    for source in sources {
        graph.add_edge(source, vertex, i64::MAX.unsigned_abs());
    }
    vertex
}

/// Adds a vertex through which `capacity` replicas can flow to `target`.
fn add_feeding(graph: &mut Graph, target: NodeIndex, capacity: i64) -> NodeIndex {
    let vertex = graph.add_node(());
    graph.add_edge(vertex, target, capacity.unsigned_abs());
    vertex
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::scheduling::cache::Cache;
    use crate::scene::objects::{HOSTNAME, ZONE, node};
    use crate::scene::{Scene, seeded};

    const NODES: usize = 5;

    /// Tries each node, and none, for the first volume.
    fn most_placed(volumes: &[&Reach], left: &Left) -> i64 {
        let Some((first, rest)) = volumes.split_first() else { return 0 };
        let usable = (0..NODES).filter(|node| first.includes(*node) && left.on(*node) > 0);
        let each = usable.map(|node| {
            let mut left = Left { room: left.room.clone(), caps: left.caps.clone(), ..*left };
            left.take(node, 1) + most_placed(rest, &left)
        });
        each.fold(most_placed(rest, left), i64::max)
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_flow_is_the_best_of_all_matchings(
            pools in prop::collection::vec((0..3_i64, prop::option::weighted(0.8, prop::collection::vec(0..NODES, 0..4))), 0..4),
            room in prop::collection::vec(0..3_i64, NODES),
            caps in prop::collection::vec(0..3_i64, NODES),
            key in prop::sample::select(&[HOSTNAME, ZONE, "none"]),
        ) {
            let scene = Scene::new((1..=NODES).map(node));
            let domains = Domains::of_label(key, scene.view().nodes(), &Cache::default());
            let pools = pools.into_iter().map(|(replicas, nodes)| {
                VolumePool { replicas, reach: nodes.map_or(Reach::Anywhere, Reach::of), source: PoolSource::Free }
            });
            let limit = VolumeLimit { claim: "data".into(), pools: pools.collect(), exempt: 0 };
            let volumes: Vec<_> = limit.pools.iter().flat_map(|pool| (0..pool.replicas).map(|_| &pool.reach)).collect();
            let flow = limit.max_flow(&room, Some((&domains, &caps)));
            prop_assert_eq!(flow, most_placed(&volumes, &Left { room, domains: Some(&domains), caps }));
        }
    }
}
