//! One model of kube-scheduler, and of what comes before and after it.
//!
//! 1. [`admission`] makes the pod that a controller would really get, a [`Replica`].
//! 2. A [`Batch`] is some number of those, and the view of the cluster that they meet.
//! 3. Each of the [`plugins`] says what its rule demands of them, as `constraints`.
//! 4. The [`bound`] counts how many can ever be placed, and [`growth`] how many with new nodes.
//! 5. [`simulate`] places them one by one, and evicts within each PodDisruptionBudget.
//!
//! Only a proof can deny a request: the bound, or a search of every order of a rollout. Only the
//! simulation can say that pods find a node.

pub mod admission;
mod batch;
pub mod bound;
pub mod budget;
mod cache;
mod constraints;
mod daemons;
mod domains;
mod finder;
mod fix;
pub mod growth;
pub mod plugins;
mod reason;
pub mod rivals;
pub mod simulate;
mod storage;

pub use self::admission::Replica;
pub use self::batch::{Batch, Ordinals};
pub use self::bound::{Bottleneck, Count, Feasibility, ResourceFit};
pub use self::fix::Fix;
pub use self::reason::Miss;
pub use self::storage::{Unprovisioned, VolumeConflict, volume_of};
