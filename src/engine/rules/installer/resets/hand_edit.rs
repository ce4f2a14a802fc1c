//! The values that a write by anyone but the installer takes from it.

use k8s_openapi::jiff::Timestamp;

use super::kept::{Keeper, is_told};
use super::write::Write;
use super::{MOST_FIELDS, Sighting};
use crate::engine::rules::Context;
use crate::model::fields::{Change, changes};
use crate::model::installers::{Author, HandEdit, Installed, Kept, Writer};
use crate::objects::meta::{is_custom_group, managed_fields};

pub(super) fn seen(
    write: Write,
    installed: &Installed,
    known: &[HandEdit],
    context: Context,
) -> Sighting {
    let Context { policies, cluster } = context;
    let (manager, user) = (write.manager(), write.request.user);
    let mut sighting = Sighting { made: Vec::new(), ended: Vec::new() };
    // The edit may be the very one that tells the installer to leave the object alone.
    if installed.installer.leaves_alone(write.new) {
        return Sighting { ended: known.to_vec(), ..sighting };
    }
    let keeper = Keeper { object: write.request.subject, uid: write.uid(), policies };
    let last = installed.last_manifest(None);
    let has_new_owners =
        !write.request.is_scale && managed_fields(write.old) != managed_fields(write.new);
    for change in changes(write.old, write.new, last.as_ref(), installed.release.server_side) {
        let field = &change.field;
        let earlier = known.iter().find(|edit| edit.field == *field);
        let is_by_hand = Writer::of(manager, user, write.request.is_scale || field.is_replicas())
            .edits_by_hand();
        // What a webhook changes keeps its owner.
        let is_by_a_webhook = || {
            let owners = field.owners(write.new);
            has_new_owners
                && change.new.is_some()
                && owners.iter().all(|owner| owner.name != manager.name)
        };
        if !is_by_hand || !is_told(field) || is_by_a_webhook() || sighting.made.len() == MOST_FIELDS
        {
            continue;
        }
        let was = match earlier.filter(|_| !installed.owns(field)) {
            Some(earlier) => Some(earlier.was.clone()),
            None if last.is_some() => applied_value(&change, keeper),
            None => owned_value(&change, write, installed, keeper),
        };
        let is_removed_later =
            change.new.is_some() && installed.installer.removes_additions(manager, write.new);
        let otherwise = if change.old.is_none() { Kept::Unset } else { Kept::Unknown };
        let Some(was) = was.or(is_removed_later.then_some(otherwise)) else { continue };
        let is_omitted = matches!(&was, Kept::Value(value) if field.omits(value));
        if change.new.is_none() && (was == Kept::Unset || is_omitted) {
            sighting.ended.extend(earlier.cloned());
            continue;
        }
        let now = keeper.keep(field, change.new);
        let was = if was.is(change.new, keeper.uid) { now.clone() } else { was };
        // A scale to no replicas leaves them with no owner.
        let owns_it = !write.request.is_scale || !field.owners(write.new).is_empty();
        let by = if owns_it { Author::of(manager) } else { Author::default() };
        let time = Timestamp::from_second(cluster.now().as_second()).ok();
        sighting.made.push(HandEdit {
            object: keeper.object.clone(),
            uid: keeper.uid.into(),
            now,
            field: change.field,
            was,
            release: installed.release.clone(),
            by: Author { user: user.into(), time, ..by },
        });
    }
    sighting
}

/// An item that comes back has its defaults, which the manifest lacks.
fn applied_value(change: &Change, keeper: Keeper) -> Option<Kept> {
    let last = change.last.filter(|_| !(change.field.is_item() && change.old.is_none()))?;
    Some(keeper.keep(&change.field, Some(last)))
}

/// Unless it applies on the server's side, a manager also owns the defaults of what it sent.
fn owned_value(
    change: &Change,
    write: Write,
    installed: &Installed,
    keeper: Keeper,
) -> Option<Kept> {
    let Change { field, old, .. } = change;
    let may_be_default = || {
        !installed.release.server_side
            && !is_custom_group(keeper.object.group())
            && field.may_be_default(write.old)
    };
    // An apply owns a field that it sent empty, though that is not stored.
    let is_sent_empty = || {
        let mut owners = field.owners(write.old).into_iter();
        owners.any(|owner| owner.applies && installed.has(owner) && owner.lists(field))
    };
    let is_set =
        if old.is_some() { installed.owns(field) && !may_be_default() } else { is_sent_empty() };
    is_set.then(|| keeper.keep(field, *old))
}
