//! The three-way merge of a stored object, the last manifest and the new one.

use serde_json::{Map, Value};

use super::Schema;
use crate::model::fields::defaults::is_omitted;
use crate::model::fields::keys_in_a_pod;

/// `last` is null where it is not known, and then nothing is removed.
pub(super) fn merge(stored: &Value, last: &Value, new: &Value, schema: Schema) -> Value {
    schema.value("", stored, last, new)
}

/// Each method merges the field `name` from its `stored`, `last` applied and `new` values.
impl Schema {
    fn value(self, name: &str, stored: &Value, last: &Value, new: &Value) -> Value {
        match (stored, new) {
            (Value::Object(stored), Value::Object(new)) => {
                self.mapping(name, stored, last, new).into()
            }
            (Value::Array(stored), Value::Array(new)) if let Some(key) = self.merge_key(name) => {
                let last = last.as_array().map_or(&[][..], Vec::as_slice);
                self.keyed_list(key, stored, last, new).into()
            }
            (Value::Array(_), _) if self.gets_the_same_defaults(stored, last, new) => {
                stored.clone()
            }
            _ => new.clone(),
        }
    }

    /// A resource's list is replaced whole, and its defaults are not known. If the manifest has not
    /// changed, whatever the stored list has beyond it is taken to come back.
    fn gets_the_same_defaults(self, stored: &Value, last: &Value, new: &Value) -> bool {
        let manifest_unchanged = last.is_null() || is_part_of(new, last, false);
        matches!(self, Self::Defaulted) && manifest_unchanged && is_part_of(new, stored, true)
    }

    fn mapping(
        self,
        name: &str,
        stored: &Map<String, Value>,
        last: &Value,
        new: &Map<String, Value>,
    ) -> Map<String, Value> {
        let mut merged = stored.clone();
        merged.retain(|key, _| new.contains_key(key) || last.get(key).is_none());
        for (key, value) in new {
            if value.is_null() {
                merged.shift_remove(key);
            } else {
                let old = stored.get(key).unwrap_or_default();
                merged.insert(key.clone(), self.value(key, old, &last[key], value));
            }
        }
        let is_recreate = new.get("type").is_some_and(|kind| kind == "Recreate");
        if self.is_workload() && name == "strategy" && is_recreate {
            merged.shift_remove("rollingUpdate");
        }
        merged
    }

    fn keyed_list(self, key: &str, stored: &[Value], last: &[Value], new: &[Value]) -> Vec<Value> {
        let mut merged = Vec::new();
        for item in new {
            let applied = find_item(last, key, item).unwrap_or(&Value::Null);
            merged.push(match find_item(stored, key, item) {
                Some(old) => self.value("", old, applied, item),
                None => item.clone(),
            });
        }
        // An item that someone else added stays ahead of the item that followed it.
        let mut follower = merged.len();
        for item in stored.iter().rev() {
            if let Some(position) = new.iter().position(|sent| sent[key] == item[key]) {
                follower = follower.min(position);
            } else if find_item(last, key, item).is_none() {
                merged.insert(follower, item.clone());
            }
        }
        merged
    }

    fn merge_key(self, list: &str) -> Option<&'static str> {
        match self {
            Self::Workload(_) => keys_in_a_pod(list).first().copied(),
            Self::Service => (list == "ports").then_some("port"),
            Self::Defaulted | Self::Plain => None,
        }
    }
}

/// Sends only what differs between the two manifests, as Helm's client does for a custom resource.
pub(super) fn two_way(stored: &Value, last: &Value, new: &Value) -> Value {
    let (Value::Object(stored), Value::Object(new)) = (stored, new) else { return new.clone() };
    let mut merged = stored.clone();
    merged.retain(|key, _| new.contains_key(key) || last.get(key).is_none());
    for (key, value) in new.iter().filter(|(key, value)| last[key] != **value) {
        let old = stored.get(key).unwrap_or_default();
        merged.insert(key.clone(), two_way(old, &last[key], value));
    }
    merged.retain(|_, value| !value.is_null());
    merged.into()
}

/// Whether `whole` has all that `part` has, and more fields only if it `may_add` them.
fn is_part_of(part: &Value, whole: &Value, may_add: bool) -> bool {
    match (part, whole) {
        (Value::Array(part), Value::Array(whole)) => {
            part.len() == whole.len()
                && part.iter().zip(whole).all(|(part, whole)| is_part_of(part, whole, may_add))
        }
        (Value::Object(part), Value::Object(whole)) => {
            let has = |(key, value): (&String, &Value)| match whole.get(key) {
                Some(theirs) => is_part_of(value, theirs, may_add),
                None => may_add && is_omitted("", key, value),
            };
            (may_add || part.len() == whole.len()) && part.iter().all(has)
        }
        _ => part == whole,
    }
}

/// The item of `list` with the same merge key as `item`. Two ports can share a number, and two
/// spread constraints a topology key, so the closer of such twins is preferred.
fn find_item<'a>(list: &'a [Value], key: &str, item: &Value) -> Option<&'a Value> {
    let mut same_key = list.iter().filter(|other| other[key] == item[key]);
    let closest = same_key.clone().find(|other| {
        protocol(other) == protocol(item) && other["whenUnsatisfiable"] == item["whenUnsatisfiable"]
    });
    closest.or_else(|| same_key.next())
}

fn protocol(port: &Value) -> &str {
    port["protocol"].as_str().unwrap_or("TCP")
}
