//! Taints and cordons: the scheduler's TaintToleration and NodeUnschedulable.

use std::sync::Arc;

use foldhash::HashMap;

use crate::model::cluster::projections::CORDON;
use crate::model::scheduling::constraints::{Constraint, Constraints};
use crate::model::scheduling::reason::{Miss, Reason, ReasonKind, Rejections};
use crate::objects::taint::Taint;

pub static CORDONED: ReasonKind =
    ReasonKind { miss: Miss::Tainted, name: "Cordoned", words: "is cordoned" };
static TAINT: ReasonKind =
    ReasonKind { miss: Miss::Tainted, name: "Taint", words: "has the untolerated taint {}" };
pub static VACANT: ReasonKind =
    ReasonKind { miss: Miss::Vacant, name: "Vacant", words: "is not usable" };

/// Every batch gets this filter, so it also refuses the ids that no node has.
pub(super) fn constrain(constraints: &mut Constraints) {
    let (nodes, pod) = (constraints.batch.view.nodes(), constraints.batch.replica);
    let rejections = constraints.cache.of_nodes(
        nodes,
        (&pod.spec.tolerations, &pod.possible_tolerations),
        || {
            let mut by_taints = HashMap::default();
            let causes = nodes.tainted_or_vacant().filter_map(|(id, node)| match node {
                Some(node) => {
                    let known = by_taints.entry(&node.taints);
                    let untolerated = *known.or_insert_with(|| pod.untolerated(node));
                    untolerated.map(|taint| (id, Some(taint)))
                }
                None => Some((id, None)),
            });
            Arc::new(Rejections::by_cause(nodes.id_limit(), causes, |taint| reason(*taint)))
        },
    );
    constraints.all.push(Constraint::Nodes(rejections));
}

fn reason(taint: Option<&Taint>) -> Reason {
    match taint {
        None => VACANT.about(""),
        Some(taint) if &*taint.key == CORDON => CORDONED.about(""),
        Some(taint) => TAINT.about(taint.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::model::scheduling::plugins::tests::row;
    use crate::scene::objects::{With, node};

    fn tainted(number: usize, effect: &str) -> Value {
        let taint = json!({"key": "team", "value": "x", "effect": effect});
        node(number).with(json!({"spec": {"taints": [taint]}}))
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
            ("another value", json!({"key": "team", "value": "y"}), "Taint Taint 8 Cordoned", 8),
            ("every effect", json!({"key": "team", "value": "x"}), "8 8 8 Cordoned", 24),
            (
                "one effect",
                json!({"operator": "Exists", "effect": "NoExecute"}),
                "Taint 8 8 Cordoned",
                16,
            ),
            ("everything", json!({"operator": "Exists"}), "8 8 8 8", 32),
        ] {
            row(behaviour)
                .given(nodes.clone())
                .pod(json!({"tolerations": [toleration]}))
                .gives(expected, placeable);
        }
        let ranked = [(1, "999"), (2, "950"), (3, "800"), (4, "high")].map(|(number, value)| {
            let taint = json!({"key": "sla", "value": value, "effect": "NoSchedule"});
            node(number).with(json!({"spec": {"taints": [taint]}}))
        });
        for (operator, expected) in [("Gt", "8 Taint Taint Taint"), ("Lt", "Taint Taint 8 Taint")] {
            row("a comparison is of the taint's number with the toleration's")
                .given(ranked.clone())
                .pod(json!({"tolerations": [{"key": "sla", "operator": operator, "value": "950"}]}))
                .gives(expected, 8);
        }
        row("a RuntimeClass that is still to come may tolerate anything")
            .given(nodes)
            .pod(json!({"runtimeClassName": "sandbox"}))
            .once_nothing_is_missing()
            .gives("8 8 8 8", 32);
    }
}
