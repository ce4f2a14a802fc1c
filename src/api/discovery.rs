//! Where each kind is served. `kube::discovery` asks, and the answers are kept here for a while.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::Resource;
use kube::core::{ApiResource, DynamicObject, Request};
use kube::discovery::{ApiGroup, Scope};
use kube::error::DiscoveryError;
use parking_lot::Mutex;

/// Also how long a new CRD can go unnoticed.
const HOLDS_FOR: Duration = Duration::from_secs(5);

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

/// The collections of one API group, preferred version first.
type Group = Arc<[Collection]>;

#[derive(Default)]
pub(super) struct Discovery {
    groups: Mutex<BTreeMap<String, (Instant, Group)>>,
}

impl Discovery {
    /// Empty if the API server does not serve the group.
    pub async fn group(&self, client: &kube::Client, name: &str) -> Result<Group, kube::Error> {
        if let Some(group) = self.remembered(name) {
            return Ok(group);
        }
        let group = match kube::discovery::group(client, name).await {
            Ok(found) => collections(&found),
            Err(kube::Error::Discovery(DiscoveryError::MissingApiGroup(_))) => Group::default(),
            Err(error) => return Err(error),
        };
        self.groups.lock().insert(name.into(), (Instant::now(), group.clone()));
        Ok(group)
    }

    fn remembered(&self, name: &str) -> Option<Group> {
        let (asked_at, group) = self.groups.lock().get(name)?.clone();
        let never_changes = name == ApiGroup::CORE_GROUP && !group.is_empty();
        (never_changes || asked_at.elapsed() < HOLDS_FOR).then_some(group)
    }
}

fn collections(group: &ApiGroup) -> Group {
    let resources = group.versions().flat_map(|version| group.versioned_resources(version));
    resources
        .map(|(resource, capabilities)| Collection {
            resource,
            is_namespaced: capabilities.scope == Scope::Namespaced,
        })
        .collect()
}
