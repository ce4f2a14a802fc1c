//! Spread: which anti-affinity terms and spread constraints a workload should be given.

mod advice;
#[cfg(test)]
mod tests;
mod wording;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::advice::{advise, audit};
pub use self::wording::{injected, removed};
use super::Context;
use crate::objects::pod::PodTerm;
use crate::objects::workload::PodSetRef;
use crate::policy::{Active, SpreadPolicySpec};

pub const LABEL: &str = "plimsoll.dev/spread";

pub type Policy = Active<SpreadPolicySpec>;

/// What is injected. As JSON, it is also the record that the template keeps.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Injection {
    /// The topology key of each term.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub anti_affinity: Vec<String>,
    /// The topology key and `maxSkew` of each constraint.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub topology_spread: BTreeMap<String, i32>,
    /// The outermost mapping that was added to hold the terms, and so goes with them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub made: Option<Holder>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Holder {
    Affinity,
    PodAntiAffinity,
}

impl Injection {
    pub fn is_empty(&self) -> bool {
        self.anti_affinity.is_empty() && self.topology_spread.is_empty()
    }
}

fn can_spread(pod_set: PodSetRef) -> bool {
    pod_set.workload.kind.takes_spread
        && pod_set.selector.as_ref().is_some_and(|selector| !selector.is_empty())
}

/// The policies that a workload's labels pick.
pub fn policies<'a>(pod_set: PodSetRef, context: Context<'a>) -> Vec<&'a Policy> {
    let (meta, value) = (pod_set.meta(), pod_set.meta().labels.get(LABEL));
    let picked = |policy: &&Policy| {
        policy.spec.value.as_deref().is_none_or(|claimed| Some(claimed) == value)
            && context.selects(&policy.spec.r#match, meta)
    };
    if can_spread(pod_set) {
        context.policies.spread.iter().filter(picked).collect()
    } else {
        Vec::new()
    }
}

/// What the policies ask for and the template does not have.
pub fn plan(pod_set: PodSetRef, policies: &[&Policy], context: Context) -> Injection {
    let spec = &pod_set.set.template.spec;
    let mut injection = Injection::default();
    for policy in policies {
        for key in policy.spec.anti_affinity.iter().map(|rule| &rule.topology_key) {
            let has_it = spec
                .anti_affinity_terms()
                .iter()
                .any(|term| term.topology_key == *key && selects_own(term, pod_set, context));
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
    if !injection.anti_affinity.is_empty() {
        injection.made = match &spec.affinity {
            None => Some(Holder::Affinity),
            Some(affinity) => affinity.against_pods.is_none().then_some(Holder::PodAntiAffinity),
        };
    }
    injection
}

fn selects_own(term: &PodTerm, pod_set: PodSetRef, context: Context) -> bool {
    let (namespace, labels) = (pod_set.namespace(), pod_set.template.labels());
    term.resolved(labels).selects(labels)
        && term.covers(namespace, namespace, || context.cluster.namespace_labels(namespace))
}
