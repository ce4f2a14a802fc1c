//! What a controller does next, given where its pods are.
//!
//! A new pod is `Pending` from the start. Whether it has been created follows from the others.

use std::ops::Range;

use crate::model::scheduling::simulate::scenario::PodId;
use crate::model::scheduling::simulate::simulation::{Place, Simulation};

pub(super) struct Controller {
    pub pods: Range<PodId>,
    pub strategy: Strategy,
    /// The real one has no move that this lacks.
    pub is_exact: bool,
}

pub(super) enum Strategy {
    Counting(Counting),
    InPlace(InPlace),
}

/// A Deployment's. Any new pod stands in for any old one.
pub(super) struct Counting {
    pub old: Vec<PodId>,
    pub new: Range<PodId>,
    /// How many of both must be available, and how many may exist.
    pub fewest: i64,
    pub most: i64,
    pub recreates: bool,
}

/// A StatefulSet's or a DaemonSet's. Each ordinal or node has one pod, and the last rolls first.
pub(super) struct InPlace {
    pub slots: Vec<Slot>,
    /// The pods that have no slot any more.
    pub unwanted: Vec<PodId>,
    pub at_once: i64,
    pub order: Order,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    OrderedReady,
    Parallel,
    /// The new pod comes beside the old one.
    Surge,
}

pub(super) struct Slot {
    pub old: Option<PodId>,
    /// `None` if the old pod stays.
    pub new: Option<PodId>,
}

impl Controller {
    /// The pods that exist and wait for a node. Of several that are alike, one.
    pub fn queued(&self, state: &Simulation) -> Vec<PodId> {
        match &self.strategy {
            Strategy::Counting(counting) => counting.queued(state),
            Strategy::InPlace(in_place) => in_place.queued(state),
        }
    }

    /// The pods of which it would now delete one.
    pub fn deletable(&self, state: &Simulation) -> Vec<PodId> {
        match &self.strategy {
            Strategy::Counting(counting) => counting.deletable(state),
            Strategy::InPlace(in_place) => Vec::from_iter(in_place.deletable(state)),
        }
    }

    pub fn new_pods(&self) -> Vec<PodId> {
        match &self.strategy {
            Strategy::Counting(counting) => counting.new.clone().collect(),
            Strategy::InPlace(in_place) => {
                in_place.slots.iter().filter_map(|slot| slot.new).collect()
            }
        }
    }

    /// The pods that the scheduler keeps this one apart from: those of its ReplicaSet, or of its set.
    pub fn siblings(&self, pod: PodId) -> Range<PodId> {
        match &self.strategy {
            Strategy::Counting(Counting { new, .. }) if new.contains(&pod) => new.clone(),
            Strategy::Counting(Counting { new, .. }) => self.pods.start..new.start,
            Strategy::InPlace(_) => self.pods.clone(),
        }
    }

    /// Once all new pods run, nothing keeps the old ones from going.
    pub fn is_done(&self, state: &Simulation) -> bool {
        self.new_pods().into_iter().all(|pod| state.is_ready(pod))
    }
}

fn is_pending(state: &Simulation, pod: PodId) -> bool {
    state.places[pod] == Place::Pending
}

fn is_deleted(state: &Simulation, pod: PodId) -> bool {
    matches!(state.places[pod], Place::Terminating | Place::Gone)
}

fn count(pods: impl Iterator) -> i64 {
    pods.map(|_| 1).sum()
}

impl Counting {
    fn old_pods(&self, state: &Simulation) -> impl Iterator<Item = PodId> {
        self.old.iter().copied().filter(|pod| !is_deleted(state, *pod))
    }

    /// A new pod that is Pending counts as neither available nor in the way.
    fn old_and_placed(&self, state: &Simulation) -> i64 {
        count(self.old_pods(state).chain(self.new.clone().filter(|pod| state.is_ready(*pod))))
    }

    fn queued(&self, state: &Simulation) -> Vec<PodId> {
        let may_create = if self.recreates {
            self.old.iter().all(|pod| state.places[*pod] == Place::Gone)
        } else {
            self.old_and_placed(state) < self.most
        };
        let mut queued: Vec<_> =
            self.old_pods(state).filter(|pod| is_pending(state, *pod)).collect();
        queued.dedup_by_key(|pod| state.scenario.pods[*pod].group);
        queued.extend(self.new.clone().find(|pod| may_create && is_pending(state, *pod)));
        queued
    }

    /// Those without a node go first, and then those that are not Ready.
    fn deletable(&self, state: &Simulation) -> Vec<PodId> {
        if self.old_and_placed(state) <= self.fewest {
            return Vec::new();
        }
        let rank = |pod: &PodId| (!is_pending(state, *pod), state.is_ready(*pod));
        let first = self.old_pods(state).map(|pod| rank(&pod)).min();
        self.old_pods(state).filter(|pod| Some(rank(pod)) == first).collect()
    }
}

impl Slot {
    fn is_up(&self, state: &Simulation) -> bool {
        self.old.iter().chain(&self.new).any(|pod| state.is_ready(*pod))
    }

    /// Its old pod, while that has yet to be deleted for a new one.
    fn to_replace(&self, state: &Simulation) -> Option<PodId> {
        self.old.filter(|old| self.new.is_some() && !is_deleted(state, *old))
    }

    fn is_being_replaced(&self, state: &Simulation) -> bool {
        self.old.is_some_and(|old| is_deleted(state, old))
    }
}

impl InPlace {
    /// The old pod that is not Ready, and before which an ordered set does nothing.
    pub fn waits_for(&self, state: &Simulation) -> Option<PodId> {
        let first_down = self.slots.iter().find(|slot| !slot.is_up(state))?;
        first_down.to_replace(state).filter(|_| self.order == Order::OrderedReady)
    }

    fn queued(&self, state: &Simulation) -> Vec<PodId> {
        let mut queued: Vec<_> = self.slots.iter().filter_map(|slot| slot.old).collect();
        for slot in &self.slots {
            if slot.old.is_none_or(|old| state.places[old] == Place::Gone) {
                queued.extend(slot.new);
            }
            if self.order == Order::OrderedReady && !slot.is_up(state) {
                break;
            }
        }
        if self.order == Order::Surge {
            let surging = self.slots.iter().rev().filter(|slot| slot.to_replace(state).is_some());
            queued.extend((0..self.at_once).zip(surging).filter_map(|(_, slot)| slot.new));
        }
        queued.retain(|pod| is_pending(state, *pod));
        queued
    }

    fn deletable(&self, state: &Simulation) -> Option<PodId> {
        let is_blocking = |slot: &Slot| !slot.is_up(state) && !slot.is_being_replaced(state);
        if self.order == Order::OrderedReady && self.slots.iter().any(is_blocking) {
            return None;
        }
        if let Some(last) = self.unwanted.iter().rfind(|pod| !is_deleted(state, **pod)) {
            return Some(*last);
        }
        if self.order == Order::Surge {
            let is_spare = |slot: &&Slot| {
                slot.new.is_some_and(|new| state.is_ready(new)) || !slot.is_up(state)
            };
            return self.slots.iter().filter(is_spare).find_map(|slot| slot.to_replace(state));
        }
        let next = self.slots.iter().rposition(|slot| slot.to_replace(state).is_some())?;
        let down = count(self.slots[next + 1..].iter().filter(|slot| !slot.is_up(state)));
        self.slots[next].to_replace(state).filter(|_| down < self.at_once)
    }
}
