//! Edits whose shape gives them away: a fragment in place of the whole, a clobbered list, a
//! protected value gone.

use serde_json::Value;

use super::config::is_blank;
use super::edit::Edit;
use super::moves::Arrivals;
use super::problem::Problem;
use crate::engine::policy::installer::KeyedList;
use crate::objects::field_path::FieldPath;
use crate::objects::same;

pub(super) fn problems(edit: &Edit) -> Vec<Problem<'static>> {
    let old = &edit.old.tree;
    let mut problems = Vec::new();
    for parent in edit.policy.sections.iter().flat_map(|pattern| pattern.expand(old)) {
        problems.extend(fragment(edit, parent));
    }
    for list in &edit.policy.keyed_lists {
        problems.extend(
            list.path.expand(old).into_iter().filter_map(|path| clobbered(edit, list, path)),
        );
    }
    for path in edit.policy.protected.iter().flat_map(|pattern| pattern.expand(old)) {
        if !is_blank(edit.old.get(&path)) && is_blank(edit.new.get(&path)) {
            problems.push(Problem::Protected(path));
        }
    }
    problems
}

/// What an edit does to the sections of one mapping.
#[derive(Debug, Default)]
struct Sections {
    /// Those that are as they were, in their place or in another.
    kept: usize,
    changed: usize,
    added: usize,
    dropped: usize,
}

impl Sections {
    /// Whether the edit looks like a snippet that was pasted over the whole. The tests below have
    /// an example of each case.
    fn is_fragment(&self) -> bool {
        let Self { kept, changed, added, dropped } = *self;
        match changed + added {
            // It only removes, which is deliberate.
            0 => false,
            // Nothing is left but the one section that was set.
            1 if kept == 0 => dropped > 0,
            // A new section beside a single old one, as a documentation's snippet often has.
            1 if added == 1 && kept == 1 => dropped > 0,
            // Among sections that stay, dropping one while setting another is an ordinary edit.
            1 => dropped > 1,
            // Most of the old sections are gone.
            _ => dropped > kept + changed,
        }
    }
}

fn fragment(edit: &Edit, parent: FieldPath) -> Option<Problem<'static>> {
    let old = edit.old.get(&parent)?.as_object()?;
    let new = edit.new.get(&parent)?.as_object()?;
    let mut sections = Sections::default();
    let mut touched = Vec::new();
    for (key, value) in new {
        if matches!(key.as_str(), "apiVersion" | "kind") || is_blank(Some(value)) {
            continue;
        }
        match old.get(key) {
            Some(before) if same(Some(before), Some(value)) => {
                sections.kept += 1;
                continue;
            }
            Some(_) => sections.changed += 1,
            None => sections.added += 1,
        }
        touched.push(key.clone());
    }
    let retired = retired_paths(edit);
    let mut dropped: Vec<_> = old
        .iter()
        .filter(|(key, value)| !is_blank(Some(value)) && new.get(*key).is_none_or(Value::is_null))
        .filter(|(key, _)| !retired.contains(&parent.key(key)))
        .map(|(key, _)| key.clone())
        .collect();
    if dropped.is_empty() {
        return None;
    }
    let mut arrivals = Arrivals::of(edit, &parent);
    sections.kept +=
        dropped.extract_if(.., |key| arrivals.account_for(edit, &parent.key(key))).count();
    sections.dropped = dropped.len();
    sections.is_fragment().then_some(Problem::Fragment { parent, touched, dropped })
}

fn retired_paths(edit: &Edit) -> Vec<FieldPath> {
    edit.policy.retired_sections().iter().flat_map(|path| path.expand(&edit.old.tree)).collect()
}

/// Several items are replaced by one that was not among them, as a merge patch meant to append
/// does.
fn clobbered(edit: &Edit, list: &KeyedList, path: FieldPath) -> Option<Problem<'static>> {
    let [only] = edit.new.get(&path)?.as_array()?.as_slice() else { return None };
    let old_items = edit.old.get(&path)?.as_array()?;
    let lost: Vec<_> = old_items.iter().map(|item| identity(list, item).clone()).collect();
    let is_new = !lost.iter().any(|old| same(Some(old), Some(identity(list, only))));
    (lost.len() > 1 && is_new).then(|| Problem::ClobberedList {
        list: path,
        key: list.key.clone(),
        lost,
    })
}

