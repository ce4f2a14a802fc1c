//! HorizontalPodAutoscalers. These fields are the same in every version.

use serde::Deserialize;

use crate::objects::meta::{ObjectRef, Parts};
use crate::objects::tags::Tags;
use crate::objects::workload::Workload;

#[derive(Debug, Deserialize)]
#[serde(from = "Parts<HpaSpec>")]
pub struct Hpa {
    target: Target,
    pub min_replicas: i64,
    pub max_replicas: i64,
    pub tags: Tags,
}

impl Hpa {
    pub fn target_in(&self, namespace: &str) -> ObjectRef {
        let Target { api_version, kind, name } = &self.target;
        ObjectRef::new(api_version, kind, namespace, name)
    }

    pub fn target_name(&self) -> &str {
        &self.target.name
    }

    /// `workload` is in the HPA's namespace.
    pub fn scales(&self, workload: &Workload) -> bool {
        self.target.name == workload.meta.name && self.target_in("").covers(&workload.reference())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HpaSpec {
    scale_target_ref: Target,
    min_replicas: Option<i32>,
    max_replicas: i32,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Target {
    api_version: String,
    kind: String,
    name: String,
}

impl From<Parts<HpaSpec>> for Hpa {
    fn from(Parts { metadata, spec, .. }: Parts<HpaSpec>) -> Self {
        Self {
            tags: Tags { accept: metadata.accept(), labels: metadata.labels },
            target: spec.scale_target_ref,
            min_replicas: spec.min_replicas.unwrap_or(1).into(),
            max_replicas: spec.max_replicas.into(),
        }
    }
}
