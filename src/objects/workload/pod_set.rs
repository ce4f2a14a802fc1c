//! A set of identical pods, with everything that the rules need to know of its controller.
//!
//! The rules never ask what kind a workload is. They read these fields.

use std::sync::Arc;

use serde::Deserialize;

use super::mapped::Mapped;
use super::rollout::{Progress, Rollout};
use crate::objects::labels::Labels;
use crate::objects::meta::kept_annotations;
use crate::objects::pod::PodSpec;
use crate::objects::selector::Selector;
use crate::objects::volume::Claim;

#[derive(Debug, Clone)]
pub struct PodSet {
    /// What the names of its pods start with. Empty where that is the workload's name.
    pub name: Box<str>,
    /// How many pods run at once. Not used with [`Placement::EveryNode`].
    pub replicas: i64,
    pub selector: Option<Selector>,
    pub template: Template,
    pub claim_templates: Vec<Claim>,
    /// Where pods are numbered, as a StatefulSet's are: the first number.
    pub first_ordinal: Option<i64>,
    /// A pod is not created until all with a lower number are Ready.
    pub is_ordered: bool,
    pub placement: Placement,
    pub ownership: &'static Ownership,
    pub added_labels: &'static [AddedLabel],
    pub rollout: Rollout,
    pub progress: Progress,
    pub reported: Reported,
    /// It makes no pods here: it is suspended, or another controller manages it.
    pub suspended: bool,
    /// Kueue decides when its pods start, and where.
    pub is_queued: bool,
    /// `None` for a built-in workload.
    pub mapped: Option<Arc<Mapped>>,
}

/// What the controller's status says.
#[derive(Debug, Clone, Default)]
pub struct Reported {
    /// How many pods there should be now. `None` unless the controller has seen the present spec.
    pub wanted: Option<i32>,
    /// How many it has made. A list of pods can be older than this.
    pub made: Option<i32>,
    /// How many of those run an earlier template.
    pub outdated: i32,
    /// Why it cannot create pods, or has given up on a rollout.
    pub complaint: Option<Box<str>>,
}

/// When and where the pods need a node.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Placement {
    /// All replicas at once, for good.
    Replicas,
    /// One pod on every node that it selects.
    EveryNode,
    /// As many at once as there is room for, until they have completed.
    Job,
    /// Like a Job, started anew for each run.
    RecurringJob,
    /// One pod, for good.
    Single,
    /// One pod that runs to completion, when there is room.
    SingleRun,
}

impl Placement {
    /// Whether the workload is of use while some of its pods wait for room.
    pub fn can_wait(self) -> bool {
        matches!(self, Self::EveryNode | Self::Job | Self::RecurringJob | Self::SingleRun)
    }

    pub fn runs_to_completion(self) -> bool {
        matches!(self, Self::Job | Self::RecurringJob | Self::SingleRun)
    }

    /// Whether pods that run now count towards the number of replicas.
    pub fn counts_running_pods(self) -> bool {
        matches!(self, Self::Replicas | Self::Job)
    }
}

/// How a running pod is known to be the workload's.
#[derive(Debug, PartialEq)]
pub enum Ownership {
    /// The workload is the pod.
    Itself,
    /// The pod names the workload as its controller.
    Direct,
    /// The pod names an object of this group and kind, called `<workload>-<suffix>`.
    Through { group: &'static str, kind: &'static str, suffix: Suffix },
    /// The set's selector matches the pod, whatever controls it.
    Selected,
}

