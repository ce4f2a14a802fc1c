//! What may leave the cluster, in a snapshot, a message or a diff.
//!
//! Any text can be a secret, so text is hidden unless `allow_list` has its field. Of an installer's
//! config no field is known, so its rule has a list of its own.

mod allow_list;

use std::fmt::Write;

use serde_json::Value;

pub use self::allow_list::AllowList;
pub use crate::objects::meta::HIDDEN;

/// A snapshot numbers the hidden values that it must tell apart: `(hidden 3)`.
pub const NUMBERED: &str = "(hidden ";
/// An older snapshot has this, and 16 bits of the value's hash.
pub const MASKED: &str = "redacted-";

/// Gives what takes the place of a value.
pub type StandIn<'a> = &'a mut dyn FnMut(&Value) -> Value;

pub fn unnumbered(value: &Value) -> Value {
    if is_hidden(value) { value.clone() } else { HIDDEN.into() }
}

pub fn is_hidden(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text == HIDDEN || number_of(text).is_some())
}

/// Whether a path or an address has a query or a user in it.
pub fn may_hold_a_credential(text: &str) -> bool {
    text.contains(['?', '=', '@'])
}

pub fn number_of(stand_in: &str) -> Option<usize> {
    stand_in.strip_prefix(NUMBERED)?.strip_suffix(')')?.parse().ok()
}

/// The first `bytes` of the SHA-256 of `text`, in hexadecimal.
pub fn digest(text: &str, bytes: usize) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    hash.as_ref().iter().take(bytes).fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

/// Whether it is what an older snapshot has in the place of a value.
pub fn is_mask(text: &str) -> bool {
    text.strip_prefix(MASKED).is_some_and(|hash| hash.len() == 4)
}

/// What such a snapshot has for this value.
pub fn mask_of(value: &Value) -> String {
    format!("{MASKED}{}", digest(&value.to_string(), 2))
}
