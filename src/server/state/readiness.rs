//! What has yet to happen, once, before a replica is ready.

use std::collections::BTreeSet;

use tokio::sync::watch;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Awaited {
    /// The controllers have said what else to wait for.
    Start,
    Certificate,
    /// The first answers on which of their statuses to believe.
    Autoscalers,
    /// The first answers on which of them count, and their config files.
    Scrapers,
    /// The first list of the indexed kind with this plural.
    Objects(&'static str),
    /// The first list of the policy kind with this plural.
    Policies(&'static str),
}

impl Awaited {
    fn name(self) -> &'static str {
        match self {
            Self::Start => "the watches to start",
            Self::Certificate => "certificate",
            Self::Autoscalers => "autoscalers",
            Self::Scrapers => "scrapers",
            Self::Objects(plural) | Self::Policies(plural) => plural,
        }
    }
}

#[derive(Default)]
pub struct Readiness(watch::Sender<BTreeSet<Awaited>>);

impl Readiness {
    pub fn wait_for(&self, what: Awaited) {
        self.0.send_if_modified(|awaited| awaited.insert(what));
    }

    pub fn arrived(&self, what: Awaited) {
        self.0.send_if_modified(|awaited| awaited.remove(&what));
    }

    /// Empty once the replica is ready.
    pub fn awaited(&self) -> BTreeSet<&'static str> {
        self.0.borrow().iter().map(|what| what.name()).collect()
    }

    pub fn is_waiting_for(&self, what: Awaited) -> bool {
        self.0.borrow().contains(&what)
    }

    pub async fn objects_listed(&self) {
        let is_objects = |what: &Awaited| matches!(what, Awaited::Objects(_));
        let _ = self.0.subscribe().wait_for(|awaited| !awaited.iter().any(is_objects)).await;
    }

    pub fn has_policies(&self) -> bool {
        !self.0.borrow().iter().any(|what| matches!(what, Awaited::Policies(_)))
    }

    pub async fn ready(&self) {
        let _ = self.0.subscribe().wait_for(BTreeSet::is_empty).await;
    }
}
