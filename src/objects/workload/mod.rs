//! Objects that make pods.
//!
//! A [`Workload`] is an object's metadata and the [`PodSet`]s that it yields. Each built-in
//! [`WorkloadKind`] yields one, and its row says how those pods are placed, owned, labelled and
//! rolled. A custom resource yields what its operator policy says. The rules work on one set at a
//! time, through a [`PodSetRef`].

mod kind;
mod mapped;
mod pod_set;
mod rollout;
mod spec;

use std::fmt;

pub use self::kind::{REVISION_HASH, TEMPLATE_HASH, TemplateEdits, WorkloadKind};
pub use self::mapped::{CustomKind, Fields, Mapped};
pub use self::pod_set::{
    LabelValue, Ownership, POD_INDEX, POD_NAME, Placement, PodSet, Reported, Suffix, Template,
    is_per_pod_label, maker_names, names_a_queue, ordinal,
};
pub use self::rollout::{IntOrString, Progress, Rollout};
use super::json::{FieldError, Json};
use super::labels::Labels;
use super::meta::{Meta, ObjectRef, Owner, group_of, is_relevant_annotation, possible_marks};

const VELERO_LABEL: &str = "velero.io/restore-name";

#[derive(Debug, Clone)]
pub struct Workload {
    pub kind: &'static WorkloadKind,
    /// For a custom resource, which `kind` does not name.
    pub custom: Option<Box<CustomKind>>,
    pub meta: Meta,
    pub pod_sets: Box<[PodSet]>,
    /// In the index, the annotations that may name its installer, since a `Scale` has none.
    pub marks: Labels,
}

impl Workload {
    /// `namespace` is for an object that names none.
    pub fn read(
        kind: &'static WorkloadKind,
        json: Json,
        namespace: &str,
    ) -> Result<Self, FieldError> {
        let (mut meta, pod_set) = spec::read_pod_set(kind, json)?;
        if meta.namespace.is_empty() {
            meta.namespace = namespace.into();
        }
        Ok(Self {
            kind,
            custom: None,
            meta,
            pod_sets: Box::new([pod_set]),
            marks: Labels::default(),
        })
    }

    pub fn custom(kind: CustomKind, meta: Meta, pod_sets: Vec<PodSet>) -> Self {
        Self {
            kind: &kind::CUSTOM,
            custom: Some(Box::new(kind)),
            meta,
            pod_sets: pod_sets.into(),
            marks: Labels::default(),
        }
    }

    fn api_version(&self) -> &str {
        self.custom.as_ref().map_or(self.kind.api_version, |custom| &custom.api_version)
    }

    pub fn kind_name(&self) -> &str {
        self.custom.as_ref().map_or(self.kind.name, |custom| &custom.name)
    }

    pub fn reference(&self) -> ObjectRef {
        ObjectRef::new(self.api_version(), self.kind_name(), &self.meta.namespace, &self.meta.name)
    }

    pub fn pod_sets(&self) -> impl Iterator<Item = PodSetRef<'_>> {
        self.pod_sets.iter().map(|set| PodSetRef { workload: self, set })
    }

    pub fn pod_set(&self, name: &str) -> Option<PodSetRef<'_>> {
        self.pod_sets().find(|set| *set.name == *name)
    }

    /// The custom resource with only those sets whose pods may give up room, because it has rolled
    /// or shrunk them since `old`. A set that it has dropped is there with no replicas.
    #[must_use]
    pub fn yielding_since(&self, old: &Self) -> Self {
        let yielding = old.pod_sets.iter().filter_map(|before| {
            let mut set = match self.pod_set(&before.name) {
                Some(now) => now.set.clone(),
                None => PodSet { replicas: 0, ..before.clone() },
            };
            let is_rolled = set.differs_from(before) == Some(true);
            set.progress = if is_rolled { Progress::Unobserved } else { Progress::Settled };
            // Which pods go is up to the operator.
            set.first_ordinal = None;
            (is_rolled || set.replicas < before.replicas).then_some(set)
        });
        Self { pod_sets: yielding.collect(), ..self.clone() }
    }

    /// The set whose template is at the kind's `template_pointer`, if Plimsoll ever patches that.
    pub fn editable_pod_set(&self) -> Option<PodSetRef<'_>> {
        if self.kind.template_edits == TemplateEdits::Never || self.is_derived() {
            return None;
        }
        self.pod_sets().next()
    }

    /// Whether a controller made it from a template of its own, which is where it is reviewed.
    pub fn is_derived(&self) -> bool {
        self.kind.is_derived(&self.meta)
    }

    /// For a create: whether it has Velero's label, or is a pod with a label that only a controller
    /// gives. A restore drops a pod's owner, which adopts it again later.
    pub fn is_from_a_backup(&self) -> bool {
        let has = |key: &str| self.meta.labels.get(key).is_some();
        has(VELERO_LABEL) || (self.kind.is_pod() && (has(TEMPLATE_HASH) || has(REVISION_HASH)))
    }

    /// Whether it is a derived ReplicaSet that wants pods.
    pub fn is_running_revision(&self) -> bool {
        let wants_pods = |set: &PodSet| set.placement == Placement::Replicas && set.replicas > 0;
        self.is_derived() && self.pod_sets.iter().any(wants_pods)
    }

    /// Whether an owner reference of its namespace means this workload.
    pub fn is_named_by(&self, owner: &Owner) -> bool {
        *owner.name == self.meta.name && owner.is_a(group_of(self.api_version()), self.kind_name())
    }

    /// The workload after a write to its `scale` subresource.
    #[must_use]
    pub fn scaled_to(&self, replicas: i64) -> Self {
        let mut scaled = self.clone();
        for set in &mut scaled.pod_sets {
            set.replicas = replicas;
        }
        scaled
    }

    /// Drops what only an incoming request needs, before the workload goes into the index.
    #[must_use]
    pub fn slimmed(mut self) -> Self {
        self.marks = possible_marks(&self.meta.annotations);
        self.meta.annotations = self.meta.annotations.filtered(is_relevant_annotation);
        for set in &mut self.pod_sets {
            set.template.slim();
        }
        // A clone has no spare capacity, where the allocator would keep a list that has shrunk by half.
        self.clone()
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind_name(), self.meta.namespace, self.meta.name_or_prefix())
    }
}

