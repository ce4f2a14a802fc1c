//! Resets: tells of a hand edit that an installer will undo, at each moment when someone can act.
//!
//! | Moment | Found by |
//! |---|---|
//! | A person edits an object, or scales it | `hand_edit`, for a scale on what `scale` puts together |
//! | Someone edits the release's config | `config_edit`, from the record |
//! | The installer deploys, or `check` plays that | `deploy`, and `foresight` where the stored value is hidden |
//! | An audit | `audit`, from the record |
//!
//! `fate` says what an installer will do to an edit, and `standing` whether the edit is still there.
//! `verdict` makes warnings of them, or denials under a policy.

mod audit;
mod carried;
mod config_edit;
mod deploy;
mod fate;
mod foresight;
mod hand_edit;
mod kept;
mod scale;
mod standing;
#[cfg(test)]
mod tests;
mod verdict;
mod wording;
mod write;

pub use self::audit::{audit, subjects};
pub use self::carried::is_carried;
pub use self::standing::{found_in, still_standing};

use self::fate::Fate;
use self::verdict::Told;
use self::write::Write;
use crate::engine::finding::Finding;
use crate::engine::policy::{Moment, Policies};
use crate::engine::rules::{Context, Request};
use crate::model::installers::{HandEdit, Installed};
use crate::objects::meta::ObjectRef;

/// Of one object in one write. A change to more is no tuning, and the rest are not told.
const MOST_FIELDS: usize = 100;

#[derive(Default)]
pub struct Resets {
    pub findings: Vec<Finding>,
    pub sighting: Option<Sighting>,
}

/// What a request means for the record of hand edits, if it comes to be stored.
#[derive(Debug)]
pub struct Sighting {
    pub made: Vec<HandEdit>,
    /// Those that it undoes, or that its manifest has caught up with.
    pub ended: Vec<HandEdit>,
}

/// Whether an object's resets are told. Most add-ons live in `kube-system`, so that alone of the
/// exempt namespaces counts. A policy that names a target knows more of it than its fields tell.
pub fn covers(object: &ObjectRef, policies: &Policies) -> bool {
    let mut targets = policies.installer.iter().flat_map(|policy| policy.spec.targets());
    policies.reset_kinds.iter().any(|kind| kind.covers(object))
        && (object.namespace == "kube-system" || !policies.settings.is_exempt(&object.namespace))
        && !targets.any(|(_, target)| target.object.covers(object))
}

/// Whether a request without a finding has been looked at.
pub fn judges(request: Request, context: Context) -> bool {
    let Context { policies, .. } = context;
    let has_installer = || {
        let old = request.old.and_then(|old| old.tree().ok());
        old.is_some_and(|old| Installed::of(old, &policies.installers).is_some())
    };
    covers(request.subject, policies) && has_installer()
}

/// For a create or an update of a whole object.
pub fn of_write(request: Request, context: Context) -> Resets {
    let Context { policies, cluster } = context;
    let subject = request.subject;
    let is_config = || policies.installers.config_kind(subject).is_some();
    let is_hidden = request.old.is_none()
        && cluster.is_from_file
        && cluster.hand_edits.of(subject).next().is_some();
    let is_of_concern = request.old.is_some() || is_hidden || is_config();
    if request.is_scale || !is_of_concern || !covers(subject, policies) {
        return Resets::default();
    }
    let (Ok(old), Ok(new)) = (request.old.map(|old| old.tree()).transpose(), request.object.tree())
    else {
        return Resets::default();
    };
    if !new["metadata"]["deletionTimestamp"].is_null() {
        return Resets::default();
    }
    let write = Write { request, old: old.unwrap_or_default(), new };
    let mut resets = of_update(write, context);
    if is_hidden {
        resets.findings = verdict::of(
            Moment::Deploy,
            foresight::of_hidden_object(write, context),
            write,
            context,
        );
    }
    let undone = config_edit::undone(write, context);
    resets.findings.extend(verdict::of(Moment::ConfigEdit, undone, write, context));
    resets
}

pub fn of_scale(request: Request, context: Context) -> Resets {
    match scale::as_objects(request, context) {
        Some([old, new]) => of_update(Write { request, old: &old, new: &new }, context),
        None => Resets::default(),
    }
}

fn of_update(write: Write, context: Context) -> Resets {
    let subject = write.request.subject;
    let known: Vec<_> = write.known(context).cloned().collect();
    // Once the replicas are somebody else's, a Scale shows nothing of the installer's manager.
    let installed = match known.first().filter(|_| write.request.is_scale) {
        Some(edit) => Installed::in_release(write.old, &edit.release, &context.policies.installers),
        None => standing::installed(subject, write.old, context.policies),
    };
    let Some(installed) = installed else { return Resets::default() };
    let has_known = !known.is_empty();
    let (moment, told, sighting) = if write.is_deploy(&installed, context) {
        let told = deploy::taken_back(write, &installed, &known, context);
        (Moment::Deploy, told, deploy::sighting(write, &installed, known))
    } else {
        let sighting = hand_edit::seen(write, &installed, &known, context);
        let told = sighting.made.iter().filter_map(|edit| {
            let fate = Fate::of(edit, None, context)?;
            Some(Told::new(edit, wording::at_the_edit(edit, &fate), fate.is_sure))
        });
        (Moment::HandEdit, told.collect(), sighting)
    };
    Resets {
        findings: verdict::of(moment, told, write, context),
        sighting: (has_known || !sighting.made.is_empty()).then_some(sighting),
    }
}
