//! Keeps the two things in the webhook configurations that a chart cannot know: the CA bundle, and the rules for the
//! kinds that installer policies name. It never creates a configuration, so that uninstalling removes them for good.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Shared;
use super::api::{Api, ApiError, Collection};
use super::certificates::{self, CertificateError, ManagedSecret};
use crate::cluster::projections::NAMESPACE_NAME;
use crate::objects::meta::ObjectRef;
use crate::objects::workload::WorkloadKind;
use crate::policy::Policies;

/// For objects in known namespaces.
const NAMESPACED_WEBHOOK: &str = "namespaced.installers.plimsoll.dev";
/// For the rest.
const CLUSTER_WEBHOOK: &str = "cluster.installers.plimsoll.dev";
/// The first Kubernetes versions with the namespace name label, and with match conditions.
const HAS_NAME_LABEL: u32 = 21;
const HAS_MATCH_CONDITIONS: u32 = 28;
pub const AWAITED: &str = "certificate";

#[derive(Default)]
pub struct Options {
    /// The name of both webhook configurations.
    pub configuration: Option<String>,
    pub secret: Option<ManagedSecret>,
    pub bundle_file: Option<PathBuf>,
}

pub(super) async fn keep(api: Api, shared: Arc<Shared>, mut options: Options) {
    let (mut policies, mut last_error) = (shared.policies.subscribe(), None);
    while options.configuration.is_some() || options.secret.is_some() {
        let error = reconcile(&api, &shared, &mut options).await.err();
        let is_hurried =
            error.is_some() || options.secret.as_ref().is_some_and(ManagedSecret::is_rotating);
        // A conflict means that another replica did the work.
        let error = error
            .filter(|error| !matches!(error, CertificateError::Api(api) if api.code() == Some(409)))
            .map(|e| e.to_string());
        if error.is_some() && error != last_error {
            tracing::warn!(error, "cannot keep the certificate and the webhook configurations");
        }
        last_error = error;
        let _ = tokio::time::timeout(
            Duration::from_secs(if is_hurried { 1 } else { 5 }),
            policies.changed(),
        )
        .await;
    }
}

async fn reconcile(
    api: &Api,
    shared: &Shared,
    options: &mut Options,
) -> Result<(), CertificateError> {
    // The configurations are read before the Secret, so a bundle that is out of date loses the compare-and-swap.
    let mut stored = Vec::new();
    for (plural, is_mutating) in
        [("mutatingwebhookconfigurations", true), ("validatingwebhookconfigurations", false)]
    {
        if let Some(name) = &options.configuration {
            let path =
                Collection::new("admissionregistration.k8s.io/v1", plural, false).path("", name);
            stored.push((api.get::<Value>(&path).await, path, is_mutating));
        }
    }
    let bundle = match (&mut options.secret, &options.bundle_file) {
        (Some(secret), _) => Some(secret.reconcile(api, shared).await?),
        (None, Some(file)) => Some(certificates::read(file)?),
        (None, None) => None,
    };
    let result = async {
        for (configuration, path, is_mutating) in stored {
            let Some(configuration) = configuration? else { continue };
            let webhooks =
                webhooks(api, shared, &configuration, bundle.as_deref(), is_mutating).await?;
            if webhooks != configuration["webhooks"] {
                let version = &configuration["metadata"]["resourceVersion"];
                let result = api
                    .merge(
                        &path,
                        &json!({"metadata": {"resourceVersion": version}, "webhooks": webhooks}),
                    )
                    .await;
                shared.metrics.count_write("registration", &result);
                result?;
            }
        }
        Ok::<(), ApiError>(())
    };
    let result = result.await;
    if result.as_ref().err().is_none_or(|error| error.code() != Some(409)) {
        options.secret.iter_mut().for_each(|secret| secret.set_trusted(result.is_ok()));
        shared.arrived(AWAITED);
    }
    Ok(result?)
}

