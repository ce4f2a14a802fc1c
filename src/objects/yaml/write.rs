//! YAML that is safe to print, and reads back as the same value.
//!
//! An escape means its character only between double quotes. The serializer can be told to quote a
//! value, but not a key. A document with such a key is written as JSON, which is YAML too.

use serde::ser::Error;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

use crate::objects::text::printable;

pub fn to_string(value: &Value) -> String {
    let yaml = serde_saphyr::to_string(&Tree(value)).unwrap_or_else(|_| format!("{value:#}\n"));
    printable(&yaml).into_owned()
}

struct Tree<'a>(&'a Value);

impl Serialize for Tree<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Object(fields) if fields.keys().any(|key| needs_escapes(key)) => {
                Err(S::Error::custom("a key needs escapes"))
            }
            Value::Object(fields) => {
                serializer.collect_map(fields.iter().map(|(key, field)| (key, Tree(field))))
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(Tree)),
            Value::String(text) if needs_escapes(text) => DoubleQuoted(text).serialize(serializer),
            scalar => scalar.serialize(serializer),
        }
    }
}

/// Long text is folded, so any word can start a line.
fn needs_escapes(text: &str) -> bool {
    text.split(' ').any(|word| printable(word) != word)
}
