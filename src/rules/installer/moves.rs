//! Tells a section that was moved or renamed from one that was lost: its values turn up elsewhere.

use std::collections::HashMap;

use serde_json::Value;

use super::config::is_blank;
use super::edit::Edit;
use crate::objects::field_path::FieldPath;
use crate::redact::mask;

/// The settings that an edit puts where they were not. Each accounts for one old setting only.
#[derive(Default)]
pub(super) struct Arrivals {
    values: Tally,
    keys: Tally,
    /// The values of the sections that are a single `true` or `false`.
    switches: Tally,
}

/// One scalar, and the key that it is under.
struct Setting {
    key: String,
    value: String,
}

impl Arrivals {
    /// `parent` is the mapping of sections.
    pub fn of(edit: &Edit, parent: &FieldPath) -> Self {
        let mut arrivals = Self::default();
        for path in edit.old.changes(&edit.new, edit.policy) {
            let value = edit.new.get(&path);
            if let Some(Value::Bool(switch)) = value
                && path.keys().last().is_some_and(|key| parent.key(key) == path)
            {
                arrivals.switches.add(switch.to_string());
            }
            for Setting { key, value } in settings_at(&path, value) {
                arrivals.keys.add(key);
                arrivals.values.add(value);
            }
        }
        arrivals
    }

    /// Whether the old config's `section` has arrived somewhere: most of its settings with their
    /// values, and the rest with new ones.
    pub fn account_for(&mut self, edit: &Edit, section: &FieldPath) -> bool {
        let old = edit.old.get(section);
        if let Some(Value::Bool(switch)) = old
            && self.switches.take(&switch.to_string())
        {
            return true;
        }
        let (moved, rest): (Vec<_>, Vec<_>) =
            settings_at(section, old).into_iter().partition(|one| self.values.take(&one.value));
        for setting in &moved {
            self.keys.take(&setting.key);
        }
        moved.len() > rest.len() && rest.iter().all(|setting| self.keys.take(&setting.key))
    }
}

fn settings_at(path: &FieldPath, value: Option<&Value>) -> Vec<Setting> {
    let mut settings = Vec::new();
    if let Some(value) = value {
        collect(path.keys().last().unwrap_or_default(), value, &mut settings);
    }
    settings
}

fn collect(key: &str, value: &Value, settings: &mut Vec<Setting>) {
    let mut add = |value| settings.push(Setting { key: key.into(), value });
    match value {
        _ if is_blank(Some(value)) => {}
        Value::Object(fields) => {
            fields.iter().for_each(|(key, child)| collect(key, child, settings))
        }
        Value::Array(items) => items.iter().for_each(|item| collect(key, item, settings)),
        // One `true` is like any other, so it is known by its key too.
        Value::Bool(switch) => add(format!("{key}={switch}")),
        // A snapshot holds sensitive values masked, so all are compared in that form.
        scalar => {
            let mut masked = scalar.clone();
            mask(&mut masked);
            add(masked.to_string());
        }
    }
}

#[derive(Default)]
struct Tally(HashMap<String, usize>);

impl Tally {
    fn add(&mut self, item: String) {
        *self.0.entry(item).or_default() += 1;
    }

    /// Whether there was one left.
    fn take(&mut self, item: &str) -> bool {
        let Some(count @ 1..) = self.0.get_mut(item) else { return false };
        *count -= 1;
        true
    }
}
