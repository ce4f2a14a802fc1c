//! Gives an object from a snapshot those of its hidden values that a manifest turns out to have.
//!
//! After this, merging and the rules compare real values. What stays hidden differs from the
//! manifest, or is not in it.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde_json::{Value, json};

use super::vault::{SEAL, Seal};
use crate::objects::meta::{LAST_APPLIED, last_applied, set_last_applied};
use crate::objects::read_value;
use crate::objects::redact::{HIDDEN, MASKED, NUMBERED, is_hidden, is_mask, mask_of, number_of};
use crate::objects::yaml;

pub struct Revealed {
    pub object: Value,
    pub doubt: Option<Doubt>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Doubt {
    /// The manifest lacks a part of what was digested, so its values are taken to be the stored ones.
    Unchecked,
    /// Several values look changed, of which at least one is.
    OneOfSeveral,
}

pub fn reveal(stored: &Value, manifest: &Value) -> Revealed {
    let mut object = stored.clone();
    let seal = object.as_object_mut().and_then(|fields| fields.shift_remove(SEAL));
    let seal: Seal = seal.and_then(|seal| read_value(seal).ok()).unwrap_or_default();
    let mut applied = last_applied(&object);

    let mut offered = BTreeMap::new();
    collect_offers(&mut object, manifest, &mut offered);
    let in_object: BTreeSet<_> = offered.keys().copied().collect();
    applied.iter_mut().for_each(|applied| collect_offers(applied, manifest, &mut offered));

    let (mut equal, mut suspect) = (BTreeSet::new(), BTreeSet::new());
    for group in &seal.digests {
        match seal.digest(&group.of, &offered) {
            Some(digest) if digest == group.digest => equal.extend(&group.of),
            Some(_) => suspect.extend(&group.of),
            None => {}
        }
    }
    let changed: BTreeSet<usize> = &suspect - &equal;
    let mut unchecked = &(&in_object - &equal) - &changed;
    // Two numbers never stand for one value.
    let known: Vec<_> = equal.iter().filter_map(|number| offered.get(number)).collect();
    unchecked.retain(|number| offered.get(number).is_some_and(|value| !known.contains(&value)));
    offered.retain(|number, _| equal.contains(number) || unchecked.contains(number));

    let masks = LazyCell::new(|| masks_of(manifest));
    let mut fill_in = |slot: &mut Value, sent: Option<&Value>| {
        let text = slot.as_str().unwrap_or_default();
        let value = match number_of(text) {
            Some(number) => offered.get(&number),
            None if text == HIDDEN => sent,
            None => sent.filter(|sent| mask_of(sent) == text).or_else(|| masks.get(text)),
        };
        if let Some(value) = value {
            *slot = value.clone();
        }
    };
    each_stand_in(&mut object, Some(manifest), &mut fill_in);
    if let Some(hidden) = applied {
        let mut applied = hidden.clone();
        each_stand_in(&mut applied, Some(manifest), &mut fill_in);
        if applied != hidden {
            set_last_applied(&mut object, &applied);
        }
    }
    let doubt = if !unchecked.is_empty() && !seal.digests.is_empty() {
        Some(Doubt::Unchecked)
    } else {
        ((&changed & &in_object).len() > 1).then_some(Doubt::OneOfSeveral)
    };
    Revealed { object, doubt }
}

/// For each number, what the manifest has in the first place where it stands.
fn collect_offers(stored: &mut Value, manifest: &Value, offered: &mut BTreeMap<usize, Value>) {
    each_stand_in(stored, Some(manifest), &mut |slot, sent| {
        if let Some((number, sent)) = slot.as_str().and_then(number_of).zip(sent) {
            offered.entry(number).or_insert_with(|| sent.clone());
        }
    });
}

type Visit<'a> = &'a mut dyn FnMut(&mut Value, Option<&Value>);

fn is_stand_in(value: &Value) -> bool {
    is_hidden(value) || value.as_str().is_some_and(is_mask)
}

/// Visits each with the scalar that the manifest has in the same place.
fn each_stand_in(stored: &mut Value, sent: Option<&Value>, visit: Visit) {
    match stored {
        _ if is_stand_in(stored) => {
            visit(stored, sent.filter(|sent| sent.is_string() || sent.is_number()));
        }
        Value::Object(fields) => {
            for (key, field) in fields.iter_mut().filter(|(key, _)| *key != LAST_APPLIED) {
                each_stand_in(field, sent.and_then(|sent| sent.get(key)), visit);
            }
        }
        Value::Array(items) => {
            let sent = sent.and_then(Value::as_array).into_iter().flatten();
            let mut unpaired: Vec<_> = sent.collect();
            for item in items {
                let twin = unpaired.iter().position(|other| is_same_item(item, other));
                each_stand_in(item, twin.map(|at| unpaired.remove(at)), visit);
            }
        }
        Value::String(text) if [HIDDEN, NUMBERED, MASKED].iter().any(|it| text.contains(it)) => {
            let Some(before) = embedded(stored) else { return };
            let mut tree = before.clone();
            each_stand_in(&mut tree, sent.and_then(embedded).as_ref(), visit);
            if tree != before {
                *stored = tree.to_string().into();
            }
        }
        _ => {}
    }
}

/// By its name, or else by all the text that is not hidden.
fn is_same_item(stored: &Value, sent: &Value) -> bool {
    let Value::Object(fields) = stored else { return is_stand_in(stored) || stored == sent };
    let mut shown = fields.iter().filter(|(_, field)| field.is_string() && !is_stand_in(field));
    match shown.clone().find(|(key, _)| *key == "name") {
        Some((key, name)) => sent[key] == *name,
        None => shown.all(|(key, text)| sent.get(key).is_none_or(|other| other == text)),
    }
}

/// The mapping or list that a string holds, as YAML or JSON.
fn embedded(text: &Value) -> Option<Value> {
    let mut documents = yaml::documents(text.as_str()?).ok()?;
    let tree = if documents.len() == 1 { documents.pop()? } else { documents.into() };
    (tree.is_object() || tree.is_array()).then_some(tree)
}

/// An older snapshot has a hash of each value alone, by which it is found wherever it has moved.
/// It also masked the path that a probe gets by default.
fn masks_of(manifest: &Value) -> HashMap<String, Value> {
    let (mut masks, mut unread) = (HashMap::default(), vec![json!("/"), manifest.clone()]);
    while let Some(value) = unread.pop() {
        match value {
            Value::Object(fields) => unread.extend(fields.into_values()),
            Value::Array(items) => unread.extend(items),
            scalar => {
                let tree = embedded(&scalar);
                if masks.insert(mask_of(&scalar), scalar).is_none() {
                    unread.extend(tree);
                }
            }
        }
    }
    masks
}
