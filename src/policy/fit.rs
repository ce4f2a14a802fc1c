//! `FitPolicy`.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::matching::Match;
use super::mode::Mode;
use super::status::PolicyStatus;
use crate::objects::FieldError;

/// Rejects workloads whose pods the scheduler could not place.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "plimsoll.dev", version = "v1alpha1", kind = "FitPolicy", status = "PolicyStatus")]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct FitPolicySpec {
    /// enforce denies, warn tells the client what enforce would do, audit only records it.
    pub mode: Mode,
    /// The workloads to judge. Of several matching policies, the strictest applies.
    pub r#match: Match,
    /// Whether nodes are added on demand. Auto looks for an autoscaler. An Elastic cluster only
    /// gets a warning for what a new node would cure.
    pub growth: Growth,
    /// Resources that your scheduler is configured to ignore.
    pub ignored_resources: Vec<String>,
    /// Whether the annotation plimsoll.dev/allow-pending admits a workload that does not fit.
    pub allow_override: bool,
    /// Whether to warn when no node is spare for a drain.
    pub warn_on_drain: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Growth {
    Auto,
    Fixed,
    Elastic,
}

impl Default for FitPolicySpec {
    fn default() -> Self {
        Self {
            mode: Mode::default(),
            r#match: Match::default(),
            growth: Growth::Auto,
            ignored_resources: Vec::new(),
            allow_override: true,
            warn_on_drain: true,
        }
    }
}

impl FitPolicySpec {
    pub(super) fn check(&self) -> Result<(), FieldError> {
        self.r#match.check()
    }
}
