//! Required affinity to other pods: half of the scheduler's InterPodAffinity.
//!
//! A *target* is a pod that matches every one of the replica's terms. For each term, a node must
//! share its domain with a target. The scheduler makes one exception: if there is no target at all
//! and the pod matches its own terms, it may go anywhere, so that the first replica of such a set
//! can start.

use super::terms;
use crate::model::cluster::Cohort;
use crate::model::cluster::view::Missing;
use crate::model::scheduling::batch::Batch;
use crate::model::scheduling::domains::Domains;
use crate::model::scheduling::feasibility::{Feasibility, Rejection};
use crate::objects::affinity::PodTerm;

pub(super) fn filter(batch: &Batch, feasibility: &mut Feasibility) {
    let written = modelled_terms(batch);
    if written.is_empty() {
        return;
    }
    let terms: Vec<_> =
        written.iter().map(|term| term.resolved(&batch.replica.shape.labels)).collect();
    let domains: Vec<_> =
        terms.iter().map(|term| Domains::new(&term.topology_key, batch.view.nodes())).collect();
    for of_term in &domains {
        feasibility.reject_nodes_outside(of_term);
    }

    let targets = Targets::find(batch, &terms);
    let is_own_target = terms.iter().all(|term| terms::selects_own_replicas(term, batch));
    if is_own_target && !any_is_placed(targets.safe_from(batch), &domains) {
        // The first replica picks a domain, and the rest must join it. But a Pending target can
        // land in another. And if targets leave or are preempted, some replicas can join each of
        // them and others start anew once they are gone.
        if !targets.any_is_pending() && !any_is_placed(targets.all(), &domains) {
            feasibility.constraints.same_domain =
                domains.into_iter().reduce(|all, next| all.intersected(&next));
        }
        return;
    }
    if !any_is_placed(&targets.staying, &domains) {
        let missing = missing_target(&terms);
        let is_expected = batch.view.expects(&missing);
        feasibility.note_missing(missing);
        if is_expected {
            return;
        }
    }
    // A target that waits for a node could land anywhere.
    if targets.any_is_pending() {
        return;
    }
    for of_term in &domains {
        reject_domains_without_a_target(of_term, &targets, feasibility);
    }
}

/// All of the replica's terms, or none.
fn modelled_terms<'a>(batch: &'a Batch) -> &'a [PodTerm] {
    let written = batch.replica.spec.affinity_terms();
    if written.iter().all(terms::is_modelled) { written } else { &[] }
}

/// The topology keys that a node must have.
pub fn keys_of_pod_affinity<'a>(batch: &'a Batch) -> impl Iterator<Item = &'a str> {
    modelled_terms(batch).iter().map(|term| term.topology_key.as_str())
}

#[derive(Default)]
struct Targets<'a> {
    staying: Vec<Cohort<'a>>,
    /// A replica may be placed beside one of these before it has gone.
    leaving: Vec<Cohort<'a>>,
}

impl<'a> Targets<'a> {
    fn find(batch: &'a Batch, terms: &[PodTerm]) -> Self {
        let pods = batch.view.pods();
        let Some(first) = terms.first() else { return Self::default() };
        let mut staying = terms::selected_by(first, batch, |one, place| pods.selected(one, place));
        let mut leaving =
            terms::selected_by(first, batch, |one, place| pods.selected_leaving(one, place));
        staying.retain(|cohort| matches_all(terms, *cohort, batch));
        leaving.retain(|cohort| matches_all(terms, *cohort, batch));
        Self { staying, leaving }
    }

    fn all(&self) -> impl Iterator<Item = &Cohort<'a>> {
        self.staying.iter().chain(&self.leaving)
    }

    /// Those that stay, and that the batch cannot preempt.
    fn safe_from(&self, batch: &Batch) -> impl Iterator<Item = &Cohort<'a>> {
        self.staying.iter().filter(|cohort| !batch.can_preempt(cohort.shape))
    }

    fn any_is_pending(&self) -> bool {
        self.staying.iter().any(|cohort| cohort.pending() > 0)
    }
}

