//! The API server, through kube-rs.
//!
//! A kind that is known when Plimsoll is built goes through a typed `kube::Api`. The kinds that are
//! indexed, or that policies name, come back from here as raw JSON: kube-rs builds and sends the
//! requests, but its `Api::list` and `Api::watch` would parse every object whole, and fail a page
//! for one malformed object.

mod access;
mod capabilities;
mod connection;
mod discovery;
mod error;
mod scraper_rights;

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use futures::{AsyncBufReadExt, Stream, TryStreamExt};
use kube::api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, WatchParams};
use kube::core::ListMeta;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

pub use self::capabilities::Capabilities;
pub use self::discovery::Collection;
use self::discovery::Discovery;
pub use self::error::ApiError;
pub use self::scraper_rights::ScraperRights;
use crate::objects::meta::{FIELD_MANAGER, ObjectRef};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const PROBE_TIMEOUT: Duration = Duration::from_secs(4);
const PAGE: u32 = 500;

/// Gives a call through kube-rs a deadline, which it does not have itself.
pub async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    Ok(tokio::time::timeout(REQUEST_TIMEOUT, request).await??)
}

/// For a create in Plimsoll's name.
pub fn post_params() -> PostParams {
    PostParams { field_manager: Some(FIELD_MANAGER.into()), ..PostParams::default() }
}

/// For a patch in Plimsoll's name. With a `resourceVersion` in it, a patch is a compare-and-swap.
pub fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() }
}

#[derive(Clone)]
pub struct Api {
    pub client: kube::Client,
    /// The server's host, and the kubeconfig's context if one was used.
    pub host: Option<String>,
    pub context: Option<String>,
    discovery: Arc<Discovery>,
}

impl Api {
    pub fn new(
        config: kube::Config,
        context: Option<String>,
    ) -> Result<Self, Box<dyn Error + Send + Sync>> {
        let host = config.cluster_url.host().map(Into::into);
        Ok(Self { client: connection::client(config)?, host, context, discovery: Arc::default() })
    }

    /// Where a kind is served: in the version asked for if possible, else in any. `None` if it is
    /// not.
    pub async fn locate(&self, objects: &ObjectRef) -> Result<Option<Collection>, ApiError> {
        call(self.discovery.locate(&self.client, objects)).await
    }

    /// Those of the kinds that the API server serves.
    pub async fn served(&self, kinds: Vec<ObjectRef>) -> Result<Vec<ObjectRef>, ApiError> {
        let mut served = Vec::new();
        for kind in kinds {
            if self.locate(&kind).await?.is_some() {
                served.push(kind);
            }
        }
        Ok(served)
    }

    /// For when a kind is not where it was located.
    pub fn forget_discovery(&self) {
        self.discovery.forget_resources();
    }

    /// The 34 of Kubernetes 1.34.
    pub async fn minor_version(&self) -> Result<u32, ApiError> {
        call(self.discovery.minor_version(&self.client)).await
    }

