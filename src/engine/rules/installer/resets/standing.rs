//! The hand edits that a stored object has now.

use serde_json::Value;

use super::MOST_FIELDS;
use super::kept::{Keeper, is_stand_in, is_told};
use crate::engine::policy::Policies;
use crate::model::fields::{Change, Field, changes, managers};
use crate::model::installers::{Author, HandEdit, Installed, Kept, Writer};
use crate::objects::meta::ObjectRef;
use crate::objects::same;

/// A config is where a change is meant to be made, so one that only kubectl applies has no installer.
/// Its policy, if it has one, checks for stale applies.
pub(super) fn installed<'a>(
    name: &ObjectRef,
    object: &'a Value,
    policies: &'a Policies,
) -> Option<Installed<'a>> {
    let is_config = || {
        policies.installer.iter().any(|policy| policy.spec.config.covers(name))
            || policies.installers.config_kind(name).is_some()
    };
    Installed::of(object, &policies.installers)
        .filter(|own| !(own.installer.is_kubectl() && is_config()))
}

/// Those of the `recorded` edits that the `live` object still has, brought up to date.
pub fn still_standing(recorded: &[HandEdit], live: &Value, policies: &Policies) -> Vec<HandEdit> {
    let stored = recorded.first().and_then(|edit| Stored::of(&edit.object, live, None, policies));
    stored.map(|stored| stored.standing(recorded)).unwrap_or_default()
}

/// The same, and the edits that no webhook saw. `released` is the object as Helm's release record
/// has it.
pub fn found_in(
    name: &ObjectRef,
    live: &Value,
    released: Option<&Value>,
    recorded: &[HandEdit],
    policies: &Policies,
) -> Vec<HandEdit> {
    let Some(stored) = Stored::of(name, live, released, policies) else { return Vec::new() };
    let mut edits = stored.standing(recorded);
    for edit in stored.drifted().into_iter().chain(stored.added()) {
        if edits.len() < MOST_FIELDS
            && is_told(&edit.field)
            && edits.iter().all(|own| own.field != edit.field)
        {
            edits.push(edit);
        }
    }
    edits
}

/// Who has given a field its value, other than the installer. `None` if that is nobody of concern.
pub(super) fn author(field: &Field, object: &Value, installed: &Installed) -> Option<Author> {
    let (owners, value) = (field.owners(object), field.get(object)?);
    // A Scale leaves out 0 replicas, so whoever scales to none does not come to own them.
    let is_scaled_to_none = field.is_replicas() && *value == 0 && managers(object).next().is_some();
    if owners.is_empty() && is_scaled_to_none {
        return Some(Author::default());
    }
    owners.iter().filter(|owner| !installed.has(**owner)).find_map(|owner| {
        match Writer::of(*owner, "", field.is_replicas()) {
            Writer::Routine => None,
            writer => {
                Some(Author { autoscaler: writer == Writer::Autoscaler, ..Author::of(*owner) })
            }
        }
    })
}

struct Stored<'a> {
    live: &'a Value,
    installed: Installed<'a>,
    /// The installer's last manifest.
    last: Option<Value>,
    keeper: Keeper<'a>,
}

impl<'a> Stored<'a> {
    fn of(
        name: &'a ObjectRef,
        live: &'a Value,
        released: Option<&Value>,
        policies: &'a Policies,
    ) -> Option<Self> {
        let installed = installed(name, live, policies)?;
        let last = installed.last_manifest(released);
        let uid = live["metadata"]["uid"].as_str().unwrap_or_default();
        Some(Self { live, installed, last, keeper: Keeper { object: name, uid, policies } })
    }

    fn standing(&self, recorded: &[HandEdit]) -> Vec<HandEdit> {
        recorded.iter().filter_map(|edit| self.refreshed(edit)).collect()
    }

    fn refreshed(&self, edit: &HandEdit) -> Option<HandEdit> {
        let (field, value) = (&edit.field, edit.field.get(self.live));
        if edit.uid != self.keeper.uid || (value.is_some() && self.installed.owns(field)) {
            return None;
        }
        let mut edit = HandEdit { release: self.installed.release.clone(), ..edit.clone() };
        if !edit.has_now(value) {
            edit.by = author(field, self.live, &self.installed).filter(|by| !by.autoscaler)?;
            edit.now = self.keeper.keep(field, value);
        }
        let mut is_settled = edit.had(value);
        if let Some(last) = &self.last {
            let wanted = field.get(last)?;
            (edit.was, is_settled) =
                (self.keeper.keep(field, Some(wanted)), same(Some(wanted), value));
        }
        if is_settled { value.map(|_| edit.settled()) } else { Some(edit) }
    }

    /// Where it differs from the last manifest.
    fn drifted(&self) -> Vec<HandEdit> {
        let Some(last) = &self.last else { return Vec::new() };
        let all = changes(last, self.live, None, self.installed.release.server_side);
        all.into_iter().filter_map(|change| self.drift(change)).collect()
    }

    fn drift(&self, Change { field, old: wanted, new: value, .. }: Change) -> Option<HandEdit> {
        let wanted = wanted.filter(|wanted| !is_stand_in(wanted))?;
        let by = if value.is_none() {
            field.was_removed_from(self.live, wanted).then(Author::default)?
        } else if managers(self.live).next().is_none() {
            // A list may differ only by its defaults.
            (!wanted.is_array()).then(Author::default)?
        } else {
            let is_installers =
                self.installed.owns(&field) || self.is_left_by_a_run(&field, wanted);
            author(&field, self.live, &self.installed).filter(|_| !is_installers)?
        };
        Some(self.edit(field, Some(wanted), by))
    }

    /// Whether the live value is what the API server makes of the `wanted` one. An earlier tool still
    /// owns such fields.
    fn is_left_by_a_run(&self, field: &Field, wanted: &Value) -> bool {
        let Installed { installer, release, .. } = &self.installed;
        let is_two_way = release.is_two_way(installer, self.keeper.object.group());
        (field.omits(wanted) && field.may_be_default(self.live))
            || (!is_two_way && self.installed.has_run_since(field))
    }

    /// What people have written, under an installer that takes it all away.
    fn added(&self) -> Vec<HandEdit> {
        let mut edits = Vec::new();
        for manager in managers(self.live)
            .filter(|own| self.installed.installer.removes_additions(*own, self.live))
        {
            for field in manager.owned().into_iter().take(MOST_FIELDS) {
                let is_content =
                    field.keys().next() != Some("metadata") || field.keys().count() == 3;
                if is_content
                    && field.get(self.live).is_some_and(|value| !field.omits(value))
                    && !self.installed.owns(&field)
                    && let Some(by) = author(&field, self.live, &self.installed)
                {
                    edits.push(HandEdit { was: Kept::Unknown, ..self.edit(field, None, by) });
                }
            }
        }
        edits
    }

    fn edit(&self, field: Field, was: Option<&Value>, by: Author) -> HandEdit {
        HandEdit {
            object: self.keeper.object.clone(),
            uid: self.keeper.uid.into(),
            was: self.keeper.keep(&field, was),
            now: self.keeper.keep(&field, field.get(self.live)),
            field,
            release: self.installed.release.clone(),
            by,
        }
    }
}
