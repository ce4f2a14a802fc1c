//! What the watches write and the webhook reads.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, watch};

use super::certificates::Identity;
use super::freshness::Freshness;
use crate::cluster::Cluster;
use crate::metrics::{Metrics, level};
use crate::policy::Policies;
use crate::rules::Context;

pub struct Shared {
    pub cluster: RwLock<Cluster>,
    pub(super) policies: watch::Sender<Arc<Policies>>,
    pub identity: Arc<Identity>,
    pub freshness: Freshness,
    pub metrics: Metrics,
    /// What has yet to happen once before this replica is ready.
    awaited: watch::Sender<BTreeSet<String>>,
    /// The namespaces in which pods, workloads or Services have changed since the scrape controller last looked.
    pub(super) changed: Mutex<BTreeSet<String>>,
    pub(super) on_change: Notify,
}

impl Shared {
    pub fn new(cluster: Cluster, policies: Policies) -> Self {
        let metrics = Metrics::new();
        metrics.policies.set(level(policies.len()));
        Self {
            cluster: RwLock::new(cluster),
            policies: watch::Sender::new(Arc::new(policies)),
            identity: Arc::default(),
            freshness: Freshness::default(),
            metrics,
            awaited: watch::Sender::default(),
            changed: Mutex::default(),
            on_change: Notify::new(),
        }
    }

    pub fn policies(&self) -> Arc<Policies> {
        self.policies.borrow().clone()
    }

    pub fn with_context<T>(&self, read: impl FnOnce(Context) -> T) -> T {
        read(Context { policies: &self.policies(), cluster: &self.cluster.read() })
    }

    /// `None` if that would mean waiting for a writer.
    pub fn try_with_context<T>(&self, read: impl FnOnce(Context) -> T) -> Option<T> {
        Some(read(Context { policies: &self.policies(), cluster: &*self.cluster.try_read()? }))
    }

    /// Holds readiness back until [`Self::arrived`] is called with the same name.
    pub fn await_first(&self, what: &str) {
        self.awaited.send_modify(|awaited| awaited.extend([what.into()]));
    }

    pub fn arrived(&self, what: &str) {
        self.awaited.send_if_modified(|awaited| awaited.remove(what));
    }

    pub fn awaited(&self) -> BTreeSet<String> {
        self.awaited.borrow().clone()
    }

    pub async fn wait_until_ready(&self) {
        let _ = self.awaited.subscribe().wait_for(BTreeSet::is_empty).await;
    }

    pub(super) fn mark_changed(&self, namespace: &str) {
        let mut changed = self.changed.lock();
        if !changed.contains(namespace) {
            changed.insert(namespace.into());
            self.on_change.notify_one();
        }
    }
}
