//! Watches that are started and stopped as policies and CRDs come and go.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::task::JoinHandle;

use super::Watcher;
use crate::client::ApiError;
use crate::model::cluster::Cluster;
use crate::objects::meta::ObjectRef;

const POLL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(in crate::server::controllers) struct Watches(BTreeMap<ObjectRef, JoinHandle<()>>);

impl Watches {
    /// Keeps a watch on each of the `wanted` objects. Once one has been stopped, `forget` takes what
    /// it saw out of the index.
    pub async fn keep(
        &mut self,
        watcher: &Watcher,
        wanted: impl AsyncFn(&Watcher) -> Result<Vec<ObjectRef>, ApiError>,
        start: fn(&ObjectRef, &Watcher) -> JoinHandle<()>,
        forget: fn(&ObjectRef, &mut Cluster),
    ) {
        let mut policies = watcher.store.policy_changes();
        loop {
            if let Ok(wanted) = wanted(watcher).await {
                self.set(watcher, &wanted, start, forget).await;
            }
            let _ = tokio::time::timeout(POLL, policies.changed()).await;
        }
    }

    /// The same, once.
    pub async fn set(
        &mut self,
        watcher: &Watcher,
        wanted: &[ObjectRef],
        start: fn(&ObjectRef, &Watcher) -> JoinHandle<()>,
        forget: fn(&ObjectRef, &mut Cluster),
    ) {
        let unwanted = self.0.extract_if(.., |objects, _| !wanted.contains(objects));
        for (objects, watch) in unwanted.collect::<Vec<_>>() {
            watch.abort();
            let _ = watch.await;
            forget(&objects, &mut watcher.store.write());
        }
        for objects in wanted {
            self.0.entry(objects.clone()).or_insert_with(|| start(objects, watcher));
        }
    }
}
