//! Everything that talks to the API server.
//!
//! Every replica runs the watches, which fill [`Shared`], and keeps the certificate and the registration, where
//! compare-and-swap makes it safe. Only the leader runs the other writers.

pub mod certificates;
mod documents;
pub mod events;
mod freshness;
mod index;
mod leader;
mod policies;
pub mod registration;
mod reports;
mod scrape_sync;
mod shared;
mod watch;

use std::sync::Arc;
use std::time::Duration;

pub use self::leader::Candidacy;
use self::leader::Election;
pub use self::shared::Shared;
use crate::api::Api;
use crate::cluster::kinds;

pub struct Options {
    /// Take policies from the cluster's custom resources.
    pub watch_policies: bool,
    /// Without one, this process is the leader.
    pub candidacy: Option<Candidacy>,
    pub registration: registration::Options,
    /// Zero turns the background audit off.
    pub audit_interval: Duration,
}

/// Runs until `stop` completes.
pub async fn run(
    api: Api,
    shared: Arc<Shared>,
    options: Options,
    events: Option<events::Queue>,
    stop: impl Future<Output = ()>,
) {
    let catalogue = Arc::new(policies::Catalogue::default());
    for kind in kinds::all() {
        tokio::spawn(index::watch(api.clone(), shared.clone(), kind));
    }
    if options.watch_policies {
        policies::watch(&api, &shared, &catalogue);
    }
    tokio::spawn(documents::keep_watching(api.clone(), shared.clone()));
    tokio::spawn(
        registration::Registration {
            api: api.clone(),
            shared: shared.clone(),
            options: options.registration,
        }
        .keep(),
    );
    if let Some(queue) = events {
        tokio::spawn(events::publish(api.clone(), shared.clone(), queue));
    }

    let lead = async || {
        shared.wait_until_ready().await;
        tokio::join!(
            scrape_sync::run(&api, &shared),
            policies::report_status(&api, &shared, &catalogue),
            reports::run(&api, &shared, options.audit_interval),
        );
    };
    let Some(candidacy) = options.candidacy else {
        shared.metrics.leader.set(1);
        return until(stop, lead()).await;
    };
    let mut election = Election::new(&api, candidacy);
    until(stop, election.run(&shared.metrics, lead)).await;
    election.release().await;
}

/// Runs `work`, which never ends, until `stop` completes.
async fn until(stop: impl Future<Output = ()>, work: impl Future<Output = ()>) {
    tokio::select! {
        () = work => {}
        () = stop => {}
    }
}
