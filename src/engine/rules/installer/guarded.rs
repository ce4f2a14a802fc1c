//! Items that something depends on, as nodes do on their role in `aws-auth`.

use serde_json::Value;

use super::config::Config;
use super::edit::Edit;
use crate::engine::policy::installer::GuardedItems;
use crate::objects::deadline::checkpoint;
use crate::objects::field_path::FieldPath;
use crate::objects::same;

/// Guarded items of one list that an edit drops, or takes a mark from.
pub(super) struct Loss {
    pub list: FieldPath,
    /// The field that identifies them, and its values.
    pub key: String,
    pub keys: Vec<Value>,
    /// One of the values that they lose.
    pub mark: String,
    /// The edit does nothing else to the list and leaves others like them, or it only respells them.
    pub is_deliberate: bool,
}

pub(super) fn losses(edit: &Edit) -> Vec<Loss> {
    let mut losses = Vec::new();
    if edit.policy.guarded_items().is_empty() {
        return losses;
    }
    // An edit hides on both sides what it cannot read on one. But a list that is no longer YAML is
    // lost to whatever reads it.
    let old = Config::new(&edit.old.object, edit.policy);
    for guard in edit.policy.guarded_items() {
        let lists = guard.path.expand(&old.tree).into_iter();
        losses.extend(lists.filter_map(|list| loss(&old, &edit.new, guard, list)));
    }
    losses
}

fn loss(old: &Config, new: &Config, guard: &GuardedItems, list: FieldPath) -> Option<Loss> {
    let (old, new) = (items(old, &list), items(new, &list));
    let marked =
        old.iter().flat_map(|item| marks(guard, item).map(move |mark| (&item[&guard.key], mark)));
    let lost: Vec<_> = marked
        .filter(|(key, mark)| {
            checkpoint();
            let mut namesakes = new.iter().filter(|item| same(Some(key), item.get(&guard.key)));
            !namesakes.any(|item| marks(guard, item).any(|kept| kept == *mark))
        })
        .collect();
    let mark = lost.first()?.1.clone();
    let mut keys: Vec<_> = lost.into_iter().map(|(key, _)| key.clone()).collect();
    keys.dedup();

    let only_removes =
        new.iter().all(|item| old.iter().any(|before| same(Some(before), Some(item))));
    let leaves_one = new.iter().any(|item| marks(guard, item).next().is_some());
    let has_a_successor = |key: &Value| {
        let mut marked = new.iter().filter(|item| marks(guard, item).any(|kept| *kept == mark));
        marked.any(|item| is_without_path(&item[&guard.key], key))
    };
    let is_deliberate = (only_removes && leaves_one) || keys.iter().all(has_a_successor);
    Some(Loss { list, key: guard.key.clone(), keys, mark, is_deliberate })
}

/// Whether `new` is `old` without what lies between its first and last slash. Taking the path out
/// of a role's ARN is how an entry that never matched is repaired.
fn is_without_path(new: &Value, old: &Value) -> bool {
    let Some((first, rest)) = old.as_str().and_then(|old| old.split_once('/')) else {
        return false;
    };
    rest.rsplit_once('/').is_some_and(|(_, last)| *new == format!("{first}/{last}"))
}

fn items<'a>(config: &'a Config, list: &FieldPath) -> &'a [Value] {
    config.get(list).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn marks<'a>(guard: &'a GuardedItems, item: &'a Value) -> impl Iterator<Item = &'a String> {
    let field = &item[&guard.field];
    let held = field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice);
    guard.values.iter().filter(move |mark| held.iter().any(|value| value == *mark))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::cli::snapshot::Slimmer;
    use crate::objects::meta::ObjectRef;
    use crate::scene::Scene;
    use crate::scene::objects::{With, object};

    /// A capital is a role that lets nodes join.
    fn aws_auth(roles: &str) -> Value {
        let each = roles.chars().map(|role| {
            let groups = if role.is_uppercase() { json!(["system:bootstrappers", "system:nodes"]) } else { json!(["viewers"]) };
            json!({"rolearn": format!("arn:aws:iam::000000000000:role/{}", role.to_lowercase()), "groups": groups})
        });
        let data = json!({"mapRoles": each.collect::<Value>().to_string()});
        object("v1", "ConfigMap", "aws-auth")
            .with(json!({"metadata": {"namespace": "kube-system"}, "data": data}))
    }

    fn codes(scene: &Scene, old: &Value, new: &Value) -> String {
        let findings = scene.update(old, new).findings.into_iter();
        findings
            .map(|one| format!("{} {}", one.severity.name(), one.code.name()))
            .collect::<Vec<_>>()
            .join(", ")
    }

    #[test]
    fn the_roles_that_let_nodes_join_are_guarded() {
        let (denied, warned) = ("deny installer-protected", "warn installer-protected");
        for (behaviour, before, after, expected) in [
            ("a role is added", "Ab", "bAc", ""),
            ("another role is dropped", "Ab", "A", ""),
            ("the last node role is dropped", "Ab", "b", denied),
            ("it loses its groups", "Ab", "ab", denied),
            ("a new role takes its place", "A", "x", denied),
            ("a stale manifest lacks one", "ABc", "Acx", denied),
            ("one of two is removed alone", "ABc", "Ac", warned),
        ] {
            assert_eq!(
                codes(&Scene::new([]), &aws_auth(before), &aws_auth(after)),
                expected,
                "{behaviour}"
            );
        }
    }

    #[test]
    fn a_role_may_lose_its_path_but_not_gain_one() {
        let (scene, plain) = (Scene::new([]), aws_auth("A"));
        let with_path =
            serde_json::from_str(&plain.to_string().replace("role/", "role/x/")).unwrap();
        assert_eq!(codes(&scene, &with_path, &plain), "warn installer-protected");
        assert_eq!(codes(&scene, &plain, &with_path), "deny installer-protected");
    }

    #[test]
    fn the_list_itself_is_guarded_also_in_a_snapshot_but_not_against_eks() {
        let scene = Scene::new([]);
        let name = ObjectRef::new("v1", "ConfigMap", "kube-system", "aws-auth");
        let stored = Slimmer::new(scene.context().policies).config(&name, aws_auth("Ab"));
        assert_eq!(codes(&scene, &stored, &aws_auth("Abc")), "");
        for roles in [json!(null), json!(""), json!("rolearn: a"), json!("- [")] {
            let edited = aws_auth("").with(json!({"data": {"mapRoles": roles}}));
            assert!(
                codes(&scene, &stored, &edited).starts_with("deny installer-protected"),
                "{roles}"
            );
        }
        assert_eq!(codes(&scene.asked_by("eks:node-manager"), &stored, &aws_auth("b")), "");
    }
}
