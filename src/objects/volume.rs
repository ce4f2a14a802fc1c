//! Volumes in a pod, and the claims behind them.

use internment::ArcIntern;
use serde::Deserialize;

use super::meta::{Parts, Unread};
use super::moment::Moment;
use super::quantity::Quantity;
use super::resources::Resources;
use super::selector::Selector;

pub const BETA_CLASS: &str = "volume.beta.kubernetes.io/storage-class";
const PROVISIONERS: [&str; 2] =
    ["volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner"];

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    pub name: Box<str>,
    pub empty_dir: Option<Unread>,
    pub host_path: Option<Box<HostPath>>,
    pub persistent_volume_claim: Option<Box<ClaimSource>>,
    pub ephemeral: Option<Box<Ephemeral>>,
    /// Storage that is named in the pod, with no claim.
    #[serde(rename = "nfs", alias = "iscsi", alias = "fc", alias = "cephfs", alias = "rbd")]
    #[serde(alias = "glusterfs", alias = "flexVolume", alias = "gitRepo", alias = "cinder")]
    #[serde(alias = "awsElasticBlockStore", alias = "gcePersistentDisk", alias = "azureDisk")]
    #[serde(alias = "azureFile", alias = "vsphereVolume", alias = "portworxVolume")]
    #[serde(alias = "flocker", alias = "quobyte", alias = "photonPersistentDisk")]
    #[serde(alias = "scaleIO", alias = "storageos")]
    pub inline_storage: Option<Unread>,
}

impl Volume {
    pub fn has_claim(&self) -> bool {
        self.persistent_volume_claim.is_some() || self.ephemeral.is_some()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct HostPath {
    pub path: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimSource {
    pub claim_name: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ephemeral {
    pub volume_claim_template: Claim,
}

/// A PersistentVolumeClaim, or a template for one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Parts<ClaimSpec>")]
pub struct Claim {
    pub name: Box<str>,
    /// `None` takes the default class; an empty name asks for no class.
    pub class: Option<ArcIntern<String>>,
    pub size: Quantity,
    pub access: Access,
    pub selector: Option<Box<Selector>>,
    /// The volume that it is bound to.
    pub volume: Option<Box<str>>,
    pub deleting: bool,
    pub attributes_class: Option<ArcIntern<String>>,
    pub created: Moment,
    /// A provisioner has been asked for its volume, whether or not it has made one yet.
    pub is_provisioned: bool,
}

/// How a volume can be used, or how a claim wants to use it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Access {
    modes: u8,
    block: bool,
}

/// Each has the bit of its position.
const MODES: [&str; 4] = ["ReadWriteOncePod", "ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany"];
const READ_WRITE_ONCE_POD: u8 = 1;
const READ_WRITE_ONCE: u8 = 2;

impl Access {
    pub fn new(modes: &[String], volume_mode: &str) -> Self {
        let positions =
            modes.iter().filter_map(|mode| MODES.iter().position(|known| known == mode));
        let modes = positions.fold(0, |bits, position| bits | (1 << position));
        Self { modes, block: volume_mode == "Block" }
    }

    /// Whether a volume offers every mode that a claim asks for.
    pub fn serves(self, claim: Self) -> bool {
        self.block == claim.block && self.modes & claim.modes == claim.modes
    }

    pub fn is_single_pod(self) -> bool {
        self.modes & READ_WRITE_ONCE_POD != 0
    }

    /// Whether `ReadWriteOnce` is its only mode.
    pub fn is_single_node(self) -> bool {
        self.modes == READ_WRITE_ONCE
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSpec {
    storage_class_name: Option<String>,
    resources: Resources,
    access_modes: Vec<String>,
    volume_mode: String,
    selector: Option<Box<Selector>>,
    volume_name: Option<Box<str>>,
    volume_attributes_class_name: String,
}

impl From<Parts<ClaimSpec>> for Claim {
    fn from(Parts { metadata, spec, .. }: Parts<ClaimSpec>) -> Self {
        Self {
            is_provisioned: PROVISIONERS.iter().any(|key| metadata.annotations.get(key).is_some()),
            created: metadata.creation_timestamp,
            attributes_class: Some(spec.volume_attributes_class_name)
                .filter(|name| !name.is_empty())
                .map(ArcIntern::new),
            class: metadata
                .annotations
                .get(BETA_CLASS)
                .map(Into::into)
                .or(spec.storage_class_name)
                .map(ArcIntern::new),
            name: metadata.name.into(),
            size: spec.resources.requests.get(&"storage".into()).unwrap_or_default(),
            access: Access::new(&spec.access_modes, &spec.volume_mode),
            selector: spec.selector,
            volume: spec.volume_name.filter(|name| !name.is_empty()),
            deleting: metadata.deletion_timestamp.is_some(),
        }
    }
}
