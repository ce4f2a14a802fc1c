//! What `kubectl apply` makes of a manifest and the stored object, for `check` and `explain`.
//!
//! It is a three-way merge: the manifest's fields are set, those that the last applied manifest had
//! and this one lacks are removed, and the rest stay. The API server then fills in defaults and
//! drops zero values. Only enough of that is imitated here to tell that a manifest changes nothing,
//! because a change that is wrongly predicted reads as a rollout.

use serde_json::{Map, Value};

use crate::objects::meta::{last_applied, set_last_applied};
use crate::objects::quantity::Quantity;
use crate::redact::{mask, stands_for};

/// The object that the API server would be asked to store.
pub fn apply(stored: &Value, manifest: &Value, merge: Merge) -> Value {
    let last = last_applied(stored).unwrap_or_default();
    let mut merged = merge.value("", stored, &last, manifest);
    set_last_applied(&mut merged, manifest);
    merged
}

/// Each method merges the field `name` from its `stored`, `last` applied and `new` values.
#[derive(Clone, Copy, PartialEq)]
pub enum Merge {
    /// Built-in workloads have some lists merged by key.
    Strategic,
    /// An operator's resource has its lists replaced, and then gets defaults from its CRD or its
    /// operator's webhook.
    Defaulted,
    Plain,
}

impl Merge {
    fn is_strategic(self) -> bool {
        self == Self::Strategic
    }

    fn value(self, name: &str, stored: &Value, last: &Value, new: &Value) -> Value {
        match (stored, new) {
            (Value::Object(stored), Value::Object(new)) => {
                self.mapping(name, stored, last, new).into()
            }
            (Value::Array(stored), Value::Array(new)) if let Some(key) = self.merge_key(name) => {
                let last = last.as_array().map_or(&[][..], Vec::as_slice);
                self.keyed_list(key, stored, last, new).into()
            }
            (Value::Array(_), _) if self.is_list_unchanged(stored, last, new) => stored.clone(),
            _ if stands_for(stored, new) => stored.clone(),
            _ => new.clone(),
        }
    }

    /// A list without a merge key is replaced whole, and then gets the same defaults as before.
    fn is_list_unchanged(self, stored: &Value, last: &Value, new: &Value) -> bool {
        let was_never_applied = last.is_null();
        let manifest_unchanged = match self {
            Self::Defaulted => Self::Plain.is_stored_as(new, last),
            _ => last == new || (is_masked(last) && self.is_stored_as(new, last)),
        };
        let only_defaults_added = self.is_stored_as(new, stored);
        (was_never_applied || manifest_unchanged) && only_defaults_added
    }

    fn mapping(
        self,
        name: &str,
        stored: &Map<String, Value>,
        last: &Value,
        new: &Map<String, Value>,
    ) -> Map<String, Value> {
        let mut merged = stored.clone();
        merged.retain(|key, _| new.contains_key(key) || last.get(key).is_none());
        for (key, value) in new {
            let old = stored.get(key);
            if self.is_strategic() && is_left_to_default(name, key, old, last, value) {
                continue;
            }
            if value.is_null() {
                merged.shift_remove(key);
                continue;
            }
            let is_no_change = match old {
                None => self.is_strategic() && is_omitted(name, key, value),
                Some(old) => is_quantity(name, key) && Quantity::are_equal(old, value),
            };
            if !is_no_change {
                let old = old.unwrap_or(&Value::Null);
                merged.insert(key.clone(), self.value(key, old, &last[key], value));
            }
        }
        let is_recreate = new.get("type").is_some_and(|kind| kind == "Recreate");
        if self.is_strategic() && name == "strategy" && is_recreate {
            merged.shift_remove("rollingUpdate");
        }
        merged
    }

