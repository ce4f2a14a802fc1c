//! PodDisruptionBudgets.

use std::fmt;

use serde::Deserialize;

use crate::objects::labels::Labels;
use crate::objects::meta::{Meta, Owner};
use crate::objects::selector::Selector;
use crate::objects::workload::{IntOrString, POD_INDEX, POD_NAME, is_per_pod_label, ordinal};

#[derive(Debug, Deserialize)]
#[serde(from = "BudgetObject")]
pub struct Budget {
    /// Without the labels that number a set's pods, which no shape has. `None` selects nothing.
    pub selector: Option<Selector>,
    /// What it asks of those labels.
    per_pod: Selector,
    pub threshold: Threshold,
    /// `unhealthyPodEvictionPolicy: AlwaysAllow`.
    pub always_allows_unready: bool,
    /// An operator that made it, and may change it.
    pub owner: Option<Owner>,
    pub labels: Labels,
    pub accept: Option<Box<str>>,
    /// How many pods its controller expects, if it has counted them for the present spec.
    pub reported_expected: Option<i64>,
    pub has_failed_to_sync: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Threshold {
    MinAvailable(IntOrString),
    MaxUnavailable(IntOrString),
    Neither,
}

impl Threshold {
    /// Whether it allows no eviction, however many pods there are.
    pub fn never_allows(&self) -> bool {
        match self {
            Self::MinAvailable(IntOrString::Int(_)) => false,
            Self::MinAvailable(percentage) => percentage.rounded_up(100) >= 100,
            Self::MaxUnavailable(most) => most.rounded_up(100) <= 0,
            Self::Neither => true,
        }
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::MinAvailable(least) => write!(f, "minAvailable: {least}"),
            Self::MaxUnavailable(most) => write!(f, "maxUnavailable: {most}"),
            Self::Neither => f.write_str("neither minAvailable nor maxUnavailable"),
        }
    }
}

impl Budget {
    /// Whether it selects some pod of a shape with these labels.
    pub fn selects(&self, labels: &Labels) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(labels))
    }

    /// Equal for the budgets of a namespace that select the same pods.
    pub fn selection(&self) -> impl std::hash::Hash {
        (&self.selector, &self.per_pod)
    }

    /// Whether it selects the pod of this name, given that `selector` matches its shape.
    pub fn selects_pod_named(&self, name: &str) -> bool {
        if self.selects_every_replica() {
            return true;
        }
        let index = ordinal(name).map(|number| (POD_INDEX, number.to_string()));
        self.per_pod.matches(&index.into_iter().chain([(POD_NAME, name.into())]).collect())
    }

    pub fn selects_every_replica(&self) -> bool {
        self.per_pod.is_empty()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetObject {
    api_version: String,
    metadata: Meta,
    spec: BudgetSpec,
    status: BudgetStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetSpec {
    selector: Option<Selector>,
    min_available: Option<IntOrString>,
    max_unavailable: Option<IntOrString>,
    unhealthy_pod_eviction_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetStatus {
    observed_generation: i64,
    expected_pods: i32,
    conditions: Vec<Reason>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reason {
    reason: String,
}

impl From<BudgetObject> for Budget {
    fn from(BudgetObject { api_version, metadata, spec, status }: BudgetObject) -> Self {
        let has_failed_to_sync = status.conditions.iter().any(|one| one.reason == "SyncFailed");
        let is_observed = status.observed_generation >= metadata.generation.max(1);
        // An empty selector selects every pod in v1, and none in v1beta1.
        // The items of a list have no version. There the old controller shows by its status.
        let counts_none = is_observed && status.conditions.is_empty() && status.expected_pods == 0;
        let is_beta = api_version == "policy/v1beta1" || counts_none;
        let selector = spec.selector.filter(|selector| !(is_beta && selector.is_empty()));
        Self {
            per_pod: selector.as_ref().map(|one| one.about(is_per_pod_label)).unwrap_or_default(),
            selector: selector.map(|one| one.about(|key| !is_per_pod_label(key))),
            threshold: match (spec.max_unavailable, spec.min_available) {
                (Some(most), _) => Threshold::MaxUnavailable(most),
                (None, Some(least)) => Threshold::MinAvailable(least),
                (None, None) => Threshold::Neither,
            },
            always_allows_unready: spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
            accept: metadata.accept(),
            owner: metadata.owner_references.into_iter().next(),
            labels: metadata.labels,
            reported_expected: is_observed.then_some(status.expected_pods.into()),
            has_failed_to_sync,
        }
    }
}
