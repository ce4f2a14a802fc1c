//! One file for each of the scheduler's filters. Each adds what it finds to a survey.

pub(super) mod affinity;
pub(super) mod anti_affinity;
pub(super) mod host_ports;
pub(super) mod node;
pub(super) mod resources;
pub(super) mod spread;

use super::Batch;
use super::replica::mentions_per_pod_label;
use crate::objects::pod::PodTerm;
use crate::objects::selector::Selector;

fn is_modelled(term: &PodTerm) -> bool {
    let folded = term.match_label_keys.iter().chain(&term.mismatch_label_keys).map(String::as_str);
    !mentions_per_pod_label(term.label_selector.iter().flat_map(Selector::keys).chain(folded))
}

impl Batch<'_> {
    /// Whether a term of the batch's own looks at `namespace`.
    fn reaches(&self, term: &PodTerm, namespace: &str) -> bool {
        if term.names_namespaces() {
            term.reaches(self.namespace(), namespace, &self.cluster.namespace_labels(namespace))
        } else {
            namespace == self.namespace()
        }
    }

    /// Whether a term of the batch's own selects the batch's other replicas.
    fn selects_itself(&self, term: &PodTerm) -> bool {
        self.reaches(term, self.namespace()) && term.selects(&self.replica.shape.labels)
    }
}
