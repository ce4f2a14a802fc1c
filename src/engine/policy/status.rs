//! The status that every policy kind has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whether the policy is in force.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicyStatus {
    /// The generation that this status describes.
    pub observed_generation: i64,
    /// Whether the policy could be read. An invalid policy is ignored.
    pub valid: bool,
    /// Whether it is judging requests. An InstallerPolicy waits until its config's kind exists.
    pub active: bool,
    /// Its mode, after the installation's cap.
    pub effective_mode: String,
    /// Why it is not active, or what it cannot check.
    pub message: String,
}
