//! Topology spread constraints with `DoNotSchedule`.

use std::sync::Arc;

use super::terms::{PER_POD_RULE, mentions_per_pod_label, require_label};
use crate::model::cluster::projections::Node;
use crate::model::cluster::{Cohort, NodeId};
use crate::model::scheduling::admission::Replica;
use crate::model::scheduling::batch::BatchRef;
use crate::model::scheduling::constraints::{Constraints, Effect, Rule, Skew, Test};
use crate::model::scheduling::domains::Domains;
use crate::model::scheduling::reason::{Miss, ReasonKind};
use crate::objects::affinity::SpreadConstraint;
use crate::objects::selector::{Operator, Selector};

pub static TOPOLOGY_SPREAD: ReasonKind = ReasonKind {
    miss: Miss::Unsuitable,
    name: "TopologySpread",
    words: "has too many of the pods that the spread on {} counts",
};

pub(super) fn constrain(constraints: &mut Constraints) {
    let batch = constraints.batch;
    let (pod, labels) = (&batch.replica.spec, &batch.replica.shape.labels);
    pod.required_spread().for_each(|spread| require_label(&spread.topology_key, constraints));

    for spread in pod.required_spread() {
        if mentions_per_pod_label(spread.label_selector.as_ref(), &spread.match_label_keys) {
            constraints.doubt(Effect::Either, PER_POD_RULE);
            continue;
        }
        let Some(mut selector) = spread.label_selector.clone() else { continue };
        selector.merge_keys(&spread.match_label_keys, Operator::In, labels);
        // The scheduler counts no pod for an empty selector.
        if selector.is_empty() {
            continue;
        }
        let (domains, doubtful_nodes) = eligible_domains(spread, constraints);
        let skew = Skew {
            max: spread.max_skew.max(1).into(),
            min_domains: spread.min_domains.and_then(|count| count.try_into().ok()).unwrap_or(1),
            honors_taints: spread.honors_taints(),
            doubtful_nodes,
        };
        let (counts_itself, reason) =
            (selector.matches(labels), TOPOLOGY_SPREAD.about(&spread.topology_key));
        let leaving = lingering(batch, &selector);
        let counted = batch.view.pods().selected(&selector, Some(batch.namespace));
        constraints.count(
            Rule { test: Test::Spread(skew), domains, counts_itself, reason },
            counted,
            leaving,
        );
    }
}

/// The domains of the nodes that may be counted, and those of the nodes that are not sure to be.
/// Guessing either way could lower a count: a node that is left out loses its room, and one that is
/// counted can be the emptiest domain.
fn eligible_domains(
    spread: &SpreadConstraint,
    constraints: &Constraints,
) -> (Arc<Domains>, Arc<[NodeId]>) {
    let (nodes, replica) = (constraints.batch.view.nodes(), constraints.batch.replica);
    let pod = &replica.spec;
    let keys: Vec<_> = pod.required_spread().map(|any| any.topology_key.as_str()).collect();
    let by_affinity = spread.honors_affinity().then(|| (&pod.node_selector, pod.node_affinity()));
    let by_taints =
        spread.honors_taints().then_some((&pod.tolerations, &replica.possible_tolerations));
    let key = (&spread.topology_key, &keys, by_affinity, by_taints, replica.may_select_any_nodes);
    constraints.cache.of_nodes(nodes, key, || {
        let of_keys: Vec<_> = keys.iter().map(|key| constraints.domains(key)).collect();
        let domains = constraints.domains(&spread.topology_key).restricted(|id| {
            of_keys.iter().all(|domains| domains.of(id).is_some())
                && nodes.get(id).is_some_and(|node| may_be_eligible(node, spread, replica))
        });
        let has_doubts = replica.may_select_any_nodes || !replica.possible_tolerations.is_empty();
        let counted =
            nodes.iter().take_while(|_| has_doubts).filter(|(id, _)| domains.of(*id).is_some());
        let doubtful = counted.filter(|(_, node)| !is_surely_eligible(node, spread, replica));
        let doubtful = doubtful.map(|(id, _)| id).collect();
        (Arc::new(domains), doubtful)
    })
}

/// A full node is counted, and so by default is a tainted one.
fn may_be_eligible(node: &Node, spread: &SpreadConstraint, replica: &Replica) -> bool {
    if spread.honors_affinity() && !replica.spec.selects_node(&node.name, &node.labels) {
        return false;
    }
    !spread.honors_taints() || node.written_taints().all(|taint| replica.may_tolerate(taint))
}

fn is_surely_eligible(node: &Node, spread: &SpreadConstraint, replica: &Replica) -> bool {
    if spread.honors_affinity() && replica.may_select_any_nodes {
        return false;
    }
    !spread.honors_taints() || node.written_taints().all(|taint| replica.spec.tolerates(taint))
}

