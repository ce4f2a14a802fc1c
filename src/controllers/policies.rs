//! Policies as custom resources: puts them in force as they change, and reports on them in their status.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Shared;
use super::watch::{Health, Sink, Watch};
use crate::api::Api;
use crate::metrics::level;
use crate::objects::meta::ObjectRef;
use crate::objects::{FieldError, to_value};
use crate::policy::{API_VERSION, KINDS, Policies, Policy, PolicyStatus};

const STATUS_POLL: Duration = Duration::from_secs(5);

#[derive(Clone)]
struct Stored {
    policy: Result<Policy, FieldError>,
    generation: i64,
    status: Value,
}

#[derive(Default)]
pub(super) struct Catalogue(Mutex<Shelves>);

#[derive(Default)]
struct Shelves {
    /// By the kind's plural and the policy's name.
    stored: BTreeMap<(&'static str, String), Stored>,
    absent_kinds: BTreeSet<&'static str>,
}

pub(super) fn watch(api: &Api, shared: &Arc<Shared>, catalogue: &Arc<Catalogue>) {
    for (kind, plural) in KINDS {
        shared.await_first(plural);
        let sink =
            PolicyKind { shared: shared.clone(), catalogue: catalogue.clone(), kind, plural };
        tokio::spawn(
            Watch::new(
                api.clone(),
                shared.clone(),
                ObjectRef::new(API_VERSION, kind, "", ""),
                false,
                sink,
            )
            .run(),
        );
    }
}

struct PolicyKind {
    shared: Arc<Shared>,
    catalogue: Arc<Catalogue>,
    kind: &'static str,
    plural: &'static str,
}

impl PolicyKind {
    /// With no CRD at all the built-in policies apply. With CRDs and no policies, nothing does.
    fn edit(&self, edit: impl FnOnce(&mut Shelves)) {
        let mut shelves = self.catalogue.0.lock();
        edit(&mut shelves);
        let valid = shelves.stored.values().filter_map(|stored| stored.policy.clone().ok());
        let all = if shelves.absent_kinds.len() == KINDS.len() {
            Policy::built_in()
        } else {
            valid.collect()
        };
        let policies = Policies::new(all, self.shared.policies().settings.clone());

        let metrics = &self.shared.metrics;
        let invalid = shelves
            .stored
            .iter()
            .filter(|((plural, _), stored)| *plural == self.plural && stored.policy.is_err());
        metrics
            .unreadable_objects
            .get_or_create(&[("resource", self.kind.into())])
            .set(level(invalid.count()));
        metrics.policies.set(level(policies.len()));
        self.shared.policies.send_replace(Arc::new(policies));
        self.shared.mark_changed(super::scrape_sync::EVERYWHERE);
    }
}

impl Sink for PolicyKind {
    fn put(&mut self, _: &str, name: &str, json: &RawValue) {
        let object = to_value(json).unwrap_or_default();
        let policy = Policy::read(&object);
        if let Err(error) = &policy {
            tracing::warn!(
                kind = self.kind,
                name,
                error = error.to_string(),
                "ignoring an invalid policy"
            );
        }
        let stored = Stored {
            policy,
            generation: object["metadata"]["generation"].as_i64().unwrap_or(0),
            status: object["status"].clone(),
        };
        self.edit(|shelves| drop(shelves.stored.insert((self.plural, name.into()), stored)));
    }

    fn remove(&mut self, _: &str, name: &str) {
        self.retain(&|_, other| other != name);
    }

    fn retain(&mut self, keep: &dyn Fn(&str, &str) -> bool) {
        let is_gone = |(plural, name): &(&str, String)| *plural == self.plural && !keep("", name);
        if self.catalogue.0.lock().stored.keys().any(is_gone) {
            self.edit(|shelves| shelves.stored.retain(|key, _| !is_gone(key)));
        }
    }

    /// While a watch is stale, the policies last seen stay in force.
    fn set_health(&mut self, health: Health) {
        match health {
            Health::Absent => self.edit(|shelves| shelves.absent_kinds.extend([self.plural])),
            Health::Current => {
                self.edit(|shelves| shelves.absent_kinds.retain(|plural| *plural != self.plural))
            }
            Health::Forbidden | Health::Stale(_) => return,
        }
        self.shared.arrived(self.plural);
    }
}

pub(super) async fn report_status(api: &Api, shared: &Shared, catalogue: &Catalogue) {
    let mut changes = shared.policies.subscribe();
    loop {
        let all = catalogue.0.lock().stored.clone();
        for ((plural, name), stored) in all {
            let Some(status) = status(api, shared, &stored)
                .await
                .map(|status| json!(status))
                .filter(|status| *status != stored.status)
            else {
                continue;
            };
            let kind =
                KINDS.iter().find(|(_, known)| *known == plural).map_or("", |(kind, _)| kind);
            let result = api
                .merge_status(
                    &ObjectRef::new(API_VERSION, kind, "", &name),
                    &json!({"status": status}),
                )
                .await;
            shared.metrics.count_write("policy-status", &result);
            if let Err(error) = result {
                tracing::warn!(
                    policy = name,
                    error = error.to_string(),
                    "cannot write a policy's status"
                );
            }
        }
        let _ = tokio::time::timeout(STATUS_POLL, changes.changed()).await;
        // Our own writes come back as changes: let them all arrive.
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// `None` while the API server cannot say whether an installer's kind exists.
async fn status(api: &Api, shared: &Shared, stored: &Stored) -> Option<PolicyStatus> {
    let mut status =
        PolicyStatus { observed_generation: stored.generation, ..PolicyStatus::default() };
    let policy = match &stored.policy {
        Ok(policy) => policy,
        Err(error) => return Some(PolicyStatus { message: error.to_string(), ..status }),
    };
    // Kubernetes 1.20 refuses an empty string in this patch.
    (status.valid, status.active, status.message) = (true, true, "in force".into());
    status.effective_mode = policy.mode().min(shared.policies().settings.cap).to_string();
    if let Some(installer) = policy.as_installer() {
        status.active = api.locate(&installer.config).await.ok()?.is_some();
        let documents = &shared.cluster.read().installer_objects;
        let unreadable = installer
            .documents()
            .find_map(|object| Some((object, documents.get(object)?.as_ref().err()?)));
        if !status.active {
            status.message = format!("waiting for the kind {}", installer.config.kind);
        } else if let Some((object, reason)) = unreadable {
            status.message = format!("cannot read {object}: {reason}");
        }
    }
    Some(status)
}
