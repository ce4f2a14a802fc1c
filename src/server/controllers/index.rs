//! Feeds one kind into the index.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::value::RawValue;

use super::scrape_queue::ScrapeQueue;
use super::watch::{Health, Sink, Watcher};
use crate::model::cluster::{Gap, Kind, kinds};
use crate::objects::Json;
use crate::server::metrics::{Metrics, level, resource_label};
use crate::server::state::{Awaited, Readiness, Store};

pub(super) fn watch_all(
    watcher: &Watcher,
    readiness: &Arc<Readiness>,
    scrape_queue: &Arc<ScrapeQueue>,
) {
    for kind in kinds::all() {
        readiness.wait_for(Awaited::Objects(kind.plural));
        let sink = IndexSink {
            kind,
            store: watcher.store.clone(),
            metrics: watcher.metrics.clone(),
            readiness: readiness.clone(),
            scrape_queue: scrape_queue.clone(),
            health: Health::NOT_LISTED,
            malformed: BTreeSet::new(),
        };
        watcher.start_or_part(kind.objects(), kind.least_objects(), kind.is_decisive, sink);
    }
}

struct IndexSink {
    kind: &'static Kind,
    store: Arc<Store>,
    metrics: Arc<Metrics>,
    readiness: Arc<Readiness>,
    scrape_queue: Arc<ScrapeQueue>,
    health: Health,
    /// The namespace and name of each object that is skipped.
    malformed: BTreeSet<(String, String)>,
}

impl IndexSink {
    /// For any kind but pods, which wake their controller.
    fn wake_scrape(&self, namespace: &str, name: &str) {
        if !self.kind.affects_scrape || *self.kind == kinds::PODS {
            return;
        }
        if self.kind.is_workload() {
            self.scrape_queue.push(namespace, Some(name));
        } else {
            // The one such kind without a namespace is Namespace itself.
            self.scrape_queue.push(if self.kind.is_namespaced() { namespace } else { name }, None);
        }
    }

    fn retain_malformed(&mut self, keep: impl Fn(&str, &str) -> bool) {
        let before = self.malformed.len();
        self.malformed.retain(|(namespace, name)| keep(namespace, name));
        if self.malformed.len() != before {
            self.publish_malformed();
        }
    }

    fn forget_malformed(&mut self, namespace: &str, name: &str) {
        self.retain_malformed(|other_namespace, other| {
            (other_namespace, other) != (namespace, name)
        });
    }

    fn publish_malformed(&self) {
        let label = resource_label(&self.kind.least_objects().to_string());
        self.metrics.unreadable_objects.get_or_create(&label).set(level(self.malformed.len()));
        self.publish_gap();
    }

    fn publish_gap(&self) {
        let is_incomplete = self.kind.needs_every_object() && !self.malformed.is_empty();
        let reason = self.health.doubt().or(is_incomplete.then_some(Gap::MALFORMED));
        self.store.write().set_gap(self.kind, reason);
    }
}

impl Sink for IndexSink {
    fn put(&mut self, namespace: &str, name: &str, json: &RawValue) {
        match self.kind.project(namespace, name, Json::Text(json)) {
            Ok(item) => {
                if !self.store.cluster.read().holds(&item) {
                    // The scrape controller runs on this thread, so it cannot look before the put.
                    if let Some(controller) = item.controller_of_pod() {
                        self.scrape_queue.push(namespace, Some(controller));
                    }
                    self.wake_scrape(namespace, name);
                    self.store.write().put(item);
                }
                self.forget_malformed(namespace, name);
            }
            Err(error) => {
                tracing::warn!(
                    resource = self.kind.plural,
                    namespace,
                    name,
                    error = error.to_string(),
                    "skipping a malformed object"
                );
                self.malformed.insert((namespace.into(), name.into()));
                self.publish_malformed();
                self.store.write().remove(self.kind, namespace, name);
            }
        }
    }

    fn remove(&mut self, namespace: &str, name: &str) {
        self.store.write().remove(self.kind, namespace, name);
        self.wake_scrape(namespace, name);
        self.forget_malformed(namespace, name);
    }

    fn retain(&mut self, keep: &dyn Fn(&str, &str) -> bool) {
        self.store.write().retain(self.kind, keep);
        self.retain_malformed(keep);
    }

    fn set_health(&mut self, health: Health) {
        self.health = health;
        self.publish_gap();
        // A replica that lags, or may not read a lesser kind, still has most to offer.
        let does_without =
            health == Health::BEHIND || (health == Health::Forbidden && !self.kind.is_essential());
        if health.doubt().is_none() || does_without {
            self.readiness.arrived(Awaited::Objects(self.kind.plural));
        }
        if *self.kind == kinds::SERVICES.kind {
            self.scrape_queue.push_all();
        }
    }

    /// Policies match by the labels of namespaces, gap or no gap.
    fn is_read_while_hidden(&self) -> bool {
        *self.kind == kinds::NAMESPACES.kind
    }
}
