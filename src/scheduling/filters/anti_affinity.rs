//! Required anti-affinity: the batch's against other pods, theirs against it, and its own against itself.

use std::collections::BTreeMap;

use super::is_modelled;
use crate::cluster::{Cohort, NodeId};
use crate::objects::pod::HOSTNAME;
use crate::scheduling::domains::{Domains, Grouping, Rule};
use crate::scheduling::{Bar, Batch, Survey};

/// What keeps the batch out of one domain.
#[derive(Clone, Copy, PartialEq)]
enum Blocker {
    None,
    /// Pods on this node alone, which a replica that lands there would preempt.
    Preemptible(NodeId),
    Firm,
}

/// The pods in the way on one topology key.
#[derive(Default)]
struct Obstacles<'a> {
    avoided: Vec<Cohort<'a>>,
    repelling: Vec<Cohort<'a>>,
    itself: bool,
}

pub fn apply(batch: &Batch, survey: &mut Survey) {
    let mut by_key: Vec<_> = obstacles(batch).into_iter().collect();
    // A node that is barred by the hostname alone shows that another node like it would help.
    by_key.sort_by_key(|(key, _)| *key == HOSTNAME);
    for (key, obstacles) in by_key {
        let domains = Domains::new(key, &batch.cluster.nodes);
        let subject = survey.subject(key);
        for (bar, cohorts) in [
            (Bar::Avoids(subject), obstacles.avoided),
            (Bar::Repelled(subject), obstacles.repelling),
        ] {
            if batch.alone || cohorts.is_empty() {
                continue;
            }
            let blockers = blockers(batch, &domains, &cohorts);
            // Once a replica has preempted them, the domain's other nodes are open too.
            let can_preempt: Vec<_> = survey.bars.iter().map(Option::is_none).collect();
            survey.bar(bar, |node| {
                match domains.of(node).map_or(Blocker::None, |domain| blockers[domain]) {
                    Blocker::None => false,
                    Blocker::Preemptible(host) => !can_preempt[host],
                    Blocker::Firm => true,
                }
            });
        }
        if obstacles.itself {
            survey.groupings.push(Grouping { domains, rule: Rule::Apart });
        }
    }
}

fn obstacles<'a>(batch: &'a Batch) -> BTreeMap<&'a str, Obstacles<'a>> {
    let (pods, own) = (&batch.cluster.pods, &batch.replica.shape);
    let staying =
        |namespace| batch.neighbours(namespace).filter(|cohort| !cohort.shape.terminating);
    let mut by_key = BTreeMap::<&str, Obstacles>::new();

    let written = batch.replica.spec.anti_affinity_terms();
    for (term, _) in
        own.anti_affinity.iter().zip(written).filter(|(_, written)| is_modelled(written))
    {
        let obstacles = by_key.entry(&term.topology_key).or_default();
        obstacles.itself |= batch.selects_itself(term);
        for namespace in pods.namespaces().filter(|namespace| batch.reaches(term, namespace)) {
            obstacles
                .avoided
                .extend(staying(namespace).filter(|cohort| term.selects(&cohort.shape.labels)));
        }
    }

    let home_labels = batch.cluster.namespace_labels(batch.namespace());
    for namespace in pods.namespaces_repelling(batch.namespace()) {
        for cohort in staying(namespace) {
            for term in &cohort.shape.anti_affinity {
                if term.reaches(namespace, batch.namespace(), &home_labels)
                    && term.selects(&own.labels)
                    && is_modelled(term)
                {
                    by_key.entry(&term.topology_key).or_default().repelling.push(cohort);
                }
            }
        }
    }
    by_key
}

fn blockers(batch: &Batch, domains: &Domains, cohorts: &[Cohort]) -> Vec<Blocker> {
    let mut blockers = vec![Blocker::None; domains.len];
    for cohort in cohorts {
        let preemptible = cohort.shape.priority < batch.firm_priority();
        for (node, domain) in cohort.nodes().filter_map(|node| Some((node, domains.of(node)?))) {
            let only_here = [Blocker::None, Blocker::Preemptible(node)].contains(&blockers[domain]);
            blockers[domain] =
                if preemptible && only_here { Blocker::Preemptible(node) } else { Blocker::Firm };
        }
    }
    blockers
}
