//! Follows the API server's version, on which Pod Security's checks depend.

use std::time::Duration;

use crate::client::Api;
use crate::objects::version::minor_version;
use crate::server::state::Store;

/// A control plane is upgraded under a running replica.
const ASK_AGAIN_AFTER: Duration = Duration::from_mins(1);

pub(super) async fn follow(api: &Api, store: &Store) {
    loop {
        let version = api.version().await.as_deref().and_then(minor_version);
        if version.is_some() && store.cluster.read().version != version {
            store.write().version = version;
        }
        tokio::time::sleep(ASK_AGAIN_AFTER).await;
    }
}
