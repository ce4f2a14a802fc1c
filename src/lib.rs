//! Plimsoll is a Kubernetes admission webhook that stops four quiet failures at apply time.
//!
//! The library is the `plimsoll` command and has no other stable interface. `docs/architecture.md` maps the modules.

mod cli;
mod cluster;
mod controllers;
mod metrics;
mod objects;
mod policy;
mod review;
mod rules;
mod scheduling;
mod webhook;

pub use cli::run;

/// For this repository's benchmarks and fuzz targets. It can change in any release.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals {
    use crate::objects::field_path::FieldPath;
    use crate::objects::quantity::Quantity;
    pub use crate::webhook::listener;

    /// A quantity in whole units and in thousandths.
    #[must_use]
    pub fn parse_quantity(text: &str) -> Option<(i64, i64)> {
        text.parse::<Quantity>().ok().map(|quantity| (quantity.units(), quantity.millis()))
    }

    /// A field path as it is printed.
    #[must_use]
    pub fn reprint_field_path(text: &str) -> Option<String> {
        text.parse::<FieldPath>().ok().map(String::from)
    }
}
