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

impl Restarted {
    fn placed_as(stored: PodSetRef, changes: Vec<Finding>) -> Self {
        Self { pod_set: stored.set.clone(), added: Injection::default(), changes }
    }
}

pub fn restarted(stored: PodSetRef, context: Context) -> Restarted {
    let would_loop = Operator::of(stored.workload).is_some_and(|operator| operator.loops);
    // The index drops the rules of a template that has too many, so none can be called missing.
    if would_loop || stored.template.spec.is_cut {
        return Restarted::placed_as(stored, Vec::new());
    }
    let had = Additions::recorded_in(stored.template.annotations()).still_in(stored.set);
    let bare = had.taken_from(stored.set);
    let earlier = EarlierCopy::of_stored(&had.copied, context);
    let rules = Rules { least_mode: Mode::Audit, context };
    let (wanted, mut changes) =
        rules.in_place_of(&had, PodSetRef { set: &bare, ..stored }, earlier);
    changes.retain(|finding| finding.code.is_mutation());
    // An audit keeps this list for every workload, and most are empty by now.
    changes.shrink_to_fit();
    if wanted.injection.places_like(&had.injection) {
        return Restarted::placed_as(stored, changes);
    }
    Restarted { pod_set: wanted.injection.applied_to(&bare), added: wanted.injection, changes }
}
