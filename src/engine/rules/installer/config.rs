//! A config with its embedded YAML opened up, and ways to compare two.

use serde_json::Value;

use crate::engine::policy::InstallerPolicySpec;
use crate::engine::policy::installer::Condition;
use crate::objects::field_path::{FieldPath, Step};
use crate::objects::{same, yaml};

pub(super) struct Config {
    /// As it was sent or stored.
    pub object: Value,
    /// The same, with each embedded string replaced by the YAML that it holds.
    pub tree: Value,
    /// Embedded strings that are not YAML, with the line at fault.
    pub unreadable: Vec<(FieldPath, usize)>,
}

impl Config {
    pub fn new(object: &Value, policy: &InstallerPolicySpec) -> Self {
        let (mut tree, mut unreadable) = (object.clone(), Vec::new());
        for path in policy.embedded_yaml.iter().flat_map(|pattern| pattern.expand(object)) {
            let Some(slot) = path.get_mut(&mut tree) else { continue };
            match slot.as_str().map(yaml::documents) {
                Some(Ok(mut documents)) if documents.len() <= 1 => {
                    *slot = documents.pop().unwrap_or_else(|| serde_json::json!({}))
                }
                Some(Ok(documents)) => *slot = documents.into(),
                // The parser's own message could quote a secret.
                Some(Err(error)) => unreadable.push((path, error.line)),
                None => {}
            }
        }
        for guard in policy.guarded_items().iter().filter(|guard| guard.ignore_case) {
            for item in guard.path.then(Step::Any).expand(&tree) {
                if let Some(Value::Object(fields)) = item.get_mut(&mut tree) {
                    let each = std::mem::take(fields).into_iter();
                    *fields = each.map(|(name, value)| (name.to_lowercase(), value)).collect();
                }
            }
        }
        Self { object: object.clone(), tree, unreadable }
    }

    /// Empties on both sides what cannot be read on one, so that no check draws a conclusion from
    /// it.
    pub fn blank_unreadable(a: &mut Self, b: &mut Self) {
        for (path, _) in a.unreadable.iter().chain(&b.unreadable) {
            for slot in [path.get_mut(&mut a.tree), path.get_mut(&mut b.tree)].into_iter().flatten()
            {
                *slot = Value::Null;
            }
        }
    }

    pub fn get(&self, path: &FieldPath) -> Option<&Value> {
        path.get(&self.tree)
    }

    pub fn holds(&self, condition: &Condition) -> bool {
        same(self.get(&condition.path), Some(&condition.equals))
    }

    /// Whether anything at or beneath `pattern` differs.
    pub fn differs_at(&self, other: &Self, pattern: &FieldPath) -> bool {
        let paths = [self, other].into_iter().flat_map(|config| pattern.expand(&config.tree));
        paths.into_iter().any(|path| !same(self.get(&path), other.get(&path)))
    }

    /// Where the content differs, leaving out metadata and the installer's state.
    pub fn changes(&self, other: &Self, policy: &InstallerPolicySpec) -> Vec<FieldPath> {
        let mut paths = Vec::new();
        collect_changes(&FieldPath::default(), Some(&self.tree), Some(&other.tree), &mut paths);
        paths.retain(|path| {
            !matches!(path.keys().next(), Some("metadata" | "status" | "apiVersion"))
                && !policy.state.as_ref().is_some_and(|state| path.is_within(&state.path))
        });
        paths
    }
}

fn collect_changes(
    path: &FieldPath,
    a: Option<&Value>,
    b: Option<&Value>,
    paths: &mut Vec<FieldPath>,
) {
    if same(a, b) {
        return;
    }
    if ![a, b].iter().all(|side| side.is_none_or(Value::is_object)) {
        return paths.push(path.clone());
    }
    let keys: std::collections::BTreeSet<_> = [a, b]
        .into_iter()
        .flatten()
        .filter_map(Value::as_object)
        .flat_map(|map| map.keys())
        .collect();
    for key in keys {
        collect_changes(&path.key(key), child(a, key), child(b, key), paths);
    }
}

fn child<'a>(parent: Option<&'a Value>, key: &str) -> Option<&'a Value> {
    parent?.get(key).filter(|child| !child.is_null())
}

/// `0` and `false` are values.
pub(super) fn is_blank(value: Option<&Value>) -> bool {
    match value {
        None | Some(Value::Null) => true,
        Some(Value::String(text)) => text.trim().is_empty(),
        Some(Value::Array(items)) => items.is_empty(),
        Some(Value::Object(fields)) => fields.is_empty(),
        Some(Value::Bool(_) | Value::Number(_)) => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn quantities_are_equal_by_value_and_versions_by_spelling() {
        for (a, b, expected) in [
            (json!("1Gi"), json!("1024Mi"), true),
            (json!("4"), json!(4), true),
            (json!("0.5"), json!("500m"), true),
            (json!("1.2"), json!("1.20"), false),
        ] {
            assert_eq!(super::same(Some(&a), Some(&b)), expected, "{a} {b}");
        }
    }
}
