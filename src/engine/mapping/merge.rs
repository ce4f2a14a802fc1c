//! Lays one part of a pod template on another, as operators do.

use serde_json::Value;

/// Merging by name takes time that goes by the product of the two lengths.
const MOST_NAMED_ITEMS: usize = 256;
/// Joining two node selectors copies each into every term of the other.
const LARGEST_JOIN: usize = 1 << 16;

/// What becomes of a list that both sides have, unless its items have names.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lists {
    Replace,
    Append,
}

pub(super) fn merge(base: &mut Value, layer: &Value, lists: Lists) {
    merge_field("", base, layer, lists);
}

fn merge_field(key: &str, base: &mut Value, layer: &Value, lists: Lists) {
    match (base, layer) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(layer)) => {
            for (key, field) in layer {
                merge_field(key, base.entry(key).or_insert(Value::Null), field, lists);
            }
        }
        // An operator's Go types cannot tell an empty list from none.
        (Value::Array(_), Value::Array(layer)) if layer.is_empty() => {}
        (Value::Array(base), Value::Array(layer)) => merge_list(key, base, layer, lists),
        (base, layer) => *base = layer.clone(),
    }
}

fn merge_list(key: &str, base: &mut Vec<Value>, layer: &[Value], lists: Lists) {
    match (key, lists) {
        ("containers" | "initContainers" | "volumes", _) => merge_by_name(base, layer, lists),
        (_, Lists::Replace) => *base = layer.to_vec(),
        ("nodeSelectorTerms", Lists::Append) if !base.is_empty() => join_terms(base, layer),
        (_, Lists::Append) => base.extend_from_slice(layer),
    }
}

fn merge_by_name(base: &mut Vec<Value>, layer: &[Value], lists: Lists) {
    for item in layer {
        let mut earlier = base.iter_mut().take(MOST_NAMED_ITEMS);
        match earlier.find(|earlier| earlier["name"] == item["name"]) {
            Some(earlier) => merge(earlier, item, lists),
            None => base.push(item.clone()),
        }
    }
}

/// A node needs to match only one term, so two selectors are joined term by term. Where that would
/// be too large the layer is left out, which errs towards room.
fn join_terms(base: &mut Vec<Value>, layer: &[Value]) {
    let copies =
        |terms: &[Value], times| terms.iter().map(size).sum::<usize>().saturating_mul(times);
    if copies(base, layer.len()).saturating_add(copies(layer, base.len())) > LARGEST_JOIN {
        return;
    }
    let mut joined = Vec::new();
    for term in base.iter() {
        for other in layer {
            let mut both = term.clone();
            merge(&mut both, other, Lists::Append);
            joined.push(both);
        }
    }
    *base = joined;
}

/// Roughly its bytes in memory.
pub(super) fn size(value: &Value) -> usize {
    let inner = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(fields) => fields.iter().map(|(key, field)| key.len() + size(field)).sum(),
        _ => 0,
    };
    size_of::<Value>() + inner
}
