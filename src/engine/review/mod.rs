//! The engine: a pure function of the request, the policies and the cluster, for the webhook and
//! the CLI alike.
//!
//! [`mutate`] and [`validate`] are the two webhooks. [`review`] calls one after the other, as the
//! API server would, and [`review_together`] does that for all manifests of one apply. An
//! [`Outcome`] says what each finding's mode lets the client see.

pub mod audit;
mod manifests;
mod mutate;
mod outcome;
mod preview;
mod rollout;
mod skip;
mod validate;
mod workload_change;

pub use self::manifests::{Reviewed, review, review_together, store};
pub use self::mutate::mutate;
pub use self::outcome::Outcome;
pub use self::preview::Preview;
pub use self::rollout::TemplateChange;
pub use self::skip::Skip;
pub use self::validate::{resets_only, validate};
pub use self::workload_change::WorkloadChange;
