//! A pod's rules about nodes and other pods: affinity, anti-affinity and spread constraints.

use std::borrow::Cow;

use serde::Deserialize;

use super::labels::Labels;
use super::meta::Unread;
use super::selector::{NodeSelector, Operator, Selector};

pub const ARCH: &str = "kubernetes.io/arch";
pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const ZONE_KEYS: [&str; 2] = [ZONE, "failure-domain.beta.kubernetes.io/zone"];

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Affinity {
    #[serde(rename = "nodeAffinity")]
    pub node: Option<Required<NodeSelector>>,
    #[serde(rename = "podAffinity")]
    pub pod: Option<Required<Vec<PodTerm>>>,
    #[serde(rename = "podAntiAffinity")]
    pub pod_anti: Option<Required<Vec<PodTerm>>>,
}

/// The hard half of an affinity. Preferences never stop a pod from being placed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
pub struct Required<T> {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<T>,
    #[serde(default, rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Preferred,
}

impl<T> Required<T> {
    pub fn only(required: Option<T>) -> Self {
        Self { required, preferred: Preferred::default() }
    }
}

/// What a quota's scope reads of the preferences.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Vec<WeightedTerm>")]
pub struct Preferred {
    pub names_namespaces: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WeightedTerm {
    pod_affinity_term: TermScope,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TermScope {
    namespaces: Vec<String>,
    namespace_selector: Option<Unread>,
}

impl From<Vec<WeightedTerm>> for Preferred {
    fn from(terms: Vec<WeightedTerm>) -> Self {
        let mut scopes = terms.iter().map(|term| &term.pod_affinity_term);
        Self {
            names_namespaces: scopes
                .any(|scope| !scope.namespaces.is_empty() || scope.namespace_selector.is_some()),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodTerm {
    pub label_selector: Option<Selector>,
    pub topology_key: String,
    pub namespaces: Vec<String>,
    pub namespace_selector: Option<Selector>,
    pub match_label_keys: Vec<String>,
    pub mismatch_label_keys: Vec<String>,
}

impl PodTerm {
    pub fn selects(&self, labels: &Labels) -> bool {
        self.label_selector.as_ref().is_some_and(|selector| selector.matches(labels))
    }

    pub fn names_namespaces(&self) -> bool {
        !self.namespaces.is_empty() || self.namespace_selector.is_some()
    }

    /// Whether a term that a pod in `home` holds looks at `namespace`, whose labels are asked for
    /// only if they matter.
    pub fn covers<'a>(
        &self,
        home: &str,
        namespace: &str,
        labels: impl FnOnce() -> Cow<'a, Labels>,
    ) -> bool {
        if !self.names_namespaces() {
            return home == namespace;
        }
        if self.namespaces.iter().any(|listed| listed == namespace) {
            return true;
        }
        self.namespace_selector
            .as_ref()
            .is_some_and(|selector| selector.is_empty() || selector.matches(&labels()))
    }

    /// The term as a pod with these labels would hold it: with `matchLabelKeys` and
    /// `mismatchLabelKeys` merged into the selector.
    #[must_use]
    pub fn resolved(&self, own: &Labels) -> Self {
        let mut term =
            Self { match_label_keys: Vec::new(), mismatch_label_keys: Vec::new(), ..self.clone() };
        if let Some(selector) = &mut term.label_selector {
            selector.merge_keys(&self.match_label_keys, Operator::In, own);
            selector.merge_keys(&self.mismatch_label_keys, Operator::NotIn, own);
        }
        term
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SpreadConstraint {
    pub max_skew: i32,
    pub topology_key: String,
    pub when_unsatisfiable: Box<str>,
    pub label_selector: Option<Selector>,
    pub min_domains: Option<i32>,
    pub node_affinity_policy: Option<Inclusion>,
    pub node_taints_policy: Option<Inclusion>,
    pub match_label_keys: Vec<String>,
}

/// Whether nodes that a pod cannot use are left out when domains are counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
pub enum Inclusion {
    Honor,
    Ignore,
}

impl SpreadConstraint {
    pub fn is_required(&self) -> bool {
        &*self.when_unsatisfiable == "DoNotSchedule"
    }

    pub fn honors_affinity(&self) -> bool {
        self.node_affinity_policy != Some(Inclusion::Ignore)
    }

    pub fn honors_taints(&self) -> bool {
        self.node_taints_policy == Some(Inclusion::Honor)
    }
}
