//! Brings running pods' scrape annotations in line when a Service comes late, changes or goes.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Interval, MissedTickBehavior, interval, sleep};

use super::Shared;
use crate::api::{Api, ApiError};
use crate::cluster::projections::Pod;
use crate::objects::Json;
use crate::objects::field_path::FieldPath;
use crate::objects::labels::Labels;
use crate::objects::meta::{Header, ObjectRef};
use crate::objects::workload::{PodSetRef, TemplateEdits, Workload, WorkloadKind};
use crate::policy::{Mode, ScrapeSync};
use crate::rules::{Context, scrape};

/// In place of a namespace's name: all of them.
pub(super) const EVERYWHERE: &str = "";
/// Changes come in bursts.
const SETTLE: Duration = Duration::from_millis(500);
const BETWEEN_WRITES: Duration = Duration::from_millis(50);
const AFTER_FAILURE: Duration = Duration::from_secs(5);

pub(super) async fn run(api: &Api, shared: &Shared) {
    let mut pace = interval(BETWEEN_WRITES);
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    shared.mark_changed(EVERYWHERE);
    loop {
        sleep(SETTLE).await;
        let changed = std::mem::take(&mut *shared.changed.lock());
        if changed.is_empty() {
            shared.on_change.notified().await;
        }
        let scopes = if changed.contains(EVERYWHERE) {
            vec![None]
        } else {
            changed.iter().map(|name| Some(&**name)).collect()
        };
        let mut failed = false;
        for scope in scopes {
            let names = shared.with_context(|context| {
                let synced = context
                    .cluster
                    .workloads(scope)
                    .filter_map(Workload::editable_pod_set)
                    .filter(|pod_set| policy(*pod_set, context).is_some());
                synced.map(|pod_set| pod_set.workload.reference()).collect::<Vec<_>>()
            });
            for workload in names {
                if let Err(error) = sync(api, shared, &workload, &mut pace).await {
                    // A conflict means that a newer version is on its way.
                    if !error.is_conflict() {
                        tracing::warn!(
                            object = workload.to_string(),
                            error = error.to_string(),
                            "cannot sync scrape annotations"
                        );
                        failed = true;
                    }
                    shared.mark_changed(&workload.namespace);
                }
                tokio::task::consume_budget().await;
            }
        }
        if failed {
            sleep(AFTER_FAILURE).await;
        }
    }
}

fn policy<'a>(pod_set: PodSetRef, context: Context<'a>) -> Option<&'a scrape::Policy> {
    let syncs = |policy: &&scrape::Policy| {
        policy.mode == Mode::Enforce && policy.spec.sync != ScrapeSync::AdmissionOnly
    };
    scrape::policy(pod_set, context)
        .filter(syncs)
        .filter(|_| scrape::knows_services(context) && pod_set.meta().deletion_timestamp.is_none())
}

/// Calls `read` with the workload as the index has it now, if it is still to be synced.
fn with_workload<T>(
    shared: &Shared,
    name: &ObjectRef,
    read: impl FnOnce(PodSetRef, &scrape::Policy, Context) -> T,
) -> Option<T> {
    shared.with_context(|context| {
        let pod_set = context.cluster.workload(name)?.editable_pod_set()?;
        Some(read(pod_set, policy(pod_set, context)?, context))
    })
}

async fn sync(
    api: &Api,
    shared: &Shared,
    name: &ObjectRef,
    pace: &mut Interval,
) -> Result<(), ApiError> {
    let behind = with_workload(shared, name, |pod_set, policy, context| {
        let template = &pod_set.template;
        let patches_template = policy.spec.sync == ScrapeSync::Templates
            && pod_set.workload.kind.template_edits == TemplateEdits::Always;
        let is_behind = patches_template
            && !scrape::changes(
                pod_set,
                template.labels(),
                template.annotations(),
                policy,
                context,
            )
            .is_empty();
        (is_behind.then_some(pod_set.workload.kind), scrape::pods_behind(pod_set, policy, context))
    });
    let (template, pods): (_, Vec<Arc<str>>) = behind.unwrap_or_default();
    if let Some(kind) = template {
        pace.tick().await;
        patch(api, shared, name, Some(kind), name).await?;
    }
    for pod in pods {
        pace.tick().await;
        patch(api, shared, name, None, &ObjectRef::new("v1", "Pod", &name.namespace, &pod)).await?;
    }
    Ok(())
}

/// Decides again on the object as it is now, and patches only that version of it.
async fn patch(
    api: &Api,
    shared: &Shared,
    owner: &ObjectRef,
    template_of: Option<&'static WorkloadKind>,
    path: &ObjectRef,
) -> Result<(), ApiError> {
    let Some(json) = api.get(path).await? else { return Ok(()) };
    let current: Option<(Labels, Labels)> = match template_of {
        None => Pod::read(Json::Tree(&json))
            .ok()
            .flatten()
            .map(|pod| (pod.shape.labels, pod.shape.annotations)),
        Some(kind) => {
            Workload::read(kind, Json::Tree(&json), &owner.namespace).ok().and_then(|workload| {
                let template = &workload.editable_pod_set()?.set.template;
                Some((template.labels().clone(), template.annotations().clone()))
            })
        }
    };
    let changes = current.and_then(|(labels, annotations)| {
        with_workload(shared, owner, |pod_set, policy, context| {
            scrape::changes(pod_set, &labels, &annotations, policy, context)
        })
    });
    let Some(changes) = changes.filter(|changes| !changes.is_empty()) else { return Ok(()) };

    let version = Json::Tree(&json).read::<Header>().unwrap_or_default().metadata.resource_version;
    let mut patch: Value = json!({"metadata": {"resourceVersion": version}});
    let keys = template_of
        .map_or(vec!["metadata", "annotations"], |kind| kind.annotations_path().collect());
    FieldPath::of_keys(keys).set(&mut patch, json!(changes));
    let result = api.merge(path, &patch).await;
    shared.metrics.count_write("scrape", &result);
    result.inspect(|()| tracing::info!(object = path.to_string(), "synced scrape annotations"))
}
