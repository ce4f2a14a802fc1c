//! Brings running pods' scrape annotations in line when a Service comes late, changes or goes, and
//! when a scraper's jobs change.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::time::{Interval, MissedTickBehavior, interval, sleep};

use super::scrape_queue::{Due, Part, ScrapeQueue};
use crate::client::{Api, ApiError};
use crate::engine::policy::{Mode, ScrapeSync};
use crate::engine::rules::Context;
use crate::engine::rules::scrape::{self, Changes, Sync};
use crate::model::cluster::projections::Pod;
use crate::objects::field_path::FieldPath;
use crate::objects::meta::ObjectRef;
use crate::objects::workload::{Workload, WorkloadKind};
use crate::objects::{Json, deadline};
use crate::server::metrics::Metrics;
use crate::server::state::Store;

/// Changes come in bursts.
const SETTLE: Duration = Duration::from_millis(500);
const BETWEEN_WRITES: Duration = Duration::from_millis(50);
const AFTER_FAILURE: Duration = Duration::from_secs(5);
const LONGEST_FOR_ONE: Duration = Duration::from_millis(500);

pub(super) async fn run(api: &Api, store: &Store, metrics: &Metrics, queue: &ScrapeQueue) {
    let mut pace = interval(BETWEEN_WRITES);
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut writer = Writer { api, store, metrics, queue, pace };
    queue.push_all();
    loop {
        queue.wait().await;
        sleep(SETTLE).await;
        let parts = store.with_context(|context| parts_of(queue.take(), context)).into_iter();
        let workloads =
            parts.flat_map(|part| store.with_context(|context| synced_workloads(&part, context)));
        let mut has_failed = false;
        for workload in workloads {
            if let Err(error) = writer.sync(&workload).await {
                queue.push(&workload.namespace, Some(&workload.name));
                // A conflict means only that a newer version is on its way.
                if !error.is_conflict() {
                    tracing::warn!(
                        object = workload.to_string(),
                        error = error.to_string(),
                        "cannot sync scrape annotations"
                    );
                    has_failed = true;
                }
            }
            tokio::task::consume_budget().await;
        }
        if has_failed {
            sleep(AFTER_FAILURE).await;
        }
    }
}

/// Everything is gone through one namespace at a time, so that little is held at once.
fn parts_of(due: Due, context: Context) -> BTreeSet<Part> {
    if let Due::Parts(parts) = due {
        return parts;
    }
    let mut namespaces = BTreeSet::new();
    namespaces.extend(context.cluster.workloads(None).map(|workload| &workload.meta.namespace));
    namespaces.into_iter().map(|name| Part { namespace: name.clone(), maker: None }).collect()
}

fn synced_workloads(Part { namespace, maker }: &Part, context: Context) -> Vec<ObjectRef> {
    let mut workloads: Vec<_> = match maker {
        None => context.cluster.workloads(Some(namespace)).collect(),
        Some(maker) => context.cluster.workloads_behind(namespace, maker).collect(),
    };
    workloads.retain(|workload| sync_of(workload, context).is_some());
    workloads.into_iter().map(Workload::reference).collect()
}

/// `None` unless the workload's annotations are to be kept in line.
fn sync_of<'a>(workload: &'a Workload, context: Context<'a>) -> Option<Sync<'a>> {
    let pod_set = workload.editable_pod_set()?;
    let policy = scrape::policy(pod_set, context)?;
    let is_synced = policy.mode == Mode::Enforce
        && policy.spec.sync != ScrapeSync::AdmissionOnly
        && scrape::knows_services(context)
        && workload.meta.deletion_timestamp.is_none();
    is_synced.then_some(Sync { pod_set, policy, context, are_jobs_new: false })
}

/// The workload itself if its template is to be patched, and then its pods that are.
fn objects_behind(sync @ Sync { pod_set, .. }: Sync) -> Vec<ObjectRef> {
    let mut behind = Vec::new();
    if sync.is_template_behind() {
        behind.push(pod_set.workload.reference());
    }
    for pod in sync.pods_behind() {
        behind.push(ObjectRef::new("v1", "Pod", pod_set.namespace(), &pod));
    }
    behind
}

/// For the workload or one of its pods, as the API server has just returned it.
fn changes_to(sync: Sync, name: &ObjectRef, object: Json) -> Option<Changes> {
    let kind = WorkloadKind::of(name)?;
    if kind.is_pod() {
        return Some(sync.changes_to_pod(&name.name, &Pod::read(object).ok()?.live()?.shape));
    }
    let current = Workload::read(kind, object, &name.namespace).ok()?;
    Some(sync.changes_to_template(current.editable_pod_set()?))
}

struct Writer<'a> {
    api: &'a Api,
    store: &'a Store,
    metrics: &'a Metrics,
    queue: &'a ScrapeQueue,
    pace: Interval,
}

impl Writer<'_> {
    async fn sync(&mut self, workload: &ObjectRef) -> Result<(), ApiError> {
        let behind = self.if_still_synced(workload, |sync| Some(objects_behind(sync)));
        for object in behind.unwrap_or_default() {
            self.pace.tick().await;
            self.patch(workload, &object).await?;
        }
        Ok(())
    }

    /// Decides again on the object as it is now, and patches only that version of it.
    async fn patch(&self, workload: &ObjectRef, name: &ObjectRef) -> Result<(), ApiError> {
        let Some(kind) = WorkloadKind::of(name) else { return Ok(()) };
        let Some(object) = self.api.get(name).await? else { return Ok(()) };
        let changes =
            self.if_still_synced(workload, |sync| changes_to(sync, name, Json::Tree(&object)));
        let Some(changes) = changes.filter(|changes| !changes.is_empty()) else { return Ok(()) };

        let version = &object["metadata"]["resourceVersion"];
        let mut patch: Value = json!({"metadata": {"resourceVersion": version}});
        FieldPath::of_keys(kind.annotations_path()).set(&mut patch, json!(changes));
        let result = self.api.merge(name, &patch).await;
        self.metrics.count_write("scrape", &result);
        result.inspect(|()| tracing::info!(object = name.to_string(), "synced scrape annotations"))
    }

    /// This runs on the thread of the watches, so a workload that takes too long is left as it is.
    fn if_still_synced<T>(
        &self,
        workload: &ObjectRef,
        read: impl FnOnce(Sync) -> Option<T>,
    ) -> Option<T> {
        let decide = |context: Context| {
            let sync = sync_of(context.cluster.workload(workload)?, context)?;
            let are_jobs_new = self.queue.are_jobs_new(context.cluster.scrapers.changes());
            read(Sync { are_jobs_new, ..sync })
        };
        let done =
            deadline::until(Instant::now() + LONGEST_FOR_ONE, || self.store.with_context(decide));
        done.unwrap_or_else(|| {
            tracing::warn!(
                object = workload.to_string(),
                "too many targets to sync scrape annotations"
            );
            None
        })
    }
}
