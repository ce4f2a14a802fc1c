//! Paths into an object: `spec.replicas`, `data["config.yaml"].prometheusK8s`, `spec.items[0]`,
//! `spec.*.password`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FieldPath(Vec<Step>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Key(String),
    Index(usize),
    /// Every key of a mapping, or every item of a list.
    Any,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("expected {expected} at character {at} of the field path {path:?}")]
pub struct BadPath {
    path: String,
    at: usize,
    expected: &'static str,
}

/// As deep as JSON is read.
const MOST_STEPS: usize = 128;

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

impl FromStr for FieldPath {
    type Err = BadPath;

    fn from_str(text: &str) -> Result<Self, BadPath> {
        let (mut steps, mut rest) = (Vec::new(), text);
        while steps.is_empty() || !rest.is_empty() {
            let step = if steps.len() < MOST_STEPS {
                step(rest, steps.is_empty())
            } else {
                Err("the end (128 steps at most)")
            };
            let (step, after) = step.map_err(|expected| BadPath {
                path: text.into(),
                at: text.chars().count() - rest.chars().count() + 1,
                expected,
            })?;
            steps.push(step);
            rest = after;
        }
        Ok(Self(steps))
    }
}

/// Takes one step off the front of `text`, or says what should have been there.
fn step(text: &str, first: bool) -> Result<(Step, &str), &'static str> {
    if let Some(inside) = text.strip_prefix('[') {
        return bracketed_step(inside).ok_or(r#"["key"], [0] or [*]"#);
    }
    let name = if first { text } else { text.strip_prefix('.').ok_or("'.' or '['")? };
    if let Some(rest) = name.strip_prefix('*') {
        return Ok((Step::Any, rest));
    }
    match name.split_at(name.find(|c| !is_plain(c)).unwrap_or(name.len())) {
        ("", _) => Err("a field name"),
        (key, rest) => Ok((Step::Key(key.into()), rest)),
    }
}

/// The step that follows a `[`, and the text after its `]`.
fn bracketed_step(text: &str) -> Option<(Step, &str)> {
    if let Some(rest) = text.strip_prefix("*]") {
        return Some((Step::Any, rest));
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let step = match values.next()?.ok()? {
        Value::String(key) => Step::Key(key),
        index => Step::Index(index.as_u64()?.try_into().ok()?),
    };
    let rest = text.get(values.byte_offset()..)?.strip_prefix(']')?;
    Some((step, rest))
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            let dot = if position == 0 { "" } else { "." };
            match step {
                Step::Key(key) if !key.is_empty() && key.chars().all(is_plain) => {
                    write!(f, "{dot}{key}")?
                }
                Step::Key(key) => write!(f, "[{}]", Value::from(key.as_str()))?,
                Step::Index(index) => write!(f, "[{index}]")?,
                Step::Any => write!(f, "{dot}*")?,
            }
        }
        Ok(())
    }
}

impl Step {
    fn overlaps(&self, other: &Self) -> bool {
        self == other || *self == Self::Any || *other == Self::Any
    }

    fn of<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Key(key) => value.get(key),
            Self::Index(index) => value.get(index),
            Self::Any => None,
        }
    }
}

