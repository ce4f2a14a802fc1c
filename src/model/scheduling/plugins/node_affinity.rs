//! The node selector, and required node affinity.

use crate::model::scheduling::constraints::Constraints;
use crate::model::scheduling::finder::NodeFinder;
use crate::model::scheduling::reason::{Miss, ReasonKind};

pub static NODE_SELECTOR: ReasonKind = ReasonKind {
    miss: Miss::Unselected,
    name: "NodeSelector",
    words: "does not match the nodeSelector {}",
};
pub static NODE_AFFINITY: ReasonKind = ReasonKind {
    miss: Miss::Unselected,
    name: "NodeAffinity",
    words: "does not match the node affinity {}",
};

pub(super) fn constrain(constraints: &mut Constraints) {
    let pod = &constraints.batch.replica.spec;
    let selector = &pod.node_selector;
    if !selector.is_empty() {
        let reason = || NODE_SELECTOR.about(selector.to_string());
        constraints.require(selector, |node| selector.is_subset_of(&node.labels), reason);
    }
    if let Some(affinity) = pod.node_affinity() {
        let reason = || NODE_AFFINITY.about(affinity.to_string());
        let finder = NodeFinder { nodes: constraints.batch.view.nodes(), cache: constraints.cache };
        // It is lazy, so no node is looked up if the answer is remembered.
        let unselected =
            std::iter::once_with(|| finder.selected_by(affinity)).flat_map(|selected| {
                finder.nodes.iter().map(|(id, _)| id).filter(move |id| !selected.contains(*id))
            });
        constraints.refuse(affinity, unselected, reason);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::model::scheduling::plugins::tests::row;
    use crate::scene::objects::{REQUIRED, ZONE};

    #[test]
    fn selectors_and_affinity_pick_nodes() {
        let in_b = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["b"]}]});
        let name = json!({"key": "metadata.name", "operator": "In", "values": ["node-3"]});
        let affinity = |terms: Value| json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}});

        row("a plain pod goes anywhere").gives("8 8 8 8", 32);
        row("a node selector needs its labels")
            .pod(json!({"nodeSelector": {ZONE: "a"}}))
            .gives("8 NodeSelector NodeSelector 8", 16);
        row("any one term of an affinity will do")
            .pod(affinity(json!([in_b, {"matchFields": [name]}])))
            .gives("NodeAffinity 8 8 NodeAffinity", 16);
        row("an empty term selects nothing")
            .pod(affinity(json!([{}])))
            .gives("NodeAffinity NodeAffinity NodeAffinity NodeAffinity", 0);
    }
}
