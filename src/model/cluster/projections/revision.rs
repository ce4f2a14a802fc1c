//! The earlier and present templates of a workload: a Deployment's ReplicaSets, and the
//! ControllerRevisions of a StatefulSet or a DaemonSet.

use std::hash::{BuildHasher, Hash, Hasher};

use serde::Deserialize;
use serde_json::Value;

use super::pod::Asked;
use super::scheduling_fields::SchedulingFields;
use crate::objects::Json;
use crate::objects::labels::Labels;
use crate::objects::meta::{Condition, Meta, Owner};
use crate::objects::workload::{TEMPLATE_HASH, Template};

#[derive(Debug, Deserialize)]
#[serde(from = "RevisionObject")]
pub struct Revision {
    pub controller: Option<Owner>,
    pub labels: Labels,
    /// `None` for a ControllerRevision that holds something other than a pod template.
    pub fingerprint: Option<Fingerprint>,
    /// The template's annotations that are Plimsoll's own.
    pub records: Labels,
    pub asked: Asked,
    pub fields: SchedulingFields,
    /// How many pods a ReplicaSet wants.
    pub replicas: i64,
    /// Why it cannot create them.
    pub complaint: Option<Box<str>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RevisionObject {
    metadata: Meta,
    /// Of a ReplicaSet.
    spec: Value,
    status: ReplicaSetStatus,
    /// Of a ControllerRevision.
    data: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ReplicaSetStatus {
    conditions: Vec<Condition>,
}

impl From<RevisionObject> for Revision {
    fn from(RevisionObject { metadata, spec, status, data }: RevisionObject) -> Self {
        let template = spec.get("template").or(data.pointer("/spec/template"));
        let mut typed: Template =
            template.and_then(|tree| Json::Tree(tree).read().ok()).unwrap_or_default();
        typed.spec.cut_if_too_large();
        let is_deleted = metadata.deletion_timestamp.is_some();
        Self {
            replicas: if is_deleted { 0 } else { spec["replicas"].as_i64().unwrap_or(1) },
            complaint: Condition::complaint(&status.conditions),
            controller: metadata.controller().cloned(),
            labels: metadata.labels,
            fingerprint: template.map(Fingerprint::of),
            records: typed.annotations().filtered(|key| key.starts_with("plimsoll.dev/")),
            fields: SchedulingFields::of(&typed),
            asked: Asked::by(typed.spec),
        }
    }
}

/// The same for two templates that a controller takes for one revision.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Fingerprint(u64);

/// What a controller adds to the copy of the template in a revision.
const NOT_COMPARED: [&str; 2] = [TEMPLATE_HASH, "$patch"];

impl Fingerprint {
    pub fn of(template: &Value) -> Self {
        let mut hasher = foldhash::quality::FixedState::default().build_hasher();
        hash(template, &mut hasher);
        Self(hasher.finish())
    }
}

/// The order of a mapping's keys does not count, and neither does a null.
fn hash(value: &Value, hasher: &mut impl Hasher) {
    match value {
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields
                .iter()
                .filter(|(key, value)| !value.is_null() && !NOT_COMPARED.contains(&key.as_str()))
                .collect();
            fields.sort_unstable_by_key(|(key, _)| *key);
            fields.len().hash(hasher);
            for (key, value) in fields {
                key.hash(hasher);
                hash(value, hasher);
            }
        }
        Value::Array(items) => {
            items.len().hash(hasher);
            items.iter().for_each(|item| hash(item, hasher));
        }
        scalar => scalar.hash(hasher),
    }
}
