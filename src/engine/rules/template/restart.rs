//! The template that `kubectl rollout restart` would store, if every policy enforced.
//!
//! The index has no manifest to patch, so this works on its projection.

use super::additions::Additions;
use super::wanted::{EarlierCopy, Rules};
use crate::engine::finding::Finding;
use crate::engine::policy::Mode;
use crate::engine::rules::spread::Injection;
use crate::engine::rules::{Context, Operator};
use crate::objects::workload::{PodSet, PodSetRef};

pub struct Restarted {
    /// With the placement that it gets.
    pub pod_set: PodSet,
    /// That injection, unless the stored template has the same.
    pub added: Injection,
    pub changes: Vec<Finding>,
}

pub fn restarted(stored: PodSetRef, context: Context) -> Restarted {
    let would_loop = Operator::of(stored.workload).is_some_and(|operator| operator.loops);
    // Of a template with too many rules, the index does not know which it has.
    if would_loop || stored.template.spec.is_cut {
        return Restarted {
            pod_set: stored.set.clone(),
            added: Injection::default(),
            changes: Vec::new(),
        };
    }
    let had = Additions::recorded_in(stored.template.annotations());
    let bare = had.taken_from(stored.set);
    let earlier = EarlierCopy::of_stored(&had.copied, context);
    let rules = Rules { least_mode: Mode::Audit, context };
    let (wanted, mut changes) =
        rules.in_place_of(&had, PodSetRef { set: &bare, ..stored }, earlier);
    changes.retain(|finding| finding.code.is_mutation());
    // An audit keeps this list for every workload, and most are empty by now.
    changes.shrink_to_fit();
    if wanted.injection.places_like(&had.injection) {
        return Restarted { pod_set: stored.set.clone(), added: Injection::default(), changes };
    }
    Restarted { pod_set: wanted.injection.applied_to(&bare), added: wanted.injection, changes }
}
