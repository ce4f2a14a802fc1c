//! From a built-in workload's JSON to its one pod set.

use serde::Deserialize;

use super::kind::{Layout, Strategy, WorkloadKind};
use super::pod_set::{Placement, PodSet, Reported, Template, TemplateMeta, names_a_queue};
use super::rollout::{IntOrString, Progress, Rollout};
use crate::objects::labels::Labels;
use crate::objects::meta::{Condition, Meta, Parts};
use crate::objects::pod::PodSpec;
use crate::objects::selector::Selector;
use crate::objects::volume::Claim;
use crate::objects::{FieldError, Json};

const JOB_CONTROLLER: &str = "kubernetes.io/job-controller";

pub(super) fn read_pod_set(
    kind: &'static WorkloadKind,
    json: Json,
) -> Result<(Meta, PodSet), FieldError> {
    let Parts { metadata, spec, status } = match kind.layout {
        Layout::Replicated => json.read()?,
        Layout::ReplicatedByMap => read_as(json, MapSelectorSpec::into_spec)?,
        Layout::Job => read_as(json, |job: Spec, _| job.with_parallelism())?,
        Layout::JobTemplate => read_as(json, CronJobSpec::into_spec)?,
        Layout::Pod => read_as(json, spec_of_pod)?,
    };
    let is_managed_elsewhere = spec.managed_by.as_deref().is_some_and(|by| by != JOB_CONTROLLER);
    let labels = [&metadata.labels, &spec.job_labels, spec.template.labels()];
    let is_queued = kind.placement != Placement::EveryNode && labels.into_iter().any(names_a_queue);
    let completes = spec.template.spec.runs_to_completion();
    let pod_set = PodSet {
        name: Box::default(),
        replicas: spec.replicas.unwrap_or(1).max(0).into(),
        progress: progress(kind, &metadata, &spec, &status),
        reported: Reported {
            wanted: pods_wanted(kind, &metadata, &spec, &status),
            made: status.replicas.or(status.current_number_scheduled).or(status.active),
            outdated: outdated_pods(kind, &metadata, &status),
            complaint: Condition::complaint(&status.conditions),
        },
        rollout: rollout(kind, spec.strategy),
        selector: spec.selector,
        template: spec.template,
        claim_templates: spec.volume_claim_templates,
        first_ordinal: kind.has_ordinals.then_some(spec.ordinals.start.into()),
        is_ordered: kind.has_ordinals && spec.pod_management_policy != "Parallel",
        placement: if kind.is_pod() && completes { Placement::SingleRun } else { kind.placement },
        ownership: &kind.ownership,
        added_labels: kind.added_labels,
        suspended: spec.suspend || is_managed_elsewhere,
        is_queued,
        mapped: None,
    };
    Ok((metadata, pod_set))
}

/// Reads a spec of another shape, and brings it into the common one.
fn read_as<S: Default + serde::de::DeserializeOwned>(
    json: Json,
    convert: fn(S, &Meta) -> Spec,
) -> Result<Parts<Spec, Status>, FieldError> {
    let Parts { metadata, spec, status } = json.read()?;
    Ok(Parts { spec: convert(spec, &metadata), metadata, status })
}

fn rollout(kind: &WorkloadKind, written: StrategySpec) -> Rollout {
    let strategy = match (kind.default_strategy, written.r#type.as_str()) {
        (Strategy::OnDelete, _) | (_, "OnDelete") => Strategy::OnDelete,
        (default, "" | "RollingUpdate") => default,
        _ => return Rollout::Recreate,
    };
    let RollingUpdate { max_surge, max_unavailable, partition } = written.rolling_update;
    let asks_to_surge = max_surge.as_ref().is_some_and(|surge| surge.rounded_up(1) > 0);
    match strategy {
        // A DaemonSet that surges may have no pod unavailable.
        Strategy::DeleteFirst if asks_to_surge && kind.placement == Placement::EveryNode => {
            Rollout::surge(max_surge, Some(IntOrString::Int(0)))
        }
        Strategy::Surge => Rollout::surge(max_surge, max_unavailable),
        Strategy::DeleteFirst => Rollout::DeleteFirst {
            partition: partition.max(0).into(),
            max_unavailable: max_unavailable.unwrap_or(IntOrString::Int(1)),
        },
        Strategy::OnDelete => Rollout::OnDelete,
    }
}

