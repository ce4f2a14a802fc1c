//! From template to pod: what controllers and the API server add before the scheduler sees it.

pub mod limit_range;
pub mod quota;

use self::limit_range::Violation;
use crate::model::cluster::kinds;
use crate::model::cluster::projections::{CORDON, Node, PodClaim, Shape};
use crate::model::cluster::view::{Missing, View};
use crate::objects::deadline::checkpoint;
use crate::objects::labels::Labels;
use crate::objects::pod::PodSpec;
use crate::objects::taint::{TOLERATED_BY_ALL, Taint, Toleration};
use crate::objects::workload::{LabelValue, Placement, PodSetRef};

/// Stands for the hash of a revision that has no pod yet. It is not a valid label value, so no
/// running pod has it.
const NEW_REVISION: &str = "(new)";

/// Every API server creates these, but a snapshot may not hold them.
pub(super) const SYSTEM_PRIORITIES: [(&str, i32); 2] =
    [("system-node-critical", 2_000_001_000), ("system-cluster-critical", 2_000_000_000)];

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
    /// Those of its volumes, and of its controller's claim templates.
    pub claims: Vec<PodClaim>,
    /// It can evict pods whose priority is lower than this.
    pub preempts_below: i32,
    /// Tolerations that it may have besides those in `spec`, as it does if the
    /// ExtendedResourceToleration plugin is on. A taint that may be lifted is among them too.
    pub possible_tolerations: Vec<Toleration>,
    /// It may be given a node selector of which nothing is known.
    pub may_select_any_nodes: bool,
    /// The classes that it names and that do not exist. Without them it is not created.
    pub missing: Vec<Missing>,
    /// A LimitRange that it breaks, in which case it is not created either.
    pub violation: Option<Violation>,
}

impl Replica {
    /// `sibling` has the labels of a running pod of the same revision, if there is one.
    pub fn of(pod_set: PodSetRef, sibling: Option<&Labels>, view: &View) -> Self {
        checkpoint();
        let mut spec = pod_set.template.spec.clone();
        spec.default_requests();
        let missing_priority = apply_priority_class(&mut spec, view);
        let violation = limit_range::apply(&mut spec, pod_set.namespace(), view)
            .filter(|violation| pod_set.mapped.is_none() || violation.survives_more_containers());
        let missing_runtime = apply_runtime_class(&mut spec, view);
        add_tolerations(&mut spec, pod_set.placement);

        let shape = Shape::new(pod_labels(pod_set, sibling), &spec);
        let never_preempts = spec.preemption_policy.as_deref() == Some("Never");
        Self {
            preempts_below: if never_preempts { i32::MIN } else { shape.priority },
            missing: missing_runtime.into_iter().chain(missing_priority).collect(),
            possible_tolerations: extended_resource_tolerations(&spec),
            may_select_any_nodes: false,
            claims: claims(&spec, pod_set),
            spec,
            shape,
            violation,
        }
    }

    /// For something unknown that can bring any toleration and any node selector with it.
    pub fn allow_any_placement(&mut self) {
        self.possible_tolerations.push(Toleration::of("", ""));
        self.may_select_any_nodes = true;
    }

    pub fn may_tolerate(&self, taint: &Taint) -> bool {
        self.spec.tolerates(taint)
            || self.possible_tolerations.iter().any(|toleration| toleration.tolerates(taint))
    }

    /// A taint that keeps it off the node. A cordon is named only where it is all that does.
    pub fn untolerated<'n>(&self, node: &'n Node) -> Option<&'n Taint> {
        let untolerated = node.taints.iter().filter(|taint| !self.may_tolerate(taint));
        untolerated.min_by_key(|taint| &*taint.key == CORDON)
    }

    /// Whether it selects the node and tolerates its taints, whatever else stands in its way.
    pub fn asks_for(&self, node: &Node) -> bool {
        self.spec.selects_node(&node.name, &node.labels) && self.untolerated(node).is_none()
    }
}

/// A claim template replaces the pod's volume of the same name.
fn claims(spec: &PodSpec, pod_set: PodSetRef) -> Vec<PodClaim> {
    let templates = &pod_set.set.claim_templates;
    let volumes = spec.volumes.iter();
    let kept = volumes.filter(|volume| templates.iter().all(|claim| claim.name != volume.name));
    let of_volumes = kept.filter_map(|volume| PodClaim::of(volume, ""));
    of_volumes.chain(templates.iter().map(PodClaim::from_template)).collect()
}

fn pod_labels(pod_set: PodSetRef, sibling: Option<&Labels>) -> Labels {
    let mut labels = pod_set.template.labels().clone();
    let revision = |key| sibling.and_then(|sibling| sibling.get(key)).unwrap_or(NEW_REVISION);
    if let Some(key) = pod_set.set.revision_label() {
        labels = labels.with(key, revision(key));
    }
    for added in pod_set.added_labels {
        let value = match added.value {
            LabelValue::WorkloadName => &pod_set.meta().name,
            LabelValue::Revision => revision(added.key),
        };
        if added.overwrites || labels.get(added.key).is_none() {
            labels = labels.with(added.key, value);
        }
    }
    labels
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
