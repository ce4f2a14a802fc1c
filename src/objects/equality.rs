//! Whether two values mean the same.

use serde_json::Value;

use super::deadline::checkpoint;
use super::quantity::Quantity;

/// Equality as an installer sees it: `1Gi` is `1024Mi`, and a null is nothing.
pub fn same(a: Option<&Value>, b: Option<&Value>) -> bool {
    checkpoint();
    match (a.filter(|a| !a.is_null()), b.filter(|b| !b.is_null())) {
        (Some(Value::Object(a)), Some(Value::Object(b))) => {
            a.iter().all(|(key, value)| same(Some(value), b.get(key)))
                && b.iter().all(|(key, value)| value.is_null() || a.contains_key(key))
        }
        (Some(Value::Array(a)), Some(Value::Array(b))) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(Some(a), Some(b)))
        }
        (Some(a), Some(b)) => a == b || is_one_quantity(a, b),
        (a, b) => a.is_none() && b.is_none(),
    }
}

/// Two strings without a unit are not compared as numbers: the versions "1.2" and "1.20" differ.
fn is_one_quantity(a: &Value, b: &Value) -> bool {
    let are_unitless_text = [a, b]
        .iter()
        .all(|value| value.as_str().is_some_and(|text| !text.ends_with(char::is_alphabetic)));
    !are_unitless_text && Quantity::are_equal(a, b)
}