fn progress(kind: &WorkloadKind, meta: &Meta, spec: &Spec, status: &Status) -> Progress {
    let has_ended = ["Complete", "Failed"]
        .into_iter()
        .any(|kind| Condition::find(&status.conditions, kind, "True").is_some());
    let has_old_pods =
        status.observed_generation > 0 && status.updated_replicas < status.replicas.unwrap_or(0);
    let has_old_daemons =
        status.updated_number_scheduled < status.current_number_scheduled.unwrap_or(0);
    if spec.paused {
        Progress::Paused
    } else if has_ended {
        Progress::Finished
    } else if (kind.reports_rollouts && has_old_pods) || has_old_daemons {
        Progress::RollingOut
    } else if status.observed_generation == 0 {
        Progress::Unreported
    } else if status.observed_generation < meta.generation {
        Progress::Unobserved
    } else {
        Progress::Settled
    }
}

fn outdated_pods(kind: &WorkloadKind, meta: &Meta, status: &Status) -> i32 {
    let is_reported = kind.reports_rollouts && status.observed_generation >= meta.generation.max(1);
    if is_reported {
        status.replicas.unwrap_or(0).saturating_sub(status.updated_replicas)
    } else {
        0
    }
}

fn pods_wanted(kind: &WorkloadKind, meta: &Meta, spec: &Spec, status: &Status) -> Option<i32> {
    let is_seen = status.observed_generation >= meta.generation.max(1);
    let is_settling =
        spec.min_ready_seconds > 0 && status.available_replicas < status.ready_replicas;
    match kind.placement {
        // A StatefulSet makes its next pod once the last has been Ready for that long.
        Placement::Replicas if kind.has_ordinals && is_settling => None,
        Placement::Replicas => is_seen.then(|| spec.replicas.unwrap_or(1)),
        Placement::EveryNode => is_seen.then_some(status.desired_number_scheduled),
        // Once a pod has ended, a Job may be backing off or winding down.
        Placement::Job
            if status.start_time.is_some() && (status.succeeded, status.failed) == (0, 0) =>
        {
            spec.replicas
        }
        _ => None,
    }
}

/// The fields of all built-in specs together. Each kind has some of them.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<i32>,
    parallelism: Option<i32>,
    completions: Option<i32>,
    selector: Option<Selector>,
    template: Template,
    #[serde(alias = "updateStrategy")]
    strategy: StrategySpec,
    volume_claim_templates: Vec<Claim>,
    ordinals: Ordinals,
    pod_management_policy: String,
    min_ready_seconds: i32,
    suspend: bool,
    managed_by: Option<Box<str>>,
    paused: bool,
    /// What a CronJob labels its Jobs with.
    #[serde(skip)]
    job_labels: Labels,
}

impl Spec {
    /// A Job runs `parallelism` pods at once, and no more than it needs completions.
    fn with_parallelism(self) -> Self {
        let at_once = self.parallelism.unwrap_or(1).min(self.completions.unwrap_or(i32::MAX));
        Self { replicas: Some(at_once), ..self }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CronJobSpec {
    suspend: bool,
    job_template: Parts<Spec, Status>,
}

impl CronJobSpec {
    fn into_spec(self, _: &Meta) -> Spec {
        let Parts { metadata, spec: job, .. } = self.job_template;
        let suspend = self.suspend || job.suspend;
        Spec { suspend, job_labels: metadata.labels, ..job.with_parallelism() }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MapSelectorSpec {
    replicas: Option<i32>,
    selector: Labels,
    template: Template,
}

impl MapSelectorSpec {
    fn into_spec(self, _: &Meta) -> Spec {
        let Self { replicas, selector, template } = self;
        let match_labels = if selector.is_empty() { template.labels().clone() } else { selector };
        let selector = Some(Selector { match_labels, ..Selector::default() });
        Spec { replicas, selector, template, ..Spec::default() }
    }
}

fn spec_of_pod(spec: PodSpec, meta: &Meta) -> Spec {
    let metadata =
        TemplateMeta { labels: meta.labels.clone(), annotations: Some(meta.annotations.clone()) };
    Spec { template: Template { metadata: Some(metadata), spec }, ..Spec::default() }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StrategySpec {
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
    replicas: Option<i32>,
    updated_replicas: i32,
    ready_replicas: i32,
    available_replicas: i32,
    current_number_scheduled: Option<i32>,
    updated_number_scheduled: i32,
    desired_number_scheduled: i32,
    start_time: Option<Box<str>>,
    active: Option<i32>,
    succeeded: i32,
    failed: i32,
    conditions: Vec<Condition>,
}
