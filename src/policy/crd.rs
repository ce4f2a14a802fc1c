//! The CustomResourceDefinitions, generated from the policy types.

use kube::CustomResourceExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fit::FitPolicy;
use super::installer::InstallerPolicy;
use super::scrape::ScrapePolicy;
use super::spread::SpreadPolicy;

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

/// The four definitions, as JSON.
pub fn definitions() -> Vec<Value> {
    let column =
        |name: &str, kind: &str, path: &str| json!({"name": name, "type": kind, "jsonPath": path});
    let all = [
        (SpreadPolicy::crd(), column("Value", "string", ".spec.value")),
        (ScrapePolicy::crd(), column("Sync", "string", ".spec.sync")),
        (FitPolicy::crd(), column("Growth", "string", ".spec.growth")),
        (InstallerPolicy::crd(), column("Config", "string", ".spec.config.kind")),
    ];
    all.map(|(definition, detail)| {
        let mut definition = json!(definition);
        definition["spec"]["names"]["categories"] = json!(["plimsoll"]);
        let version = &mut definition["spec"]["versions"][0];
        version["additionalPrinterColumns"] = json!([
            detail,
            column("Mode", "string", ".status.effectiveMode"),
            column("Valid", "boolean", ".status.valid"),
            column("Active", "boolean", ".status.active"),
            column("Message", "string", ".status.message"),
            column("Age", "date", ".metadata.creationTimestamp"),
        ]);
        let schema = &mut version["schema"]["openAPIV3Schema"];
        schema["description"] = schema["properties"]["spec"]["description"].clone();
        tidy(schema);
        definition
    })
    .into()
}

/// Leaves defaults to the binary, so that a stored policy stays as it was written and GitOps tools see no drift.
fn tidy(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, value| keyword != "default" && *value != false);
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(tidy),
            ("items", items) => tidy(items),
            ("description", Value::String(text)) => *text = text.replace('\n', " "),
            _ => {}
        }
    }
}
