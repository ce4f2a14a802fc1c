//! `plimsoll snapshot`: writes what `--cluster` needs, and nothing that could be a secret.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::input::{KubeFlags, PolicyFlags, cluster_policies, fetch, list_all};
use super::{Failure, output};
use crate::cluster::{Kind, kinds};
use crate::objects::meta::{LAST_APPLIED, ObjectRef, is_relevant_annotation, last_applied};
use crate::objects::{FieldError, Json, to_value};
use crate::policy::{API_VERSION, InstallerPolicySpec, Policy};
use crate::redact;
use crate::rules::installer::mask_secrets;

/// The kind of a snapshot's last item, which gives its format and the kinds that its author could not read.
pub const KIND: &str = "PlimsollSnapshot";
const FORMAT: u64 = 1;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    kube: KubeFlags,
    #[command(flatten)]
    policies: PolicyFlags,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let api = args.kube.connect().await?;
    let stored_policies = cluster_policies(&api).await?;
    let valid: Vec<_> = stored_policies
        .iter()
        .filter_map(|object| Some((object, Policy::read(object).ok()?)))
        .collect();
    let mut policies = args
        .policies
        .read()?
        .unwrap_or_else(|| valid.iter().map(|(_, policy)| policy.clone()).collect());
    if policies.is_empty() {
        policies = Policy::built_in();
    }
    let installers: Vec<_> = policies.iter().filter_map(Policy::as_installer).collect();

    let mut items: Vec<String> =
        valid.iter().map(|(object, _)| policy_item(object).to_string()).collect();
    let gaps = list_all(&api, None, |kind, object, json| {
        let is_needed = kind
            .project(&object.namespace, &object.name, Json::Text(json))
            .is_ok_and(|item| item.is_relevant() || kind.snapshot_keeps_all);
        if let Some(mut value) = to_value(json).ok().filter(|_| is_needed) {
            slim(kind, &mut value);
            items.push(typed(&object, value).to_string());
        }
    });
    let gaps = gaps.await?;
    items.extend(installer_items(&api, &installers).await?.iter().map(Value::to_string));

    let hidden: Vec<_> = gaps.iter().map(|kind| kind.plural).collect();
    hidden.iter().for_each(|plural| {
        output::note(&format!(
            "cannot read {plural} (access is forbidden): the snapshot records that"
        ))
    });
    items.push(
        json!({"apiVersion": API_VERSION, "kind": KIND, "format": FORMAT, "hidden": hidden})
            .to_string(),
    );
    output::print(&format!(
        "{{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n{}\n]}}\n",
        items.join(",\n")
    ))
}

/// The kinds that a snapshot says nothing of, as opposed to those of which there were no objects.
pub fn hidden_kinds(marker: &Value) -> Result<Vec<&'static Kind>, FieldError> {
    if marker["format"].as_u64() != Some(FORMAT) {
        return Err(FieldError::new(
            "format",
            format!("this release reads snapshots of format {FORMAT}"),
        ));
    }
    let is_hidden = |kind: &&Kind| {
        marker["hidden"]
            .as_array()
            .is_some_and(|all| all.iter().any(|plural| plural == kind.plural))
    };
    Ok(kinds::all().filter(is_hidden).collect())
}

fn policy_item(object: &Value) -> Value {
    json!({"apiVersion": API_VERSION, "kind": object["kind"], "metadata": {"name": object["metadata"]["name"]}, "spec": object["spec"]})
}

/// The items of a list do not say what they are.
fn typed(object: &ObjectRef, rest: Value) -> Value {
    let mut item = json!({"apiVersion": object.api_version, "kind": object.kind});
    if let (Some(fields), Value::Object(rest)) = (item.as_object_mut(), rest) {
        fields.extend(rest);
    }
    item
}

/// Installers' configs with their secrets masked, and of their targets only the fields that a policy maps.
async fn installer_items(
    api: &crate::api::Api,
    policies: &[&InstallerPolicySpec],
) -> Result<Vec<Value>, Failure> {
    let mut items = Vec::new();
    for policy in policies {
        let configs = super::input::configs(api, &policy.config).await?;
        let targets: BTreeSet<_> = policy
            .targets()
            .map(|(_, target)| &target.object)
            .filter(|_| !configs.is_empty())
            .collect();
        for mut config in configs {
            for sharing in policies.iter().filter(|other| other.config.kind == policy.config.kind) {
                mask_secrets(&mut config, sharing);
            }
            slim_metadata(&mut config);
            items.push(config);
        }
        // A target that is a workload is in the snapshot already.
        for object in targets.into_iter().filter(|object| kinds::of(object).is_none()) {
            if let Some(Ok(target)) = fetch(api, object).await? {
                items.push(mapped_fields(&target, object, policy));
            }
        }
    }
    Ok(items)
}

