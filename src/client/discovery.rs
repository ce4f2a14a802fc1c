//! Where each kind is served, and the server's version.
//!
//! Several controllers keep asking whether a CRD has come. `kube::discovery` would list the groups
//! for each question, so here all of them share one answer for a while.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResource};
use kube::core::{ApiResource, DynamicObject, GroupVersionKind, Request};
use kube::{Client, Resource};
use parking_lot::Mutex;

use crate::objects::meta::ObjectRef;

/// Also how long a new CRD can go unnoticed.
const ABSENCE_HOLDS_FOR: Duration = Duration::from_secs(5);
const PRESENCE_HOLDS_FOR: Duration = Duration::from_mins(1);

/// The objects of one kind, in one API version.
#[derive(Debug, Clone)]
pub struct Collection {
    pub resource: ApiResource,
    is_namespaced: bool,
}

impl Collection {
    /// An empty namespace is all of them.
    pub(super) fn requests(&self, namespace: &str) -> Request {
        let namespace = Some(namespace).filter(|name| self.is_namespaced && !name.is_empty());
        Request::new(DynamicObject::url_path(&self.resource, namespace))
    }
}

struct Answer<T> {
    value: T,
    at: Instant,
}

impl<T> Answer<T> {
    fn new(value: T) -> Self {
        Self { value, at: Instant::now() }
    }

    fn if_younger_than(&self, age: Duration) -> Option<&T> {
        (self.at.elapsed() < age).then_some(&self.value)
    }
}

#[derive(Default)]
pub(super) struct Discovery {
    /// Locked while it is asked for, so that those who want the same answer wait for it.
    groups: tokio::sync::Mutex<Option<Answer<Vec<APIGroup>>>>,
    /// By API version. It is never locked across a request: an aggregated API can hang.
    resources: Mutex<BTreeMap<String, Answer<Vec<APIResource>>>>,
    minor_version: Mutex<Option<Answer<u32>>>,
}

impl Discovery {
    /// In the version asked for if possible, else in the one that the server likes best.
    pub async fn locate(
        &self,
        client: &Client,
        objects: &ObjectRef,
    ) -> kube::Result<Option<Collection>> {
        let group = objects.group();
        let mut api_versions = self.api_versions(client, group).await?;
        api_versions.sort_by_key(|api_version| *api_version != objects.api_version);
        for api_version in api_versions {
            if let Some(found) = self.resource(client, &api_version, &objects.kind).await? {
                let version = api_version.rsplit('/').next().unwrap_or_default();
                let kind = GroupVersionKind::gvk(group, version, &found.kind);
                let resource = ApiResource::from_gvk_with_plural(&kind, &found.name);
                return Ok(Some(Collection { resource, is_namespaced: found.namespaced }));
            }
        }
        Ok(None)
    }

    async fn api_versions(&self, client: &Client, group: &str) -> kube::Result<Vec<String>> {
        if group.is_empty() {
            return Ok(vec!["v1".into()]);
        }
        let mut groups = self.groups.lock().await;
        if groups.as_ref().and_then(|all| all.if_younger_than(ABSENCE_HOLDS_FOR)).is_none() {
            *groups = Some(Answer::new(client.list_api_groups().await?.groups));
        }
        let found = groups.iter().flat_map(|all| &all.value).filter(|one| one.name == group);
        Ok(found.flat_map(|one| &one.versions).map(|one| one.group_version.clone()).collect())
    }

    async fn resource(
        &self,
        client: &Client,
        api_version: &str,
        kind: &str,
    ) -> kube::Result<Option<APIResource>> {
        if let Some(known) = self.resources.lock().get(api_version) {
            let found = resource_of(kind, &known.value);
            let holds_for = if found.is_some() { PRESENCE_HOLDS_FOR } else { ABSENCE_HOLDS_FOR };
            if known.if_younger_than(holds_for).is_some() {
                return Ok(found);
            }
        }
        let listed = list_resources(client, api_version).await?;
        let found = resource_of(kind, &listed);
        self.resources.lock().insert(api_version.into(), Answer::new(listed));
        Ok(found)
    }

    pub fn forget_resources(&self) {
        self.resources.lock().clear();
    }

    pub async fn minor_version(&self, client: &Client) -> kube::Result<u32> {
        if let Some(known) = &*self.minor_version.lock()
            && let Some(minor) = known.if_younger_than(PRESENCE_HOLDS_FOR)
        {
            return Ok(*minor);
        }
        let version = client.apiserver_version().await?;
        let minor = version.minor.trim_end_matches('+').parse().unwrap_or(0);
        *self.minor_version.lock() = Some(Answer::new(minor));
        Ok(minor)
    }
}

pub(super) async fn list_resources(
    client: &Client,
    api_version: &str,
) -> kube::Result<Vec<APIResource>> {
    let listed = if api_version.contains('/') {
        client.list_api_group_resources(api_version).await?
    } else {
        client.list_core_api_resources(api_version).await?
    };
    Ok(listed.resources)
}

/// A subresource, such as `pods/status`, has its parent's kind.
fn resource_of(kind: &str, all: &[APIResource]) -> Option<APIResource> {
    all.iter().find(|one| one.kind == kind && !one.name.contains('/')).cloned()
}
