//! Which nodes can reach a volume.

use foldhash::HashMap;

use crate::cluster::NodeId;
use crate::cluster::nodes::Nodes;
use crate::cluster::projections::PersistentVolume;
use crate::objects::labels::Labels;
use crate::objects::selector::{NodeSelector, NodeTerm, Operator};

/// Each zone label, with the one that stands in for it on a node.
const ZONE_LABELS: [(&str, &str); 4] = [
    ("topology.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("topology.kubernetes.io/region", "topology.kubernetes.io/region"),
    ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
];

/// Finds nodes by label, so that thousands of local volumes do not each sweep thousands of nodes.
pub(super) struct Reach<'a> {
    nodes: &'a Nodes,
    by_label: HashMap<&'a str, HashMap<&'a str, Vec<NodeId>>>,
    answered: HashMap<&'a NodeSelector, Vec<NodeId>>,
}

impl<'a> Reach<'a> {
    pub fn new(nodes: &'a Nodes) -> Self {
        Self { nodes, by_label: HashMap::default(), answered: HashMap::default() }
    }

    /// In order. `None` is every node.
    pub fn of_volume(&mut self, volume: &'a PersistentVolume) -> Option<Vec<NodeId>> {
        let selected = volume.affinity.as_ref().map(|affinity| self.of_selector(affinity));
        if !has_zone(&volume.labels) {
            return selected;
        }
        let mut nodes = selected.unwrap_or_else(|| self.nodes.iter().map(|(id, ..)| id).collect());
        nodes.retain(|id| {
            self.nodes.get(*id).is_some_and(|node| shares_zone(&volume.labels, &node.labels))
        });
        Some(nodes)
    }

    pub fn of_selector(&mut self, selector: &'a NodeSelector) -> Vec<NodeId> {
        if let Some(nodes) = self.answered.get(selector) {
            return nodes.clone();
        }
        let mut nodes: Vec<_> =
            selector.node_selector_terms.iter().flat_map(|term| self.of_term(term)).collect();
        nodes.sort_unstable();
        nodes.dedup();
        self.answered.insert(selector, nodes.clone());
        nodes
    }

    /// The scheduler ignores `matchFields` in a volume's affinity.
    fn of_term(&mut self, term: &'a NodeTerm) -> Vec<NodeId> {
        let nodes = self.nodes;
        let mut found: Vec<_> =
            match term.match_expressions.iter().find(|rule| rule.operator == Operator::In) {
                Some(rule) => {
                    let by_value = self
                        .by_label
                        .entry(&rule.key)
                        .or_insert_with(|| by_value(nodes, &rule.key));
                    rule.values
                        .iter()
                        .filter_map(|value| by_value.get(value.as_str()))
                        .flatten()
                        .copied()
                        .collect()
                }
                None => nodes.iter().map(|(id, ..)| id).collect(),
            };
        found.retain(|id| {
            nodes.get(*id).is_some_and(|node| {
                term.match_expressions.iter().all(|rule| rule.matches(&node.labels))
            })
        });
        found
    }
}

fn by_value<'a>(nodes: &'a Nodes, key: &str) -> HashMap<&'a str, Vec<NodeId>> {
    let mut by_value = HashMap::<_, Vec<_>>::default();
    for (value, id) in nodes.iter().filter_map(|(id, node, _)| Some((node.labels.get(key)?, id))) {
        by_value.entry(value).or_default().push(id);
    }
    by_value
}

fn has_zone(labels: &Labels) -> bool {
    ZONE_LABELS.iter().any(|(key, _)| labels.get(key).is_some())
}

/// A node with no zone label at all passes.
fn shares_zone(volume: &Labels, node: &Labels) -> bool {
    !has_zone(node)
        || ZONE_LABELS.iter().all(|(key, fallback)| {
            let on_node = node.get(key).or_else(|| node.get(fallback));
            volume
                .get(key)
                .is_none_or(|zones| zones.split("__").any(|zone| Some(zone.trim()) == on_node))
        })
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
