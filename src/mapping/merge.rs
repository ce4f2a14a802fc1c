//! Lays one part of a pod template on another, as operators do.

use serde_json::Value;

/// Merging by name takes time that goes by the product of the two lengths.
const MOST_NAMED_ITEMS: usize = 256;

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
        (Value::Array(base), Value::Array(layer)) => merge_list(key, base, layer, lists),
        (base, layer) => *base = layer.clone(),
    }
}

fn merge_list(key: &str, base: &mut Vec<Value>, layer: &[Value], lists: Lists) {
    match (key, lists) {
        ("containers" | "initContainers" | "volumes", _) => merge_by_name(base, layer, lists),
        (_, Lists::Replace) => *base = layer.to_vec(),
        ("nodeSelectorTerms", Lists::Append) if !base.is_empty() => {
            *base = in_both(base, layer.get(..MOST_NAMED_ITEMS).unwrap_or(layer));
        }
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

/// A node needs to match only one term, so two selectors are joined term by term.
fn in_both(these: &[Value], those: &[Value]) -> Vec<Value> {
    let joined = |this: &Value, that: &Value| {
        let mut both = this.clone();
        merge(&mut both, that, Lists::Append);
        both
    };
    these.iter().flat_map(|this| those.iter().map(move |that| joined(this, that))).collect()
}
