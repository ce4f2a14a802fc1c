//! Replicas that need a volume which only some nodes can reach.
//!
//! Matching them to nodes is a maximum flow: from a source to each pool of volumes, on to the nodes
//! that reach it, through those nodes' topology domain if there is one, and to a sink.

use petgraph::algo::dinics;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::model::cluster::NodeId;
use crate::model::scheduling::domains::{Domains, Sums};
use crate::objects::deadline::checkpoint;

/// The nodes from which a volume can be used.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Anywhere,
    /// In order.
    Only(Vec<NodeId>),
}

impl Reach {
    pub const NOWHERE: Self = Self::Only(Vec::new());

    pub fn includes(&self, node: NodeId) -> bool {
        match self {
            Self::Anywhere => true,
            Self::Only(nodes) => nodes.binary_search(&node).is_ok(),
        }
    }

    #[must_use]
    pub fn intersection(self, other: Self) -> Self {
        let Self::Only(mut nodes) = self else { return other };
        nodes.retain(|node| other.includes(*node));
        Self::Only(nodes)
    }
}

/// Volumes with the same reach, enough for this many replicas.
#[derive(Debug, Clone, PartialEq)]
pub struct VolumePool {
    pub replicas: i64,
    pub reach: Reach,
    /// One of the claims, if they are bound to these volumes already.
    pub bound_claim: Option<Box<str>>,
}

impl VolumePool {
    /// Of volumes that are free, or yet to be provisioned.
    pub fn unbound(replicas: i64, reach: Reach) -> Self {
        Self { replicas, reach, bound_claim: None }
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
pub struct VolumeConstraint {
    /// The claim or the template that a message names.
    pub claim: Box<str>,
    pub pools: Vec<VolumePool>,
}

impl VolumeConstraint {
    /// The nodes from which any of the pools can be used.
    pub fn reach(&self) -> Reach {
        let mut all = Vec::new();
        for pool in self.pools.iter().filter(|pool| pool.replicas > 0) {
            match &pool.reach {
                Reach::Anywhere => return Reach::Anywhere,
                Reach::Only(nodes) => all.extend(nodes),
            }
        }
        all.sort_unstable();
        Reach::Only(all)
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
