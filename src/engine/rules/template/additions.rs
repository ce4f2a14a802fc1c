//! What Plimsoll has added to a template, how that is recorded, and how it is taken back out.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::engine::rules::scrape::Copied;
use crate::engine::rules::spread::{Holder, Injection};
use crate::objects::affinity::{Inclusion, PodTerm, SpreadConstraint};
use crate::objects::labels::Labels;
use crate::objects::selector::Selector;
use crate::objects::workload::{PodSet, Template};
use crate::objects::{FieldError, Json};

/// The annotation that holds an [`Injection`] as JSON.
pub(super) const SPREAD_RECORD: &str = "plimsoll.dev/spread-injected";
pub(super) const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub(super) const TERMS: &str =
    "/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution";
pub(super) const CONSTRAINTS: &str = "/spec/topologySpreadConstraints";

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Additions {
    /// Anti-affinity terms and spread constraints.
    pub injection: Injection,
    /// Scrape annotations.
    pub copied: Copied,
}

impl Additions {
    /// A record that cannot be read counts as none.
    pub fn recorded_in(annotations: &Labels) -> Self {
        let injection =
            annotations.get(SPREAD_RECORD).and_then(|record| serde_json::from_str(record).ok());
        Self { injection: injection.unwrap_or_default(), copied: Copied::recorded_in(annotations) }
    }

    pub fn in_template(template: &Value) -> Result<Self, FieldError> {
        Ok(Self::recorded_in(Json::Tree(template).read::<Template>()?.annotations()))
    }

    pub fn is_empty(&self) -> bool {
        self.injection.is_empty() && self.copied.is_empty()
    }

    /// The copied annotations, and the records of both rules.
    pub fn annotations(&self) -> serde_json::Map<String, Value> {
        let copied = self.copied.annotations().into_iter();
        let mut all: serde_json::Map<_, _> =
            copied.map(|(key, value)| (key, value.into())).collect();
        if !self.injection.is_empty() {
            let record = serde_json::to_string(&self.injection).unwrap_or_default();
            all.insert(SPREAD_RECORD.into(), record.into());
        }
        all
    }

    /// Removes the records, and what they describe wherever it is still as we added it. What has
    /// been edited since is the user's, and stays. `selector` is the workload's, which injected
    /// terms copy.
    pub fn removed_from(&self, mut template: Value, selector: Option<&Selector>) -> Value {
        let injection = &self.injection;
        self.remove_annotations(&mut template);
        remove_items(&mut template, TERMS, |term: PodTerm| self.has_term(&term, selector));
        remove_items(&mut template, CONSTRAINTS, |constraint: SpreadConstraint| {
            is_injected_constraint(&constraint, injection, selector)
        });
        if !self.is_empty() {
            remove_empty_holders(&mut template, injection.created);
        }
        template
    }

    /// The same for a template as the index has it.
    pub fn taken_from(&self, pod_set: &PodSet) -> PodSet {
        let (mut bare, selector) = (pod_set.clone(), pod_set.selector.as_ref());
        let Template { metadata, spec } = &mut bare.template;
        if let Some(annotations) = metadata.as_mut().and_then(|own| own.annotations.as_mut()) {
            *annotations = self.copied.removed_from(annotations);
        }
        if let Some(constraints) = &mut spec.topology_spread_constraints {
            constraints.retain(|own| !is_injected_constraint(own, &self.injection, selector));
        }
        let anti_affinity = spec.affinity.as_mut().and_then(|all| all.pod_anti.as_mut());
        if let Some(terms) = anti_affinity.and_then(|both| both.required.as_mut()) {
            terms.retain(|term| !self.has_term(term, selector));
        }
        bare
    }

