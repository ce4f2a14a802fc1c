//! The tools that write objects again and again, and what each would do to a hand edit.
//!
//! `table.yaml` has a row for each [`Installer`]. By it an object is [`Installed`] as part of a
//! [`Release`], which one of the [`Configs`] may configure. The [`Record`] has the hand edits that wait
//! for a release's next run.

mod configs;
mod ignore;
mod record;
mod release;
mod table;
mod writer;

pub use self::configs::Configs;
pub use self::record::{Amendment, Author, HandEdit, Kept, Record};
pub use self::release::{Installed, Release};
pub use self::table::{ConfigKind, Installer, Installers};
pub use self::writer::Writer;
