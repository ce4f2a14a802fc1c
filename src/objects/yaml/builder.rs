//! Builds JSON values from the parser's events, within a budget for anchors and aliases.

use std::collections::HashMap;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, ScalarStyle};

use super::Item;
use super::scalars::{Scalars, scalar};

/// Below the 128 levels that JSON is read to.
const DEEPEST: usize = 100;
pub(super) const TOO_DEEP: &str = "nested more than 100 levels deep";
/// What a value costs to copy, besides the bytes of its text.
const NODE_WEIGHT: usize = 64;
/// The parser's number for a node without an anchor.
const NO_ANCHOR: usize = 0;

pub(super) struct Builder {
    /// The mappings and lists whose end has not come yet, outermost first.
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
    copies_left: usize,
    scalars: Scalars,
}

#[derive(Clone)]
struct Node {
    value: Value,
    /// What it costs to copy.
    weight: usize,
    depth: usize,
}

struct Open {
    node: Node,
    anchor: usize,
    line: usize,
    /// In a mapping, the key whose value comes next.
    key: Option<String>,
}

/// A document that is complete, and the line on which it starts.
type Finished = Option<(Value, usize)>;

impl Builder {
    pub fn new(copy_budget: usize, scalars: Scalars) -> Self {
        Self { open: Vec::new(), anchors: HashMap::new(), copies_left: copy_budget, scalars }
    }

    /// Takes one event, and returns the document that it completes.
    pub fn take(&mut self, event: Event, line: usize) -> Result<Finished, &'static str> {
        match event {
            Event::MappingStart(_, anchor, _) => self.start(Map::new().into(), anchor, line),
            Event::SequenceStart(_, anchor, _) => {
                self.start(Value::Array(Vec::new()), anchor, line)
            }
            Event::MappingEnd | Event::SequenceEnd => {
                let closed = self.open.pop().ok_or("unbalanced brackets")?;
                self.finish(closed.node, closed.anchor, closed.line)
            }
            Event::Scalar(text, style, anchor, tag) => {
                let may_be_typed = match tag.as_ref().and_then(|tag| tag.core_suffix()) {
                    Some(name) => matches!(name, "int" | "float" | "bool" | "null"),
                    None => style == ScalarStyle::Plain,
                };
                let weight = NODE_WEIGHT + text.len();
                let typed = if may_be_typed { scalar(&text) } else { None };
                let typed = typed.filter(|value| self.scalars == Scalars::Typed || value.is_null());
                let value = typed.unwrap_or_else(|| text.into_owned().into());
                self.finish(Node { value, weight, depth: 0 }, anchor, line)
            }
            Event::Alias(anchor) => {
                let target = self
                    .anchors
                    .get(&anchor)
                    .ok_or("an alias refers to the value that holds it")?;
                charge(&mut self.copies_left, target)?;
                self.finish(target.clone(), NO_ANCHOR, line)
            }
            Event::UnresolvedAlias(_) => Err("an alias has no anchor"),
            _ => Ok(None),
        }
    }

    /// The last item so far under the document's key `items`, while nothing deeper is open. An alias
    /// to the list or the document would need its items, so with an anchor there is none.
    pub fn last_item(&mut self) -> Option<Item<'_>> {
        let [document, list] = self.open.as_mut_slice() else { return None };
        let is_anchored = document.anchor != NO_ANCHOR || list.anchor != NO_ANCHOR;
        if is_anchored || document.key.as_deref() != Some("items") {
            return None;
        }
        let items = list.node.value.as_array_mut()?;
        let index = items.len().checked_sub(1)?;
        Some(Item {
            value: &mut items[index],
            index,
            list: &document.node.value,
            line: document.line,
        })
    }

    fn start(
        &mut self,
        value: Value,
        anchor: usize,
        line: usize,
    ) -> Result<Finished, &'static str> {
        let node = Node { value, weight: NODE_WEIGHT, depth: 1 };
        self.open.push(Open { node, anchor, line, key: None });
        if self.open.len() > DEEPEST { Err(TOO_DEEP) } else { Ok(None) }
    }

    fn finish(&mut self, node: Node, anchor: usize, line: usize) -> Result<Finished, &'static str> {
        if node.depth + self.open.len() > DEEPEST {
            return Err(TOO_DEEP);
        }
        if anchor != NO_ANCHOR {
            charge(&mut self.copies_left, &node)?;
            self.anchors.insert(anchor, node.clone());
        }
        if let Some(parent) = self.open.last_mut() {
            parent.push(node)?;
            return Ok(None);
        }
        self.anchors.clear();
        Ok(Some((node.value, line)))
    }
}

fn charge(budget: &mut usize, copy: &Node) -> Result<(), &'static str> {
    *budget = budget.checked_sub(copy.weight).ok_or("aliases expand to too much")?;
    Ok(())
}

impl Open {
    fn push(&mut self, child: Node) -> Result<(), &'static str> {
        self.node.weight += child.weight;
        self.node.depth = self.node.depth.max(child.depth + 1);
        match &mut self.node.value {
            Value::Array(items) => items.push(child.value),
            Value::Object(fields) => match self.key.take() {
                None => self.key = Some(key_text(child.value)?),
                Some(key) if key == "<<" => merge(fields, child.value)?,
                Some(key) => {
                    fields.insert(key, child.value);
                }
            },
            _ => {}
        }
        Ok(())
    }
}

fn key_text(key: Value) -> Result<String, &'static str> {
    match key {
        Value::String(text) => Ok(text),
        Value::Object(_) | Value::Array(_) => {
            Err("a mapping key must be text (is this a template that was not rendered?)")
        }
        scalar => Ok(scalar.to_string()),
    }
}

/// As in kubectl, a merge overwrites the keys above it, and of several merged mappings the first
/// wins.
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