    /// Without the terms and constraints that somebody has deleted or edited since.
    pub fn still_in(mut self, pod_set: &PodSet) -> Self {
        let (spec, selector) = (&pod_set.template.spec, pod_set.selector.as_ref());
        let recorded = self.injection.clone();
        self.injection.anti_affinity.retain(|key| {
            spec.anti_affinity_terms().iter().any(|term| is_injected_term(term, key, selector))
        });
        self.injection.topology_spread.retain(|key, _| {
            let mut on_key = spec.required_spread().filter(|own| own.topology_key == *key);
            on_key.any(|own| is_injected_constraint(own, &recorded, selector))
        });
        if self.injection.topology_spread.is_empty() {
            self.injection.match_label_keys.clear();
        }
        self
    }

    fn has_term(&self, term: &PodTerm, selector: Option<&Selector>) -> bool {
        self.injection.anti_affinity.iter().any(|key| is_injected_term(term, key, selector))
    }

    /// Removes both rules' records, and the copied annotations that have not been edited.
    pub fn remove_annotations(&self, template: &mut Value) {
        if let Some(Value::Object(annotations)) = template.pointer_mut("/metadata/annotations") {
            annotations.retain(|key, value| {
                key != SPREAD_RECORD && !self.copied.owns(key, value.as_str().unwrap_or_default())
            });
        }
    }
}

pub(super) fn is_injected_term(term: &PodTerm, key: &str, selector: Option<&Selector>) -> bool {
    *term
        == PodTerm {
            label_selector: selector.cloned(),
            topology_key: key.into(),
            ..PodTerm::default()
        }
}

fn is_injected_constraint(
    constraint: &SpreadConstraint,
    injection: &Injection,
    selector: Option<&Selector>,
) -> bool {
    // Every field is named, so that one which is added to the type must be compared here too.
    let SpreadConstraint {
        max_skew,
        topology_key,
        when_unsatisfiable: _,
        label_selector,
        min_domains: None,
        node_affinity_policy: None,
        // API servers before 1.26 drop this field, and those before 1.27 the next.
        node_taints_policy: None | Some(Inclusion::Honor),
        match_label_keys,
    } = constraint
    else {
        return false;
    };
    constraint.is_required()
        && injection.topology_spread.get(topology_key) == Some(max_skew)
        && label_selector.as_ref() == selector
        && (match_label_keys.is_empty() || *match_label_keys == injection.match_label_keys)
}

fn remove_items<T: DeserializeOwned>(
    template: &mut Value,
    list: &str,
    is_ours: impl Fn(T) -> bool,
) {
    if let Some(Value::Array(items)) = template.pointer_mut(list) {
        items.retain(|item| !T::deserialize(item).is_ok_and(&is_ours));
    }
}

/// For comparing templates, in which an empty `affinity` and none mean the same.
pub(super) fn without_empty_holders(mut template: Value) -> Value {
    remove_empty_holders(&mut template, Some(Holder::Affinity));
    template
}

/// Removes the lists and mappings that can hold additions, if they are empty. The API server drops
/// the first three anyway. It keeps an empty `podAntiAffinity` or `affinity`, so those go only up
/// to `outermost`: one that the user wrote must stay, or the template would differ from theirs.
fn remove_empty_holders(template: &mut Value, outermost: Option<Holder>) {
    remove_if_empty(template, "/metadata", "annotations");
    remove_if_empty(template, "/spec", "topologySpreadConstraints");
    remove_if_empty(template, "/spec/affinity/podAntiAffinity", REQUIRED);
    if outermost.is_some() {
        remove_if_empty(template, "/spec/affinity", "podAntiAffinity");
    }
    if outermost == Some(Holder::Affinity) {
        remove_if_empty(template, "/spec", "affinity");
    }
}

fn remove_if_empty(template: &mut Value, parent: &str, key: &str) {
    let Some(Value::Object(fields)) = template.pointer_mut(parent) else { return };
    let is_empty = match fields.get(key) {
        Some(Value::Null) => true,
        Some(Value::Array(items)) => items.is_empty(),
        Some(Value::Object(inner)) => inner.is_empty(),
        _ => false,
    };
    if is_empty {
        fields.shift_remove(key);
    }
}
