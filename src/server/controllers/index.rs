//! Feeds one kind into the index.

use std::sync::Arc;
use std::time::Duration;

use serde_json::value::RawValue;

use super::scrape_queue::ScrapeQueue;
use super::watch::{Health, Sink, Watcher};
use crate::model::cluster::{Cluster, Kind, kinds};
use crate::objects::Json;
use crate::server::metrics::{Metrics, level, resource_label};
use crate::server::state::{Awaited, Readiness, Store};

const SETTLE_AGAIN_AFTER: Duration = Duration::from_secs(1);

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
        };
        watcher.start_or_part(kind.objects(), kind.least_objects(), kind.is_decisive, sink);
    }
}

/// After a list, or much churn, a review would otherwise have to look at every workload.
pub(super) async fn keep_settled(store: &Store, readiness: &Readiness) {
    readiness.ready().await;
    loop {
        store.cluster.read().settle_outgoing();
        tokio::time::sleep(SETTLE_AGAIN_AFTER).await;
    }
}

struct IndexSink {
    kind: &'static Kind,
    store: Arc<Store>,
    metrics: Arc<Metrics>,
    readiness: Arc<Readiness>,
    scrape_queue: Arc<ScrapeQueue>,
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

    fn change(&self, change: impl FnOnce(&mut Cluster)) {
        let mut cluster = self.store.write();
        let before = cluster.malformed(self.kind);
        change(&mut cluster);
        let malformed = cluster.malformed(self.kind);
        if malformed != before {
            let label = resource_label(&self.kind.least_objects().to_string());
            self.metrics.unreadable_objects.get_or_create(&label).set(level(malformed));
        }
    }
}

impl Sink for IndexSink {
    fn put(&mut self, namespace: &str, name: &str, json: &RawValue) {
        let (item, fault) = self.kind.project(namespace, name, Json::Text(json));
        if let Some(error) = fault {
            let (resource, error) = (self.kind.plural, error.to_string());
            tracing::warn!(resource, namespace, name, error, "skipping a malformed object");
        }
        if !self.store.cluster.read().holds(&item) {
            // The scrape controller runs on this thread, so it cannot look before the put.
            if let Some(controller) = item.controller_of_pod() {
                self.scrape_queue.push(namespace, Some(controller));
            }
            self.wake_scrape(namespace, name);
            self.change(|cluster| cluster.put(item));
        }
    }

    fn remove(&mut self, namespace: &str, name: &str) {
        self.change(|cluster| cluster.remove(self.kind, namespace, name));
        self.wake_scrape(namespace, name);
    }

    fn retain(&mut self, keep: &dyn Fn(&str, &str) -> bool) {
        self.change(|cluster| cluster.retain(self.kind, keep));
    }

    fn set_health(&mut self, health: Health) {
        self.store.write().set_gap(self.kind, health.doubt());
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