fn mapped_fields(target: &Value, object: &ObjectRef, policy: &InstallerPolicySpec) -> Value {
    let mut kept =
        typed(object, json!({"metadata": {"name": object.name, "namespace": object.namespace}}));
    for field in policy
        .targets()
        .filter(|(_, mapped)| mapped.object == *object)
        .flat_map(|(_, mapped)| &mapped.fields)
    {
        // A list is kept whole, since a path into it needs its other items to stay where they are.
        let path = field
            .path
            .steps()
            .iter()
            .take_while(|step| matches!(step, crate::objects::field_path::Step::Key(_)));
        let path: crate::objects::field_path::FieldPath = path.cloned().collect();
        let Some(mut value) = path.get(target).cloned() else { continue };
        if field.default.is_null() && field.pins.is_empty() {
            redact::mask(&mut value);
        }
        mask_payloads(&mut value);
        path.set(&mut kept, value);
    }
    mask_secrets(&mut kept, policy);
    if let Some(managers) = target["metadata"].get("managedFields") {
        kept["metadata"]["managedFields"] = managers.clone();
    }
    if let Some(applied) = last_applied(target) {
        kept["metadata"]["annotations"] =
            json!({LAST_APPLIED: mapped_fields(&applied, object, policy).to_string()});
    }
    kept
}

fn keep_only(value: &mut Value, field: &str, keys: &[&str]) {
    if let Some(fields) = value.get_mut(field).and_then(Value::as_object_mut) {
        fields.retain(|key, _| keys.contains(&key.as_str()));
    }
}

fn slim(kind: &Kind, object: &mut Value) {
    let applied = last_applied(object).filter(|_| *kind != kinds::PODS).map(|mut applied| {
        slim(kind, &mut applied);
        applied.to_string()
    });
    if let Some(fields) = object.as_object_mut() {
        // A StorageClass's parameters and a ConfigMap's data can hold anything.
        fields.retain(|key, _| {
            !matches!(key.as_str(), "parameters" | "data" | "binaryData" | "mountOptions")
        });
    }
    for (field, keys) in kind.snapshot_keys {
        keep_only(object, field, keys);
    }
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata
            .retain(|key, _| !matches!(key.as_str(), "managedFields" | "resourceVersion" | "uid"));
    }
    mask_payloads(object);
    match (applied, object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut)) {
        (Some(applied), Some(annotations)) => {
            drop(annotations.insert(LAST_APPLIED.into(), applied.into()))
        }
        (None, Some(annotations)) => drop(annotations.shift_remove(LAST_APPLIED)),
        _ => {}
    }
}

fn slim_metadata(config: &mut Value) {
    keep_only(config, "metadata", &["name", "namespace", "labels", "annotations"]);
    if let Some(annotations) =
        config.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut)
    {
        annotations.retain(|key, _| key == LAST_APPLIED || key.starts_with("plimsoll.dev/"));
    }
}

/// Masks what is handed to a program, and annotations that no rule reads. A mask still shows when a value changes.
fn mask_payloads(value: &mut Value) {
    if let Value::Array(items) = value {
        items.iter_mut().for_each(mask_payloads);
    }
    for (key, child) in value.as_object_mut().into_iter().flatten() {
        match (key.as_str(), child) {
            ("env" | "httpHeaders", Value::Array(pairs)) => {
                pairs.iter_mut().filter_map(|pair| pair.get_mut("value")).for_each(redact::mask)
            }
            ("args" | "command" | "volumeAttributes" | "options" | "repository", child) => {
                redact::mask(child)
            }
            ("httpGet", child) => {
                child.get_mut("path").into_iter().for_each(redact::mask);
                mask_payloads(child);
            }
            ("annotations", Value::Object(annotations)) => {
                let is_read = |key: &str| {
                    is_relevant_annotation(key)
                        || key.ends_with("storage-class")
                        || key.ends_with("is-default-class")
                };
                annotations
                    .iter_mut()
                    .filter(|(key, _)| !is_read(key))
                    .for_each(|(_, value)| redact::mask(value));
            }
            ("labels" | "matchLabels" | "nodeSelector" | "selector", _) => {}
            (_, child) => mask_payloads(child),
        }
    }
}
