//! Reads a file's text as JSON or YAML.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::unpack::{header_of, is_item_of, unpack};
use super::{Each, Fault, File, Origin};
use crate::cli::failure::Failure;
use crate::cli::input::json_stream::{self, Stop};
use crate::objects::field_path::FieldPath;
use crate::objects::meta::ObjectRef;
use crate::objects::yaml::{self, Item, Piece, YamlError};
use crate::objects::{Json, to_raw};

/// To go on after each costs a pass over the text.
const MOST_BROKEN_DOCUMENTS: usize = 100;

impl File {
    pub(super) fn parse<'a>(&'a self, each: Each<'_, 'a>) -> Result<(), Failure> {
        let start: String = self.with_pieces(|pieces| {
            let mut filled = pieces.filter(|piece| !piece.trim_start().is_empty());
            filled.next().iter().flat_map(|piece| piece.trim_start().chars()).take(2).collect()
        })?;
        // Two braces start a template that was not rendered, which the YAML reader points out.
        if !start.starts_with('{') || start == "{{" {
            return self.read_past_broken_yaml(each);
        }
        let mut given = 0_usize;
        let is_json = self.read_json(&mut |document| {
            given += 1;
            each(document)
        })?;
        if is_json {
            return Ok(());
        }
        // It may be YAML in flow style. If it is not that either, it was meant to be JSON.
        let mut skipped = 0..given;
        let parsed = self.read_yaml(1, &mut |document| {
            skipped.next().map_or_else(|| each(document), |_| Ok(()))
        })?;
        let Err(YamlError { line, cause }) = parsed else { return Ok(()) };
        let failure = self.fault_in_json().unwrap_or_else(|| Failure::at(self.place(line), cause));
        each(Err(Fault::Syntax(failure)))
    }

    /// After a document that does not parse, it goes on at the next `---`.
    fn read_past_broken_yaml<'a>(&'a self, each: Each<'_, 'a>) -> Result<(), Failure> {
        let mut first_line = 1;
        for _ in 0..MOST_BROKEN_DOCUMENTS {
            let Err(YamlError { line, cause }) = self.read_yaml(first_line, each)? else {
                return Ok(());
            };
            each(Err(Fault::Syntax(Failure::at(self.place(line), cause))))?;
            let Some(next) = self.start_of_document(line.max(first_line + 1)) else {
                return Ok(());
            };
            first_line = next;
        }
        let cause = "too many documents above do not parse, so the rest is not read";
        each(Err(Fault::Syntax(Failure::at(self.place(first_line), cause))))
    }

    /// The first that is not above this line.
    fn start_of_document(&self, least: usize) -> Option<usize> {
        let text = self.text.whole();
        let mut lines = (1..).zip(text.lines()).skip(least - 1);
        let start = lines.find(|(_, line)| {
            line.starts_with("---") && line.split_whitespace().next() == Some("---")
        });
        start.map(|(number, _)| number)
    }

    /// If the text breaks off, that is the error, whatever `read` has made of it.
    pub(super) fn with_pieces<T>(
        &self,
        read: impl FnOnce(&mut dyn Iterator<Item = Cow<str>>) -> T,
    ) -> Result<T, Failure> {
        let (pieces, mut fault) = (self.text.pieces(), None);
        let pieces = pieces.map_err(|error| Failure::at(&self.name, error))?;
        let result =
            read(&mut pieces.map_while(|piece| piece.map_err(|error| fault = Some(error)).ok()));
        fault.map_or(Ok(result), |error| Err(Failure::at(&self.name, error)))
    }

    /// Returns whether all of it is JSON.
    fn read_json<'a>(&'a self, each: Each<'_, 'a>) -> Result<bool, Failure> {
        let mut header = ObjectRef::default();
        let take = |piece: json_stream::Piece| match piece {
            json_stream::Piece::Document(json, line) => unpack(json, self.origin(line), None, each),
            json_stream::Piece::Item { value, index, list, line } => {
                if index == 0 {
                    header = header_of(Json::Text(list));
                }
                let is_object = |item: &mut Box<RawValue>| {
                    item.get() != "null" && is_item_of(&header, || header_of(Json::Text(item)))
                };
                let Some(json) = value.take_if(is_object) else { return Ok(()) };
                unpack(json, self.origin(line).item(index), Some(&header), each)
            }
        };
        match self.with_pieces(|pieces| json_stream::each_piece(pieces, take))? {
            Ok(()) => Ok(true),
            Err(Stop::Malformed) => Ok(false),
            Err(Stop::Refused(failure)) => Err(failure),
        }
    }

    fn fault_in_json(&self) -> Option<Failure> {
        let text = self.text.whole();
        let mut values = serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>();
        values.find_map(Result::err).map(|error| Failure::at(self.place(error.line()), error))
    }

    fn read_yaml<'a>(
        &'a self,
        first_line: usize,
        each: Each<'_, 'a>,
    ) -> Result<Result<(), YamlError>, Failure> {
        let take = |piece: Piece| match piece {
            Piece::Document(value, line) => unpack(to_raw(&value), self.origin(line), None, each),
            Piece::Item(Item { value, index, list, line }) => {
                let list = header_of(Json::Tree(list));
                if !is_item_of(&list, || header_of(Json::Tree(value))) {
                    return Ok(());
                }
                unpack(to_raw(&value.take()), self.origin(line).item(index), Some(&list), each)
            }
        };
        // The lines above stay as empty ones, so that the others keep their numbers.
        let mut line = 1;
        let is_read = move |c: &char| {
            line += usize::from(*c == '\n');
            line >= first_line || *c == '\n'
        };
        self.with_pieces(|pieces| {
            let text = pieces.flat_map(|piece| piece.chars().collect::<Vec<_>>());
            yaml::each_piece(text.filter(is_read), take)
        })?
    }

    fn origin(&self, line: usize) -> Origin<'_> {
        Origin { file: self, line, within: FieldPath::default() }
    }
}
