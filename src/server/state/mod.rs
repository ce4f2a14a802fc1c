//! What the controllers write and the webhook reads, in a running server.

mod freshness;
mod in_flight;
mod readiness;
mod store;

pub use self::freshness::{BOUND, PATIENCE};
pub use self::readiness::{Awaited, Readiness};
pub use self::store::{Attempt, Store};
