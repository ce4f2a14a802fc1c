//! The webhook rules for the kinds that operator policies describe.

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;

use super::configuration::Webhook;
use crate::objects::meta::group_of;
use crate::policy::{OperatorPolicySpec, Policies};

const WEBHOOK: &str = "operators.plimsoll.dev";

/// A rule for a kind that does not exist matches nothing, so it can be there before the CRD is. Any
/// other webhook is left as it is.
pub(super) fn apply_to(webhook: &mut Webhook, policies: &Policies) {
    if webhook.name != WEBHOOK {
        return;
    }
    let mut rules = Vec::new();
    for rule in policies.operator.iter().map(|policy| rule(&policy.spec)) {
        if !rules.contains(&rule) {
            rules.push(rule);
        }
    }
    webhook.rules = Some(rules).filter(|rules| !rules.is_empty());
}

/// Status writes are not sent.
fn rule(policy: &OperatorPolicySpec) -> RuleWithOperations {
    let plural = &policy.resource.plural;
    let scale = policy.scale.as_ref().map(|_| format!("{plural}/scale"));
    RuleWithOperations {
        operations: Some(vec!["CREATE".into(), "UPDATE".into()]),
        api_groups: Some(vec![group_of(&policy.resource.api_version).into()]),
        api_versions: Some(vec!["*".into()]),
        resources: Some([plural.clone()].into_iter().chain(scale).collect()),
        scope: Some("Namespaced".into()),
    }
}
