//! Stands in for every node's kubelet: a bound pod becomes Running and Ready, and a deleted one goes.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, DeleteParams, Patch, PatchParams, Preconditions};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::json;
use tokio::sync::{RwLock, RwLockWriteGuard};

use super::http::Http;
use super::{RUNTIME, Subnet};

/// The host within the test's subnet that is every pod's address.
pub const POD_HOST: u8 = 100;

/// A pod with this label gets an address of its own that is not on loopback, which Endpoints need.
/// Nothing is sent to it.
pub const ROUTABLE: &str = "routable";

pub struct Kubelet {
    work: tokio::task::JoinHandle<()>,
    pause: Arc<RwLock<()>>,
}

impl Kubelet {
    pub fn start(api: &Http, subnet: Subnet) -> Self {
        let client = api.0.clone();
        let pods = watcher(
            Api::<Pod>::all(client.clone()),
            watcher::Config::default().labels("!unmanaged"),
        );
        let pause = Arc::new(RwLock::new(()));
        let gate = pause.clone();
        let work = pods.default_backoff().applied_objects().for_each_concurrent(8, move |pod| {
            let (client, gate) = (client.clone(), gate.clone());
            async move {
                drop(gate.read().await);
                tend(client, pod.ok(), subnet).await;
            }
        });
        Self { work: RUNTIME.spawn(work), pause }
    }

    /// No pod starts until this is dropped, as real pods take longer to start than to be evicted.
    pub fn paused(&self) -> RwLockWriteGuard<'_, ()> {
        self.pause.blocking_write()
    }
}

async fn tend(client: kube::Client, pod: Option<Pod>, subnet: Subnet) {
    let Some(Pod { metadata, spec: Some(spec), status }) = pod else { return };
    let (api, name) =
        (Api::<Pod>::namespaced(client, &metadata.namespace.unwrap()), metadata.name.unwrap());
    if metadata.deletion_timestamp.is_some() {
        let same_pod = Preconditions { uid: metadata.uid, resource_version: None };
        let _ = api
            .delete(&name, &DeleteParams::default().grace_period(0).preconditions(same_pod))
            .await;
    } else if spec.node_name.is_some()
        && status.and_then(|status| status.phase).as_deref() == Some("Pending")
    {
        // A pod can ask to have finished already.
        let mut labels = metadata.labels.unwrap_or_default();
        let ip = if labels.contains_key(ROUTABLE) { next_address() } else { subnet.host(POD_HOST) };
        let phase = labels.remove("phase").unwrap_or("Running".into());
        let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": metadata.creation_timestamp});
        let status = json!({"phase": phase, "podIP": ip, "conditions": [ready]});
        let patch = Patch::Merge(json!({"metadata": {"uid": metadata.uid}, "status": status}));
        let _ = api.patch_status(&name, &PatchParams::default(), &patch).await;
    }
}

/// From the range that is set aside for tests of networks.
fn next_address() -> Ipv4Addr {
    static NEXT: AtomicU32 = AtomicU32::new(Ipv4Addr::new(198, 18, 0, 1).to_bits());
    NEXT.fetch_add(1, Ordering::Relaxed).into()
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.work.abort();
    }
}
