//! What happens to the pods when nodes are drained or lost, or when a workload grows or rolls.
//!
//! The bound can prove that pods will not fit, and never that they will. This places them one at a
//! time, as the scheduler does.
//!
//! 1. A [`Gatherer`] runs admission and the plugins for the pods concerned, and makes a [`Scenario`]
//!    of their constraints. That borrows nothing, so all that follows runs without the index's lock.
//! 2. A `Simulation` is one moment of a scenario. Its pods can be moved, and the moves reverted.
//! 3. `orders` plays the scenario to its `Ending` in several ways, and `search` tries every way if
//!    there are few. `proof` asks the bound whether no way can end well.
//! 4. [`Scenario::answer`] makes a [`Verdict`] of that, and `fixes` finds what would change it.
//!
//! A [`rollout`] has the same first two steps, and is then moved by its controller.

mod affected;
mod answer;
mod filters;
mod fixes;
mod gather;
mod orders;
mod preemption;
mod proof;
#[cfg(test)]
mod properties;
pub mod rollout;
mod scale_up;
mod scenario;
mod search;
mod simulation;
#[cfg(test)]
mod tests;

pub use self::affected::{Affected, Blockage, Stranding};
pub use self::answer::{Answer, Caveat, Verdict};
pub use self::fixes::{Remedies, fixes};
pub use self::gather::{Action, Disruption, Gatherer};
pub use self::scale_up::scale_up;
pub use self::scenario::{Pdb, Scenario};
