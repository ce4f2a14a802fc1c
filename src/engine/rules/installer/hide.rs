//! Hides a config's values for a snapshot, also within its embedded YAML.

use serde_json::Value;

use super::config::Config;
use super::secrets::may_keep;
use crate::engine::policy::InstallerPolicySpec;
use crate::objects::field_path::{FieldPath, Step};
use crate::objects::yaml;

type StandIn<'a> = &'a mut dyn FnMut(&FieldPath, &Value) -> Value;

/// `policies` are all that name the object.
pub fn hide_values(object: &mut Value, policies: &[&InstallerPolicySpec], stand_in: StandIn) {
    let patterns = policies.iter().flat_map(|policy| &policy.embedded_yaml);
    let mut embedded: Vec<_> = patterns.flat_map(|pattern| pattern.expand(object)).collect();
    embedded.retain(|path| path.get(object).is_some_and(Value::is_string));
    for policy in policies {
        *object = Config::new(object, policy).tree;
    }
    hide_within(&FieldPath::default(), object, policies, stand_in);
    for path in embedded {
        if let Some(tree) = path.get_mut(object).filter(|tree| !tree.is_string()) {
            *tree = yaml::to_string(tree).into();
        }
    }
}

fn hide_within(
    path: &FieldPath,
    value: &mut Value,
    policies: &[&InstallerPolicySpec],
    stand_in: StandIn,
) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                hide_within(&path.key(key), field, policies, stand_in);
            }
        }
        Value::Array(items) => {
            for (at, item) in items.iter_mut().enumerate() {
                hide_within(&path.then(Step::Index(at)), item, policies, stand_in);
            }
        }
        scalar if may_keep(policies, path, scalar) => {}
        scalar => *scalar = stand_in(path, scalar),
    }
}
