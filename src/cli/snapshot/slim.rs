//! What a snapshot keeps of a policy, and of an object that the index holds.

use serde_json::{Value, json};

use super::Slimmer;
use crate::engine::policy::API_VERSION;
use crate::model::apply::{Schema, trim_managed_fields};
use crate::model::cluster::projections::{AutoscalerStatus, ContainerStatus, Pod};
use crate::model::cluster::{Kind, kinds};
use crate::model::scraping::{Monitor, MonitorKind, ScrapeConfig};
use crate::objects::Json;
use crate::objects::meta::{LAST_APPLIED, ObjectRef, last_applied, set_last_applied};
use crate::objects::redact::unnumbered;
use crate::objects::workload::WorkloadKind;

/// Top-level fields that can hold anything, as a StorageClass's parameters can.
const FREE_FORM: [&str; 4] = ["parameters", "data", "binaryData", "mountOptions"];
/// A ServiceAccount's references to Secrets.
const SECRET_NAMES: [&str; 2] = ["secrets", "imagePullSecrets"];
const BOOKKEEPING: [&str; 3] = ["managedFields", "resourceVersion", "uid"];

pub fn policy(object: &Value) -> Value {
    json!({
        "apiVersion": API_VERSION,
        "kind": object["kind"],
        "metadata": {"name": object["metadata"]["name"]},
        "spec": object["spec"],
    })
}

impl Slimmer<'_> {
    pub fn indexed(&mut self, kind: &Kind, name: &ObjectRef, object: Value) -> Value {
        let report = autoscaler_report(kind, &object);
        let statuses = container_statuses(kind, &object);
        let managers = is_deployed(kind, &object).then(|| json!({"metadata": object["metadata"]}));
        let workload = WorkloadKind::of(name).filter(|_| managers.is_some());
        let mut item = typed(name, self.slimmed(kind, workload, object));
        if let Some(managers) = managers {
            trim_managed_fields(&mut item, &managers);
        }
        if let Some(workload) = workload {
            self.vault.seal(&mut item, Schema::Workload(workload), &self.policies.installers);
        }
        if !statuses.is_empty() {
            item["status"]["containerStatuses"] = statuses.into();
        }
        if let Some(report) = report {
            item["data"] = json!({"status": report});
        }
        item
    }

    /// Only in the template of a `workload` does it matter whether a hidden value changes.
    fn slimmed(
        &mut self,
        kind: &Kind,
        workload: Option<&WorkloadKind>,
        mut object: Value,
    ) -> Value {
        // `check` merges a manifest with the one that was last applied. Pods are too many for that.
        let applied = if *kind == kinds::PODS { None } else { last_applied(&object) };

        if let Some(fields) = object.as_object_mut() {
            let is_read = |key: &str| kind.snapshot_keys.iter().any(|(field, _)| *field == key);
            fields.retain(|key, _| !FREE_FORM.contains(&key.as_str()) || is_read(key));
            fields.retain(|key, _| !SECRET_NAMES.contains(&key.as_str()));
        }
        for (field, keys) in kind.snapshot_keys {
            retain_in(&mut object, &format!("/{field}"), |key| keys.contains(&key));
        }
        retain_in(&mut object, "/metadata", |key| !BOOKKEEPING.contains(&key));
        retain_in(&mut object, "/metadata/annotations", |key| key != LAST_APPLIED);

        if let Some(template) = workload.and_then(|kind| object.pointer_mut(kind.template_pointer))
        {
            self.allowed.hide(&["template"], template, &mut |value| self.vault.stand_in(value));
        }
        let rules = scraping_rules(kind, &object);
        self.allowed.hide(&[], &mut object, &mut unnumbered);
        if let Some(rules) = rules {
            object["spec"] = rules;
        }
        if let Some(applied) = applied {
            set_last_applied(&mut object, &self.slimmed(kind, workload, applied));
        }
        object
    }
}

/// Whether `check` may meet a manifest of it, and so needs to know who wrote which field.
fn is_deployed(kind: &Kind, object: &Value) -> bool {
    let is_revision = matches!(kind.name, "ReplicaSet" | "ControllerRevision" | "Job")
        && !object["metadata"]["ownerReferences"].is_null();
    kind.is_namespaced() && *kind != kinds::PODS && !is_revision
}

/// Of a pod's container statuses, only why one does not start, and their resources during a resize.
fn container_statuses(kind: &Kind, object: &Value) -> Vec<Value> {
    if *kind != kinds::PODS {
        return Vec::new();
    }
    let is_resizing = Pod::is_resizing(Json::Tree(object));
    let lists = ["initContainerStatuses", "containerStatuses"].map(|key| &object["status"][key]);
    let each = lists.into_iter().filter_map(Value::as_array).flatten().flat_map(|status| {
        let read = Json::Tree(status).read::<ContainerStatus>().unwrap_or_default();
        let failure = read.failure().map(|why| json!({"state": {"waiting": {"reason": why}}}));
        let granted = || json!({"name": status["name"], "resources": status["resources"]});
        failure.into_iter().chain(is_resizing.then(granted))
    });
    each.collect()
}

fn autoscaler_report(kind: &Kind, object: &Value) -> Option<String> {
    if *kind != kinds::AUTOSCALER_STATUS.kind {
        return None;
    }
    Some(Json::Tree(object).read::<AutoscalerStatus>().ok()?.minimal_report())
}

/// The spec of a monitor as the index has it, which is without credentials.
fn scraping_rules(kind: &Kind, object: &Value) -> Option<Value> {
    let json = Json::Tree(object);
    Some(match MonitorKind::named(kind.name)? {
        MonitorKind::ScrapeConfig => json!(json.read::<ScrapeConfig>().ok()?.spec),
        _ => json!(json.read::<Monitor>().ok()?.spec),
    })
}

/// The items of a list from the API server do not say what they are.
pub(super) fn typed(name: &ObjectRef, rest: Value) -> Value {
    let mut item = json!({"apiVersion": name.api_version, "kind": name.kind});
    if let (Some(fields), Value::Object(rest)) = (item.as_object_mut(), rest) {
        fields.extend(rest);
    }
    item
}

pub(super) fn retain_in(object: &mut Value, pointer: &str, keep: impl Fn(&str) -> bool) {
    if let Some(Value::Object(fields)) = object.pointer_mut(pointer) {
        fields.retain(|key, _| keep(key));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scene::Scene;
    use crate::scene::objects::{With, node, pod};

    #[test]
    fn a_snapshot_keeps_declared_features_and_a_resize_that_is_under_way() {
        let status = json!({"resize": "InProgress", "containerStatuses": [{"name": "main", "resources": {"requests": {"memory": "6Gi"}}}]});
        let mut shrinking = pod("cache", 1, "2Gi").with(json!({"status": status}));
        shrinking["spec"]["containers"][0]["restartPolicyRules"] =
            json!([{"action": "RestartAllContainers"}]);
        let declaring = node(1).with(json!({"status": {"declaredFeatures": ["Some"]}}));
        let scene = Scene::new([declaring.clone(), shrinking.clone()]);
        let context = scene.context();
        assert_eq!(context.cluster.pods.shrinking().count(), 1);
        for (kind, name, object) in
            [(&kinds::NODES, "node-1", declaring), (&kinds::PODS, "cache", shrinking)]
        {
            let kept = Slimmer::new(context.policies).indexed(kind, &kind.objects(), object);
            assert!(
                context.cluster.holds(&kind.project("default", name, Json::Tree(&kept)).0),
                "{kept}"
            );
        }
    }
}
