//! What the controllers write and the webhook reads, in a running server.

mod freshness;
mod readiness;
mod store;

pub use self::readiness::{Awaited, Readiness};
pub use self::store::Store;
