//! Plimsoll is a Kubernetes admission webhook that stops four quiet failures at apply time.
//!
//! The library is the `plimsoll` command and has no other stable interface. `docs/architecture.md`
//! maps the modules.

mod cli;
mod client;
mod engine;
mod model;
mod objects;
#[cfg(test)]
#[path = "../tests/support/scene.rs"]
mod scene;
mod server;

pub use cli::run;

/// For this repository's benchmark. It can change in any release.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals {
    pub use crate::server::webhook::listener;
}
