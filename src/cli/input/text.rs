//! The text of a file however its editor saved it, whole or a piece at a time.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use encoding_rs::{Decoder, Encoding};

pub(super) const STANDARD_INPUT: &str = "-";
/// In GiB: what is kept in memory, and what is read from the disk as it is needed.
const LARGEST_HELD: u64 = 1;
const LARGEST_ON_DISK: u64 = 8;
const PIECE: usize = 256 << 10;

pub(super) enum Text {
    Held(String),
    /// It is read more than once, and must still be as it was at this time.
    OnDisk(PathBuf, Option<SystemTime>),
}

impl Default for Text {
    fn default() -> Self {
        Self::Held(String::new())
    }
}

type Pieces<'a> = Box<dyn Iterator<Item = io::Result<Cow<'a, str>>> + 'a>;

impl Text {
    /// For what can be very large. A pipe can be read only once, and so is held.
    pub fn on_disk(path: &Path) -> io::Result<Self> {
        if path == STANDARD_INPUT || !path.is_file() {
            return read(path).map(Self::Held);
        }
        let metadata = path.metadata()?;
        within(LARGEST_ON_DISK, metadata.len())?;
        Ok(Self::OnDisk(path.into(), metadata.modified().ok()))
    }

    pub fn pieces(&self) -> io::Result<Pieces<'_>> {
        Ok(match self {
            Self::Held(text) => Box::new(in_pieces(text).map(|piece| Ok(piece.into()))),
            Self::OnDisk(path, modified) => {
                let mut file = std::fs::File::open(path)?;
                if file.metadata()?.modified().ok() != *modified {
                    return Err(io::Error::other("it changed while it was being read"));
                }
                // On some systems, every opening of `/dev/stdin` shares one position.
                file.rewind()?;
                Box::new(Decoded::new(file)?.map(|piece| piece.map(Cow::Owned)))
            }
        })
    }

    /// For finding a line. A file that has gone since it was read has none.
    pub fn whole(&self) -> Cow<'_, str> {
        match self {
            Self::Held(text) => text.into(),
            Self::OnDisk(..) => self
                .pieces()
                .and_then(Iterator::collect::<io::Result<String>>)
                .unwrap_or_default()
                .into(),
        }
    }
}

fn in_pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let piece;
        (piece, text) = text.split_at(text.floor_char_boundary(PIECE));
        (!piece.is_empty()).then_some(piece)
    })
}

pub(super) fn read(path: &Path) -> io::Result<String> {
    let source: Box<dyn Read> = if path == STANDARD_INPUT {
        Box::new(io::stdin())
    } else {
        within(LARGEST_HELD, path.metadata()?.len())?;
        Box::new(std::fs::File::open(path)?)
    };
    let mut text = String::new();
    for piece in Decoded::new(source)? {
        text += &piece?;
        within(LARGEST_HELD, text.len() as u64)?;
    }
    Ok(text)
}

fn within(gibibytes: u64, bytes: u64) -> io::Result<()> {
    if bytes <= gibibytes << 30 {
        return Ok(());
    }
    Err(io::Error::other(format!("it is larger than the limit of {gibibytes} GiB")))
}

struct Decoded<R> {
    source: BufReader<R>,
    /// `None` at the end.
    decoder: Option<Decoder>,
    is_at_line_start: bool,
}

impl<R: Read> Decoded<R> {
    fn new(source: R) -> io::Result<Self> {
        let mut source = BufReader::with_capacity(PIECE, source);
        let decoder = Some(encoding_of(source.fill_buf()?).new_decoder());
        Ok(Self { source, decoder, is_at_line_start: true })
    }

    fn piece(&mut self, mut decoder: Decoder) -> io::Result<String> {
        let bytes = self.source.fill_buf()?;
        let mut text = String::with_capacity(bytes.len() + 16);
        let (_, read, _) = decoder.decode_to_string(bytes, &mut text, bytes.is_empty());
        self.decoder = (!bytes.is_empty()).then_some(decoder);
        self.source.consume(read);
        // Files that were joined by `cat` have a mark at the start of each.
        if !text.is_ascii() {
            let first =
                if self.is_at_line_start { text.trim_start_matches('\u{feff}') } else { &text };
            text = first.replace("\n\u{feff}", "\n");
        }
        self.is_at_line_start =
            text.chars().next_back().map_or(self.is_at_line_start, |last| last == '\n');
        Ok(text)
    }
}

impl<R: Read> Iterator for Decoded<R> {
    type Item = io::Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.decoder.take().map(|decoder| self.piece(decoder))
    }
}

/// The decoder goes by a byte-order mark if there is one, and replaces any stray byte.
fn encoding_of(start: &[u8]) -> &'static Encoding {
    match start {
        [1..=0xFF, 0, ..] => encoding_rs::UTF_16LE,
        [0, 1..=0xFF, ..] => encoding_rs::UTF_16BE,
        _ => encoding_rs::UTF_8,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_changes_between_two_readings_is_an_error() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = Text::on_disk(file.path()).unwrap();
        assert!(text.pieces().is_ok());
        file.as_file().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        assert_eq!(text.pieces().err().unwrap().to_string(), "it changed while it was being read");
    }
}
