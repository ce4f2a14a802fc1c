//! Kubernetes' own vocabulary, parsed at the edge into small types.
//!
//! These types read only the fields that Plimsoll needs and are never written back, so fields of newer Kubernetes
//! versions pass through untouched.

pub mod field_path;
pub mod labels;
pub mod meta;
pub mod pod;
pub mod quantity;
pub mod resources;
pub mod selector;
pub mod volume;
pub mod workload;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use self::field_path::FieldPath;

/// A field that does not hold what its kind requires.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{}{cause}", if field.is_root() { String::new() } else { format!("{field}: ") })]
pub struct FieldError {
    pub field: FieldPath,
    pub cause: String,
}

impl FieldError {
    pub fn new(field: &str, cause: impl Into<String>) -> Self {
        Self { field: field.parse().unwrap_or_default(), cause: cause.into() }
    }
}

/// Reads an object as the API server would: a null is an absent field.
pub fn read<T: DeserializeOwned>(json: &RawValue) -> Result<T, FieldError> {
    serde_json::from_str(json.get()).or_else(|_| read_value(to_value(json)?))
}

/// [`read`] for JSON that is already parsed.
pub fn read_value<T: DeserializeOwned>(mut value: Value) -> Result<T, FieldError> {
    drop_nulls(&mut value);
    serde_path_to_error::deserialize(value).map_err(|error| FieldError {
        field: error.path().into(),
        cause: error.into_inner().to_string(),
    })
}

/// Parses JSON whole. Fails only on nesting deeper than 128 levels or a number out of range.
pub fn to_value(json: &RawValue) -> Result<Value, FieldError> {
    serde_json::from_str(json.get()).map_err(|error| FieldError::new("", error.to_string()))
}

pub fn to_raw(value: &Value) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).unwrap_or_default()
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}
