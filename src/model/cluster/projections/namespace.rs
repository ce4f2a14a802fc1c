//! Namespaces: their labels, and what admission adds to their pods.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::model::cluster::table::Objects;
use crate::objects::labels::Labels;
use crate::objects::meta::{
    DEFAULT_TOLERATIONS, NODE_SELECTOR, OPENSHIFT_NODE_SELECTOR, POD_DEFAULT_ANNOTATIONS, Parts,
    Unread,
};
use crate::objects::redact::is_mask;
use crate::objects::taint::Toleration;

/// The label in which every namespace has its name.
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

#[derive(Deserialize)]
#[serde(from = "Parts<Unread>")]
pub struct Namespace {
    labels: Labels,
    /// `None` where a snapshot has masked them.
    pub pod_defaults: Option<PodDefaults>,
    pub is_deleted: bool,
}

/// What a namespace's pods are given, if the admission plugins for that are on.
#[derive(Clone, Default)]
pub struct PodDefaults {
    pub tolerations: Vec<Toleration>,
    pub node_selector: Labels,
}

impl From<Parts<Unread>> for Namespace {
    fn from(Parts { metadata, .. }: Parts<Unread>) -> Self {
        Self {
            labels: metadata.labels.with(NAMESPACE_NAME, &metadata.name),
            pod_defaults: PodDefaults::read(&metadata.annotations),
            is_deleted: metadata.deletion_timestamp.is_some(),
        }
    }
}

impl PodDefaults {
    /// A malformed annotation adds nothing.
    fn read(annotations: &Labels) -> Option<Self> {
        if POD_DEFAULT_ANNOTATIONS.iter().any(|key| annotations.get(key).is_some_and(is_mask)) {
            return None;
        }
        let tolerations = annotations.get(DEFAULT_TOLERATIONS).unwrap_or_default();
        let selector = annotations.get(NODE_SELECTOR).or(annotations.get(OPENSHIFT_NODE_SELECTOR));
        let pairs = selector.unwrap_or_default().split(',').filter_map(|pair| pair.split_once('='));
        Some(Self {
            tolerations: read_tolerations(tolerations).unwrap_or_default(),
            node_selector: pairs.map(|(key, value)| (key.trim(), value.trim())).collect(),
        })
    }
}

/// The plugin reads them with Go's decoder, which takes `Key` for `key`, and a null for nothing.
fn read_tolerations(text: &str) -> Option<Vec<Toleration>> {
    let written: Vec<Map<String, Value>> = serde_json::from_str(text).ok()?;
    let each = written.into_iter().map(|fields| {
        let set = fields.into_iter().filter(|(_, value)| !value.is_null());
        let fields = set.map(|(key, value)| (key.to_ascii_lowercase(), value));
        serde_json::from_value(fields.collect()).ok()
    });
    each.collect()
}

impl<'a> Objects<'a, Namespace> {
    /// A namespace that is not known yet has only its name label.
    pub fn labels_of(&self, name: &str) -> Cow<'a, Labels> {
        match self.get("", name) {
            Some(namespace) => Cow::Borrowed(&namespace.labels),
            None => Cow::Owned(Labels::from_iter([(NAMESPACE_NAME, name)])),
        }
    }
}
