//! Says in each policy's status whether it is in force, and if not, why.

use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;

use super::policies::{Catalogue, Stored};
use crate::client::{Api, ApiError};
use crate::engine::policy::{InstallerPolicySpec, OperatorPolicySpec, PolicyStatus};
use crate::server::metrics::Metrics;
use crate::server::state::Store;

const POLL: Duration = Duration::from_secs(5);
/// Our own writes come back as changes, and are given this long to arrive.
const SETTLE: Duration = Duration::from_millis(200);

pub(super) async fn run(api: &Api, store: &Store, metrics: &Metrics, catalogue: &Mutex<Catalogue>) {
    let mut changes = store.policy_changes();
    loop {
        let all = catalogue.lock().stored.clone();
        for (policy, stored) in all {
            let Ok(status) = status(api, store, &stored).await else { continue };
            if json!(status) == stored.status {
                continue;
            }
            let result = api.merge_status(&policy, &json!({"status": status})).await;
            metrics.count_write("policy-status", &result);
            if let Err(error) = result {
                tracing::warn!(
                    policy = policy.name,
                    error = error.to_string(),
                    "cannot write a policy's status"
                );
            }
        }
        let _ = tokio::time::timeout(POLL, changes.changed()).await;
        tokio::time::sleep(SETTLE).await;
    }
}

/// Fails while the API server cannot say whether a policy's kind exists.
async fn status(api: &Api, store: &Store, stored: &Stored) -> Result<PolicyStatus, ApiError> {
    let mut status =
        PolicyStatus { observed_generation: stored.generation, ..PolicyStatus::default() };
    let policy = match &stored.policy {
        Ok(policy) => policy,
        Err(error) => return Ok(PolicyStatus { message: error.to_string(), ..status }),
    };
    status.valid = true;
    status.active = true;
    status.effective_mode = policy.mode().min(store.policies().settings.cap).to_string();
    // Kubernetes 1.20 refuses an empty string in this patch.
    status.message = "in force".into();

    if let Some(installer) = policy.as_installer() {
        if api.locate(&installer.config).await?.is_none() {
            status.active = false;
            status.message = format!("waiting for the kind {}", installer.config.kind);
        } else if let Some(message) = unreadable_object(installer, store) {
            status.message = message;
        }
    }
    if let Some(operator) = policy.as_operator() {
        if let Some(message) = why_inactive(operator, api, store).await? {
            status.active = false;
            status.message = message;
        } else if let Some(message) = unreadable_kind(operator, store) {
            status.message = message;
        }
    }
    Ok(status)
}

async fn why_inactive(
    OperatorPolicySpec { resource, .. }: &OperatorPolicySpec,
    api: &Api,
    store: &Store,
) -> Result<Option<String>, ApiError> {
    let Some(served) = api.locate(&resource.objects()).await? else {
        return Ok(Some(format!("waiting for the kind {}", resource.kind)));
    };
    let plural = served.resource.plural;
    if plural != resource.plural {
        return Ok(Some(format!("spec.resource.plural: the API server calls them {plural}")));
    }
    Ok(store.policies().fit.is_empty().then(|| "waiting for a FitPolicy".into()))
}

fn unreadable_kind(operator: &OperatorPolicySpec, store: &Store) -> Option<String> {
    let custom = &store.cluster.read().custom;
    operator.kinds().find_map(|kind| Some(format!("cannot read {kind}: {}", custom.doubt(&kind)?)))
}

fn unreadable_object(installer: &InstallerPolicySpec, store: &Store) -> Option<String> {
    let objects = &store.cluster.read().installer_objects;
    installer.watched_objects().find_map(|object| {
        let reason = objects.get(object)?.as_ref().err()?;
        Some(format!("cannot read {object}: {reason}"))
    })
}