#[derive(Debug, PartialEq)]
pub enum Suffix {
    /// The value of this label on the pod. The workload's selector must match the pod too.
    Label(&'static str),
    Number,
}

/// A label that the controller puts on each pod.
#[derive(Debug)]
pub struct AddedLabel {
    pub key: &'static str,
    pub value: LabelValue,
    /// Whether it replaces a value that the template sets.
    pub overwrites: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum LabelValue {
    WorkloadName,
    /// The same for all pods of one revision, and new with the next.
    Revision,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Template {
    pub metadata: Option<TemplateMeta>,
    pub spec: PodSpec,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct TemplateMeta {
    pub labels: Labels,
    pub annotations: Option<Labels>,
}

static NO_LABELS: std::sync::LazyLock<Labels> = std::sync::LazyLock::new(Labels::default);

impl Template {
    pub fn labels(&self) -> &Labels {
        self.metadata.as_ref().map_or(&NO_LABELS, |metadata| &metadata.labels)
    }

    pub fn annotations(&self) -> &Labels {
        let annotations = self.metadata.as_ref().and_then(|metadata| metadata.annotations.as_ref());
        annotations.unwrap_or(&NO_LABELS)
    }

    /// Drops what no rule reads.
    pub(super) fn slim(&mut self) {
        if let Some(TemplateMeta { annotations: Some(annotations), .. }) = &mut self.metadata {
            *annotations = kept_annotations(annotations);
        }
        self.spec.cut_if_too_large();
        let PodSpec { volumes, containers, init_containers, .. } = &mut self.spec;
        volumes.retain(|volume| {
            volume.host_path.is_some() || volume.inline_storage.is_some() || volume.has_claim()
        });
        for container in containers.iter_mut().chain(init_containers) {
            let mounts = &mut container.volume_mounts;
            mounts.retain(|mount| volumes.iter().any(|volume| volume.name == mount.name));
        }
    }
}

impl PodSet {
    /// How many new pods a rollout must place before it may delete an old one.
    pub fn surge_size(&self) -> i64 {
        self.rollout.surge_size(self.replicas)
    }

    /// Whether some of its pods run the present template, and some an earlier one.
    pub fn is_mid_rollout(&self) -> bool {
        let Reported { made, outdated, .. } = self.reported;
        self.progress == Progress::RollingOut || (1..made.unwrap_or(0)).contains(&outdated)
    }

    /// Whether it lets a rollout go on that `old` held back, by a pause, a partition or `OnDelete`.
    pub fn resumes(&self, old: &Self) -> bool {
        let holds_all =
            |set: &Self| set.progress == Progress::Paused || set.rollout == Rollout::OnDelete;
        old.reported.outdated > 0
            && !holds_all(self)
            && (holds_all(old) || self.rollout.partition() < old.rollout.partition())
    }

    /// The label that its operator gives a new value with each revision.
    pub fn revision_label(&self) -> Option<&str> {
        self.mapped.as_ref()?.revision_label.as_deref()
    }

    /// Why a shortfall is no proof.
    pub fn doubt(&self) -> Option<&str> {
        self.mapped.as_ref()?.doubt.as_deref()
    }

    /// Whether a mapped set has other pods than it had. `None` for a built-in workload, whose
    /// template is compared as it is written.
    pub fn differs_from(&self, old: &Self) -> Option<bool> {
        let (new, old) = (self.mapped.as_ref()?, old.mapped.as_ref()?);
        let has_payloads = !new.payload.is_null() && !old.payload.is_null();
        Some(new.described != old.described || (has_payloads && new.payload != old.payload))
    }
}

/// Whether these labels hand a workload to Kueue.
pub fn names_a_queue(labels: &Labels) -> bool {
    labels.get("kueue.x-k8s.io/queue-name").is_some_and(|name| !name.is_empty())
}

/// The number that ends a name such as `db-2`.
pub fn ordinal(name: &str) -> Option<i64> {
    name.rsplit_once('-')?.1.parse().ok()
}

/// The names that a workload can have if its pods name this controller: the same, or by
/// [`Ownership::Through`] what comes before any dash.
pub fn maker_names(controller: &str) -> impl Iterator<Item = &str> {
    controller.match_indices('-').map(|(end, _)| &controller[..end]).chain([controller])
}

pub const POD_NAME: &str = "statefulset.kubernetes.io/pod-name";
pub const POD_INDEX: &str = "apps.kubernetes.io/pod-index";

/// Whether a controller gives each pod of a set its own value of this label.
pub fn is_per_pod_label(key: &str) -> bool {
    matches!(key, POD_NAME | POD_INDEX | "batch.kubernetes.io/job-completion-index")
}
