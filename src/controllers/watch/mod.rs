//! List, then watch, for ever, and always say whether the result can be trusted.
//!
//! `kube::runtime::watcher` is not used, because it cannot say that. It keeps its connections and
//! its resource version to itself, so it cannot be told to reconnect as proof that it is alive, and
//! it does not report when a quiet watch has recovered. It also parses each object whole. Here a
//! relist updates the sink page by page and then sweeps what it did not see, so it needs no second
//! copy of the index.

use std::future::pending;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::api::{Api, ApiError, Collection};
use crate::metrics::{Metrics, resource_label};
use crate::objects::meta::{Identity, ObjectRef};
use crate::state::Store;

/// The server ends each watch after this long, which is the heartbeat.
const WATCH_LASTS: Duration = Duration::from_secs(20);
const GRACE: Duration = Duration::from_secs(5);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// How long a new connection is given to replay what was missed.
const REPLAY: Duration = Duration::from_millis(50);
const ABSENT_POLL: Duration = Duration::from_secs(5);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Health {
    Current,
    /// The API server does not serve the kind, so there are no such objects.
    Absent,
    Forbidden,
    Stale(&'static str),
}

impl Health {
    pub const NOT_LISTED: Self = Self::Stale("not listed yet");

    /// Why the objects cannot be trusted.
    pub fn doubt(self) -> Option<&'static str> {
        match self {
            Self::Current | Self::Absent => None,
            Self::Forbidden => Some("access is forbidden"),
            Self::Stale(reason) => Some(reason),
        }
    }
}

/// Where a watch puts what it sees.
pub(super) trait Sink: Send {
    fn put(&mut self, namespace: &str, name: &str, json: &RawValue);
    fn remove(&mut self, namespace: &str, name: &str);
    fn retain(&mut self, keep: &dyn Fn(&str, &str) -> bool);
    fn set_health(&mut self, health: Health);
}

/// What every watch needs.
#[derive(Clone)]
pub(super) struct Watcher {
    pub api: Api,
    pub store: Arc<Store>,
    pub metrics: Arc<Metrics>,
}

impl Watcher {
    /// Never returns. With `decides`, a denial can rest on these objects, so the watch takes part
    /// in the proof of freshness.
    pub fn watch<S: Sink>(
        &self,
        objects: ObjectRef,
        decides: bool,
        sink: S,
    ) -> impl Future<Output = ()> + use<S> {
        self.watch_or_part(objects.clone(), objects, decides, sink)
    }

    /// The same, but where RBAC hides some of the `objects` it watches only `part`, which also
    /// names the watch.
    pub fn watch_or_part<S: Sink>(
        &self,
        objects: ObjectRef,
        part: ObjectRef,
        decides: bool,
        sink: S,
    ) -> impl Future<Output = ()> + use<S> {
        let Self { api, store, metrics } = self.clone();
        let name = part.to_string();
        metrics.watch_stale.get_or_create(&resource_label(&name)).set(1);
        let health = Health::NOT_LISTED;
        Watch {
            api,
            store,
            metrics,
            objects,
            part,
            name,
            decides,
            sink,
            health,
            backoff: Duration::ZERO,
        }
        .run()
    }
}

struct Watch<S> {
    api: Api,
    store: Arc<Store>,
    metrics: Arc<Metrics>,
    objects: ObjectRef,
    part: ObjectRef,
    /// For logs and metrics.
    name: String,
    decides: bool,
    sink: S,
    health: Health,
    backoff: Duration,
}

impl<S: Sink> Watch<S> {
    async fn run(mut self) {
        loop {
            if let Err(error) = self.list_and_follow().await {
                self.fail(&error).await;
            }
        }
    }

    async fn list_and_follow(&mut self) -> Result<(), ApiError> {
        let Some(collection) = self.api.locate(&self.objects).await? else {
            self.sink.retain(&|_, _| false);
            self.set_health(Health::Absent, None);
            sleep(ABSENT_POLL).await;
            return Ok(());
        };
        let mut objects = self.objects.clone();
        let mut listed = self.list(&collection, &objects).await;
        if objects != self.part && listed.as_ref().is_err_and(ApiError::is_forbidden) {
            objects = self.part.clone();
            listed = self.list(&collection, &objects).await;
        }
        let mut version = listed?;
        loop {
            match self.follow(&collection, &objects, &mut version).await {
                Ok(()) => {}
                // Other rights may have taken the place of those that were withdrawn.
                Err(error) if error.is_forbidden() && self.objects != self.part => {
                    return Err(error);
                }
                // The kind is gone, or the server cannot continue from this version: list again.
                Err(error) if matches!(error.code(), Some(400 | 404 | 410 | 504)) => {
                    return Err(error);
                }
                Err(error) => self.fail(&error).await,
            }
        }
    }

