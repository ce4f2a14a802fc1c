//! Builds a pod template from a policy's layers.

use serde_json::Value;

use super::merge::{Lists, merge};
use super::scope::{Rendered, Scope};
use crate::engine::policy::operator::{Layer, RELATED};
use crate::objects::field_path::{FieldPath, Step};
use crate::objects::workload::Template;
use crate::objects::{FieldError, Json};

/// A pod template, and the layers that it was made of.
pub(super) struct Layered {
    pub pod: Value,
    layers: Vec<Rendered>,
}

impl Layered {
    pub fn build(layers: &[Layer], scope: &Scope) -> Result<Self, FieldError> {
        let mut built = Self { pod: Value::Null, layers: Vec::new() };
        for layer in layers {
            let scope = scope.with_pod(&built.pod);
            if !scope.allows(&layer.r#if, &layer.unless) {
                continue;
            }
            let rendered = scope.render(layer.merge.as_ref().or(layer.append.as_ref()))?;
            let lists = if layer.append.is_some() { Lists::Append } else { Lists::Replace };
            merge(&mut built.pod, &rendered.value, lists);
            built.layers.push(rendered);
        }
        Ok(built)
    }

    /// After an error each layer is read alone, since only a layer can name the resource's field.
    pub fn read(&self) -> Result<Option<Template>, FieldError> {
        Json::Tree(&self.pod).read().map_err(|whole| {
            self.layers.iter().find_map(|layer| layer.read::<Template>().err()).unwrap_or(whole)
        })
    }

    /// The field of the resource that sets this field of the pod's spec.
    pub fn origin_of_field(&self, key: &str) -> Option<FieldPath> {
        self.origin(|_| Some(FieldPath::of_keys(["spec", key])))
    }

    /// The field of the resource that sets the first container's requests and limits.
    pub fn origin_of_resources(&self) -> Option<FieldPath> {
        let containers = FieldPath::of_keys(["spec", "containers"]);
        let name = containers.then(Step::Index(0)).key("name").get(&self.pod)?;
        self.origin(|layer| {
            let mut all = containers.get(layer)?.as_array()?.iter();
            let position = all.position(|container| container["name"] == *name)?;
            Some(containers.then(Step::Index(position)).key("resources"))
        })
    }

    /// From the last layer that sets it, or else from the first that could. `None` if that reads the
    /// related object.
    fn origin(&self, place_in: impl Fn(&Value) -> Option<FieldPath>) -> Option<FieldPath> {
        let mut candidates = self.layers.iter().filter_map(|layer| {
            let place = place_in(&layer.value)?;
            Some((place.get(&layer.value).is_some(), layer.origin(&place)?))
        });
        let last_set = candidates.clone().rfind(|(is_set, _)| *is_set);
        let (_, field) = last_set.or_else(|| candidates.next())?;
        field.after(RELATED).is_none().then_some(field)
    }
}

/// The template without what can be written in several ways to the same effect: empty fields,
/// quantities and a port's protocol. The typed template has the last two.
pub(super) fn payload(value: &Value) -> Value {
    let is_empty = |value: &Value| match value {
        Value::Object(fields) => fields.is_empty(),
        Value::Array(items) => items.is_empty(),
        other => other.is_null() || *other == "" || *other == false,
    };
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, _)| !matches!(key.as_str(), "resources" | "protocol"))
            .map(|(key, field)| (key, payload(field)))
            .filter(|(_, field)| !is_empty(field))
            .collect(),
        Value::Array(items) => items.iter().map(payload).collect(),
        other => other.clone(),
    }
}
