//! Scalars as Prometheus reads them: where it wants text, `true` and `9090` are text too.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Text(Box<str>);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = text_of(Value::deserialize(deserializer)?);
        text.map(Into::into).ok_or_else(|| D::Error::custom("expected text"))
    }
}

/// vmagent takes a list of expressions for a choice between them.
fn text_of(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        Value::Array(items) => {
            Some(items.into_iter().map(text_of).collect::<Option<Vec<_>>>()?.join("|"))
        }
        Value::Null | Value::Object(_) => None,
    }
}

impl<T: Into<Box<str>>> From<T> for Text {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl std::ops::Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

pub(super) fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    let text = Text::deserialize(deserializer)?.to_ascii_lowercase();
    Ok(matches!(text.as_str(), "true" | "yes" | "y" | "on"))
}

pub(super) fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    Text::deserialize(deserializer)?.parse().map_err(|_| D::Error::custom("expected a number"))
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
