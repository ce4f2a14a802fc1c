//! YAML as kubectl reads it: version 1.1 scalars, anchors and merge keys, and the last of two equal keys.

use std::collections::HashMap;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

/// Below the 128 levels that JSON is read to.
const DEEPEST: usize = 100;
const NODE_WEIGHT: usize = 64;

/// What one text may cost.
#[derive(Clone, Copy)]
struct Budget {
    events: usize,
    /// What anchors and aliases may copy, in bytes of text plus [`NODE_WEIGHT`] for each value.
    copies: usize,
}

const IN_A_FILE: Budget = Budget { events: usize::MAX, copies: 16 << 20 };
/// Several requests are parsed at once.
const IN_A_REQUEST: Budget = Budget { events: 100_000, copies: 1 << 20 };

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct YamlError {
    pub line: usize,
    pub cause: String,
}

/// Calls `each` with every document that is not empty, and the line on which it starts.
pub fn each_document<E: From<YamlError>>(
    text: &str,
    each: impl FnMut(Value, usize) -> Result<(), E>,
) -> Result<(), E> {
    parse(text, IN_A_FILE, each)
}

fn parse<E: From<YamlError>>(
    text: &str,
    budget: Budget,
    mut each: impl FnMut(Value, usize) -> Result<(), E>,
) -> Result<(), E> {
    let mut builder = Builder { copies_left: budget.copies, ..Builder::default() };
    for (seen, event) in Parser::new_from_str(text).enumerate() {
        let (event, span) = event.map_err(|error| YamlError {
            line: error.marker().line(),
            cause: error.info().clone(),
        })?;
        let line = span.start.line();
        if seen > budget.events {
            return Err(YamlError { line, cause: "too many values".into() }.into());
        }
        if let Some((document, line)) =
            builder.take(event, line).map_err(|cause| YamlError { line, cause: cause.into() })?
        {
            builder = Builder { copies_left: builder.copies_left, ..Builder::default() };
            if !document.is_null() {
                each(document, line)?;
            }
        }
    }
    Ok(())
}

/// All documents of a text that arrived in a request, and so is held to a size.
pub fn documents(text: &str) -> Result<Vec<Value>, YamlError> {
    let mut documents = Vec::new();
    parse(text, IN_A_REQUEST, |document, _| {
        documents.push(document);
        Ok::<(), YamlError>(())
    })?;
    Ok(documents)
}

pub fn to_string(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap_or_else(|_| format!("{value:#}\n"))
}

#[derive(Default)]
struct Builder {
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
    copies_left: usize,
}

#[derive(Clone)]
struct Node {
    value: Value,
    weight: usize,
    depth: usize,
}

/// A mapping or list whose end has not come yet.
struct Open {
    node: Node,
    anchor: usize,
    line: usize,
    key: Option<String>,
}

impl Builder {
    /// Takes one event, and returns the document that it completes.
    fn take(&mut self, event: Event, line: usize) -> Result<Option<(Value, usize)>, &'static str> {
        let (node, anchor, line) = match event {
            Event::MappingStart(_, anchor, _) => {
                return self.start(Value::Object(Map::new()), anchor, line).map(|()| None);
            }
            Event::SequenceStart(_, anchor, _) => {
                return self.start(Value::Array(Vec::new()), anchor, line).map(|()| None);
            }
            Event::MappingEnd | Event::SequenceEnd => {
                let Open { node, anchor, line, .. } =
                    self.open.pop().ok_or("unbalanced brackets")?;
                (node, anchor, line)
            }
            Event::Scalar(text, style, anchor, tag) => {
                let typed = match tag.as_ref().and_then(|tag| tag.core_suffix()) {
                    Some(name) => matches!(name, "int" | "float" | "bool" | "null"),
                    None => style == ScalarStyle::Plain,
                };
                let weight = NODE_WEIGHT + text.len();
                let value = typed
                    .then(|| scalar(&text))
                    .flatten()
                    .unwrap_or_else(|| text.into_owned().into());
                (Node { value, weight, depth: 0 }, anchor, line)
            }
            Event::Alias(anchor) => {
                let weight = self
                    .anchors
                    .get(&anchor)
                    .ok_or("an alias refers to the value that holds it")?
                    .weight;
                self.charge(weight)?;
                (self.anchors.get(&anchor).cloned().ok_or("unknown anchor")?, 0, line)
            }
            Event::UnresolvedAlias(_) => return Err("an alias has no anchor"),
            _ => return Ok(None),
        };
        if node.depth + self.open.len() > DEEPEST {
            return Err(TOO_DEEP);
        }
        if anchor != 0 {
            self.charge(node.weight)?;
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut() {
            Some(parent) => parent.push(node).map(|()| None),
            None => Ok(Some((node.value, line))),
        }
    }

