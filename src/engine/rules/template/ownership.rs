//! Tells our additions from the same thing written by the user.
//!
//! If a user writes the very value that we added, the template does not show it, and we would later
//! take away what is theirs. It shows in the manifest that `kubectl apply` keeps, or in
//! `managedFields`. The API server works those out before it calls a webhook, so what we add has no
//! manager. A client that sends our record as well, in an export or a rollback, claims nothing.

use serde_json::{Value, json};

use super::additions::{Additions, CONSTRAINTS, SPREAD_RECORD, TERMS, is_injected_term};
use crate::engine::rules::spread;
use crate::objects::meta::{applied_fields, last_applied, managers_of};
use crate::objects::workload::{PodSetRef, Template};
use crate::objects::{Json, scrape};

/// A workload as it is sent, and by whom.
#[derive(Clone, Copy)]
pub(super) struct Ownership<'a> {
    pub pod_set: PodSetRef<'a>,
    pub object: &'a Value,
    pub field_manager: &'a str,
}

impl<'a> Ownership<'a> {
    /// The recorded additions, less what the user has since written themselves. `policies` are
    /// those that the workload picks now.
    pub fn still_ours(self, recorded: &Additions, policies: &[&spread::Policy]) -> Additions {
        let mut ours = recorded.clone();
        let manifest = self.last_applied_template().unwrap_or_default();

        let record_managers = self.annotation_managers(scrape::RECORD);
        ours.copied.values.retain(|key, _| {
            let managers = self.annotation_managers(key);
            manifest.annotations().get(key).is_none()
                && managers.iter().all(|manager| record_managers.contains(manager))
        });

        ours.injection.anti_affinity.retain(|key| {
            // On reinvocation, a term that we have just added sits in the client's list and looks
            // applied. So `managedFields` is trusted only for a term that we would not add now.
            let is_applied = !asks_for_term(policies, key) && self.terms_are_applied(recorded);
            !is_applied && !self.has_term(&manifest, key)
        });

        ours.injection.topology_spread.retain(|key, _| {
            !self.constraint_is_applied(key)
                && manifest.spec.required_spread().all(|constraint| constraint.topology_key != *key)
        });
        ours
    }

    /// The template in the manifest that `kubectl apply` last sent.
    fn last_applied_template(self) -> Option<Template> {
        let manifest = last_applied(self.object)?;
        let pointer = self.pod_set.workload.kind.template_pointer;
        let template: Template = Json::Tree(manifest.pointer(pointer)?).read().ok()?;
        Additions::recorded_in(template.annotations()).is_empty().then_some(template)
    }

    fn annotation_managers(self, key: &str) -> Vec<&'a str> {
        let mut path: Vec<&str> = self.pod_set.workload.kind.annotations_path().collect();
        path.push(key);
        managers_of(self.object, &path)
    }

    fn has_term(self, template: &Template, key: &str) -> bool {
        let selector = self.pod_set.selector.as_ref();
        template.spec.anti_affinity_terms().iter().any(|term| is_injected_term(term, key, selector))
    }

    /// Whether a server-side apply wrote every anti-affinity term. The list is atomic, so its
    /// manager also owns a term that we appended. The answer is certain in two cases: this request
    /// is that apply, or the list has only the recorded terms, so that the manager wrote no other.
    fn terms_are_applied(self, recorded: &Additions) -> bool {
        let terms = self.pod_set.template.spec.anti_affinity_terms();
        let has_no_other = terms.len() <= recorded.injection.anti_affinity.len();
        self.appliers_of(TERMS).any(|(manager, _)| manager == self.field_manager || has_no_other)
    }

    /// Whether a server-side apply wrote the required constraint on a topology key.
    fn constraint_is_applied(self, key: &str) -> bool {
        let item =
            format!("k:{}", json!({"topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}));
        self.appliers_of(CONSTRAINTS).any(|(_, items)| items.get(&item).is_some())
    }

    /// The managers that have applied a list of the template, with what they own of it.
    fn appliers_of(self, list: &'static str) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let template = self.pod_set.workload.kind.template_pointer;
        let pointer = [template, list].concat().replace('/', "/f:");
        let record_managers = self.annotation_managers(SPREAD_RECORD);
        applied_fields(self.object)
            .filter(move |(manager, _)| !record_managers.contains(manager))
            .filter_map(move |(manager, fields)| Some((manager, fields.pointer(&pointer)?)))
    }
}

fn asks_for_term(policies: &[&spread::Policy], key: &str) -> bool {
    let mut terms = policies.iter().flat_map(|policy| &policy.spec.anti_affinity);
    terms.any(|term| term.topology_key == key)
}
