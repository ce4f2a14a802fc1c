//! The webhook rules for the objects that installer policies name.

use std::collections::BTreeSet;

use k8s_openapi::api::admissionregistration::v1::{MatchCondition, RuleWithOperations};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use kube::core::ApiResource;
use serde_json::json;

use super::configuration::Webhook;
use crate::client::{Api, ApiError};
use crate::engine::policy::{InstallerPolicySpec, Policies};
use crate::model::cluster::projections::NAMESPACE_NAME;
use crate::objects::meta::ObjectRef;
use crate::objects::workload::WorkloadKind;

/// For objects in known namespaces.
const NAMESPACED_WEBHOOK: &str = "namespaced.installers.plimsoll.dev";
/// For the rest.
const CLUSTER_WEBHOOK: &str = "cluster.installers.plimsoll.dev";
/// The first Kubernetes versions with the namespace name label, and with match conditions.
const HAS_NAME_LABEL: u32 = 21;
const HAS_MATCH_CONDITIONS: u32 = 28;

pub(super) struct InstallerRules {
    guarded: Vec<Guarded>,
    minor_version: u32,
}

/// An object, or all of a kind, whose updates must be reviewed.
struct Guarded {
    object: ObjectRef,
    resource: ApiResource,
}

impl InstallerRules {
    /// For the kinds that exist.
    pub async fn of(api: &Api, policies: &Policies, is_mutating: bool) -> Result<Self, ApiError> {
        let mut objects = BTreeSet::new();
        for spec in policies.installer.iter().map(|policy| &policy.spec) {
            if (is_mutating && !spec.restores_state()) || api.locate(&spec.config).await?.is_none()
            {
                continue;
            }
            objects.extend(configs(spec));
            if !is_mutating {
                objects.extend(spec.targets().map(|(_, target)| target.object.clone()));
            }
        }
        let mut guarded = Vec::new();
        for object in objects {
            if let Some(collection) = api.locate(&object).await? {
                guarded.push(Guarded { object, resource: collection.resource });
            }
        }
        Ok(Self { guarded, minor_version: api.minor_version().await? })
    }

    /// Sends an installer webhook its objects' updates and, as far as the server's version allows,
    /// no others. Any other webhook is left as it is.
    pub fn apply_to(&self, webhook: &mut Webhook) {
        let is_namespaced = match webhook.name.as_str() {
            NAMESPACED_WEBHOOK => true,
            CLUSTER_WEBHOOK => false,
            _ => return,
        };
        let own: Vec<_> = self
            .guarded
            .iter()
            .filter(|one| one.object.namespace.is_empty() != is_namespaced)
            .collect();
        (webhook.rules, webhook.match_conditions) = (None, None);
        if own.is_empty() {
            return;
        }

        let rules = webhook.rules.get_or_insert_default();
        for rule in own.iter().map(|guarded| guarded.rule()) {
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
        if self.minor_version >= HAS_MATCH_CONDITIONS {
            let each: Vec<_> = own.iter().map(|guarded| guarded.expression()).collect();
            let condition =
                MatchCondition { name: "named-by-a-policy".into(), expression: each.join(" || ") };
            webhook.match_conditions = Some(vec![condition]);
        }
        if is_namespaced && self.minor_version >= HAS_NAME_LABEL {
            let namespaces = own.iter().map(|guarded| guarded.object.namespace.clone());
            webhook.namespace_selector = Some(selector_of(namespaces.collect()));
        }
    }
}

/// A config in no one namespace is narrowed to those that the policy matches, if it lists any.
fn configs(spec: &InstallerPolicySpec) -> Vec<ObjectRef> {
    let namespaces = &spec.r#match.namespaces;
    if !spec.config.namespace.is_empty() || namespaces.is_empty() {
        return vec![spec.config.clone()];
    }
    namespaces
        .iter()
        .map(|name| ObjectRef { namespace: name.clone(), ..spec.config.clone() })
        .collect()
}

fn selector_of(namespaces: BTreeSet<String>) -> LabelSelector {
    let requirement = LabelSelectorRequirement {
        key: NAMESPACE_NAME.into(),
        operator: "In".into(),
        values: Some(namespaces.into_iter().collect()),
    };
    LabelSelector { match_expressions: Some(vec![requirement]), match_labels: None }
}

impl Guarded {
    fn rule(&self) -> RuleWithOperations {
        let ApiResource { group, version, plural, .. } = &self.resource;
        let mut resources = vec![plural.clone()];
        if WorkloadKind::of(&self.object).is_some() {
            resources.push(format!("{plural}/scale"));
        }
        RuleWithOperations {
            operations: Some(vec!["UPDATE".into()]),
            api_groups: Some(vec![group.clone()]),
            api_versions: Some(vec![version.clone()]),
            resources: Some(resources),
            scope: Some("*".into()),
        }
    }

    /// In CEL, whose string literals are JSON's.
    fn expression(&self) -> String {
        let fields = [
            ("resource.resource", &self.resource.plural),
            ("namespace", &self.object.namespace),
            ("name", &self.object.name),
        ];
        let tests: Vec<_> = fields
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(field, value)| format!("request.{field} == {}", json!(value)))
            .collect();
        format!("({})", tests.join(" && "))
    }
}