impl FieldPath {
    pub fn of_keys<'a>(keys: impl IntoIterator<Item = &'a str>) -> Self {
        keys.into_iter().map(|key| Step::Key(key.into())).collect()
    }

    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the path is made of mapping keys alone.
    pub fn is_keys_only(&self) -> bool {
        self.0.iter().all(|step| matches!(step, Step::Key(_)))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter_map(|step| if let Step::Key(key) = step { Some(key.as_str()) } else { None })
    }

    #[must_use]
    pub fn key(&self, key: &str) -> Self {
        self.then(Step::Key(key.into()))
    }

    #[must_use]
    pub fn then(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    #[must_use]
    pub fn join(&self, rest: &Self) -> Self {
        Self([self.steps(), rest.steps()].concat())
    }

    /// The rest of the path, if it starts with this key.
    pub fn after(&self, key: &str) -> Option<Self> {
        let (Step::Key(first), rest) = self.0.split_first()? else { return None };
        (first == key).then(|| Self(rest.to_vec()))
    }

    /// Whether this path is `ancestor` or lies beneath it.
    pub fn is_within(&self, ancestor: &Self) -> bool {
        self.0.len() >= ancestor.0.len()
            && self.0.iter().zip(&ancestor.0).all(|(a, b)| a.overlaps(b))
    }

    /// The value at this path. A null is no value.
    pub fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| step.of(value)).filter(|value| !value.is_null())
    }

    pub fn get_mut<'a>(&self, root: &'a mut Value) -> Option<&'a mut Value> {
        self.0.iter().try_fold(root, |value, step| match step {
            Step::Key(key) => value.get_mut(key),
            Step::Index(index) => value.get_mut(index),
            Step::Any => None,
        })
    }

    /// Sets the value at a path of keys, making the mappings on the way.
    pub fn set(&self, root: &mut Value, value: Value) {
        let mut slot = root;
        for key in self.keys() {
            if !slot.is_object() {
                *slot = Value::Object(Map::new());
            }
            slot = &mut slot[key];
        }
        *slot = value;
    }

    /// The path up to its first index or `*`.
    #[must_use]
    pub fn leading_keys(&self) -> Self {
        self.0.iter().take_while(|step| matches!(step, Step::Key(_))).cloned().collect()
    }

    /// Copies the value at this path, if there is one. A list on the way is copied whole, since a path
    /// into it needs its other items to stay where they are.
    pub fn copy(&self, from: &Value, to: &mut Value) {
        let path = self.leading_keys();
        if let Some(value) = path.get(from) {
            path.set(to, value.clone());
        }
    }

    /// Removes the value at a path that ends in a key.
    pub fn remove(&self, root: &mut Value) -> Option<Value> {
        let (Step::Key(key), parent) = self.0.split_last()? else { return None };
        Self(parent.to_vec()).get_mut(root)?.as_object_mut()?.shift_remove(key)
    }

    /// Every path in `root` that this one stands for.
    pub fn expand(&self, root: &Value) -> Vec<Self> {
        let mut found = vec![(Self::default(), root)];
        for step in &self.0 {
            let mut next = Vec::new();
            for (path, value) in found {
                match step {
                    Step::Any => {
                        next.extend(children(value).map(|(step, child)| (path.then(step), child)))
                    }
                    _ => next.extend(step.of(value).map(|child| (path.then(step.clone()), child))),
                }
            }
            found = next;
        }
        found.into_iter().map(|(path, _)| path).collect()
    }
}

pub fn children(value: &Value) -> impl Iterator<Item = (Step, &Value)> {
    let fields =
        value.as_object().into_iter().flatten().map(|(key, child)| (Step::Key(key.clone()), child));
    fields.chain(
        value
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .map(|(index, child)| (Step::Index(index), child)),
    )
}

impl FromIterator<Step> for FieldPath {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

impl From<&serde_path_to_error::Path> for FieldPath {
    fn from(path: &serde_path_to_error::Path) -> Self {
        use serde_path_to_error::Segment;
        path.iter()
            .map_while(|segment| match segment {
                Segment::Seq { index } => Some(Step::Index(*index)),
                Segment::Map { key } => Some(Step::Key(key.clone())),
                Segment::Enum { .. } | Segment::Unknown => None,
            })
            .collect()
    }
}

impl TryFrom<String> for FieldPath {
    type Error = BadPath;

    fn try_from(text: String) -> Result<Self, BadPath> {
        text.parse()
    }
}

impl From<FieldPath> for String {
    fn from(path: FieldPath) -> Self {
        path.to_string()
    }
}

impl schemars::JsonSchema for FieldPath {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "FieldPath".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "minLength": 1})
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_print_as_they_are_written() {
        for text in ["spec.replicas", r#"data["config.yaml"].a"#, "spec.items[0].*", r#"["a\"]b"]"#]
        {
            assert_eq!(text.parse::<FieldPath>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_bad_path_says_where() {
        let error = "spec..x".parse::<FieldPath>().unwrap_err();
        assert_eq!(
            error.to_string(),
            r#"expected a field name at character 5 of the field path "spec..x""#
        );
        for text in ["", "a[", "a[-1]", "a[1.5]", "a b", "a.", r#"a["x"#] {
            assert!(text.parse::<FieldPath>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_wildcard_covers_keys_and_items() {
        let paths = "*[*].x"
            .parse::<FieldPath>()
            .unwrap()
            .expand(&json!({"a": [{"x": 1}, {}], "b": {"c": {"x": 2}}}));
        assert_eq!(paths.iter().map(ToString::to_string).collect::<Vec<_>>(), ["a[0].x", "b.c.x"]);
    }
}
