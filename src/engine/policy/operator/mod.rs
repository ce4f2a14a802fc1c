//! `OperatorPolicy`: which pods an operator makes of one of its resources, as data.
//!
//! This module holds the policy and its checks. [`crate::engine::mapping`] applies it to a resource.

mod check;
mod expression;
mod schema;

use std::collections::BTreeSet;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::expression::{Alternative, Piece, Template, pieces};
use super::actors::Actors;
use super::matching::Match;
use super::mode::Mode;
use super::status::PolicyStatus;
use crate::objects::condition::Condition;
use crate::objects::field_path::FieldPath;
use crate::objects::meta::{ObjectRef, group_of};

/// The first key of a path into the current item of a `forEach`.
pub const ITEM: &str = "item";
/// The same for the related object.
pub const RELATED: &str = "related";
/// The same for the pod template, as far as it has been built.
pub const POD: &str = "pod";

/// The fields that a policy reads, and how.
pub type Reads = BTreeSet<(FieldPath, Read)>;

/// Of several reads of one field, the first here needs the most of it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Read {
    /// For this place in the policy, whose last keys are those of a pod's field.
    Into(FieldPath),
    Value,
    /// For a place in a pod that can hold a secret, such as an env value.
    Payload,
    /// Only whether it is set.
    Presence,
}

/// Describes the pods that an operator makes of a custom resource, so that fit can judge the
/// resource itself.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "plimsoll.dev",
    version = "v1alpha1",
    kind = "OperatorPolicy",
    status = "PolicyStatus"
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OperatorPolicySpec {
    /// enforce denies, warn tells the client what enforce would do, audit only records it. The
    /// FitPolicy that matches the resource can only lower it.
    #[serde(default)]
    pub mode: Mode,
    /// Narrows the policy to some resources of the kind.
    #[serde(default)]
    pub r#match: Match,
    /// The kind to judge.
    pub resource: Resource,
    /// A second object of the same namespace, which paths reach as related.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub related: Option<Related>,
    /// Whose writes are never judged: the operator itself, above all.
    #[serde(default)]
    pub exempt: Actors,
    /// The field that the scale subresource writes, if the kind has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<FieldPath>,
    /// While any of these holds, the operator makes no pods.
    #[serde(default)]
    pub paused_if: Vec<Condition>,
    /// Settings with which the pods may differ from podSets. They turn a denial into a warning.
    #[serde(default)]
    pub uncertain: Vec<Uncertainty>,
    /// The groups of identical pods.
    pub pod_sets: Vec<PodSetMapping>,
}

/// A custom kind.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Resource {
    /// Its apiVersion. Other versions of the same group match too.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its plural, as in the name of its CRD.
    pub plural: String,
    /// Other names that plimsoll explain takes.
    #[serde(default)]
    pub short_names: Vec<String>,
}

/// An object that a resource refers to.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Related {
    /// Its apiVersion. Other versions of the same group match too.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its plural, as in the name of its CRD.
    pub plural: String,
    /// Its name.
    pub name: Template,
}

/// A setting whose effect on the pods is not described.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Uncertainty {
    /// It applies only if all of these hold.
    #[serde(default)]
    pub r#if: Vec<Condition>,
    /// It does not apply if any of these holds.
    #[serde(default)]
    pub unless: Vec<Condition>,
    /// What the warning says.
    pub because: String,
}

/// How to arrive at one group of identical pods, or at one for each item of a list.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PodSetMapping {
    /// A list. There is one set for each of its items, which paths reach as item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub for_each: Option<FieldPath>,
    /// The set exists only if all of these hold.
    #[serde(default)]
    pub r#if: Vec<Condition>,
    /// The set does not exist if any of these holds.
    #[serde(default)]
    pub unless: Vec<Condition>,
    /// What the names of its pods start with: that of its StatefulSet, if it has one.
    pub name: Template,
    /// The number of pods.
    pub replicas: Template,
    /// Multiplies replicas.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shards: Option<Template>,
    /// The first number, if pods and claims are numbered as a StatefulSet's are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_ordinal: Option<Template>,
    /// A label selector for all pods of the set, and for no others. Its matchLabels are added to
    /// the template.
    pub selector: Template,
    /// The label whose value is new with each revision of the pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision_label: Option<String>,
    /// That label's value for the present template, or a name that ends in it, if the resource's
    /// status has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latest_revision: Option<Template>,
    /// Whether the operator can lower the number of pods. It defaults to true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub can_shrink: Option<bool>,
    /// The pod template, in layers that are laid on each other in order.
    pub template: Vec<Layer>,
    /// Containers that the operator sizes by itself. They count as nothing.
    #[serde(default)]
    pub ignored_containers: Vec<String>,
    /// The claims that each pod gets.
    #[serde(default)]
    pub claims: Vec<ClaimMapping>,
    /// How pods are replaced. The first that applies is taken, and otherwise DeleteFirst.
    #[serde(default)]
    pub rollout: Vec<RolloutMapping>,
}

