//! Copied annotations, and the record that tells them from the user's.

use std::collections::BTreeMap;

use crate::objects::labels::Labels;
use crate::objects::scrape::RECORD;

/// The name of the Service.
const SOURCE: &str = "plimsoll.dev/scrape-source";

/// Annotations to set, or with `None` to remove.
pub type Changes = BTreeMap<String, Option<String>>;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Copied {
    pub source: String,
    pub values: BTreeMap<String, String>,
}

impl Copied {
    pub fn new(source: &str, values: BTreeMap<String, String>) -> Self {
        if values.is_empty() { Self::default() } else { Self { source: source.into(), values } }
    }

    pub fn recorded_in(annotations: &Labels) -> Self {
        let values = annotations
            .get(RECORD)
            .and_then(|record| serde_json::from_str(record).ok())
            .unwrap_or_default();
        Self::new(annotations.get(SOURCE).unwrap_or_default(), values)
    }

    pub fn is_empty(&self) -> bool {
        self.source.is_empty() && self.values.is_empty()
    }

    /// The values with their record.
    pub fn annotations(&self) -> BTreeMap<String, String> {
        let mut all = self.values.clone();
        if !self.is_empty() {
            all.insert(SOURCE.into(), self.source.clone());
            all.insert(RECORD.into(), serde_json::to_string(&self.values).unwrap_or_default());
        }
        all
    }

    /// Whether an annotation is the record, or a copied value that is still as it was copied.
    pub fn owns(&self, key: &str, value: &str) -> bool {
        !self.is_empty()
            && (key == SOURCE
                || key == RECORD
                || self.values.get(key).is_some_and(|ours| ours == value))
    }

    /// The copy without the keys that the user has set.
    pub fn without_keys_in(&self, own: &Labels) -> Self {
        let mut values = self.values.clone();
        values.retain(|key, _| own.get(key).is_none());
        Self::new(&self.source, values)
    }

    pub(super) fn added_to(&self, annotations: &Labels) -> Labels {
        let own = annotations.iter().map(|(key, value)| (key.into(), value.into()));
        let mut all: BTreeMap<String, String> = own.collect();
        all.extend(self.annotations());
        all.into_iter().collect()
    }

    pub fn removed_from(&self, annotations: &Labels) -> Labels {
        annotations.iter().filter(|(key, value)| !self.owns(key, value)).collect()
    }

    /// What turns `annotations`, which hold this copy, into ones that hold `wanted`.
    pub(super) fn changes_to(&self, wanted: &Self, annotations: &Labels) -> Changes {
        // A key that something else has rewritten stays in the record as it is, so that its pod is
        // left alone.
        let intact = self.values.iter().filter(|(key, value)| annotations.get(key) == Some(value));
        if self.source == wanted.source && intact.eq(&wanted.values) {
            return Changes::new();
        }
        let ours = annotations.iter().filter(|(key, value)| self.owns(key, value));
        let mut changes: Changes = ours.map(|(key, _)| (key.into(), None)).collect();
        changes.extend(wanted.annotations().into_iter().map(|(key, value)| (key, Some(value))));
        changes.retain(|key, value| annotations.get(key) != value.as_deref());
        changes
    }
}
