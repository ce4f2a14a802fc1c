//! What `kubectl apply` makes of a manifest and the stored object: a three-way merge with the last applied manifest.

use serde_json::{Map, Value};

use super::field_path::FieldPath;
use super::meta::{LAST_APPLIED, last_applied};
use super::quantity::Quantity;
use super::redact::stands_for;

/// The object that the API server would be asked to store. Built-in kinds (`strategic`) merge some lists by key.
pub fn apply(stored: &Value, manifest: &Value, strategic: bool) -> Value {
    let last = last_applied(stored).unwrap_or_default();
    let mut merged = Merge { strategic }.value("", stored, &last, manifest);
    FieldPath::default()
        .key("metadata")
        .key("annotations")
        .key(LAST_APPLIED)
        .set(&mut merged, manifest.to_string().into());
    merged
}

#[derive(Clone, Copy)]
struct Merge {
    strategic: bool,
}

impl Merge {
    fn value(self, name: &str, stored: &Value, last: &Value, new: &Value) -> Value {
        match (stored, new) {
            (Value::Object(stored), Value::Object(new)) => {
                self.mapping(name, stored, last, new).into()
            }
            (Value::Array(stored), Value::Array(new)) if let Some(key) = self.merge_key(name) => {
                self.keyed_list(key, stored, last.as_array().map_or(&[], Vec::as_slice), new).into()
            }
            (Value::Array(_), _)
                if (last.is_null()
                    || self.is_stored_as(new, last) && (last == new || is_masked(last)))
                    && self.is_stored_as(new, stored) =>
            {
                stored.clone()
            }
            _ if stands_for(stored, new) => stored.clone(),
            _ => new.clone(),
        }
    }

    fn mapping(
        self,
        name: &str,
        stored: &Map<String, Value>,
        last: &Value,
        new: &Map<String, Value>,
    ) -> Map<String, Value> {
        let mut merged = stored.clone();
        // What a manifest has always left blank, the server fills in again with the same default.
        let is_blank = |value: &Value| value.is_null() || (value == "" && !is_free_map(name));
        let is_defaulted = |key: &str| {
            let is_scalar = stored.get(key).is_some_and(|old| !old.is_object() && !old.is_array());
            let was_blank = last.get(key).map_or(last.is_null() && is_scalar, is_blank);
            self.strategic && was_blank && new.get(key).is_some_and(is_blank)
        };
        merged.retain(|key, _| {
            is_defaulted(key)
                || new.get(key).map_or(last.get(key).is_none(), |value| !value.is_null())
        });
        for (key, value) in new.iter().filter(|(key, value)| !value.is_null() && !is_defaulted(key))
        {
            let is_quantity = matches!(name, "requests" | "limits")
                || matches!(key.as_str(), "sizeLimit" | "divisor");
            match stored.get(key) {
                None if self.strategic && is_omitted(name, key, value) => {}
                Some(old) if is_quantity && same_quantity(old, value) => {}
                old => drop(merged.insert(
                    key.clone(),
                    self.value(key, old.unwrap_or(&Value::Null), &last[key], value),
                )),
            }
        }
        if self.strategic
            && name == "strategy"
            && new.get("type").is_some_and(|kind| kind == "Recreate")
        {
            merged.shift_remove("rollingUpdate");
        }
        merged
    }

    fn keyed_list(self, key: &str, stored: &[Value], last: &[Value], new: &[Value]) -> Vec<Value> {
        fn find<'a>(list: &'a [Value], key: &str, item: &Value) -> Option<&'a Value> {
            let alike = |other: &&Value| other[key] == item[key];
            // Two ports can share a number, and two spread constraints a key.
            let traits = |item: &Value| {
                (
                    item["protocol"].as_str().unwrap_or("TCP").to_owned(),
                    item["whenUnsatisfiable"].clone(),
                )
            };
            let twin = |other: &&Value| traits(other) == traits(item);
            list.iter().filter(alike).find(twin).or_else(|| list.iter().find(alike))
        }
        let merge = |item: &Value| match find(stored, key, item) {
            Some(old) => self.value("", old, find(last, key, item).unwrap_or(&Value::Null), item),
            None => item.clone(),
        };
        // What others added stays ahead of the item that followed it.
        let mut merged: Vec<_> = new.iter().map(merge).collect();
        let mut follower = merged.len();
        for item in stored.iter().rev() {
            match new.iter().position(|sent| sent[key] == item[key]) {
                Some(position) => follower = follower.min(position),
                None if find(last, key, item).is_none() => merged.insert(follower, item.clone()),
                None => {}
            }
        }
        merged
    }

    fn merge_key(self, list: &str) -> Option<&'static str> {
        let key = match list {
            "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets"
            | "schedulingGates" => "name",
            "ports" => "containerPort",
            "volumeMounts" => "mountPath",
            "topologySpreadConstraints" => "topologyKey",
            _ => return None,
        };
        self.strategic.then_some(key)
    }

    /// Whether `stored` is `new` with nothing but the server's defaults added.
    fn is_stored_as(self, new: &Value, stored: &Value) -> bool {
        match (new, stored) {
            (Value::Array(new), Value::Array(stored)) => {
                new.len() == stored.len()
                    && new.iter().zip(stored).all(|(new, stored)| self.is_stored_as(new, stored))
            }
            (Value::Object(new), Value::Object(stored)) => {
                (self.strategic || new.len() == stored.len())
                    && new.iter().all(|(key, value)| {
                        stored
                            .get(key)
                            .map_or(self.strategic && is_omitted("", key, value), |old| {
                                self.is_stored_as(value, old)
                            })
                    })
            }
            _ => new == stored || stands_for(stored, new),
        }
    }
}

