//! One update of a config, under one policy.

use serde_json::Value;

use super::config::Config;
use crate::engine::policy::InstallerPolicySpec;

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
