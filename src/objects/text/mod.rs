//! Text for people.

mod english;
mod escape;
mod pattern;

pub use self::english::{count, some_of};
pub use self::escape::{inline, one_line, printable, shell_word};
pub use self::pattern::{any_fits, lists};
