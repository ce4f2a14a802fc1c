//! The snapshot format: a `List` of objects with no text in them but what a rule reads, and a marker
//! as its last item.

mod command;
mod installer;
pub mod marker;
mod provenance;
pub mod resource;
mod reveal;
pub mod slim;
mod vault;

pub use self::command::{Args, run};
pub use self::provenance::Provenance;
pub use self::reveal::{Doubt, Revealed, reveal};
use self::vault::Vault;
use crate::engine::policy::Policies;
use crate::objects::redact::AllowList;

/// Makes the items of one snapshot.
pub struct Slimmer<'a> {
    policies: &'a Policies,
    allowed: AllowList,
    vault: Vault,
}

impl<'a> Slimmer<'a> {
    pub fn new(policies: &'a Policies) -> Self {
        Self { policies, allowed: policies.allow_list(), vault: Vault::default() }
    }

    /// For an object of which only some fields are kept.
    fn keeps_annotation(&self, key: &str) -> bool {
        key.starts_with("plimsoll.dev/")
            || self.allowed.release_marks.iter().any(|mark| mark == key)
    }
}
