//! Label selectors and node selectors.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::labels::Labels;
use crate::objects::deadline::checkpoint;

/// Selects objects by label. An empty selector selects everything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Selector {
    /// Labels that must all be present.
    #[serde(skip_serializing_if = "Labels::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub match_labels: Labels,
    /// Requirements that must all hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
}

/// A condition on one label.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Requirement {
    /// The label's key.
    pub key: String,
    /// How the label's value is compared.
    pub operator: Operator,
    /// What it is compared with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

impl Requirement {
    /// `None` stands for no such label.
    pub fn holds_for(&self, value: Option<&str>) -> bool {
        match self.operator {
            Operator::In => self.lists(value),
            Operator::NotIn => !self.lists(value),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => self.compare(value) == Some(Ordering::Greater),
            Operator::Lt => self.compare(value) == Some(Ordering::Less),
        }
    }

    fn lists(&self, value: Option<&str>) -> bool {
        value.is_some_and(|value| self.values.iter().any(|listed| listed == value))
    }

    /// `None` unless both sides are integers.
    fn compare(&self, value: Option<&str>) -> Option<Ordering> {
        let bound: i64 = self.values.first()?.parse().ok()?;
        Some(value?.parse::<i64>().ok()?.cmp(&bound))
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.holds_for(labels.get(&self.key))
    }
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.is_subset_of(labels)
            && self.match_expressions.iter().all(|rule| rule.matches(labels))
    }

    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// The part of it that is about the keys which `keep` accepts.
    #[must_use]
    pub fn about(&self, keep: impl Fn(&str) -> bool) -> Self {
        let rules = self.match_expressions.iter().filter(|rule| keep(&rule.key));
        Self {
            match_labels: self.match_labels.filtered(&keep),
            match_expressions: rules.cloned().collect(),
        }
    }

    /// The values that the selector asks for, with their keys.
    pub fn wanted(&self) -> impl Iterator<Item = (&str, &str)> {
        let listed = self.match_expressions.iter().filter(|rule| rule.operator == Operator::In);
        self.match_labels
            .iter()
            .chain(listed.flat_map(|rule| rule.values.iter().map(|value| (&*rule.key, &**value))))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.match_labels
            .iter()
            .map(|(key, _)| key)
            .chain(self.match_expressions.iter().map(|rule| &*rule.key))
    }

    /// The keys for which an object can match by not having them.
    pub fn negated_keys(&self) -> impl Iterator<Item = &str> {
        self.match_expressions.iter().filter(|rule| rule.holds_for(None)).map(|rule| &*rule.key)
    }

    /// Merges `matchLabelKeys` (`In`) or `mismatchLabelKeys` (`NotIn`) into the selector, with a
    /// pod's own values.
    pub fn merge_keys(&mut self, keys: &[String], operator: Operator, own: &Labels) {
        for key in keys {
            if let Some(value) = own.get(key) {
                self.match_expressions.push(Requirement {
                    key: key.clone(),
                    operator,
                    values: vec![value.into()],
                });
            }
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (key, values) = (&self.key, self.values.join(","));
        match self.operator {
            Operator::In if self.values.len() == 1 => write!(f, "{key}={values}"),
            Operator::In => write!(f, "{key} in ({values})"),
            Operator::NotIn => write!(f, "{key} notin ({values})"),
            Operator::Exists => write!(f, "{key}"),
            Operator::DoesNotExist => write!(f, "!{key}"),
            Operator::Gt => write!(f, "{key}>{values}"),
            Operator::Lt => write!(f, "{key}<{values}"),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let labels = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        f.write_str(
            &labels
                .chain(self.match_expressions.iter().map(ToString::to_string))
                .collect::<Vec<_>>()
                .join(","),
        )
    }
}

/// Selects a node if any one term does.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelector {
    pub node_selector_terms: Vec<NodeTerm>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTerm {
    pub match_expressions: Vec<Requirement>,
    pub match_fields: Vec<Requirement>,
}

impl NodeTerm {
    /// Such a term selects no node for a pod.
    pub fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty()
    }
}

impl NodeSelector {
    pub fn matches(&self, name: &str, labels: &Labels) -> bool {
        checkpoint();
        self.node_selector_terms.iter().any(|term| {
            !term.is_empty()
                && term.match_expressions.iter().all(|rule| rule.matches(labels))
                && term.match_fields.iter().all(|rule| rule.holds_for(Some(name)))
        })
    }
}

impl fmt::Display for NodeTerm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let requirements = self.match_expressions.iter().chain(&self.match_fields);
        f.write_str(&requirements.map(ToString::to_string).collect::<Vec<_>>().join(","))
    }
}

impl fmt::Display for NodeSelector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let terms: Vec<_> = self.node_selector_terms.iter().map(ToString::to_string).collect();
        if terms.is_empty() { f.write_str("no terms") } else { f.write_str(&terms.join(" or ")) }
    }
}
