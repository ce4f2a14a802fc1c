//! The hand edits that the run which an edit of a release's config starts will reset.

use std::cell::LazyCell;

use super::carried::{Values, is_carried_elsewhere};
use super::fate::Fate;
use super::verdict::Told;
use super::write::Write;
use super::{MOST_FIELDS, covers, wording};
use crate::engine::rules::Context;
use crate::model::installers::ConfigKind;
use crate::objects::field_path::FieldPath;
use crate::objects::same;

pub(super) fn undone(write: Write, context: Context) -> Vec<Told> {
    let Context { policies, cluster } = context;
    let subject = write.request.subject;
    let mut told = Vec::new();
    for installer in policies.installers.iter() {
        for kind in installer
            .configs
            .iter()
            .filter(|kind| kind.is_kind_of(subject) && !kind.is_paused(write.new))
        {
            let starts_a_run = starts_a_run(kind, write);
            if !starts_a_run && !starts_correcting(kind, write) {
                continue;
            }
            let mut config = write.new.clone();
            FieldPath::of_keys(["metadata", "namespace"])
                .set(&mut config, subject.namespace.as_str().into());
            let values = LazyCell::new(|| Values::of(kind, &config));
            let of_the_release = cluster.hand_edits.edits.iter().filter(|edit| {
                edit.release.installer == installer.name
                    && kind.configures(&config, &edit.release)
                    && covers(&edit.object, policies)
            });
            let each = of_the_release.filter_map(|edit| {
                let fate = Fate::of(edit, Some((kind, &config)), context)
                    .filter(|fate| starts_a_run || fate.is_drift)?;
                let is_kept = values.carry(edit) || is_carried_elsewhere(edit, Some(kind), context);
                (!is_kept).then(|| Told::new(edit, wording::at_the_config(edit, &fate), true))
            });
            told.extend(each.take(MOST_FIELDS));
        }
    }
    told
}

/// Argo CD takes its `operation` away once the run is over.
fn starts_a_run(kind: &ConfigKind, Write { old, new, .. }: Write) -> bool {
    let mut paths = kind.runs_on.iter();
    let is_changed = paths.any(|path| {
        let is_over = path.get(new).is_none() && path.keys().next() != Some("spec");
        !same(path.get(old), path.get(new)) && !is_over
    });
    is_changed || kind.is_paused(old)
}

/// It turns the correction of drift on, or changes what that leaves alone.
fn starts_correcting(kind: &ConfigKind, Write { old, new, .. }: Write) -> bool {
    let has_other_rules =
        kind.ignore.as_ref().is_some_and(|rules| rules.path.get(old) != rules.path.get(new));
    kind.corrects_drift(new) && (has_other_rules || !kind.corrects_drift(old))
}
