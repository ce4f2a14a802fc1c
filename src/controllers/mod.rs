//! The background work of a running server.
//!
//! Every replica runs the watches, which fill the [`Store`], and keeps the certificate and the
//! registration, where compare-and-swap makes it safe. Only the leader runs the other writers.

pub mod events;
mod index;
mod installer_objects;
mod leader;
mod policies;
mod policy_status;
pub mod registration;
mod reports;
mod scrape_queue;
mod scrape_sync;
mod watch;

use std::sync::Arc;
use std::time::Duration;

pub use self::leader::Candidacy;
use self::leader::Election;
use self::registration::Registration;
use self::watch::Watcher;
use crate::api::Api;
use crate::metrics::Metrics;
use crate::state::{Awaited, Readiness, Store};

pub struct Controllers {
    pub store: Arc<Store>,
    pub readiness: Arc<Readiness>,
    pub metrics: Arc<Metrics>,
    /// Take policies from the cluster's custom resources.
    pub watch_policies: bool,
    /// Without one, this process is the leader.
    pub candidacy: Option<Candidacy>,
    pub registration: registration::Options,
    /// Zero turns the background audit off.
    pub audit_interval: Duration,
    pub events: Option<events::Queue>,
}

impl Controllers {
    /// Runs until `stop` completes.
    pub async fn run(self, api: Api, stop: impl Future<Output = ()>) {
        let Self { store, readiness, metrics, .. } = self;
        let scrape_queue = Arc::default();
        let catalogue = Arc::default();

        let watcher = Watcher { api: api.clone(), store: store.clone(), metrics: metrics.clone() };
        index::watch_all(&watcher, &readiness, &scrape_queue);
        if self.watch_policies {
            policies::watch_all(&watcher, &readiness, &scrape_queue, &catalogue);
        }
        tokio::spawn(installer_objects::keep_watching(watcher));
        let registration = Registration {
            api: api.clone(),
            store: store.clone(),
            readiness: readiness.clone(),
            metrics: metrics.clone(),
            options: self.registration,
        };
        tokio::spawn(registration.keep());
        if let Some(queue) = self.events {
            tokio::spawn(events::publish(api.clone(), metrics.clone(), queue));
        }
        readiness.arrived(Awaited::Start);

        let lead = async || {
            readiness.ready().await;
            tokio::join!(
                scrape_sync::run(&api, &store, &metrics, &scrape_queue),
                policy_status::run(&api, &store, &metrics, &catalogue),
                reports::run(&api, &store, &metrics, self.audit_interval),
            );
        };
        let Some(candidacy) = self.candidacy else {
            metrics.leader.set(1);
            return until(stop, lead()).await;
        };
        let mut election = Election::new(&api, candidacy);
        until(stop, election.run(&metrics, lead)).await;
        election.release().await;
    }
}

/// Runs `work`, which never ends, until `stop` completes.
async fn until(stop: impl Future<Output = ()>, work: impl Future<Output = ()>) {
    tokio::select! {
        () = Box::pin(work) => {}
        () = stop => {}
    }
}
