//! What every object has: a type, a name, labels, annotations and an owner.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::field_path::FieldPath;
use super::json::read;
use super::labels::Labels;
use super::moment::Moment;
use super::security::UNCONFINED;

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// Accepts some of an object's warnings.
pub const ACCEPT: &str = "plimsoll.dev/accept";
/// What stands in for a value that is not kept.
pub const HIDDEN: &str = "(hidden)";
/// The field manager of a plain `kubectl apply`.
pub const CLIENT_SIDE_APPLY: &str = "kubectl-client-side-apply";
/// The field manager of Plimsoll's own writes.
pub const FIELD_MANAGER: &str = "plimsoll";

/// On a namespace, for the PodTolerationRestriction plugin.
pub const DEFAULT_TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/defaultTolerations";
/// On a namespace, for the PodNodeSelector plugin.
pub const NODE_SELECTOR: &str = "scheduler.alpha.kubernetes.io/node-selector";
/// OpenShift reads this one if the other is absent.
pub const OPENSHIFT_NODE_SELECTOR: &str = "openshift.io/node-selector";
pub const POD_DEFAULT_ANNOTATIONS: [&str; 3] =
    [DEFAULT_TOLERATIONS, NODE_SELECTOR, OPENSHIFT_NODE_SELECTOR];

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub generate_name: Option<Box<str>>,
    pub namespace: String,
    pub uid: Option<Box<str>>,
    pub generation: i64,
    pub labels: Labels,
    pub annotations: Labels,
    pub owner_references: Vec<Owner>,
    pub creation_timestamp: Moment,
    pub deletion_timestamp: Option<Box<str>>,
}

/// An object's three usual parts, for reading.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Parts<Spec, Status = Unread> {
    pub metadata: Meta,
    pub spec: Spec,
    pub status: Status,
}

/// A mapping of which nothing is read.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
pub struct Unread {}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: Option<String>,
}

impl Condition {
    pub fn find<'a>(all: &'a [Self], kind: &str, status: &str) -> Option<&'a Self> {
        all.iter().find(|one| one.r#type == kind && one.status == status)
    }

    /// Of these, the message of one that says why a controller makes no progress.
    pub fn complaint(all: &[Self]) -> Option<Box<str>> {
        let found = Self::find(all, "ReplicaFailure", "True")
            .or_else(|| Self::find(all, "Progressing", "False"))?;
        Some(found.message.as_str().into())
    }
}

/// An owner reference.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "OwnerReference")]
pub struct Owner {
    /// As `apps/ReplicaSet`, in one allocation because the index holds many. Where a hand-written
    /// snapshot gives no `apiVersion`, it is the kind alone.
    group_and_kind: Box<str>,
    pub name: Box<str>,
    controller: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OwnerReference {
    api_version: String,
    kind: String,
    name: Box<str>,
    controller: bool,
}

impl From<OwnerReference> for Owner {
    fn from(OwnerReference { api_version, kind, name, controller }: OwnerReference) -> Self {
        let group_and_kind =
            if api_version.is_empty() { kind } else { [group_of(&api_version), &kind].join("/") };
        Self { group_and_kind: group_and_kind.into(), name, controller }
    }
}

impl Owner {
    pub fn kind(&self) -> &str {
        self.group_and_kind.rsplit('/').next().unwrap_or_default()
    }

    pub fn group(&self) -> &str {
        group_of(&self.group_and_kind)
    }

    /// The group matters: OpenKruise has a StatefulSet of its own, and Volcano a Job.
    pub fn is_a(&self, group: &str, kind: &str) -> bool {
        match self.group_and_kind.split_once('/') {
            Some(own) => own == (group, kind),
            None => *self.group_and_kind == *kind,
        }
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.kind(), self.name)
    }
}

impl Meta {
    /// An object with `generateName` has no name until it is stored.
    pub fn name_or_prefix(&self) -> &str {
        if self.name.is_empty() {
            self.generate_name.as_deref().unwrap_or_default()
        } else {
            &self.name
        }
    }

    pub fn accept(&self) -> Option<Box<str>> {
        self.annotations.get(ACCEPT).map(Into::into)
    }

    pub fn controller(&self) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.controller)
    }
}

/// Whether a label or an annotation turns a sidecar on or off, as `linkerd.io/inject` does.
pub fn is_sidecar_switch(key: &str) -> bool {
    const OTHERS: [&str; 2] = ["dapr.io/enabled", "gke-gcsfuse/volumes"];
    key.ends_with("inject") || key.ends_with("injection") || OTHERS.contains(&key)
}

/// Whether an annotation is Plimsoll's own, switches a sidecar, or could be a scrape annotation
/// under some prefix.
pub fn is_relevant_annotation(key: &str) -> bool {
    const SCRAPE_WORDS: [&str; 6] = ["scrape", "slow", "scheme", "path", "port", "probe"];
    let mut words = key.split(|c: char| !c.is_ascii_alphanumeric());
    key.starts_with("plimsoll.dev/")
        || is_sidecar_switch(key)
        || words.clone().next_back().is_some_and(|word| SCRAPE_WORDS.contains(&word))
        || words.any(|word| word == "param")
}

