//! Stand-ins for values that must not leave the cluster.

use std::fmt::Write;

use serde_json::Value;

const PREFIX: &str = "redacted-";

/// The fields of a pod beneath which a snapshot masks something.
pub const PAYLOAD_KEYS: [&str; 9] = [
    "env",
    "httpHeaders",
    "args",
    "command",
    "volumeAttributes",
    "options",
    "repository",
    "httpGet",
    "annotations",
];

/// The first `bytes` of the SHA-256 of `text`, in hexadecimal.
pub fn digest(text: &str, bytes: usize) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    hash.as_ref().iter().take(bytes).fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

/// Replaces every non-empty scalar by 16 bits of its hash: enough to notice a change, too few to
/// recover the value.
pub fn mask(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(mask),
        Value::Array(items) => items.iter_mut().for_each(mask),
        Value::Null | Value::Bool(_) => {}
        Value::String(text) if text.is_empty() || is_mask(text) => {}
        scalar => *scalar = format!("{PREFIX}{}", digest(&scalar.to_string(), 2)).into(),
    }
}

pub fn is_mask(text: &str) -> bool {
    text.strip_prefix(PREFIX).is_some_and(|hash| hash.len() == 4)
}

/// Whether `masked` is the stand-in for `value`.
pub fn stands_for(masked: &Value, value: &Value) -> bool {
    masked.as_str().is_some_and(is_mask) && {
        let mut value = value.clone();
        mask(&mut value);
        value == *masked
    }
}