/// Part of a pod template. It has one of merge and append.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Layer {
    /// It applies only if all of these hold.
    #[serde(default)]
    pub r#if: Vec<Condition>,
    /// It does not apply if any of these holds.
    #[serde(default)]
    pub unless: Vec<Condition>,
    /// Mappings are merged, containers and volumes by name. Other lists replace what was there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merge: Option<Template>,
    /// The same, but lists are added to. Required node affinity must hold beside what was there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub append: Option<Template>,
}

/// A claim for each pod, or one for each item of a list.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ClaimMapping {
    /// A list. There is one claim for each of its items, which paths reach as item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub for_each: Option<FieldPath>,
    /// The claim exists only if all of these hold.
    #[serde(default)]
    pub r#if: Vec<Condition>,
    /// The claim does not exist if any of these holds.
    #[serde(default)]
    pub unless: Vec<Condition>,
    /// A PersistentVolumeClaim. Without a size it counts as none.
    pub claim: Template,
}

/// One way to replace pods.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RolloutMapping {
    /// It applies only if all of these hold.
    #[serde(default)]
    pub r#if: Vec<Condition>,
    /// It does not apply if any of these holds.
    #[serde(default)]
    pub unless: Vec<Condition>,
    /// DeleteFirst removes an old pod before it makes a new one. Surge is a Deployment's rolling
    /// update. BlueGreen runs all new pods beside all old ones. OnDelete replaces none.
    pub r#type: RolloutType,
    /// For Surge. It defaults to 25%.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_surge: Option<Template>,
    /// For Surge. It defaults to 25%.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_unavailable: Option<Template>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum RolloutType {
    DeleteFirst,
    Surge,
    BlueGreen,
    OnDelete,
}

impl Resource {
    /// By any spelling that kubectl takes: `es`, `Elasticsearch`, `clusters.postgresql.cnpg.io`.
    pub fn is_spelled(&self, spelling: &str) -> bool {
        let (word, qualifier) = spelling.split_once('.').unwrap_or((spelling, ""));
        let mut names = [&self.kind, &self.plural].into_iter().chain(&self.short_names);
        names.any(|name| name.eq_ignore_ascii_case(word))
            && (qualifier.is_empty() || qualifier.ends_with(group_of(&self.api_version)))
    }

    pub fn is_kind_of(&self, object: &ObjectRef) -> bool {
        self.kind == object.kind && group_of(&self.api_version) == object.group()
    }

    /// Every object of the kind.
    pub fn objects(&self) -> ObjectRef {
        ObjectRef::new(&self.api_version, &self.kind, "", "")
    }
}

impl Related {
    /// Every object of the kind.
    pub fn objects(&self) -> ObjectRef {
        ObjectRef::new(&self.api_version, &self.kind, "", "")
    }
}

impl OperatorPolicySpec {
    /// The kinds that must be in the index: the resource's, and that of the related object.
    pub fn kinds(&self) -> impl Iterator<Item = ObjectRef> {
        [self.resource.objects()].into_iter().chain(self.related.as_ref().map(Related::objects))
    }

    /// What it reads in objects of one of its kinds.
    pub fn reads_of(&self, kind: &ObjectRef) -> Reads {
        let is_resource = self.resource.is_kind_of(kind);
        let is_related = self.related.as_ref().is_some_and(|one| one.objects().covers(kind));
        let all = self.check_paths().unwrap_or_default().into_iter();
        let own = all.filter_map(|(path, read)| match path.after(RELATED) {
            Some(rest) => is_related.then_some((rest, read)),
            None => is_resource.then_some((path, read)),
        });
        own.collect()
    }
}
