//! Loads the custom resources that operator policies read, from a snapshot or a live cluster.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::live;
use super::manifests::Document;
use super::world::{World, in_default_namespace};
use crate::cli::failure::Failure;
use crate::cli::snapshot::marker;
use crate::client::Api;
use crate::engine::policy::{Policies, Policy, Settings};
use crate::model::cluster::kinds;
use crate::objects::meta::ObjectRef;
use crate::objects::text::some_of;
use crate::objects::to_value;

const NOT_RECORDED: &str = "not in the snapshot";

/// The kinds that a command needs for the objects that it `wants`, or with none for any.
pub(super) fn kinds_for(wanted: &[ObjectRef], policies: &Policies) -> Vec<ObjectRef> {
    let policies_in_use = || wanted.iter().flat_map(|object| policies.operators_of(object));
    let mut kinds = policies.custom_kinds();
    kinds.retain(|kind| {
        let mut needed = policies_in_use().flat_map(|policy| policy.spec.kinds());
        wanted.is_empty() || needed.any(|other| other.covers(kind))
    });
    kinds
}

impl World {
    pub(super) fn keep_for_operators(
        &mut self,
        document: &Document,
        kinds: &[ObjectRef],
    ) -> Result<(), Failure> {
        if kinds.iter().any(|kind| kind.covers(&document.object)) {
            let whole = to_value(&document.json).map_err(|error| document.origin.fault(error))?;
            self.cluster.custom.put(&in_default_namespace(&document.object), whole);
        }
        Ok(())
    }

    /// A snapshot holds only the fields that its author's policies read. A resource that may lack
    /// some must not pass for whole.
    pub(super) fn forget_unrecorded(&mut self, marker: &Value, kinds: &[ObjectRef]) {
        for kind in kinds {
            if !marker::records(marker, kind, &self.policies.reads_of(kind)) {
                self.cluster.custom.forget(kind);
                self.cluster.custom.set_doubt(kind, Some(NOT_RECORDED));
            }
        }
    }

    pub(super) async fn list_for_operators(
        &mut self,
        api: &Api,
        namespace: Option<&str>,
        kinds: &[ObjectRef],
    ) {
        for kind in kinds {
            let listing = live::resources(api, kind, namespace, |name, json| {
                let Ok(whole) = to_value(json) else { return };
                self.cluster.custom.put(&name, whole);
                // The index drops the last applied manifest, which an update is merged by.
                let _ = self.store_if_wanted(&name, json);
            });
            let doubt = listing.await.err();
            self.cluster.custom.set_doubt(kind, doubt);
        }
    }

    /// A note for each kind among `subjects` that a user would expect to be judged, and that lacks a
    /// policy for that.
    pub fn kinds_without_policy<'s>(
        &self,
        subjects: impl Iterator<Item = &'s ObjectRef>,
    ) -> BTreeSet<String> {
        let shipped = LazyCell::new(|| Policies::new(Policy::built_in(), Settings::default()));
        let notes = subjects.filter(|one| kinds::of(one).is_none()).filter_map(|subject| {
            let lacking = if self.policies.describe(subject) {
                self.policies.fit.is_empty().then_some("FitPolicy")?
            } else {
                shipped.describe(subject).then_some("OperatorPolicy for it")?
            };
            Some(format!("{} is not judged, because there is no {lacking}", subject.kind))
        });
        notes.collect()
    }

    /// One note for each reason.
    pub(super) fn unknown_resources(&self) -> Vec<String> {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for kind in self.policies.custom_kinds() {
            if let Some(reason) = self.cluster.custom.doubt(&kind) {
                by_reason.entry(reason).or_default().push(kind.qualified_kind());
            }
        }
        let notes = by_reason.into_iter().map(|(reason, kinds)| {
            let kinds = some_of(&kinds, 2);
            format!("cannot read {kinds} ({reason}): those that exist are not judged")
        });
        notes.collect()
    }
}
