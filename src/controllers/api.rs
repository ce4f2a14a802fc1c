//! The API server as raw JSON, so that no object is parsed into more than its projection.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{AsyncBufReadExt, Stream, StreamExt};
use http::{Method, header};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::objects::meta::{FIELD_MANAGER, ObjectRef};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// Also how long a new CRD can go unnoticed.
const DISCOVERY_HOLDS_FOR: Duration = Duration::from_secs(5);
const PAGE: usize = 500;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("the API server answered {code}: {message}")]
    Status { code: u16, message: String },
    #[error("cannot reach the API server: {0}")]
    Connection(String),
    #[error("the API server did not answer in time")]
    Timeout,
    #[error("cannot read the API server's answer: {0}")]
    Body(#[from] serde_json::Error),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        if let Self::Status { code, .. } = self { Some(*code) } else { None }
    }

    /// A few words for a warning.
    pub fn brief(&self) -> &'static str {
        match self.code() {
            Some(401 | 403) => "access is forbidden",
            Some(410) => "the watch expired",
            Some(_) => "the API server refused",
            None => "the API server is not answering",
        }
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        if let kube::Error::Api(status) = error {
            return Self::Status { code: status.code, message: status.message };
        }
        let causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Self::Connection(causes.last().map(ToString::to_string).unwrap_or_default())
    }
}

/// Where the objects of one kind are served.
#[derive(Debug, Clone, PartialEq)]
pub struct Collection {
    pub api_version: String,
    pub plural: String,
    pub namespaced: bool,
}

impl Collection {
    pub fn new(api_version: &str, plural: &str, namespaced: bool) -> Self {
        Self { api_version: api_version.into(), plural: plural.into(), namespaced }
    }

    /// The path of one object. An empty name is the collection, and an empty namespace all of them.
    pub fn path(&self, namespace: &str, name: &str) -> String {
        let mut parts = vec![
            if self.api_version.contains('/') { "/apis" } else { "/api" }.into(),
            self.api_version.clone(),
        ];
        if self.namespaced && !namespace.is_empty() {
            parts.extend(["namespaces".into(), escaped(namespace)]);
        }
        parts.push(self.plural.clone());
        parts.extend((!name.is_empty()).then(|| escaped(name)));
        parts.join("/")
    }

    /// The start of a list or watch request. A field selector on the name lets RBAC grant that one object alone.
    pub fn query(&self, objects: &ObjectRef) -> String {
        let selector = if objects.name.is_empty() {
            String::new()
        } else {
            format!("fieldSelector=metadata.name%3D{}&", escaped(&objects.name))
        };
        format!("{}?{selector}", self.path(&objects.namespace, ""))
    }
}

