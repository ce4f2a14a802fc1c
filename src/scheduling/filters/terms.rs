//! What the filters on other pods share: which pods a term looks at.

use crate::cluster::kinds;
use crate::cluster::view::View;
use crate::objects::affinity::PodTerm;
use crate::objects::selector::Selector;
use crate::scheduling::batch::Batch;

/// Labels that differ from one replica to the next. The model has one pod for the whole batch, so
/// it leaves out any rule that mentions them.
const PER_POD_LABELS: [&str; 3] = [
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
];

pub(super) fn mentions_per_pod_label(selector: Option<&Selector>, label_keys: &[String]) -> bool {
    let in_selector = selector.into_iter().flat_map(Selector::keys);
    in_selector
        .chain(label_keys.iter().map(String::as_str))
        .any(|key| PER_POD_LABELS.contains(&key))
}

pub(super) fn is_modelled(term: &PodTerm) -> bool {
    !mentions_per_pod_label(term.label_selector.as_ref(), &term.match_label_keys)
        && !mentions_per_pod_label(None, &term.mismatch_label_keys)
}

/// Whether a term that a pod in `home` holds looks at the pods in `namespace`.
pub(super) fn covers(term: &PodTerm, home: &str, namespace: &str, view: &View) -> bool {
    let namespaces = view.objects(&kinds::NAMESPACES);
    term.covers(home, namespace, || namespaces.labels_of(namespace))
}

/// Whether a term of the batch's own selects the batch's other replicas.
pub(super) fn selects_own_replicas(term: &PodTerm, batch: &Batch) -> bool {
    let home = batch.namespace();
    term.selects(&batch.replica.shape.labels) && covers(term, home, home, &batch.view)
}
