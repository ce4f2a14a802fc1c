//! Which nodes can reach a volume.

use std::cmp::Ordering;
use std::sync::Arc;

use crate::model::cluster::NodeId;
use crate::model::cluster::projections::{Node, PersistentVolume};
use crate::model::scheduling::finder::NodeFinder;
use crate::objects::deadline::checkpoint;
use crate::objects::labels::Labels;
use crate::objects::selector::{NodeTerm, Operator};

/// Each label that can place a volume, and the one to read on a node that lacks it.
const ZONE_LABELS: [(&str, &str); 4] = [
    ("topology.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("topology.kubernetes.io/region", "topology.kubernetes.io/region"),
    ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
];

/// How Kubernetes and the drivers of local volumes end the keys that name one node.
const NODE_KEY_ENDINGS: [&str; 4] = ["/hostname", "/node", "/nodename", "/nodeid"];

/// The nodes from which a volume can be used.
#[derive(Debug, Clone, Eq)]
pub enum Reach {
    Anywhere,
    /// In order.
    Only(Arc<[NodeId]>),
}

impl Reach {
    pub fn of(mut nodes: Vec<NodeId>) -> Self {
        nodes.sort_unstable();
        nodes.dedup();
        Self::Only(nodes.into())
    }

    /// The nodes that any of them includes.
    pub fn union<'r>(all: impl Iterator<Item = &'r Self>) -> Self {
        let each: Option<Vec<_>> = all.map(Self::nodes).collect();
        each.map_or(Self::Anywhere, |lists| Self::of(lists.concat()))
    }

    /// `None` if every node will do.
    pub fn nodes(&self) -> Option<&[NodeId]> {
        if let Self::Only(nodes) = self { Some(nodes) } else { None }
    }

    pub fn includes(&self, node: NodeId) -> bool {
        self.nodes().is_none_or(|nodes| nodes.binary_search(&node).is_ok())
    }

    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        match self.nodes() {
            None => other.clone(),
            Some(_) if self == other || *other == Self::Anywhere => self.clone(),
            Some(nodes) => {
                Self::Only(nodes.iter().copied().filter(|id| other.includes(*id)).collect())
            }
        }
    }
}

/// Thousands of volumes share the list of one zone's nodes, which is then not read.
impl Ord for Reach {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Only(own), Self::Only(theirs)) if Arc::ptr_eq(own, theirs) => Ordering::Equal,
            _ => self.nodes().cmp(&other.nodes()),
        }
    }
}

impl PartialOrd for Reach {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Reach {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl NodeFinder<'_> {
    /// Goes by the volume's node affinity, and by its zone labels.
    pub fn reaching(self, volume: &PersistentVolume) -> Reach {
        checkpoint();
        let zones = ZONE_LABELS.map(|(key, _)| volume.labels.get(key));
        let is_zonal = has_zone(&volume.labels);
        let find = || {
            let mut found: Vec<_> = match volume.affinity {
                Some(_) => {
                    volume.affinities().flat_map(|affinity| self.matching(affinity)).collect()
                }
                None if is_zonal => self.nodes.iter().map(|(id, _)| id).collect(),
                None => return Reach::Anywhere,
            };
            let is_in_zone = |node: &Node| shares_zone(&volume.labels, &node.labels);
            found.retain(|id| !is_zonal || self.nodes.get(*id).is_some_and(is_in_zone));
            Reach::of(found)
        };
        // An interned selector hashes as its address, which another may get once it has gone.
        let key = (volume.affinity.as_deref(), volume.migrated_affinity.as_deref(), zones);
        if is_local(volume) {
            return find();
        }
        let addresses = (&volume.affinity, &volume.migrated_affinity, zones);
        self.cache.get(addresses, || self.cache.of_nodes(self.nodes, key, find))
    }
}

fn has_zone(labels: &Labels) -> bool {
    ZONE_LABELS.iter().any(|(key, _)| labels.get(key).is_some())
}

/// A volume in several zones lists them in its label as `a__b`.
pub fn zones_in(label: &str) -> impl Iterator<Item = &str> {
    label.split("__").map(str::trim)
}

/// A node with no zone label at all passes.
fn shares_zone(volume: &Labels, node: &Labels) -> bool {
    !has_zone(node)
        || ZONE_LABELS.iter().all(|(key, fallback)| {
            let on_node = node.get(key).or_else(|| node.get(fallback));
            volume.get(key).is_none_or(|zones| zones_in(zones).any(|zone| Some(zone) == on_node))
        })
}

pub fn names_one_node(key: &str) -> bool {
    NODE_KEY_ENDINGS.iter().any(|end| key.ends_with(end))
}

/// Whether a volume is tied to its nodes by more than their zone or region, so that no new node
/// would reach it.
pub fn is_local(volume: &PersistentVolume) -> bool {
    let mut terms = volume.affinity.iter().flat_map(|all| &all.node_selector_terms).peekable();
    let names_a_node = |term: &NodeTerm| {
        term.match_expressions
            .iter()
            .any(|rule| rule.operator == Operator::In && names_one_node(&rule.key))
    };
    terms.peek().is_some() && terms.all(names_a_node)
}

/// The one value of `key` that a volume's affinity allows, if it allows only one.
pub(super) fn only_value<'a>(volume: &'a PersistentVolume, key: &str) -> Option<&'a str> {
    let [term] = volume.affinity.as_ref()?.node_selector_terms.as_slice() else { return None };
    let rule = term
        .match_expressions
        .iter()
        .find(|rule| rule.key == key && rule.operator == Operator::In)?;
    if let [value] = rule.values.as_slice() { Some(value) } else { None }
}

/// A key and its value: the narrowest that a volume's affinity names, or else its zone label.
pub(super) fn place_of(volume: &PersistentVolume) -> Option<(&str, &str)> {
    let terms = volume.affinity.iter().flat_map(|all| &all.node_selector_terms);
    let keys = terms.flat_map(|term| &term.match_expressions).map(|rule| rule.key.as_str());
    let required = keys.filter_map(|key| Some((key, only_value(volume, key)?)));
    let labelled = ZONE_LABELS.iter().filter_map(|(key, _)| Some((*key, volume.labels.get(key)?)));
    required.chain(labelled).min_by_key(|(key, _)| (key.ends_with("region"), key.ends_with("zone")))
}
