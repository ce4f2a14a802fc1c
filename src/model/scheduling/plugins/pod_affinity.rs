//! Required affinity to other pods: half of the scheduler's InterPodAffinity.
//!
//! A *target* is a pod that matches every one of the replica's terms. For each term, a node must
//! share its domain with a target.

use super::terms;
use crate::model::cluster::Cohort;
use crate::model::cluster::projections::Health;
use crate::model::cluster::view::Missing;
use crate::model::scheduling::batch::BatchRef;
use crate::model::scheduling::constraints::{Constraints, Effect, Rule, Test};
use crate::model::scheduling::reason::{Miss, ReasonKind};
use crate::objects::affinity::PodTerm;
use crate::objects::pod::PodSpec;

pub static POD_AFFINITY: ReasonKind = ReasonKind {
    miss: Miss::Unsuitable,
    name: "PodAffinity",
    words: "has no pod nearby that it needs affinity to (on {})",
};

pub(super) fn constrain(constraints: &mut Constraints) {
    let batch = constraints.batch;
    let written = modelled_terms(&batch.replica.spec);
    batch
        .replica
        .spec
        .affinity_terms()
        .iter()
        .for_each(|term| terms::doubt_if_unknown(term, constraints));
    let terms: Vec<_> =
        written.iter().map(|term| term.resolved(&batch.replica.shape.labels)).collect();
    let Some(first) = terms.first() else { return };
    terms.iter().for_each(|term| terms::require_label(&term.topology_key, constraints));

    let pods = batch.view.pods();
    let mut staying =
        terms::selected_by(first, batch, |labels, place| pods.selected(labels, place));
    let mut leaving =
        terms::selected_by(first, batch, |labels, place| pods.selected_leaving(labels, place));
    staying.retain(|cohort| matches_all(&terms, *cohort, batch));
    leaving.retain(|cohort| matches_all(&terms, *cohort, batch));

    let counts_itself = terms.iter().all(|term| terms::selects_own_replicas(term, batch));
    let domains: Vec<_> =
        terms.iter().map(|term| constraints.domains(&term.topology_key)).collect();
    let mut nodes = staying.iter().flat_map(|cohort| cohort.nodes());
    let has_target = nodes.any(|node| domains.iter().any(|of_term| of_term.of(node).is_some()));
    if !has_target && !counts_itself && constraints.awaits(missing_target(&terms)) {
        return;
    }
    // A target that the scheduler has refused is likely to go on waiting.
    let mut waiting =
        staying.iter().flat_map(|cohort| cohort.members).filter(|pod| pod.node.is_none());
    if waiting.any(|pod| !has_target || pod.health == Health::Starting) || !leaving.is_empty() {
        constraints.doubt(Effect::Helps, "has affinity to a pod that is Pending or terminating");
    }
    for domains in domains {
        let reason = POD_AFFINITY.about(&domains.key);
        let rule = Rule { test: Test::Affinity, domains, counts_itself, reason };
        constraints.count(rule, staying.clone(), leaving.clone());
    }
}

/// All of the pod's terms, or none.
pub fn modelled_terms(pod: &PodSpec) -> &[PodTerm] {
    let written = pod.affinity_terms();
    if written.iter().all(terms::is_modelled) { written } else { &[] }
}

fn matches_all(terms: &[PodTerm], cohort: Cohort, batch: BatchRef) -> bool {
    terms.iter().all(|term| {
        term.selects(&cohort.shape.labels)
            && terms::covers(term, batch.namespace, cohort.namespace, batch.view)
    })
}

fn missing_target(terms: &[PodTerm]) -> Missing {
    let selectors = terms.iter().filter_map(|term| term.label_selector.as_ref());
    Missing::AffinityTarget(selectors.map(ToString::to_string).collect::<Vec<_>>().join(","))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::model::scheduling::plugins::tests::{neighbour, pending, row, terminating};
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
