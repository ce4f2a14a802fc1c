//! Keeps what the index knows of scrapers current: Prometheus Operator's resources, whose pods each
//! scraper may list, and the ConfigMaps that those which count mount. It reads no Secret.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::value::RawValue;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::scrape_queue::ScrapeQueue;
use super::watch::{Health, Sink, Watcher, Watches};
use crate::client::ScraperRights;
use crate::engine::rules::scrape;
use crate::model::cluster::Cluster;
use crate::model::cluster::scrapers::resource_kinds;
use crate::model::scraping::{ConfigFiles, RESOURCE_KINDS};
use crate::objects::Json;
use crate::objects::meta::ObjectRef;
use crate::server::state::{Awaited, Readiness, Store};

/// It also paces the questions to the API server.
const POLL: Duration = Duration::from_millis(500);
const WHILE_STARTING: Duration = Duration::from_millis(10);
/// Tenants can make any number of scrapers. Those that count everywhere come first.
const MOST_CONFIG_MAPS: usize = 256;

pub(super) fn start(watcher: &Watcher, readiness: &Arc<Readiness>, queue: &Arc<ScrapeQueue>) {
    for (kind, (_, name)) in resource_kinds().into_iter().zip(RESOURCE_KINDS) {
        let awaited = Awaited::Objects(name);
        readiness.wait_for(awaited);
        let (store, readiness) = (watcher.store.clone(), readiness.clone());
        watcher.start(kind.clone(), false, ResourceSink { kind, store, readiness, awaited });
    }
    readiness.wait_for(Awaited::Scrapers);
    let (own, readiness, queue) = (watcher.clone(), readiness.clone(), queue.clone());
    let mut keeper = Keeper::default();
    super::start("scrapers", &watcher.metrics, async move || {
        keeper.keep(&own, &readiness, &queue).await
    });
}

#[derive(Default)]
struct Keeper {
    watches: Watches,
    rights: ScraperRights,
    logged: BTreeSet<String>,
}

impl Keeper {
    async fn keep(&mut self, watcher: &Watcher, readiness: &Readiness, queue: &ScrapeQueue) {
        readiness.objects_listed().await;
        let store = &watcher.store;
        loop {
            let has_asked_all = self.ask_for_rights(watcher).await;
            let mut mounted = store.cluster.read().scrapers.mounted();
            mounted.truncate(if store.policies().scrape.is_empty() { 0 } else { MOST_CONFIG_MAPS });
            let forget = |name: &ObjectRef, cluster: &mut Cluster| {
                cluster.scrapers.put_config_map(name.clone(), None);
            };
            self.watches.set(watcher, &mounted, watch_config_map, forget).await;
            queue.push_if_jobs_changed(store.cluster.read().scrapers.changes());
            self.log_unknown_jobs(store);

            let is_listed = |name: &ObjectRef| {
                let cluster = store.cluster.read();
                let doubt =
                    cluster.scrapers.config_map(name).and_then(|files| files.as_ref().err());
                doubt.map(String::as_str) != Health::NOT_LISTED.doubt()
            };
            if has_asked_all && mounted.iter().all(is_listed) {
                readiness.arrived(Awaited::Scrapers);
            }
            let is_starting = readiness.is_waiting_for(Awaited::Scrapers);
            sleep(if is_starting { WHILE_STARTING } else { POLL }).await;
        }
    }

    /// Returns whether it was known already of every scraper if it counts.
    async fn ask_for_rights(&mut self, Watcher { api, store, .. }: &Watcher) -> bool {
        let due = self.rights.due(&store.cluster.read(), None);
        let has_asked_all = !self.rights.is_any_first(&due);
        if let Err(error) = self.rights.ask(api, due).await {
            tracing::warn!(
                error = error.to_string(),
                "a scraper counts unchecked: cannot create a SubjectAccessReview"
            );
        }
        for (name, rights) in self.rights.known() {
            if store.cluster.read().scrapers.rights(&name) != Some(&rights) {
                store.write().scrapers.put_rights(name, rights);
            }
        }
        has_asked_all
    }

