//! One relabelling rule, as a config file or a monitor writes it.

use serde::{Deserialize, Deserializer, Serialize};

use super::scalar::{Text, is_default, number};
use super::{credential, pattern};
use crate::objects::redact::{HIDDEN, may_hold_a_credential};
use crate::objects::scrape::setting_name;

pub(super) const PARAMETER: &str = "__param_";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rule {
    pub action: Action,
    #[serde(alias = "source_labels", skip_serializing_if = "is_default")]
    pub source_labels: Box<[Text]>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) separator: Option<Text>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) regex: Option<Text>,
    #[serde(alias = "target_label", skip_serializing_if = "is_default")]
    pub(super) target_label: Text,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) replacement: Option<Text>,
    #[serde(deserialize_with = "number", skip_serializing_if = "is_default")]
    pub(super) modulus: u64,
    /// vmagent applies the rule only to the targets that this selects.
    #[serde(rename = "if", skip_serializing_if = "is_default")]
    pub(super) condition: Option<Text>,
    #[serde(skip)]
    pub origin: Origin,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Text", rename_all = "lowercase")]
pub enum Action {
    #[default]
    Replace,
    Keep,
    Drop,
    KeepEqual,
    DropEqual,
    HashMod,
    LabelMap,
    LabelDrop,
    LabelKeep,
    Lowercase,
    Uppercase,
    /// These two are vmagent's.
    #[serde(rename = "keep_if_equal")]
    KeepIfEqual,
    #[serde(rename = "drop_if_equal")]
    DropIfEqual,
    /// Its effect is not known.
    Other,
}

/// Who put a rule into its job.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Origin {
    /// The author of the job or the monitor.
    #[default]
    Written,
    ScrapeClass,
    /// The rest are Prometheus Operator's, for these parts of a monitor.
    Selector,
    Port,
    Labels,
}

impl From<Text> for Action {
    fn from(name: Text) -> Self {
        match name.to_ascii_lowercase().as_str() {
            "" | "replace" => Self::Replace,
            "keep" => Self::Keep,
            "drop" => Self::Drop,
            "keepequal" => Self::KeepEqual,
            "dropequal" => Self::DropEqual,
            "hashmod" => Self::HashMod,
            "labelmap" => Self::LabelMap,
            "labeldrop" => Self::LabelDrop,
            "labelkeep" => Self::LabelKeep,
            "lowercase" => Self::Lowercase,
            "uppercase" => Self::Uppercase,
            "keep_if_equal" => Self::KeepIfEqual,
            "drop_if_equal" => Self::DropIfEqual,
            _ => Self::Other,
        }
    }
}

impl Rule {
    pub fn filter(action: Action, sources: &[&str], regex: &str, origin: Origin) -> Self {
        let source_labels = sources.iter().map(|name| (*name).into()).collect();
        Self { action, source_labels, regex: Some(regex.into()), origin, ..Self::default() }
    }

    pub fn regex(&self) -> &str {
        self.regex.as_deref().unwrap_or("(.*)")
    }

    pub(super) fn replacement(&self) -> &str {
        self.replacement.as_deref().unwrap_or("$1")
    }

    /// Whether it reads the annotation that asks for scraping, on a pod or a Service.
    pub fn reads_switch(&self, prefix: &str) -> bool {
        let keys =
            self.source_labels.iter().filter_map(|name| Some(name.split_once("_annotation_")?.1));
        keys.filter_map(|key| setting_name(key, prefix)).any(|name| name.starts_with("scrape"))
    }

    /// Why Prometheus would not load it: a field, and what is wrong with that.
    pub(super) fn fault(&self) -> Option<(&'static str, &'static str)> {
        use Action::{DropEqual, HashMod, KeepEqual, Lowercase, Replace, Uppercase};
        let needs_target = matches!(
            self.action,
            Replace | HashMod | Lowercase | Uppercase | KeepEqual | DropEqual
        );
        let is_about_names = matches!(self.action, Action::LabelDrop | Action::LabelKeep);
        if !pattern::is_valid(self.regex()) {
            Some(("regex", "its regex is not a regular expression"))
        } else if needs_target && self.target_label.is_empty() {
            Some(("action", "its action needs a target label"))
        } else if self.action == HashMod && self.modulus == 0 {
            Some(("action", "hashmod needs a modulus"))
        } else if matches!(self.action, KeepEqual | DropEqual) && self.regex() != "(.*)" {
            Some(("regex", "its action takes no regex"))
        } else if is_about_names && !(self.source_labels.is_empty() && self.target_label.is_empty())
        {
            Some(("action", "its action takes only a regex"))
        } else {
            None
        }
    }

    /// A token goes into a parameter, a query or the address.
    fn hide_credential(&mut self) {
        let text = self.replacement();
        let only_copies =
            text.chars().all(|c| c.is_ascii_digit() || "${}:".contains(c)) && text.starts_with('$');
        if may_hold_a_credential(text) || (self.target_label.starts_with(PARAMETER) && !only_copies)
        {
            self.replacement = Some(credential::hidden(text).into());
        }
        if self.condition.is_some() {
            self.condition = Some(HIDDEN.into());
        }
    }
}

pub(super) fn without_credentials<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Box<[Rule]>, D::Error> {
    let mut rules = Box::<[Rule]>::deserialize(deserializer)?;
    rules.iter_mut().for_each(Rule::hide_credential);
    Ok(rules)
}
