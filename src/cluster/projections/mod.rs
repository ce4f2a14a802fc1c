//! What the index keeps of each kind: the few fields that a review reads.

mod autoscalers;
mod classes;
mod limit_range;
mod namespace;
mod node;
mod pod;
mod quota;
mod revision;
mod service;
mod storage;

pub use self::autoscalers::{NodePool, provisioner_of};
pub use self::classes::{DeviceClass, PriorityClass, RuntimeClass};
pub use self::limit_range::{LimitRange, LimitRangeItem};
pub use self::namespace::{NAMESPACE_NAME, Namespace, POD_DEFAULT_ANNOTATIONS, PodDefaults};
pub use self::node::{CORDON, Node};
pub use self::pod::{Asked, Pod, Shape};
pub use self::quota::Quota;
pub use self::revision::{Fingerprint, Revision};
pub use self::service::{Service, ServicePort};
pub use self::storage::{PersistentVolume, StorageClass};
