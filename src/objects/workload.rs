//! Everything that makes pods, in one shape.

use std::fmt;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::labels::Labels;
use super::meta::{Meta, ObjectRef, group_of, is_relevant_annotation};
use super::pod::PodSpec;
use super::selector::Selector;
use super::volume::Claim;
use super::{FieldError, read};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
    DaemonSet,
    ReplicaSet,
    ReplicationController,
    Job,
    CronJob,
    Pod,
}

impl WorkloadKind {
    pub const ALL: [Self; 8] = [
        Self::Deployment,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::ReplicaSet,
        Self::ReplicationController,
        Self::Job,
        Self::CronJob,
        Self::Pod,
    ];

    /// The kind, its apiVersion, its plural and its short name.
    const fn names(self) -> [&'static str; 4] {
        match self {
            Self::Deployment => ["Deployment", "apps/v1", "deployments", "deploy"],
            Self::StatefulSet => ["StatefulSet", "apps/v1", "statefulsets", "sts"],
            Self::DaemonSet => ["DaemonSet", "apps/v1", "daemonsets", "ds"],
            Self::ReplicaSet => ["ReplicaSet", "apps/v1", "replicasets", "rs"],
            Self::ReplicationController => {
                ["ReplicationController", "v1", "replicationcontrollers", "rc"]
            }
            Self::Job => ["Job", "batch/v1", "jobs", "job"],
            Self::CronJob => ["CronJob", "batch/v1", "cronjobs", "cj"],
            Self::Pod => ["Pod", "v1", "pods", "po"],
        }
    }

    pub const fn name(self) -> &'static str {
        self.names()[0]
    }

    pub const fn api_version(self) -> &'static str {
        self.names()[1]
    }

    pub const fn plural(self) -> &'static str {
        self.names()[2]
    }

    pub fn of(object: &ObjectRef) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| {
            kind.name() == object.kind && group_of(kind.api_version()) == object.group()
        })
    }

    /// Any spelling that kubectl takes: `deploy`, `Deployment`, `deployments.apps`.
    pub fn spelled(spelling: &str) -> Option<Self> {
        let word = spelling.split('.').next()?;
        Self::ALL
            .into_iter()
            .find(|kind| kind.names().iter().any(|name| name.eq_ignore_ascii_case(word)))
    }

    /// Where the pod template is, as a JSON pointer.
    pub fn template_pointer(self) -> &'static str {
        match self {
            Self::CronJob => "/spec/jobTemplate/spec/template",
            Self::Pod => "",
            _ => "/spec/template",
        }
    }

    pub fn runs_to_completion(self) -> bool {
        matches!(self, Self::Job | Self::CronJob)
    }
}

#[derive(Debug, Clone)]
pub struct Workload {
    pub kind: WorkloadKind,
    pub meta: Meta,
    /// How many pods run at once. Meaningless for a DaemonSet.
    pub replicas: i64,
    pub selector: Option<Selector>,
    pub template: Template,
    pub rollout: Rollout,
    pub claim_templates: Vec<Claim>,
    pub first_ordinal: i64,
    /// A Job that makes no pods here: it is suspended, or another controller manages it.
    pub suspended: bool,
    pub progress: Progress,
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
        self.metadata
            .as_ref()
            .and_then(|metadata| metadata.annotations.as_ref())
            .unwrap_or(&NO_LABELS)
    }
}

/// How running pods are replaced when the template changes.
#[derive(Debug, Clone, PartialEq)]
pub enum Rollout {
    /// A Deployment's rolling update.
    Surge { max_surge: IntOrString, max_unavailable: IntOrString },
    /// Old pods go first. A StatefulSet keeps those below `partition`.
    DeleteFirst { partition: i64 },
    /// Running pods stay until something else deletes them.
    OnDelete,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Progress {
    Settled,
    /// Some pods still run an earlier template.
    RollingOut,
    Paused,
    Finished,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(untagged, expecting = "expected a number or a string")]
pub enum IntOrString {
    Int(i32),
    String(Box<str>),
}

impl IntOrString {
    /// The share of `replicas` that a number or percentage stands for, in hundredths.
    fn hundredths_of(&self, replicas: i64) -> i64 {
        match self {
            Self::Int(number) => i64::from(*number) * 100,
            Self::String(text) => {
                text.trim_end_matches('%').parse::<i32>().map_or(0, i64::from) * replicas
            }
        }
    }
}

impl Workload {
    pub fn read(kind: WorkloadKind, json: &RawValue, namespace: &str) -> Result<Self, FieldError> {
        let mut workload = match kind {
            WorkloadKind::Pod => read::<Object<PodSpec>>(json)?.map(|pod, meta| {
                let metadata = TemplateMeta {
                    labels: meta.labels.clone(),
                    annotations: Some(meta.annotations.clone()),
                };
                Spec {
                    template: Template { metadata: Some(metadata), spec: pod },
                    ..Spec::default()
                }
            }),
            WorkloadKind::CronJob => read::<Object<CronSpec>>(json)?.map(|cron, _| Spec {
                suspend: cron.suspend || cron.job_template.spec.suspend,
                ..cron.job_template.spec
            }),
            WorkloadKind::ReplicationController => {
                read::<Object<ControllerSpec>>(json)?.map(|spec, _| {
                    let labels = if spec.selector.is_empty() {
                        spec.template.labels().clone()
                    } else {
                        spec.selector
                    };
                    let selector = Some(Selector { match_labels: labels, ..Selector::default() });
                    Spec {
                        replicas: spec.replicas,
                        selector,
                        template: spec.template,
                        ..Spec::default()
                    }
                })
            }
            _ => read::<Object<Spec>>(json)?,
        }
        .into_workload(kind);
        if workload.meta.namespace.is_empty() {
            workload.meta.namespace = namespace.into();
        }
        Ok(workload)
    }

