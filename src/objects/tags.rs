//! What people have put on an object to sort its findings.

use serde::{Deserialize, Serialize};

use super::Json;
use super::labels::Labels;
use super::meta::{ACCEPT, Parts, Unread};
use super::workload::Workload;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tags {
    pub labels: Labels,
    /// The annotation [`ACCEPT`].
    pub accept: Option<Box<str>>,
}

impl Tags {
    pub fn new(labels: &Labels, accept: Option<&str>) -> Self {
        Self { labels: labels.clone(), accept: accept.map(Into::into) }
    }

    pub fn read(object: Json) -> Self {
        let Parts { metadata, .. } = object.read::<Parts<Unread>>().unwrap_or_default();
        Self { accept: metadata.accept(), labels: metadata.labels }
    }

    /// Many charts can annotate the pod template alone.
    pub fn of_workload(workload: &Workload) -> Self {
        let template = workload.pod_sets.first().map(|set| set.template.annotations());
        let places = [&workload.meta.annotations].into_iter().chain(template);
        let texts: Vec<_> = places.filter_map(|annotations| annotations.get(ACCEPT)).collect();
        let accept = (!texts.is_empty()).then(|| texts.join("\n").into());
        Self { labels: workload.meta.labels.clone(), accept }
    }
}
