//! Finds nodes by label, so that neither thousands of local volumes nor hundreds of affinity terms
//! each sweep thousands of nodes.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::cache::Cache;
use crate::model::cluster::NodeId;
use crate::model::cluster::projections::Node;
use crate::model::cluster::view::NodeView;
use crate::objects::deadline::checkpoint;
use crate::objects::selector::{NodeSelector, Operator, Requirement};

#[derive(Clone, Copy)]
pub struct NodeFinder<'a> {
    pub nodes: &'a NodeView<'a>,
    pub cache: &'a Cache,
}

/// The nodes by their value of one label, or by their name.
struct Values {
    nodes: HashMap<Box<str>, Vec<NodeId>>,
    having_one: FixedBitSet,
}

impl NodeFinder<'_> {
    /// By a pod's node affinity.
    pub fn selected_by(self, affinity: &NodeSelector) -> FixedBitSet {
        let mut selected = self.none();
        for term in affinity.node_selector_terms.iter().filter(|term| !term.is_empty()) {
            let mut nodes = self.meeting(&term.match_expressions);
            term.match_fields.iter().for_each(|rule| self.names().narrow(&mut nodes, rule));
            selected.union_with(&nodes);
        }
        selected
    }

    /// By that of a volume or a class, where the scheduler ignores `matchFields`.
    pub fn matching(self, selector: &NodeSelector) -> Vec<NodeId> {
        let terms = selector.node_selector_terms.iter();
        terms.flat_map(|term| self.meeting(&term.match_expressions).into_ones()).collect()
    }

    pub fn first_labelled(self, key: &str, value: &str) -> Option<NodeId> {
        self.values_of(key)?.nodes.get(value)?.first().copied()
    }

    fn meeting(self, rules: &[Requirement]) -> FixedBitSet {
        checkpoint();
        let all = || Arc::new(self.set_of(self.nodes.iter().map(|(id, _)| id)));
        let mut nodes = FixedBitSet::clone(&self.cache.of_nodes(self.nodes, (), all));
        for rule in rules {
            match self.values_of(&rule.key) {
                Some(values) => values.narrow(&mut nodes, rule),
                None if rule.holds_for(None) => {}
                None => return self.none(),
            }
        }
        nodes
    }

    /// `None` if no node has the label, which takes no sweep to say: a pod can make up many keys.
    fn values_of(self, key: &str) -> Option<Arc<Values>> {
        let keys = self.cache.of_nodes(self.nodes, (), || {
            let labels = self.nodes.iter().flat_map(|(_, node)| node.labels.iter());
            let keys: foldhash::HashSet<_> = labels.map(|(key, _)| key).collect();
            Arc::new(keys.into_iter().map(Box::from).collect::<foldhash::HashSet<Box<str>>>())
        });
        let values = || self.values(|node| node.labels.get(key));
        keys.contains(key).then(|| self.cache.of_nodes(self.nodes, key, values))
    }

    fn names(self) -> Arc<Values> {
        self.cache.of_nodes(self.nodes, (), || self.values(|node| Some(&node.name)))
    }

    fn values(self, value_of: impl Fn(&Node) -> Option<&str>) -> Arc<Values> {
        let mut nodes = HashMap::<Box<str>, Vec<_>>::default();
        for (id, value) in self.nodes.iter().filter_map(|(id, node)| Some((id, value_of(node)?))) {
            nodes.entry(value.into()).or_default().push(id);
        }
        Arc::new(Values { having_one: self.set_of(nodes.values().flatten().copied()), nodes })
    }

    fn none(self) -> FixedBitSet {
        FixedBitSet::with_capacity(self.nodes.id_limit())
    }

    fn set_of(self, ids: impl Iterator<Item = NodeId>) -> FixedBitSet {
        let mut set = self.none();
        set.extend(ids);
        set
    }
}

impl Values {
    fn narrow(&self, nodes: &mut FixedBitSet, rule: &Requirement) {
        // The rule holds for these nodes exactly when it fails for a node without the label.
        let mut exceptions = FixedBitSet::with_capacity(nodes.len());
        match rule.operator {
            Operator::Exists | Operator::DoesNotExist => exceptions.union_with(&self.having_one),
            Operator::In | Operator::NotIn => {
                let listed = rule.values.iter().filter_map(|value| self.nodes.get(value.as_str()));
                exceptions.extend(listed.flatten().copied());
            }
            Operator::Gt | Operator::Lt => {
                checkpoint();
                let passing = self.nodes.iter().filter(|(value, _)| rule.holds_for(Some(value)));
                exceptions.extend(passing.flat_map(|(_, ids)| ids).copied());
            }
        }
        if rule.holds_for(None) {
            nodes.difference_with(&exceptions);
        } else {
            nodes.intersect_with(&exceptions);
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use serde_json::{Value, json};

    use super::*;
    use crate::scene::Scene;
    use crate::scene::objects::{With, node};

    #[test]
    fn an_affinity_finds_the_nodes_that_it_matches_one_by_one() {
        let mut random = Rng::with_seed(1);
        let scene = Scene::new((1..=20).map(|number| {
            let keys = ["a", "b"].into_iter().filter(|key| key.len() + number % 3 != 2);
            let labels: Value = keys.map(|key| (key, random.u8(..4).to_string())).collect();
            node(number).with(json!({"metadata": {"labels": labels}}))
        }));
        let (view, cache) = (scene.view(), Cache::default());
        let finder = NodeFinder { nodes: view.nodes(), cache: &cache };
        for _ in 0..500 {
            let terms: Vec<_> = (0..random.u8(..3)).map(|_| term(&mut random)).collect();
            let affinity: NodeSelector =
                serde_json::from_value(json!({"nodeSelectorTerms": terms})).unwrap();
            let nodes = view.nodes().iter();
            let matched = nodes.filter(|(_, node)| affinity.matches(&node.name, &node.labels));
            assert!(
                finder.selected_by(&affinity).ones().eq(matched.map(|(id, _)| id)),
                "{affinity}"
            );
        }
    }

    fn term(random: &mut Rng) -> Value {
        let mut rules = |keys: &[&str], most| {
            let each = (0..random.u8(..=most)).map(|_| {
                let operator = random.choice(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);
                let values = random.choose_multiple(["0", "1", "2", "node-3"], 2);
                json!({"key": random.choice(keys), "operator": operator, "values": values})
            });
            each.collect::<Value>()
        };
        json!({"matchExpressions": rules(&["a", "b", "none"], 2), "matchFields": rules(&["metadata.name"], 1)})
    }
}
