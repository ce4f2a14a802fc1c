//! The fields of any object: their names, their owners, their defaults, and which of them changed.

mod changes;
pub mod defaults;
mod field;
mod lists;

pub use self::changes::{Change, changes};
pub use self::field::{Field, Manager, Part, is_whole, key_of, managers, may_be_atomic};
pub use self::lists::keys_in_a_pod;
