//! What happens to the pods when nodes are drained or lost, or when a workload grows.
//!
//! The rest of the model gives an upper bound, which can prove that pods will not fit and never
//! that they will. This places them one at a time, as the scheduler does.
//!
//! 1. A [`Gatherer`] reads from the index what the pods concerned depend on, into a [`Scenario`].
//!    That borrows nothing, so all that follows runs without the index's lock.
//! 2. A `State` is one moment of a scenario. It knows which pods can be evicted, and which nodes
//!    would take a pod.
//! 3. `orders` plays the scenario to its `Ending` in several ways, and `search` tries every way if
//!    there are few. `proof` shows by counting that no way can end well.
//! 4. [`Scenario::answer`] makes a [`Verdict`] of that, and `cures` finds what would change it.

mod answer;
mod cures;
mod gather;
mod impact;
mod orders;
mod preemption;
mod proof;
#[cfg(test)]
mod properties;
mod scale_up;
mod scenario;
mod search;
mod state;
#[cfg(test)]
mod tests;

pub use self::answer::{Answer, Reason, Verdict};
pub use self::cures::{Cure, Cures, cures};
pub use self::gather::{Action, Disruption, Gatherer};
pub use self::impact::{Blockage, Impact, Stranding};
pub use self::scale_up::scale_up;
pub use self::scenario::{Doubt, Guard, Obstacle, Scenario};
