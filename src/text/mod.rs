//! Text for people.

mod english;
mod escape;

pub use self::english::{count, some_of};
pub use self::escape::{one_line, printable, shell_word};
