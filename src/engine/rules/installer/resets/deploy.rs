//! The values that a deploy takes back from those who had set them.

use serde_json::Value;

use super::fate::Effect;
use super::foresight::{effect, foreseen, is_ignored};
use super::kept::{Keeper, is_stand_in, is_told};
use super::standing::author;
use super::verdict::Told;
use super::write::Write;
use super::{MOST_FIELDS, Sighting, wording};
use crate::engine::rules::Context;
use crate::model::fields::{Change, Field, Manager, Part, changes, managers};
use crate::model::installers::{Author, HandEdit, Installed, Kept};
use crate::objects::meta::{CLIENT_SIDE_APPLY, is_custom_group, last_applied, managed_fields};
use crate::objects::same;
use crate::objects::workload::WorkloadKind;

pub(super) fn taken_back(
    write: Write,
    installed: &Installed,
    known: &[HandEdit],
    context: Context,
) -> Vec<Told> {
    let manifests = write.request.manifests;
    let last = installed.last_manifest(manifests.and_then(|own| own.released));
    let keeper =
        Keeper { object: write.request.subject, uid: write.uid(), policies: context.policies };
    let deploy = Deploy {
        write,
        installed,
        known,
        last: last.as_ref(),
        sent: manifests.map(|own| own.sent),
        keeper,
    };

    let mut all = changes(write.old, write.new, deploy.last, installed.release.server_side);
    all.extend(deploy.respelled());
    let taken = all
        .iter()
        .filter(|change| is_told(&change.field))
        .filter_map(|change| deploy.taken(change));
    let edits: Vec<_> = taken.take(MOST_FIELDS).collect();
    let Some(sent) = deploy.sent else {
        // At admission the deploy has shown what it ignores, and has got past any conflict.
        return edits.iter().map(|edit| deploy.told(edit, Effect::Resets)).collect();
    };
    let installer = installed.installer;
    let undecided = known.iter().filter(|edit| {
        !deploy.has_decided(edit) && edits.iter().all(|own| !edit.field.is_within(&own.field))
    });
    let unseen: Vec<_> =
        undecided.filter_map(|edit| foreseen(edit, sent, installer, context)).collect();
    let all = edits.iter().chain(&unseen).filter(|edit| {
        let gets_its_default_back = edit.was == Kept::Unset && deploy.is_default(&edit.field);
        !gets_its_default_back && !is_ignored(edit, installer, context)
    });
    all.map(|edit| deploy.told(edit, effect(edit, sent, installer))).collect()
}

/// In each `HandEdit` that it gives, `was` is the value that the deploy sets.
struct Deploy<'a> {
    write: Write<'a>,
    installed: &'a Installed<'a>,
    known: &'a [HandEdit],
    last: Option<&'a Value>,
    /// The manifest, which only `check` has.
    sent: Option<&'a Value>,
    keeper: Keeper<'a>,
}

