//! What a chart can ask about a cluster, as Helm's `.Capabilities`.

use futures::future::join_all;
use serde::{Deserialize, Serialize};

use super::discovery::list_resources;
use super::{Api, PROBE_TIMEOUT, call};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Capabilities {
    /// Such as `v1.34.3`.
    pub kube_version: Option<String>,
    /// Each as `apps/v1`, and with each of its kinds as `apps/v1/Deployment`.
    pub api_versions: Vec<String>,
}

impl Api {
    /// Such as `v1.34.3`.
    pub async fn version(&self) -> Option<String> {
        Some(call(self.client.apiserver_version()).await.ok()?.git_version)
    }

    /// What does not answer is left out, as an aggregated API often does not.
    pub async fn capabilities(&self) -> Capabilities {
        let kube_version = self.version().await;
        let groups = call(self.client.list_api_groups()).await.unwrap_or_default().groups;
        let versions = groups.into_iter().flat_map(|group| group.versions);
        let versions = versions.map(|version| version.group_version).chain(["v1".into()]);
        let api_versions =
            join_all(versions.map(|version| self.with_kinds(version))).await.concat();
        Capabilities { kube_version, api_versions }
    }

    async fn with_kinds(&self, api_version: String) -> Vec<String> {
        let listing =
            tokio::time::timeout(PROBE_TIMEOUT, list_resources(&self.client, &api_version));
        let resources = listing.await.into_iter().flatten().flatten();
        let whole = resources.filter(|resource| !resource.name.contains('/'));
        let kinds = whole.map(|resource| format!("{api_version}/{}", resource.kind));
        kinds.chain([api_version.clone()]).collect()
    }
}
