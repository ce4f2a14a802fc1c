//! Numbers an object's hidden values, and digests them together.
//!
//! `check` must tell whether a manifest changes a hidden value, since that restarts pods. So each
//! gets a number, the same for equal values of one object, and the item gets a salted digest of all
//! that its deploy tool wrote. Others may have written more, which a manifest may or may not have.
//! For each of those there is one more digest, of their values together with the tool's.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::apply::{Schema, Written, written};
use crate::model::installers::Installers;
use crate::objects::field_path::FieldPath;
use crate::objects::meta::LAST_APPLIED;
use crate::objects::redact::{NUMBERED, digest, number_of};

/// The field of an item that holds its [`Seal`].
pub(super) const SEAL: &str = "hiddenValues";
/// Enough to notice a change, and too few to confirm a guess at a long value.
const DIGEST_BYTES: usize = 2;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Seal {
    salt: String,
    pub digests: Vec<Digest>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Digest {
    pub of: BTreeSet<usize>,
    pub digest: String,
}

impl Seal {
    /// `None` if one of the values is missing.
    pub fn digest(&self, of: &BTreeSet<usize>, values: &BTreeMap<usize, Value>) -> Option<String> {
        let values: Vec<_> = of.iter().map(|number| values.get(number)).collect::<Option<_>>()?;
        Some(digest(&json!([self.salt, values]).to_string(), DIGEST_BYTES))
    }
}

/// The hidden values of the object that is being written. No two objects share a number.
#[derive(Default)]
pub struct Vault {
    last_number: usize,
    numbers: HashMap<String, usize>,
    values: BTreeMap<usize, Value>,
}

impl Vault {
    pub(super) fn stand_in(&mut self, value: &Value) -> Value {
        let number = *self.numbers.entry(value.to_string()).or_insert_with(|| {
            self.last_number += 1;
            self.values.insert(self.last_number, value.clone());
            self.last_number
        });
        format!("{NUMBERED}{number})").into()
    }

    /// Hides every number, and all text that is not empty.
    pub(super) fn hide_all(&mut self, value: &mut Value) {
        match value {
            Value::Object(fields) => fields.values_mut().for_each(|field| self.hide_all(field)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_all(item)),
            Value::Null | Value::Bool(_) => {}
            Value::String(text) if text.is_empty() => {}
            scalar => *scalar = self.stand_in(scalar),
        }
    }

    /// Ends an object of which no manifest is checked.
    pub(super) fn forget(&mut self) {
        self.numbers.clear();
        self.values.clear();
    }

    /// Ends an object, and gives its item the digests.
    pub(super) fn seal(&mut self, item: &mut Value, schema: Schema, installers: &Installers) {
        if self.values.is_empty() {
            return;
        }
        let mut seal = Seal { salt: format!("{:016x}", fastrand::u64(..)), digests: Vec::new() };
        for of in groups(item, schema, installers) {
            let digest = seal.digest(&of, &self.values);
            seal.digests.extend(digest.map(|digest| Digest { of, digest }));
        }
        item[SEAL] = json!(seal);
        self.forget();
    }
}

fn groups(item: &Value, schema: Schema, installers: &Installers) -> BTreeSet<BTreeSet<usize>> {
    let mut without_manifest = item.clone();
    FieldPath::of_keys(["metadata", "annotations", LAST_APPLIED]).remove(&mut without_manifest);
    let live = numbers_in(&[&without_manifest]);

    let Written { deployed, by_each_manager } = written(item, schema, installers);
    let deployed = numbers_in(&deployed);
    let with_others =
        by_each_manager.iter().map(|values| &(&numbers_in(values) | &deployed) & &live);
    let mut groups: BTreeSet<_> = with_others.collect();
    groups.extend([deployed, live]);
    groups.retain(|group| !group.is_empty());
    groups
}

/// Also those in embedded JSON or YAML.
fn numbers_in(values: &[&Value]) -> BTreeSet<usize> {
    let text = json!(values).to_string();
    let each = text
        .match_indices(NUMBERED)
        .filter_map(|(start, _)| number_of(text[start..].split_inclusive(')').next()?));
    each.collect()
}