    /// `None` if there is no such object, or no such kind.
    pub async fn get(&self, object: &ObjectRef) -> Result<Option<Value>, ApiError> {
        let Some(collection) = self.locate(object).await? else { return Ok(None) };
        let request =
            collection.requests(&object.namespace).get(&object.name, &GetParams::default())?;
        match call(self.client.request(request)).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// The same by the right to list, which is the only one that a server has.
    pub async fn list_one(&self, object: &ObjectRef) -> Result<Option<Value>, ApiError> {
        let Some(collection) = self.locate(object).await? else { return Ok(None) };
        let mut found = None;
        self.list(&collection, object, |json| found = Some(serde_json::from_str(json.get())))
            .await?;
        Ok(found.transpose()?)
    }

    /// The object as it would be stored after the patch, which is not carried out.
    pub async fn dry_run(
        &self,
        object: &ObjectRef,
        field_manager: &str,
        patch: &Patch<Value>,
        force: bool,
    ) -> Result<Value, ApiError> {
        let params = PatchParams {
            dry_run: true,
            force,
            field_manager: Some(field_manager.into()),
            ..PatchParams::default()
        };
        let request = self.requests(object).await?.patch(&object.name, &params, patch)?;
        call(self.client.request(request)).await
    }

    pub async fn create(&self, name: &ObjectRef, object: &Value) -> Result<(), ApiError> {
        self.write(name, |requests| requests.create(&post_params(), object.to_string().into()))
            .await
    }

    pub async fn merge(&self, object: &ObjectRef, patch: &Value) -> Result<(), ApiError> {
        self.write(object, |requests| {
            requests.patch(&object.name, &patch_params(), &Patch::Merge(patch))
        })
        .await
    }

    pub async fn merge_status(&self, object: &ObjectRef, patch: &Value) -> Result<(), ApiError> {
        let patch = Patch::Merge(patch);
        self.write(object, |requests| {
            requests.patch_subresource("status", &object.name, &patch_params(), &patch)
        })
        .await
    }

    pub async fn delete(&self, object: &ObjectRef) -> Result<(), ApiError> {
        self.write(object, |requests| requests.delete(&object.name, &DeleteParams::default())).await
    }

    async fn write(
        &self,
        object: &ObjectRef,
        build: impl FnOnce(
            kube::core::Request,
        ) -> Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<(), ApiError> {
        call(self.client.request_text(build(self.requests(object).await?)?)).await?;
        Ok(())
    }

    async fn requests(&self, object: &ObjectRef) -> Result<kube::core::Request, ApiError> {
        let collection =
            self.locate(object).await?.ok_or_else(|| ApiError::NotServed(object.kind.clone()))?;
        Ok(collection.requests(&object.namespace))
    }

    /// Calls `each` with the `objects`, a page at a time, and returns the version to watch from.
    pub async fn list(
        &self,
        collection: &Collection,
        objects: &ObjectRef,
        each: impl FnMut(&RawValue),
    ) -> Result<String, ApiError> {
        let params = ListParams { field_selector: by_name(objects), ..ListParams::default() };
        self.list_where(collection, &objects.namespace, params, each).await
    }

    /// The same for the objects of a namespace, or of all, that some selectors match.
    pub async fn list_where(
        &self,
        collection: &Collection,
        namespace: &str,
        mut params: ListParams,
        mut each: impl FnMut(&RawValue),
    ) -> Result<String, ApiError> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: ListMeta,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        let requests = collection.requests(namespace);
        params.limit.get_or_insert(PAGE);
        loop {
            let text = call(self.client.request_text(requests.list(&params)?)).await?;
            let Page { metadata, items } = serde_json::from_str(&text)?;
            items.into_iter().flatten().for_each(&mut each);
            params.continue_token = metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(metadata.resource_version.unwrap_or_default());
            }
        }
    }

    /// The cheapest consistent read of the `objects`, which succeeds only while the API server can
    /// read them from etcd.
    pub async fn probe(
        &self,
        collection: &Collection,
        objects: &ObjectRef,
    ) -> Result<(), ApiError> {
        let params = ListParams {
            field_selector: by_name(objects),
            limit: Some(1),
            ..ListParams::default()
        };
        let request = collection.requests(&objects.namespace).list(&params)?;
        tokio::time::timeout(PROBE_TIMEOUT, self.client.request_text(request)).await??;
        Ok(())
    }

    /// One line of JSON for each event after `version`, until the server ends the watch after
    /// `lasting`.
    pub async fn watch(
        &self,
        collection: &Collection,
        objects: &ObjectRef,
        version: &str,
        lasting: Duration,
    ) -> Result<impl Stream<Item = Result<String, ApiError>> + use<>, ApiError> {
        let params = WatchParams {
            field_selector: by_name(objects),
            timeout: lasting.as_secs().try_into().ok(),
            ..WatchParams::default()
        };
        let request = collection.requests(&objects.namespace).watch(&params, version)?;
        let lines = self.client.request_stream(request).await?.lines();
        Ok(lines.map_err(|error| ApiError::Connection(error.into())))
    }
}

/// A field selector on the name lets RBAC grant that one object alone.
fn by_name(objects: &ObjectRef) -> Option<String> {
    (!objects.name.is_empty()).then(|| format!("metadata.name={}", objects.name))
}
