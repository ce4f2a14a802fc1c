//! PriorityClasses and RuntimeClasses.

use serde::Deserialize;

use crate::objects::labels::Labels;
use crate::objects::resources::ResourceList;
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
