//! The CustomResourceDefinitions, generated from the policy types.

use kube::CustomResourceExt;

use serde_json::{Value, json};

use super::accept::AcceptPolicy;
use super::fit::FitPolicy;
use super::installer::InstallerPolicy;
use super::operator::OperatorPolicy;
use super::scrape::ScrapePolicy;
use super::spread::SpreadPolicy;

/// The definitions, as JSON.
pub fn definitions() -> Vec<Value> {
    let all = [
        (SpreadPolicy::crd(), column("Value", "string", ".spec.value")),
        (ScrapePolicy::crd(), column("Sync", "string", ".spec.sync")),
        (FitPolicy::crd(), column("Growth", "string", ".spec.growth")),
        (InstallerPolicy::crd(), column("Config", "string", ".spec.config.kind")),
        (OperatorPolicy::crd(), column("Resource", "string", ".spec.resource.kind")),
        (AcceptPolicy::crd(), column("Until", "string", ".spec.until")),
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

fn column(name: &str, kind: &str, path: &str) -> Value {
    json!({"name": name, "type": kind, "jsonPath": path})
}

/// Leaves defaults to the binary, so that a stored policy stays as it was written and GitOps tools
/// see no drift.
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