impl<'a> Deploy<'a> {
    /// The API server compares a quantity as it is spelled, so `1024Mi` conflicts with another
    /// manager's `1Gi`.
    fn respelled(&self) -> Vec<Change<'a>> {
        let Some(sent) = self.sent.filter(|_| self.is_unforced()) else { return Vec::new() };
        let others = managers(self.write.old).filter(|manager| !self.installed.has(*manager));
        let each = others.flat_map(Manager::owned).filter_map(|field| {
            let (old, new) = (field.get(self.write.old), field.get(sent));
            (old != new && same(old, new)).then_some(Change { field, old, new, last: None })
        });
        each.collect()
    }

    fn taken(&self, change: &Change) -> Option<HandEdit> {
        let Change { field, old, new, .. } = change;
        let mut edit = HandEdit {
            object: self.keeper.object.clone(),
            uid: self.keeper.uid.into(),
            field: field.clone(),
            was: Kept::Unknown,
            now: Kept::Unknown,
            release: self.installed.release.clone(),
            by: Author::default(),
        };
        let by = self.author(change);
        if by.is_none() && !field.is_replicas() {
            return None;
        }
        // The merge leaves out a zero value, which the manifest can still say.
        let new = new.or_else(|| field.get(self.sent?));
        (edit.now, edit.was) = (self.keeper.keep(field, *old), self.keeper.keep(field, new));
        if self.drops_replicas(&edit) {
            return Some(HandEdit { by: by.unwrap_or_default(), ..edit });
        }
        Some(HandEdit { by: by?, ..edit })
    }

    /// Who had set the old value, if that is not the installer.
    fn author(&self, Change { field, old, new, last }: &Change) -> Option<Author> {
        let known = self.known.iter().find(|edit| edit.field == *field);
        if !self.is_merged_exactly(field, *new, known) {
            return None;
        }
        // A field that both have set to one value conflicts too, once the manifest changes it.
        let conflicts =
            self.is_unforced() && self.sent.is_some_and(|sent| field.get(sent).is_some());
        if let Some(edit) = known.filter(|edit| edit.has_now(*old)) {
            return (conflicts || !edit.is_settled()).then(|| edit.by.clone());
        }
        // An operator and the controllers around it settle their differences without anybody.
        if self.installed.installer.is_add_on || old.is_some_and(is_stand_in) {
            return None;
        }
        if old.is_none() {
            return last
                .filter(|last| field.was_removed_from(self.write.old, last))
                .map(|_| Author::default());
        }
        if managed_fields(self.write.old).is_empty() {
            return (last.is_some_and(|last| !last.is_array()) && !same(*last, *old))
                .then(Author::default);
        }
        let is_installers = same(*last, *old) || (!field.is_item() && self.installed.owns(field));
        let is_taken = conflicts || !(is_installers || self.may_be_the_installers(field, *new));
        author(field, self.write.old, self.installed).filter(|_| is_taken)
    }

    /// Whether another manager may own a value that it has not tuned: a default that came with its
    /// edit, a key beside its own in a mapping that is owned whole, or one that a later run left.
    fn may_be_the_installers(&self, field: &Field, new: Option<&Value>) -> bool {
        let old = self.write.old;
        let is_default = self.is_default(field);
        let is_blind = self.is_blind() && !self.is_two_way();
        (is_default && new.is_none())
            || ((is_blind || is_default) && self.installed.has_run_since(field))
            || (is_blind && !field.owners(old).iter().all(|owner| owner.lists(field)))
    }

    fn is_default(&self, field: &Field) -> bool {
        !is_custom_group(self.keeper.object.group()) && field.may_be_default(self.write.old)
    }

    /// Whether the merge has shown what becomes of an edit. A snapshot may hide the field, and only the
    /// edit may tell that the last manifest had it.
    fn has_decided(&self, edit: &HandEdit) -> bool {
        let is_sent = self.sent.is_some_and(|sent| edit.field.get(sent).is_some());
        edit.has_now(edit.field.get(self.write.old)) && (is_sent || self.last.is_some())
    }

    /// A client merges, and its last manifest is not known.
    fn is_blind(&self) -> bool {
        self.last.is_none() && !self.installed.release.server_side
    }

    /// Whether a change that `check` has worked out is one that the tool would make.
    fn is_merged_exactly(
        &self,
        field: &Field,
        new: Option<&Value>,
        known: Option<&HandEdit>,
    ) -> bool {
        let Some(sent) = self.sent else { return true };
        if self.is_two_way() && self.last.is_none() {
            return known.is_some_and(|edit| !edit.had(field.get(sent)));
        }
        // The keys of a custom resource's list are not known, so the merge here has replaced it.
        let is_in_such_a_list = is_custom_group(self.keeper.object.group())
            && field.parts().iter().any(|part| matches!(part, Part::Item(_)));
        let stays =
            self.installed.release.server_side && is_in_such_a_list && !self.installed.owns(field);
        new.is_some() || !stays
    }

    fn told(&self, edit: &HandEdit, effect: Effect) -> Told {
        let installer = self.installed.installer;
        let message = if self.drops_replicas(edit) {
            wording::dropped_replicas(edit, installer)
        } else {
            wording::at_the_deploy(edit, effect, installer)
        };
        // Only the record shows that the manifest has not caught up with a person's value since.
        let is_known =
            edit.by.autoscaler || self.known.iter().any(|known| known.field == edit.field);
        Told::new(edit, message, is_known || !self.is_blind())
    }

    /// Whether a workload falls to one replica because the manifest has ceased to say how many. A
    /// request from Helm's client does not show that.
    fn drops_replicas(&self, edit: &HandEdit) -> bool {
        let (field, new) = (&edit.field, self.write.new);
        let had_several = matches!(&edit.now, Kept::Value(old) if old.as_i64() > Some(1));
        if !field.is_replicas() || !had_several || WorkloadKind::of(&edit.object).is_none() {
            return false;
        }
        let is_left_out = match self.sent {
            Some(sent) => field.get(sent).is_none(),
            None if self.installed.release.server_side => {
                !managed_fields(new).is_empty() && field.owners(new).is_empty()
            }
            None if self.last.is_some()
                || self.write.request.field_manager == CLIENT_SIDE_APPLY =>
            {
                last_applied(new).is_some_and(|sent| field.get(&sent).is_none())
            }
            None => false,
        };
        is_left_out && (edit.was == Kept::Unset || edit.had(Some(&1.into())))
    }

    fn is_unforced(&self) -> bool {
        self.sent.is_some()
            && self.installed.release.server_side
            && self.installed.installer.fails_on_conflicts
    }

    fn is_two_way(&self) -> bool {
        self.installed.release.is_two_way(self.installed.installer, self.keeper.object.group())
    }
}

/// What a deploy leaves of the `known` edits. A value that stays is either the manifest's, or no
/// concern of it.
pub(super) fn sighting(write: Write, installed: &Installed, known: Vec<HandEdit>) -> Sighting {
    let Installed { installer, release, .. } = installed;
    let stays = |edit: &HandEdit| edit.has_now(edit.field.get(write.new));
    let (left, mut ended): (Vec<_>, Vec<_>) = known.into_iter().partition(stays);
    let mut made = Vec::new();
    // An operator often writes only a part of an object, and so does Helm's client of a custom one.
    if installer.is_add_on || release.is_two_way(installer, write.request.subject.group()) {
        return Sighting { made, ended };
    }
    for edit in left {
        // That client removes what its chart has dropped, and takes no field that it need not change.
        let is_the_charts = installer.is_helm && !release.server_side && edit.now != Kept::Unset;
        if is_the_charts { made.push(edit.settled()) } else { ended.push(edit) }
    }
    Sighting { made, ended }
}
