//! One field of an object, named as `managedFields` names it, and the managers that own it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::defaults;
use crate::objects::field_path::FieldPath;
use crate::objects::meta::managed_fields;

/// Mappings that a manifest often has empty. A set then lists one as if it were owned whole.
const SENT_EMPTY: [&str; 10] = [
    "affinity",
    "annotations",
    "data",
    "labels",
    "limits",
    "metadata",
    "requests",
    "resources",
    "securityContext",
    "spec",
];

/// An item of a list goes by its keys, so the name holds when items come and go. In JSON it is
/// `["spec", "containers", {"name": "main"}, "image"]`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Field(pub(super) Vec<Part>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Part {
    Key(String),
    Item(BTreeMap<String, Value>),
}

/// An entry of `managedFields`.
#[derive(Debug, Clone, Copy)]
pub struct Manager<'a> {
    pub name: &'a str,
    /// It used server-side apply.
    pub applies: bool,
    /// It wrote the `scale` subresource.
    pub scales: bool,
    /// When it last changed any field. A scale has no time.
    pub time: Option<&'a str>,
    pub(super) fields: &'a Value,
}

/// All but those of the status.
pub fn managers(object: &Value) -> impl Iterator<Item = Manager<'_>> {
    let entries = managed_fields(object).iter().filter(|entry| entry["subresource"] != "status");
    entries.map(|entry| Manager {
        name: entry["manager"].as_str().unwrap_or_default(),
        applies: entry["operation"] == "Apply",
        scales: entry["subresource"] == "scale",
        time: entry["time"].as_str(),
        fields: &entry["fieldsV1"],
    })
}

impl<'a> Manager<'a> {
    /// One that owns nothing, such as that of a request which only removes.
    pub fn named(name: &'a str) -> Self {
        Self { name, applies: false, scales: false, time: None, fields: &Value::Null }
    }

    /// Whether it owns this very field, and not only a mapping around it.
    pub fn lists(self, field: &Field) -> bool {
        field.0.iter().try_fold(self.fields, |set, part| set.get(part.member())).is_some()
    }

    /// An item that it added counts as one field.
    pub fn owned(self) -> Vec<Field> {
        let mut all = Vec::new();
        collect_owned(self.fields, &Field::default(), &mut all);
        all
    }
}

fn collect_owned(set: &Value, holder: &Field, all: &mut Vec<Field>) {
    for (text, beneath) in set.as_object().into_iter().flatten() {
        let Some(part) = Part::parse(text) else { continue };
        let has_item = matches!(part, Part::Item(_)) && beneath.get(".").is_some();
        let field = holder.then(part);
        if has_item || is_whole(beneath) {
            all.push(field);
        } else {
            collect_owned(beneath, &field, all);
        }
    }
}

pub fn is_whole(set: &Value) -> bool {
    set.as_object().is_none_or(Map::is_empty)
}

/// Whether a set that has nothing beneath a field of this name owns all of it.
pub fn may_be_atomic(name: &str) -> bool {
    !SENT_EMPTY.contains(&name)
}

/// A port's protocol is one of its keys, also where the manifest leaves it to the default.
pub fn key_of<'a>(item: &'a Value, key: &str) -> &'a Value {
    static TCP: std::sync::LazyLock<Value> = std::sync::LazyLock::new(|| "TCP".into());
    if key == "protocol" && item[key].is_null() { &TCP } else { &item[key] }
}

impl Part {
    pub(super) fn parse(member: &str) -> Option<Self> {
        match member.split_once(':')? {
            ("f", name) => Some(Self::Key(name.into())),
            ("k", keys) => serde_json::from_str(keys).ok().map(Self::Item),
            _ => None,
        }
    }

    /// As a set of fields spells it.
    pub(super) fn member(&self) -> String {
        match self {
            Self::Key(name) => format!("f:{name}"),
            Self::Item(keys) => format!("k:{}", json!(keys)),
        }
    }

    pub(super) fn may_be_atomic(&self) -> bool {
        matches!(self, Self::Key(name) if may_be_atomic(name))
    }