/// What the index keeps of a pod's or a Service's annotations. A scrape job can read any of them, but
/// many values are long or differ from pod to pod, so of those only the key stays.
pub fn kept_annotations(all: &Labels) -> Labels {
    let each = all.iter().filter(|(key, _)| *key != LAST_APPLIED).map(|(key, value)| {
        let is_kept =
            is_relevant_annotation(key) || matches!(value, "" | "true" | "false" | UNCONFINED);
        (key, if is_kept { value } else { HIDDEN })
    });
    each.collect()
}

/// The short annotations, and of the last applied manifest only its replicas.
pub fn possible_marks(annotations: &Labels) -> Labels {
    #[derive(Default, Serialize, Deserialize)]
    #[serde(default)]
    struct Manifest {
        spec: Scaled,
    }
    #[derive(Default, Serialize, Deserialize)]
    struct Scaled {
        replicas: Option<i32>,
    }
    let each = annotations.iter().filter_map(|(key, value)| match key {
        LAST_APPLIED => {
            let manifest: Manifest = serde_json::from_str(value).ok()?;
            Some((key, serde_json::to_string(&manifest).ok()?))
        }
        "deployment.kubernetes.io/revision" => None,
        _ => (value.len() <= 200).then(|| (key, value.into())),
    });
    each.collect()
}

/// Names one object, or with no name every object of a kind.
#[derive(
    Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ObjectRef {
    /// The object's apiVersion. Other versions of the same group match too.
    pub api_version: String,
    /// The object's kind.
    pub kind: String,
    /// The object's namespace. Leave it out for a cluster-scoped kind.
    #[serde(default)]
    pub namespace: String,
    /// The object's name.
    #[serde(default)]
    pub name: String,
}

impl ObjectRef {
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    /// Another object of the same kind.
    #[must_use]
    pub fn at(&self, namespace: &str, name: &str) -> Self {
        Self::new(&self.api_version, &self.kind, namespace, name)
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    /// As in `StatefulSet.apps.kruise.io`.
    pub fn qualified_kind(&self) -> String {
        format!("{}.{}", self.kind, self.group())
    }

    /// Whether `other` is this object, or one of those that an empty name or namespace stands for.
    pub fn covers(&self, other: &Self) -> bool {
        self.kind == other.kind
            && self.group() == other.group()
            && (self.namespace.is_empty() || self.namespace == other.namespace)
            && (self.name.is_empty() || self.name == other.name)
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.namespace.as_str(), self.name.as_str()) {
            (_, "") => f.write_str(&self.kind),
            ("", name) => write!(f, "{} {name}", self.kind),
            (namespace, name) => write!(f, "{} {namespace}/{name}", self.kind),
        }
    }
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Whether a CRD serves it, as far as its name tells.
pub fn is_custom_group(group: &str) -> bool {
    group.contains('.') && !group.ends_with(".k8s.io")
}

/// Just enough of any object to say which it is.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Header {
    pub api_version: String,
    pub kind: String,
    pub metadata: Identity,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Identity {
    pub name: String,
    pub namespace: String,
    pub resource_version: String,
}

impl Identity {
    /// Empty for an object that has none.
    pub fn of(object: &serde_json::value::RawValue) -> Self {
        read::<Header>(object).unwrap_or_default().metadata
    }
}

impl From<Header> for ObjectRef {
    fn from(Header { api_version, kind, metadata }: Header) -> Self {
        Self { api_version, kind, namespace: metadata.namespace, name: metadata.name }
    }
}

/// The manifest that `kubectl apply` last sent for this object.
pub fn last_applied(object: &serde_json::Value) -> Option<serde_json::Value> {
    serde_json::from_str(object["metadata"]["annotations"][LAST_APPLIED].as_str()?).ok()
}

pub fn set_last_applied(object: &mut serde_json::Value, manifest: &serde_json::Value) {
    let annotation = FieldPath::of_keys(["metadata", "annotations", LAST_APPLIED]);
    annotation.set(object, manifest.to_string().into());
}

pub fn managed_fields(object: &serde_json::Value) -> &[serde_json::Value] {
    object["metadata"]["managedFields"].as_array().map_or(&[], Vec::as_slice)
}

/// The field managers that own the field at `keys`.
pub fn managers_of<'a>(object: &'a serde_json::Value, keys: &[&str]) -> Vec<&'a str> {
    managed_fields(object)
        .iter()
        .filter(|entry| {
            keys.iter()
                .try_fold(&entry["fieldsV1"], |fields, key| fields.get(format!("f:{key}")))
                .is_some()
        })
        .filter_map(|entry| entry["manager"].as_str())
        .collect()
}

/// Each manager that has used server-side apply, with the `fieldsV1` of its manifest.
pub fn applied_fields(
    object: &serde_json::Value,
) -> impl Iterator<Item = (&str, &serde_json::Value)> {
    managed_fields(object)
        .iter()
        .filter(|entry| entry["operation"] == "Apply")
        .filter_map(|entry| Some((entry["manager"].as_str()?, &entry["fieldsV1"])))
}
