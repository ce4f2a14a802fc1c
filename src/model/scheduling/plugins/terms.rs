//! What the plugins on other pods share: which pods a term looks at.

use crate::model::cluster::view::View;
use crate::model::cluster::{Cohort, kinds};
use crate::model::scheduling::batch::BatchRef;
use crate::model::scheduling::constraints::{Constraints, Effect};
use crate::model::scheduling::reason::{Miss, ReasonKind};
use crate::objects::affinity::PodTerm;
use crate::objects::selector::Selector;
use crate::objects::workload::is_per_pod_label;

static MISSING_LABEL: ReasonKind =
    ReasonKind { miss: Miss::Unsuitable, name: "MissingLabel", words: "has no label {}" };

pub(super) const PER_POD_RULE: &str = "has a rule about single replicas, which is not modelled";

/// Doubts a term of the pod's, or one that may select it, if its pods cannot be told.
pub(super) fn doubt_if_unknown(term: &PodTerm, constraints: &mut Constraints) {
    let goes_by_namespace = term.namespace_selector.as_ref().is_some_and(|own| !own.is_empty());
    if !is_modelled(term) {
        constraints.doubt(Effect::Either, PER_POD_RULE);
    } else if goes_by_namespace
        && constraints.batch.view.index().gap(&kinds::NAMESPACES.kind).is_some()
    {
        constraints.doubt(Effect::Either, "meets a rule about namespaces, which are not known");
    }
}

pub(super) fn require_label(key: &str, constraints: &mut Constraints) {
    let (domains, id_limit) = (constraints.domains(key), constraints.batch.view.nodes().id_limit());
    let lacking = (0..id_limit).filter(|id| domains.of(*id).is_none());
    constraints.refuse(key, lacking, || MISSING_LABEL.about(key));
}

/// The model has one pod for the whole batch, and the index one for a cohort. So a rule that tells
/// replicas apart is left out.
pub(super) fn mentions_per_pod_label(selector: Option<&Selector>, label_keys: &[String]) -> bool {
    let in_selector = selector.into_iter().flat_map(Selector::keys);
    in_selector.chain(label_keys.iter().map(String::as_str)).any(is_per_pod_label)
}

pub(super) fn is_modelled(term: &PodTerm) -> bool {
    !mentions_per_pod_label(term.label_selector.as_ref(), &term.match_label_keys)
        && !mentions_per_pod_label(None, &term.mismatch_label_keys)
}

/// Whether another pod's term is sure to select the replicas. An operator gives its pods labels
/// that are not known, and a term may spare the pods that have one of those.
pub(super) fn is_sure_to_select(term: &PodTerm, batch: BatchRef) -> bool {
    let labels = &batch.replica.shape.labels;
    let mut spared = term.label_selector.iter().flat_map(Selector::negated_keys);
    term.selects(labels)
        && is_modelled(term)
        && (batch.pod_set().is_none_or(|set| set.mapped.is_none())
            || spared.all(|key| labels.get(key).is_some()))
}

/// Whether a term that a pod in `home` holds looks at the pods in `namespace`.
pub(super) fn covers(term: &PodTerm, home: &str, namespace: &str, view: &View) -> bool {
    let namespaces = view.objects(&kinds::NAMESPACES);
    term.covers(home, namespace, || namespaces.labels_of(namespace))
}

/// The pods that a term of the batch's own selects, of those that `find` gives for a selector and a
/// namespace.
pub(super) fn selected_by<'a>(
    term: &PodTerm,
    batch: BatchRef,
    find: impl Fn(&Selector, Option<&str>) -> Vec<Cohort<'a>>,
) -> Vec<Cohort<'a>> {
    let Some(selector) = &term.label_selector else { return Vec::new() };
    let home = batch.namespace;
    let mut found = find(selector, (!term.names_namespaces()).then_some(home));
    found.retain(|cohort| covers(term, home, cohort.namespace, batch.view));
    found
}

/// Whether a term of the batch's own selects the batch's other replicas.
pub(super) fn selects_own_replicas(term: &PodTerm, batch: BatchRef) -> bool {
    let home = batch.namespace;
    term.selects(&batch.replica.shape.labels) && covers(term, home, home, batch.view)
}
