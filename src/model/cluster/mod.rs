//! What reviews know about the cluster.
//!
//! Each indexed kind has a descriptor in [`kinds`]. Watches and snapshot files both turn an object
//! into its small projection with [`Kind::project`], and put that into the [`Cluster`], the index.
//!
//! The scheduling model never reads the index directly. It reads a [`view::View`] of it, in which
//! nodes and pods can be other than they are.

mod arrivals;
mod autoscaler_trust;
pub mod backlog;
mod cohort;
mod columns;
mod custom;
mod filing;
mod index;
mod kind;
pub mod kinds;
mod memo;
mod monitors;
mod name_order;
pub mod nodes;
mod outgoing;
mod owners;
pub mod pods;
mod postings;
pub mod projections;
mod removal;
mod revisions;
pub mod scrapers;
mod table;
mod tags;
#[cfg(test)]
mod tests;
pub mod view;
mod waiting;

pub use self::arrivals::Arrival;
pub use self::cohort::{Cohort, CohortId, Member, NodeId};
pub use self::index::{Cluster, Gap};
pub use self::kind::{Kind, Scope, TableKind};
pub use self::outgoing::{Fate, Outgoing, OutgoingPods};
pub use self::owners::TopOwner;
pub use self::removal::{Part, Removal};
pub use self::table::Objects;
