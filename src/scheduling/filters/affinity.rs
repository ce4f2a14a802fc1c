//! Required affinity to other pods.

use super::is_modelled;
use crate::objects::pod::PodTerm;
use crate::scheduling::domains::Domains;
use crate::scheduling::{Bar, Batch, Missing, Survey};

pub fn apply(batch: &Batch, survey: &mut Survey) {
    let written = batch.replica.spec.affinity_terms();
    if written.is_empty() || !written.iter().all(is_modelled) {
        return;
    }
    let terms: Vec<_> =
        written.iter().map(|term| term.resolved(&batch.replica.shape.labels)).collect();
    let domains: Vec<_> =
        terms.iter().map(|term| Domains::new(&term.topology_key, &batch.cluster.nodes)).collect();
    for domains in &domains {
        let key = survey.subject(&domains.key);
        survey.bar(Bar::Unlabelled(key), |node| domains.of(node).is_none());
    }

    let companions = Companions::find(batch, &terms, &domains);
    if !companions.any_stays {
        if terms.iter().all(|term| batch.selects_itself(term)) {
            // While companions are leaving, replicas can join each of them, or start anew afterwards.
            if !companions.any {
                survey.together = domains.into_iter().reduce(|all, next| all.crossed(&next));
            }
            return;
        }
        let selectors =
            terms.iter().filter_map(|term| Some(term.label_selector.as_ref()?.to_string()));
        survey.missing.push(Missing::Companion(selectors.collect::<Vec<_>>().join(",")));
        if batch.hopeful {
            return;
        }
    }
    // A companion that waits for a node could land anywhere.
    if companions.any_unbound {
        return;
    }
    for (domains, occupied) in domains.iter().zip(&companions.occupied) {
        let key = survey.subject(&domains.key);
        survey
            .bar(Bar::Lonely(key), |node| !domains.of(node).is_some_and(|domain| occupied[domain]));
    }
}

/// The pods that match every term, as the scheduler demands.
struct Companions {
    /// For each term, the domains that hold one.
    occupied: Vec<Vec<bool>>,
    any: bool,
    any_stays: bool,
    any_unbound: bool,
}

impl Companions {
    fn find(batch: &Batch, terms: &[PodTerm], domains: &[Domains]) -> Self {
        let occupied = domains.iter().map(|domains| vec![false; domains.len]).collect();
        let mut found = Self { occupied, any: false, any_stays: false, any_unbound: false };
        let is_replaced =
            |shape| batch.replaced.iter().any(|cohort| std::ptr::eq(cohort.shape, shape));
        let namespaces = batch
            .cluster
            .pods
            .namespaces()
            .filter(|name| terms.iter().all(|term| batch.reaches(term, name)));
        for cohort in namespaces.flat_map(|namespace| batch.cluster.pods.cohorts(namespace)) {
            if !terms.iter().all(|term| term.selects(&cohort.shape.labels)) {
                continue;
            }
            let stays = !cohort.shape.terminating && !is_replaced(cohort.shape);
            found.any_unbound |= stays && batch.unbound_strangers(cohort) > 0;
            for node in cohort.nodes() {
                for (domains, occupied) in domains.iter().zip(&mut found.occupied) {
                    if let Some(domain) = domains.of(node) {
                        occupied[domain] = true;
                        found.any = true;
                        found.any_stays |= stays && !batch.alone;
                    }
                }
            }
        }
        found
    }
}
