//! What the filters learn about each node, in columns indexed by [`NodeId`].

use super::domains::{Domains, Grouping};
use super::flow::Tie;
use super::{Batch, Missing, filters, volumes};
use crate::cluster::NodeId;
use crate::objects::resources::Resource;

/// Why a node takes no replica, however much room it has. A number is a position in [`Survey::subjects`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Bar {
    /// No node has this id.
    Vacant,
    /// The position is in the node's own taints.
    Taint(u16),
    NodeSelector,
    NodeAffinity,
    /// It lacks a topology label.
    Unlabelled(u16),
    /// Its domain has too many of the pods that a spread constraint counts.
    Skewed(u16),
    /// It has no pod nearby that the replica needs affinity to.
    Lonely(u16),
    /// The replica's anti-affinity selects a pod nearby.
    Avoids(u16),
    /// A pod nearby has anti-affinity that selects the replica.
    Repelled(u16),
    /// It cannot reach a claim's volume.
    Volume(u16),
    HostPort,
}

impl Bar {
    /// Whether the node is not one that the pod asks for, as opposed to one that is occupied.
    pub fn is_by_choice(self) -> bool {
        matches!(self, Self::Vacant | Self::Taint(_) | Self::NodeSelector | Self::NodeAffinity)
    }
}

/// One resource that a replica requests.
#[derive(Debug, Clone)]
pub struct Need {
    pub resource: Resource,
    pub amount: i64,
    /// What each node has unrequested, or could free by preemption.
    pub free: Vec<i64>,
}

#[derive(Debug, Clone, Default)]
pub struct Survey {
    pub bars: Vec<Option<Bar>>,
    pub needs: Vec<Need>,
    pub missing: Vec<Missing>,
    /// The topology keys and claims that bars refer to.
    pub(super) subjects: Vec<String>,
    /// A host port allows one replica to a node.
    pub(super) one_per_node: bool,
    /// A `ReadWriteOncePod` claim that every replica mounts.
    pub(super) single_pod_claim: Option<String>,
    pub(super) groupings: Vec<Grouping>,
    /// The first replica may start in any of these domains, and the rest must join it.
    pub(super) together: Option<Domains>,
    /// Each entry is one way in which volumes tie replicas to nodes. All must hold.
    pub(super) ties: Vec<Vec<Tie>>,
}

impl Survey {
    /// Bars the nodes that `applies` to, unless something bars them already.
    pub(super) fn bar(&mut self, bar: Bar, applies: impl Fn(NodeId) -> bool) {
        for (node, slot) in self.bars.iter_mut().enumerate() {
            if slot.is_none() && applies(node) {
                *slot = Some(bar);
            }
        }
    }

    pub(super) fn subject(&mut self, name: &str) -> u16 {
        let position =
            self.subjects.iter().position(|subject| subject == name).unwrap_or_else(|| {
                self.subjects.push(name.into());
                self.subjects.len() - 1
            });
        position.try_into().unwrap_or(u16::MAX)
    }

    pub(super) fn subject_name(&self, position: u16) -> &str {
        self.subjects.get(usize::from(position)).map_or("", String::as_str)
    }

    pub fn is_tied_to_volumes(&self) -> bool {
        !self.ties.is_empty()
    }
}

impl Batch<'_> {
    pub fn survey(&self) -> Survey {
        let mut survey = Survey { missing: self.replica.missing.clone(), ..Survey::default() };
        filters::node::apply(self, &mut survey);
        filters::resources::apply(self, &mut survey);
        filters::spread::apply(self, &mut survey);
        filters::affinity::apply(self, &mut survey);
        volumes::apply(self, &mut survey);
        // These two come last, so that a node which they bar is known to be suitable in every other way.
        filters::anti_affinity::apply(self, &mut survey);
        filters::host_ports::apply(self, &mut survey);
        survey
    }
}
