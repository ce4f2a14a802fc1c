//! How one order of a scenario ends, and what happened on the way.

use std::collections::{BTreeMap, BTreeSet};

use super::scenario::{PodId, Scenario};
use super::simulation::{Place, Recovery, Simulation};

/// A state in which nothing more happens.
#[derive(Clone)]
pub(super) struct Ending {
    pub recovery: Recovery,
    /// A pod that waits for a disk is as good as Pending.
    pub places: Vec<Place>,
    /// Of the scenario's plan. They are fewer than it has if a drain never finishes.
    pub steps_taken: usize,
    /// The pods that are not evicted, or have no node.
    pub stuck: Vec<PodId>,
    /// How many were preempted, and have no replacement.
    pub lost_victims: usize,
    /// Empty for an ending that a search has found.
    pub history: History,
}

#[derive(Clone, Default)]
pub(super) struct History {
    /// The scheduler could have chosen these nodes with its default profile.
    pub is_likely: bool,
    /// By owner, for those that had a pod leave its node.
    pub fewest_ready: BTreeMap<usize, i64>,
    /// Each pod, as often as it left a node.
    pub departures: Vec<(PodId, Departure)>,
    pub drains: Vec<Drained>,
    /// The owners of the pods that had to wait for a node in an upgrade.
    pub waited: BTreeSet<usize>,
    /// A pod found no node, and the pods that it could have preempted are not simulated.
    pub may_have_preempted: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Departure {
    Evicted,
    Preempted,
    /// It was deleted although a budget held it.
    Killed,
}

/// One drain of an upgrade, once it has finished or stopped.
#[derive(Clone, Copy)]
pub struct Drained {
    pub evicted: usize,
    pub killed: usize,
    /// How many pods have no node then.
    pub waiting: usize,
}

impl History {
    pub fn pods_that_were(&self, how: Departure) -> impl Iterator<Item = PodId> {
        self.departures.iter().filter(move |(_, own)| *own == how).map(|(pod, _)| *pod)
    }
}

impl Ending {
    pub fn of(state: &Simulation, history: History) -> Self {
        let (scenario, mut places) = (state.scenario, state.places.clone());
        for pod in scenario.sharing_disks.iter().filter(|pod| state.waits_for_a_disk(**pod)) {
            places[*pod] = Place::Pending;
        }
        excuse_pending(scenario, &mut places);
        let is_stuck = |pod: &PodId| state.is_to_evict(*pod) || places[*pod] == Place::Pending;
        let victims = (scenario.displaced..places.len()).filter(|pod| !scenario.was_pending(*pod));
        Self {
            recovery: state.recovery,
            steps_taken: state.steps_taken,
            stuck: (0..places.len()).filter(is_stuck).collect(),
            lost_victims: victims.filter(|pod| places[*pod] == Place::Gone).count(),
            places,
            history,
        }
    }

    pub fn is_stuck(&self) -> bool {
        !self.stuck.is_empty()
    }

    pub fn is_good(&self) -> bool {
        self.harm() == (0, 0, false)
    }

    /// Where an upgrade stops, the number of stuck pods does not say how bad that is.
    pub fn harm(&self) -> (usize, usize, bool) {
        let most_stuck = if self.steps_taken > 0 { 1 } else { usize::MAX };
        (self.stuck.len().min(most_stuck), self.lost_victims, self.has_killed())
    }

    pub fn has_killed(&self) -> bool {
        self.history.pods_that_were(Departure::Killed).next().is_some()
    }

    pub fn state<'s>(&self, scenario: &'s Scenario) -> Simulation<'s> {
        let mut state = Simulation::new(scenario, self.recovery);
        (0..self.steps_taken).for_each(|_| state.take_step());
        self.places.iter().enumerate().for_each(|(pod, place)| state.move_to(pod, *place));
        state
    }
}

/// A workload may end with as many Pending pods as it began with, whichever of its pods they are.
fn excuse_pending(scenario: &Scenario, places: &mut [Place]) {
    for pod in (scenario.displaced..places.len()).filter(|pod| scenario.was_pending(*pod)) {
        let owner = scenario.group_of(pod).owner;
        let has_none = |other: &PodId| {
            places[*other] == Place::Pending && scenario.group_of(*other).owner == owner
        };
        let swappable = matches!(places[pod], Place::Bound(_)).then_some(0..scenario.displaced);
        if let Some(other) = [pod].into_iter().chain(swappable.into_iter().flatten()).find(has_none)
        {
            places[other] = places[pod];
            places[pod] = Place::Original;
        }
    }
}
