//! What `check` can say of a known edit from the manifest alone, before any deploy.

use serde_json::Value;

use super::fate::{Effect, is_exempt};
use super::kept::Keeper;
use super::verdict::Told;
use super::wording;
use super::write::Write;
use crate::engine::rules::Context;
use crate::model::fields::Manager;
use crate::model::installers::{HandEdit, Installer, Kept};

/// For the manifest of an object of which a snapshot has only the hand edits, as of a ConfigMap.
pub(super) fn of_hidden_object(write: Write, context: Context) -> Vec<Told> {
    let each = write.known(context).filter_map(|edit| {
        let installer = context.policies.installers.named(&edit.release.installer)?;
        let edit = foreseen(edit, write.new, installer, context)?;
        let message = wording::at_the_deploy(&edit, effect(&edit, write.new, installer), installer);
        (!installer.is_add_on && !is_ignored(&edit, installer, context))
            .then(|| Told::new(&edit, message, true))
    });
    each.collect()
}

/// What the manifest that is `sent` does to a known edit, with no look at the stored object.
pub(super) fn foreseen(
    edit: &HandEdit,
    sent: &Value,
    installer: &Installer,
    context: Context,
) -> Option<HandEdit> {
    let (field, value) = (&edit.field, edit.field.get(sent));
    let is_taken = match value {
        _ if edit.has_now(value) || edit.is_settled() => false,
        Some(_) => !(edit.release.is_two_way(installer, edit.object.group()) && edit.had(value)),
        None if edit.release.server_side => {
            let is_added = matches!(edit.was, Kept::Unset | Kept::Unknown);
            is_added && installer.removes_additions(Manager::named(&edit.by.manager), sent)
        }
        None => true,
    };
    let keeper = Keeper { object: &edit.object, uid: &edit.uid, policies: context.policies };
    is_taken.then(|| HandEdit { was: keeper.keep(field, value), ..edit.clone() })
}

pub(super) fn is_ignored(edit: &HandEdit, installer: &Installer, context: Context) -> bool {
    let configs = context.cluster.release_configs.of(&edit.release, installer);
    configs.iter().any(|(kind, config)| is_exempt(edit, kind, config))
}

/// What the manifest drops is removed with no conflict.
pub(super) fn effect(edit: &HandEdit, sent: &Value, installer: &Installer) -> Effect {
    match Effect::of(edit, installer) {
        Effect::Conflicts if edit.field.get(sent).is_none() => Effect::Resets,
        effect => effect,
    }
}
