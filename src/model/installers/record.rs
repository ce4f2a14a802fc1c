//! Hand edits that their installer has not undone yet. This is a stored format.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::release::Release;
use crate::model::fields::{Field, Manager};
use crate::objects::meta::ObjectRef;
use crate::objects::redact::digest;
use crate::objects::{FieldError, read_value, same};

const VERSION: u64 = 1;
const NAME: &str = "plimsoll-hand-edits";
const KEY: &str = "edits.json";
/// Half of what a ConfigMap can hold.
const MOST_BYTES: usize = 512 << 10;
/// Enough to notice that a value is back, and too few to confirm a guess at one.
const DIGEST_BYTES: usize = 2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HandEdit {
    pub object: ObjectRef,
    /// It also salts the digests.
    #[serde(default)]
    pub uid: String,
    pub field: Field,
    /// The installer's value.
    pub was: Kept,
    pub now: Kept,
    pub release: Release,
    pub by: Author,
}

/// What is kept of a value.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kept {
    Unknown,
    Unset,
    Value(Value),
    /// Of one that could be a secret.
    Digest(String),
}

/// Of an edit that no webhook saw, the manager at most is known.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Author {
    pub user: String,
    pub manager: String,
    /// It is no hand edit, but a deploy takes it back all the same.
    pub autoscaler: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
}

impl Author {
    /// `kubectl scale` has no manager of its own.
    pub fn of(manager: Manager) -> Self {
        let name = if manager.scales && manager.name == "kubectl" {
            "kubectl scale"
        } else {
            manager.name
        };
        Self { manager: name.into(), ..Self::default() }
    }
}

impl Kept {
    /// A number and its text have one digest, as a chart's value and a ConfigMap's key do.
    pub fn hidden(value: &Value, salt: &str) -> Self {
        let mut sorted = value.clone();
        sorted.sort_all_objects();
        let text = value.as_str().map_or_else(|| sorted.to_string(), Into::into);
        Self::Digest(digest(&[salt, &text].concat(), DIGEST_BYTES))
    }

    pub fn is(&self, value: Option<&Value>, salt: &str) -> bool {
        match self {
            Self::Unknown => false,
            Self::Unset => value.is_none(),
            Self::Value(own) => same(Some(own), value),
            Self::Digest(_) => value.is_some_and(|value| *self == Self::hidden(value, salt)),
        }
    }
}

impl HandEdit {
    pub fn is_about(&self, object: &ObjectRef) -> bool {
        self.object.name == object.name && self.object.covers(object)
    }

    /// The field has the installer's value again, but is still the editor's. Only the record then
    /// tells that the installer sets it, and that to change it takes nothing from anybody.
    pub fn is_settled(&self) -> bool {
        self.was == self.now && self.was != Kept::Unknown
    }

    #[must_use]
    pub fn settled(self) -> Self {
        Self { was: self.now.clone(), ..self }
    }

    pub fn has_now(&self, value: Option<&Value>) -> bool {
        self.now.is(value, &self.uid)
    }

    pub fn had(&self, value: Option<&Value>) -> bool {
        self.was.is(value, &self.uid)
    }
}

/// The oldest edit comes first.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Record {
    pub edits: Vec<HandEdit>,
}

/// A change to the record that is right whatever another replica has written meanwhile.
#[derive(Debug, Default)]
pub struct Amendment {
    /// Each goes only if the record has it just like this.
    pub ended: Vec<HandEdit>,
    /// Each replaces any edit of the same field.
    pub made: Vec<HandEdit>,
}

impl Record {
    /// Where the server of a namespace keeps it.
    pub fn config_map(namespace: &str) -> ObjectRef {
        ObjectRef::new("v1", "ConfigMap", namespace, NAME)
    }

    pub fn from_config_map(config_map: &Value) -> Result<Self, FieldError> {
        let Some(text) = config_map["data"][KEY].as_str() else { return Ok(Self::default()) };
        let not_json = |error| FieldError::new("data", format!("{KEY} is not JSON: {error}"));
        Self::read(&serde_json::from_str(text).map_err(not_json)?)
    }

    pub fn read(stored: &Value) -> Result<Self, FieldError> {
        if stored["version"] != VERSION {
            let cause = format!("this release reads hand edits of version {VERSION}");
            return Err(FieldError::new("version", cause));
        }
        Ok(Self { edits: read_value(stored["edits"].clone())? })
    }

    pub fn to_json(&self) -> Value {
        serde_json::json!({"version": VERSION, "edits": self.edits})
    }

    /// The `data` of its ConfigMap.
    pub fn to_data(&self) -> Value {
        serde_json::json!({KEY: self.to_json().to_string()})
    }

    pub fn of<'a>(&'a self, object: &ObjectRef) -> impl Iterator<Item = &'a HandEdit> {
        self.edits.iter().filter(|edit| edit.is_about(object))
    }

    pub fn amend(&mut self, amendments: &[Amendment]) {
        for Amendment { ended, made } in amendments {
            let is_replaced = |old: &HandEdit| {
                made.iter().any(|new| new.is_about(&old.object) && new.field == old.field)
            };
            self.edits.retain(|old| !ended.contains(old) && !is_replaced(old));
            self.edits.extend_from_slice(made);
        }
        self.trim();
    }

    /// The namespace that takes most room loses its oldest edit, so none can push out the others'.
    fn trim(&mut self) {
        let size = |edit: &HandEdit| serde_json::to_vec(edit).map_or(0, |json| json.len() + 1);
        let mut taken = BTreeMap::<String, usize>::new();
        for edit in &self.edits {
            *taken.entry(edit.object.namespace.clone()).or_default() += size(edit);
        }
        while taken.values().sum::<usize>() > MOST_BYTES {
            let Some((namespace, bytes)) = taken.iter_mut().max_by_key(|(_, bytes)| **bytes) else {
                return;
            };
            let oldest = self.edits.iter().position(|edit| edit.object.namespace == *namespace);
            let Some(oldest) = oldest else { return };
            *bytes -= size(&self.edits.remove(oldest));
        }
    }
}
