//! Compares what a policy writes out with Kubernetes' own schema, so that a misspelt field is
//! refused and not ignored.

use std::sync::LazyLock;

use k8s_openapi::api::core::v1::{PersistentVolumeClaimTemplate, PodTemplateSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use crate::objects::field_path::{FieldPath, Step, children};
use crate::objects::quantity::Quantity;
use crate::objects::{FieldError, read_value};

pub(super) struct Schema(LazyLock<Value>);

pub(super) static POD_TEMPLATE: Schema = Schema(LazyLock::new(schema_of::<PodTemplateSpec>));
pub(super) static CLAIM: Schema = Schema(LazyLock::new(schema_of::<PersistentVolumeClaimTemplate>));
pub(super) static SELECTOR: Schema = Schema(LazyLock::new(schema_of::<LabelSelector>));
pub(super) static COUNT: Schema = Schema(LazyLock::new(|| json!({"type": "integer"})));
pub(super) static NAME: Schema = Schema(LazyLock::new(|| json!({"type": "string"})));
pub(super) static COUNT_OR_PERCENTAGE: Schema = Schema(LazyLock::new(|| json!({})));

fn schema_of<T: JsonSchema>() -> Value {
    SchemaGenerator::default().into_root_schema_for::<T>().to_value()
}

impl Schema {
    pub fn check(&self, written: &Value, at: &FieldPath) -> Result<(), FieldError> {
        self.check_part(&self.0, written, at)
    }

    /// A reference can stand for anything.
    fn check_part(&self, part: &Value, written: &Value, at: &FieldPath) -> Result<(), FieldError> {
        let refuse = |cause: String| FieldError { field: at.clone(), cause };
        if written.is_null() || written.as_str().is_some_and(|text| text.contains("$(")) {
            return Ok(());
        }
        if let Some(pointer) = part["$ref"].as_str().and_then(|target| target.strip_prefix('#')) {
            if pointer.ends_with(".Quantity") {
                let quantity = read_value::<Quantity>(written.clone());
                return quantity.map(drop).map_err(|error| refuse(error.cause));
            }
            return self.check_part(self.0.pointer(pointer).unwrap_or(&Value::Null), written, at);
        }
        if let Some(expected) = mismatch(part, written) {
            return Err(refuse(format!("expected {expected} or a $(reference), found {written}")));
        }
        for (step, child) in children(written) {
            let child_part = match (&step, part.get("properties")) {
                (Step::Key(key), Some(fields)) => fields.get(key),
                (Step::Key(_), None) => Some(&part["additionalProperties"]),
                _ => Some(&part["items"]),
            };
            let field = at.then(step);
            let Some(child_part) = child_part else {
                return Err(FieldError { field, cause: "Kubernetes has no such field".into() });
            };
            self.check_part(child_part, child, &field)?;
        }
        Ok(())
    }
}

/// What should have been written instead.
fn mismatch(part: &Value, written: &Value) -> Option<&'static str> {
    match part["type"].as_str()? {
        "object" if !written.is_object() => Some("a mapping"),
        "array" if !written.is_array() => Some("a list"),
        "string" if !written.is_string() => Some("a string"),
        "integer" if !written.is_i64() => Some("a whole number"),
        "boolean" if !written.is_boolean() => Some("true, false"),
        _ => None,
    }
}
