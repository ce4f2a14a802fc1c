//! At most how many of a batch's pods can be placed.
//!
//! [`Feasibility::of`] takes the best of each constraint: which nodes are rejected, what the others
//! have free, and how the replicas limit each other. [`Feasibility::count`] turns that into a
//! [`Count`].
//!
//! Every step errs towards more room. So a count below the number wanted proves that no order of
//! placement succeeds, while a count that reaches it promises nothing. `docs/upper-bound.md` has
//! the argument.
//!
//! [`census`] and [`what_if`] explain a result, and [`joint`] sums several batches.

mod attachments;
pub mod census;
mod count;
mod feasibility;
pub mod joint;
mod outgoing;
mod rules;
mod search;
mod topology;
mod volumes;
pub mod what_if;

pub use self::count::{Bottleneck, Count};
pub use self::feasibility::{Feasibility, ResourceFit};
pub(super) use self::feasibility::{UNLIMITED, replicas_in, sum};
pub(super) use self::rules::Counted;
