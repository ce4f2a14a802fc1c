//! The fields that a manager owns, as `managedFields` lists them.
//!
//! A set of fields is a tree like the object's own. `f:NAME` is a field, `k:{"name":"a"}` the item
//! of a list with those keys, `v:VALUE` a scalar item, and `.` the holder itself. What is owned
//! whole has nothing beneath it.

use serde_json::{Map, Value};

use crate::model::fields::{is_whole, key_of, may_be_atomic};
use crate::objects::meta::managed_fields;

/// Mappings that are owned whole, and that a manifest can empty. The set does not tell these from a
/// mapping that was sent empty, and that a webhook has filled.
const ATOMIC: [&str; 3] =
    ["nodeSelector", "labelSelector", "requiredDuringSchedulingIgnoredDuringExecution"];

/// Mappings that are never defaulted, so that a manager which has one in its set has sent it. Helm 3
/// deletes what it has sent, with whatever others have since changed or added within.
const NEVER_DEFAULTED: [&str; 4] = ["requests", "limits", "affinity", "annotations"];

enum Member<'a> {
    Field(&'a str),
    /// By its keys, or its value.
    Item(Value),
}

impl<'a> Member<'a> {
    /// `None` for `.`.
    fn parse(text: &'a str) -> Option<Self> {
        match text.split_once(':')? {
            ("f", name) => Some(Self::Field(name)),
            ("k" | "v", json) => serde_json::from_str(json).ok().map(Self::Item),
            _ => None,
        }
    }

    fn find<'v>(&self, holder: &'v Value) -> Option<&'v Value> {
        match self {
            Self::Field(name) => holder.get(name).filter(|value| !value.is_null()),
            Self::Item(keys) => holder.as_array()?.iter().find(|item| is_item(keys, item)),
        }
    }

    fn find_mut<'v>(&self, holder: &'v mut Value) -> Option<&'v mut Value> {
        match self {
            Self::Field(name) => holder.get_mut(name),
            Self::Item(keys) => holder.as_array_mut()?.iter_mut().find(|item| is_item(keys, item)),
        }
    }

    fn remove(&self, holder: &mut Value) {
        match (self, holder) {
            (Self::Field(name), Value::Object(fields)) => drop(fields.shift_remove(*name)),
            (Self::Item(keys), Value::Array(items)) => items.retain(|item| !is_item(keys, item)),
            _ => {}
        }
    }
}

fn is_item(keys: &Value, item: &Value) -> bool {
    let Value::Object(keys) = keys else { return keys == item };
    keys.iter().all(|(key, value)| key_of(item, key) == value)
}

fn members(set: &Value) -> impl Iterator<Item = (&String, Member<'_>, &Value)> {
    let all = set.as_object().into_iter().flatten();
    all.filter_map(|(text, beneath)| Some((text, Member::parse(text)?, beneath)))
}

/// How many of the set's fields the manifest has.
pub(super) fn overlap(set: &Value, manifest: &Value) -> usize {
    let each = members(set).filter_map(|(_, member, beneath)| {
        let value = member.find(manifest)?;
        Some(if is_whole(beneath) { 1 } else { overlap(beneath, value) })
    });
    each.sum()
}

/// The values of the object that the set owns.
pub(super) fn values<'v>(set: &Value, object: &'v Value) -> Vec<&'v Value> {
    let mut found = Vec::new();
    for (_, member, beneath) in members(set) {
        let Some(value) = member.find(object) else { continue };
        // One of these that looks owned whole was sent empty, and others have filled it.
        let is_holder = matches!(member, Member::Field("metadata" | "annotations"));
        if is_whole(beneath) && !is_holder {
            found.push(value);
        } else {
            found.extend(values(beneath, value));
        }
    }
    found
}

