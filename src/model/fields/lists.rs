//! The keys by which the lists of built-in kinds are merged.

use super::field::Field;

/// A client merges by the first, and the API server by all.
pub fn keys_in_a_pod(list: &str) -> &'static [&'static str] {
    match list {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets"
        | "schedulingGates" => &["name"],
        "ports" => &["containerPort", "protocol"],
        "volumeMounts" => &["mountPath"],
        "topologySpreadConstraints" => &["topologyKey", "whenUnsatisfiable"],
        _ => &[],
    }
}

/// For a list of which no `managedFields` tell.
pub(super) fn keys_of_list(list: &Field) -> Vec<String> {
    let keys = match list.keys().collect::<Vec<_>>()[..] {
        ["spec", "ports"] => &["port", "protocol"],
        ["spec", "template" | "jobTemplate", .., name] => keys_in_a_pod(name),
        _ => &[],
    };
    keys.iter().map(ToString::to_string).collect()
}
