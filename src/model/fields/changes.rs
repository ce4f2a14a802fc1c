//! The fields in which two versions of an object differ.

use std::collections::BTreeMap;

use serde_json::Value;

use super::field::{Field, Part, is_whole, key_of, managers};
use super::lists::keys_of_list;
use crate::objects::same;

pub struct Change<'a> {
    pub field: Field,
    pub old: Option<&'a Value>,
    pub new: Option<&'a Value>,
    /// What the last manifest has there.
    pub last: Option<&'a Value>,
}

/// The old object, the new one and the last manifest, or the same place in each.
type Versions<'a> = [Option<&'a Value>; 3];

/// A change is that of a scalar, of a list without keys, or of an item that comes or goes.
/// Server-side apply also takes some mappings whole, such as a `nodeSelector`.
pub fn changes<'a>(
    old: &'a Value,
    new: &'a Value,
    last: Option<&'a Value>,
    is_server_side: bool,
) -> Vec<Change<'a>> {
    let sets: Vec<_> = managers(old).chain(managers(new)).map(|manager| manager.fields).collect();
    let mut walk = Walk { is_server_side, found: Vec::new() };
    walk.mapping(&Field::default(), [Some(old), Some(new), last], &sets);
    walk.found
}

struct Walk<'a> {
    is_server_side: bool,
    found: Vec<Change<'a>>,
}

/// Each method gets the `sets` of all managers at that place, which show how it is merged.
impl<'a> Walk<'a> {
    fn mapping(&mut self, holder: &Field, versions: Versions<'a>, sets: &[&Value]) {
        let [old, new, _] = versions.map(|version| version.and_then(Value::as_object));
        let added = new
            .into_iter()
            .flatten()
            .filter(|(key, _)| !old.is_some_and(|old| old.contains_key(*key)));
        for (key, _) in old.into_iter().flatten().chain(added) {
            let is_bookkeeping = match holder.parts() {
                [] => matches!(key.as_str(), "status" | "apiVersion" | "kind"),
                [Part::Key(top)] => top == "metadata" && key != "labels" && key != "annotations",
                _ => false,
            };
            let values = versions.map(|version| version?.get(key).filter(|value| !value.is_null()));
            if !is_bookkeeping && values[0] != values[1] {
                self.member(holder, Part::Key(key.clone()), values, sets);
            }
        }
    }

    fn member(&mut self, holder: &Field, part: Part, versions: Versions<'a>, sets: &[&Value]) {
        let [old, new, last] = versions;
        let member = part.member();
        let sets: Vec<_> = sets.iter().filter_map(|set| set.get(&member)).collect();
        let is_taken_whole = match part {
            Part::Item(_) => old.is_none() || new.is_none(),
            Part::Key(_) => {
                let is_atomic = !sets.is_empty() && sets.iter().all(|set| is_whole(set));
                self.is_server_side && is_atomic && part.may_be_atomic()
            }
        };
        let field = holder.then(part);
        let all_are = |test: fn(&Value) -> bool| old.is_none_or(test) && new.is_none_or(test);
        if all_are(Value::is_object) && !is_taken_whole {
            return self.mapping(&field, versions, &sets);
        }
        if all_are(Value::is_array) {
            let first_item = sets
                .iter()
                .filter_map(|set| set.as_object())
                .flatten()
                .find(|(text, _)| *text != ".");
            let keys: Vec<String> = match first_item.map(|(text, _)| Part::parse(text)) {
                Some(Some(Part::Item(keys))) => keys.into_keys().collect(),
                // Each value of such a list has an owner of its own, and no name to tell it by.
                Some(_) => return,
                None if sets.is_empty() => keys_of_list(&field),
                None => Vec::new(),
            };
            if !keys.is_empty() {
                return self.list(&field, &keys, versions, &sets);
            }
        }
        if !same(old, new) {
            self.found.push(Change { field, old, new, last });
        }
    }

    fn list(&mut self, list: &Field, keys: &[String], versions: Versions<'a>, sets: &[&Value]) {
        let mut items = BTreeMap::<String, (Part, Versions)>::new();
        for (position, version) in versions.into_iter().enumerate() {
            for item in version.and_then(Value::as_array).into_iter().flatten() {
                let each = keys.iter().map(|key| (key.clone(), key_of(item, key).clone()));
                let part = Part::Item(each.collect());
                items.entry(part.member()).or_insert((part, [None; 3])).1[position] = Some(item);
            }
        }
        for (part, values) in items.into_values().filter(|(_, [old, new, _])| old != new) {
            self.member(list, part, values, sets);
        }
    }
}
