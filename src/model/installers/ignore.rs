//! The rules by which Flux and Argo CD are told to leave fields alone.
//!
//! What cannot be told from a hand edit is taken to match: a label selector, an item's position, and
//! a jq filter. So a doubt never causes a finding.

use serde::Deserialize;
use serde_json::Value;

use super::record::HandEdit;
use super::table::Ignore;
use crate::model::fields::Part;
use crate::objects::Json;
use crate::objects::text::any_fits;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    /// Flux has the objects here, and Argo CD in the rule itself.
    target: Target,
    #[serde(flatten)]
    own_target: Target,
    #[serde(alias = "jsonPointers")]
    paths: Vec<String>,
    jq_path_expressions: Vec<String>,
    managed_fields_managers: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Target {
    group: String,
    kind: String,
    namespace: String,
    name: String,
}

impl Ignore {
    pub fn covers(&self, edit: &HandEdit, config: &Value) -> bool {
        let rules = self.path.get(config).and_then(Value::as_array).into_iter().flatten();
        rules.filter_map(|rule| Json::Tree(rule).read::<Rule>().ok()).any(|rule| rule.covers(edit))
    }

    /// Whether a run leaves those fields alone too, and not only the correction of drift.
    pub fn holds_in_runs(&self, config: &Value) -> bool {
        let conditions = &self.only_drift_unless;
        !self.only_drift
            && (conditions.is_empty() || conditions.iter().any(|one| one.holds_in(config)))
    }
}

impl Rule {
    fn covers(&self, edit: &HandEdit) -> bool {
        let names_it = self.paths.iter().any(|pointer| points_to(pointer, edit))
            || self.jq_path_expressions.iter().any(|filter| selects(filter, edit))
            || self
                .managed_fields_managers
                .iter()
                .any(|manager| edit.by.manager.split(' ').next() == Some(manager));
        names_it && self.target.has(edit) && self.own_target.has(edit)
    }
}

impl Target {
    /// Flux takes regular expressions, and Argo CD a `*`.
    fn has(&self, HandEdit { object, .. }: &HandEdit) -> bool {
        let fits = |pattern: &str, text: &str| {
            pattern.is_empty()
                || any_fits(&[pattern], text)
                || regex::Regex::new(&format!("^(?:{pattern})$"))
                    .is_ok_and(|own| own.is_match(text))
        };
        fits(&self.kind, &object.kind)
            && fits(&self.name, &object.name)
            && fits(&self.namespace, &object.namespace)
            && fits(&self.group, object.group())
    }
}

/// Whether a JSON pointer leads to the field, to something around it, or into it.
fn points_to(pointer: &str, edit: &HandEdit) -> bool {
    pointer.split('/').skip(1).zip(edit.field.parts()).all(|(token, part)| match part {
        Part::Key(key) => token.replace("~1", "/").replace("~0", "~") == *key,
        Part::Item(_) => true,
    })
}

/// The same for the keys that a jq filter names outside its parentheses.
fn selects(filter: &str, edit: &HandEdit) -> bool {
    static STEP: std::sync::LazyLock<Option<regex::Regex>> = std::sync::LazyLock::new(|| {
        regex::Regex::new(r#"\((?:[^()]|\([^()]*\))*\)|"([^"]*)"|\.([A-Za-z_]\w*)"#).ok()
    });
    let steps = STEP.iter().flat_map(|step| step.captures_iter(filter));
    let keys = steps.filter_map(|step| Some(step.get(1).or(step.get(2))?.as_str()));
    keys.zip(edit.field.keys()).all(|(named, key)| named == key)
}