/// The stored object without the fields that `manager` alone owns, and no longer sends.
pub(super) fn without_dropped(
    stored: &Value,
    manager: &str,
    is_server_side: bool,
    sent: &Value,
) -> Value {
    let (own, others): (Vec<_>, Vec<_>) = managed_fields(stored).iter().partition(|entry| {
        entry["manager"] == manager
            && entry["subresource"].is_null()
            && (entry["operation"] == "Apply") == is_server_side
    });
    let others: Vec<_> = others.into_iter().map(|entry| &entry["fieldsV1"]).collect();
    let mut object = stored.clone();
    for entry in own {
        prune(&mut object, &entry["fieldsV1"], &others, sent, is_server_side);
    }
    for set in others.iter().filter(|_| is_server_side) {
        make_way(&mut object, set, sent);
    }
    object
}

/// A forced apply replaces a mapping that another manager owns whole, such as a Service's selector.
fn make_way(holder: &mut Value, set: &Value, sent: &Value) {
    for (_, member, beneath) in members(set) {
        let Some((value, sent)) = member.find_mut(holder).zip(member.find(sent)) else { continue };
        if !is_whole(beneath) {
            make_way(value, beneath, sent);
        } else if matches!(member, Member::Field(name) if may_be_atomic(name)) && sent.is_object() {
            *value = Map::new().into();
        }
    }
}

fn prune(holder: &mut Value, own: &Value, others: &[&Value], sent: &Value, is_server_side: bool) {
    for (text, member, own) in members(own) {
        let Some(value) = member.find_mut(holder) else { continue };
        let others: Vec<_> = others.iter().filter_map(|set| set.get(text)).collect();
        let sent = member.find(sent);
        let is_deleted_by_client = !is_server_side
            && sent.is_none()
            && matches!(member, Member::Field(name) if NEVER_DEFAULTED.contains(&name));
        // Where a CRD has no schema, an apply owns each mapping itself, as it does an item.
        let has_holder = |set: &Value| set.get(".").is_some();
        let is_deleted_by_server = is_server_side
            && sent.is_none()
            && has_holder(own)
            && !others.iter().any(|set| has_holder(set) || is_whole(set));
        if is_deleted_by_client || is_deleted_by_server || goes(&member, value, own, &others, sent)
        {
            member.remove(holder);
        } else {
            prune(value, own, &others, sent.unwrap_or_default(), is_server_side);
        }
    }
}

/// Whether the member is removed, be it only to make way for what is sent.
fn goes(
    member: &Member,
    value: &Value,
    own: &Value,
    others: &[&Value],
    sent: Option<&Value>,
) -> bool {
    let is_filled = |value: &Value| value.as_object().is_some_and(|fields| !fields.is_empty());
    let Member::Field(name) = member else {
        // To have set a container's image is not to own the container.
        let has_item = |set: &Value| is_whole(set) || set.get(".").is_some();
        return sent.is_none() && has_item(own) && !others.iter().any(|set| has_item(set));
    };
    if is_whole(own) && is_filled(value) {
        let is_atomic = ATOMIC.contains(name) || sent.is_some_and(is_filled);
        return is_atomic && others.is_empty();
    }
    sent.is_none() && others.is_empty()
}

/// Gives a snapshot's item the `managedFields` of the `live` object. Keys can say as much as values,
/// so only the fields that the item has are named.
pub fn trim_managed_fields(item: &mut Value, live: &Value) {
    let writers = managed_fields(live).iter().filter(|entry| entry["subresource"] != "status");
    let trimmed = writers.map(|entry| {
        let mut kept = entry.as_object().cloned().unwrap_or_default();
        kept.retain(|key, _| {
            matches!(key.as_str(), "manager" | "operation" | "subresource" | "time")
        });
        kept.insert("fieldsV1".into(), within(&entry["fieldsV1"], item));
        Value::Object(kept)
    });
    let trimmed: Vec<_> = trimmed.collect();
    if let Some(Value::Object(metadata)) = item.get_mut("metadata")
        && !trimmed.is_empty()
    {
        metadata.insert("managedFields".into(), trimmed.into());
    }
}

fn within(set: &Value, object: &Value) -> Value {
    let present = members(set).filter_map(|(text, member, beneath)| {
        Some((text.clone(), within(beneath, member.find(object)?)))
    });
    let itself = set.get(".").map(|empty| (".".to_owned(), empty.clone()));
    itself.into_iter().chain(present).collect::<Map<_, _>>().into()
}