    fn start(&mut self, value: Value, anchor: usize, line: usize) -> Result<(), &'static str> {
        self.open.push(Open {
            node: Node { value, weight: NODE_WEIGHT, depth: 1 },
            anchor,
            line,
            key: None,
        });
        if self.open.len() > DEEPEST { Err(TOO_DEEP) } else { Ok(()) }
    }

    fn charge(&mut self, weight: usize) -> Result<(), &'static str> {
        self.copies_left =
            self.copies_left.checked_sub(weight).ok_or("aliases expand to too much")?;
        Ok(())
    }
}

const TOO_DEEP: &str = "nested more than 100 levels deep";

impl Open {
    fn push(&mut self, child: Node) -> Result<(), &'static str> {
        self.node.weight += child.weight;
        self.node.depth = self.node.depth.max(child.depth + 1);
        match (&mut self.node.value, self.key.take(), child.value) {
            (Value::Array(items), _, item) => items.push(item),
            (_, None, Value::String(key)) => self.key = Some(key),
            (_, None, Value::Object(_) | Value::Array(_)) => {
                return Err(
                    "a mapping key must be text (is this a template that was not rendered?)",
                );
            }
            (_, None, key) => self.key = Some(key.to_string()),
            (Value::Object(fields), Some(key), merged) if key == "<<" => merge(fields, merged)?,
            (Value::Object(fields), Some(key), value) => drop(fields.insert(key, value)),
            _ => {}
        }
        Ok(())
    }
}

/// As in kubectl, a merge overwrites the keys above it, and of several merged mappings the first wins.
fn merge(fields: &mut Map<String, Value>, merged: Value) -> Result<(), &'static str> {
    match merged {
        Value::Object(more) => fields.extend(more),
        Value::Array(several) => {
            several.into_iter().rev().try_for_each(|one| merge(fields, one))?
        }
        _ => return Err("the merge key << takes a mapping or a list of mappings"),
    }
    Ok(())
}

/// What an unquoted scalar means, unless it is text.
fn scalar(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Some(true.into())
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(false.into())
        }
        _ if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => {
            number(&text.replace('_', ""))
        }
        _ => None,
    }
}

fn number(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    if let Some(whole) =
        i64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with(['+', '-']))
    {
        return Some(if text.starts_with('-') { -whole } else { whole }.into());
    }
    let float = text.parse::<f64>().ok().filter(|float| float.is_finite())?;
    // JSON has one kind of number, so kubectl sends 2.0 as 2.
    Some(float.to_string().parse::<i64>().map_or_else(|_| float.into(), Into::into))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn scalars_follow_yaml_1_1() {
        let text = "[no, 'no', 0644, 0x1F, 1_000, 1e3, 0.5, 08, 1.2.3, 12:30, ~, !!str 5, 2024-01-01, +-1, .inf]";
        let expected = json!([
            false,
            "no",
            420,
            31,
            1000,
            1000,
            0.5,
            8,
            "1.2.3",
            "12:30",
            null,
            "5",
            "2024-01-01",
            "+-1",
            ".inf"
        ]);
        assert_eq!(documents(text).unwrap(), [expected]);
    }

    #[test]
    fn merge_keys_and_empty_documents_are_read() {
        let text = "---\n# 注释\n---\na: &a {x: 1, z: 1}\nb:\n  <<: *a\n  x: 2\n---\n";
        assert_eq!(
            documents(text).unwrap(),
            [json!({"a": {"x": 1, "z": 1}, "b": {"x": 2, "z": 1}})]
        );
    }

    #[test]
    fn written_text_reads_back_as_text() {
        let value = json!({"a": ["no", "on", "y", "0644", "1e3", "1_000", "", "null", "8080", "a: b", "x\n z\n"], "no": 1});
        assert_eq!(documents(&to_string(&value)).unwrap(), [value]);
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let levels = (1..40)
            .map(|n| format!("a{n}: &a{n} [*a{m}, *a{m}, *a{m}]\n", m = n - 1))
            .collect::<Vec<_>>();
        let error = documents(&format!("a0: &a0 x\n{}", levels.concat())).unwrap_err();
        assert_eq!(error.cause, "aliases expand to too much");
    }

    #[test]
    fn deep_nesting_is_refused_even_through_aliases() {
        assert_eq!(
            documents(&format!("{}{}", "[".repeat(120), "]".repeat(120))).unwrap_err().cause,
            TOO_DEEP
        );
        let levels = (1..200).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect::<Vec<_>>();
        assert_eq!(
            documents(&format!("a0: &a0 x\n{}", levels.concat())).unwrap_err().cause,
            TOO_DEEP
        );
    }
}