fn escaped(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// The kinds of one API group, preferred version first.
type Group = Arc<Vec<(String, Collection)>>;

#[derive(Clone)]
pub struct Api {
    pub client: kube::Client,
    groups: Arc<Mutex<BTreeMap<String, (Instant, Group)>>>,
}

impl Api {
    pub fn new(client: kube::Client) -> Self {
        Self { client, groups: Arc::default() }
    }

    async fn send(
        &self,
        method: Method,
        uri: &str,
        content_type: &str,
        body: Vec<u8>,
    ) -> Result<String, ApiError> {
        let request = http::Request::builder()
            .method(method)
            .uri(uri)
            .header(header::CONTENT_TYPE, content_type)
            .body(body);
        let request = request.map_err(|error| ApiError::Connection(error.to_string()))?;
        Ok(tokio::time::timeout(REQUEST_TIMEOUT, self.client.request_text(request))
            .await
            .map_err(|_| ApiError::Timeout)??)
    }

    /// `None` if there is no such object.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, ApiError> {
        match self.send(Method::GET, path, "application/json", Vec::new()).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            answer => Ok(Some(serde_json::from_str(&answer?)?)),
        }
    }

    async fn write(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<(), ApiError> {
        let uri = format!("{path}?fieldManager={FIELD_MANAGER}");
        self.send(method, &uri, content_type, body.to_string().into_bytes()).await.map(drop)
    }

    pub async fn create(&self, collection: &str, object: &Value) -> Result<(), ApiError> {
        self.write(Method::POST, collection, "application/json", object).await
    }

    /// With a `resourceVersion` in the patch, this is a compare-and-swap.
    pub async fn merge(&self, path: &str, patch: &Value) -> Result<(), ApiError> {
        self.write(Method::PATCH, path, "application/merge-patch+json", patch).await
    }

    pub async fn delete(&self, path: &str) -> Result<(), ApiError> {
        self.send(Method::DELETE, path, "application/json", Vec::new()).await.map(drop)
    }

    /// Lists page by page, and returns the version to watch from. `query` ends in `?` or `&`.
    pub async fn list(
        &self,
        query: &str,
        mut each_page: impl FnMut(&[&RawValue]),
    ) -> Result<String, ApiError> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: Position,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Position {
            resource_version: String,
            r#continue: String,
        }
        let mut from = String::new();
        loop {
            let text = self
                .send(
                    Method::GET,
                    &format!("{query}limit={PAGE}&continue={from}"),
                    "application/json",
                    Vec::new(),
                )
                .await?;
            let page: Page = serde_json::from_str(&text)?;
            each_page(&page.items.unwrap_or_default());
            if page.metadata.r#continue.is_empty() {
                return Ok(page.metadata.resource_version);
            }
            from = escaped(&page.metadata.r#continue);
        }
    }

    /// One line of JSON for each event, until the server ends the watch after `lasting`.
    pub async fn watch(
        &self,
        query: &str,
        version: &str,
        lasting: Duration,
    ) -> Result<impl Stream<Item = Result<String, ApiError>> + use<>, ApiError> {
        let uri = format!(
            "{query}watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
            lasting.as_secs(),
            escaped(version)
        );
        let request = http::Request::get(uri)
            .body(Vec::new())
            .map_err(|error| ApiError::Connection(error.to_string()))?;
        let lines = self.client.request_stream(request).await?.lines();
        Ok(lines.map(|line| line.map_err(|error| ApiError::Connection(error.to_string()))))
    }

    /// Where a kind is served: in the version asked for if possible, else in any. `None` if it is not.
    pub async fn locate(&self, objects: &ObjectRef) -> Result<Option<Collection>, ApiError> {
        let group = self.group(objects.group()).await?;
        let mut served = group
            .iter()
            .filter(|(kind, _)| *kind == objects.kind)
            .map(|(_, collection)| collection);
        Ok(served
            .clone()
            .find(|collection| collection.api_version == objects.api_version)
            .or_else(|| served.next())
            .cloned())
    }

    async fn group(&self, name: &str) -> Result<Group, ApiError> {
        use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
        // The core group never changes.
        if let Some((_, group)) = self
            .groups
            .lock()
            .get(name)
            .filter(|(at, _)| name.is_empty() || at.elapsed() < DISCOVERY_HOLDS_FOR)
        {
            return Ok(group.clone());
        }
        let paths = if name.is_empty() {
            vec!["/api/v1".into()]
        } else {
            let versions = self
                .get::<APIGroup>(&format!("/apis/{}", escaped(name)))
                .await?
                .map(|group| group.versions);
            versions
                .into_iter()
                .flatten()
                .map(|version| format!("/apis/{}", version.group_version))
                .collect()
        };
        let mut kinds = Vec::new();
        for path in paths {
            let list = self.get::<APIResourceList>(&path).await?.unwrap_or_default();
            let whole = list.resources.into_iter().filter(|resource| !resource.name.contains('/'));
            kinds.extend(whole.map(|resource| {
                (
                    resource.kind,
                    Collection::new(&list.group_version, &resource.name, resource.namespaced),
                )
            }));
        }
        let group = Arc::new(kinds);
        if !name.is_empty() || !group.is_empty() {
            self.groups.lock().insert(name.into(), (Instant::now(), group.clone()));
        }
        Ok(group)
    }

    /// The 34 of Kubernetes 1.34.
    pub async fn minor_version(&self) -> Result<u32, ApiError> {
        let version: Value = self.get("/version").await?.unwrap_or_default();
        Ok(version["minor"]
            .as_str()
            .and_then(|minor| minor.trim_end_matches('+').parse().ok())
            .unwrap_or(0))
    }
}
