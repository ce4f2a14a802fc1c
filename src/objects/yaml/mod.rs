//! YAML as kubectl reads it: version 1.1 scalars, anchors, merge keys, and the last of two equal
//! keys.
//!
//! `check` must see the very object that kubectl would send. `serde_saphyr` parses the text, but
//! its deserializer follows the YAML specification where kubectl does not: it lets a key that is
//! written above a `<<` win over the merged one. So values are built here from its parser's events,
//! which also carry the line of each document.

mod builder;
pub mod lines;
mod scalars;
mod write;

use std::convert::Infallible;

use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScanError, Span};

use self::builder::Builder;
use self::scalars::Scalars;
pub use self::write::to_string;

/// What one text may cost.
#[derive(Clone, Copy)]
struct Limits {
    events: usize,
    /// What anchors and aliases may copy, roughly in bytes.
    copies: usize,
}

const IN_A_FILE: Limits = Limits { events: usize::MAX, copies: 16 << 20 };
/// Several requests are parsed at once.
const IN_A_REQUEST: Limits = Limits { events: 100_000, copies: 1 << 20 };

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct YamlError {
    pub line: usize,
    pub cause: String,
}

/// What is read from a file, in order.
pub enum Piece<'a> {
    Item(Item<'a>),
    /// One that is not empty, and the line on which it starts.
    Document(Value, usize),
}

/// A mapping among a document's `items`, as soon as it is complete. A tree takes ten times the
/// memory of its text, so whoever reads a large List takes each item out of it here.
pub struct Item<'a> {
    pub value: &'a mut Value,
    pub index: usize,
    /// The document's fields above `items`, and the line on which it starts.
    pub list: &'a Value,
    pub line: usize,
}

/// The outer error is that of `each`, which ends the reading.
pub fn each_piece<E>(
    text: impl Iterator<Item = char>,
    each: impl FnMut(Piece) -> Result<(), E>,
) -> Result<Result<(), YamlError>, E> {
    parse(Parser::new_from_iter(text), IN_A_FILE, Scalars::Typed, each)
}

/// All documents of a text that arrived in a request, and so is held to a size.
pub fn documents(text: &str) -> Result<Vec<Value>, YamlError> {
    documents_with(text, Scalars::Typed)
}

/// The first of them, with booleans and numbers as they are written. Prometheus reads `regex: True`
/// as the text `True`.
pub fn document_of_text(text: &str) -> Result<Value, YamlError> {
    Ok(documents_with(text, Scalars::Text)?.into_iter().next().unwrap_or_default())
}

fn documents_with(text: &str, scalars: Scalars) -> Result<Vec<Value>, YamlError> {
    let mut documents = Vec::new();
    let Ok(parsed) =
        parse::<Infallible>(Parser::new_from_str(text), IN_A_REQUEST, scalars, |piece| {
            if let Piece::Document(document, _) = piece {
                documents.push(document);
            }
            Ok(())
        });
    parsed.map(|()| documents)
}

fn parse<'t, E>(
    events: impl Iterator<Item = Result<(Event<'t>, Span), ScanError>>,
    budget: Limits,
    scalars: Scalars,
    mut each: impl FnMut(Piece) -> Result<(), E>,
) -> Result<Result<(), YamlError>, E> {
    let mut builder = Builder::new(budget.copies, scalars);
    let fault = |line, cause: &str| Ok(Err(YamlError { line, cause: cause.into() }));
    for (seen, event) in events.enumerate() {
        let (event, line) = match event {
            Ok((event, span)) => (event, span.start.line()),
            Err(error) => return fault(error.marker().line(), &error.info()),
        };
        if seen > budget.events {
            return fault(line, "too many values");
        }
        let ends_a_mapping = matches!(event, Event::MappingEnd | Event::Alias(_));
        match builder.take(event, line) {
            Err(cause) => return fault(line, cause),
            Ok(Some((Value::Null, _))) => {}
            Ok(Some((document, first_line))) => each(Piece::Document(document, first_line))?,
            Ok(None) => {
                if ends_a_mapping && let Some(item) = builder.last_item() {
                    each(Piece::Item(item))?;
                }
            }
        }
    }
    Ok(Ok(()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::builder::TOO_DEEP;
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
    fn a_merge_overwrites_the_keys_above_it_unlike_in_the_library() {
        let text = "{x: written, <<: {x: merged}}";
        assert_eq!(documents(text).unwrap(), [json!({"x": "merged"})]);
        assert_eq!(serde_saphyr::from_str::<Value>(text).unwrap(), json!({"x": "written"}));
    }

    #[test]
    fn written_text_reads_back_as_text() {
        let value = json!({"a": ["no", "on", "y", "0644", "1e3", "1_000", "", "null", "8080", "a: b", "x\n z\n"], "no": 1});
        assert_eq!(documents(&to_string(&value)).unwrap(), [value]);
    }

    #[test]
    fn text_that_is_not_printable_is_written_in_escapes_and_reads_back() {
        let long = "word ::error::a ".repeat(20);
        for text in ["a\u{202e}b", "a\n::error::b\n", "::a", "a\n\tb\n", "\\##[a]", "\u{85}", &long]
        {
            for value in [json!({"a": [text]}), json!({text: 1})] {
                let written = to_string(&value);
                assert_eq!(crate::objects::text::printable(&written), written);
                assert_eq!(documents(&written).unwrap(), [value]);
            }
        }
    }

    #[test]
    fn the_items_of_a_list_can_be_taken_out_one_by_one() {
        let text = "items:\n- &first {a: 1, items: [{b: 2}]}\n- *first\nkind: List\n";
        let mut pieces = Vec::new();
        let parsed = each_piece::<()>(text.chars(), |piece| {
            pieces.push(match piece {
                Piece::Item(item) => item.value.take(),
                Piece::Document(document, _) => document,
            });
            Ok(())
        });
        let item = json!({"a": 1, "items": [{"b": 2}]});
        assert_eq!(parsed, Ok(Ok(())));
        assert_eq!(pieces, [item.clone(), item, json!({"items": [null, null], "kind": "List"})]);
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
