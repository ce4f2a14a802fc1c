//! Edits whose shape gives them away: a fragment in place of the whole, a clobbered list, a protected value gone.

use serde_json::Value;

use super::config::{is_blank, same};
use super::{Edit, Problem};
use crate::objects::field_path::FieldPath;
use crate::policy::installer::KeyedList;

pub(super) fn problems(edit: &Edit) -> Vec<Problem<'static>> {
    let (policy, old) = (edit.policy, &edit.old.tree);
    let fragments = policy
        .sections
        .iter()
        .flat_map(|pattern| pattern.expand(old))
        .filter_map(|parent| fragment(edit, parent));
    let lists = policy.keyed_lists.iter().flat_map(|list| {
        list.path.expand(old).into_iter().filter_map(|at| clobbered(edit, list, at))
    });
    let protected = policy.protected.iter().flat_map(|pattern| pattern.expand(old));
    let blanked =
        protected.filter(|path| !is_blank(edit.old.get(path)) && is_blank(edit.new.get(path)));
    fragments.chain(lists).chain(blanked.map(Problem::Protected)).collect()
}

/// Dropping one section among many that stay, while changing another, is an ordinary edit.
fn fragment(edit: &Edit, parent: FieldPath) -> Option<Problem<'static>> {
    let (old, new) = (edit.old.get(&parent)?.as_object()?, edit.new.get(&parent)?.as_object()?);
    let sections = new.iter().filter(|(key, value)| {
        !matches!(key.as_str(), "apiVersion" | "kind") && !is_blank(Some(value))
    });
    let (kept, touched): (Vec<_>, Vec<_>) =
        sections.partition(|(key, value)| same(old.get(*key), Some(value)));
    let dropped = old
        .iter()
        .filter(|(key, value)| !is_blank(Some(value)) && new.get(*key).is_none_or(Value::is_null));
    let dropped: Vec<_> = dropped.map(|(key, _)| key.clone()).collect();

    let changed = touched.iter().filter(|(key, _)| old.contains_key(*key)).count();
    let is_fragment = match touched.len() {
        0 => false,
        1 if changed == 0 && kept.len() == 1 => !dropped.is_empty(),
        1 => dropped.len() > kept.len().min(1),
        _ => dropped.len() > kept.len() + changed,
    };
    is_fragment.then(|| Problem::Fragment {
        parent,
        touched: touched.into_iter().map(|(key, _)| key.clone()).collect(),
        dropped,
    })
}

fn clobbered(edit: &Edit, list: &KeyedList, path: FieldPath) -> Option<Problem<'static>> {
    let identity = |item: &Value| list.key.as_ref().map_or(item, |key| &item[key]).clone();
    let lost: Vec<_> = edit.old.get(&path)?.as_array()?.iter().map(identity).collect();
    let [only] = edit.new.get(&path)?.as_array()?.as_slice() else { return None };
    let is_new = !lost.iter().any(|old| same(Some(old), Some(&identity(only))));
    (lost.len() > 1 && is_new).then_some(Problem::ClobberedList { list: path, lost })
}
