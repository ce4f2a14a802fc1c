//! List, then watch, for ever, and always say how far the result can be trusted.
//!
//! A watch that a denial can rest on is made of short requests, each a `round` that proves how far
//! it has come. The `heartbeat` proves the same of the API server.
//!
//! `kube::runtime::watcher` is not used, because it keeps its requests and their bookmarks to
//! itself. It also parses each object whole. Here a relist updates the sink page by page and then
//! sweeps what it did not see, so it needs no second copy of the index.

mod changing;
mod follow;
mod heartbeat;
mod round;

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::value::RawValue;
use tokio::sync::watch;
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::Instant;

pub(super) use self::changing::Watches;
use self::follow::Watch;
use super::supervisor::supervise;
use crate::client::Api;
use crate::engine::policy::Mode;
use crate::model::cluster::Gap;
use crate::objects::meta::ObjectRef;
use crate::server::metrics::Metrics;
use crate::server::state::Store;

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
    pub const BEHIND: Self = Self::Stale("the watch has fallen behind");

    /// Why the objects cannot be trusted.
    pub fn doubt(self) -> Option<&'static str> {
        match self {
            Self::Current | Self::Absent => None,
            Self::Forbidden => Some(Gap::FORBIDDEN),
            Self::Stale(reason) => Some(reason),
        }
    }
}

/// Where a watch puts what it sees.
pub(super) trait Sink: 'static {
    fn put(&mut self, namespace: &str, name: &str, json: &RawValue);
    fn remove(&mut self, namespace: &str, name: &str);
    fn retain(&mut self, keep: &dyn Fn(&str, &str) -> bool);
    fn set_health(&mut self, health: Health);

    /// Whether a denial can rest on what it still holds after RBAC has come to hide the objects.
    fn is_read_while_hidden(&self) -> bool {
        false
    }

    /// The same while the watch fails or lags.
    fn is_read_while_stale(&self) -> bool {
        true
    }
}

/// What every watch needs.
#[derive(Clone)]
pub(super) struct Watcher {
    pub api: Api,
    pub store: Arc<Store>,
    pub metrics: Arc<Metrics>,
    /// At each heartbeat that fails, the time of the last one that did not.
    outages: watch::Sender<Instant>,
    started: Rc<Cell<u64>>,
}

impl Watcher {
    pub fn new(api: Api, store: Arc<Store>, metrics: Arc<Metrics>) -> Self {
        let outages = watch::Sender::new(Instant::now());
        Self { api, store, metrics, outages, started: Rc::default() }
    }

    /// A replica that denies nothing has nothing to prove.
    pub fn can_deny(&self) -> bool {
        self.store.policies().settings.cap == Mode::Enforce
    }

    /// With `decides`, a denial can rest on these objects.
    pub fn start(&self, objects: ObjectRef, decides: bool, sink: impl Sink) -> JoinHandle<()> {
        self.start_or_part(objects.clone(), objects, decides, sink)
    }

    /// The same, but where RBAC hides some of the `objects` it watches only `part`, which also
    /// names the watch.
    pub fn start_or_part(
        &self,
        objects: ObjectRef,
        part: ObjectRef,
        decides: bool,
        sink: impl Sink,
    ) -> JoinHandle<()> {
        let (task, metrics) = (format!("watch {part}"), self.metrics.clone());
        let mut watch = Watch::new(self, objects, part, decides, sink);
        spawn_local(async move { supervise(&task, &metrics, async || watch.run().await).await })
    }

    fn next_number(&self) -> u64 {
        self.started.replace(self.started.get() + 1)
    }
}
