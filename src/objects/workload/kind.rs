//! The built-in workload kinds, one row each.

use super::pod_set::{AddedLabel, LabelValue, Ownership, Placement, Suffix};
use crate::objects::meta::{Meta, ObjectRef, group_of};

#[derive(Debug)]
pub struct WorkloadKind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
    short_name: &'static str,
    pub(super) layout: Layout,
    /// Where the pod template is, as a JSON pointer.
    pub template_pointer: &'static str,
    pub template_edits: TemplateEdits,
    /// Whether spread policies apply.
    pub takes_spread: bool,
    pub(super) derived_from: DerivedFrom,

    // These become fields of the object's pod set.
    pub placement: Placement,
    pub(super) ownership: Ownership,
    pub(super) added_labels: &'static [AddedLabel],
    pub(super) has_ordinals: bool,
    pub(super) default_strategy: Strategy,
    /// Whether `status.updatedReplicas` shows a rollout under way.
    pub(super) reports_rollouts: bool,
}

/// The shape of the object's `spec`.
#[derive(Debug)]
pub(super) enum Layout {
    /// A template, a label selector and `replicas`.
    Replicated,
    /// The same, with a plain map as the selector.
    ReplicatedByMap,
    /// A template, `parallelism` and `completions`.
    Job,
    /// A Job's spec beneath `jobTemplate`.
    JobTemplate,
    Pod,
}

/// When the pod template can be patched.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TemplateEdits {
    Always,
    /// It is immutable, so a later patch would make every update fail, its deletion included.
    OnCreate,
    /// There is no template.
    Never,
}

/// The controllers that make such an object from a template of their own.
#[derive(Debug)]
pub(super) enum DerivedFrom {
    Nothing,
    AnyController,
    /// Without an owner, it is known by one of these labels. A restore creates it that way, for its
    /// controller to adopt.
    AnyControllerOrLabel(&'static [&'static str]),
    Only {
        group: &'static str,
        kind: &'static str,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Strategy {
    Surge,
    DeleteFirst,
    OnDelete,
}

/// The label that names a revision of a Deployment.
pub const TEMPLATE_HASH: &str = "pod-template-hash";
/// The same for a StatefulSet or a DaemonSet.
pub const REVISION_HASH: &str = "controller-revision-hash";
const REVISION: AddedLabel = unless_set(REVISION_HASH, LabelValue::Revision);
const JOB_UID: AddedLabel = unless_set("controller-uid", LabelValue::Revision);
const BATCH_JOB_UID: AddedLabel =
    unless_set("batch.kubernetes.io/controller-uid", LabelValue::Revision);

const fn always(key: &'static str, value: LabelValue) -> AddedLabel {
    AddedLabel { key, value, overwrites: true }
}

const fn unless_set(key: &'static str, value: LabelValue) -> AddedLabel {
    AddedLabel { key, value, overwrites: false }
}

/// What a row does not say.
const USUAL: WorkloadKind = WorkloadKind {
    api_version: "apps/v1",
    name: "",
    plural: "",
    short_name: "",
    layout: Layout::Replicated,
    template_pointer: "/spec/template",
    template_edits: TemplateEdits::Always,
    takes_spread: false,
    derived_from: DerivedFrom::Nothing,
    placement: Placement::Replicas,
    ownership: Ownership::Direct,
    added_labels: &[],
    has_ordinals: false,
    default_strategy: Strategy::DeleteFirst,
    reports_rollouts: false,
};

