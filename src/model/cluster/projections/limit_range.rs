//! LimitRanges.

use serde::Deserialize;

use crate::objects::meta::Parts;
use crate::objects::resources::ResourceList;

#[derive(Debug, Deserialize)]
#[serde(from = "Parts<LimitRangeSpec>")]
pub struct LimitRange {
    pub limits: Vec<LimitRangeItem>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LimitRangeSpec {
    limits: Vec<LimitRangeItem>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LimitRangeItem {
    pub r#type: String,
    pub min: ResourceList,
    pub max: ResourceList,
    pub default: ResourceList,
    pub default_request: ResourceList,
    pub max_limit_request_ratio: ResourceList,
}

impl From<Parts<LimitRangeSpec>> for LimitRange {
    /// Chains the defaults as the API server does, for snapshots that have not been through one.
    fn from(Parts { mut spec, .. }: Parts<LimitRangeSpec>) -> Self {
        for limits in spec.limits.iter_mut().filter(|limits| limits.r#type == "Container") {
            limits.default.fill_from(&limits.max);
            limits.default_request.fill_from(&limits.default);
            limits.default_request.fill_from(&limits.min);
        }
        Self { limits: spec.limits }
    }
}
