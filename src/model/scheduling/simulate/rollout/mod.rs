//! Plays rollouts to their end, as the controllers and the scheduler would.
//!
//! 1. `pods` lists each workload's old pods and its new ones, and sets up its `Controller`.
//! 2. `play` runs those in several of the orders that are likely.
//! 3. If none finishes, `search` tries every order.
//! 4. `hang` says where a rollout stops, and what holds the room.
//!
//! All of it draws on the view's budget of steps, so no workload can make a review slow.

mod controller;
mod hang;
mod play;
mod pods;
mod search;

use self::controller::Controller;
pub use self::hang::{Hang, Holder, Stop};
pub(super) use self::pods::Pods;
use super::gather::Gatherer;
use super::simulation::{Recovery, Simulation};
use crate::model::cluster::Cohort;
use crate::model::cluster::view::View;
use crate::model::scheduling::Replica;
use crate::model::scheduling::constraints::Effect;
use crate::objects::resources::Resource;
use crate::objects::workload::PodSetRef;

/// A workload with more pods than this, before or after, is not played.
pub const MOST_REPLICAS: i64 = 200;

/// One workload on its way to the pods that it now asks for.
#[derive(Clone)]
pub struct Rolling<'a> {
    pub pod_set: PodSetRef<'a>,
    pub replica: Replica,
    /// Its pods of earlier templates, and those of this one.
    pub old: Vec<Cohort<'a>>,
    pub current: Vec<Cohort<'a>>,
}

pub struct Played {
    /// For each rollout.
    pub outcomes: Vec<Outcome>,
    pub ending: Ending,
}

/// How one rollout fares in the likely orders.
#[derive(Clone, Default)]
pub struct Outcome {
    /// Where it stops, in the first order in which it does.
    pub hang: Option<Hang>,
    pub has_finished: bool,
}

/// Whether there is an order in which all the rollouts finish.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    CanFinish,
    CannotFinish,
    /// None was found, and that proves nothing.
    Unknown,
}

pub enum NotPlayed {
    /// The rollouts at these positions are too large, or may get further than a simulation shows.
    Unplayable(Vec<usize>),
    OutOfSteps,
}

pub fn play(rollouts: &[Rolling], view: &View, ignored: &[Resource]) -> Result<Played, NotPlayed> {
    let preempted_below =
        rollouts.iter().map(|one| one.replica.preempts_below).min().unwrap_or(i32::MIN);
    refuse(rollouts.iter().map(|one| !one.can_be_played(preempted_below, view)))?;
    if !view.spend(rollouts.len() * view.nodes().id_limit()) {
        return Err(NotPlayed::OutOfSteps);
    }

    // Those that wait for a node are played, like the new ones.
    let own: Vec<_> = rollouts.iter().flat_map(Rolling::cohorts).collect();
    let view = &view.clone().without_pods(&own, |pod| pod.node.is_none());
    let mut pods = Vec::new();
    let controllers: Vec<_> = rollouts.iter().map(|one| one.set_up(view, &mut pods)).collect();
    let gatherer = Gatherer::for_rollouts(view, ignored, preempted_below);
    let (scenario, is_exact) = gatherer.rollouts(&pods);

    let has_doubt = |controller: &Controller, effects: &[Effect]| {
        let owner = controller.pods.clone().next().map(|pod| scenario.owner_of(pod));
        owner.iter().flat_map(|owner| &owner.doubts).any(|doubt| effects.contains(&doubt.effect))
    };
    refuse(controllers.iter().map(|controller| has_doubt(controller, &[Effect::Helps])))?;

    let mut state = Simulation::new(&scenario, Recovery::None);
    let (outcomes, has_finished) =
        play::likely_orders(&mut state, &controllers, view).ok_or(NotPlayed::OutOfSteps)?;
    let ending = if has_finished {
        Ending::CanFinish
    } else {
        search::every_order(&mut state, &controllers, view)
    };
    let is_proof = is_exact
        && controllers.iter().all(|one| one.is_exact && !has_doubt(one, &[Effect::Either]));
    let ending = if ending == Ending::CannotFinish && !is_proof { Ending::Unknown } else { ending };
    Ok(Played { outcomes, ending })
}

fn refuse(are_unplayable: impl Iterator<Item = bool>) -> Result<(), NotPlayed> {
    let positions: Vec<_> =
        are_unplayable.enumerate().filter(|(_, is)| *is).map(|(at, _)| at).collect();
    if positions.is_empty() { Ok(()) } else { Err(NotPlayed::Unplayable(positions)) }
}
