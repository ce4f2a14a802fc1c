//! Which values are never printed: those that the policy lists, and those whose name gives them
//! away.

use serde_json::Value;

use super::config::Config;
use crate::objects::field_path::{FieldPath, children};
use crate::objects::meta::{LAST_APPLIED, last_applied};
use crate::policy::InstallerPolicySpec;
use crate::{redact, yaml};

const TELLTALES: [&str; 11] = [
    "password",
    "passwd",
    "secret",
    "token",
    "credential",
    "apikey",
    "accesskey",
    "privatekey",
    "licensekey",
    "authorization",
    "headers",
];

fn is_telltale(name: &str) -> bool {
    let letters = name.to_ascii_lowercase().replace(['_', '-'], "");
    name == LAST_APPLIED || TELLTALES.iter().any(|telltale| letters.contains(telltale))
}

fn is_secret_path(policy: &InstallerPolicySpec, path: &FieldPath) -> bool {
    path.keys().any(is_telltale)
        || policy.sensitive.iter().any(|sensitive| path.is_within(sensitive))
}

/// Whether the value at `path` is a secret or could hold one.
pub(super) fn is_secret(
    policy: &InstallerPolicySpec,
    path: &FieldPath,
    value: Option<&Value>,
) -> bool {
    is_secret_path(policy, path)
        || policy.sensitive.iter().chain(&policy.embedded_yaml).any(|inner| inner.is_within(path))
        || value.is_some_and(gives_itself_away)
}

/// The same for what identifies an item of a list. The list may itself be embedded YAML.
pub(super) fn is_secret_item(policy: &InstallerPolicySpec, list: &FieldPath, key: &Value) -> bool {
    is_secret_path(policy, list)
        || policy.sensitive.iter().any(|inner| inner.is_within(list))
        || gives_itself_away(key)
}

/// A telltale key, a `name`/`value` pair with a telltale name, or text with credentials in it.
fn gives_itself_away(value: &Value) -> bool {
    match value {
        Value::Object(fields) => {
            fields.get("name").and_then(Value::as_str).is_some_and(is_telltale)
                || fields.iter().any(|(key, child)| is_telltale(key) || gives_itself_away(child))
        }
        Value::Array(items) => items.iter().any(gives_itself_away),
        Value::String(text) => holds_credentials(text),
        _ => false,
    }
}

/// `user:password@host`, `--token=…`, `?access_token=…`, a bearer token or a PEM key.
fn holds_credentials(text: &str) -> bool {
    let assigned = text.rsplit_once(['=', ':']).is_some_and(|(names, _)| is_telltale(names));
    let has_user = text
        .split_once('@')
        .is_some_and(|(user, host)| user.contains(':') && !host.starts_with("sha256:"));
    assigned || has_user || text.contains("Bearer ") || text.contains("PRIVATE KEY")
}

/// Masks the secrets in a config, in its embedded YAML and in its last-applied manifest, for a
/// snapshot.
pub fn mask_secrets(object: &mut Value, policy: &InstallerPolicySpec) {
    let applied = last_applied(object).map(|mut applied| {
        mask_secrets(&mut applied, policy);
        applied.to_string()
    });
    let Config { mut tree, unreadable, .. } = Config::new(object, policy);
    mask_within(&FieldPath::default(), &mut tree, policy);
    for path in policy.embedded_yaml.iter().flat_map(|pattern| pattern.expand(object)) {
        match path.get_mut(&mut tree) {
            Some(slot)
                if unreadable.iter().any(|(broken, _)| *broken == path)
                    || !(slot.is_object() || slot.is_array()) =>
            {
                redact::mask(slot)
            }
            Some(slot) => *slot = yaml::to_string(slot).into(),
            None => {}
        }
    }
    *object = tree;
    if let Some(applied) = applied {
        object["metadata"]["annotations"][LAST_APPLIED] = applied.into();
    }
}

fn mask_within(path: &FieldPath, value: &mut Value, policy: &InstallerPolicySpec) {
    let is_env = path.keys().last() == Some("value");
    if is_secret_path(policy, path) || is_env || (value.is_string() && gives_itself_away(value)) {
        return redact::mask(value);
    }
    for step in children(value).map(|(step, _)| step).collect::<Vec<_>>() {
        if let Some(child) = FieldPath::default().then(step.clone()).get_mut(value) {
            mask_within(&path.then(step), child, policy);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn credentials_inside_text_are_recognised() {
        let pem = "-----BEGIN PRIVATE KEY-----";
        for text in
            ["https://h/send?access_token=a", "--password=a", "root:a@tcp(db)/x", "Bearer a", pem]
        {
            assert!(super::holds_credentials(text), "{text}");
        }
        for text in ["https://h:8080/path", "app:1@sha256:ab", "ops@example.com", "--retention=1d"]
        {
            assert!(!super::holds_credentials(text), "{text}");
        }
    }
}
