//! Lost state: gates that an edit opens without meaning to.
//!
//! A gate is the installer's note, inside its config, that a component is done. While it is closed
//! the component is skipped.

use serde_json::Value;

use super::config::{Config, is_blank};
use super::edit::Edit;
use crate::engine::policy::installer::Component;

pub(super) fn is_closed(component: &Component, config: &Config) -> bool {
    component.gate.as_ref().is_some_and(|gate| config.holds(gate))
}

/// The components whose gate the edit opens.
pub(super) fn reopened<'a>(edit: &Edit<'a>) -> impl Iterator<Item = &'a Component> {
    edit.policy
        .components
        .iter()
        .filter(|component| is_closed(component, &edit.old) && !is_closed(component, &edit.new))
}

fn has_new_settings(component: &Component, edit: &Edit) -> bool {
    component.settings.iter().any(|pattern| edit.old.differs_at(&edit.new, pattern))
}

/// Those of them whose settings the edit changes.
pub(super) fn rerun_on_purpose<'a>(edit: &Edit<'a>) -> Vec<&'a Component> {
    reopened(edit).filter(|component| has_new_settings(component, edit)).collect()
}

/// Opening one gate is how a component is run again on purpose, even if it was the only one.
pub(super) fn is_lost(edit: &Edit) -> bool {
    let Some(state) = &edit.policy.state else { return false };
    let unasked = reopened(edit).filter(|component| !has_new_settings(component, edit)).count();
    let is_dropped = !is_blank(edit.old.get(&state.path)) && edit.new.get(&state.path).is_none();
    unasked > 1 || (is_dropped && unasked > 0)
}

/// The new object with the old state, in which only the gates of `rerun` stay open.
pub(super) fn restored(edit: &Edit, rerun: &[&Component]) -> Value {
    let mut object = edit.new.object.clone();
    let Some(state) = &edit.policy.state else { return object };
    state.path.set(&mut object, state.path.get(&edit.old.object).cloned().unwrap_or_default());
    for gate in rerun.iter().filter_map(|component| component.gate.as_ref()) {
        gate.path.remove(&mut object);
    }
    object
}
