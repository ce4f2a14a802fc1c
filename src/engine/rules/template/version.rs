//! A workload's pod template with our additions, and without them.

use serde_json::Value;

use super::additions::{Additions, without_empty_holders};
use super::patch;
use crate::objects::workload::{PodSet, PodSetRef, Workload};
use crate::objects::{FieldError, Json};

/// The workload as it is sent, or as it is stored.
pub(super) struct Version<'a> {
    pub pod_set: PodSetRef<'a>,
    pub object: &'a Value,
    pub template: &'a Value,
    pub recorded: Additions,
}

impl<'a> Version<'a> {
    pub fn new(pod_set: PodSetRef<'a>, object: &'a Value) -> Self {
        let template = object.pointer(pod_set.workload.kind.template_pointer).unwrap_or_default();
        Self {
            pod_set,
            object,
            template,
            recorded: Additions::recorded_in(pod_set.template.annotations()),
        }
    }

    pub fn bare(&self, ours: &Additions) -> Result<Bare<'a>, FieldError> {
        let template = ours.removed_from(self.template.clone(), self.pod_set.selector.as_ref());
        let set = PodSet { template: Json::Tree(&template).read()?, ..self.pod_set.set.clone() };
        Ok(Bare { workload: self.pod_set.workload, set, template })
    }

    /// Whether the two differ in nothing but the scrape annotations that are ours.
    pub fn differs_in_copy_alone(&self, other: &Self) -> Result<bool, FieldError> {
        Ok(self.recorded.injection == other.recorded.injection
            && without_our_annotations(self.template)? == without_our_annotations(other.template)?)
    }
}

/// A template with our additions taken out.
pub(super) struct Bare<'a> {
    workload: &'a Workload,
    set: PodSet,
    template: Value,
}

impl Bare<'_> {
    pub fn pod_set(&self) -> PodSetRef<'_> {
        PodSetRef { workload: self.workload, set: &self.set }
    }

    pub fn with(&self, additions: &Additions) -> Result<Value, FieldError> {
        let mut template = self.template.clone();
        json_patch::patch(&mut template, &patch::adding(additions, self.pod_set(), ""))
            .map_err(|error| FieldError::new("spec.template", error.to_string()))?;
        Ok(template)
    }
}

/// The template with injected terms and constraints still in it, but no record and no copy.
pub(super) fn without_our_annotations(template: &Value) -> Result<Value, FieldError> {
    let recorded = Additions::in_template(template)?;
    let mut template = template.clone();
    recorded.remove_annotations(&mut template);
    Ok(without_empty_holders(template))
}
