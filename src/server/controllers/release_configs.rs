//! Watches the kinds that configure releases, such as HelmRelease, as policies and CRDs come and go.

use std::sync::Arc;

use serde_json::value::RawValue;
use tokio::task::JoinHandle;

use super::watch::{Health, Sink, Watcher, Watches};
use crate::client::ApiError;
use crate::model::cluster::Cluster;
use crate::model::installers::ConfigKind;
use crate::objects::meta::ObjectRef;
use crate::objects::to_value;
use crate::server::state::Store;

pub(super) async fn keep_watching(watcher: &Watcher, watches: &mut Watches) {
    watches.keep(watcher, wanted, start, forget).await;
}

fn forget(kind: &ObjectRef, cluster: &mut Cluster) {
    cluster.release_configs.retain(kind, &|_, _| false);
    cluster.release_configs.set_unread(kind, false);
}

async fn wanted(Watcher { api, store, .. }: &Watcher) -> Result<Vec<ObjectRef>, ApiError> {
    api.served(store.policies().installers.config_kinds().map(ConfigKind::objects).collect()).await
}

fn start(kind: &ObjectRef, watcher: &Watcher) -> JoinHandle<()> {
    let mut sink = ConfigSink { store: watcher.store.clone(), kind: kind.clone() };
    sink.set_health(Health::NOT_LISTED);
    watcher.start(kind.clone(), false, sink)
}

struct ConfigSink {
    store: Arc<Store>,
    kind: ObjectRef,
}

impl Sink for ConfigSink {
    fn put(&mut self, namespace: &str, name: &str, json: &RawValue) {
        let (name, policies) = (self.kind.at(namespace, name), self.store.policies());
        let kind = policies.installers.config_kind(&name);
        if let Some((kind, config)) = kind.zip(to_value(json).ok()) {
            self.store.write().release_configs.put(kind, &name, &config);
        }
    }

    fn remove(&mut self, namespace: &str, name: &str) {
        self.store.write().release_configs.remove(&self.kind.at(namespace, name));
    }

    fn retain(&mut self, keep: &dyn Fn(&str, &str) -> bool) {
        self.store.write().release_configs.retain(&self.kind, keep);
    }

    fn set_health(&mut self, health: Health) {
        self.store.write().release_configs.set_unread(&self.kind, health.doubt().is_some());
    }
}
