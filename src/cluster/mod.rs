//! What reviews know about the cluster.
//!
//! Each indexed kind has a descriptor in [`kinds`]. Watches and snapshot files both turn an object
//! into its small projection with [`Kind::project`], and put that into the [`Cluster`], the index.

mod index;
mod kind;
pub mod kinds;
pub mod nodes;
pub mod pods;
pub mod projections;
mod table;

pub use self::index::{Cluster, Gap};
pub use self::kind::{Kind, Scope};
