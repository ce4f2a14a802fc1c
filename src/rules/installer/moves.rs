//! Tells a section that was moved or renamed from one that was lost: its values turn up elsewhere.

use std::collections::HashMap;

use serde_json::Value;

use super::config::is_blank;
use super::edit::Edit;
use crate::objects::field_path::FieldPath;
use crate::redact::mask;

/// The values that an edit puts where they were not, and how often it does so.
pub(super) struct Arrivals(HashMap<String, usize>);

impl Arrivals {
    pub fn of(edit: &Edit) -> Self {
        let mut counts = HashMap::new();
        for path in edit.old.changes(&edit.new, edit.policy) {
            for value in values_at(&path, edit.new.get(&path)) {
                *counts.entry(value).or_default() += 1;
            }
        }
        Self(counts)
    }

    /// Whether most values of the old config's `section` have arrived somewhere. Each arrival
    /// accounts for one old value only.
    pub fn account_for(&mut self, edit: &Edit, section: &FieldPath) -> bool {
        let values = values_at(section, edit.old.get(section));
        let mut found = 0;
        for value in &values {
            if let Some(count @ 1..) = self.0.get_mut(value) {
                *count -= 1;
                found += 1;
            }
        }
        found * 2 > values.len()
    }
}

fn values_at(path: &FieldPath, value: Option<&Value>) -> Vec<String> {
    let mut values = Vec::new();
    if let Some(value) = value {
        collect(path.keys().last().unwrap_or_default(), value, &mut values);
    }
    values
}

fn collect(key: &str, value: &Value, values: &mut Vec<String>) {
    match value {
        _ if is_blank(Some(value)) => {}
        Value::Object(fields) => fields.iter().for_each(|(key, child)| collect(key, child, values)),
        Value::Array(items) => items.iter().for_each(|item| collect(key, item, values)),
        // One `true` is like any other, so a switch is known by its key too.
        Value::Bool(switch) => values.push(format!("{key}={switch}")),
        // A snapshot holds sensitive values masked, so all are compared in that form.
        scalar => {
            let mut masked = scalar.clone();
            mask(&mut masked);
            values.push(masked.to_string());
        }
    }
}
