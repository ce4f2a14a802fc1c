//! Plimsoll is a Kubernetes admission webhook that stops four quiet failures at apply time.
//!
//! The library is the `plimsoll` command and has no other stable interface. `docs/architecture.md`
//! maps the modules.

mod api;
mod apply;
mod certificates;
mod cli;
mod cluster;
mod controllers;
mod deadline;
mod finding;
mod mapping;
mod metrics;
mod objects;
mod policy;
mod redact;
mod review;
mod rules;
#[cfg(test)]
mod scene;
mod scheduling;
mod scraping;
mod snapshot;
mod state;
mod text;
mod webhook;
mod yaml;

pub use cli::run;

/// For this repository's benchmark. It can change in any release.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals {
    pub use crate::webhook::listener;
}
