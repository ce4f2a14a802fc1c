//! `SpreadPolicy`.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::matching::{Match, is_qualified_name};
use super::mode::Mode;
use super::status::PolicyStatus;
use crate::objects::FieldError;

/// Injects required anti-affinity or spread constraints into StatefulSets and Deployments.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "plimsoll.dev",
    version = "v1alpha1",
    kind = "SpreadPolicy",
    status = "PolicyStatus"
)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct SpreadPolicySpec {
    /// enforce injects, warn tells the client what enforce would do, audit only records it.
    pub mode: Mode,
    /// The workloads to inject into. Every matching policy applies.
    pub r#match: Match,
    /// The value of the label plimsoll.dev/spread that picks this policy. Without one, match alone
    /// decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// Keeps replicas in different domains.
    pub anti_affinity: Vec<AntiAffinity>,
    /// Keeps the number of replicas in each domain even.
    pub topology_spread: Vec<TopologySpread>,
}

/// At most one replica in each domain.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AntiAffinity {
    /// The node label whose values are the domains.
    pub topology_key: String,
}

/// About as many replicas in each domain.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TopologySpread {
    /// The node label whose values are the domains.
    pub topology_key: String,
    /// How many more replicas one domain may hold than another.
    #[serde(default = "one")]
    #[schemars(range(min = 1))]
    pub max_skew: i32,
}

fn one() -> i32 {
    1
}

impl SpreadPolicySpec {
    pub(super) fn check(&self) -> Result<(), FieldError> {
        if self.anti_affinity.is_empty() && self.topology_spread.is_empty() {
            return Err(FieldError::new("spec", "set antiAffinity, topologySpread or both"));
        }
        for (index, rule) in self.anti_affinity.iter().enumerate() {
            check_key(&rule.topology_key, &format!("spec.antiAffinity[{index}].topologyKey"))?;
        }
        for (index, rule) in self.topology_spread.iter().enumerate() {
            check_key(&rule.topology_key, &format!("spec.topologySpread[{index}].topologyKey"))?;
        }
        if let Some(index) = self.topology_spread.iter().position(|rule| rule.max_skew < 1) {
            return Err(FieldError::new(
                &format!("spec.topologySpread[{index}].maxSkew"),
                "must be 1 or more",
            ));
        }
        self.r#match.check()
    }
}

fn check_key(key: &str, at: &str) -> Result<(), FieldError> {
    if is_qualified_name(key) {
        return Ok(());
    }
    Err(FieldError::new(at, format!("{key:?} is not a label key")))
}
