//! Proof that the API server itself is current.
//!
//! One that is cut off from etcd goes on serving watches from its cache, with bookmarks and all.
//! Only a consistent read finds that out.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::Watcher;
use crate::client::ApiError;
use crate::model::cluster::kinds;
use crate::objects::meta::ObjectRef;

const INTERVAL: Duration = Duration::from_secs(5);
const AFTER_FAILURE: Duration = Duration::from_secs(1);
/// No watch has this name.
const SOURCE: &str = "heartbeat";

impl Watcher {
    /// Never returns.
    pub async fn keep_heartbeat(&self) {
        let mut answered_at = Instant::now();
        let mut is_failing = false;
        self.store.freshness.record(SOURCE, answered_at);
        loop {
            let sent_at = Instant::now();
            let result = self.beat().await;
            match &result {
                Ok(()) => {
                    answered_at = sent_at;
                    self.store.freshness.record(SOURCE, answered_at);
                }
                // Nothing is proven, but the watches are not to blame. That of nodes reports it.
                Err(error) if error.is_forbidden() => {}
                Err(error) => {
                    if !is_failing {
                        let error = error.to_string();
                        tracing::warn!(error, "a consistent read failed; no watch can be trusted");
                    }
                    self.outages.send_replace(answered_at);
                }
            }
            is_failing = result.is_err();
            sleep_until(sent_at + if is_failing { AFTER_FAILURE } else { INTERVAL }).await;
        }
    }

    /// Asking for one name costs etcd one key, and no node need have it.
    async fn beat(&self) -> Result<(), ApiError> {
        let node = ObjectRef { name: "plimsoll-heartbeat".into(), ..kinds::NODES.objects() };
        match self.api.locate(&node).await? {
            Some(nodes) => self.api.probe(&nodes, &node).await,
            None => Err(ApiError::NotServed(node.kind)),
        }
    }
}
