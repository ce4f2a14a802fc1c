//! What happens to the pods when nodes are drained or lost, or when a workload grows or rolls.
//!
//! The bound can prove that pods will not fit, and never that they will. This places them one at a
//! time, as the scheduler does.
//!
//! 1. A [`Gatherer`] runs admission and the plugins for the pods concerned, and makes a [`Scenario`]
//!    of their constraints. That borrows nothing, so all that follows runs without the index's lock.
//! 2. A `Simulation` is one moment of a scenario. Its pods can be moved, and the moves reverted.
//! 3. `play` takes the scenario to its `Ending` in each of several `orders`, and `search` tries every
//!    order if there are few. `proof` asks the bound whether none can end well.
//! 4. [`Scenario::answer`] makes a [`Verdict`] of that, and `fixes` finds what would change it.
//!
//! A [`rollout`] has the same first two steps, and is then moved by its controller. An [`upgrade`] is
//! a scenario with a `Plan`, by which nodes come and go while it is played.

mod affected;
mod answer;
mod ending;
mod filters;
mod fixes;
mod gather;
mod impact;
mod orders;
mod plan;
mod play;
mod preemption;
mod proof;
#[cfg(test)]
mod properties;
pub mod rollout;
mod scale_up;
mod scenario;
mod search;
mod shortlist;
mod sieve;
mod simulation;
#[cfg(test)]
mod tests;
pub mod upgrade;

pub use self::affected::{Affected, Blockage, Stranding};
pub use self::answer::{Answer, Caveat, Verdict};
pub use self::ending::Drained;
pub use self::fixes::{Remedies, fixes};
pub use self::gather::{Action, Disruption, Gatherer};
pub use self::impact::Impact;
pub use self::scale_up::scale_up;
pub use self::scenario::{Pdb, Scenario};
