//! From template to pod: what controllers and the API server add before the scheduler sees it.

use super::Missing;
use super::limit_range::{self, Refusal};
use crate::cluster::projections::Shape;
use crate::cluster::{Cluster, kinds};
use crate::objects::labels::Labels;
use crate::objects::pod::{PodSpec, Toleration, is_pod_level};
use crate::objects::workload::{LabelValue, Placement, PodSetRef};

/// Labels that differ from one replica to the next. Terms that mention them are not modelled.
const PER_POD_LABELS: [&str; 3] = [
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
];
/// Not a valid label value, so no running pod has it.
const NEW_REVISION: &str = "(new)";

#[derive(Debug, Clone)]
pub struct Replica {
    pub spec: PodSpec,
    pub shape: Shape,
    pub preempts: bool,
    pub missing: Vec<Missing>,
    /// Why the API server would not create the pod at all.
    pub refusal: Option<Refusal>,
}

impl Replica {
    /// The pod that `workload` would create. `sibling` has the labels of a running pod of the same revision.
    pub fn of(pod_set: PodSetRef, sibling: Option<&Labels>, cluster: &Cluster) -> Self {
        let mut spec = pod_set.template.spec.clone();
        let mut missing = Vec::new();
        default_requests(&mut spec);
        let refusal = limit_range::apply(&mut spec, cluster, pod_set.namespace());
        missing.extend(apply_runtime_class(&mut spec, cluster));
        missing.extend(apply_priority_class(&mut spec, cluster));
        add_tolerations(&mut spec, pod_set.placement);
        Self {
            shape: Shape::new(pod_labels(pod_set, sibling), &spec),
            preempts: spec.preemption_policy.as_deref() != Some("Never"),
            spec,
            missing,
            refusal,
        }
    }

    pub(super) fn lacks_priority_class(&self) -> bool {
        self.missing.iter().any(|missing| matches!(missing, Missing::PriorityClass(_)))
    }

    pub(super) fn lacks_runtime_class(&self) -> bool {
        self.missing.iter().any(|missing| matches!(missing, Missing::RuntimeClass(_)))
    }
}

pub(super) fn mentions_per_pod_label<'a>(mut keys: impl Iterator<Item = &'a str>) -> bool {
    keys.any(|key| PER_POD_LABELS.contains(&key))
}

fn pod_labels(pod_set: PodSetRef, sibling: Option<&Labels>) -> Labels {
    let mut labels = pod_set.template.labels().clone();
    for added in pod_set.added_labels {
        let value = match added.value {
            LabelValue::WorkloadName => &pod_set.meta().name,
            LabelValue::Revision => {
                sibling.and_then(|sibling| sibling.get(added.key)).unwrap_or(NEW_REVISION)
            }
        };
        if added.overwrites || labels.get(added.key).is_none() {
            labels = labels.with(added.key, value);
        }
    }
    labels
}

/// A limit without a request becomes the request.
fn default_requests(spec: &mut PodSpec) {
    for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
        container.resources.requests.fill_from(&container.resources.limits);
    }
    if !spec.resources.limits.is_empty() {
        let of_containers = spec.container_peak(|resources| &resources.requests);
        for (resource, quantity) in of_containers
            .iter()
            .filter(|(resource, _)| is_pod_level(resource) && !resource.is_hugepages())
        {
            if spec.resources.requests.get(resource).is_none() {
                spec.resources.requests.set(resource, quantity);
            }
        }
        spec.resources.requests.fill_from(&spec.resources.limits);
    }
}

fn apply_runtime_class(spec: &mut PodSpec, cluster: &Cluster) -> Option<Missing> {
    if spec.runtime_class_name.is_empty() {
        return None;
    }
    let Some(class) = cluster.objects(&kinds::RUNTIME_CLASSES).get("", &spec.runtime_class_name)
    else {
        return Some(Missing::RuntimeClass(spec.runtime_class_name.clone()));
    };
    spec.overhead = class.overhead.pod_fixed.clone();
    spec.tolerations.extend(class.scheduling.tolerations.iter().cloned());
    for (key, value) in class.scheduling.node_selector.iter() {
        spec.node_selector = spec.node_selector.with(key, value);
    }
    None
}

fn apply_priority_class(spec: &mut PodSpec, cluster: &Cluster) -> Option<Missing> {
    let class = match spec.priority_class_name.as_str() {
        "" => cluster
            .objects(&kinds::PRIORITY_CLASSES)
            .within("")
            .filter(|(_, class)| class.global_default)
            .min_by_key(|(_, class)| class.value),
        name => cluster.objects(&kinds::PRIORITY_CLASSES).get("", name).map(|class| (name, class)),
    };
    match (class, spec.priority_class_name.as_str()) {
        (Some((name, class)), _) => {
            spec.priority = Some(class.value);
            spec.preemption_policy.clone_from(&class.preemption_policy);
            spec.priority_class_name = name.to_owned();
        }
        // Every API server creates these two, but a snapshot may not hold them.
        (None, "system-node-critical") => spec.priority = Some(2_000_001_000),
        (None, "system-cluster-critical") => spec.priority = Some(2_000_000_000),
        (None, "") => {}
        (None, name) => return Some(Missing::PriorityClass(name.into())),
    }
    None
}

fn add_tolerations(spec: &mut PodSpec, placement: Placement) {
    let mut tolerated = vec![("not-ready", "NoExecute"), ("unreachable", "NoExecute")];
    if placement == Placement::EveryNode {
        tolerated.extend(
            ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"]
                .map(|name| (name, "NoSchedule")),
        );
        tolerated.extend(spec.host_network.then_some(("network-unavailable", "NoSchedule")));
    }
    let requests = spec.requests();
    let extended = requests.iter().filter(|(resource, _)| resource.is_extended());
    spec.tolerations.extend(
        tolerated
            .iter()
            .map(|(name, effect)| Toleration::of(&format!("node.kubernetes.io/{name}"), effect)),
    );
    spec.tolerations
        .extend(extended.map(|(resource, _)| Toleration::of(resource.name(), "NoSchedule")));
}
