//! Required anti-affinity: the other half of the scheduler's InterPodAffinity.
//!
//! It works in three directions. The replica's terms keep it from the domains of pods that they
//! select. Running pods' terms keep it from theirs. And terms that select the batch's own pods
//! allow one replica in each domain. A node without the topology label is in no domain, and so is
//! free of all three.

use std::collections::{BTreeMap, BTreeSet};

use super::terms;
use crate::model::cluster::projections::Shape;
use crate::model::cluster::{Cohort, NodeId};
use crate::model::scheduling::batch::BatchRef;
use crate::model::scheduling::constraints::{Constraints, Rule, Test};
use crate::model::scheduling::reason::{Miss, ReasonKind};
use crate::objects::affinity::{HOSTNAME, PodTerm};
use crate::objects::workload::is_per_pod_label;

pub static POD_ANTI_AFFINITY: ReasonKind = ReasonKind {
    miss: Miss::Repelled,
    name: "PodAntiAffinity",
    words: "has a pod nearby that its anti-affinity avoids (on {})",
};
pub static EXISTING_POD_ANTI_AFFINITY: ReasonKind = ReasonKind {
    miss: Miss::Repelled,
    name: "ExistingPodAntiAffinity",
    words: "has a pod nearby whose anti-affinity repels it (on {})",
};

/// The conflicts on one topology key.
#[derive(Default)]
struct Conflicts<'a> {
    /// Pods that the replica's terms select.
    avoided: Vec<Cohort<'a>>,
    /// Pods whose terms select the replica.
    repelling: Vec<Cohort<'a>>,
    among_replicas: bool,
}

pub(super) fn constrain(constraints: &mut Constraints) {
    let batch = constraints.batch;
    if batch.is_simulated() {
        doubt_unknown_terms(constraints);
    }
    // The hostname comes last. A node that is refused for that alone shows that a new one would
    // help.
    let mut by_key: Vec<_> = conflicts(batch).into_iter().collect();
    by_key.sort_by_key(|(key, _)| *key == HOSTNAME);
    for (key, Conflicts { avoided, repelling, among_replicas }) in by_key {
        for (kind, counted, counts_itself) in [
            (&POD_ANTI_AFFINITY, avoided, among_replicas),
            (&EXISTING_POD_ANTI_AFFINITY, repelling, false),
        ] {
            if counts_itself || !counted.is_empty() {
                let (domains, reason) = (constraints.domains(key), kind.about(key));
                let rule = Rule { test: Test::AntiAffinity, domains, counts_itself, reason };
                constraints.count(rule, counted, Vec::new());
            }
        }
    }
}

fn doubt_unknown_terms(constraints: &mut Constraints) {
    let batch = constraints.batch;
    let labels = &batch.replica.shape.labels;
    let may_select = |term: &&PodTerm| {
        let selector = term.label_selector.as_ref();
        selector.is_some_and(|all| all.about(|key| !is_per_pod_label(key)).matches(labels))
    };
    let others = batch.view.pods().may_repel(batch.namespace, labels);
    let theirs = others.flat_map(|cohort| &cohort.shape.anti_affinity).filter(may_select);
    for term in batch.replica.spec.anti_affinity_terms().iter().chain(theirs) {
        terms::doubt_if_unknown(term, constraints);
    }
}

/// For each topology key but the hostname, the values where even a new node would take no replica.
pub fn closed_domains(batch: BatchRef) -> Vec<(String, Vec<String>)> {
    let nodes = batch.view.nodes();
    let mut closed = Vec::new();
    for (key, Conflicts { avoided, repelling, .. }) in conflicts(batch) {
        if key == HOSTNAME {
            continue;
        }
        let staying =
            avoided.iter().chain(&repelling).filter(|pods| !batch.can_preempt(pods.shape));
        let values =
            staying.flat_map(|pods| pods.nodes()).filter_map(|id| nodes.get(id)?.labels.get(key));
        let values: BTreeSet<_> = values.collect();
        if !values.is_empty() {
            closed.push((key.into(), values.into_iter().map(Into::into).collect()));
        }
    }
    closed
}

fn conflicts(batch: BatchRef<'_>) -> BTreeMap<&str, Conflicts<'_>> {
    let mut by_key = BTreeMap::new();
    find_by_own_terms(batch, &mut by_key);
    find_by_others_terms(batch, &mut by_key);
    by_key
}

fn find_by_own_terms<'a>(batch: BatchRef<'a>, by_key: &mut BTreeMap<&'a str, Conflicts<'a>>) {
    let pods = batch.view.pods();
    for written in
        batch.replica.spec.anti_affinity_terms().iter().filter(|term| terms::is_modelled(term))
    {
        let term = &written.resolved(&batch.replica.shape.labels);
        let conflicts = by_key.entry(&written.topology_key).or_default();
        conflicts.among_replicas |= terms::selects_own_replicas(term, batch);
        let find = |selector: &_, namespace: Option<&str>| pods.selected(selector, namespace);
        conflicts.avoided.extend(terms::selected_by(term, batch, find));
    }
}

