//! Topology spread constraints with `DoNotSchedule`: the scheduler's PodTopologySpread.
//!
//! A constraint that selects the batch's own pods caps each domain, and goes to the count. One that
//! selects only other pods is not changed by the batch, so it just rejects the domains that are
//! skewed already.

use super::terms::mentions_per_pod_label;
use crate::model::cluster::projections::Node;
use crate::model::cluster::{Cohort, Outgoing};
use crate::model::scheduling::batch::Batch;
use crate::model::scheduling::count::{Spread, TopologyConstraint, TopologyRule};
use crate::model::scheduling::domains::Domains;
use crate::model::scheduling::feasibility::{Feasibility, Rejection, UNLIMITED};
use crate::model::scheduling::replica::Replica;
use crate::objects::affinity::SpreadConstraint;
use crate::objects::selector::{Operator, Selector};

pub(super) fn filter(batch: &Batch, feasibility: &mut Feasibility) {
    let nodes = batch.view.nodes();
    let pod = &batch.replica.spec;
    let all_domains: Vec<_> =
        pod.required_spread().map(|one| Domains::new(&one.topology_key, nodes)).collect();
    for domains in &all_domains {
        feasibility.reject_nodes_outside(domains);
    }

    for (constraint, domains) in pod.required_spread().zip(&all_domains) {
        let Some(selector) = modelled_selector(constraint, batch) else { continue };
        let domains = domains.restricted(|id| {
            let has_every_key = all_domains.iter().all(|other| other.of(id).is_some());
            has_every_key
                && nodes
                    .get(id)
                    .is_some_and(|node| may_be_eligible(node, constraint, &batch.replica))
        });
        let spread = count_present(batch, constraint, &selector, &domains);
        if selector.matches(&batch.replica.shape.labels) {
            let constraint = TopologyConstraint { domains, rule: TopologyRule::Spread(spread) };
            feasibility.constraints.topology.push(constraint);
        } else {
            let ceiling = spread.ceiling(&vec![0; domains.len]);
            let key = feasibility.name_id(&domains.key);
            feasibility.reject(Rejection::TopologySpread(key), |node| {
                domains.of(node).is_some_and(|domain| spread.fewest_present[domain] > ceiling)
            });
        }
    }
}

/// The selector with `matchLabelKeys` merged in. `None` where the constraint limits nothing, or is
/// not modelled.
fn modelled_selector(constraint: &SpreadConstraint, batch: &Batch) -> Option<Selector> {
    let mut selector = constraint.label_selector.clone()?;
    if mentions_per_pod_label(Some(&selector), &constraint.match_label_keys) {
        return None;
    }
    selector.merge_keys(&constraint.match_label_keys, Operator::In, &batch.replica.shape.labels);
    // The scheduler counts no pod for an empty selector.
    if selector.is_empty() { None } else { Some(selector) }
}

/// Whether the node and its pods may be counted. A full node is, and so by default is a tainted one.
fn may_be_eligible(node: &Node, constraint: &SpreadConstraint, replica: &Replica) -> bool {
    if constraint.honors_affinity() && !replica.spec.selects_node(&node.name, &node.labels) {
        return false;
    }
    !constraint.honors_taints() || node.written_taints().all(|taint| replica.may_tolerate(taint))
}

/// Whether such a node is counted for certain. Guessing either way could lower the count: a node
/// that is left out loses its room, and one that is counted can be the emptiest domain.
fn is_surely_eligible(node: &Node, constraint: &SpreadConstraint, replica: &Replica) -> bool {
    if constraint.honors_affinity() && replica.may_select_any_nodes {
        return false;
    }
    !constraint.honors_taints() || node.written_taints().all(|taint| replica.spec.tolerates(taint))
}

fn count_present(
    batch: &Batch,
    constraint: &SpreadConstraint,
    selector: &Selector,
    domains: &Domains,
) -> Spread {
    let nodes = batch.view.nodes();
    let is_sure =
        |id| nodes.get(id).is_some_and(|node| is_surely_eligible(node, constraint, &batch.replica));
    let is_counted =
        |cohort: &Cohort| !cohort.shape.terminating && selector.matches(&cohort.shape.labels);

    // A domain that may not count at all must not be the emptiest.
    let mut most_present = vec![UNLIMITED; domains.len];
    for (id, _) in nodes.iter() {
        if let Some(domain) =
            domains.of(id).filter(|domain| most_present[*domain] > 0 && is_sure(id))
        {
            most_present[domain] = 0;
        }
    }
    let mut fewest_present = vec![0; domains.len];
    let mut pending = 0;
    for cohort in batch.view.pods().selected(selector, Some(batch.namespace())) {
        pending += cohort.pending();
        for node in cohort.nodes() {
            let Some(domain) = domains.of(node) else { continue };
            most_present[domain] += 1;
            if !batch.can_preempt(cohort.shape) && is_sure(node) {
                fewest_present[domain] += 1;
            }
        }
    }
    let lingering = lingering(batch).into_iter().filter(is_counted);
    for domain in lingering.flat_map(Cohort::nodes).filter_map(|node| domains.of(node)) {
        most_present[domain] += 1;
    }
    for count in &mut most_present {
        *count += pending;
    }
    Spread {
        max_skew: constraint.max_skew.max(1).into(),
        min_domains: constraint.min_domains.and_then(|count| count.try_into().ok()).unwrap_or(1),
        most_present,
        fewest_present,
    }
}

/// The pods that the view has removed, and that may still be there when a replica is placed.
fn lingering<'a>(batch: &'a Batch) -> Vec<Cohort<'a>> {
    if batch.old_pods_linger {
        return batch.view.pods().leaving(batch.namespace());
    }
    let here = batch.view.outgoing().iter().filter(|one| one.namespace == batch.namespace());
    here.flat_map(Outgoing::cohorts).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::model::scheduling::filters::tests::{neighbour, pending, row};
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
