//! Leader election on a Lease. kube-rs has the type, but no election.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, Patch};
use serde::Serialize;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::client::{Api, ApiError, call, patch_params, post_params};
use crate::server::metrics::Metrics;

/// Another replica takes over once it has seen no renewal for this long.
const LASTS: Duration = Duration::from_secs(15);
/// The leader stands down when it has not renewed for this long, before anyone can take over.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(3);

/// The Lease that the replicas compete for, and this replica's name in it.
pub struct Candidacy {
    pub namespace: String,
    pub lease: String,
    pub holder: String,
}

pub(super) struct Election {
    leases: kube::Api<Lease>,
    candidacy: Candidacy,
    /// The Lease as last seen, and since when. Replicas' clocks are never compared.
    seen: Option<(LeaseSpec, Instant)>,
    /// The Lease as this replica last wrote it, which spares a renewal the read.
    written: Option<Lease>,
}

impl Election {
    pub fn new(api: &Api, candidacy: Candidacy) -> Self {
        let leases = kube::Api::namespaced(api.client.clone(), &candidacy.namespace);
        Self { leases, candidacy, seen: None, written: None }
    }

    /// Runs `lead` whenever this replica is the leader. It never returns.
    pub async fn run(&mut self, metrics: &Metrics, lead: impl AsyncFn()) {
        metrics.leader.set(0);
        loop {
            let asked = Instant::now();
            match self.take_before(asked + RENEW_DEADLINE).await {
                Ok(true) => {
                    tracing::info!(holder = self.candidacy.holder, "became the leader");
                    metrics.leader.set(1);
                    tokio::select! {
                        () = lead() => {}
                        () = self.hold(asked) => {}
                    }
                    metrics.leader.set(0);
                    tracing::warn!(holder = self.candidacy.holder, "no longer the leader");
                }
                Err(error) if !error.is_conflict() => {
                    tracing::warn!(error = error.to_string(), "cannot take the Lease");
                }
                Ok(false) | Err(_) => {}
            }
            sleep(RETRY).await;
        }
    }

    /// Returns once the Lease is lost.
    async fn hold(&mut self, mut renewed: Instant) {
        loop {
            sleep(RETRY).await;
            let asked = Instant::now();
            match self.take_before(renewed + RENEW_DEADLINE).await {
                Ok(true) => renewed = asked,
                Err(_) if renewed.elapsed() < RENEW_DEADLINE => {}
                Ok(false) | Err(_) => return,
            }
        }
    }

    async fn take_before(&mut self, deadline: Instant) -> Result<bool, ApiError> {
        timeout_at(deadline, self.take()).await?
    }

    /// Takes or renews the Lease, unless another replica holds it.
    async fn take(&mut self) -> Result<bool, ApiError> {
        let ours = LeaseSpec {
            holder_identity: Some(self.candidacy.holder.clone()),
            lease_duration_seconds: LASTS.as_secs().try_into().ok(),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..LeaseSpec::default()
        };
        if let Some(written) = self.written.take()
            && let Ok(renewed) = self.swap(&written, &ours).await
        {
            self.written = Some(renewed);
            return Ok(true);
        }
        let Some(lease) = self.get().await? else {
            let metadata =
                ObjectMeta { name: Some(self.candidacy.lease.clone()), ..ObjectMeta::default() };
            call(self.leases.create(&post_params(), &Lease { metadata, spec: Some(ours) })).await?;
            return Ok(true);
        };

        let unchanged_for = self.unchanged_for(lease.spec.clone().unwrap_or_default());
        let is_held_by_another =
            holder_of(&lease).is_some_and(|holder| holder != self.candidacy.holder);
        if is_held_by_another && unchanged_for < LASTS {
            return Ok(false);
        }
        self.written = Some(self.swap(&lease, ours).await?);
        Ok(true)
    }

    fn unchanged_for(&mut self, spec: LeaseSpec) -> Duration {
        match &self.seen {
            Some((seen, since)) if *seen == spec => since.elapsed(),
            _ => {
                self.seen = Some((spec, Instant::now()));
                Duration::ZERO
            }
        }
    }

    /// Lets the next leader start at once. If this fails, it starts when the Lease runs out.
    pub async fn release(&self) {
        let _ = timeout(RETRY, self.try_release()).await;
    }

    async fn try_release(&self) -> Result<(), ApiError> {
        match self.get().await? {
            Some(lease) if holder_of(&lease) == Some(&self.candidacy.holder) => {
                self.swap(&lease, json!({"holderIdentity": null})).await.map(drop)
            }
            _ => Ok(()),
        }
    }

    async fn get(&self) -> Result<Option<Lease>, ApiError> {
        call(self.leases.get_opt(&self.candidacy.lease)).await
    }

    /// Merges `spec` into the Lease, unless that has changed since it was read.
    async fn swap(&self, lease: &Lease, spec: impl Serialize) -> Result<Lease, ApiError> {
        let version = &lease.metadata.resource_version;
        let patch = Patch::Merge(json!({"metadata": {"resourceVersion": version}, "spec": spec}));
        call(self.leases.patch(&self.candidacy.lease, &patch_params(), &patch)).await
    }
}

fn holder_of(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}
