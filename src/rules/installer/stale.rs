//! A stale apply: a manifest that still holds an old value undoes a live edit made since.

use serde_json::Value;

use super::config::{Config, same};
use super::{Edit, Problem};
use crate::objects::meta::{CLIENT_SIDE_APPLY, last_applied, managers_of};

pub(super) fn undone(edit: &Edit) -> Option<Problem<'static>> {
    let manifest = |config: &Config| Some(Config::new(&last_applied(&config.object)?, edit.policy));
    let (before, now) = (manifest(&edit.old)?, manifest(&edit.new)?);
    if !before.unreadable.is_empty() || !now.unreadable.is_empty() {
        return None;
    }
    let mut paths = edit.old.changes(&edit.new, edit.policy);
    paths.retain(|path| {
        // An apply replaces an embedded string whole, so it also drops what neither manifest holds.
        let is_embedded = edit
            .policy
            .embedded_yaml
            .iter()
            .any(|embedded| path.is_within(embedded) && now.get(embedded).is_some());
        same(before.get(path), now.get(path)) && (now.get(path).is_some() || is_embedded)
    });
    // An operator fills defaults into the items of a list, and will again after the apply has replaced it.
    paths.retain(|path| {
        let managers = managers_of(&edit.old.object, &path.keys().collect::<Vec<_>>());
        let is_by_hand = managers
            .iter()
            .any(|manager| manager.starts_with("kubectl") && *manager != CLIENT_SIDE_APPLY);
        is_by_hand
            || !edit
                .old
                .get(path)
                .zip(now.get(path))
                .is_some_and(|(live, applied)| only_adds_fields(live, applied))
    });
    (!paths.is_empty()).then_some(Problem::StaleApply(paths))
}

fn only_adds_fields(live: &Value, applied: &Value) -> bool {
    match (live, applied) {
        (Value::Array(live), Value::Array(applied)) => {
            live.len() == applied.len()
                && live.iter().zip(applied).all(|(live, applied)| only_adds_fields(live, applied))
        }
        (Value::Object(_), Value::Object(applied)) => {
            applied.iter().all(|(key, value)| only_adds_fields(&live[key], value))
        }
        _ => same(Some(live), Some(applied)),
    }
}