fn identity<'a>(list: &KeyedList, item: &'a Value) -> &'a Value {
    list.key.as_ref().map_or(item, |key| &item[key])
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::Sections;
    use crate::scene::Scene;
    use crate::scene::objects::{With, object};

    fn monitoring(settings: &Value) -> Value {
        object("v1", "ConfigMap", "cluster-monitoring-config").with(json!({
            "metadata": {"namespace": "openshift-monitoring"},
            "data": {"config.yaml": settings.to_string()},
        }))
    }

    #[test]
    fn a_section_whose_values_turn_up_elsewhere_is_not_lost() {
        let web = json!({"hosts": ["a.example", "b.example"], "port": 80});
        let edited = web.clone().with(json!({"port": 81}));
        let switch = json!({"enabled": true});
        for (behaviour, old, new, is_allowed) in [
            ("a rename", json!({"web": web}), json!({"http": web}), true),
            ("a rename with an edit", json!({"web": web}), json!({"http": edited}), true),
            ("a move", json!({"a": web, "b": web}), json!({"ports": {"a": web, "b": web}}), true),
            (
                "a move with an edit",
                json!({"a": {"tag": 1}}),
                json!({"b": {"a": {"tag": 2}}}),
                true,
            ),
            ("its name alone", json!({"a": web}), json!({"b": {"a": {"port": 81}}}), false),
            ("a new spelling", json!({"mem": "1Gi"}), json!({"b": {"memory": "1024Mi"}}), true),
            ("a switch that moves", json!({"a": switch}), json!({"b": {"a": switch}}), true),
            ("a switch that is renamed", json!({"debug": true}), json!({"verbose": true}), true),
            (
                "a move that loses one",
                json!({"a": web}),
                json!({"b": {"hosts": web["hosts"]}}),
                false,
            ),
            ("half a move", json!({"a": web, "b": web}), json!({"ports": {"a": web}}), false),
            ("one value in common", json!({"web": web}), json!({"db": {"port": 80}}), false),
            ("any true", json!({"a": switch}), json!({"enableUserWorkload": true}), false),
            (
                "values that were there",
                json!({"a": web, "b": web}),
                json!({"a": web, "c": 1}),
                false,
            ),
        ] {
            let outcome = Scene::new([]).update(&monitoring(&old), &monitoring(&new));
            assert_eq!(outcome.is_allowed(), is_allowed, "{behaviour}");
        }
    }

    #[test]
    fn a_retired_section_may_go_and_a_policy_without_a_list_gets_the_shipped_one() {
        let old = monitoring(&json!({"grafana": {"replicas": 2}}));
        let new = monitoring(&json!({"enableUserWorkload": true}));
        let stored = json!({
            "config": {"apiVersion": "v1", "kind": "ConfigMap", "namespace": "openshift-monitoring", "name": "cluster-monitoring-config"},
            "embeddedYaml": ["data.*"],
            "sections": ["data.*"],
        });
        for (retired, is_allowed) in
            [(json!(null), true), (json!(["data.*.grafana"]), true), (json!([]), false)]
        {
            let spec = stored.clone().with(json!({"retired": retired}));
            let outcome = Scene::new([]).under("InstallerPolicy", &spec).update(&old, &new);
            assert_eq!(outcome.is_allowed(), is_allowed, "{retired}");
        }
    }

    #[test]
    fn a_fragment_is_told_from_an_ordinary_edit() {
        // A letter is a section, and a capital is one whose value the edit changes.
        for (before, after, expected) in [
            ("abc", "a", false),
            ("ab", "A", true),
            ("a", "x", true),
            ("ab", "ax", true),
            ("abc", "aB", false),
            ("abc", "abx", false),
            ("abcd", "aB", true),
            ("abcd", "AB", false),
            ("abcde", "AB", true),
        ] {
            let sections = Sections {
                kept: after.matches(|section| before.contains(section)).count(),
                changed: after.matches(char::is_uppercase).count(),
                added: after.matches('x').count(),
                dropped: before.matches(|section| !after.to_lowercase().contains(section)).count(),
            };
            assert_eq!(sections.is_fragment(), expected, "{before} to {after}: {sections:?}");
        }
    }
}
