//! The background work of a running server.
//!
//! Every replica runs the watches, which fill the [`Store`], and keeps the certificate, the
//! registration and the record of hand edits, where compare-and-swap makes it safe. Only the leader
//! runs the other writers. All of it shares one thread, and each task is supervised.

mod audit;
mod autoscaler_trust;
mod custom_resources;
pub mod events;
pub mod hand_edits;
mod index;
mod installer_objects;
mod leader;
mod policies;
mod policy_status;
pub mod registration;
mod release_configs;
mod reports;
mod scrape_queue;
mod scrape_sync;
mod scrapers;
mod supervisor;
mod version;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use tokio::task::{LocalSet, spawn_local};

pub use self::leader::Candidacy;
use self::leader::Election;
use self::registration::Registration;
use self::scrape_queue::ScrapeQueue;
pub use self::supervisor::supervise;
use self::watch::{Watcher, Watches};
use crate::client::Api;
use crate::server::metrics::Metrics;
use crate::server::state::{Awaited, Readiness, Store};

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
    pub admitted: hand_edits::Queue,
    /// Without one, the record of hand edits is kept in memory alone.
    pub own_namespace: Option<String>,
}

impl Controllers {
    /// Runs until `stop` completes.
    pub async fn run(self, api: Api, stop: impl Future<Output = ()>) {
        LocalSet::new().run_until(self.start_and_lead(api, stop)).await;
    }

    async fn start_and_lead(self, api: Api, stop: impl Future<Output = ()>) {
        let Self { store, readiness, metrics, .. } = self;
        let scrape_queue = Arc::<ScrapeQueue>::default();
        let catalogue = Arc::default();

        let watcher = Watcher::new(api.clone(), store.clone(), metrics.clone());
        index::watch_all(&watcher, &readiness, &scrape_queue);
        let (own_store, own_readiness) = (store.clone(), readiness.clone());
        start("outgoing pods", &metrics, async move || {
            index::keep_settled(&own_store, &own_readiness).await
        });
        if self.watch_policies {
            policies::watch_all(&watcher, &readiness, &scrape_queue, &catalogue);
        }
        readiness.wait_for(Awaited::Autoscalers);
        let (own_watcher, own_readiness) = (watcher.clone(), readiness.clone());
        start("autoscaler trust", &metrics, async move || {
            autoscaler_trust::keep(&own_watcher.api, &own_watcher.store, &own_readiness).await
        });
        let own_watcher = watcher.clone();
        start("version", &metrics, async move || {
            version::follow(&own_watcher.api, &own_watcher.store).await
        });
        scrapers::start(&watcher, &readiness, &scrape_queue);
        if watcher.can_deny() {
            let watcher = watcher.clone();
            start("heartbeat", &metrics, async move || watcher.keep_heartbeat().await);
        }
        let (own_watcher, mut watches) = (watcher.clone(), Watches::default());
        start("custom resources", &metrics, async move || {
            custom_resources::keep_watching(&own_watcher, &mut watches).await
        });
        let (own_watcher, mut watches) = (watcher.clone(), Watches::default());
        start("release configs", &metrics, async move || {
            release_configs::keep_watching(&own_watcher, &mut watches).await
        });
        let recorder = hand_edits::Recorder::start(&watcher, self.own_namespace.as_deref());
        let (own_recorder, mut admitted) = (recorder.clone(), self.admitted);
        start("hand edits", &metrics, async move || own_recorder.record(&mut admitted).await);
        let mut watches = Watches::default();
        start("installer objects", &metrics, async move || {
            installer_objects::keep_watching(&watcher, &mut watches).await
        });
        let mut registration = Registration {
            api: api.clone(),
            store: store.clone(),
            readiness: readiness.clone(),
            metrics: metrics.clone(),
            options: self.registration,
        };
        start("registration", &metrics, async move || registration.keep().await);
        if let Some(mut queue) = self.events {
            let (api, counts) = (api.clone(), metrics.clone());
            start("events", &metrics, async move || {
                events::publish(&api, &counts, &mut queue).await
            });
        }
        readiness.arrived(Awaited::Start);

        let (api, store, metrics) = (&api, &store, &*metrics);
        let lead = async || {
            readiness.ready().await;
            let scrape = async || scrape_sync::run(api, store, metrics, &scrape_queue).await;
            let status = async || policy_status::run(api, store, metrics, &catalogue).await;
            let audit = async || audit::run(api, store, metrics, self.audit_interval).await;
            tokio::join!(
                supervise("scrape sync", metrics, scrape),
                supervise("policy status", metrics, status),
                supervise("reports", metrics, audit),
                supervise("hand edits' sweep", metrics, async || recorder.sweep().await),
            );
        };
        let Some(candidacy) = self.candidacy else {
            metrics.leader.set(1);
            return until(stop, lead()).await;
        };
        let mut election = Election::new(api, candidacy);
        let compete = async || Box::pin(election.run(metrics, &lead)).await;
        until(stop, supervise("election", metrics, compete)).await;
        election.release().await;
    }
}

fn start(name: &'static str, metrics: &Arc<Metrics>, task: impl AsyncFnMut() + 'static) {
    let metrics = metrics.clone();
    spawn_local(async move { supervise(name, &metrics, task).await });
}

/// Runs `work`, which never ends, until `stop` completes.
async fn until(stop: impl Future<Output = ()>, work: impl Future<Output = ()>) {
    tokio::select! {
        () = Box::pin(work) => {}
        () = stop => {}
    }
}
