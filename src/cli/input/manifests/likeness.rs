//! Tells a broken manifest from a file that was never meant to be one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::value::RawValue;

/// A key at the start of a line, in a flow mapping, or in quotes.
static KEY: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"(?im)(?:^|[{,"'])[ \t]*(apiVersion|kind|metadata|spec)["']?\s*:"#).ok()
});

/// One key alone proves nothing: a chart's values may have `kind`, and its `Chart.yaml` has
/// `apiVersion`.
fn are_an_objects<'a>(keys: impl Iterator<Item = &'a str>) -> bool {
    let keys: BTreeSet<_> = keys.map(str::to_ascii_lowercase).collect();
    let [version, kind, metadata, spec] =
        ["apiversion", "kind", "metadata", "spec"].map(|key| keys.contains(key));
    (version && kind) || ((version || kind) && (metadata || spec))
}

/// A bare array of objects does too, although kubectl does not take it.
pub(super) fn looks_like_an_object(json: &RawValue) -> bool {
    let first = serde_json::from_str::<Vec<&RawValue>>(json.get())
        .ok()
        .and_then(|all| all.first().copied());
    let fields = serde_json::from_str::<BTreeMap<String, &RawValue>>(first.unwrap_or(json).get());
    fields.is_ok_and(|fields| are_an_objects(fields.keys().map(String::as_str)))
}

/// For text that does not parse.
pub(super) fn looks_like_a_manifest(text: &str) -> bool {
    let found = KEY.iter().flat_map(|key| key.captures_iter(text));
    are_an_objects(found.filter_map(|found| Some(found.get(1)?.as_str())))
}
