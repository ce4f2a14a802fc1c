//! JSON objects one after another, from a text that is never whole in memory.
//!
//! `serde_json` reads each value. Only the outermost object and its `items` are stepped through
//! here, so that a List gives up its items as they come.

use std::borrow::Cow;

use serde_json::value::RawValue;

pub(super) enum Piece<'a> {
    /// One of a document's `items`. If it is taken out, the document has a null in its place.
    Item {
        value: &'a mut Option<Box<RawValue>>,
        index: usize,
        /// The document's fields above `items`.
        list: &'a RawValue,
        line: usize,
    },
    /// With the line on which it starts.
    Document(Box<RawValue>, usize),
}

pub(super) enum Stop<E> {
    /// The text is no JSON from here on.
    Malformed,
    Refused(E),
}

pub(super) fn each_piece<'t, E>(
    pieces: impl Iterator<Item = Cow<'t, str>>,
    mut each: impl FnMut(Piece) -> Result<(), E>,
) -> Result<(), Stop<E>> {
    let mut window = Window { pieces, text: String::new(), at: 0, line: 1 };
    while let Some(first) = window.peek() {
        let line = window.line;
        let document = if first == b'{' { window.object(&mut each)? } else { window.value()? };
        each(Piece::Document(document, line)).map_err(Stop::Refused)?;
    }
    Ok(())
}

/// The part of the text that is being read.
struct Window<P> {
    pieces: P,
    text: String,
    /// Where in `text` the unread part starts, and on which line of the whole.
    at: usize,
    line: usize,
}

impl<'t, P: Iterator<Item = Cow<'t, str>>> Window<P> {
    fn object<E>(
        &mut self,
        each: &mut impl FnMut(Piece) -> Result<(), E>,
    ) -> Result<Box<RawValue>, Stop<E>> {
        let line = self.line;
        if let Some(small) = self.try_value().filter(|value| !value.get().contains("\"items\"")) {
            self.advance(small.get().len());
            return Ok(small);
        }
        let mut fields = Vec::new();
        self.each_within(*b"{}", |window| {
            let key = window.value()?;
            window.expect(b':')?;
            let value = if key.get() == "\"items\"" && window.peek() == Some(b'[') {
                window.items(&object_of(&fields)?, line, each)?
            } else {
                window.value()?.get().into()
            };
            fields.push(format!("{key}:{value}"));
            Ok(())
        })?;
        object_of(&fields)
    }

    /// Returns what is left of them.
    fn items<E>(
        &mut self,
        list: &RawValue,
        line: usize,
        each: &mut impl FnMut(Piece) -> Result<(), E>,
    ) -> Result<String, Stop<E>> {
        let (mut left, mut index) = (String::new(), 0);
        self.each_within(*b"[]", |window| {
            let value = &mut Some(window.value()?);
            each(Piece::Item { value, index, list, line }).map_err(Stop::Refused)?;
            left.extend([
                if index == 0 { "" } else { "," },
                value.as_deref().map_or("null", RawValue::get),
            ]);
            index += 1;
            Ok(())
        })?;
        Ok(format!("[{left}]"))
    }

    /// Calls `read` for each of the parts between two brackets, which commas separate.
    fn each_within<E>(
        &mut self,
        [open, close]: [u8; 2],
        mut read: impl FnMut(&mut Self) -> Result<(), Stop<E>>,
    ) -> Result<(), Stop<E>> {
        self.expect(open)?;
        if self.peek() != Some(close) {
            read(self)?;
            while self.expect::<E>(b',').is_ok() {
                read(self)?;
            }
        }
        self.expect(close)
    }

    fn expect<E>(&mut self, byte: u8) -> Result<(), Stop<E>> {
        if self.peek() != Some(byte) {
            return Err(Stop::Malformed);
        }
        self.advance(1);
        Ok(())
    }

    fn value<E>(&mut self) -> Result<Box<RawValue>, Stop<E>> {
        self.peek();
        loop {
            // A number that ends with the window may go on.
            let value = self.try_value();
            let is_whole =
                value.as_ref().is_some_and(|own| self.at + own.get().len() < self.text.len());
            if is_whole || !self.widen() {
                let value = value.ok_or(Stop::Malformed)?;
                self.advance(value.get().len());
                return Ok(value);
            }
        }
    }

    /// The next value, if the window holds all of it.
    fn try_value(&self) -> Option<Box<RawValue>> {
        serde_json::Deserializer::from_str(&self.text[self.at..]).into_iter().next()?.ok()
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        loop {
            let rest = &self.text[self.at..];
            self.advance(rest.len() - rest.trim_ascii_start().len());
            if self.at < self.text.len() || !self.widen() {
                return self.text.as_bytes().get(self.at).copied();
            }
        }
    }

    fn advance(&mut self, bytes: usize) {
        self.line += self.text[self.at..][..bytes].matches('\n').count();
        self.at += bytes;
    }

    /// At least doubles the unread part, so that a long value is read only a few times. Returns
    /// whether there was more.
    fn widen(&mut self) -> bool {
        self.text.drain(..std::mem::take(&mut self.at));
        let before = self.text.len();
        while self.text.len() <= 2 * before
            && let Some(piece) = self.pieces.next()
        {
            self.text += &piece;
        }
        self.text.len() > before
    }
}

fn object_of<E>(fields: &[String]) -> Result<Box<RawValue>, Stop<E>> {
    RawValue::from_string(format!("{{{}}}", fields.join(","))).or(Err(Stop::Malformed))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Each document with its line, after the items that are objects. `None` if it is no JSON.
    fn read(text: &str, piece: usize) -> Option<Vec<(Value, usize)>> {
        let characters: Vec<_> = text.chars().collect();
        let pieces = characters.chunks(piece).map(|piece| String::from_iter(piece).into());
        let mut all = Vec::new();
        let result = each_piece::<()>(pieces, |piece| {
            let (json, line) = match piece {
                Piece::Item { value, line, .. } => {
                    (value.take_if(|own| own.get().starts_with('{')), line)
                }
                Piece::Document(json, line) => (Some(json), line),
            };
            all.extend(json.map(|json| (serde_json::from_str(json.get()).unwrap(), line)));
            Ok(())
        });
        result.is_ok().then_some(all)
    }

    #[test]
    fn the_pieces_may_end_anywhere() {
        let text = "{\"a\": -1.5e3, \"é\": \"items\"}\r\n\n {\"items\" : [ {\"b\": [true]},\n 12345 ] , \"n\": 10}{\"items\": []} {} 77";
        let expected = [
            (json!({"a": -1500.0, "é": "items"}), 1),
            (json!({"b": [true]}), 3),
            (json!({"items": [null, 12345], "n": 10}), 3),
            (json!({"items": []}), 4),
            (json!({}), 4),
            (json!(77), 4),
        ];
        for piece in 1..=text.len() {
            assert_eq!(read(text, piece).unwrap(), expected, "{piece}");
        }
    }

    #[test]
    fn what_is_no_json_is_told() {
        let broken = [
            "{\"items\": [{},]}",
            "{\"items\": [{}",
            "{\"items\": [] \"a\": 1}",
            "{1: 2}",
            "{a: b}",
            "{}\n---\n{}",
        ];
        for (text, piece) in broken.into_iter().flat_map(|text| [(text, 1), (text, 100)]) {
            assert_eq!(read(text, piece), None, "{text}");
        }
    }
}
