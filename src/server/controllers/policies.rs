//! Policies as custom resources: puts them in force as they change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use serde_json::value::RawValue;

use super::scrape_queue::ScrapeQueue;
use super::watch::{Health, Sink, Watcher};
use crate::engine::policy::{API_VERSION, KINDS, Policies, Policy};
use crate::objects::meta::ObjectRef;
use crate::objects::{FieldError, to_value};
use crate::server::metrics::{Metrics, level, resource_label};
use crate::server::state::{Awaited, Readiness, Store};

/// Every policy object in the cluster, valid or not.
#[derive(Default)]
pub(super) struct Catalogue {
    pub stored: BTreeMap<ObjectRef, Stored>,
    /// The kinds that have no CRD.
    absent_kinds: BTreeSet<&'static str>,
}

#[derive(Clone)]
pub(super) struct Stored {
    pub policy: Result<Policy, FieldError>,
    pub generation: i64,
    pub status: Value,
}

impl Catalogue {
    /// With no CRD at all the built-in policies apply. With CRDs and no policies, nothing does.
    fn in_force(&self) -> Vec<Policy> {
        if self.absent_kinds.len() == KINDS.len() {
            return Policy::built_in();
        }
        self.stored.values().filter_map(|stored| stored.policy.clone().ok()).collect()
    }
}

pub(super) fn watch_all(
    watcher: &Watcher,
    readiness: &Arc<Readiness>,
    scrape_queue: &Arc<ScrapeQueue>,
    catalogue: &Arc<Mutex<Catalogue>>,
) {
    for (kind, plural) in KINDS {
        readiness.wait_for(Awaited::Policies(plural));
        let sink = PolicySink {
            kind,
            plural,
            catalogue: catalogue.clone(),
            store: watcher.store.clone(),
            metrics: watcher.metrics.clone(),
            readiness: readiness.clone(),
            scrape_queue: scrape_queue.clone(),
        };
        watcher.start(sink.reference(""), false, sink);
    }
}

struct PolicySink {
    kind: &'static str,
    plural: &'static str,
    catalogue: Arc<Mutex<Catalogue>>,
    store: Arc<Store>,
    metrics: Arc<Metrics>,
    readiness: Arc<Readiness>,
    scrape_queue: Arc<ScrapeQueue>,
}

impl PolicySink {
    fn reference(&self, name: &str) -> ObjectRef {
        ObjectRef::new(API_VERSION, self.kind, "", name)
    }

    fn put_in_force(&self, catalogue: &Catalogue) {
        let of_kind = catalogue.stored.iter().filter(|(name, _)| name.kind == self.kind);
        let invalid = of_kind.filter(|(_, stored)| stored.policy.is_err()).count();
        self.metrics
            .unreadable_objects
            .get_or_create(&resource_label(self.kind))
            .set(level(invalid));

        let policies = Policies::new(catalogue.in_force(), self.store.policies().settings.clone());
        self.metrics.policies.set(level(policies.len()));
        self.store.set_policies(policies);
        self.scrape_queue.push_all();
    }
}

impl Sink for PolicySink {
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
        let generation = object["metadata"]["generation"].as_i64().unwrap_or(0);
        let stored = Stored { policy, generation, status: object["status"].clone() };

        let mut catalogue = self.catalogue.lock();
        catalogue.stored.insert(self.reference(name), stored);
        self.put_in_force(&catalogue);
    }

    fn remove(&mut self, _: &str, name: &str) {
        self.retain(&|_, other| other != name);
    }

    fn retain(&mut self, keep: &dyn Fn(&str, &str) -> bool) {
        let mut catalogue = self.catalogue.lock();
        let before = catalogue.stored.len();
        catalogue.stored.retain(|policy, _| policy.kind != self.kind || keep("", &policy.name));
        if catalogue.stored.len() != before {
            self.put_in_force(&catalogue);
        }
    }

    /// While a watch is stale, the policies last seen stay in force.
    fn set_health(&mut self, health: Health) {
        let mut catalogue = self.catalogue.lock();
        match health {
            Health::Absent => {
                catalogue.absent_kinds.insert(self.kind);
            }
            Health::Current => {
                catalogue.absent_kinds.remove(self.kind);
            }
            // A role that was written for a release without this kind must not keep a replica from
            // getting ready.
            Health::Forbidden if matches!(self.kind, "OperatorPolicy" | "AcceptPolicy") => {}
            Health::Forbidden | Health::Stale(_) => return,
        }
        self.put_in_force(&catalogue);
        self.readiness.arrived(Awaited::Policies(self.plural));
    }
}
