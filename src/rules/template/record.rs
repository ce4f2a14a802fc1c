//! The records that a template keeps of what was injected, and taking exactly that back out.

use serde::Deserialize;
use serde_json::Value;

use crate::objects::meta::{last_applied, managers_of};
use crate::objects::pod::{PodTerm, SpreadConstraint};
use crate::objects::read_value;
use crate::objects::selector::Selector;
use crate::objects::workload::{PodSetRef, Template};
use crate::rules::scrape::Copied;
use crate::rules::spread::{Holder, Injection};

/// An [`Injection`] as JSON.
const SPREAD_RECORD: &str = "plimsoll.dev/spread-injected";
pub(super) const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Records {
    pub injection: Injection,
    pub copied: Copied,
}

impl Records {
    pub fn of(template: &Template) -> Self {
        let annotations = template.annotations();
        let injection =
            annotations.get(SPREAD_RECORD).and_then(|record| serde_json::from_str(record).ok());
        Self { injection: injection.unwrap_or_default(), copied: Copied::recorded_in(annotations) }
    }

    pub fn is_empty(&self) -> bool {
        self.injection.is_empty() && self.copied.is_empty()
    }

    pub fn annotations(&self) -> impl Iterator<Item = (String, String)> {
        let spread = (!self.injection.is_empty())
            .then(|| serde_json::to_string(&self.injection).unwrap_or_default());
        self.copied
            .annotations()
            .into_iter()
            .chain(spread.map(|record| (SPREAD_RECORD.into(), record)))
    }

    /// Gives up what the user has since written in their own manifest, with the very value that was injected.
    pub fn without_written(mut self, pod_set: PodSetRef, object: &Value) -> Self {
        let pointer = pod_set.workload.kind.template_pointer;
        let manifest = last_applied(object)
            .and_then(|manifest| read_value::<Template>(manifest.pointer(pointer)?.clone()).ok());
        // A manifest that holds our records was exported from a cluster, and claims nothing.
        let manifest =
            manifest.filter(|manifest| Self::of(manifest).is_empty()).unwrap_or_default();
        let managers = |key: &str| {
            managers_of(
                object,
                &pointer
                    .split('/')
                    .skip(1)
                    .chain(["metadata", "annotations", key])
                    .collect::<Vec<_>>(),
            )
        };
        let keepers = managers(Copied::RECORD);
        self.copied.values.retain(|key, _| {
            manifest.annotations().get(key).is_none()
                && managers(key).iter().all(|manager| keepers.contains(manager))
        });

        let selector = pod_set.selector.as_ref();
        let (terms, spread) =
            (manifest.spec.anti_affinity_terms(), || manifest.spec.required_spread());
        self.injection
            .anti_affinity
            .retain(|key| !terms.iter().any(|term| is_our_term(term, key, selector)));
        self.injection
            .topology_spread
            .retain(|key, _| spread().all(|constraint| constraint.topology_key != *key));
        self
    }

    /// Removes the records, and what they describe wherever it is still as it was injected.
    pub fn strip(&self, mut template: Value, selector: Option<&Selector>) -> Value {
        let Self { injection, copied } = self;
        if let Some(annotations) =
            template.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut)
        {
            annotations.retain(|key, value| {
                key != SPREAD_RECORD && !copied.owns(key, value.as_str().unwrap_or_default())
            });
        }
        let terms = format!("/spec/affinity/podAntiAffinity/{REQUIRED}");
        remove_items(&mut template, &terms, |term: PodTerm| {
            injection.anti_affinity.iter().any(|key| is_our_term(&term, key, selector))
        });
        // `nodeTaintsPolicy` is not compared, since API servers before 1.26 drop it.
        remove_items(
            &mut template,
            "/spec/topologySpreadConstraints",
            |constraint: SpreadConstraint| {
                constraint.is_required()
                    && constraint.label_selector.as_ref() == selector
                    && constraint.min_domains.is_none()
                    && injection.topology_spread.get(&constraint.topology_key)
                        == Some(&constraint.max_skew)
            },
        );

        let holders = match injection.made {
            Some(Holder::Affinity) => &HOLDERS[..],
            Some(Holder::PodAntiAffinity) => &HOLDERS[..4],
            None => &HOLDERS[..3],
        };
        if self.is_empty() { template } else { without_empty(template, holders) }
    }
}

fn is_our_term(term: &PodTerm, key: &str, selector: Option<&Selector>) -> bool {
    *term
        == PodTerm {
            label_selector: selector.cloned(),
            topology_key: key.into(),
            ..PodTerm::default()
        }
}

fn remove_items<T: for<'a> Deserialize<'a>>(
    template: &mut Value,
    list: &str,
    is_ours: impl Fn(T) -> bool,
) {
    if let Some(items) = template.pointer_mut(list).and_then(Value::as_array_mut) {
        items.retain(|item| !T::deserialize(item).is_ok_and(&is_ours));
    }
}

/// What can hold something of ours, as a parent and a key, innermost first.
const HOLDERS: [(&str, &str); 5] = [
    ("/metadata", "annotations"),
    ("/spec", "topologySpreadConstraints"),
    ("/spec/affinity/podAntiAffinity", REQUIRED),
    ("/spec/affinity", "podAntiAffinity"),
    ("/spec", "affinity"),
];

/// For comparing templates: an empty holder and none mean the same.
pub(super) fn without_empty_holders(template: Value) -> Value {
    without_empty(template, &HOLDERS)
}

fn without_empty(mut template: Value, holders: &[(&str, &str)]) -> Value {
    let is_empty = |value: &Value| {
        value.is_null()
            || value.as_array().is_some_and(Vec::is_empty)
            || value.as_object().is_some_and(serde_json::Map::is_empty)
    };
    for (parent, key) in holders {
        if let Some(fields) = template.pointer_mut(parent).and_then(Value::as_object_mut)
            && fields.get(*key).is_some_and(is_empty)
        {
            fields.shift_remove(*key);
        }
    }
    template
}
