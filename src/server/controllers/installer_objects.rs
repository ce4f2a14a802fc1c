//! Watches, by name, the objects that installer policies refer to, as policies and CRDs come and
//! go.

use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;
use tokio::task::JoinHandle;

use super::watch::{Health, Sink, Watcher, Watches};
use crate::client::ApiError;
use crate::model::cluster::Cluster;
use crate::objects::meta::ObjectRef;
use crate::objects::to_value;
use crate::server::state::Store;

pub(super) async fn keep_watching(watcher: &Watcher, watches: &mut Watches) {
    watches.keep(watcher, wanted, start, forget).await;
}

fn forget(object: &ObjectRef, cluster: &mut Cluster) {
    cluster.installer_objects.remove(object);
}

/// A policy whose config's kind does not exist needs nothing watched.
async fn wanted(Watcher { api, store, .. }: &Watcher) -> Result<Vec<ObjectRef>, ApiError> {
    let mut wanted = Vec::new();
    for policy in &store.policies().installer {
        if policy.spec.has_targets() && api.locate(&policy.spec.config).await?.is_some() {
            wanted.extend(policy.spec.watched_objects().cloned());
        }
    }
    Ok(wanted)
}

fn start(object: &ObjectRef, watcher: &Watcher) -> JoinHandle<()> {
    let store = watcher.store.clone();
    let sink =
        ObjectSink { store, object: object.clone(), value: None, health: Health::NOT_LISTED };
    sink.publish();
    watcher.start(object.clone(), true, sink)
}

struct ObjectSink {
    store: Arc<Store>,
    object: ObjectRef,
    /// `None` while there is no such object.
    value: Option<Result<Value, String>>,
    health: Health,
}

impl ObjectSink {
    fn publish(&self) {
        let objects = &mut self.store.write().installer_objects;
        match (self.health.doubt(), &self.value) {
            (Some(doubt), _) => objects.insert(self.object.clone(), Err(doubt.into())),
            (None, Some(value)) => objects.insert(self.object.clone(), value.clone()),
            (None, None) => objects.remove(&self.object),
        };
    }
}

impl Sink for ObjectSink {
    fn put(&mut self, _: &str, _: &str, json: &RawValue) {
        self.value = Some(to_value(json).map_err(|error| error.to_string()));
        self.publish();
    }

    fn remove(&mut self, _: &str, _: &str) {
        self.value = None;
        self.publish();
    }

    fn retain(&mut self, keep: &dyn Fn(&str, &str) -> bool) {
        let namespace = match &self.value {
            Some(Ok(object)) => object["metadata"]["namespace"].as_str().unwrap_or_default(),
            _ => "",
        };
        if !keep(namespace, &self.object.name) {
            self.remove("", "");
        }
    }

    fn set_health(&mut self, health: Health) {
        self.health = health;
        self.publish();
    }
}
