//! Topology spread constraints with `DoNotSchedule`: the scheduler's PodTopologySpread.
//!
//! A constraint that selects the batch's own pods caps each domain, and goes to the count. One that
//! selects only other pods is not changed by the batch, so it just rejects the domains that are
//! skewed already.

use super::terms::mentions_per_pod_label;
use crate::cluster::projections::Node;
use crate::objects::affinity::{Inclusion, SpreadConstraint};
use crate::objects::pod::PodSpec;
use crate::objects::selector::{Operator, Selector};
use crate::scheduling::batch::Batch;
use crate::scheduling::count::{Spread, TopologyConstraint, TopologyRule};
use crate::scheduling::domains::Domains;
use crate::scheduling::feasibility::{Feasibility, Rejection};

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
            has_every_key && nodes.get(id).is_some_and(|node| is_eligible(node, constraint, pod))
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

/// Whether the node and its pods are counted. A full node is, and so by default is a tainted one.
fn is_eligible(node: &Node, constraint: &SpreadConstraint, pod: &PodSpec) -> bool {
    let honors_affinity = constraint.node_affinity_policy != Some(Inclusion::Ignore);
    if honors_affinity && !pod.selects_node(&node.name, &node.labels) {
        return false;
    }
    let honors_taints = constraint.node_taints_policy == Some(Inclusion::Honor);
    !honors_taints || node.written_taints().all(|taint| pod.tolerates(taint))
}

fn count_present(
    batch: &Batch,
    constraint: &SpreadConstraint,
    selector: &Selector,
    domains: &Domains,
) -> Spread {
    let mut most_present = vec![0; domains.len];
    let mut fewest_present = vec![0; domains.len];
    let mut pending = 0;
    let staying = batch.view.pods().staying(batch.namespace());
    for cohort in staying.filter(|cohort| selector.matches(&cohort.shape.labels)) {
        pending += cohort.pending();
        for domain in cohort.nodes().filter_map(|node| domains.of(node)) {
            most_present[domain] += 1;
            if !batch.can_preempt(cohort.shape) {
                fewest_present[domain] += 1;
            }
        }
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