/// The pods that the view has removed, and that may still be there when a replica is placed.
fn lingering<'a>(batch: BatchRef<'a>, selector: &Selector) -> Vec<Cohort<'a>> {
    if batch.old_pods_linger {
        let mut leaving = batch.view.pods().selected_leaving(selector, Some(batch.namespace));
        leaving.retain(|pods| !pods.shape.terminating);
        return leaving;
    }
    let Some(outgoing) = batch.view.outgoing() else { return Vec::new() };
    let selected = batch.view.index().pods.selected(selector, Some(batch.namespace));
    selected.into_iter().filter_map(|pods| outgoing.among(pods.id)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::model::scheduling::plugins::tests::{neighbour, pending, row};
    use crate::scene::objects::{HOSTNAME, REQUIRED, With, ZONE, node, pod, term};

    const GPU: &str = "example.com/gpu";

    fn spread(app: &str, settings: Value) -> Value {
        let required = json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"});
        json!({"topologySpreadConstraints": [term(app, ZONE).with(required).with(settings)]})
    }

    #[test]
    fn the_emptiest_domain_caps_the_others() {
        // Zone c has room for 2.
        for (behaviour, settings, placeable) in [
            ("3, 3 and 2", json!({}), 8),
            ("5, 5 and 2", json!({"maxSkew": 3}), 12),
            ("too few domains count as an empty one", json!({"minDomains": 4}), 3),
            ("a preference limits nothing", json!({"whenUnsatisfiable": "ScheduleAnyway"}), 26),
        ] {
            row(behaviour)
                .given([pod("other", 3, "6Gi")])
                .pod(spread("app", settings))
                .gives("8 8 2 8", placeable);
        }
    }

    #[test]
    fn the_policies_say_which_nodes_count() {
        let taint = json!({"spec": {"taints": [{"key": "team", "effect": "NoSchedule"}]}});
        let tainted = node(3).with(taint);
        let in_a = json!({"nodeSelector": {ZONE: "a"}});
        let unlabelled = node(3).with(json!({"metadata": {"labels": {ZONE: null}}}));

        row("a tainted node is an empty domain")
            .given([tainted.clone()])
            .pod(spread("app", json!({})))
            .gives("8 8 Taint 8", 2);
        row("unless taints are honored")
            .given([tainted])
            .pod(spread("app", json!({"nodeTaintsPolicy": "Honor"})))
            .gives("8 8 Taint 8", 17);
        row("a node that is not selected is no domain")
            .pod(in_a.clone())
            .pod(spread("app", json!({})))
            .gives("8 NodeSelector NodeSelector 8", 16);
        row("unless affinity is ignored")
            .pod(in_a)
            .pod(spread("app", json!({"nodeAffinityPolicy": "Ignore"})))
            .gives("8 NodeSelector NodeSelector 8", 1);
        row("a node without the label is rejected")
            .given([unlabelled])
            .pod(spread("app", json!({})))
            .gives("8 8 MissingLabel 8", 17);
    }

    #[test]
    fn a_node_that_may_or_may_not_count_caps_no_other() {
        let honoring = spread("app", json!({"nodeTaintsPolicy": "Honor"}));
        let gpus = json!({"status": {"allocatable": {GPU: 4}}});
        let taint = json!({"spec": {"taints": [{"key": GPU, "effect": "NoSchedule"}]}});
        let nodes = [node(1).with(gpus.clone()), node(2).with(gpus), node(3).with(taint)];
        let main = json!({"name": "main", "resources": {"limits": {GPU: 1}}});
        let wanting_a_gpu = json!({"containers": [main]});

        row("ExtendedResourceToleration may be off")
            .given(nodes.clone())
            .pod(wanting_a_gpu.clone())
            .pod(honoring.clone())
            .gives("4 4 0 0", 8);
        row("a toleration in the template is certain")
            .given(nodes)
            .pod(wanting_a_gpu)
            .pod(json!({"tolerations": [{"key": GPU, "operator": "Exists"}]}))
            .pod(honoring.clone())
            .gives("4 4 0 0", 2);
        row("a RuntimeClass that is still to come may leave out the full zone")
            .given([pod("other", 3, "8Gi")])
            .pod(json!({"runtimeClassName": "sandbox"}))
            .pod(honoring)
            .once_nothing_is_missing()
            .gives("8 8 0 8", 24);
    }

    #[test]
    fn a_constraint_on_other_pods_rejects_the_domains_that_are_skewed() {
        let in_zone_a = [neighbour("db", 1), neighbour("db", 4)];
        let on_db = spread("db", json!({}));

        row("two above the emptiest")
            .given(in_zone_a.clone())
            .pod(on_db.clone())
            .gives("TopologySpread 8 8 TopologySpread", 16);
        row("a Pending pod may even it out")
            .given(in_zone_a.clone())
            .given([pending(neighbour("db", 2))])
            .pod(on_db.clone())
            .gives("8 8 8 8", 32);
        row("so may preemption").given(in_zone_a).pod(on_db).preempting().gives("8 8 8 8", 32);
    }

    #[test]
    fn spread_and_anti_affinity_together_allow_less_than_either() {
        let apart = json!({"affinity": {"podAntiAffinity": {REQUIRED: [term("app", HOSTNAME)]}}});
        row("zone a has three nodes, and may hold only two")
            .given([node(7)])
            .pod(apart)
            .pod(spread("app", json!({})))
            .gives("8 8 8 8 8", 4);
    }
}
