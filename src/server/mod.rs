//! What `plimsoll serve` runs.

pub mod certificates;
pub mod controllers;
pub mod metrics;
pub mod state;
pub mod webhook;
