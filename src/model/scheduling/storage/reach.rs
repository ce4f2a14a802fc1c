//! Which nodes can reach a volume.

use foldhash::HashMap;

use crate::model::cluster::NodeId;
use crate::model::cluster::projections::PersistentVolume;
use crate::model::cluster::view::NodeView;
use crate::model::scheduling::count::Reach;
use crate::objects::deadline::checkpoint;
use crate::objects::labels::Labels;
use crate::objects::selector::{NodeSelector, NodeTerm, Operator};

/// Each label that can place a volume, and the one to read on a node that lacks it.
const ZONE_LABELS: [(&str, &str); 4] = [
    ("topology.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("topology.kubernetes.io/region", "topology.kubernetes.io/region"),
    ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
];

/// How Kubernetes and the drivers of local volumes end the keys that name one node.
const NODE_KEY_ENDINGS: [&str; 4] = ["/hostname", "/node", "/nodename", "/nodeid"];

/// Finds nodes by label, so that thousands of local volumes do not each sweep thousands of nodes.
pub struct NodeFinder<'a> {
    nodes: &'a NodeView<'a>,
    /// By a label's key, and then by its value. A key is entered when it is first asked for.
    by_label: HashMap<&'a str, HashMap<&'a str, Vec<NodeId>>>,
    answered: HashMap<&'a NodeSelector, Vec<NodeId>>,
}

impl<'a> NodeFinder<'a> {
    pub fn new(nodes: &'a NodeView<'a>) -> Self {
        Self { nodes, by_label: HashMap::default(), answered: HashMap::default() }
    }

    /// Goes by the volume's node affinity, and by its zone labels.
    pub fn reaching(&mut self, volume: &'a PersistentVolume) -> Reach {
        checkpoint();
        let is_zonal = has_zone(&volume.labels);
        let mut found = match &volume.affinity {
            Some(affinity) => self.matching(affinity),
            None if is_zonal => self.all(),
            None => return Reach::Anywhere,
        };
        // Which nodes have the CSI driver is not known, so either affinity will do.
        if let Some(migrated) = &volume.migrated_affinity {
            found.extend(self.matching(migrated));
            found.sort_unstable();
            found.dedup();
        }
        if is_zonal {
            self.retain(&mut found, |labels| shares_zone(&volume.labels, labels));
        }
        Reach::Only(found)
    }

    /// In order.
    pub fn matching(&mut self, selector: &'a NodeSelector) -> Vec<NodeId> {
        if let Some(nodes) = self.answered.get(selector) {
            return nodes.clone();
        }
        let mut nodes: Vec<_> =
            selector.node_selector_terms.iter().flat_map(|term| self.matching_term(term)).collect();
        nodes.sort_unstable();
        nodes.dedup();
        self.answered.insert(selector, nodes.clone());
        nodes
    }

    /// The scheduler ignores `matchFields` in a volume's affinity.
    fn matching_term(&mut self, term: &'a NodeTerm) -> Vec<NodeId> {
        checkpoint();
        let requirements = &term.match_expressions;
        let mut found = match requirements.iter().find(|one| one.operator == Operator::In) {
            Some(listed) => self.labelled(&listed.key, &listed.values),
            None => self.all(),
        };
        self.retain(&mut found, |labels| requirements.iter().all(|one| one.matches(labels)));
        found
    }

    fn labelled(&mut self, key: &'a str, values: &[String]) -> Vec<NodeId> {
        let by_value = self.by_label.entry(key).or_insert_with(|| group_by_label(self.nodes, key));
        values.iter().filter_map(|value| by_value.get(value.as_str())).flatten().copied().collect()
    }

    fn all(&self) -> Vec<NodeId> {
        self.nodes.iter().map(|(id, _)| id).collect()
    }

    fn retain(&self, ids: &mut Vec<NodeId>, keep: impl Fn(&Labels) -> bool) {
        ids.retain(|id| self.nodes.get(*id).is_some_and(|node| keep(&node.labels)));
    }
}

fn group_by_label<'a>(nodes: &'a NodeView, key: &str) -> HashMap<&'a str, Vec<NodeId>> {
    let mut by_value = HashMap::<_, Vec<_>>::default();
    for (id, node) in nodes.iter() {
        if let Some(value) = node.labels.get(key) {
            by_value.entry(value).or_default().push(id);
        }
    }
    by_value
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

/// Whether a volume is tied to its nodes by more than their zone or region, so that no new node
/// would reach it.
pub fn is_local(volume: &PersistentVolume) -> bool {
    let mut terms = volume.affinity.iter().flat_map(|all| &all.node_selector_terms).peekable();
    let names_a_node = |term: &NodeTerm| {
        term.match_expressions.iter().any(|rule| {
            rule.operator == Operator::In
                && NODE_KEY_ENDINGS.iter().any(|end| rule.key.ends_with(end))
        })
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
