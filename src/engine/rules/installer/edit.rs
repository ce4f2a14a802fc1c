//! One update of a config, under one policy.

use serde_json::{Value, json};

use super::config::Config;
use crate::engine::policy::InstallerPolicySpec;
use crate::objects::redact::digest;
use crate::objects::text::lists;

/// The annotation that admits an edit all the same.
pub(super) const OVERRIDE: &str = "plimsoll.dev/allow-reset";

pub(super) struct Edit<'a> {
    pub policy: &'a InstallerPolicySpec,
    pub old: Config,
    pub new: Config,
}

impl<'a> Edit<'a> {
    pub fn new(policy: &'a InstallerPolicySpec, old: &Value, new: &Value) -> Self {
        let mut old = Config::new(old, policy);
        let mut new = Config::new(new, policy);
        Config::blank_unreadable(&mut old, &mut new);
        Self { policy, old, new }
    }
}

/// The value of the override that would admit exactly these `problems`. It changes once it has been
/// stored in the `old` object, so that it counts only once.
pub(super) fn token(problems: &Value, old: &Value) -> String {
    digest(&json!([problems, old["metadata"]["annotations"][OVERRIDE]]).to_string(), 6)
}

/// Where two checks deny one edit, the annotation has both their tokens.
pub(super) fn is_overridden(new: &Value, token: &str) -> bool {
    new["metadata"]["annotations"][OVERRIDE].as_str().is_some_and(|tokens| lists(tokens, token))
}

pub(super) fn override_hint(token: &str) -> String {
    format!("To do it anyway, set the annotation {OVERRIDE}: \"{token}\" in the same edit.")
}
