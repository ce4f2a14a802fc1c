//! What the index keeps of each kind: the few fields that a review reads.

mod autoscaler_status;
mod budget;
mod classes;
mod csi;
mod hpa;
mod limit_range;
mod namespace;
mod node;
mod node_pool;
mod pod;
mod provisioners;
mod quota;
mod rescheduling;
mod revision;
mod scheduling_fields;
mod storage;
mod wait;

pub use self::autoscaler_status::{AutoscalerStatus, GroupStatus};
pub use self::budget::{Budget, Threshold};
pub use self::classes::{DeviceClass, PriorityClass, RuntimeClass};
pub use self::csi::{CsiDriver, CsiNode, StorageCapacity};
pub use self::hpa::Hpa;
pub use self::limit_range::{LimitRange, LimitRangeItem};
pub use self::namespace::{NAMESPACE_NAME, Namespace, PodDefaults};
pub use self::node::{CORDON, Node};
pub use self::node_pool::{NodePool, NodeTemplate};
pub use self::pod::{Asked, Health, Life, Pod, RefusedPod, Shape};
pub use self::provisioners::provisioner_of;
pub use self::quota::Quota;
pub use self::rescheduling::{DO_NOT_DISRUPT, LocalData, PodClaim, Rescheduling, Unmodelled};
pub use self::revision::{Fingerprint, Revision};
pub use self::scheduling_fields::{PodField, SchedulingFields};
pub use self::storage::{PersistentVolume, StorageClass, VolumeSource};
pub use self::wait::{ContainerStatus, PATIENCE, Step, Wait};
