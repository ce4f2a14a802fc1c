//! The booleans, nulls and numbers of YAML 1.1.

use serde_json::Value;

/// What becomes of an unquoted boolean or number.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scalars {
    Typed,
    Text,
}

/// What an unquoted scalar means, unless it is text.
pub(super) fn scalar(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Some(true.into())
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(false.into())
        }
        _ if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => {
            number(&text.replace('_', ""))
        }
        _ => None,
    }
}

fn number(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    if !digits.starts_with(['+', '-'])
        && let Ok(whole) = i64::from_str_radix(digits, radix)
    {
        return Some(if text.starts_with('-') { -whole } else { whole }.into());
    }
    let float = text.parse::<f64>().ok().filter(|float| float.is_finite())?;
    // JSON has one kind of number, so kubectl sends 2.0 as 2.
    Some(float.to_string().parse::<i64>().map_or_else(|_| float.into(), Into::into))
}