fn matches_all(terms: &[PodTerm], cohort: Cohort, batch: &Batch) -> bool {
    terms.iter().all(|term| {
        term.selects(&cohort.shape.labels)
            && terms::covers(term, batch.namespace(), cohort.namespace, &batch.view)
    })
}

/// Whether one of the pods is on a node that has a domain for some term.
fn any_is_placed<'a>(
    cohorts: impl IntoIterator<Item = &'a Cohort<'a>>,
    domains: &[Domains],
) -> bool {
    let mut nodes = cohorts.into_iter().flat_map(|cohort| cohort.nodes());
    nodes.any(|node| domains.iter().any(|of_term| of_term.of(node).is_some()))
}

fn missing_target(terms: &[PodTerm]) -> Missing {
    let selectors = terms.iter().filter_map(|term| term.label_selector.as_ref());
    Missing::AffinityTarget(selectors.map(ToString::to_string).collect::<Vec<_>>().join(","))
}

fn reject_domains_without_a_target(
    domains: &Domains,
    targets: &Targets,
    feasibility: &mut Feasibility,
) {
    let mut has_target = vec![false; domains.len];
    for cohort in targets.all() {
        for domain in cohort.nodes().filter_map(|node| domains.of(node)) {
            has_target[domain] = true;
        }
    }
    let key = feasibility.name_id(&domains.key);
    feasibility.reject(Rejection::PodAffinity(key), |node| {
        !domains.of(node).is_some_and(|domain| has_target[domain])
    });
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::model::scheduling::filters::tests::{neighbour, pending, row, terminating};
    use crate::scene::objects::{HOSTNAME, REQUIRED, With, ZONE, node, term};

    const NOWHERE: &str = "PodAffinity PodAffinity PodAffinity PodAffinity";

    fn near(terms: &[Value]) -> Value {
        json!({"affinity": {"podAffinity": {REQUIRED: terms}}})
    }

    #[test]
    fn a_replica_joins_the_domain_of_a_target() {
        let to_db = near(&[term("db", ZONE)]);
        let unlabelled = node(4).with(json!({"metadata": {"labels": {ZONE: null}}}));
        let elsewhere = neighbour("db", 1).with(json!({"metadata": {"namespace": "other"}}));

        row("any node of its zone will do")
            .given([neighbour("db", 1)])
            .pod(to_db.clone())
            .gives("8 PodAffinity PodAffinity 8", 16);
        row("a node needs the topology label")
            .given([neighbour("db", 1), unlabelled])
            .pod(to_db.clone())
            .gives("8 PodAffinity PodAffinity MissingLabel", 8);
        row("one pod must match every term")
            .given([neighbour("db", 1), neighbour("web", 1)])
            .pod(near(&[term("db", ZONE), term("web", ZONE)]))
            .gives(NOWHERE, 0);
        row("another namespace is out of sight")
            .given([elsewhere])
            .pod(to_db.clone())
            .gives(NOWHERE, 0);
        row("a Pending target could land anywhere")
            .given([pending(neighbour("db", 1))])
            .pod(to_db.clone())
            .gives("8 8 8 8", 32);
        row("so could one that is still to come")
            .pod(to_db)
            .once_nothing_is_missing()
            .gives("8 8 8 8", 32);
    }

    #[test]
    fn replicas_with_affinity_to_each_other_share_one_domain() {
        let together = near(&[term("app", ZONE)]);

        row("the roomiest zone").pod(together.clone()).gives("8 8 8 8", 16);
        row("the roomiest node").pod(near(&[term("app", HOSTNAME)])).gives("8 8 8 8", 8);
        row("the zone of a running replica")
            .given([neighbour("app", 2)])
            .pod(together.clone())
            .gives("PodAffinity 8 PodAffinity PodAffinity", 8);
        row("unless it can be preempted")
            .given([neighbour("app", 2)])
            .pod(together.clone())
            .preempting()
            .gives("8 8 8 8", 32);
        row("a Pending one could open a second zone")
            .given([pending(neighbour("app", 2))])
            .pod(together.clone())
            .gives("8 8 8 8", 32);
        row("nothing is certain while one is leaving")
            .given([terminating(neighbour("app", 2))])
            .pod(together)
            .gives("8 8 8 8", 32);
    }
}