/// Whether a list from a snapshot has stand-ins for its values, so that it cannot equal the manifest's.
fn is_masked(list: &Value) -> bool {
    let mut masked = list.clone();
    super::redact::mask(&mut masked);
    masked == *list
}

/// A mapping whose keys are the user's, and in which every value counts.
fn is_free_map(name: &str) -> bool {
    matches!(
        name,
        "annotations" | "labels" | "matchLabels" | "nodeSelector" | "requests" | "limits"
    )
}

fn same_quantity(a: &Value, b: &Value) -> bool {
    Quantity::from_json(a).is_some_and(|a| Some(a) == Quantity::from_json(b))
}

/// Whether a value that the stored object lacks is one that the API server leaves out of built-in kinds. It drops most
/// zero values, and taking one for a change would predict a rollout that never happens.
fn is_omitted(parent: &str, key: &str, value: &Value) -> bool {
    let zero_counts = is_free_map(parent)
        || parent == "rollingUpdate"
        || matches!(key, "replicas" | "parallelism" | "completions" | "storageClassName");
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => is_free_map(key) && fields.values().all(Value::is_null),
        Value::Bool(set) => !set,
        Value::Number(number) => number.as_i64() == Some(0) && !zero_counts,
        Value::String(text) => text.is_empty() && !zero_counts,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn stored_after(last: &Value, spec: &Value) -> Value {
        json!({"metadata": {"annotations": {LAST_APPLIED: last.to_string()}}, "spec": spec})
    }

    #[test]
    fn the_same_manifest_changes_nothing_that_the_server_defaulted() {
        let container = json!({"name": "a", "resources": {"requests": {"cpu": 0.5}}, "env": []});
        let manifest = json!({"spec": {"hostNetwork": false, "containers": [container]}});
        let spec = json!({"replicas": 7, "containers": [{"name": "a", "tty": true, "resources": {"requests": {"cpu": "500m"}}}]});
        assert_eq!(apply(&stored_after(&manifest, &spec), &manifest, true)["spec"], spec);
    }

    #[test]
    fn zero_values_and_masked_values_are_no_change_but_zero_replicas_are() {
        let pod = |port: Value, args: Value| json!({"containers": [{"name": "a", "ports": [port], "args": args}]});
        let sent = pod(
            json!({"containerPort": 80, "hostIP": "", "hostPort": 0, "future": false}),
            json!(["--key=a"]),
        );
        let mut masked = json!(["--key=a"]);
        crate::objects::redact::mask(&mut masked);
        let spec = pod(json!({"containerPort": 80}), masked);
        let stored = stored_after(&json!({"spec": spec}), &spec);
        assert_eq!(apply(&stored, &json!({"spec": sent}), true)["spec"], spec);
        assert_eq!(apply(&stored, &json!({"spec": {"replicas": 0}}), true)["spec"]["replicas"], 0);
    }

    #[test]
    fn blanks_spellings_twin_ports_and_others_items_are_no_change() {
        let pod = |policy: Value, size: &str, second_port: Value, env: Value| {
            let ports = json!([{"containerPort": 53, "protocol": "UDP"}, second_port]);
            let container =
                json!({"name": "a", "imagePullPolicy": policy, "ports": ports, "env": env});
            json!({"containers": [container], "volumes": [{"name": "a", "emptyDir": {"sizeLimit": size}}]})
        };
        let tcp = json!({"containerPort": 53, "protocol": "TCP"});
        let spec = pod(json!("IfNotPresent"), "1Gi", tcp, json!([{"name": "X"}, {"name": "A"}]));
        for blank in [Value::Null, json!("")] {
            let manifest = json!({"spec": pod(blank, "1024Mi", json!({"containerPort": 53}), json!([{"name": "A"}]))});
            for stored in [stored_after(&manifest, &spec), json!({"spec": spec})] {
                assert_eq!(apply(&stored, &manifest, true)["spec"], spec);
            }
        }
    }

    #[test]
    fn only_what_was_last_applied_is_removed() {
        let last = json!({"spec": {"a": 1, "containers": [{"name": "old"}]}});
        let stored = stored_after(
            &last,
            &json!({"a": 1, "b": 2, "containers": [{"name": "old"}, {"name": "injected"}]}),
        );
        let merged = apply(&stored, &json!({"spec": {"containers": [{"name": "new"}]}}), true);
        assert_eq!(
            merged["spec"],
            json!({"b": 2, "containers": [{"name": "new"}, {"name": "injected"}]})
        );
    }
}
