//! The references of an operator policy: `$(spec.replicas or 1)` stands for the first of its
//! alternatives that has a value.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::engine::policy::fields::any_value;
use crate::objects::condition::{path, split_unquoted};
use crate::objects::field_path::FieldPath;

/// JSON whose strings can hold references.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Template(pub Value);

/// Part of a string in a [`Template`].
#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    Reference(Vec<Alternative>),
}

#[derive(Debug, PartialEq)]
pub enum Alternative {
    Path(FieldPath),
    Literal(Value),
}

pub fn pieces(mut text: &str) -> Result<Vec<Piece<'_>>, String> {
    let mut pieces = Vec::new();
    while let Some((before, opened)) = text.split_once("$(") {
        let (inside, after) =
            split_unquoted(opened, ")").ok_or("a reference lacks its closing bracket")?;
        if !before.is_empty() {
            pieces.push(Piece::Text(before));
        }
        pieces.push(Piece::Reference(alternatives(inside)?));
        text = after;
    }
    if !text.is_empty() {
        pieces.push(Piece::Text(text));
    }
    Ok(pieces)
}

fn alternatives(mut text: &str) -> Result<Vec<Alternative>, String> {
    let mut all = Vec::new();
    while let Some((first, rest)) = split_unquoted(text, " or ") {
        all.push(alternative(first)?);
        text = rest;
    }
    all.push(alternative(text)?);
    Ok(all)
}

fn alternative(text: &str) -> Result<Alternative, String> {
    if let Ok(literal) = serde_json::from_str(text) {
        return Ok(Alternative::Literal(literal));
    }
    path(text).map(Alternative::Path)
}

impl JsonSchema for Template {
    fn schema_name() -> Cow<'static, str> {
        "Template".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        any_value(generator)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn brackets_and_or_inside_quotes_are_text() {
        let reference = vec![
            Alternative::Path(FieldPath::of_keys(["metadata", "a) or \"b"])),
            Alternative::Literal(json!("x or y)")),
        ];
        assert_eq!(
            pieces(r#"db-$(metadata["a) or \"b"] or "x or y)")-0"#).unwrap(),
            [Piece::Text("db-"), Piece::Reference(reference), Piece::Text("-0")]
        );
    }
}
