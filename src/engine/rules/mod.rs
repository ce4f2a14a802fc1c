//! The four rules. Each turns a request into findings, and the mutating ones into a patch too.
//!
//! A rule finds problems as data and words them in its own `wording` module. It reports what
//! enforcement would do, and `review` decides what each mode lets the client see. Spread and scrape
//! only say what a pod template should hold; `template` puts it there. `disruption` adds
//! warnings to fit.

pub mod accept;
pub mod disruption;
pub mod fit;
pub mod installer;
mod operator;
mod request;
pub mod scrape;
pub mod spread;
pub mod template;

pub use self::operator::Operator;
pub use self::request::{Context, Manifests, Mutation, Request};
