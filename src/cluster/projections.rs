//! What the index keeps of the smaller kinds.

use serde::Deserialize;

use crate::objects::labels::Labels;
use crate::objects::meta::{Meta, is_relevant_annotation};
use crate::objects::pod::Toleration;
use crate::objects::quantity::Quantity;
use crate::objects::resources::ResourceList;
use crate::objects::selector::{NodeSelector, Operator, Requirement};
use crate::objects::volume::{Access, BETA_CLASS};
use crate::objects::workload::IntOrString;

pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object<Spec, Status = crate::objects::meta::Unread> {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Namespace {
    metadata: Meta,
}

impl Namespace {
    pub(super) fn labels(&self) -> Labels {
        self.metadata.labels.with(NAMESPACE_NAME, &self.metadata.name)
    }
}

#[derive(Debug, Deserialize)]
#[serde(from = "Object<ServiceSpec>")]
pub struct Service {
    pub selector: Labels,
    pub annotations: Labels,
    pub ports: Box<[ServicePort]>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ServiceSpec {
    selector: Labels,
    ports: Vec<ServicePort>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServicePort {
    pub name: Box<str>,
    pub port: i32,
    pub target_port: Option<IntOrString>,
}

impl From<Object<ServiceSpec>> for Service {
    fn from(Object { metadata, spec, .. }: Object<ServiceSpec>) -> Self {
        Self {
            selector: spec.selector,
            annotations: metadata.annotations.filtered(is_relevant_annotation),
            ports: spec.ports.into(),
        }
    }
}

/// A PersistentVolume.
#[derive(Debug, Deserialize)]
#[serde(from = "Object<VolumeSpec, Phase>")]
pub struct Volume {
    pub class: Box<str>,
    pub size: Quantity,
    pub access: Access,
    pub labels: Labels,
    pub affinity: Option<NodeSelector>,
    /// The namespace and name of the claim that it is bound to or reserved for.
    pub claim: Option<(Box<str>, Box<str>)>,
    /// It is neither released, failed nor being deleted.
    pub usable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeSpec {
    storage_class_name: Box<str>,
    capacity: ResourceList,
    access_modes: Vec<String>,
    volume_mode: String,
    node_affinity: VolumeAffinity,
    claim_ref: Option<Meta>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct VolumeAffinity {
    required: Option<NodeSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Phase {
    phase: String,
}

impl From<Object<VolumeSpec, Phase>> for Volume {
    fn from(Object { metadata, spec, status }: Object<VolumeSpec, Phase>) -> Self {
        Self {
            class: metadata.annotations.get(BETA_CLASS).map_or(spec.storage_class_name, Into::into),
            size: spec.capacity.get(&"storage".into()).unwrap_or_default(),
            access: Access::new(&spec.access_modes, &spec.volume_mode),
            affinity: spec.node_affinity.required,
            claim: spec.claim_ref.map(|claim| (claim.namespace.into(), claim.name.into())),
            usable: metadata.deletion_timestamp.is_none()
                && !matches!(status.phase.as_str(), "Released" | "Failed"),
            labels: metadata.labels,
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(from = "StorageClassObject")]
pub struct StorageClass {
    pub is_default: bool,
    pub provisions: bool,
    /// Where it can provision, if not everywhere.
    pub topologies: Option<NodeSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StorageClassObject {
    metadata: Meta,
    provisioner: String,
    allowed_topologies: Vec<Topology>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Topology {
    match_label_expressions: Vec<TopologyLabel>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TopologyLabel {
    key: String,
    values: Vec<String>,
}

impl From<StorageClassObject> for StorageClass {
    fn from(class: StorageClassObject) -> Self {
        let term = |topology: Topology| crate::objects::selector::NodeTerm {
            match_expressions: (topology.match_label_expressions.into_iter())
                .map(|TopologyLabel { key, values }| Requirement {
                    key,
                    operator: Operator::In,
                    values,
                })
                .collect(),
            match_fields: Vec::new(),
        };
        let terms: Vec<_> = class.allowed_topologies.into_iter().map(term).collect();
        let marks = [
            "storageclass.kubernetes.io/is-default-class",
            "storageclass.beta.kubernetes.io/is-default-class",
        ];
        Self {
            is_default: marks
                .iter()
                .any(|mark| class.metadata.annotations.get(mark) == Some("true")),
            provisions: class.provisioner != "kubernetes.io/no-provisioner",
            topologies: (!terms.is_empty()).then_some(NodeSelector { node_selector_terms: terms }),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PriorityClass {
    pub value: i32,
    pub global_default: bool,
    pub preemption_policy: Option<Box<str>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct RuntimeClass {
    pub overhead: Overhead,
    pub scheduling: RuntimeScheduling,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Overhead {
    pub pod_fixed: ResourceList,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RuntimeScheduling {
    pub node_selector: Labels,
    pub tolerations: Vec<Toleration>,
}

#[derive(Debug, Deserialize)]
#[serde(from = "Object<LimitRangeSpec>")]
pub struct LimitRange {
    pub limits: Vec<Limits>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LimitRangeSpec {
    limits: Vec<Limits>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Limits {
    pub r#type: String,
    pub min: ResourceList,
    pub max: ResourceList,
    pub default: ResourceList,
    pub default_request: ResourceList,
    pub max_limit_request_ratio: ResourceList,
}

impl From<Object<LimitRangeSpec>> for LimitRange {
    /// Chains the defaults as the API server does, for snapshots that have not been through one.
    fn from(Object { mut spec, .. }: Object<LimitRangeSpec>) -> Self {
        for limits in spec.limits.iter_mut().filter(|limits| limits.r#type == "Container") {
            limits.default.fill_from(&limits.max);
            limits.default_request.fill_from(&limits.default);
            limits.default_request.fill_from(&limits.min);
        }
        Self { limits: spec.limits }
    }
}

/// A ResourceQuota.
#[derive(Debug, Deserialize)]
#[serde(from = "Object<QuotaSpec, QuotaStatus>")]
pub struct Quota {
    pub hard: ResourceList,
    pub used: ResourceList,
    /// Each key is a scope's name.
    pub scopes: Vec<Requirement>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct QuotaSpec {
    hard: ResourceList,
    scopes: Vec<String>,
    scope_selector: ScopeSelector,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScopeSelector {
    match_expressions: Vec<ScopeRequirement>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ScopeRequirement {
    scope_name: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct QuotaStatus {
    used: ResourceList,
}

impl From<Object<QuotaSpec, QuotaStatus>> for Quota {
    fn from(Object { spec, status, .. }: Object<QuotaSpec, QuotaStatus>) -> Self {
        let plain = spec.scopes.into_iter().map(|key| Requirement {
            key,
            operator: Operator::Exists,
            values: Vec::new(),
        });
        let selected = (spec.scope_selector.match_expressions.into_iter()).map(
            |ScopeRequirement { scope_name, operator, values }| Requirement {
                key: scope_name,
                operator,
                values,
            },
        );
        Self { hard: spec.hard, used: status.used, scopes: plain.chain(selected).collect() }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct NodePool {
    spec: NodePoolSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodePoolSpec {
    replicas: Option<i64>,
}

impl NodePool {
    /// A pool with `replicas` keeps a fixed number of nodes.
    pub(super) fn is_elastic(&self) -> bool {
        self.spec.replicas.is_none()
    }
}