/// A pod set, and the workload that it belongs to. It dereferences to the [`PodSet`].
#[derive(Debug, Clone, Copy)]
pub struct PodSetRef<'a> {
    pub workload: &'a Workload,
    pub set: &'a PodSet,
}

impl<'a> PodSetRef<'a> {
    pub fn meta(self) -> &'a Meta {
        &self.workload.meta
    }

    pub fn namespace(self) -> &'a str {
        &self.workload.meta.namespace
    }

    /// What the names of its pods start with.
    pub fn stem(self) -> &'a str {
        if self.set.name.is_empty() { &self.workload.meta.name } else { &self.set.name }
    }

    /// Whether a pod with this controller and these labels was made for the set.
    pub fn controls(self, controller: &Owner, labels: &Labels) -> bool {
        match self.ownership {
            Ownership::Itself => false,
            Ownership::Selected => self.selects(labels) && !self.is_a_deployments(labels),
            Ownership::Direct => self.workload.is_named_by(controller),
            Ownership::Through { group, kind, suffix } => {
                let rest = controller.name.strip_prefix(self.meta().name.as_str());
                let Some(found) = rest.and_then(|rest| rest.strip_prefix('-')) else {
                    return false;
                };
                controller.is_a(group, kind) && self.has_suffix(suffix, found, labels)
            }
        }
    }

    /// A resource that takes over from a Deployment often has its selector.
    fn is_a_deployments(self, labels: &Labels) -> bool {
        labels.get(TEMPLATE_HASH).is_some()
            && self.revision_label().is_some_and(|own| labels.get(own).is_none())
    }

    fn has_suffix(self, expected: &Suffix, found: &str, labels: &Labels) -> bool {
        match expected {
            Suffix::Number => found.parse::<u64>().is_ok(),
            Suffix::Label(key) => {
                labels.get(key).is_none_or(|value| value == found) && self.selects(labels)
            }
        }
    }

    /// Whether the set would adopt a pod with these labels that has no controller.
    pub fn adopts(self, labels: &Labels) -> bool {
        self.selector.as_ref().is_some_and(|selector| !selector.is_empty()) && self.selects(labels)
    }

    fn selects(self, labels: &Labels) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(labels))
    }
}

impl std::ops::Deref for PodSetRef<'_> {
    type Target = PodSet;

    fn deref(&self) -> &PodSet {
        self.set
    }
}

impl fmt::Display for PodSetRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.workload.pod_sets.len() {
            1 => self.workload.fmt(f),
            _ => write!(f, "{} ({})", self.workload, self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::objects::read_value;
    use crate::scene::objects::{With, workload};
    use crate::scene::parsed;

    #[test]
    fn an_owner_is_matched_by_group_kind_and_name() {
        let labels = Labels::from_iter([("app", "db"), ("pod-template-hash", "abc")]);
        for (kind, [api_version, owner_kind, name], expected) in [
            ("StatefulSet", ["apps/v1", "StatefulSet", "db"], true),
            ("StatefulSet", ["apps.kruise.io/v1beta1", "StatefulSet", "db"], false),
            ("StatefulSet", ["v1", "StatefulSet", "db"], false),
            ("StatefulSet", ["", "StatefulSet", "db"], true),
            ("StatefulSet", ["apps/v1", "StatefulSet", "db2"], false),
            ("ReplicationController", ["v1", "ReplicationController", "db"], true),
            ("Deployment", ["apps/v1", "ReplicaSet", "db-abc"], true),
            ("Deployment", ["apps/v1", "ReplicaSet", "db-other-abc"], false),
            ("Deployment", ["example.com/v1", "ReplicaSet", "db-abc"], false),
            ("CronJob", ["batch/v1", "Job", "db-29000000"], true),
            ("CronJob", ["batch/v1", "Job", "db-manual"], false),
            ("Job", ["batch.volcano.sh/v1alpha1", "Job", "db"], false),
        ] {
            let owner = json!({"apiVersion": api_version, "kind": owner_kind, "name": name});
            let workload = parsed(&workload(kind, "db", 1));
            let pod_set = workload.pod_sets().next().unwrap();
            assert_eq!(
                pod_set.controls(&read_value(owner.clone()).unwrap(), &labels),
                expected,
                "{kind} {owner}"
            );
        }
    }

    #[test]
    fn only_the_built_in_cron_job_stands_in_for_its_jobs() {
        for (api_version, expected) in [("batch/v1", true), ("example.com/v1", false)] {
            let owner = json!({"apiVersion": api_version, "kind": "CronJob", "name": "a", "controller": true});
            let job =
                workload("Job", "a-1", 1).with(json!({"metadata": {"ownerReferences": [owner]}}));
            assert_eq!(parsed(&job).is_derived(), expected, "{api_version}");
        }
    }
}
