//! The webhook rules for the kinds that operator policies describe.

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;
use kube::core::ApiResource;

use super::configuration::Webhook;
use crate::client::{Api, ApiError};
use crate::engine::policy::Policies;

const WEBHOOK: &str = "operators.plimsoll.dev";

pub(super) struct OperatorRules(Vec<RuleWithOperations>);

impl OperatorRules {
    /// For the kinds that exist. The API server converts their other versions to the one in the rule.
    pub async fn of(api: &Api, policies: &Policies) -> Result<Self, ApiError> {
        let mut rules = Vec::new();
        for spec in policies.operator.iter().map(|policy| &policy.spec) {
            let Some(served) = api.locate(&spec.resource.objects()).await? else { continue };
            let rule = rule(served.resource, spec.scale.is_some());
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
        Ok(Self(rules))
    }

    /// Any other webhook is left as it is.
    pub fn apply_to(&self, webhook: &mut Webhook) {
        if webhook.name == WEBHOOK {
            webhook.rules = (!self.0.is_empty()).then(|| self.0.clone());
        }
    }
}

/// Status writes are not sent.
fn rule(
    ApiResource { group, version, plural, .. }: ApiResource,
    scales: bool,
) -> RuleWithOperations {
    let scale = scales.then(|| format!("{plural}/scale"));
    RuleWithOperations {
        operations: Some(vec!["CREATE".into(), "UPDATE".into()]),
        api_groups: Some(vec![group]),
        api_versions: Some(vec![version]),
        resources: Some([plural].into_iter().chain(scale).collect()),
        scope: Some("Namespaced".into()),
    }
}
