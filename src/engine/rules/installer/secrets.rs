//! The values in an installer's config, or in what it renders, that may be shown: booleans, numbers,
//! quantities, the names of a list's items, and text that the policy itself has.

use serde_json::Value;

use crate::engine::policy::InstallerPolicySpec;
use crate::objects::field_path::{FieldPath, Step, children};
use crate::objects::quantity::Quantity;
use crate::objects::text::any_fits;

/// A password can be a number. These only ever hide more.
const SECRET_WORDS: [&str; 6] = ["pass", "secret", "token", "credential", "auth", "license"];
const SECRET_ENDINGS: [&str; 5] = ["key", "pin", "pw", "pwd", "value"];

/// Whether a key on the way to a value has one of the words, or its own key one of the endings.
pub(super) fn names_a_secret(path: &FieldPath) -> bool {
    let keys: Vec<_> = path.keys().map(str::to_ascii_lowercase).collect();
    keys.iter().any(|key| SECRET_WORDS.iter().any(|word| key.contains(word)))
        || keys.last().is_some_and(|key| SECRET_ENDINGS.iter().any(|ending| key.ends_with(ending)))
}

/// Whether nothing at this path is shown to anybody.
pub fn is_sensitive(policy: &InstallerPolicySpec, path: &FieldPath) -> bool {
    names_a_secret(path) || policy.sensitive.iter().any(|sensitive| path.is_within(sensitive))
}

/// Whether the whole of a value may go into a log, an Event or a report.
pub fn may_record(policy: &InstallerPolicySpec, path: &FieldPath, value: &Value) -> bool {
    every_scalar(path, value, &|path, scalar| {
        !is_sensitive(policy, path) && is_plain(policy, path, scalar)
    })
}

/// Whether it may be shown to whoever has just sent it. Embedded YAML may hold anything.
pub fn may_echo(policy: &InstallerPolicySpec, path: &FieldPath, value: &Value) -> bool {
    every_scalar(path, value, &|path, _| {
        !is_sensitive(policy, path) && !policy.embedded_yaml.iter().any(|yaml| yaml.is_within(path))
    })
}

/// Whether a snapshot may keep a scalar. A rule must see what it compares with its policy.
pub fn may_keep(policies: &[&InstallerPolicySpec], path: &FieldPath, scalar: &Value) -> bool {
    let is_sensitive = policies.iter().any(|policy| is_sensitive(policy, path));
    matches!(scalar, Value::Null | Value::Bool(_))
        || scalar.as_str().is_some_and(|text| text.trim().is_empty())
        || policies.iter().any(|policy| {
            is_compared_with(policy, path, scalar)
                || (!is_sensitive && is_plain(policy, path, scalar))
        })
}

fn every_scalar(
    path: &FieldPath,
    value: &Value,
    test: &dyn Fn(&FieldPath, &Value) -> bool,
) -> bool {
    if value.is_object() || value.is_array() {
        return children(value).all(|(step, child)| every_scalar(&path.then(step), child, test));
    }
    test(path, value)
}

fn is_plain(policy: &InstallerPolicySpec, path: &FieldPath, scalar: &Value) -> bool {
    let Value::String(text) = scalar else { return true };
    text.is_empty()
        || is_quantity(text)
        || (is_name(text) && identifies_an_item(policy, path))
        || is_compared_with(policy, path, scalar)
        || policy
            .targets()
            .flat_map(|(_, target)| &target.fields)
            .any(|field| field.has_default(scalar))
}

/// A long run of digits is more likely a PIN.
pub(super) fn is_quantity(text: &str) -> bool {
    let has_unit = text.ends_with(char::is_alphabetic);
    text.len() <= if has_unit { 8 } else { 3 } && text.parse::<Quantity>().is_ok()
}

/// As a name, an address range or a role's ARN is spelled, and no URL.
pub(super) fn is_name(text: &str) -> bool {
    !text.contains("//") && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/".contains(c))
}

fn identifies_an_item(policy: &InstallerPolicySpec, path: &FieldPath) -> bool {
    let keyed = policy.keyed_lists.iter().filter_map(|list| Some((&list.path, list.key.as_ref()?)));
    let guarded = policy.guarded_items().iter().map(|items| (&items.path, &items.key));
    keyed.chain(guarded).any(|(list, key)| {
        let identity = list.then(Step::Any).key(key);
        !key.ends_with("url") && path.is_within(&identity) && identity.is_within(path)
    })
}

fn is_compared_with(policy: &InstallerPolicySpec, path: &FieldPath, scalar: &Value) -> bool {
    let mut conditions = policy.components.iter().flat_map(|component| {
        component.gate.iter().chain(&component.runs_if).chain(&component.skipped_if)
    });
    let is_mark = |text| policy.guarded_items().iter().any(|items| any_fits(&items.values, text));
    conditions.any(|condition| condition.equals == *scalar && path.is_within(&condition.path))
        || scalar.as_str().is_some_and(is_mark)
}
