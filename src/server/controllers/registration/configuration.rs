//! A webhook configuration of either kind, and the few fields of it that Plimsoll writes.

use std::fmt::Debug;

use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MatchCondition, MutatingWebhookConfiguration, RuleWithOperations,
    ValidatingWebhookConfiguration,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::Patch;
use kube::{Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::client::{Api, ApiError, call, patch_params};

#[derive(Clone, Default, PartialEq)]
pub(super) struct Webhook {
    pub name: String,
    pub ca_bundle: Option<ByteString>,
    pub rules: Option<Vec<RuleWithOperations>>,
    pub match_conditions: Option<Vec<MatchCondition>>,
    pub namespace_selector: Option<LabelSelector>,
}

pub(super) trait Configuration:
    Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned
{
    const IS_MUTATING: bool;

    fn webhooks(&self) -> Vec<Webhook>;
}

/// The two kinds' webhooks are different types with the same fields.
macro_rules! configuration {
    ($kind:ty, is_mutating: $is_mutating:literal) => {
        impl Configuration for $kind {
            const IS_MUTATING: bool = $is_mutating;

            fn webhooks(&self) -> Vec<Webhook> {
                let webhooks = self.webhooks.iter().flatten().cloned();
                let ours = webhooks.map(|webhook| Webhook {
                    name: webhook.name,
                    ca_bundle: webhook.client_config.ca_bundle,
                    rules: webhook.rules,
                    match_conditions: webhook.match_conditions,
                    namespace_selector: webhook.namespace_selector,
                });
                ours.collect()
            }
        }
    };
}

configuration!(MutatingWebhookConfiguration, is_mutating: true);
configuration!(ValidatingWebhookConfiguration, is_mutating: false);

/// `None` without a name, or if there is no such configuration.
pub(super) async fn get<C: Configuration>(
    api: &Api,
    name: Option<&str>,
) -> Result<Option<C>, ApiError> {
    let Some(name) = name else { return Ok(None) };
    call(kube::Api::all(api.client.clone()).get_opt(name)).await
}

/// Gives the configuration the `wanted` webhooks, unless it has changed since it was read.
pub(super) async fn swap<C: Configuration>(
    api: &Api,
    stored: &C,
    wanted: &[Webhook],
) -> Result<(), ApiError> {
    let patch = Patch::Json::<()>(patch(stored, wanted)?);
    let configurations = kube::Api::<C>::all(api.client.clone());
    call(configurations.patch(&stored.name_any(), &patch_params(), &patch)).await?;
    Ok(())
}

/// It sets single fields. Writing the typed webhooks back whole would drop the fields of a newer
/// Kubernetes.
fn patch<C: Configuration>(
    stored: &C,
    wanted: &[Webhook],
) -> serde_json::Result<json_patch::Patch> {
    let mut changes =
        vec![("/metadata/resourceVersion".to_owned(), json!(stored.resource_version()))];
    for (position, (old, new)) in stored.webhooks().iter().zip(wanted).enumerate() {
        let fields = [
            ("clientConfig/caBundle", json!(old.ca_bundle), json!(new.ca_bundle)),
            ("rules", json!(old.rules), json!(new.rules)),
            ("matchConditions", json!(old.match_conditions), json!(new.match_conditions)),
            ("namespaceSelector", json!(old.namespace_selector), json!(new.namespace_selector)),
        ];
        for (field, old, new) in fields {
            if old != new {
                changes.push((format!("/webhooks/{position}/{field}"), new));
            }
        }
    }
    // An `add` also replaces, and unlike a `remove` it cannot fail on what another replica has just
    // written. So losing that race always shows as a conflict.
    let operations =
        changes.into_iter().map(|(path, value)| json!({"op": "add", "path": path, "value": value}));
    serde_json::from_value(operations.collect())
}