    pub fn reference(&self) -> ObjectRef {
        ObjectRef::new(
            self.kind.api_version(),
            self.kind.name(),
            &self.meta.namespace,
            &self.meta.name,
        )
    }

    /// A pod, ReplicaSet or Job that a controller made from a template of its own, which is where it is reviewed.
    pub fn is_derived(&self) -> bool {
        self.meta.controller().is_some_and(|owner| match self.kind {
            WorkloadKind::Pod | WorkloadKind::ReplicaSet => true,
            WorkloadKind::Job => &*owner.kind == "CronJob",
            _ => false,
        })
    }

    /// Whether a rollout must place a new pod before it may delete an old one.
    pub fn must_surge(&self) -> bool {
        let Rollout::Surge { max_surge, max_unavailable } = &self.rollout else { return false };
        max_surge.hundredths_of(self.replicas) > 0
            && max_unavailable.hundredths_of(self.replicas) < 100
    }

    /// Drops what only an incoming request needs, before the workload goes into the index.
    #[must_use]
    pub fn slimmed(mut self) -> Self {
        self.meta.annotations = self.meta.annotations.filtered(is_relevant_annotation);
        if let Some(TemplateMeta { annotations: Some(annotations), .. }) =
            &mut self.template.metadata
        {
            *annotations = annotations.filtered(is_relevant_annotation);
        }
        let pod = &mut self.template.spec;
        pod.volumes.retain(|v| {
            v.host_path.is_some() || v.persistent_volume_claim.is_some() || v.ephemeral.is_some()
        });
        pod.volumes.shrink_to_fit();
        for containers in [&mut pod.containers, &mut pod.init_containers] {
            containers.shrink_to_fit();
            for container in containers {
                container
                    .volume_mounts
                    .retain(|mount| pod.volumes.iter().any(|volume| volume.name == mount.name));
                container.volume_mounts.shrink_to_fit();
                container.ports.shrink_to_fit();
            }
        }
        self
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Meta { namespace, name, generate_name, .. } = &self.meta;
        let name =
            if name.is_empty() { generate_name.as_deref().unwrap_or_default() } else { name };
        write!(f, "{} {namespace}/{name}", self.kind.name())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object<S> {
    metadata: Meta,
    spec: S,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<i32>,
    parallelism: Option<i32>,
    completions: Option<i32>,
    selector: Option<Selector>,
    template: Template,
    #[serde(alias = "updateStrategy")]
    strategy: Strategy,
    volume_claim_templates: Vec<Claim>,
    ordinals: Ordinals,
    suspend: bool,
    managed_by: Option<Box<str>>,
    paused: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CronSpec {
    suspend: bool,
    job_template: Object<Spec>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ControllerSpec {
    replicas: Option<i32>,
    selector: Labels,
    template: Template,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Strategy {
    r#type: String,
    rolling_update: RollingUpdate,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RollingUpdate {
    max_surge: Option<IntOrString>,
    max_unavailable: Option<IntOrString>,
    partition: i32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ordinals {
    start: i32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: i64,
    replicas: i32,
    updated_replicas: i32,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub message: String,
}

impl<S> Object<S> {
    fn map(self, to_spec: impl FnOnce(S, &Meta) -> Spec) -> Object<Spec> {
        Object {
            spec: to_spec(self.spec, &self.metadata),
            metadata: self.metadata,
            status: self.status,
        }
    }
}

impl Object<Spec> {
    fn into_workload(self, kind: WorkloadKind) -> Workload {
        let Self { metadata, spec, status } = self;
        let replicas = if kind.runs_to_completion() {
            spec.parallelism.unwrap_or(1).min(spec.completions.unwrap_or(i32::MAX))
        } else {
            spec.replicas.unwrap_or(1)
        };
        let RollingUpdate { max_surge, max_unavailable, partition } = spec.strategy.rolling_update;
        let quarter = || IntOrString::String("25%".into());
        let rollout = match (kind, spec.strategy.r#type.as_str()) {
            (_, "OnDelete")
            | (WorkloadKind::ReplicaSet | WorkloadKind::ReplicationController, _) => {
                Rollout::OnDelete
            }
            (WorkloadKind::Deployment, "" | "RollingUpdate") => Rollout::Surge {
                max_surge: max_surge.unwrap_or_else(quarter),
                max_unavailable: max_unavailable.unwrap_or_else(quarter),
            },
            _ => Rollout::DeleteFirst { partition: partition.max(0).into() },
        };
        let ended = |condition: &Condition| {
            matches!(&*condition.r#type, "Complete" | "Failed") && condition.status == "True"
        };
        let counts_revisions = matches!(kind, WorkloadKind::Deployment | WorkloadKind::StatefulSet);
        let progress = if spec.paused {
            Progress::Paused
        } else if status.conditions.iter().any(ended) {
            Progress::Finished
        } else if counts_revisions
            && status.observed_generation > 0
            && status.updated_replicas < status.replicas
        {
            Progress::RollingOut
        } else {
            Progress::Settled
        };
        Workload {
            kind,
            meta: metadata,
            replicas: replicas.max(0).into(),
            selector: spec.selector,
            template: spec.template,
            rollout,
            claim_templates: spec.volume_claim_templates,
            first_ordinal: spec.ordinals.start.into(),
            suspended: spec.suspend
                || spec.managed_by.is_some_and(|by| &*by != "kubernetes.io/job-controller"),
            progress,
        }
    }
}
