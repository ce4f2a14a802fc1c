//! PersistentVolumes and StorageClasses.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use internment::ArcIntern;
use serde::Deserialize;

use crate::objects::affinity::ZONE_KEYS;
use crate::objects::labels::Labels;
use crate::objects::meta::{Meta, Parts, Unread};
use crate::objects::quantity::Quantity;
use crate::objects::resources::ResourceList;
use crate::objects::selector::{NodeSelector, NodeTerm, Operator, Requirement};
use crate::objects::volume::{Access, BETA_CLASS};

const DEFAULT_CLASS_ANNOTATIONS: [&str; 2] = [
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
];

const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";
const REGION: &str = "topology.kubernetes.io/region";
const REGION_KEYS: [&str; 2] = [REGION, "failure-domain.beta.kubernetes.io/region"];

#[derive(Debug, Deserialize)]
#[serde(from = "Parts<VolumeSpec, Phase>")]
pub struct PersistentVolume {
    pub class: ArcIntern<str>,
    pub size: Quantity,
    pub access: Access,
    pub labels: Labels,
    /// The volumes of one zone or one node share a copy, which is most of what a volume would take.
    pub affinity: Option<ArcIntern<NodeSelector>>,
    /// For an in-tree volume: its affinity on the nodes where a CSI driver has taken over.
    pub migrated_affinity: Option<ArcIntern<NodeSelector>>,
    /// The namespace and name of the claim that it is bound to or reserved for.
    pub claim: Option<(Box<str>, Box<str>)>,
    /// It is neither released, failed nor being deleted.
    pub usable: bool,
    pub source: VolumeSource,
}

#[derive(Debug)]
pub enum VolumeSource {
    Csi {
        driver: ArcIntern<str>,
        /// A hash of the driver's name for it, which two PersistentVolumes can share.
        handle: u64,
    },
    /// A cloud's disk, under one of the in-tree types.
    InTreeDisk,
    /// Also a CSI volume in a snapshot that was taken without that field.
    Other,
}

impl PersistentVolume {
    /// Which nodes have the CSI driver is not known, so matching either will do.
    pub fn affinities(&self) -> impl Iterator<Item = &NodeSelector> {
        self.affinity.iter().chain(&self.migrated_affinity).map(|affinity| &**affinity)
    }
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
    aws_elastic_block_store: Option<Unread>,
    gce_persistent_disk: Option<Unread>,
    cinder: Option<Unread>,
    vsphere_volume: Option<Unread>,
    azure_disk: Option<Unread>,
    csi: Option<CsiSource>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CsiSource {
    driver: String,
    volume_handle: String,
}

impl VolumeSpec {
    fn source(&self) -> VolumeSource {
        let disks = [
            &self.aws_elastic_block_store,
            &self.gce_persistent_disk,
            &self.cinder,
            &self.azure_disk,
        ];
        match &self.csi {
            Some(CsiSource { driver, volume_handle }) => VolumeSource::Csi {
                driver: driver.as_str().into(),
                handle: FixedState::default().hash_one(volume_handle),
            },
            None if disks.into_iter().any(Option::is_some) => VolumeSource::InTreeDisk,
            None => VolumeSource::Other,
        }
    }

    /// The scheduler puts the CSI driver's own zone and region keys in place of Kubernetes'.
    fn migrated_affinity(&self) -> Option<ArcIntern<NodeSelector>> {
        let drivers = [
            (&self.aws_elastic_block_store, "topology.ebs.csi.aws.com/zone", REGION),
            (&self.gce_persistent_disk, "topology.gke.io/zone", REGION),
            (&self.cinder, "topology.cinder.csi.openstack.org/zone", REGION),
            (
                &self.vsphere_volume,
                "topology.csi.vmware.com/zone",
                "topology.csi.vmware.com/region",
            ),
        ];
        let (_, zone, region) = drivers.into_iter().find(|(source, ..)| source.is_some())?;
        let mut affinity = self.node_affinity.required.clone()?;
        let terms = affinity.node_selector_terms.iter_mut();
        for requirement in terms.flat_map(|term| &mut term.match_expressions) {
            if ZONE_KEYS.contains(&requirement.key.as_str()) {
                requirement.key = zone.into();
            } else if REGION_KEYS.contains(&requirement.key.as_str()) {
                requirement.key = region.into();
            }
        }
        Some(ArcIntern::new(affinity))
    }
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
            migrated_affinity: spec.migrated_affinity(),
            source: spec.source(),
            class: metadata.annotations.get(BETA_CLASS).unwrap_or(&spec.storage_class_name).into(),
            size: spec.capacity.get(&"storage".into()).unwrap_or_default(),
            access: Access::new(&spec.access_modes, &spec.volume_mode),
            affinity: spec.node_affinity.required.map(ArcIntern::new),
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
    /// `None` for a class of volumes that are made by hand.
    pub provisioner: Option<Box<str>>,
    /// It provisions once the scheduler has chosen a node.
    pub waits_for_consumer: bool,
    /// The nodes that the scheduler lets it provision for, if not all. A class that binds at once
    /// limits none: only the volume that results does.
    pub topologies: Option<NodeSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StorageClassObject {
    metadata: Meta,
    provisioner: String,
    volume_binding_mode: String,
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
        let waits_for_consumer = class.volume_binding_mode == "WaitForFirstConsumer";
        let is_limited = !terms.is_empty() && waits_for_consumer;
        Self {
            is_default: DEFAULT_CLASS_ANNOTATIONS
                .iter()
                .any(|key| annotations.get(key) == Some("true")),
            provisioner: (class.provisioner != NO_PROVISIONER).then(|| class.provisioner.into()),
            waits_for_consumer,
            topologies: is_limited.then_some(NodeSelector { node_selector_terms: terms }),
        }
    }
}
