//! Namespaces, for their labels.

use serde::Deserialize;

use crate::objects::labels::Labels;
use crate::objects::meta::{Parts, Unread};

/// The label in which every namespace has its name.
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

#[derive(Deserialize)]
#[serde(from = "Parts<Unread>")]
pub struct Namespace {
    pub labels: Labels,
}

impl From<Parts<Unread>> for Namespace {
    fn from(Parts { metadata, .. }: Parts<Unread>) -> Self {
        Self { labels: metadata.labels.with(NAMESPACE_NAME, &metadata.name) }
    }
}
