//! Topology spread constraints with `DoNotSchedule`.

use super::node;
use crate::cluster::projections::Node;
use crate::objects::pod::{Inclusion, SpreadConstraint};
use crate::objects::selector::{Operator, Selector};
use crate::scheduling::domains::{Domains, Grouping, Rule, Skew};
use crate::scheduling::replica::mentions_per_pod_label;
use crate::scheduling::{Bar, Batch, Survey};

pub fn apply(batch: &Batch, survey: &mut Survey) {
    let (nodes, labels) = (&batch.cluster.nodes, &batch.replica.shape.labels);
    let constraints: Vec<_> = batch.replica.spec.required_spread().collect();
    let all_domains: Vec<_> =
        constraints.iter().map(|rule| Domains::new(&rule.topology_key, nodes)).collect();
    for domains in &all_domains {
        let key = survey.subject(&domains.key);
        survey.bar(Bar::Unlabelled(key), |node| domains.of(node).is_none());
    }

    for (constraint, domains) in constraints.iter().zip(&all_domains) {
        let Some(mut selector) = constraint.label_selector.clone() else { continue };
        selector.merge_keys(&constraint.match_label_keys, Operator::In, labels);
        // The scheduler counts no pod for an empty selector.
        if selector.is_empty()
            || mentions_per_pod_label(
                selector.keys().chain(constraint.match_label_keys.iter().map(|k| &**k)),
            )
        {
            continue;
        }
        let domains = domains.restricted(|id| {
            all_domains.iter().all(|other| other.of(id).is_some())
                && nodes.get(id).is_some_and(|n| counts(batch, constraint, n))
        });
        let skew = skew(batch, constraint, &selector, &domains);
        if selector.matches(labels) {
            survey.groupings.push(Grouping { domains, rule: Rule::Even(skew) });
        } else {
            let (key, ceiling) =
                (survey.subject(&domains.key), skew.floor(&vec![0; domains.len]) + skew.max);
            survey.bar(Bar::Skewed(key), |node| {
                domains.of(node).is_some_and(|domain| skew.firm[domain] > ceiling)
            });
        }
    }
}

/// Whether the node and its pods are counted. A full node is.
fn counts(batch: &Batch, constraint: &SpreadConstraint, node: &Node) -> bool {
    let mut taints = node.written_taints();
    (constraint.node_affinity_policy == Some(Inclusion::Ignore)
        || node::unselected(batch, node).is_none())
        && (constraint.node_taints_policy != Some(Inclusion::Honor)
            || taints.all(|taint| node::tolerates(batch, taint)))
}

fn skew(
    batch: &Batch,
    constraint: &SpreadConstraint,
    selector: &Selector,
    domains: &Domains,
) -> Skew {
    let (mut present, mut firm, mut unbound) = (vec![0; domains.len], vec![0; domains.len], 0);
    let staying = batch.neighbours(batch.namespace()).filter(|cohort| !cohort.shape.terminating);
    for cohort in staying.filter(|cohort| selector.matches(&cohort.shape.labels)) {
        unbound += batch.unbound_strangers(cohort);
        for domain in cohort.nodes().filter_map(|node| domains.of(node)) {
            present[domain] += 1;
            firm[domain] += i64::from(cohort.shape.priority >= batch.firm_priority());
        }
    }
    // Another workload's pod that waits for a node could still raise any domain.
    for count in &mut present {
        *count += unbound;
    }
    let min_domains = constraint.min_domains.and_then(|count| count.try_into().ok()).unwrap_or(1);
    Skew { max: constraint.max_skew.max(1).into(), min_domains, present, firm }
}
