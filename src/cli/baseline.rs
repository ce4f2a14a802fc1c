//! The findings of an earlier report, which `--fail-on` then ignores.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::failure::Failure;
use super::input::read_file;
use super::output::Judged;
use crate::engine::finding::Severity;
use crate::objects::meta::ObjectRef;
use crate::objects::{read, without_value};

const EXPECTED: &str = "A baseline is the output of audit -o json, or of check -o json";

/// The severity of each finding, by its key. Several findings can have one key.
#[derive(Default)]
pub struct Baseline(HashMap<Name, Vec<Severity>>);

#[derive(PartialEq, Eq, Hash)]
enum Name {
    Key(String),
    /// For a report that has no keys.
    CodeAndObject(String, String),
}

#[derive(Deserialize)]
struct Report {
    results: Vec<Reviewed>,
}

#[derive(Deserialize)]
struct Reviewed {
    kind: String,
    namespace: String,
    name: String,
    findings: Vec<Found>,
}

#[derive(Deserialize)]
struct Found {
    code: String,
    severity: Severity,
    key: Option<String>,
    accepted: Option<serde::de::IgnoredAny>,
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let (text, file) = (read_file(path)?, path.display());
        let json: &RawValue = serde_json::from_str(&text).map_err(|error| {
            let cause = without_value(&error.to_string());
            Failure::at(format_args!("--baseline {file}"), format!("not JSON: {cause}. {EXPECTED}"))
        })?;
        let Report { results } = read(json).map_err(|error| {
            Failure::at(format_args!("--baseline {file}"), format!("{error}. {EXPECTED}"))
        })?;
        let mut baseline = Self::default();
        for Reviewed { kind, namespace, name, findings } in results {
            let object = ObjectRef::new("", &kind, &namespace, &name);
            // One that was accepted is new again once its acceptance has ended.
            for Found { code, severity, key, .. } in
                findings.into_iter().filter(|own| own.accepted.is_none())
            {
                let name =
                    key.map_or_else(|| Name::CodeAndObject(code, object.to_string()), Name::Key);
                baseline.0.entry(name).or_default().push(severity);
            }
        }
        Ok(baseline)
    }

    /// A finding that has got more severe is new.
    pub fn mark(&mut self, Judged { object, outcome, .. }: &mut Judged) {
        for finding in outcome.findings.iter_mut().filter(|finding| finding.accepted.is_none()) {
            let names = [
                Name::Key(finding.key(&object).to_string()),
                Name::CodeAndObject(finding.code.name().into(), object.to_string()),
            ];
            finding.is_in_baseline = names.iter().any(|name| self.take(name, finding.severity));
        }
    }

    fn take(&mut self, name: &Name, severity: Severity) -> bool {
        let Some(earlier) = self.0.get_mut(name) else { return false };
        let as_severe = earlier.iter().enumerate().filter(|(_, earlier)| **earlier >= severity);
        let nearest = as_severe.min_by_key(|(_, earlier)| **earlier).map(|(position, _)| position);
        nearest.map(|position| earlier.swap_remove(position)).is_some()
    }
}
