//! Running pods that do not sit as their spread policy asks.

use std::collections::{BTreeMap, BTreeSet};

use super::advice::{Advice, asks_for};
use super::injection::policies;
use crate::engine::rules::Context;
use crate::model::cluster::projections::Node;
use crate::model::cluster::{Cluster, kinds};
use crate::objects::affinity::HOSTNAME;
use crate::objects::workload::{PodSetRef, Progress};

pub(super) fn advice<'a>(pod_set: PodSetRef<'a>, context: Context<'a>) -> Vec<Advice<'a>> {
    let (mut apart, mut even) = (BTreeSet::new(), BTreeMap::new());
    for policy in policies(pod_set, context) {
        apart.extend(policy.spec.anti_affinity.iter().map(|rule| rule.topology_key.as_str()));
        for rule in &policy.spec.topology_spread {
            let skew = even.entry(rule.topology_key.as_str()).or_insert(rule.max_skew);
            *skew = rule.max_skew.min(*skew);
        }
    }
    // A constraint that the template has on the same key is the one in force.
    for constraint in pod_set.template.spec.required_spread() {
        if let Some(skew) = even.get_mut(constraint.topology_key.as_str()) {
            *skew = constraint.max_skew;
        }
    }
    let cluster = context.cluster;
    let shared = apart.into_iter().filter_map(|key| shared_domain(pod_set, key, cluster));
    let uneven = even.into_iter().filter_map(|(key, skew)| uneven(pod_set, key, skew, cluster));
    shared.chain(uneven).collect()
}

/// The first domain of `key` that holds more than one of the set's pods.
fn shared_domain<'a>(pod_set: PodSetRef, key: &'a str, cluster: &'a Cluster) -> Option<Advice<'a>> {
    let (domain, mut pods) =
        pods_by_domain(pod_set, key, cluster).into_iter().find(|(_, pods)| pods.len() > 1)?;
    pods.sort_unstable();
    Some(Advice::SharedDomain { key, domain, pods })
}

/// The scheduler checks the skew only when it places a pod, so a scale-down or a drain can undo it.
/// In the middle of a rollout it says nothing.
fn uneven<'a>(
    pod_set: PodSetRef,
    key: &'a str,
    max_skew: i32,
    cluster: &'a Cluster,
) -> Option<Advice<'a>> {
    if pod_set.progress == Progress::RollingOut {
        return None;
    }
    let namespace = cluster.objects(&kinds::NAMESPACES).get("", pod_set.namespace());
    let defaults = namespace.and_then(|namespace| namespace.pod_defaults.as_ref());
    let asks_for = asks_for(pod_set, cluster);
    let is_usable = |node: &&Node| {
        asks_for(node)
            && defaults.is_none_or(|defaults| defaults.node_selector.is_subset_of(&node.labels))
    };
    let mut domains = pods_by_domain(pod_set, key, cluster);
    for domain in cluster.nodes.iter().filter(is_usable).filter_map(|node| node.labels.get(key)) {
        domains.entry(domain).or_default();
    }
    let counts = domains.iter().map(|(domain, pods)| (*domain, pods.len()));
    let fullest = counts.clone().max_by_key(|(_, pods)| *pods)?;
    let emptiest = counts.min_by_key(|(_, pods)| *pods)?;
    let is_uneven = fullest.1 - emptiest.1 > usize::try_from(max_skew).ok()?;
    is_uneven.then_some(Advice::Uneven { key, max_skew, fullest, emptiest })
}

fn pods_by_domain<'a>(
    pod_set: PodSetRef,
    key: &str,
    cluster: &'a Cluster,
) -> BTreeMap<&'a str, Vec<&'a str>> {
    let mut by_domain = BTreeMap::<_, Vec<_>>::new();
    let own =
        cluster.pods.own(pod_set, true).into_iter().filter(|cohort| !cohort.shape.terminating);
    for pod in own.flat_map(|cohort| cohort.members) {
        let Some(node) = pod.node.and_then(|id| cluster.nodes.get(id)) else { continue };
        let domain = match node.labels.get(key) {
            Some(value) => value,
            None if key == HOSTNAME => &node.name,
            None => continue,
        };
        by_domain.entry(domain).or_default().push(&*pod.name);
    }
    by_domain
}
