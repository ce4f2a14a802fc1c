//! Keeps the record of hand edits, in a ConfigMap that every replica writes and watches.
//!
//! A request that was admitted may still fail, so an edit is recorded once the stored object shows
//! it. The leader also sweeps out the edits that ended where no webhook saw it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::watch::{Health, Sink, Watcher};
use crate::client::ApiError;
use crate::engine::rules::installer::resets::{Sighting, still_standing};
use crate::model::installers::{Amendment, HandEdit, Record};
use crate::objects::Json;
use crate::objects::meta::{FIELD_MANAGER, ObjectRef};
use crate::objects::tags::Tags;
use crate::objects::{FieldError, to_value};
use crate::server::state::Store;

/// The pauses before each look at an object, in milliseconds. Other webhooks can take seconds.
const LOOKS: [u64; 6] = [20, 60, 200, 700, 2000, 8000];
const AT_ONCE: usize = 32;
/// The pauses before each try to write the record, in milliseconds.
const TRIES: [u64; 7] = [0, 10, 50, 200, 1000, 5000, 20_000];
/// A replica is ready without the record, which comes a moment later.
const UNTIL_LISTED: Duration = Duration::from_secs(2);
const BETWEEN_SWEEPS: Duration = Duration::from_mins(1);
const BETWEEN_OBJECTS: Duration = Duration::from_millis(100);

/// A write that was admitted, and is no dry run.
pub struct Admitted {
    pub object: ObjectRef,
    /// The stored resource version, unless the write changes nothing.
    pub replaces: Option<String>,
    pub sighting: Sighting,
}

pub type Queue = mpsc::Receiver<Admitted>;

