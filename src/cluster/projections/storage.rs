//! PersistentVolumes and StorageClasses.

use serde::Deserialize;

use crate::objects::labels::Labels;
use crate::objects::meta::{Meta, Parts};
use crate::objects::quantity::Quantity;
use crate::objects::resources::ResourceList;
use crate::objects::selector::{NodeSelector, NodeTerm, Operator, Requirement};
use crate::objects::volume::{Access, BETA_CLASS};

const DEFAULT_CLASS_ANNOTATIONS: [&str; 2] = [
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
];

#[derive(Debug, Deserialize)]
#[serde(from = "Parts<VolumeSpec, Phase>")]
pub struct PersistentVolume {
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

impl From<Parts<VolumeSpec, Phase>> for PersistentVolume {
    fn from(Parts { metadata, spec, status }: Parts<VolumeSpec, Phase>) -> Self {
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

impl From<Topology> for NodeTerm {
    fn from(topology: Topology) -> Self {
        let requirements = topology.match_label_expressions.into_iter().map(|label| Requirement {
            key: label.key,
            operator: Operator::In,
            values: label.values,
        });
        Self { match_expressions: requirements.collect(), match_fields: Vec::new() }
    }
}

impl From<StorageClassObject> for StorageClass {
    fn from(class: StorageClassObject) -> Self {
        let annotations = &class.metadata.annotations;
        let terms: Vec<_> = class.allowed_topologies.into_iter().map(NodeTerm::from).collect();
        Self {
            is_default: DEFAULT_CLASS_ANNOTATIONS
                .iter()
                .any(|key| annotations.get(key) == Some("true")),
            provisions: class.provisioner != "kubernetes.io/no-provisioner",
            topologies: (!terms.is_empty()).then_some(NodeSelector { node_selector_terms: terms }),
        }
    }
}
