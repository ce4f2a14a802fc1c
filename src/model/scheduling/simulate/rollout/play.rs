//! Runs rollouts in the orders that the controllers and the scheduler could well take.
//!
//! The orders differ in how long a deleted pod keeps its room, in which controller gets ahead, and
//! in how ties are broken. They are seeded, so that one cluster always gets one answer.

use fastrand::Rng;
use foldhash::HashMap;

use super::Outcome;
use super::controller::Controller;
use super::hang::Hang;
use crate::model::cluster::NodeId;
use crate::model::cluster::view::View;
use crate::model::scheduling::simulate::orders::{MOST_NODES_SCORED, left_beside};
use crate::model::scheduling::simulate::scenario::PodId;
use crate::model::scheduling::simulate::simulation::{Place, Simulation};
use crate::objects::deadline::checkpoint;

const MOST_ORDERS: u64 = 32;
/// Enough where nobody has a choice, as for a StatefulSet whose pods are held by their volumes.
const FEWEST_ORDERS: u64 = 3;
/// No further order is started once each rollout has had this many steps.
const EFFORT: usize = 12_000;

/// How long a deleted pod keeps its room.
#[derive(Clone, Copy, PartialEq)]
enum Grace {
    /// Until nothing else can happen, as with the usual 30 seconds.
    Long,
    /// It is gone before the scheduler looks again.
    None,
    /// The scheduler, the controller and the kubelet race.
    Short,
}

/// Also returns whether all finish in one and the same order. `None` if the steps run out.
pub(super) fn likely_orders(
    state: &mut Simulation,
    controllers: &[Controller],
    view: &View,
) -> Option<(Vec<Outcome>, bool)> {
    let (mut outcomes, mut has_finished) = (vec![Outcome::default(); controllers.len()], false);
    let (start, mut spent, mut has_choice) = (state.mark(), 0, controllers.len() > 1);
    for seed in 0..MOST_ORDERS {
        let grace = match seed % 4 {
            0 => Grace::Long,
            1 => Grace::None,
            _ => Grace::Short,
        };
        let mut play =
            Play { state, grace, random: Rng::with_seed(seed + 1), steps: 0, has_choice };
        play.finish(controllers, view)?;
        (spent, has_choice) = (spent + play.steps, play.has_choice);
        has_finished |= controllers.iter().all(|controller| controller.is_done(state));
        for (outcome, controller) in outcomes.iter_mut().zip(controllers) {
            if controller.is_done(state) {
                outcome.has_finished = true;
            } else if outcome.hang.is_none() {
                outcome.hang = Hang::of(controller, state, view);
            }
        }
        state.revert(start);
        if spent > EFFORT * controllers.len() || (!has_choice && seed + 1 >= FEWEST_ORDERS) {
            break;
        }
    }
    Some((outcomes, has_finished))
}

struct Play<'p, 's> {
    state: &'p mut Simulation<'s>,
    grace: Grace,
    random: Rng,
    steps: usize,
    /// Whether there has been more than one pod to delete, or node to take.
    has_choice: bool,
}

impl Play<'_, '_> {
    /// Each controller gets a turn in each round, until none can do anything.
    fn finish(&mut self, controllers: &[Controller], view: &View) -> Option<()> {
        let mut turns: Vec<_> = controllers.iter().collect();
        loop {
            checkpoint();
            let before = self.steps;
            self.random.shuffle(&mut turns);
            let mut has_moved = false;
            for controller in &turns {
                let is_late = self.grace == Grace::Short && turns.len() > 1 && self.random.bool();
                has_moved |= !is_late && self.turn(controller);
            }
            has_moved = has_moved
                || turns.iter().any(|controller| self.turn(controller))
                || self.end_grace(&turns);
            view.spend(self.steps - before).then_some(())?;
            if !has_moved {
                return Some(());
            }
        }
    }

    fn turn(&mut self, controller: &Controller) -> bool {
        self.steps += controller.pods.len() / 4 + 1;
        if self.grace == Grace::Short && self.random.bool() {
            return self.bind(controller) || self.delete(controller);
        }
        self.delete(controller) || self.bind(controller)
    }

    /// A ReplicaSet deletes a pod from the node that has the most of its Deployment's.
    fn delete(&mut self, controller: &Controller) -> bool {
        let mut candidates = controller.deletable(self.state);
        if candidates.len() > 1 {
            self.has_choice = true;
            self.random.shuffle(&mut candidates);
            let active =
                controller.pods.clone().filter(|pod| self.state.places[*pod] != Place::Terminating);
            let on_node = self.count_by_node(active);
            let neighbours =
                |pod: &PodId| self.state.node_of(*pod).and_then(|node| on_node.get(&node));
            candidates = Vec::from_iter(candidates.into_iter().max_by_key(neighbours));
        }
        let Some(pod) = candidates.pop() else { return false };
        let lingers = self.state.places[pod] == Place::Original
            && match self.grace {
                Grace::Long => true,
                Grace::None => false,
                Grace::Short => self.random.bool(),
            };
        self.state.move_to(pod, if lingers { Place::Terminating } else { Place::Gone });
        true
    }

    /// The first of each controller's deleted pods goes.
    fn end_grace(&mut self, controllers: &[&Controller]) -> bool {
        let mut has_moved = false;
        for controller in controllers {
            if let Some(pod) =
                controller.pods.clone().find(|pod| self.state.places[*pod] == Place::Terminating)
            {
                self.state.move_to(pod, Place::Gone);
                has_moved = true;
            }
        }
        has_moved
    }

    fn bind(&mut self, controller: &Controller) -> bool {
        let mut queued = controller.queued(self.state).into_iter();
        let Some((pod, node)) =
            queued.find_map(|pod| Some((pod, self.best_node(pod, controller)?)))
        else {
            return false;
        };
        self.state.move_to(pod, Place::Bound(node));
        true
    }

    /// By default the scheduler prefers a roomy node, and one with few of the pod's siblings.
    /// How it weighs the two varies.
    fn best_node(&mut self, pod: PodId, controller: &Controller) -> Option<NodeId> {
        let (state, keeps_apart) = (&*self.state, self.random.bool());
        let on_node = self.count_by_node(controller.siblings(pod).filter(|_| keeps_apart));
        let filters = state.filters(pod);
        let candidates = filters.promising(self.random.usize(..)).inspect(|_| self.steps += 1);
        let scored = candidates.filter(|node| filters.would_run_on(*node)).take(MOST_NODES_SCORED);
        let best = scored.enumerate().inspect(|(at, _)| self.has_choice |= *at > 0).max_by_key(
            |(_, node)| (-on_node.get(node).unwrap_or(&0), left_beside(state, pod, *node)),
        );
        best.map(|(_, node)| node)
    }

    fn count_by_node(&self, pods: impl Iterator<Item = PodId>) -> HashMap<NodeId, i64> {
        let mut on_node = HashMap::default();
        pods.filter_map(|pod| self.state.node_of(pod))
            .for_each(|node| *on_node.entry(node).or_default() += 1);
        on_node
    }
}