/// An edit that finds the queue full has been warned of, and is not recorded.
pub fn queue() -> (mpsc::Sender<Admitted>, Queue) {
    mpsc::channel(1024)
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Api(#[from] ApiError),
    /// It may be a later release's, so it is left as it is.
    #[error("the stored one cannot be read: {0}")]
    Unreadable(#[from] FieldError),
}

#[derive(Clone)]
pub(super) struct Recorder {
    watcher: Watcher,
    config_map: Option<ObjectRef>,
}

impl Recorder {
    pub fn start(watcher: &Watcher, namespace: Option<&str>) -> Self {
        let config_map = namespace.map(Record::config_map);
        if let Some(name) = &config_map {
            watcher.start(
                name.clone(),
                false,
                RecordSink { store: watcher.store.clone(), name: name.clone() },
            );
        }
        Self { watcher: watcher.clone(), config_map }
    }

    pub async fn record(&self, queue: &mut Queue) {
        let admitted = futures::stream::poll_fn(|context| queue.poll_recv(context));
        let amendments = admitted.map(|write| self.confirm(write)).buffer_unordered(AT_ONCE);
        let mut batches = std::pin::pin!(amendments.ready_chunks(AT_ONCE));
        while let Some(batch) = batches.next().await {
            self.amend(&batch).await;
        }
        // Only a server that is stopping closes the queue.
        std::future::pending().await
    }

    /// Where the object cannot be read, the request is taken at its word.
    async fn confirm(&self, Admitted { object, replaces, sighting }: Admitted) -> Amendment {
        let Sighting { mut made, mut ended } = sighting;
        let known = self.known(&object);
        let (mut live, mut is_stored) = (None, false);
        for pause in LOOKS {
            sleep(Duration::from_millis(pause)).await;
            match self.watcher.api.list_one(&object).await {
                Ok(found) => live = Some(found.unwrap_or_default()),
                Err(error) if error.is_forbidden() => break,
                Err(_) => continue,
            }
            is_stored = live.as_ref().is_some_and(|live| shows(live, replaces.as_deref(), &made));
            if is_stored {
                break;
            }
        }
        let Some(live) = live else { return Amendment { ended, made } };
        if !is_stored {
            // It was refused, or another write has followed it at once.
            let known = self.known(&object);
            made.retain(|new| known.iter().all(|old| old.field != new.field));
            ended.clear();
        }
        let is_left =
            |old: &HandEdit| !ended.contains(old) && made.iter().all(|new| new.field != old.field);
        let edits: Vec<_> = known.iter().filter(|old| is_left(old)).chain(&made).cloned().collect();
        self.amendment(known, &edits, &live)
    }

    /// From the `known` edits of an object to those of the `edits` that it has now.
    fn amendment(&self, mut known: Vec<HandEdit>, edits: &[HandEdit], live: &Value) -> Amendment {
        let standing = still_standing(edits, live, &self.watcher.store.policies());
        let made = standing.iter().filter(|edit| !known.contains(edit)).cloned().collect();
        known.retain(|edit| !standing.contains(edit));
        Amendment { ended: known, made }
    }

    fn known(&self, object: &ObjectRef) -> Vec<HandEdit> {
        self.watcher.store.cluster.read().hand_edits.of(object).cloned().collect()
    }

    pub async fn sweep(&self) {
        sleep(UNTIL_LISTED).await;
        loop {
            let objects: BTreeSet<_> = self.watcher.store.with_context(|context| {
                context.cluster.hand_edits.edits.iter().map(|edit| edit.object.clone()).collect()
            });
            self.watcher.store.write().edited_tags.retain(|object, _| objects.contains(object));
            for object in objects {
                let known = self.known(&object);
                if let Ok(live) = self.watcher.api.list_one(&object).await {
                    let live = live.unwrap_or_default();
                    let tags = Tags::read(Json::Tree(&live));
                    self.watcher.store.write().edited_tags.insert(object, tags);
                    self.amend(&[self.amendment(known.clone(), &known, &live)]).await;
                }
                sleep(BETWEEN_OBJECTS).await;
            }
            sleep(BETWEEN_SWEEPS).await;
        }
    }

    async fn amend(&self, amendments: &[Amendment]) {
        if amendments
            .iter()
            .all(|amendment| amendment.ended.is_empty() && amendment.made.is_empty())
        {
            return;
        }
        let Some(config_map) = &self.config_map else {
            return self.watcher.store.write().hand_edits.amend(amendments);
        };
        let mut result = Ok(());
        for pause in TRIES {
            sleep(Duration::from_millis(pause)).await;
            result = self.swap(config_map, amendments).await;
            if !matches!(&result, Err(Failure::Api(error)) if !error.is_forbidden()) {
                break;
            }
        }
        self.watcher.metrics.count_write("hand-edits", &result);
        if let Err(error) = result {
            tracing::warn!(error = error.to_string(), "cannot write the record of hand edits");
        }
    }

    /// Fails with a conflict if another replica has written meanwhile.
    async fn swap(&self, name: &ObjectRef, amendments: &[Amendment]) -> Result<(), Failure> {
        let api = &self.watcher.api;
        let stored = api.list_one(name).await?;
        let mut record =
            stored.as_ref().map(Record::from_config_map).transpose()?.unwrap_or_default();
        record.amend(amendments);
        let metadata = json!({
            "name": name.name,
            "labels": {"app.kubernetes.io/managed-by": FIELD_MANAGER},
            "resourceVersion": stored.as_ref().map(|stored| &stored["metadata"]["resourceVersion"]),
        });
        let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": record.to_data()});
        match stored {
            Some(_) => Ok(api.merge(name, &config_map).await?),
            None => Ok(api.create(name, &config_map).await?),
        }
    }
}

/// Whether the `live` object is as a write left it. Its status can change the version sooner.
fn shows(live: &Value, replaced: Option<&str>, made: &[HandEdit]) -> bool {
    live["metadata"]["resourceVersion"].as_str() != replaced
        && made.iter().all(|edit| edit.has_now(edit.field.get(live)))
}

struct RecordSink {
    store: Arc<Store>,
    name: ObjectRef,
}

impl Sink for RecordSink {
    fn put(&mut self, _: &str, _: &str, json: &RawValue) {
        let record = to_value(json).and_then(|config_map| Record::from_config_map(&config_map));
        if let Err(error) = &record {
            tracing::warn!(error = error.to_string(), "cannot read the record of hand edits");
        }
        self.store.write().hand_edits = record.unwrap_or_default();
    }

    fn remove(&mut self, _: &str, _: &str) {
        self.store.write().hand_edits = Record::default();
    }

    fn retain(&mut self, keep: &dyn Fn(&str, &str) -> bool) {
        if !keep(&self.name.namespace, &self.name.name) {
            self.remove("", "");
        }
    }

    fn set_health(&mut self, _: Health) {}
}
