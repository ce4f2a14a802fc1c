//! Namespaces, for their labels.

use std::borrow::Cow;

use serde::Deserialize;

use crate::cluster::table::Objects;
use crate::objects::labels::Labels;
use crate::objects::meta::{Parts, Unread};

/// The label in which every namespace has its name.
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

#[derive(Deserialize)]
#[serde(from = "Parts<Unread>")]
pub struct Namespace {
    labels: Labels,
}

impl From<Parts<Unread>> for Namespace {
    fn from(Parts { metadata, .. }: Parts<Unread>) -> Self {
        Self { labels: metadata.labels.with(NAMESPACE_NAME, &metadata.name) }
    }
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
