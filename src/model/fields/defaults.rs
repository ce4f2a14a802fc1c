//! What the API server adds to a built-in workload or a Service, and what it leaves out.

use serde_json::{Map, Value, json};

/// Fields whose zero value is not the same as none.
const ZERO_COUNTS: [&str; 14] = [
    "automountServiceAccountToken",
    "completions",
    "defaultMode",
    "enableServiceLinks",
    "hostUsers",
    "optional",
    "parallelism",
    "priority",
    "replicas",
    "setHostnameAsFQDN",
    "shareProcessNamespace",
    "storageClassName",
    "terminationGracePeriodSeconds",
    "tolerationSeconds",
];

/// Whether the field `key` of `holder`, which is called `parent`, gets this value if it is absent.
pub fn is_default(parent: &str, key: &str, value: &Value, holder: &Map<String, Value>) -> bool {
    // Each is filled in from the other, so an account that is only removed stays.
    let is_account = parent == "spec" && matches!(key, "serviceAccount" | "serviceAccountName");
    is_account
        || value.is_null()
        || default_of(parent, key, holder).is_some_and(|default| default == *value)
}

/// The same for any field of a workload or a Service, of which some are chosen for each object.
pub(super) fn may_be_filled_in(
    parent: &str,
    key: &str,
    value: &Value,
    holder: &Map<String, Value>,
) -> bool {
    let is_number = |numbers: &[i64]| value.as_i64().is_some_and(|own| numbers.contains(&own));
    match (parent, key) {
        ("spec", "replicas" | "parallelism" | "completions" | "failedJobsHistoryLimit") => {
            is_number(&[1])
        }
        ("spec", "successfulJobsHistoryLimit") => is_number(&[3]),
        ("spec", "backoffLimit") => is_number(&[6]),
        ("spec", "revisionHistoryLimit") => is_number(&[10]),
        ("spec", "progressDeadlineSeconds") => is_number(&[600]),
        ("spec", "suspend") => value == false,
        ("spec", "allocateLoadBalancerNodePorts") => value == true,
        ("spec", "concurrencyPolicy") => value == "Allow",
        ("spec", "type") => value == "ClusterIP",
        ("spec", "sessionAffinity") => value == "None",
        ("spec", "ipFamilyPolicy") => value == "SingleStack",
        ("spec", "internalTrafficPolicy" | "externalTrafficPolicy") => value == "Cluster",
        ("spec", "serviceAccountName") => false,
        ("strategy" | "updateStrategy", "type") => value == "RollingUpdate",
        ("rollingUpdate", _) => value == "25%" || is_number(&[0, 1]),
        ("persistentVolumeClaimRetentionPolicy", _) => value == "Retain",
        ("clientIP", "timeoutSeconds") => is_number(&[10_800]),
        ("ports", "targetPort") => holder.get("port") == Some(value),
        _ => is_default(parent, key, value, holder),
    }
}

fn default_of(parent: &str, key: &str, holder: &Map<String, Value>) -> Option<Value> {
    let parent = match parent {
        "initContainers" => "containers",
        "livenessProbe" | "readinessProbe" | "startupProbe" => "probe",
        other => other,
    };
    Some(match (parent, key) {
        ("spec", "dnsPolicy") => json!("ClusterFirst"),
        ("spec", "restartPolicy") => json!("Always"),
        ("spec", "schedulerName") => json!("default-scheduler"),
        ("spec", "terminationGracePeriodSeconds") => json!(30),
        ("spec", "securityContext") | ("containers", "resources") | ("template", "metadata") => {
            json!({})
        }
        ("containers", "imagePullPolicy") => pull_policy(holder.get("image")).into(),
        ("containers", "terminationMessagePath") => json!("/dev/termination-log"),
        ("containers", "terminationMessagePolicy") => json!("File"),
        ("ports", "protocol") => json!("TCP"),
        ("probe", "timeoutSeconds" | "successThreshold") => json!(1),
        ("probe", "periodSeconds") => json!(10),
        ("probe", "failureThreshold") => json!(3),
        ("httpGet", "scheme") => json!("HTTP"),
        ("httpGet", "path") => json!("/"),
        ("grpc", "service") | ("hostPath", "type") => json!(""),
        ("fieldRef", "apiVersion") => json!("v1"),
        ("resourceFieldRef", "divisor") => json!("0"),
        ("volumes", "emptyDir") if holder.len() == 1 => json!({}),
        (_, "defaultMode") => json!(0o644),
        ("serviceAccountToken", "expirationSeconds") => json!(3600),
        ("image", "pullPolicy") => pull_policy(holder.get("reference")).into(),
        ("spec", "volumeMode") => json!("Filesystem"),
        _ => return None,
    })
}

fn pull_policy(image: Option<&Value>) -> &'static str {
    let image = image.and_then(Value::as_str).unwrap_or_default();
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    let is_latest = match name.rsplit('/').next().unwrap_or_default().split_once(':') {
        Some((_, tag)) => tag == "latest",
        None => digest.is_empty() && !name.is_empty(),
    };
    if is_latest { "Always" } else { "IfNotPresent" }
}

/// Whether it is a zero value that the API server leaves out.
pub fn is_omitted(parent: &str, key: &str, value: &Value) -> bool {
    let zero_counts = is_free_map(parent)
        || matches!(parent, "rollingUpdate" | "securityContext")
        || ZERO_COUNTS.contains(&key);
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => is_free_map(key) && fields.values().all(Value::is_null),
        Value::Bool(set) => !set && !zero_counts,
        Value::Number(number) => number.as_i64() == Some(0) && !zero_counts,
        Value::String(text) => text.is_empty() && !zero_counts,
    }
}

/// A mapping whose keys are the user's, and in which every value counts.
pub(super) fn is_free_map(name: &str) -> bool {
    matches!(
        name,
        "annotations" | "labels" | "matchLabels" | "nodeSelector" | "requests" | "limits"
    )
}
