//! Tells a section that was moved or renamed from one that was lost: its values turn up elsewhere.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::config::is_blank;
use super::edit::Edit;
use crate::objects::field_path::FieldPath;
use crate::objects::quantity::Quantity;
use crate::objects::redact::is_hidden;

/// The settings that an edit puts where they were not. Each accounts for one old setting only.
#[derive(Default)]
pub(super) struct Arrivals {
    values: Tally,
    keys: Tally,
    /// The values of the sections that are a single `true` or `false`.
    switches: Tally,
    /// The [`outline`] of each field that is new.
    outlines: Tally,
}

/// One scalar, and the key that it is under.
struct Setting {
    key: String,
    /// `None` where a snapshot hides it.
    value: Option<String>,
}

impl Arrivals {
    /// `parent` is the mapping of sections.
    pub fn of(edit: &Edit, parent: &FieldPath) -> Self {
        let mut arrivals = Self::default();
        arrivals.add_outlines(edit.old.get(parent), edit.new.get(parent));
        for path in edit.old.changes(&edit.new, edit.policy) {
            let value = edit.new.get(&path);
            if let Some(Value::Bool(switch)) = value
                && path.keys().last().is_some_and(|key| parent.key(key) == path)
            {
                arrivals.switches.add(switch.to_string());
            }
            for Setting { key, value } in settings_at(&path, value) {
                arrivals.keys.add(key);
                value.into_iter().for_each(|value| arrivals.values.add(value));
            }
        }
        arrivals
    }

    fn add_outlines(&mut self, old: Option<&Value>, new: Option<&Value>) {
        for (key, after) in fields_of(new) {
            let before = old.and_then(|old| old.get(key));
            if is_blank(before) && !is_blank(Some(after)) {
                self.outlines.add(outline(key, Some(after)));
            }
            self.add_outlines(before, Some(after));
        }
    }

    /// Whether the old config's `section` has arrived somewhere: under its own name with the same
    /// keys, or else most of its settings with their values, and the rest with new ones.
    pub fn account_for(&mut self, edit: &Edit, section: &FieldPath) -> bool {
        let old = edit.old.get(section);
        if let Some(Value::Bool(switch)) = old
            && self.switches.take(&switch.to_string())
        {
            return true;
        }
        let (moved, rest): (Vec<_>, Vec<_>) =
            settings_at(section, old).into_iter().partition(|setting| match &setting.value {
                Some(value) => self.values.take(value),
                None => self.keys.has(&setting.key),
            });
        for setting in &moved {
            self.keys.take(&setting.key);
        }
        self.outlines.take(&outline(section.keys().last().unwrap_or_default(), old))
            || (moved.len() > rest.len() && rest.iter().all(|setting| self.keys.take(&setting.key)))
    }
}

/// A field's key, and the keys directly under it.
fn outline(key: &str, value: Option<&Value>) -> String {
    let keys: BTreeSet<_> = fields_of(value).map(|(key, _)| key).collect();
    format!("{key:?}{keys:?}")
}

fn fields_of(value: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    value.and_then(Value::as_object).into_iter().flatten()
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
        Value::Bool(switch) => add(Some(format!("{key}={switch}"))),
        scalar => add((!is_hidden(scalar)).then(|| comparable(scalar))),
    }
}

/// A quantity is known by its amount.
fn comparable(scalar: &Value) -> String {
    Quantity::from_json(scalar).map_or_else(|| scalar.to_string(), |amount| format!("{amount:?}"))
}

#[derive(Default)]
struct Tally(HashMap<String, usize>);

impl Tally {
    fn add(&mut self, item: String) {
        *self.0.entry(item).or_default() += 1;
    }

    fn has(&self, item: &str) -> bool {
        self.0.get(item).is_some_and(|count| *count > 0)
    }

    /// Whether there was one left.
    fn take(&mut self, item: &str) -> bool {
        let Some(count @ 1..) = self.0.get_mut(item) else { return false };
        *count -= 1;
        true
    }
}
