//! Spells a merged object as the stored one is spelled, wherever the two mean the same.

use serde_json::{Map, Value};

use super::Schema;
use crate::model::fields::defaults::{is_default, is_omitted};
use crate::objects::quantity::Quantity;

pub(super) fn settle(merged: &mut Value, stored: &Value, schema: Schema) {
    settle_field("", "", merged, stored, schema);
}

/// The items of a list go by the list's name.
fn settle_field(parent: &str, key: &str, merged: &mut Value, stored: &Value, schema: Schema) {
    match (merged, stored) {
        (Value::Object(merged), Value::Object(stored)) => {
            for (name, value) in merged.iter_mut() {
                settle_field(key, name, value, stored.get(name).unwrap_or_default(), schema);
            }
            if schema.is_workload() {
                default(key, merged, stored);
            }
        }
        // Items that have moved are a change whatever their spelling, so they pair by position.
        (Value::Array(merged), Value::Array(stored)) => {
            for (item, old) in merged.iter_mut().zip(stored) {
                settle_field(parent, key, item, old, schema);
            }
        }
        (merged, _) => {
            if is_same_quantity(parent, key, merged, stored) {
                *merged = stored.clone();
            }
        }
    }
}

/// Drops the zero values, and puts back what is stored and would be filled in again.
fn default(name: &str, merged: &mut Map<String, Value>, stored: &Map<String, Value>) {
    merged.retain(|key, value| stored.get(key) == Some(value) || !is_omitted(name, key, value));
    for (key, value) in stored {
        if !merged.contains_key(key) && is_default(name, key, value, merged) {
            merged.insert(key.clone(), value.clone());
        }
    }
}

/// The API server rounds requests and limits up to a thousandth.
fn is_same_quantity(parent: &str, key: &str, merged: &Value, stored: &Value) -> bool {
    let is_quantity =
        matches!(parent, "requests" | "limits") || matches!(key, "sizeLimit" | "divisor");
    let rounded = |value| Quantity::from_json(value).map(|one| (one.units(), one.millis()));
    is_quantity && rounded(merged).is_some_and(|own| Some(own) == rounded(stored))
}