    fn of<'a>(&self, holder: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Key(name) => holder.get(name),
            Self::Item(keys) => holder
                .as_array()?
                .iter()
                .find(|item| keys.iter().all(|(key, value)| key_of(item, key) == value)),
        }
    }
}

impl Field {
    pub fn of_keys<'a>(keys: impl IntoIterator<Item = &'a str>) -> Self {
        Self(keys.into_iter().map(|key| Part::Key(key.into())).collect())
    }

    #[must_use]
    pub(super) fn then(&self, part: Part) -> Self {
        Self(self.0.iter().cloned().chain([part]).collect())
    }

    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    /// Its parts without the items.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().filter_map(|part| match part {
            Part::Key(key) => Some(key.as_str()),
            Part::Item(_) => None,
        })
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }

    pub fn is_item(&self) -> bool {
        matches!(self.0.last(), Some(Part::Item(_)))
    }

    pub fn is_replicas(&self) -> bool {
        self.keys().eq(["spec", "replicas"])
    }

    /// A null is no value.
    pub fn get<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        find(&self.0, object).filter(|value| !value.is_null())
    }

    /// Those that own it, something beneath it, or a mapping around it that is owned only whole.
    pub fn owners<'a>(&self, object: &'a Value) -> Vec<Manager<'a>> {
        let mut sets: Vec<_> = managers(object).map(|manager| (manager, manager.fields)).collect();
        let mut may_be_atomic = false;
        for part in &self.0 {
            let member = part.member();
            let beneath =
                sets.iter().filter_map(|(manager, set)| Some((*manager, set.get(&member)?)));
            let beneath: Vec<_> = beneath.collect();
            if beneath.is_empty() {
                sets.retain(|(_, set)| may_be_atomic && is_whole(set));
                break;
            }
            (sets, may_be_atomic) = (beneath, part.may_be_atomic());
        }
        sets.into_iter().map(|(manager, _)| manager).collect()
    }

    /// Whether the API server may have filled in the value that a built-in object has here.
    pub fn may_be_default(&self, object: &Value) -> bool {
        let Some((Part::Key(key), holders)) = self.0.split_last() else { return false };
        let holder = find(holders, object).and_then(Value::as_object);
        holder.zip(self.get(object)).is_some_and(|(holder, value)| {
            defaults::may_be_filled_in(self.holder_name(), key, value, holder)
        })
    }

    /// Whether the API server would store nothing for this value in a manifest.
    pub fn omits(&self, value: &Value) -> bool {
        let key = self.keys().next_back().unwrap_or_default();
        self.holder_name() != "data" && defaults::is_omitted(self.holder_name(), key, value)
    }

    /// Whether the object would have it, had nobody removed it since a manifest gave it this value.
    /// Any other field may be misspelled, misplaced or unknown to this version, and so was never stored.
    pub fn was_removed_from(&self, object: &Value, sent: &Value) -> bool {
        let holder = self.holder_name();
        let takes_any_name = self.is_item() || holder == "data" || defaults::is_free_map(holder);
        let around_the_holder = self.0.get(..self.0.len().saturating_sub(2)).unwrap_or_default();
        takes_any_name && !self.omits(sent) && find(around_the_holder, object).is_some()
    }

    fn holder_name(&self) -> &str {
        self.keys().nth_back(1).unwrap_or_default()
    }
}

fn find<'a>(parts: &[Part], object: &'a Value) -> Option<&'a Value> {
    parts.iter().try_fold(object, |holder, part| part.of(holder))
}

/// `spec.template.spec.containers[main].image`, or `data["app.yaml"]`.
impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (position, part) in self.0.iter().enumerate() {
            match part {
                Part::Key(key) => {
                    let step = FieldPath::of_keys([key.as_str()]).to_string();
                    let dot = if position == 0 || step.starts_with('[') { "" } else { "." };
                    write!(f, "{dot}{step}")?;
                }
                Part::Item(keys) => {
                    let each = keys.values().map(|key| match key {
                        Value::String(text) => text.clone(),
                        other => other.to_string(),
                    });
                    write!(f, "[{}]", each.collect::<Vec<_>>().join("/"))?;
                }
            }
        }
        Ok(())
    }
}