    /// Each once, for as long as it lasts.
    fn log_unknown_jobs(&mut self, store: &Store) {
        let unknown = store.with_context(scrape::unknown_scrapers).into_iter();
        let lasting = unknown.filter(|(_, why)| !why.is_hidden_because(Health::NOT_LISTED.doubt()));
        let lines: BTreeSet<_> =
            lasting.map(|(name, why)| scrape::wording::unknown_scraper(&name, &why)).collect();
        lines.difference(&self.logged).for_each(|line| tracing::warn!("{line}"));
        self.logged = lines;
    }
}

struct ResourceSink {
    kind: ObjectRef,
    store: Arc<Store>,
    readiness: Arc<Readiness>,
    awaited: Awaited,
}

impl ResourceSink {
    fn reference(&self, namespace: &str, name: &str) -> ObjectRef {
        ObjectRef::new(&self.kind.api_version, &self.kind.kind, namespace, name)
    }
}

impl Sink for ResourceSink {
    fn put(&mut self, namespace: &str, name: &str, json: &RawValue) {
        let name = self.reference(namespace, name);
        if let Err(error) = self.store.write().scrapers.put_resource(&name, Json::Text(json)) {
            tracing::warn!(
                object = name.to_string(),
                error = error.to_string(),
                "skipping a malformed object"
            );
        }
    }

    fn remove(&mut self, namespace: &str, name: &str) {
        self.store.write().scrapers.put(self.reference(namespace, name), None);
    }

    fn retain(&mut self, keep: &dyn Fn(&str, &str) -> bool) {
        let scrapers = &mut self.store.write().scrapers;
        let own = scrapers.iter().map(|(name, _)| name).filter(|name| self.kind.covers(name));
        let gone: Vec<_> = own.filter(|name| !keep(&name.namespace, &name.name)).cloned().collect();
        gone.into_iter().for_each(|name| scrapers.put(name, None));
    }

    /// Where RBAC hides the resources, the StatefulSets that were made for them stand in.
    fn set_health(&mut self, health: Health) {
        if health != Health::NOT_LISTED {
            self.readiness.arrived(self.awaited);
        }
    }
}

fn watch_config_map(name: &ObjectRef, watcher: &Watcher) -> JoinHandle<()> {
    let (name, store) = (name.clone(), watcher.store.clone());
    let sink = ConfigMapSink { name, store, files: None, doubt: Health::NOT_LISTED.doubt() };
    sink.publish();
    watcher.start(sink.name.clone(), false, sink)
}

struct ConfigMapSink {
    name: ObjectRef,
    store: Arc<Store>,
    /// `None` while there is no such ConfigMap.
    files: Option<Result<ConfigFiles, String>>,
    doubt: Option<&'static str>,
}

impl ConfigMapSink {
    fn publish(&self) {
        let files = self.doubt.map_or_else(|| self.files.clone(), |doubt| Some(Err(doubt.into())));
        self.store.write().scrapers.put_config_map(self.name.clone(), files);
    }
}

impl Sink for ConfigMapSink {
    fn put(&mut self, _: &str, _: &str, json: &RawValue) {
        self.files = Some(ConfigFiles::read(Json::Text(json)));
        self.publish();
    }

    fn remove(&mut self, _: &str, _: &str) {
        self.files = None;
        self.publish();
    }

    fn retain(&mut self, keep: &dyn Fn(&str, &str) -> bool) {
        if !keep(&self.name.namespace, &self.name.name) {
            self.remove("", "");
        }
    }

    /// What has been read stands through an outage of the API server, in which it cannot change.
    fn set_health(&mut self, health: Health) {
        if self.doubt.is_some() || health == Health::Forbidden {
            self.doubt = health.doubt();
            self.publish();
        }
    }
}