    async fn list(
        &mut self,
        collection: &Collection,
        objects: &ObjectRef,
    ) -> Result<String, ApiError> {
        let hasher = foldhash::quality::RandomState::default();
        let mut seen = Vec::new();
        let listing = self.api.list(collection, objects, |json| {
            let Identity { namespace, name, .. } = Identity::of(json);
            self.sink.put(&namespace, &name, json);
            seen.push(hasher.hash_one((namespace.as_str(), name.as_str())));
        });
        let version = listing.await?;
        seen.sort_unstable();
        self.sink.retain(&|namespace, name| {
            seen.binary_search(&hasher.hash_one((namespace, name))).is_ok()
        });
        self.metrics.watch_lists.get_or_create(&resource_label(&self.name)).inc();
        Ok(version)
    }

    /// Follows one connection until the server ends it, or until a denial asks for proof that it is
    /// alive.
    async fn follow(
        &mut self,
        collection: &Collection,
        objects: &ObjectRef,
        version: &mut String,
    ) -> Result<(), ApiError> {
        let mut proof_requests = self.store.freshness.requests();
        let started = Instant::now();
        let connection =
            timeout(CONNECT_TIMEOUT, self.api.watch(collection, objects, version, WATCH_LASTS));
        let mut lines = std::pin::pin!(connection.await??);
        let mut replay = std::pin::pin!(sleep(REPLAY));
        let mut silence =
            std::pin::pin!(timeout_at(started + WATCH_LASTS + GRACE, pending::<()>()));
        let mut is_current = false;
        loop {
            tokio::select! {
                biased;
                _ = proof_requests.changed(), if self.decides && is_current => return Ok(()),
                line = lines.next() => match line {
                    Some(line) => self.take(&line?, version)?,
                    None if is_current => return Ok(()),
                    None => return Err(ApiError::Connection("the watch ended at once".into())),
                },
                () = &mut replay, if !is_current => {
                    (is_current, self.backoff) = (true, Duration::ZERO);
                    self.set_health(Health::Current, Some(started));
                }
                Err(elapsed) = &mut silence => return Err(elapsed.into()),
            }
        }
    }

    fn take(&mut self, line: &str, version: &mut String) -> Result<(), ApiError> {
        #[derive(Deserialize)]
        struct Event<'a> {
            r#type: &'a str,
            object: &'a RawValue,
        }
        let Event { r#type, object } = serde_json::from_str(line)?;
        let Identity { namespace, name, resource_version } = Identity::of(object);
        match r#type {
            "ERROR" => return Err(ApiError::Status(serde_json::from_str(object.get())?)),
            "ADDED" | "MODIFIED" => self.sink.put(&namespace, &name, object),
            "DELETED" => self.sink.remove(&namespace, &name),
            _ => {}
        }
        if !resource_version.is_empty() {
            *version = resource_version;
        }
        Ok(())
    }

    async fn fail(&mut self, error: &ApiError) {
        let health =
            if error.is_forbidden() { Health::Forbidden } else { Health::Stale(error.brief()) };
        if health != self.health {
            tracing::warn!(
                resource = self.name,
                error = error.to_string(),
                "watch is stale; nothing is denied on it until it recovers"
            );
        }
        self.set_health(health, None);
        self.backoff = (self.backoff * 2).clamp(Duration::from_millis(200), LONGEST_BACKOFF);
        sleep(self.backoff).await;
    }

    fn set_health(&mut self, health: Health, current_at: Option<Instant>) {
        let before = std::mem::replace(&mut self.health, health);
        if before != health {
            self.sink.set_health(health);
            self.metrics
                .watch_stale
                .get_or_create(&resource_label(&self.name))
                .set(health.doubt().is_some().into());
            match health {
                Health::Absent => {
                    tracing::info!(
                        resource = self.name,
                        "the API server does not serve this kind; waiting for it"
                    )
                }
                Health::Current => tracing::info!(resource = self.name, "watch is current"),
                Health::Forbidden | Health::Stale(_) => {}
            }
        }
        self.store.freshness.record(&self.name, current_at.filter(|_| self.decides));
    }
}

impl<S> Drop for Watch<S> {
    fn drop(&mut self) {
        self.store.freshness.record(&self.name, None);
        self.metrics.watch_stale.remove(&resource_label(&self.name));
    }
}
