//! Watches, by name, the objects that installer policies refer to, as policies and CRDs come and go.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use serde_json::value::RawValue;
use tokio::task::JoinHandle;

use super::Shared;
use super::watch::{Health, Sink, Watch};
use crate::api::{Api, ApiError};
use crate::objects::meta::ObjectRef;
use crate::objects::to_value;

const POLL: Duration = Duration::from_secs(5);

pub(super) async fn keep_watching(api: Api, shared: Arc<Shared>) {
    let mut policies = shared.policies.subscribe();
    let mut watches = BTreeMap::<ObjectRef, JoinHandle<()>>::new();
    loop {
        if let Ok(wanted) = wanted(&api, &shared).await {
            for (object, watch) in
                watches.extract_if(.., |object, _| !wanted.contains(object)).collect::<Vec<_>>()
            {
                watch.abort();
                let _ = watch.await;
                shared.cluster.write().installer_objects.remove(&object);
            }
            for object in wanted {
                watches.entry(object).or_insert_with_key(|object| {
                    let sink = Document {
                        shared: shared.clone(),
                        object: object.clone(),
                        value: None,
                        doubt: Some("not listed yet"),
                    };
                    sink.publish();
                    tokio::spawn(
                        Watch::new(api.clone(), shared.clone(), object.clone(), true, sink).run(),
                    )
                });
            }
        }
        let _ = tokio::time::timeout(POLL, policies.changed()).await;
    }
}

/// A policy whose config's kind does not exist needs nothing watched.
async fn wanted(api: &Api, shared: &Shared) -> Result<BTreeSet<ObjectRef>, ApiError> {
    let mut wanted = BTreeSet::new();
    for policy in
        shared.policies().installer.iter().filter(|policy| policy.spec.targets().next().is_some())
    {
        if api.locate(&policy.spec.config).await?.is_some() {
            wanted.extend(policy.spec.documents().cloned());
        }
    }
    Ok(wanted)
}

struct Document {
    shared: Arc<Shared>,
    object: ObjectRef,
    value: Option<Result<Value, String>>,
    doubt: Option<&'static str>,
}

impl Document {
    fn publish(&self) {
        let documents = &mut self.shared.cluster.write().installer_objects;
        match self.doubt.map(|doubt| Err(doubt.into())).or_else(|| self.value.clone()) {
            Some(value) => documents.insert(self.object.clone(), value),
            None => documents.remove(&self.object),
        };
    }
}

impl Sink for Document {
    fn put(&mut self, _: &str, _: &str, json: &RawValue) {
        self.value = Some(to_value(json).map_err(|error| error.to_string()));
        self.publish();
    }

    fn remove(&mut self, _: &str, _: &str) {
        self.value = None;
        self.publish();
    }

    fn retain(&mut self, keep: &dyn Fn(&str, &str) -> bool) {
        let metadata = self.value.iter().flatten().map(|value| &value["metadata"]).next();
        if !keep(
            metadata.and_then(|metadata| metadata["namespace"].as_str()).unwrap_or_default(),
            &self.object.name,
        ) {
            self.remove("", "");
        }
    }

    fn set_health(&mut self, health: Health) {
        self.doubt = health.doubt();
        self.publish();
    }
}
