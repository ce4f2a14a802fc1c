//! A model of kube-scheduler that answers one question: at most how many of these pods can be
//! placed?
//!
//! 1. A pod template becomes a [`Replica`], as controllers and the API server would make it.
//! 2. A [`Batch`] is some number of those, and the view of the cluster that they meet.
//! 3. [`run_filters`] gives the batch's [`Feasibility`]: which nodes are rejected, what the others
//!    have free, and how the replicas limit each other.
//! 4. [`Feasibility::count`] turns that into a [`Count`], as does
//!    [`Feasibility::count_for_daemon_set`]. [`quota`] is a separate limit beside it.
//! 5. If the batch has pools that add nodes, [`growth`] gives a second count with those.
//!
//! Every step errs towards more room. So a count below the number wanted proves that no order of
//! placement succeeds, while a count that reaches it promises nothing. `docs/upper-bound.md` has
//! the argument.
//!
//! [`census`] and [`what_if`] explain a result, [`joint`] sums several batches, and [`rivals`]
//! lets other pods go first.
//! [`disruption`] asks the opposite question, whether pods surely find a node, and [`budget`]
//! whether they can be evicted. Nothing here knows of admission requests, policies or wording.

mod batch;
pub mod budget;
pub mod census;
mod count;
mod daemons;
pub mod disruption;
mod domains;
mod feasibility;
mod filters;
pub mod growth;
pub mod joint;
pub mod limit_range;
pub mod quota;
mod replica;
pub mod rivals;
mod storage;
pub mod what_if;

pub use self::batch::{Batch, Ordinals};
pub use self::count::{Bottleneck, Count};
pub use self::feasibility::{Feasibility, Rejection, ResourceFit};
pub use self::filters::run_filters;
pub use self::replica::Replica;
pub use self::storage::{VolumeConflict, place_of};
