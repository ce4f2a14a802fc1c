//! Why a node refuses a pod. Each plugin has its own kinds of reason, with their words.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use fixedbitset::FixedBitSet;

use super::domains::nodes_where;
use crate::model::cluster::NodeId;
use crate::objects::affinity::HOSTNAME;
use crate::objects::deadline::checkpoint;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReasonKind {
    pub miss: Miss,
    pub name: &'static str,
    /// What follows "1 node". The subject takes the place of `{}`.
    pub words: &'static str,
}

/// How a pod misses a node, from the widest miss to the nearest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Miss {
    /// No node has this id.
    Vacant,
    /// The pod does not ask for the node.
    Unselected,
    OutOfReach,
    Tainted,
    /// The node lacks something, and so would a new one like it.
    Unsuitable,
    /// Pods in its topology domain keep this one out.
    Repelled,
    /// Its own pods do, so an empty node like it would do.
    Occupied,
    /// Pods on another node have something that this one needs.
    InUseElsewhere,
    Full,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reason {
    pub kind: &'static ReasonKind,
    /// A topology key, a taint, a resource or the like.
    pub subject: String,
}

impl ReasonKind {
    pub fn about(&'static self, subject: impl Into<String>) -> Reason {
        Reason { kind: self, subject: subject.into() }
    }
}

impl Reason {
    /// Whether it is a rule about the node's own pods, which an empty node like it would pass.
    pub fn is_about_its_pods(&self) -> bool {
        match self.kind.miss {
            Miss::Repelled => self.subject == HOSTNAME,
            miss => miss == Miss::Occupied,
        }
    }

    /// What follows "3 nodes", or a node's name.
    pub fn words(&self, nodes: usize) -> String {
        let (verb, rest) = self.kind.words.split_once(' ').unwrap_or_default();
        let verb = match verb {
            _ if nodes == 1 => verb,
            "is" => "are",
            "has" => "have",
            "does" => "do",
            _ => verb,
        };
        format!("{verb} {}", rest.replacen("{}", &self.subject, 1))
    }
}

/// For each node, the first reason against it. A number stands for each reason, so that 5,000 nodes
/// are swept in microseconds.
#[derive(Debug, Clone)]
pub struct Rejections {
    /// 0 for a node that is accepted, and else one more than the position of its reason.
    by_node: Vec<u16>,
    pub(super) reasons: Vec<Reason>,
    accepted: OnceLock<FixedBitSet>,
}

impl Rejections {
    pub fn none(id_limit: usize) -> Self {
        Self { by_node: vec![0; id_limit], reasons: Vec::new(), accepted: OnceLock::new() }
    }

    /// Nodes with equal causes share a reason.
    pub fn by_cause<C: Ord>(
        id_limit: usize,
        causes: impl Iterator<Item = (NodeId, C)>,
        reason: impl Fn(&C) -> Reason,
    ) -> Self {
        let (mut all, mut numbers) = (Self::none(id_limit), BTreeMap::new());
        for (node, cause) in causes {
            let number = numbers.entry(cause).or_insert_with_key(|new| all.add(reason(new)));
            all.set(node, *number);
        }
        all
    }

    #[inline]
    pub fn get(&self, node: NodeId) -> Option<&Reason> {
        self.reasons.get(self.position(node)?)
    }

    /// That of its reason.
    #[inline]
    pub(super) fn position(&self, node: NodeId) -> Option<usize> {
        usize::from(*self.by_node.get(node)?).checked_sub(1)
    }

    pub fn id_limit(&self) -> usize {
        self.by_node.len()
    }

    /// For each node.
    pub fn acceptances(&self) -> impl Iterator<Item = bool> {
        self.by_node.iter().map(|number| *number == 0)
    }

    pub fn accepted(&self) -> &FixedBitSet {
        self.accepted.get_or_init(|| nodes_where(&self.by_node, |number| *number == 0))
    }

    #[inline]
    pub fn accepts(&self, node: NodeId) -> bool {
        self.by_node[node] == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = Option<&Reason>> {
        (0..self.by_node.len()).map(|node| self.get(node))
    }

    /// For each reason that passes the `test`, the first node that it rejects.
    pub fn examples(&self, test: impl Fn(&Reason) -> bool) -> impl Iterator<Item = NodeId> {
        let numbers = (1..=u16::MAX).zip(&self.reasons).filter(move |(_, reason)| test(reason));
        numbers.filter_map(|(number, _)| self.by_node.iter().position(|own| *own == number))
    }

    pub fn has_any(&self, kind: &ReasonKind) -> bool {
        self.examples(|reason| reason.kind == kind).next().is_some()
    }

    /// Rejects the accepted nodes that it `applies` to.
    pub(super) fn reject(&mut self, reason: Reason, applies: impl Fn(NodeId) -> bool) {
        checkpoint();
        let number = self.add(reason);
        for (node, slot) in self.by_node.iter_mut().enumerate() {
            if *slot == 0 && applies(node) {
                *slot = number;
            }
        }
    }

    /// Rejects the accepted nodes that a `later` filter does.
    pub(super) fn merge(&mut self, later: &Self) {
        if later.reasons.is_empty() {
            return;
        }
        let earlier = self.last_number();
        self.accepted.take();
        self.reasons.extend_from_slice(&later.reasons);
        for (slot, theirs) in self.by_node.iter_mut().zip(&later.by_node) {
            *slot =
                if *slot == 0 && *theirs != 0 { earlier.saturating_add(*theirs) } else { *slot };
        }
    }

    pub(super) fn add(&mut self, reason: Reason) -> u16 {
        self.reasons.push(reason);
        self.accepted.take();
        self.last_number()
    }

    /// `number` is what [`Self::add`] has just returned.
    pub(super) fn set(&mut self, node: NodeId, number: u16) {
        self.by_node[node] = number;
    }

    fn last_number(&self) -> u16 {
        self.reasons.len().try_into().unwrap_or(u16::MAX)
    }
}
