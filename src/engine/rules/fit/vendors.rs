//! What platforms and autoscalers do for a pod that selects one of their node labels.

use crate::model::scheduling::Batch;
use crate::model::scheduling::growth::KARPENTER;
use crate::objects::pod::PodSpec;
use crate::objects::taint::Toleration;
use crate::objects::text::any_fits;

/// A platform that taints some nodes, and tolerates that for the pods which ask for them.
pub(super) struct Vendor {
    pub name: &'static str,
    /// Its nodes have a label that starts with this.
    label_prefix: &'static str,
    /// The label that a pod selects, as `key=value`, and the key of the taint.
    tolerates: &'static [(&'static str, &'static str)],
}

pub(super) const VENDORS: [Vendor; 1] = [Vendor {
    name: "GKE",
    label_prefix: "cloud.google.com/",
    tolerates: &[
        ("kubernetes.io/arch=arm64", "kubernetes.io/arch"),
        ("kubernetes.io/os=windows", "node.kubernetes.io/os"),
        ("cloud.google.com/compute-class=*", "cloud.google.com/compute-class"),
    ],
}];

/// The labels that only an autoscaler puts on nodes, each with that autoscaler.
const AUTOSCALER_LABELS: [(&str, &str); 6] = [
    ("karpenter.*/*", KARPENTER),
    ("eks.amazonaws.com/instance-*", "EKS Auto Mode"),
    ("eks.amazonaws.com/compute-type=auto", "EKS Auto Mode"),
    ("cloud.google.com/compute-class=*", "GKE"),
    ("scheduling.cast.ai/*", "CAST AI"),
    ("provisioner.cast.ai/*", "CAST AI"),
];

impl Vendor {
    pub fn tolerations(&self, batch: &Batch) -> Vec<Toleration> {
        let pod = &batch.replica.spec;
        let asked = self.tolerates.iter().filter(|(label, _)| selects(pod, label));
        let mut added: Vec<_> = asked.map(|(_, taint)| Toleration::of(taint, "")).collect();
        if !added.is_empty() && !self.is_in_use(batch) {
            added.clear();
        }
        added
    }

    fn is_in_use(&self, batch: &Batch) -> bool {
        let of_nodes = batch.view.nodes().iter().flat_map(|(_, node)| node.labels.iter());
        let mut labels = batch.replica.spec.wanted_node_labels().chain(of_nodes);
        labels.any(|(key, _)| key.starts_with(self.label_prefix))
    }
}

/// The autoscaler whose own label the pod selects.
pub(super) fn autoscaler_selected_by(pod: &PodSpec) -> Option<&'static str> {
    AUTOSCALER_LABELS.iter().find(|(label, _)| selects(pod, label)).map(|(_, name)| *name)
}

fn selects(pod: &PodSpec, pattern: &str) -> bool {
    pod.wanted_node_labels().any(|(key, value)| any_fits(&[pattern], &format!("{key}={value}")))
}
