//! Makes objects of a `Scale`. It says who owns the replicas, and the index has the labels and the
//! annotations that name the release.

use serde_json::{Value, json};

use super::covers;
use crate::engine::rules::{Context, Request};
use crate::objects::field_path::FieldPath;
use crate::objects::meta::managed_fields;

/// The old object and the new one, with no field but the scaled one.
pub(super) fn as_objects(request: Request, context: Context) -> Option<[Value; 2]> {
    if !covers(request.subject, context.policies) {
        return None;
    }
    let (metadata, field) = indexed(request, context)?;
    let [old, new] = [request.old?, request.object].map(|scale| {
        let scale = scale.tree().ok()?;
        let mut object = json!({"metadata": metadata});
        object["metadata"]["uid"] = scale["metadata"]["uid"].clone();
        object["metadata"]["managedFields"] =
            managed_fields(scale).iter().map(|entry| owning(entry, &field)).collect();
        // A Scale leaves out 0 replicas.
        field.set(&mut object, scale["spec"]["replicas"].as_i64().unwrap_or(0).into());
        Some(object)
    });
    Some([old?, new?])
}

/// The object's metadata, and the field that its scale writes.
fn indexed(
    Request { subject, .. }: Request,
    Context { policies, cluster }: Context,
) -> Option<(Value, FieldPath)> {
    let Some(workload) = cluster.workload(subject) else {
        let field = policies.operators_of(subject).find_map(|policy| policy.spec.scale.clone())?;
        return Some((cluster.custom.get(subject)?.get_mut("metadata")?.take(), field));
    };
    let controller = workload.meta.controller().map(|owner| {
        json!({"apiVersion": format!("{}/", owner.group()), "kind": owner.kind(), "name": owner.name, "controller": true})
    });
    let metadata = json!({
        "labels": workload.meta.labels,
        "annotations": workload.marks,
        "ownerReferences": Vec::from_iter(controller),
    });
    Some((metadata, FieldPath::of_keys(["spec", "replicas"])))
}

fn owning(entry: &Value, field: &FieldPath) -> Value {
    let keys: Vec<_> = field.keys().map(|key| format!("f:{key}")).collect();
    let mut fields = Value::Null;
    FieldPath::of_keys(keys.iter().map(String::as_str)).set(&mut fields, json!({}));
    json!({
        "manager": entry["manager"],
        "operation": entry["operation"],
        "subresource": entry["subresource"],
        "fieldsV1": fields,
    })
}
