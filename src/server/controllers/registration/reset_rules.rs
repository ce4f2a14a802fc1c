//! The webhook rules for the custom kinds whose resets are told.

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;
use kube::api::ApiResource;

use super::configuration::Webhook;
use crate::client::{Api, ApiError};
use crate::engine::policy::Policies;

const WEBHOOK: &str = "custom.resets.plimsoll.dev";

/// Gives the mutating webhook the scales of operators' resources. The validating one gets each kind
/// that no other webhook sends already, since a second review would count each finding twice.
pub(super) async fn apply(
    api: &Api,
    policies: &Policies,
    is_mutating: bool,
    webhooks: &mut [Webhook],
) -> Result<(), ApiError> {
    let mut rules = Vec::new();
    for kind in &policies.reset_kinds {
        let is_scaled = policies.operators_of(kind).any(|policy| policy.spec.scale.is_some());
        if is_mutating && !is_scaled {
            continue;
        }
        let Some(served) = api.locate(kind).await? else { continue };
        let ApiResource { group, version, plural, .. } = served.resource;
        let resource = if is_mutating { format!("{plural}/scale") } else { plural };
        // The first HelmChartConfig of a chart upgrades it too.
        let is_config = policies.installers.config_kind(kind).is_some();
        let operations = is_config.then_some("CREATE").into_iter().chain(["UPDATE"]);
        let rule = RuleWithOperations {
            operations: Some(operations.map(Into::into).collect()),
            api_versions: Some(vec![version]),
            scope: Some("*".into()),
            api_groups: Some(vec![group.clone()]),
            resources: Some(vec![resource.clone()]),
        };
        if !webhooks.iter().any(|webhook| sends_all(webhook, &group, &resource))
            && !rules.contains(&rule)
        {
            rules.push(rule);
        }
    }
    if let Some(webhook) = webhooks.iter_mut().find(|webhook| webhook.name == WEBHOOK) {
        webhook.rules = (!rules.is_empty()).then_some(rules);
    }
    Ok(())
}

/// The installers' webhooks send only the objects that policies name.
fn sends_all(webhook: &Webhook, group: &str, resource: &str) -> bool {
    let has = |list: &Option<Vec<String>>, item: &str| list.iter().flatten().any(|own| own == item);
    let mut rules = webhook.rules.iter().flatten();
    webhook.name != WEBHOOK
        && !webhook.name.contains(".installers.")
        && rules.any(|rule| has(&rule.api_groups, group) && has(&rule.resources, resource))
}
