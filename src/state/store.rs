//! The index and the policies, as the watches keep them.

use std::sync::Arc;

use parking_lot::RwLock;
use tokio::sync::watch;

use super::freshness::Freshness;
use super::in_flight::InFlight;
use crate::cluster::Cluster;
use crate::policy::Policies;
use crate::rules::Context;

pub struct Store {
    /// Only the watches take the write lock, for one object at a time.
    pub cluster: RwLock<Cluster>,
    /// How far the index is known to be current.
    pub freshness: Freshness,
    pub in_flight: InFlight,
    policies: watch::Sender<Arc<Policies>>,
}

impl Store {
    pub fn new(cluster: Cluster, policies: Policies) -> Self {
        Self {
            cluster: RwLock::new(cluster),
            freshness: Freshness::default(),
            in_flight: InFlight::default(),
            policies: watch::Sender::new(Arc::new(policies)),
        }
    }

    pub fn policies(&self) -> Arc<Policies> {
        self.policies.borrow().clone()
    }

    pub fn set_policies(&self, policies: Policies) {
        self.policies.send_replace(Arc::new(policies));
    }

    pub fn policy_changes(&self) -> watch::Receiver<Arc<Policies>> {
        self.policies.subscribe()
    }

    pub fn with_context<T>(&self, read: impl FnOnce(Context) -> T) -> T {
        read(Context { policies: &self.policies(), cluster: &self.cluster.read() })
    }

    /// `None` if that would mean waiting for a writer.
    pub fn try_with_context<T>(&self, read: impl FnOnce(Context) -> T) -> Option<T> {
        let cluster = self.cluster.try_read()?;
        Some(read(Context { policies: &self.policies(), cluster: &cluster }))
    }
}
