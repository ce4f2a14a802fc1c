//! Topology domains: the groups of nodes that share a value of one label, such as a zone.

use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::cache::Cache;
use crate::model::cluster::NodeId;
use crate::model::cluster::view::NodeView;
use crate::objects::affinity::HOSTNAME;
use crate::objects::deadline::checkpoint;

const NONE: u32 = u32::MAX;
/// Up to this many domains have a set of their nodes.
const MOST_SETS: usize = 32;

/// The domain of each node, numbered from 0. A node without the label has none.
#[derive(Debug, Clone)]
pub struct Domains {
    /// The label.
    pub key: String,
    /// [`NONE`] for a node in no domain.
    of_node: Vec<u32>,
    pub len: usize,
    /// How many nodes each has.
    sizes: OnceLock<Vec<u32>>,
    nodes: OnceLock<Vec<FixedBitSet>>,
}

/// A figure for each node, summed by domain.
pub struct Sums {
    pub inside: Vec<i64>,
    /// Of the nodes that are in no domain.
    pub outside: i64,
}

impl Domains {
    pub fn of_label(key: &str, nodes: &NodeView, cache: &Cache) -> Arc<Self> {
        let value_of = |id| nodes.get(id)?.labels.get(key);
        cache.of_nodes(nodes, key, || Arc::new(Self::numbered(key, nodes.id_limit(), value_of)))
    }

    /// Each node is a domain of its own, whatever its labels.
    pub fn of_single_nodes(nodes: &NodeView, cache: &Cache) -> Arc<Self> {
        cache.of_nodes(nodes, (), || Arc::new(Self::numbered("", nodes.id_limit(), Some)))
    }

    /// All nodes are one domain.
    pub fn of_whole_cluster(nodes: &NodeView, cache: &Cache) -> Arc<Self> {
        cache.of_nodes(nodes, (), || Arc::new(Self::numbered("", nodes.id_limit(), |_| Some(()))))
    }

    fn numbered<V: Hash + Eq>(
        key: &str,
        id_limit: usize,
        value_of: impl Fn(NodeId) -> Option<V>,
    ) -> Self {
        checkpoint();
        let mut numbers = HashMap::default();
        numbers.reserve(if key == HOSTNAME { id_limit } else { 0 });
        let mut of_node = Vec::with_capacity(id_limit);
        for id in 0..id_limit {
            let next = u32::try_from(numbers.len()).unwrap_or(u32::MAX);
            of_node.push(value_of(id).map_or(NONE, |value| *numbers.entry(value).or_insert(next)));
        }
        Self::new(key, of_node, numbers.len())
    }

    fn new(key: &str, of_node: Vec<u32>, len: usize) -> Self {
        Self { key: key.into(), of_node, len, sizes: OnceLock::new(), nodes: OnceLock::new() }
    }

    /// The domains of the nodes that `keep` accepts.
    pub fn restricted(&self, keep: impl Fn(NodeId) -> bool) -> Self {
        checkpoint();
        let (mut numbers, mut unused) = (vec![None; self.len], 0..);
        let each = (0..self.of_node.len()).map(|id| {
            let number = &mut numbers[self.of(id).filter(|_| keep(id))?];
            *number = number.or_else(|| unused.next());
            *number
        });
        let of_node = each.map(|number| number.unwrap_or(NONE)).collect();
        Self::new(&self.key, of_node, unused.start as usize)
    }

    /// Groups the nodes that share a domain in both.
    pub fn intersected(&self, other: &Self) -> Self {
        Self::numbered(&self.key, self.of_node.len(), |id| self.of(id).zip(other.of(id)))
    }

    #[inline]
    pub fn of(&self, node: NodeId) -> Option<usize> {
        self.of_node.get(node).filter(|domain| **domain != NONE).map(|domain| *domain as usize)
    }

    /// Whether each domain has one of these nodes.
    pub fn holding(&self, nodes: impl Iterator<Item = NodeId>) -> Vec<bool> {
        let mut holds = vec![false; self.len];
        nodes.filter_map(|node| self.of(node)).for_each(|domain| holds[domain] = true);
        holds
    }

    /// How many nodes a domain has.
    pub fn size_of(&self, domain: usize) -> u32 {
        let sizes = self.sizes.get_or_init(|| {
            let mut sizes = vec![0; self.len];
            (0..self.of_node.len()).filter_map(|id| self.of(id)).for_each(|own| sizes[own] += 1);
            sizes
        });
        sizes[domain]
    }

    /// Empty if the domains are many.
    pub fn nodes_of_each(&self) -> &[FixedBitSet] {
        self.nodes.get_or_init(|| {
            let few = (0..).take(if self.len <= MOST_SETS { self.len } else { 0 });
            few.map(|domain| nodes_where(&self.of_node, |own| *own == domain)).collect()
        })
    }

    pub fn sum(&self, per_node: &[i64]) -> Sums {
        let mut sums = Sums { inside: vec![0; self.len], outside: 0 };
        for (domain, amount) in self.of_node.iter().zip(per_node) {
            match sums.inside.get_mut(*domain as usize) {
                Some(sum) => *sum += amount,
                None => sums.outside += amount,
            }
        }
        sums
    }
}

/// The nodes whose entry passes a test.
pub fn nodes_where<T>(per_node: &[T], test: impl Fn(&T) -> bool) -> FixedBitSet {
    let blocks = per_node
        .chunks(usize::BITS as usize)
        .map(|entries| entries.iter().rfold(0, |bits, entry| bits << 1 | usize::from(test(entry))));
    FixedBitSet::with_capacity_and_blocks(per_node.len(), blocks)
}