fn find_by_others_terms<'a>(batch: BatchRef<'a>, by_key: &mut BTreeMap<&'a str, Conflicts<'a>>) {
    let labels = &batch.replica.shape.labels;
    for cohort in batch.view.pods().may_repel(batch.namespace, labels) {
        for term in &cohort.shape.anti_affinity {
            // Each key costs a sweep of the nodes, and anyone can make up keys that none has.
            let mut nodes = cohort.nodes().filter_map(|id| batch.view.nodes().get(id));
            if terms::is_sure_to_select(term, batch)
                && (batch.is_simulated()
                    || nodes.any(|node| node.labels.get(&term.topology_key).is_some()))
                && terms::covers(term, cohort.namespace, batch.namespace, batch.view)
            {
                let repelling = &mut by_key.entry(&term.topology_key).or_default().repelling;
                if repelling.last().is_none_or(|last| last.id != cohort.id) {
                    repelling.push(cohort);
                }
            }
        }
    }
}

/// Whether a term on either side keeps a replica off the node of this pod.
pub fn cannot_share(batch: BatchRef, pod: &Shape, namespace: &str, node: NodeId) -> bool {
    let (home, own) = (batch.namespace, &batch.replica.shape);
    let applies = |term: &PodTerm, holder, to, labels| {
        let has_key = batch
            .view
            .nodes()
            .get(node)
            .is_some_and(|node| node.labels.get(&term.topology_key).is_some());
        has_key && term.selects(labels) && terms::covers(term, holder, to, batch.view)
    };
    let mut own_terms = own.anti_affinity.iter().zip(batch.replica.spec.anti_affinity_terms());
    own_terms.any(|(term, written)| {
        terms::is_modelled(written) && applies(term, home, namespace, &pod.labels)
    }) || pod.anti_affinity.iter().any(|term| {
        terms::is_sure_to_select(term, batch) && applies(term, namespace, home, &own.labels)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::model::scheduling::plugins::tests::{neighbour, row, terminating};
    use crate::scene::objects::{HOSTNAME, REQUIRED, With, ZONE, node, term};

    const NOT_IN_ZONE_A: &str = "PodAntiAffinity 8 8 PodAntiAffinity";

    fn against(term: &Value) -> Value {
        json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}})
    }

    #[test]
    fn a_replica_avoids_the_domains_of_pods_that_it_selects() {
        let avoid_db = against(&term("db", ZONE));

        row("the whole zone")
            .given([neighbour("db", 1)])
            .pod(avoid_db.clone())
            .gives(NOT_IN_ZONE_A, 16);
        row("a terminating pod is as good as gone")
            .given([terminating(neighbour("db", 1))])
            .pod(avoid_db.clone())
            .gives("8 8 8 8", 32);
        row("victims on one node can be preempted")
            .given([neighbour("db", 1)])
            .pod(avoid_db.clone())
            .preempting()
            .gives("8 8 8 8", 32);
        row("victims on two nodes of a zone cannot")
            .given([neighbour("db", 1), neighbour("db", 4)])
            .pod(avoid_db)
            .preempting()
            .gives(NOT_IN_ZONE_A, 16);
    }

    #[test]
    fn running_pods_repel_a_replica_from_the_namespaces_that_they_name() {
        let repelled = "ExistingPodAntiAffinity 8 8 8";
        for (behaviour, namespace, scope, expected, placeable) in [
            ("their own", "default", json!({}), repelled, 24),
            ("no other by default", "other", json!({}), "8 8 8 8", 32),
            ("one that they list", "other", json!({"namespaces": ["default"]}), repelled, 24),
            ("all, by an empty selector", "other", json!({"namespaceSelector": {}}), repelled, 24),
        ] {
            let pod = neighbour("db", 1).with(json!({"metadata": {"namespace": namespace}}));
            let pod = pod.with_pod(against(&term("app", HOSTNAME).with(scope)));
            row(behaviour).given([pod]).gives(expected, placeable);
        }
    }

    #[test]
    fn replicas_that_repel_each_other_take_one_domain_each() {
        let unlabelled = node(4).with(json!({"metadata": {"labels": {ZONE: null}}}));
        let per_pod = json!({"matchLabelKeys": ["statefulset.kubernetes.io/pod-name"]});

        row("one on each node").pod(against(&term("app", HOSTNAME))).gives("8 8 8 8", 4);
        row("one in each zone").pod(against(&term("app", ZONE))).gives("8 8 8 8", 3);
        row("a node in no zone takes all that fit")
            .given([unlabelled])
            .pod(against(&term("app", ZONE)))
            .gives("8 8 8 8", 11);
        row("a term on a label of one replica is left out")
            .pod(against(&term("app", ZONE).with(per_pod)))
            .gives("8 8 8 8", 32);
    }
}