async fn webhooks(
    api: &Api,
    shared: &Shared,
    stored: &Value,
    bundle: Option<&str>,
    is_mutating: bool,
) -> Result<Value, ApiError> {
    // Until the policies have been listed, the rules that another replica wrote are better than none.
    let knows_policies = !shared.awaited().iter().any(|awaited| awaited.ends_with("policies"));
    let (guarded, minor) =
        (guarded(api, &shared.policies(), is_mutating).await?, api.minor_version().await?);
    let mut webhooks = stored["webhooks"].clone();
    for webhook in webhooks
        .as_array_mut()
        .into_iter()
        .flatten()
        .filter(|webhook| webhook["clientConfig"].is_object())
    {
        if let Some(bundle) = bundle {
            webhook["clientConfig"]["caBundle"] = BASE64_STANDARD.encode(bundle).into();
        }
        let is_namespaced = webhook["name"] == NAMESPACED_WEBHOOK;
        if knows_policies && (is_namespaced || webhook["name"] == CLUSTER_WEBHOOK) {
            let own: Vec<_> = guarded
                .iter()
                .filter(|(object, _)| object.namespace.is_empty() != is_namespaced)
                .collect();
            narrow(webhook, &own, minor);
        }
    }
    Ok(webhooks)
}

/// The objects whose updates installer policies must see, of the kinds that exist.
async fn guarded(
    api: &Api,
    policies: &Policies,
    is_mutating: bool,
) -> Result<Vec<(ObjectRef, Collection)>, ApiError> {
    let mut objects = BTreeSet::new();
    for spec in policies.installer.iter().map(|policy| &policy.spec) {
        let restores = spec.state.as_ref().is_some_and(|state| state.restore);
        if (is_mutating && !restores) || api.locate(&spec.config).await?.is_none() {
            continue;
        }
        if spec.config.namespace.is_empty() && !spec.r#match.namespaces.is_empty() {
            objects.extend(
                spec.r#match
                    .namespaces
                    .iter()
                    .map(|name| ObjectRef { namespace: name.clone(), ..spec.config.clone() }),
            );
        } else {
            objects.insert(spec.config.clone());
        }
        objects.extend(
            spec.targets().filter(|_| !is_mutating).map(|(_, target)| target.object.clone()),
        );
    }
    let mut located = Vec::new();
    for object in objects {
        located.extend(api.locate(&object).await?.map(|collection| (object, collection)));
    }
    Ok(located)
}

/// Sends the webhook those objects' updates and, as far as the server's version allows, no others.
fn narrow(webhook: &mut Value, guarded: &[&(ObjectRef, Collection)], minor: u32) {
    let (mut rules, mut conditions) = (Vec::new(), Vec::new());
    for (object, Collection { api_version, plural, .. }) in guarded {
        let scale = WorkloadKind::of(object).map(|_| format!("{plural}/scale"));
        let rule = json!({
            "operations": ["UPDATE"],
            "apiGroups": [object.group()],
            "apiVersions": [api_version.rsplit('/').next()],
            "resources": std::iter::once(plural.clone()).chain(scale).collect::<Vec<_>>(),
            "scope": "*",
        });
        rules.extend((!rules.contains(&rule)).then_some(rule));
        let fields = [
            ("resource.resource", plural),
            ("namespace", &object.namespace),
            ("name", &object.name),
        ];
        let tests = fields
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(field, value)| format!("request.{field} == {}", json!(value)));
        conditions.push(format!("({})", tests.collect::<Vec<_>>().join(" && ")));
    }
    let namespaces: BTreeSet<_> = guarded
        .iter()
        .map(|(object, _)| &object.namespace)
        .filter(|name| !name.is_empty())
        .collect();
    let Some(fields) = webhook.as_object_mut() else { return };
    fields.retain(|field, _| field != "rules" && field != "matchConditions");
    if !rules.is_empty() {
        fields.insert("rules".into(), rules.into());
    }
    if !conditions.is_empty() && minor >= HAS_MATCH_CONDITIONS {
        fields.insert(
            "matchConditions".into(),
            json!([{"name": "named-by-a-policy", "expression": conditions.join(" || ")}]),
        );
    }
    if !namespaces.is_empty() && minor >= HAS_NAME_LABEL {
        let selector = json!({"matchExpressions": [{"key": NAMESPACE_NAME, "operator": "In", "values": namespaces}]});
        fields.insert("namespaceSelector".into(), selector);
    }
}
