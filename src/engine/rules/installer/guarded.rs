//! Items that something depends on, as nodes do on their role in `aws-auth`.

use std::collections::HashSet;

use serde_json::Value;

use super::config::Config;
use super::edit::Edit;
use crate::engine::policy::installer::GuardedItems;
use crate::objects::deadline::checkpoint;
use crate::objects::field_path::FieldPath;
use crate::objects::same;
use crate::objects::text::any_fits;

/// Guarded items of one list that an edit drops, or takes a mark from.
pub(super) struct Loss {
    pub list: FieldPath,
    /// The field that identifies them, and its values.
    pub key: String,
    pub keys: Vec<Value>,
    /// One of the values that they lose.
    pub mark: String,
    /// The edit does nothing else to the list and leaves others like them, or it only respells them.
    pub is_deliberate: bool,
}

pub(super) fn losses(edit: &Edit) -> Vec<Loss> {
    let mut losses = Vec::new();
    if edit.policy.guarded_items().is_empty() {
        return losses;
    }
    // An edit hides on both sides what it cannot read on one. But a list that is no longer YAML is
    // lost to whatever reads it.
    let old = Config::new(&edit.old.object, edit.policy);
    for guard in edit.policy.guarded_items() {
        for list in guard.path.expand(&old.tree) {
            let Some(loss) = loss(&old, &edit.new, guard, list) else { continue };
            // An item that is dropped loses each of its marks, which is said once.
            if !losses.iter().any(|said: &Loss| said.list == loss.list && said.keys == loss.keys) {
                losses.push(loss);
            }
        }
    }
    losses
}

fn loss(old: &Config, new: &Config, guard: &GuardedItems, list: FieldPath) -> Option<Loss> {
    let (old, new) = (items(old, &list, guard), items(new, &list, guard));
    let marked =
        old.iter().flat_map(|item| marks(guard, item).map(move |mark| (&item[&guard.key], mark)));
    let lost: Vec<_> = marked
        .filter(|(key, mark)| {
            checkpoint();
            let mut namesakes =
                new.iter().filter(|item| is_same_key(guard, key, &item[&guard.key]));
            !namesakes.any(|item| marks(guard, item).any(|kept| kept == *mark))
        })
        .collect();
    let mark = lost.first()?.1.clone();
    let mut keys: Vec<_> = lost.into_iter().map(|(key, _)| key.clone()).collect();
    keys.dedup();

    let only_removes =
        new.iter().all(|item| old.iter().any(|before| same(Some(before), Some(item))));
    let leaves_one = new.iter().any(|item| marks(guard, item).next().is_some());
    let has_a_successor = |key: &Value| {
        let mut marked = new.iter().filter(|item| marks(guard, item).any(|kept| *kept == mark));
        marked.any(|item| is_without_path(&item[&guard.key], key))
    };
    let is_deliberate = (only_removes && leaves_one) || keys.iter().all(has_a_successor);
    let mut values = old.iter().flat_map(|item| held(guard, item));
    let mark = values.find(|value| any_fits(&[&mark], value))?.into();
    Some(Loss { list, key: guard.key.clone(), keys, mark, is_deliberate })
}

/// Whether `new` is `old` without what lies between its first and last slash. Taking the path out
/// of a role's ARN is how an entry that never matched is repaired.
fn is_without_path(new: &Value, old: &Value) -> bool {
    let Some((first, rest)) = old.as_str().and_then(|old| old.split_once('/')) else {
        return false;
    };
    rest.rsplit_once('/').is_some_and(|(_, last)| *new == format!("{first}/{last}"))
}

/// Those that count for whatever reads the list.
fn items<'a>(config: &'a Config, list: &FieldPath, guard: &GuardedItems) -> Vec<&'a Value> {
    let all = config.get(list).and_then(Value::as_array).into_iter().flatten();
    let mut seen = HashSet::new();
    let counts =
        |item: &&Value| !guard.last_wins || seen.insert(spelling(guard, &item[&guard.key]));
    let mut items: Vec<_> = all.rev().filter(counts).collect();
    items.reverse();
    items
}

fn is_same_key(guard: &GuardedItems, a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::String(a), Value::String(b)) if guard.ignore_case => a.eq_ignore_ascii_case(b),
        _ => same(Some(a), Some(b)),
    }
}

fn spelling(guard: &GuardedItems, key: &Value) -> String {
    if guard.ignore_case { key.to_string().to_ascii_lowercase() } else { key.to_string() }
}

fn marks<'a>(guard: &'a GuardedItems, item: &'a Value) -> impl Iterator<Item = &'a String> {
    guard.values.iter().filter(|mark| held(guard, item).any(|value| any_fits(&[mark], value)))
}

fn held<'a>(guard: &GuardedItems, item: &'a Value) -> impl Iterator<Item = &'a str> + use<'a> {
    let field = &item[&guard.field];
    let values = field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice);
    values.iter().filter_map(Value::as_str)
}
