//! From template to pod: what controllers and the API server add before the scheduler sees it.

use super::limit_range::{self, Violation};
use crate::cluster::kinds;
use crate::cluster::projections::Shape;
use crate::cluster::view::{Missing, View};
use crate::objects::labels::Labels;
use crate::objects::pod::{PodSpec, is_pod_level};
use crate::objects::taint::Toleration;
use crate::objects::workload::{LabelValue, Placement, PodSetRef};

/// Stands for the hash of a revision that has no pod yet. It is not a valid label value, so no
/// running pod has it.
const NEW_REVISION: &str = "(new)";

/// Every API server creates these, but a snapshot may not hold them.
const SYSTEM_PRIORITIES: [(&str, i32); 2] =
    [("system-node-critical", 2_000_001_000), ("system-cluster-critical", 2_000_000_000)];

/// Admission lets every pod tolerate these, with the effect `NoExecute`.
const TOLERATED_BY_ALL: [&str; 2] =
    ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];
/// The DaemonSet controller adds these, with the effect `NoSchedule`.
const TOLERATED_BY_DAEMONS: [&str; 4] = [
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/unschedulable",
];
const TOLERATED_BY_HOST_NETWORK_DAEMONS: &str = "node.kubernetes.io/network-unavailable";

/// The pod that a template would become.
#[derive(Debug, Clone)]
pub struct Replica {
    pub spec: PodSpec,
    /// As the index would hold it.
    pub shape: Shape,
    /// It can evict pods whose priority is lower than this.
    pub preempts_below: i32,
    /// Those of its tolerations that come from the ExtendedResourceToleration plugin, which may be
    /// off.
    pub assumed_tolerations: Vec<Toleration>,
    /// The classes that it names and that do not exist. Without them it is not created.
    pub missing: Vec<Missing>,
    /// A LimitRange that it breaks, in which case it is not created either.
    pub violation: Option<Violation>,
}

impl Replica {
    /// `sibling` has the labels of a running pod of the same revision, if there is one.
    pub fn of(pod_set: PodSetRef, sibling: Option<&Labels>, view: &View) -> Self {
        let mut spec = pod_set.template.spec.clone();
        default_requests(&mut spec);
        let missing_priority = apply_priority_class(&mut spec, view);
        let violation = limit_range::apply(&mut spec, pod_set.namespace(), view);
        let missing_runtime = apply_runtime_class(&mut spec, view);
        add_tolerations(&mut spec, pod_set.placement);
        let assumed_tolerations = extended_resource_tolerations(&spec);
        spec.tolerations.extend_from_slice(&assumed_tolerations);

        let shape = Shape::new(pod_labels(pod_set, sibling), &spec);
        let never_preempts = spec.preemption_policy.as_deref() == Some("Never");
        Self {
            preempts_below: if never_preempts { i32::MIN } else { shape.priority },
            missing: missing_runtime.into_iter().chain(missing_priority).collect(),
            assumed_tolerations,
            spec,
            shape,
            violation,
        }
    }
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
    for container in spec.all_containers_mut() {
        container.resources.requests.fill_from(&container.resources.limits);
    }
    if spec.resources.limits.is_empty() {
        return;
    }
    // For the pod as a whole, what its containers request comes before its own limit.
    let of_containers = spec.container_peak(|resources| &resources.requests);
    for (resource, quantity) in of_containers.iter() {
        let is_defaulted = is_pod_level(resource) && !resource.is_hugepages();
        if is_defaulted && spec.resources.requests.get(resource).is_none() {
            spec.resources.requests.set(resource, quantity);
        }
    }
    spec.resources.requests.fill_from(&spec.resources.limits);
}

/// Returns the class if it is missing.
fn apply_runtime_class(spec: &mut PodSpec, view: &View) -> Option<Missing> {
    let name = &spec.runtime_class_name;
    if name.is_empty() {
        return None;
    }
    let Some(class) = view.objects(&kinds::RUNTIME_CLASSES).get("", name) else {
        return Some(Missing::RuntimeClass(name.clone()));
    };
    spec.overhead = class.overhead.pod_fixed.clone();
    spec.tolerations.extend(class.scheduling.tolerations.iter().cloned());
    for (key, value) in class.scheduling.node_selector.iter() {
        spec.node_selector = spec.node_selector.with(key, value);
    }
    None
}

/// Returns the class if it is missing.
fn apply_priority_class(spec: &mut PodSpec, view: &View) -> Option<Missing> {
    let classes = view.objects(&kinds::PRIORITY_CLASSES);
    if spec.priority_class_name.is_empty() {
        let defaults = classes.within("").filter(|(_, class)| class.global_default);
        // With no default class either, nothing is missing and the priority stays as it is.
        let (name, _) = defaults.min_by_key(|(_, class)| class.value)?;
        spec.priority_class_name = name.into();
    }
    let name = &spec.priority_class_name;
    if let Some(class) = classes.get("", name) {
        spec.priority = Some(class.value);
        spec.preemption_policy.clone_from(&class.preemption_policy);
    } else if let Some((_, value)) = SYSTEM_PRIORITIES.iter().find(|(system, _)| system == name) {
        spec.priority = Some(*value);
    } else {
        return Some(Missing::PriorityClass(name.clone()));
    }
    None
}

fn add_tolerations(spec: &mut PodSpec, placement: Placement) {
    let tolerations = &mut spec.tolerations;
    tolerations.extend(TOLERATED_BY_ALL.map(|key| Toleration::of(key, "NoExecute")));
    if placement == Placement::EveryNode {
        tolerations.extend(TOLERATED_BY_DAEMONS.map(|key| Toleration::of(key, "NoSchedule")));
        if spec.host_network {
            tolerations.push(Toleration::of(TOLERATED_BY_HOST_NETWORK_DAEMONS, "NoSchedule"));
        }
    }
}

fn extended_resource_tolerations(spec: &PodSpec) -> Vec<Toleration> {
    let requests = spec.requests();
    let extended = requests.iter().filter(|(resource, _)| resource.is_extended());
    extended.map(|(resource, _)| Toleration::of(resource.name(), "NoSchedule")).collect()
}
