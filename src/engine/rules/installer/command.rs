//! The `kubectl patch` that makes an edit's intended change and nothing else.

use serde_json::{Map, Value};

use super::edit::{Edit, OVERRIDE};
use super::wording::Reader;
use super::{reset, state};
use crate::model::cluster::Cluster;
use crate::objects::field_path::FieldPath;
use crate::objects::meta::{LAST_APPLIED, ObjectRef};
use crate::objects::text::{printable, shell_word};

pub(super) struct Command {
    /// `None` if the edit changes nothing that can be printed.
    pub line: Option<String>,
    /// Changes that are left out because the reader may not see them.
    pub withheld: Vec<FieldPath>,
}

/// The config as the edit was meant to leave it.
pub(super) fn intended(edit: &Edit, cluster: &Cluster) -> Value {
    let mut intended = state::restored(edit, &[]);
    // Some components run on any change. What they would reset is pinned, or the patch would be
    // denied in turn.
    for reset in
        reset::of_edit(&Edit::new(edit.policy, &edit.old.object, &intended), cluster).resets
    {
        if reset.is_tuned
            && let Some(pin) = reset.pin
            && let Some((live, _)) = reset.values
            && !edit.policy.embedded_yaml.iter().any(|embedded| pin.is_within(embedded))
        {
            pin.set(&mut intended, live);
        }
    }
    intended
}

impl Command {
    pub fn new(edit: &Edit, subject: &ObjectRef, intended: &Value, reader: Reader) -> Self {
        let mut withheld = Vec::new();
        let mut is_shown = |path: &FieldPath, value: &Value| {
            let is_shown = reader.may_see_sent(edit.policy, path, value);
            withheld.extend((!is_shown).then(|| path.clone()));
            is_shown
        };
        let (old, new) = (content(&edit.old.object), content(intended));
        let patch = merge_patch(&FieldPath::default(), &old, &new, &mut is_shown);
        Self { line: patch.map(|patch| line(subject, &patch)), withheld }
    }
}

/// What a person edits: everything but the server's and kubectl's bookkeeping.
fn content(object: &Value) -> Value {
    let mut content = object.clone();
    let mut metadata = Map::new();
    for field in ["labels", "annotations"] {
        let mut entries = object["metadata"][field].as_object().cloned().unwrap_or_default();
        entries.retain(|key, _| key != LAST_APPLIED && key != OVERRIDE);
        metadata.insert(field.into(), entries.into());
    }
    FieldPath::of_keys(["metadata"]).set(&mut content, metadata.into());
    content
}

/// A JSON merge patch from `old` to `new`, if they differ.
fn merge_patch(
    path: &FieldPath,
    old: &Value,
    new: &Value,
    is_shown: &mut dyn FnMut(&FieldPath, &Value) -> bool,
) -> Option<Value> {
    if old == new {
        return None;
    }
    // A mapping is patched key by key, unless it is empty and replaces something else.
    let Some(fields) = new.as_object().filter(|fields| old.is_object() || !fields.is_empty())
    else {
        return (new.is_null() || is_shown(path, new)).then(|| new.clone());
    };
    let removed =
        old.as_object().into_iter().flat_map(Map::keys).filter(|key| !fields.contains_key(*key));
    let mut changes = Map::new();
    for key in fields.keys().chain(removed) {
        if let Some(change) = merge_patch(&path.key(key), &old[key], &new[key], is_shown) {
            changes.insert(key.clone(), change);
        }
    }
    if changes.is_empty() { None } else { Some(changes.into()) }
}

fn line(subject: &ObjectRef, patch: &Value) -> String {
    let kind = [&subject.kind.to_lowercase(), subject.group()].join(".");
    let namespace = if subject.namespace.is_empty() {
        String::new()
    } else {
        format!(" -n {}", shell_word(&subject.namespace))
    };
    let (kind, name) = (shell_word(kind.trim_end_matches('.')), shell_word(&subject.name));
    format!(
        "kubectl patch {kind} {name}{namespace} --type merge -p {}",
        shell_word(&printable(&patch.to_string()))
    )
}
