//! ResourceQuotas.

use serde::Deserialize;

use crate::objects::meta::Parts;
use crate::objects::resources::ResourceList;
use crate::objects::selector::{Operator, Requirement};

#[derive(Debug, Clone, Deserialize)]
#[serde(from = "Parts<QuotaSpec, QuotaStatus>")]
pub struct Quota {
    pub hard: ResourceList,
    pub used: ResourceList,
    /// Each key is a scope's name.
    pub scopes: Vec<Requirement>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct QuotaSpec {
    hard: ResourceList,
    scopes: Vec<String>,
    scope_selector: ScopeSelector,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScopeSelector {
    match_expressions: Vec<ScopeRequirement>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ScopeRequirement {
    scope_name: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct QuotaStatus {
    used: ResourceList,
}

impl From<Parts<QuotaSpec, QuotaStatus>> for Quota {
    fn from(Parts { spec, status, .. }: Parts<QuotaSpec, QuotaStatus>) -> Self {
        let mut scopes = Vec::new();
        for key in spec.scopes {
            scopes.push(Requirement { key, operator: Operator::Exists, values: Vec::new() });
        }
        for ScopeRequirement { scope_name, operator, values } in
            spec.scope_selector.match_expressions
        {
            scopes.push(Requirement { key: scope_name, operator, values });
        }
        Self { hard: spec.hard, used: status.used, scopes }
    }
}
