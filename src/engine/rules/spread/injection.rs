//! What the policies ask for and a template does not have.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::engine::policy::{Active, SpreadPolicySpec};
use crate::engine::rules::{Context, Operator};
use crate::objects::affinity::{Inclusion, PodTerm, SpreadConstraint};
use crate::objects::workload::{Ownership, PodSet, PodSetRef, Suffix};

/// The label by which a workload picks a policy.
pub const LABEL: &str = "plimsoll.dev/spread";

pub type Policy = Active<SpreadPolicySpec>;

/// What is injected. As JSON it is also the record that the template keeps, which is a released
/// format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Injection {
    /// The topology key of each term.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub anti_affinity: Vec<String>,
    /// The topology key and `maxSkew` of each constraint.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub topology_spread: BTreeMap<String, i32>,
    /// The labels by which the constraints count one revision's pods alone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_label_keys: Vec<String>,
    /// The outermost mapping that had to be created to hold the terms, and so is removed with them.
    #[serde(rename = "made", skip_serializing_if = "Option::is_none")]
    pub created: Option<Holder>,
}

/// A mapping in a pod's spec that anti-affinity terms sit in.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Holder {
    Affinity,
    PodAntiAffinity,
}

impl Injection {
    /// The pod set as it is read once it has been patched.
    pub fn applied_to(&self, pod_set: &PodSet) -> PodSet {
        let (mut injected, label_selector) = (pod_set.clone(), &pod_set.selector);
        let spec = &mut injected.template.spec;
        let terms = self.anti_affinity.iter().map(|key| PodTerm {
            label_selector: label_selector.clone(),
            topology_key: key.clone(),
            ..PodTerm::default()
        });
        let anti_affinity = spec.affinity.get_or_insert_default().pod_anti.get_or_insert_default();
        anti_affinity.required.get_or_insert_default().extend(terms);
        let constraints = self.topology_spread.iter().map(|(key, max_skew)| SpreadConstraint {
            label_selector: label_selector.clone(),
            topology_key: key.clone(),
            max_skew: *max_skew,
            when_unsatisfiable: "DoNotSchedule".into(),
            node_taints_policy: Some(Inclusion::Honor),
            match_label_keys: self.match_label_keys.clone(),
            ..SpreadConstraint::default()
        });
        spec.topology_spread_constraints.get_or_insert_default().extend(constraints);
        injected
    }

    /// Whether the two differ at most in the mappings that hold them.
    pub fn places_like(&self, other: &Self) -> bool {
        (&self.anti_affinity, &self.topology_spread, &self.match_label_keys)
            == (&other.anti_affinity, &other.topology_spread, &other.match_label_keys)
    }

    pub fn is_empty(&self) -> bool {
        self.anti_affinity.is_empty() && self.topology_spread.is_empty()
    }
}

/// Injected terms copy the workload's selector, so an empty one would repel every pod.
pub(super) fn can_spread(pod_set: PodSetRef) -> bool {
    pod_set.workload.kind.takes_spread
        && pod_set.selector.as_ref().is_some_and(|selector| !selector.is_empty())
}

/// The workload's own or, since many charts can set no other, its pod template's.
pub fn label_of(pod_set: PodSetRef<'_>) -> Option<&str> {
    pod_set.meta().labels.get(LABEL).or_else(|| pod_set.set.template.labels().get(LABEL))
}

/// The policies that a workload's labels pick, strictest first.
pub fn picked<'a>(pod_set: PodSetRef, context: Context<'a>) -> Vec<&'a Policy> {
    if !can_spread(pod_set) {
        return Vec::new();
    }
    let meta = pod_set.meta();
    let value = label_of(pod_set);
    let picked = context.policies.spread.iter().filter(|policy| {
        let is_named = policy.spec.value.is_none() || policy.spec.value.as_deref() == value;
        is_named && context.selects(&policy.spec.r#match, meta)
    });
    picked.collect()
}

/// Those of them that apply. An operator's workload gets only what its label asks for, and nothing
/// if the operator would fight it.
pub fn policies<'a>(pod_set: PodSetRef, context: Context<'a>) -> Vec<&'a Policy> {
    let mut policies = picked(pod_set, context);
    if let Some(operator) = Operator::of(pod_set.workload) {
        policies.retain(|policy| !operator.loops && policy.spec.value.is_some());
    }
    policies
}

pub fn injection_for(pod_set: PodSetRef, policies: &[&Policy], context: Context) -> Injection {
    let spec = &pod_set.template.spec;
    let mut injection = Injection::default();
    for policy in policies {
        for key in policy.spec.anti_affinity.iter().map(|rule| &rule.topology_key) {
            let has_it =
                self_repelling_terms(pod_set, context).any(|term| term.topology_key == *key);
            if !has_it && !injection.anti_affinity.contains(key) {
                injection.anti_affinity.push(key.clone());
            }
        }
        for rule in &policy.spec.topology_spread {
            // A second required constraint on one key is invalid, whatever the first one selects.
            if spec.required_spread().all(|constraint| constraint.topology_key != rule.topology_key)
            {
                let skew = injection
                    .topology_spread
                    .entry(rule.topology_key.clone())
                    .or_insert(rule.max_skew);
                *skew = rule.max_skew.min(*skew);
            }
        }
    }
    if !injection.topology_spread.is_empty() {
        injection.match_label_keys.extend(revision_label(pod_set).map(Into::into));
    }
    if !injection.anti_affinity.is_empty() {
        injection.created = match &spec.affinity {
            None => Some(Holder::Affinity),
            Some(affinity) if affinity.pod_anti.is_none() => Some(Holder::PodAntiAffinity),
            Some(_) => None,
        };
    }
    injection
}

/// A Deployment's old pods are still there while its new ones are placed. If they counted, the new
/// ones could end up uneven once they have gone. The API server refuses a key that the selector has.
fn revision_label(pod_set: PodSetRef) -> Option<&'static str> {
    let Ownership::Through { suffix: Suffix::Label(key), .. } = pod_set.ownership else {
        return None;
    };
    pod_set.selector.as_ref()?.keys().all(|own| own != *key).then_some(key)
}

/// The template's required anti-affinity terms that select its own pods.
pub(super) fn self_repelling_terms<'a>(
    pod_set: PodSetRef<'a>,
    context: Context,
) -> impl Iterator<Item = &'a PodTerm> {
    let template = &pod_set.set.template;
    let namespace = pod_set.namespace();
    template.spec.anti_affinity_terms().iter().filter(move |term| {
        term.resolved(template.labels()).selects(template.labels())
            && term.covers(namespace, namespace, || context.cluster.namespace_labels(namespace))
    })
}
