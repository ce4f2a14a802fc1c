//! Topology domains: the groups of nodes that share a label's value.

use foldhash::HashMap;

use crate::cluster::NodeId;
use crate::cluster::nodes::Nodes;

/// The domain of each node, numbered from 0. A node without the label has none.
#[derive(Debug, Clone)]
pub(super) struct Domains {
    pub key: String,
    of_node: Vec<Option<u32>>,
    pub len: usize,
}

impl Domains {
    pub fn new(key: &str, nodes: &Nodes) -> Self {
        Self::numbered(key, nodes.id_limit(), |id| nodes.get(id)?.labels.get(key))
    }

    fn numbered<V: std::hash::Hash + Eq>(
        key: &str,
        nodes: usize,
        value: impl Fn(NodeId) -> Option<V>,
    ) -> Self {
        let mut numbers = HashMap::default();
        let mut number = |value| {
            let next = u32::try_from(numbers.len()).unwrap_or(u32::MAX);
            *numbers.entry(value).or_insert(next)
        };
        let of_node = (0..nodes).map(|id| value(id).map(&mut number)).collect();
        Self { key: key.into(), of_node, len: numbers.len() }
    }

    /// The domains of the nodes that `keep` accepts.
    pub fn restricted(&self, keep: impl Fn(NodeId) -> bool) -> Self {
        Self::numbered(&self.key, self.of_node.len(), |id| self.of(id).filter(|_| keep(id)))
    }

    /// Groups the nodes that share a domain in both.
    pub fn crossed(&self, other: &Self) -> Self {
        Self::numbered(&self.key, self.of_node.len(), |id| self.of(id).zip(other.of(id)))
    }

    #[inline]
    pub fn of(&self, node: NodeId) -> Option<usize> {
        self.of_node.get(node).copied().flatten().map(|domain| domain as usize)
    }

    /// Sums a figure per node into one per domain, and one for the nodes outside all domains.
    pub fn sum(&self, per_node: &[i64]) -> (Vec<i64>, i64) {
        let (mut sums, mut outside) = (vec![0; self.len], 0);
        for (node, amount) in per_node.iter().enumerate() {
            *self.of(node).and_then(|domain| sums.get_mut(domain)).unwrap_or(&mut outside) +=
                amount;
        }
        (sums, outside)
    }

    /// Adds a node in the domain of `like`, or with `None` in a domain of its own.
    pub fn add_node(&mut self, like: Option<NodeId>) {
        let domain = like.map_or_else(
            || u32::try_from(self.len).ok(),
            |like| self.of_node.get(like).copied().flatten(),
        );
        self.len += usize::from(like.is_none());
        self.of_node.push(domain);
    }
}

/// A rule that limits how many of the batch's own pods one domain can take.
#[derive(Debug, Clone)]
pub(super) struct Grouping {
    pub domains: Domains,
    pub rule: Rule,
}

#[derive(Debug, Clone)]
pub(super) enum Rule {
    /// Anti-affinity to itself.
    Apart,
    Even(Skew),
}

/// A spread constraint, with the matching pods that each domain has already.
#[derive(Debug, Clone)]
pub(super) struct Skew {
    pub max: i64,
    pub min_domains: usize,
    pub present: Vec<i64>,
    /// Those of them that cannot be preempted.
    pub firm: Vec<i64>,
}

impl Skew {
    /// The highest that the emptiest domain can get, if each gains at most `gains`.
    pub fn floor(&self, gains: &[i64]) -> i64 {
        let lowest = self.present.iter().zip(gains).map(|(present, gain)| present + gain).min();
        lowest.filter(|_| self.present.len() >= self.min_domains).unwrap_or(0)
    }
}

impl Grouping {
    /// The most that each domain can take, if none can take more than `room`.
    pub fn limits(&self, room: &[i64]) -> Vec<i64> {
        match &self.rule {
            Rule::Apart => vec![1; room.len()],
            Rule::Even(skew) => {
                let ceiling = skew.floor(room) + skew.max;
                skew.firm.iter().map(|firm| (ceiling - firm).max(0)).collect()
            }
        }
    }
}
