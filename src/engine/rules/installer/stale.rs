//! A stale apply: a manifest that still holds an old value undoes a live edit made since.

use serde_json::Value;

use super::config::Config;
use super::edit::Edit;
use super::problem::Problem;
use crate::objects::field_path::FieldPath;
use crate::objects::meta::{CLIENT_SIDE_APPLY, last_applied, managers_of};
use crate::objects::same;

pub(super) fn undone(edit: &Edit) -> Option<Problem<'static>> {
    let earlier = applied_manifest(&edit.old, edit)?;
    let manifest = applied_manifest(&edit.new, edit)?;
    let mut paths = edit.old.changes(&edit.new, edit.policy);
    paths.retain(|path| {
        let author_left_it_alone = same(earlier.get(path), manifest.get(path));
        author_left_it_alone
            && overwrites(&manifest, path, edit)
            && !only_removes_defaults(&manifest, path, edit)
    });
    (!paths.is_empty()).then_some(Problem::StaleApply(paths))
}

/// `None` if there is none, or if it cannot be read whole.
fn applied_manifest(config: &Config, edit: &Edit) -> Option<Config> {
    let manifest = Config::new(&last_applied(&config.object)?, edit.policy);
    manifest.unreadable.is_empty().then_some(manifest)
}

/// An apply replaces an embedded string whole, so there it also drops what the manifest lacks.
fn overwrites(manifest: &Config, path: &FieldPath, edit: &Edit) -> bool {
    let mut embedded = edit.policy.embedded_yaml.iter();
    manifest.get(path).is_some()
        || embedded.any(|string| path.is_within(string) && manifest.get(string).is_some())
}

/// An operator fills defaults into the items of a list, and will again once the apply has replaced
/// it.
fn only_removes_defaults(manifest: &Config, path: &FieldPath, edit: &Edit) -> bool {
    let managers = managers_of(&edit.old.object, &path.keys().collect::<Vec<_>>());
    let is_by_hand = managers
        .iter()
        .any(|manager| manager.starts_with("kubectl") && *manager != CLIENT_SIDE_APPLY);
    match (edit.old.get(path), manifest.get(path)) {
        (Some(live), Some(applied)) => !is_by_hand && only_adds_fields(live, applied),
        _ => false,
    }
}

fn only_adds_fields(live: &Value, applied: &Value) -> bool {
    match (live, applied) {
        (Value::Array(live), Value::Array(applied)) => {
            live.len() == applied.len()
                && live.iter().zip(applied).all(|(live, applied)| only_adds_fields(live, applied))
        }
        (Value::Object(_), Value::Object(applied)) => {
            applied.iter().all(|(key, value)| only_adds_fields(&live[key], value))
        }
        _ => same(Some(live), Some(applied)),
    }
}
