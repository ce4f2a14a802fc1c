//! Running pods that do not sit as their spread policy asks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::advice::{Advice, as_written};
use super::injection::policies;
use crate::engine::rules::Context;
use crate::model::cluster::view::View;
use crate::model::cluster::{Cluster, NodeId, kinds};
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
    let (mut domains, usable) =
        (pods_by_domain(pod_set, key, cluster), usable_domains(pod_set, key, cluster));
    let mut of_nodes = usable.iter().filter_map(|id| cluster.nodes.get(*id)?.labels.get(key));
    if let Some(empty) = of_nodes.find(|domain| !domains.contains_key(domain)) {
        domains.insert(empty, Vec::new());
    }
    let counts = domains.iter().map(|(domain, pods)| (*domain, pods.len()));
    let fullest = counts.clone().max_by_key(|(_, pods)| *pods)?;
    let emptiest = counts.min_by_key(|(_, pods)| *pods)?;
    let is_uneven = fullest.1 - emptiest.1 > usize::try_from(max_skew).ok()?;
    is_uneven.then_some(Advice::Uneven { key, max_skew, fullest, emptiest })
}

/// A node of each domain that the set's pods could use, in the order of the domains' names.
fn usable_domains(pod_set: PodSetRef, key: &str, cluster: &Cluster) -> Arc<[NodeId]> {
    let (pod, view) = (as_written(pod_set, cluster), View::of(cluster));
    let namespace = cluster.objects(&kinds::NAMESPACES).get("", pod_set.namespace());
    let by_default = namespace.and_then(|own| Some(&own.pod_defaults.as_ref()?.node_selector));
    let asked = (&pod.spec.node_selector, pod.spec.node_affinity(), &pod.spec.tolerations);
    view.nodes().memo().get((key, asked, by_default), || {
        let usable = view.nodes().iter().filter(|(_, node)| {
            pod.asks_for(node)
                && by_default.is_none_or(|selector| selector.is_subset_of(&node.labels))
        });
        let by_name = usable.filter_map(|(id, node)| Some((node.labels.get(key)?, id)));
        by_name.collect::<BTreeMap<_, _>>().into_values().collect()
    })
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