    fn keyed_list(self, key: &str, stored: &[Value], last: &[Value], new: &[Value]) -> Vec<Value> {
        let mut merged = Vec::new();
        for item in new {
            let applied = find_item(last, key, item).unwrap_or(&Value::Null);
            merged.push(match find_item(stored, key, item) {
                Some(old) => self.value("", old, applied, item),
                None => item.clone(),
            });
        }
        // An item that someone else added stays ahead of the item that followed it.
        let mut follower = merged.len();
        for item in stored.iter().rev() {
            if let Some(position) = new.iter().position(|sent| sent[key] == item[key]) {
                follower = follower.min(position);
            } else if find_item(last, key, item).is_none() {
                merged.insert(follower, item.clone());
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
        self.is_strategic().then_some(key)
    }

    /// Whether `stored` is `new` with nothing but the server's defaults added.
    fn is_stored_as(self, new: &Value, stored: &Value) -> bool {
        match (new, stored) {
            (Value::Array(new), Value::Array(stored)) => {
                new.len() == stored.len()
                    && new.iter().zip(stored).all(|(new, stored)| self.is_stored_as(new, stored))
            }
            (Value::Object(new), Value::Object(stored)) => {
                if self == Self::Plain && new.len() != stored.len() {
                    return false;
                }
                new.iter().all(|(key, value)| match stored.get(key) {
                    Some(old) => self.is_stored_as(value, old),
                    None => self != Self::Plain && is_omitted("", key, value),
                })
            }
            _ => new == stored || stands_for(stored, new),
        }
    }
}

/// The item of `list` with the same merge key as `item`. Two ports can share a number, and two
/// spread constraints a topology key, so the closer of such twins is preferred.
fn find_item<'a>(list: &'a [Value], key: &str, item: &Value) -> Option<&'a Value> {
    let mut same_key = list.iter().filter(|other| other[key] == item[key]);
    let closest = same_key.clone().find(|other| {
        protocol(other) == protocol(item) && other["whenUnsatisfiable"] == item["whenUnsatisfiable"]
    });
    closest.or_else(|| same_key.next())
}

fn protocol(port: &Value) -> &str {
    port["protocol"].as_str().unwrap_or("TCP")
}

/// Whether the manifest leaves a field blank, and always has. The server then fills in the default
/// that is stored already.
fn is_left_to_default(
    parent: &str,
    key: &str,
    stored: Option<&Value>,
    last: &Value,
    new: &Value,
) -> bool {
    let was_blank = match last.get(key) {
        Some(applied) => is_blank(parent, applied),
        // With no manifest to go by, a stored scalar is taken for a default.
        None => last.is_null() && stored.is_some_and(|old| !old.is_object() && !old.is_array()),
    };
    was_blank && is_blank(parent, new)
}

fn is_blank(parent: &str, value: &Value) -> bool {
    value.is_null() || (value == "" && !is_free_map(parent))
}

/// Whether a list from a snapshot has stand-ins for its values, so that it cannot equal the
/// manifest's.
fn is_masked(list: &Value) -> bool {
    let mut masked = list.clone();
    mask(&mut masked);
    masked == *list
}

/// A mapping whose keys are the user's, and in which every value counts.
fn is_free_map(name: &str) -> bool {
    matches!(
        name,
        "annotations" | "labels" | "matchLabels" | "nodeSelector" | "requests" | "limits"
    )
}

fn is_quantity(parent: &str, key: &str) -> bool {
    matches!(parent, "requests" | "limits") || matches!(key, "sizeLimit" | "divisor")
}

/// Whether a value that the stored object lacks is a zero value that the API server leaves out of
/// built-in kinds.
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
    use crate::objects::meta::LAST_APPLIED;

    fn stored_after(last: &Value, spec: &Value) -> Value {
        json!({"metadata": {"annotations": {LAST_APPLIED: last.to_string()}}, "spec": spec})
    }

    #[test]
    fn the_same_manifest_changes_nothing_that_the_server_defaulted() {
        let container = json!({"name": "a", "resources": {"requests": {"cpu": 0.5}}, "env": []});
        let manifest = json!({"spec": {"hostNetwork": false, "containers": [container]}});
        let spec = json!({"replicas": 7, "containers": [{"name": "a", "tty": true, "resources": {"requests": {"cpu": "500m"}}}]});
        assert_eq!(
            apply(&stored_after(&manifest, &spec), &manifest, Merge::Strategic)["spec"],
            spec
        );
    }

    #[test]
    fn zero_values_and_masked_values_are_no_change_but_zero_replicas_are() {
        let pod = |port: Value, args: Value| json!({"containers": [{"name": "a", "ports": [port], "args": args}]});
        let sent = pod(
            json!({"containerPort": 80, "hostIP": "", "hostPort": 0, "future": false}),
            json!(["--key=a"]),
        );
        let mut masked = json!(["--key=a"]);
        crate::redact::mask(&mut masked);
        let spec = pod(json!({"containerPort": 80}), masked);
        let stored = stored_after(&json!({"spec": spec}), &spec);
        assert_eq!(apply(&stored, &json!({"spec": sent}), Merge::Strategic)["spec"], spec);
        assert_eq!(
            apply(&stored, &json!({"spec": {"replicas": 0}}), Merge::Strategic)["spec"]["replicas"],
            0
        );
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
                assert_eq!(apply(&stored, &manifest, Merge::Strategic)["spec"], spec);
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
        let merged =
            apply(&stored, &json!({"spec": {"containers": [{"name": "new"}]}}), Merge::Strategic);
        assert_eq!(
            merged["spec"],
            json!({"b": 2, "containers": [{"name": "new"}, {"name": "injected"}]})
        );
    }
}
