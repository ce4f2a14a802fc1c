//! The node selector, required node affinity, taints and cordons: the scheduler's NodeAffinity,
//! TaintToleration and NodeUnschedulable, in one sweep.

use crate::model::cluster::projections::Node;
use crate::model::scheduling::batch::Batch;
use crate::model::scheduling::feasibility::{Feasibility, Rejection};
use crate::model::scheduling::replica::Replica;

pub(super) fn filter(batch: &Batch, feasibility: &mut Feasibility) {
    let (nodes, pod) = (batch.view.nodes(), &batch.replica.spec);
    let judge = |node: Option<&Node>| match node {
        Some(node) => rejection(&batch.replica, node),
        None => Some(Rejection::NoSuchNode),
    };
    let rejections = &mut feasibility.rejections;
    if pod.node_selector.is_empty() && pod.node_affinity().is_none() {
        nodes.tainted_or_vacant().for_each(|(id, node)| rejections[id] = judge(node));
    } else {
        rejections.iter_mut().enumerate().for_each(|(id, slot)| *slot = judge(nodes.get(id)));
    }
    if let Some(only) = &batch.surge_nodes {
        let others =
            rejections.iter_mut().enumerate().filter(|(id, _)| only.binary_search(id).is_err());
        others.for_each(|(_, slot)| *slot = Some(Rejection::NoSuchNode));
    }
}

fn rejection(replica: &Replica, node: &Node) -> Option<Rejection> {
    let pod = &replica.spec;
    if !pod.node_selector.is_subset_of(&node.labels) {
        return Some(Rejection::NodeSelector);
    }
    if pod.node_affinity().is_some_and(|affinity| !affinity.matches(&node.name, &node.labels)) {
        return Some(Rejection::NodeAffinity);
    }
    let untolerated = node.taints.iter().position(|taint| !replica.may_tolerate(taint))?;
    Some(Rejection::Taint(untolerated.try_into().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::model::scheduling::filters::tests::row;
    use crate::scene::objects::{REQUIRED, With, ZONE, node};

    fn tainted(number: usize, effect: &str) -> Value {
        let taint = json!({"key": "team", "value": "x", "effect": effect});
        node(number).with(json!({"spec": {"taints": [taint]}}))
    }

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

    #[test]
    fn taints_and_cordons_reject_what_does_not_tolerate_them() {
        let nodes = [
            tainted(1, "NoSchedule"),
            tainted(2, "NoExecute"),
            tainted(3, "PreferNoSchedule"),
            node(4).with(json!({"spec": {"unschedulable": true}})),
        ];
        for (behaviour, toleration, expected, placeable) in [
            ("another value", json!({"key": "team", "value": "y"}), "Taint Taint 8 Taint", 8),
            ("every effect", json!({"key": "team", "value": "x"}), "8 8 8 Taint", 24),
            (
                "one effect",
                json!({"operator": "Exists", "effect": "NoExecute"}),
                "Taint 8 8 Taint",
                16,
            ),
            ("everything", json!({"operator": "Exists"}), "8 8 8 8", 32),
        ] {
            row(behaviour)
                .given(nodes.clone())
                .pod(json!({"tolerations": [toleration]}))
                .gives(expected, placeable);
        }
        row("a RuntimeClass that is still to come may tolerate anything")
            .given(nodes)
            .pod(json!({"runtimeClassName": "sandbox"}))
            .once_nothing_is_missing()
            .gives("8 8 8 8", 32);
    }
}
