//! Which objects a policy applies to.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::objects::FieldError;
use crate::objects::labels::Labels;
use crate::objects::selector::{Operator, Selector};

/// Narrows a policy to some objects. Every field that is set must agree.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Match {
    /// Only these namespaces. Naming an exempt namespace, such as kube-system, lifts its exemption.
    pub namespaces: Vec<String>,
    /// Never these namespaces.
    pub exclude_namespaces: Vec<String>,
    /// Only namespaces with these labels.
    pub namespace_selector: Selector,
    /// Only objects with these labels.
    pub object_selector: Selector,
}

impl Match {
    /// Whether it selects an object with these `labels`. The namespace's own labels are asked for
    /// only if they matter.
    pub fn selects<'a>(
        &self,
        namespace: &str,
        is_exempt: bool,
        labels: &Labels,
        namespace_labels: impl FnOnce() -> Cow<'a, Labels>,
    ) -> bool {
        let is_included = if self.namespaces.is_empty() {
            !is_exempt
        } else {
            self.namespaces.iter().any(|name| name == namespace)
        };
        is_included
            && !self.exclude_namespaces.iter().any(|name| name == namespace)
            && self.object_selector.matches(labels)
            && (self.namespace_selector.is_empty()
                || self.namespace_selector.matches(&namespace_labels()))
    }

    pub(super) fn check(&self) -> Result<(), FieldError> {
        for (name, selector) in [
            ("namespaceSelector", &self.namespace_selector),
            ("objectSelector", &self.object_selector),
        ] {
            for (index, rule) in selector.match_expressions.iter().enumerate() {
                let cause = match (rule.operator, rule.values.as_slice()) {
                    (Operator::In | Operator::NotIn, []) => "In and NotIn need at least one value",
                    (Operator::Exists | Operator::DoesNotExist, [_, ..]) => {
                        "Exists and DoesNotExist take no values"
                    }
                    (Operator::Gt | Operator::Lt, values) if values.len() != 1 => {
                        "Gt and Lt need exactly one value"
                    }
                    _ => continue,
                };
                return Err(FieldError::new(
                    &format!("spec.match.{name}.matchExpressions[{index}].values"),
                    cause,
                ));
            }
        }
        Ok(())
    }
}

/// Whether Kubernetes takes `key` as the key of a label or an annotation.
pub(super) fn is_qualified_name(key: &str) -> bool {
    let (prefix, name) = match key.split_once('/') {
        Some((prefix, name)) => (Some(prefix), name),
        None => (None, key),
    };
    let is_name =
        name.len() <= 63 && is_word(name, |c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    is_name && prefix.is_none_or(is_dns_subdomain)
}

fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253
        && text.split('.').all(|part| is_word(part, |c| matches!(c, 'a'..='z' | '0'..='9' | '-')))
}

/// It starts and ends with a letter or a digit, and has only `allowed` characters.
fn is_word(word: &str, allowed: fn(char) -> bool) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && word.ends_with(|c: char| c.is_ascii_alphanumeric())
        && word.chars().all(allowed)
}
