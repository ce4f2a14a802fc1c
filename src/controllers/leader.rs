//! Leader election on a Lease.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::Shared;
use super::api::{Api, ApiError, Collection};

/// Another replica takes over once it has seen no renewal for this long.
const LASTS: Duration = Duration::from_secs(15);
/// The leader stands down when it has not renewed for this long, before anyone can take over.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);

pub struct Lease {
    pub namespace: String,
    pub name: String,
    pub holder: String,
}

/// The Lease as last seen, and since when. Replicas' clocks are never compared.
struct Sighting {
    spec: Value,
    since: Instant,
}

/// Runs `lead` whenever this replica is the leader. It never returns.
pub(super) async fn run<F: Future<Output = ()>>(
    api: &Api,
    shared: &Shared,
    lease: Option<&Lease>,
    lead: impl Fn() -> F,
) {
    let Some(lease) = lease else {
        shared.metrics.leader.set(1);
        lead().await;
        return std::future::pending().await;
    };
    let mut seen = Sighting { spec: Value::Null, since: Instant::now() };
    loop {
        let asked = Instant::now();
        match timeout(RENEW_DEADLINE, lease.take(api, &mut seen))
            .await
            .unwrap_or(Err(ApiError::Timeout))
        {
            Ok(true) => {
                tracing::info!(holder = lease.holder, "became the leader");
                shared.metrics.leader.set(1);
                tokio::select! {
                    () = lead() => {}
                    () = lease.hold(api, &mut seen, asked) => {}
                }
                shared.metrics.leader.set(0);
                tracing::warn!(holder = lease.holder, "no longer the leader");
            }
            Err(error) if error.code() != Some(409) => {
                tracing::warn!(error = error.to_string(), "cannot take the Lease")
            }
            _ => {}
        }
        sleep(RETRY).await;
    }
}

impl Lease {
    fn path(&self, name: &str) -> String {
        Collection::new("coordination.k8s.io/v1", "leases", true).path(&self.namespace, name)
    }

    /// Returns once the Lease is lost.
    async fn hold(&self, api: &Api, seen: &mut Sighting, mut renewed: Instant) {
        loop {
            sleep(RETRY).await;
            let asked = Instant::now();
            match timeout_at(renewed + RENEW_DEADLINE, self.take(api, seen)).await {
                Ok(Ok(true)) => renewed = asked,
                Ok(Err(_)) if renewed.elapsed() < RENEW_DEADLINE => {}
                _ => return,
            }
        }
    }

    /// Takes or renews the Lease, unless another replica holds it.
    async fn take(&self, api: &Api, seen: &mut Sighting) -> Result<bool, ApiError> {
        let spec = json!({"holderIdentity": self.holder, "leaseDurationSeconds": LASTS.as_secs(), "renewTime": MicroTime(Timestamp::now())});
        let Some(lease) = api.get::<Value>(&self.path(&self.name)).await? else {
            let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": self.name}, "spec": spec});
            return api.create(&self.path(""), &lease).await.map(|()| true);
        };
        if lease["spec"] != seen.spec {
            *seen = Sighting { spec: lease["spec"].clone(), since: Instant::now() };
        }
        let holder = lease["spec"]["holderIdentity"].as_str().unwrap_or_default();
        if !holder.is_empty() && holder != self.holder && seen.since.elapsed() < LASTS {
            return Ok(false);
        }
        self.write(api, &lease, spec).await.map(|()| true)
    }

    async fn write(&self, api: &Api, lease: &Value, spec: Value) -> Result<(), ApiError> {
        let mut patch =
            json!({"metadata": {"resourceVersion": lease["metadata"]["resourceVersion"]}});
        patch["spec"] = spec;
        api.merge(&self.path(&self.name), &patch).await
    }

    /// Lets the next leader start at once. If this fails, it starts when the Lease runs out.
    pub(super) async fn release(&self, api: &Api) {
        let release = async {
            let lease = api.get::<Value>(&self.path(&self.name)).await.ok()??;
            (lease["spec"]["holderIdentity"] == *self.holder).then_some(())?;
            self.write(api, &lease, json!({"holderIdentity": null})).await.ok()
        };
        let _ = timeout(RETRY, release).await;
    }
}