static BUILT_IN: [WorkloadKind; 8] = [
    WorkloadKind {
        name: "Deployment",
        plural: "deployments",
        short_name: "deploy",
        takes_spread: true,
        ownership: Ownership::Through {
            group: "apps",
            kind: "ReplicaSet",
            suffix: Suffix::Label(TEMPLATE_HASH),
        },
        added_labels: &[always(TEMPLATE_HASH, LabelValue::Revision)],
        default_strategy: Strategy::Surge,
        reports_rollouts: true,
        ..USUAL
    },
    WorkloadKind {
        name: "StatefulSet",
        plural: "statefulsets",
        short_name: "sts",
        takes_spread: true,
        added_labels: &[REVISION],
        has_ordinals: true,
        reports_rollouts: true,
        ..USUAL
    },
    WorkloadKind {
        name: "DaemonSet",
        plural: "daemonsets",
        short_name: "ds",
        placement: Placement::EveryNode,
        added_labels: &[REVISION],
        ..USUAL
    },
    WorkloadKind {
        name: "ReplicaSet",
        plural: "replicasets",
        short_name: "rs",
        derived_from: DerivedFrom::AnyControllerOrLabel(&[
            TEMPLATE_HASH,
            "rollouts-pod-template-hash",
        ]),
        default_strategy: Strategy::OnDelete,
        ..USUAL
    },
    WorkloadKind {
        api_version: "v1",
        name: "ReplicationController",
        plural: "replicationcontrollers",
        short_name: "rc",
        layout: Layout::ReplicatedByMap,
        default_strategy: Strategy::OnDelete,
        ..USUAL
    },
    WorkloadKind {
        api_version: "batch/v1",
        name: "Job",
        plural: "jobs",
        short_name: "job",
        layout: Layout::Job,
        template_edits: TemplateEdits::OnCreate,
        derived_from: DerivedFrom::Only { group: "batch", kind: "CronJob" },
        placement: Placement::Job,
        added_labels: &[
            always("job-name", LabelValue::WorkloadName),
            always("batch.kubernetes.io/job-name", LabelValue::WorkloadName),
            JOB_UID,
            BATCH_JOB_UID,
        ],
        ..USUAL
    },
    WorkloadKind {
        api_version: "batch/v1",
        name: "CronJob",
        plural: "cronjobs",
        short_name: "cj",
        layout: Layout::JobTemplate,
        template_pointer: "/spec/jobTemplate/spec/template",
        placement: Placement::RecurringJob,
        ownership: Ownership::Through { group: "batch", kind: "Job", suffix: Suffix::Number },
        added_labels: &[
            always("job-name", LabelValue::Revision),
            always("batch.kubernetes.io/job-name", LabelValue::Revision),
            JOB_UID,
            BATCH_JOB_UID,
        ],
        ..USUAL
    },
    WorkloadKind {
        api_version: "v1",
        name: "Pod",
        plural: "pods",
        short_name: "po",
        layout: Layout::Pod,
        template_pointer: "",
        template_edits: TemplateEdits::Never,
        derived_from: DerivedFrom::AnyController,
        placement: Placement::Single,
        ownership: Ownership::Itself,
        ..USUAL
    },
];

/// Stands for every custom kind. The workload itself says which it is.
pub(super) static CUSTOM: WorkloadKind =
    WorkloadKind { template_edits: TemplateEdits::Never, ownership: Ownership::Selected, ..USUAL };

impl WorkloadKind {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        BUILT_IN.iter()
    }

    pub fn of(object: &ObjectRef) -> Option<&'static Self> {
        Self::all().find(|kind| kind.name == object.kind && kind.group() == object.group())
    }

    /// By any spelling that kubectl takes: `deploy`, `Deployment`, `deployments.apps`.
    pub fn spelled(spelling: &str) -> Option<&'static Self> {
        let (word, qualifier) = spelling.split_once('.').unwrap_or((spelling, ""));
        // A custom kind's group has a dot, which `v1.apps` has too.
        if qualifier.strip_prefix("v1.").unwrap_or(qualifier).contains('.') {
            return None;
        }
        Self::all().find(|kind| {
            let names = [kind.name, kind.plural, kind.short_name];
            names.iter().any(|name| name.eq_ignore_ascii_case(word))
        })
    }

    pub fn group(&self) -> &'static str {
        group_of(self.api_version)
    }

    /// Whether the object is a pod, and not something that makes pods.
    pub fn is_pod(&self) -> bool {
        self.ownership == Ownership::Itself
    }

    /// The keys that lead to the pod template's annotations.
    pub fn annotations_path(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.template_pointer.split('/').skip(1).chain(["metadata", "annotations"])
    }

    pub(super) fn is_derived(&self, meta: &Meta) -> bool {
        let controller = meta.controller();
        match self.derived_from {
            DerivedFrom::Nothing => false,
            DerivedFrom::AnyController => controller.is_some(),
            DerivedFrom::AnyControllerOrLabel(keys) => {
                controller.is_some() || keys.iter().any(|key| meta.labels.get(key).is_some())
            }
            DerivedFrom::Only { group, kind } => {
                controller.is_some_and(|one| one.is_a(group, kind))
            }
        }
    }
}
