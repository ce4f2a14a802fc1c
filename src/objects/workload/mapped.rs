//! What is known of a custom resource's pods besides what a built-in workload would say.

use serde_json::Value;

use crate::objects::field_path::FieldPath;
use crate::objects::pod::PodSpec;

/// The kind of a workload that is a custom resource.
#[derive(Debug, Clone)]
pub struct CustomKind {
    pub api_version: String,
    pub name: String,
    /// The operator policy that it was mapped by.
    pub policy: String,
}

/// A pod set that was mapped from a custom resource. Its template is a lower bound: the operator
/// may add labels and containers.
#[derive(Debug, Clone)]
pub struct Mapped {
    pub fields: Fields,
    /// The set's replicas are spread evenly over this many shards, one at least.
    pub shards: i64,
    pub revision_label: Option<String>,
    /// It ends in the value of that label which the present template's pods get.
    pub latest_revision: Option<String>,
    pub can_shrink: bool,
    /// Why the real pods may differ in a way that lets them fit.
    pub doubt: Option<String>,
    /// The pod as its policy describes it, with the rules that the set's template leaves out.
    pub described: PodSpec,
    /// The rest of the template, where any change to it starts a rollout that needs more room.
    pub payload: Value,
}

/// Where the resource says it, for messages.
#[derive(Debug, Clone, Default)]
pub struct Fields {
    pub replicas: Option<FieldPath>,
    pub shards: Option<FieldPath>,
    /// Those of the first container.
    pub resources: Option<FieldPath>,
    pub tolerations: Option<FieldPath>,
    pub node_selector: Option<FieldPath>,
    pub max_unavailable: Option<FieldPath>,
}

impl Mapped {
    /// The ways to get from `now` pods to `most` or fewer: each a field and its new value.
    pub fn settings_for(&self, most: i64, now: i64) -> impl Iterator<Item = (&FieldPath, i64)> {
        let per_shard = (now / self.shards).max(1);
        let all =
            [(&self.fields.replicas, most / self.shards), (&self.fields.shards, most / per_shard)];
        let possible = all.into_iter().filter(|(_, value)| *value > 0);
        possible.filter_map(|(field, value)| Some((field.as_ref()?, value)))
    }
}
