//! Watches the kinds that operator policies read, as policies and CRDs come and go.

use std::sync::Arc;

use serde_json::value::RawValue;
use tokio::task::JoinHandle;

use super::watch::{Health, Sink, Watcher, Watches};
use crate::client::ApiError;
use crate::engine::mapping;
use crate::objects::meta::ObjectRef;
use crate::objects::to_value;
use crate::server::state::Store;

pub(super) async fn keep_watching(watcher: &Watcher, watches: &mut Watches) {
    watches.keep(watcher, wanted, start, |kind, cluster| cluster.custom.forget(kind)).await;
}

async fn wanted(Watcher { api, store, .. }: &Watcher) -> Result<Vec<ObjectRef>, ApiError> {
    api.served(store.policies().custom_kinds()).await
}

fn start(kind: &ObjectRef, watcher: &Watcher) -> JoinHandle<()> {
    let mut sink = ResourceSink { store: watcher.store.clone(), kind: kind.clone() };
    sink.set_health(Health::NOT_LISTED);
    watcher.start(kind.clone(), true, sink)
}

struct ResourceSink {
    store: Arc<Store>,
    kind: ObjectRef,
}

impl Sink for ResourceSink {
    fn put(&mut self, namespace: &str, name: &str, json: &RawValue) {
        let Ok(resource) = to_value(json) else { return self.remove(namespace, name) };
        let (name, policies) = (self.kind.at(namespace, name), self.store.policies());
        mapping::store(&name, resource, &policies, &mut self.store.write());
    }

    fn remove(&mut self, namespace: &str, name: &str) {
        self.store.write().custom.remove(&self.kind.at(namespace, name));
    }

    fn retain(&mut self, keep: &dyn Fn(&str, &str) -> bool) {
        self.store.write().custom.retain(&self.kind, keep);
    }

    fn set_health(&mut self, health: Health) {
        self.store.write().custom.set_stale(&self.kind, health.doubt());
    }

    /// An operator's conversion webhook can be down for long, which must not weaken other denials.
    fn is_read_while_stale(&self) -> bool {
        false
    }
}
