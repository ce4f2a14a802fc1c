//! PriorityClasses, RuntimeClasses and DeviceClasses.

use serde::Deserialize;

use crate::objects::labels::Labels;
use crate::objects::resources::{Resource, ResourceList};
use crate::objects::taint::Toleration;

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

/// Every class also serves the resource of this prefix and its own name.
const IMPLICIT_RESOURCE_PREFIX: &str = "deviceclass.resource.kubernetes.io/";

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct DeviceClass {
    spec: DeviceClassSpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DeviceClassSpec {
    extended_resource_name: Box<str>,
}

impl DeviceClass {
    /// Whether a request for `resource` is met with its devices, which no node's allocatable shows.
    pub fn serves(&self, own_name: &str, resource: &Resource) -> bool {
        *self.spec.extended_resource_name == *resource.name()
            || resource.name().strip_prefix(IMPLICIT_RESOURCE_PREFIX) == Some(own_name)
    }
}
