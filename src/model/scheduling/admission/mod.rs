//! From template to pod: what controllers and the API server add before the scheduler sees it.

mod hold_up;
pub mod limit_range;
mod lineage;
pub mod quota;
mod refusal;
mod replacement;

use internment::ArcIntern;

pub use self::hold_up::HoldUp;
use self::limit_range::Violation;
use self::refusal::Contradiction;
pub use self::refusal::Refusal;
pub(super) use self::replacement::Replacement;
use crate::model::cluster::kinds;
use crate::model::cluster::projections::{CORDON, Node, PodClaim, Rescheduling, Shape};
use crate::model::cluster::view::{Missing, View};
use crate::objects::affinity::{Affinity, Required};
use crate::objects::deadline::checkpoint;
use crate::objects::labels::Labels;
use crate::objects::meta::Meta;
use crate::objects::pod::PodSpec;
use crate::objects::taint::{TOLERATED_BY_ALL, Taint, Toleration};
use crate::objects::volume::Claim;
use crate::objects::workload::{LabelValue, Placement, PodSetRef};

/// Stands for the hash of a revision that has no pod yet. It is not a valid label value, so no
/// running pod has it.
const NEW_REVISION: &str = "(new)";

/// Every API server creates these, but a snapshot may not hold them.
const SYSTEM_PRIORITIES: [(&str, i32); 2] =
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
    pub node_features: Vec<&'static str>,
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
    /// Nor is it if its node selector contradicts its RuntimeClass's.
    pub contradiction: Option<Refusal>,
}

impl Replica {
    /// `sibling` has the labels of a running pod of the same revision, if there is one.
    pub fn of(pod_set: PodSetRef, sibling: Option<&Labels>, view: &View) -> Self {
        let mut spec = pod_set.template.spec.clone();
        if pod_set.placement == Placement::EveryNode {
            add_tolerations_of_daemons(&mut spec);
        }
        let mut replica =
            Self::admitted(spec, pod_labels(pod_set, sibling), pod_set.namespace(), view);
        replica.claims = claims(&replica.spec, pod_set);
        replica
            .violation
            .take_if(|broken| pod_set.mapped.is_some() && !broken.survives_more_containers());
        replica
    }

    fn admitted(mut spec: PodSpec, labels: Labels, namespace: &str, view: &View) -> Self {
        checkpoint();
        let as_a_whole = spec.resources.clone();
        spec.default_requests();
        let missing_priority = apply_priority_class(&mut spec, view);
        let violation = limit_range::apply(&mut spec, &as_a_whole, namespace, view).or_else(|| {
            let ephemeral: Vec<_> = spec
                .volumes
                .iter()
                .filter_map(|volume| {
                    Some(Claim {
                        name: volume.name.clone(),
                        ..volume.ephemeral.as_ref()?.volume_claim_template.clone()
                    })
                })
                .collect();
            limit_range::for_claims(ephemeral.iter(), namespace, view)
        });
        let runtime = apply_runtime_class(&mut spec, view);
        Self {
            contradiction: runtime.clone().ok().flatten().map(Refusal::Contradiction),
            missing: runtime.err().into_iter().chain(missing_priority).collect(),
            possible_tolerations: extended_resource_tolerations(&spec),
            violation,
            ..Self::new(Shape::new(labels, &spec), spec)
        }
    }

    fn new(shape: Shape, mut spec: PodSpec) -> Self {
        spec.tolerations.extend(TOLERATED_BY_ALL.map(|key| Toleration::of(key, "NoExecute")));
        let never_preempts = spec.preemption_policy.as_deref() == Some("Never");
        Self {
            preempts_below: if never_preempts { i32::MIN } else { shape.priority },
            node_features: spec.node_features(),
            spec,
            shape,
            claims: Vec::new(),
            possible_tolerations: Vec::new(),
            may_select_any_nodes: false,
            missing: Vec::new(),
            violation: None,
            contradiction: None,
        }
    }

    /// A copy of a pod of the index. Its `spec` has only the rules of its placement.
    pub fn like(pod: &Shape) -> Self {
        let plain = Rescheduling::default();
        let rules = pod.rescheduling.as_deref().unwrap_or(&plain);
        let mut spec = PodSpec::default();
        spec.node_selector = rules.node_selector.clone();
        spec.affinity = Some(Affinity {
            node: Some(Required::only(rules.node_affinity.clone())),
            pod: Some(Required::only(Some(rules.affinity.to_vec()))),
            pod_anti: Some(Required::only(Some(pod.anti_affinity.to_vec()))),
        });
        spec.topology_spread_constraints = Some(rules.spread.to_vec());
        spec.tolerations = pod.tolerations.to_vec();
        spec.preemption_policy = rules.never_preempts.then(|| "Never".into());
        let (claims, node_features) = (rules.claims.to_vec(), rules.node_features.clone());
        Self { claims, node_features, ..Self::new(pod.clone(), spec) }
    }

    /// As the index would hold it once it exists.
    pub fn as_pod(&self) -> Shape {
        let meta = Meta { labels: self.shape.labels.clone(), ..Meta::default() };
        let rules = Rescheduling {
            claims: self.claims.as_slice().into(),
            ..Rescheduling::of(&meta, &self.spec)
        };
        Shape { rescheduling: Some(ArcIntern::new(rules)), ..self.shape.clone() }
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

/// Fails if the class is missing.
fn apply_runtime_class(spec: &mut PodSpec, view: &View) -> Result<Option<Contradiction>, Missing> {
    let name = &spec.runtime_class_name;
    if name.is_empty() {
        return Ok(None);
    }
    let class = view
        .objects(&kinds::RUNTIME_CLASSES)
        .get("", name)
        .ok_or_else(|| Missing::RuntimeClass(name.clone()))?;
    spec.overhead = class.overhead.pod_fixed.clone();
    spec.tolerations.extend(class.scheduling.tolerations.iter().cloned());
    let mut contradiction = None;
    for (key, value) in class.scheduling.node_selector.iter() {
        if let Some(own) = spec.node_selector.get(key).filter(|own| *own != value) {
            contradiction = Some(Contradiction {
                field: format!("{key}={own} in its nodeSelector"),
                against: format!("RuntimeClass {name} selects {key}={value}"),
            });
        }
        spec.node_selector = spec.node_selector.with(key, value);
    }
    Ok(contradiction)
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

fn add_tolerations_of_daemons(spec: &mut PodSpec) {
    let on_host = spec.host_network.then_some(TOLERATED_BY_HOST_NETWORK_DAEMONS);
    let keys = TOLERATED_BY_DAEMONS.into_iter().chain(on_host);
    spec.tolerations.extend(keys.map(|key| Toleration::of(key, "NoSchedule")));
}

fn extended_resource_tolerations(spec: &PodSpec) -> Vec<Toleration> {
    let requests = spec.requests();
    let extended = requests.iter().filter(|(resource, _)| resource.is_extended());
    extended.map(|(resource, _)| Toleration::of(resource.name(), "NoSchedule")).collect()
}
