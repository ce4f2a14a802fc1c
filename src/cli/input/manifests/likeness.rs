//! Tells a broken manifest from a file that was never meant to be one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::value::RawValue;

/// A key at the start of a line, in a flow mapping, or in quotes.
static KEY: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"(?m)(?:^|[{,]\s*|")(apiVersion|kind|metadata|spec)"?\s*:"#).ok()
});

/// One key alone proves nothing: a chart's values may have `kind`, and its `Chart.yaml` has
/// `apiVersion`.
fn are_an_objects(has: impl Fn(&str) -> bool) -> bool {
    let found = ["apiVersion", "kind", "metadata", "spec"].into_iter().filter(|key| has(key));
    (has("apiVersion") || has("kind")) && found.count() > 1
}

/// A bare array of objects does too, although kubectl does not take it.
pub(super) fn looks_like_an_object(json: &RawValue) -> bool {
    let first = serde_json::from_str::<Vec<&RawValue>>(json.get())
        .ok()
        .and_then(|all| all.first().copied());
    let fields = serde_json::from_str::<BTreeMap<String, &RawValue>>(first.unwrap_or(json).get());
    fields.is_ok_and(|fields| are_an_objects(|key| fields.contains_key(key)))
}

/// For text that does not parse.
pub(super) fn looks_like_a_manifest(text: &str) -> bool {
    let found = KEY.iter().flat_map(|key| key.captures_iter(text));
    let keys: BTreeSet<_> = found.filter_map(|found| Some(found.get(1)?.as_str())).collect();
    are_an_objects(|key| keys.contains(key))
}
