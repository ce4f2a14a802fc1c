//! Hides what could be a credential, so that two equal values can still be told from two others.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use super::label_set::is_unknown;
use crate::objects::redact::may_hold_a_credential;

/// It never leaves the process, so no guess at a value can be checked against its stand-in.
static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);

pub(super) fn hidden(value: &str) -> Cow<'_, str> {
    if is_unknown(value) {
        return value.into();
    }
    format!("(hidden #{:016x})", KEY.hash_one(value)).into()
}

/// For a path or a replacement, most of which are plain.
pub(super) fn hidden_if_suspect(text: &str) -> Cow<'_, str> {
    if may_hold_a_credential(text) { hidden(text) } else { text.into() }
}
