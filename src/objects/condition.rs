//! A condition, `spec.paused` or `spec.type=jbod`, asks whether a field is set, or set to that.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::field_path::FieldPath;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Condition {
    pub path: FieldPath,
    /// Without it, the field must be set.
    pub equals: Option<String>,
}

pub fn path(text: &str) -> Result<FieldPath, String> {
    text.trim().parse::<FieldPath>().map_err(|error| error.to_string())
}

/// Splits at the first `separator` that is not inside a JSON string.
pub fn split_unquoted<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    for (position, character) in text.char_indices() {
        let (before, rest) = text.split_at(position);
        if !is_quoted && let Some(after) = rest.strip_prefix(separator) {
            return Some((before, after));
        }
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
    }
    None
}

impl Condition {
    /// With a `*` in its path, one value that it accepts is enough.
    pub fn holds_in(&self, object: &Value) -> bool {
        let accepts = |path: &FieldPath| path.get(object).is_some_and(|value| self.accepts(value));
        if self.path.is_keys_only() {
            return accepts(&self.path);
        }
        self.path.expand(object).iter().any(accepts)
    }

    /// Whether it holds for a value that its path leads to. An empty mapping is set, since
    /// `canary: {}` chooses a strategy.
    pub fn accepts(&self, value: &Value) -> bool {
        match (&self.equals, value) {
            (_, Value::Null) => false,
            (Some(expected), Value::String(text)) => text == expected,
            (Some(expected), other) => expected.parse::<Value>().is_ok_and(|one| one == *other),
            (None, Value::Bool(flag)) => *flag,
            (None, Value::Number(number)) => number.as_i64() != Some(0),
            (None, Value::String(text)) => !text.is_empty(),
            (None, Value::Array(items)) => !items.is_empty(),
            (None, Value::Object(_)) => true,
        }
    }
}

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match split_unquoted(&text, "=") {
            None => Ok(Self { path: path(&text)?, equals: None }),
            Some((_, value)) if value.starts_with('=') => Err("compare with one =, not two".into()),
            Some((field, value)) => {
                let unquoted = serde_json::from_str(value).unwrap_or_else(|_| value.trim().into());
                Ok(Self { path: path(field)?, equals: Some(unquoted) })
            }
        }
    }
}

impl From<Condition> for String {
    fn from(Condition { path, equals }: Condition) -> Self {
        equals.map_or_else(|| path.to_string(), |value| format!("{path}={value}"))
    }
}

impl JsonSchema for Condition {
    fn schema_name() -> Cow<'static, str> {
        "Condition".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_condition_without_a_value_asks_whether_the_field_is_set() {
        for (condition, value, holds) in [
            ("spec.a", json!({}), true),
            ("spec.a", json!("0"), true),
            ("spec.a", json!([]), false),
            ("spec.a", json!(0), false),
            ("spec.a", json!(""), false),
            ("spec.a", json!(false), false),
            ("spec.a=false", json!(false), true),
            ("spec.a=false", json!("false"), true),
            ("spec.a = 2", json!(2), true),
            ("spec.a=null", json!(null), false),
            (r#"spec.a="on""#, json!("on"), true),
            ("spec.a=on", json!("off"), false),
        ] {
            let condition = Condition::try_from(condition.to_string()).unwrap();
            assert_eq!(condition.accepts(&value), holds, "{condition:?} of {value}");
        }
    }
}
