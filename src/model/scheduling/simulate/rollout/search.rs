//! Tries every order in which rollouts could go, and every node that the scheduler could pick.
//!
//! A deleted pod is gone at once here. While it terminates it only holds room, so nothing is
//! possible then that is not possible afterwards.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use super::Ending;
use super::controller::{Controller, Strategy};
use crate::model::cluster::NodeId;
use crate::model::cluster::view::View;
use crate::model::scheduling::simulate::scenario::PodId;
use crate::model::scheduling::simulate::simulation::{Place, Simulation};
use crate::objects::deadline::checkpoint;

/// It bounds the recursion too, since a pod moves twice at most.
const MOST_PODS: usize = 64;
const EFFORT: usize = 150_000;
/// Finding the nodes that are alike takes this many steps for each.
const STEPS_TO_SORT_A_NODE: usize = 24;

pub(super) fn every_order(
    state: &mut Simulation,
    controllers: &[Controller],
    view: &View,
) -> Ending {
    let for_each_node = STEPS_TO_SORT_A_NODE + state.scenario.groups.len();
    if state.places.len() > MOST_PODS || !view.spend(state.scenario.is_closed.len() * for_each_node)
    {
        return Ending::Unknown;
    }
    let alike_nodes = alike_nodes(state);
    Explorer { state, controllers, view, alike_nodes, seen: HashSet::default(), steps: 0 }.explore()
}

/// The nodes that some pod could use, in sets within which no pod can tell one from another.
fn alike_nodes(state: &Simulation) -> Vec<Vec<NodeId>> {
    let scenario = state.scenario;
    let pods = 0..scenario.pods.len();
    let mut demand = vec![0_i64; scenario.supplies.len()];
    for (supply, amount) in pods.clone().flat_map(|pod| &scenario.group_of(pod).next.requests) {
        demand[*supply] = demand[*supply].saturating_add(*amount);
    }
    let homes: HashSet<_> = scenario.pods.iter().filter_map(|pod| pod.origin).collect();
    let reaches: Vec<_> = scenario.pods.iter().filter_map(|pod| pod.volumes.as_ref()).collect();
    let shares_volumes = scenario.groups.iter().any(|group| !group.shared_volumes.is_empty());

    let mut sets = HashMap::<_, Vec<_>>::default();
    for node in 0..scenario.is_closed.len() {
        let accepts: Vec<_> = scenario
            .groups
            .iter()
            .map(|group| group.is_replaced && group.nodes.accepts(node))
            .collect();
        if !accepts.contains(&true) {
            continue;
        }
        let room =
            scenario.supplies.iter().zip(&demand).enumerate().map(|(at, (supply, demand))| {
                let pool = supply.pooled_under.as_ref().map(|pools| pools[node]);
                (pool, state.free(at, node).min(*demand))
            });
        // Two domains of one node each are alike if they count as many pods.
        let domains = scenario.counters.iter().enumerate().map(|(at, counter)| {
            let domain = state.domain(at, node)?;
            Some((
                (counter.domains.size_of(domain) > 1).then_some(domain),
                state.counts[at].get(domain),
            ))
        });
        let reached = reaches.iter().map(|volumes| volumes.reach.binary_search(&node).is_ok());
        let name = (shares_volumes || homes.contains(&node)).then_some(node);
        let key = (
            name,
            accepts,
            room.collect::<Vec<_>>(),
            domains.collect::<Vec<_>>(),
            reached.collect::<Vec<_>>(),
        );
        sets.entry(key).or_default().push(node);
    }
    let mut sets: Vec<_> = sets.into_values().collect();
    sets.sort_unstable();
    sets
}

struct Explorer<'e, 's> {
    state: &'e mut Simulation<'s>,
    controllers: &'e [Controller],
    view: &'e View<'e>,
    alike_nodes: Vec<Vec<NodeId>>,
    seen: HashSet<u64>,
    steps: usize,
}

impl Explorer<'_, '_> {
    fn explore(&mut self) -> Ending {
        checkpoint();
        if self.controllers.iter().all(|controller| controller.is_done(self.state)) {
            return Ending::CanFinish;
        }
        if !self.seen.insert(self.fingerprint()) {
            return Ending::CannotFinish;
        }
        let moves = self.moves();
        let steps = self.alike_nodes.len() + (moves.len() + 1) * self.state.places.len();
        self.steps += steps;
        if self.steps > EFFORT || !self.view.spend(steps) {
            return Ending::Unknown;
        }
        for (pod, place) in moves {
            let before = self.state.mark();
            self.state.move_to(pod, place);
            let ending = self.explore();
            self.state.revert(before);
            if ending != Ending::CannotFinish {
                return ending;
            }
        }
        Ending::CannotFinish
    }

    fn moves(&self) -> Vec<(PodId, Place)> {
        let (state, mut moves) = (&*self.state, Vec::new());
        let used: HashSet<_> =
            (0..state.places.len()).filter_map(|pod| state.node_of(pod)).collect();
        // Of the alike nodes that have no pod yet, the first speaks for all.
        let nodes = self.alike_nodes.iter().flat_map(|alike| {
            let in_use =
                alike.iter().rposition(|node| used.contains(node)).map_or(0, |last| last + 1);
            alike.iter().take(in_use + 1).copied()
        });
        let nodes: Vec<_> = nodes.collect();
        for controller in self.controllers {
            moves.extend(controller.deletable(state).into_iter().map(|pod| (pod, Place::Gone)));
            for pod in controller.queued(state) {
                self.view.spend(nodes.len());
                let filters = state.filters(pod);
                let open = nodes
                    .iter()
                    .filter(|node| filters.reaches(**node) && filters.would_run_on(**node));
                moves.extend(open.map(|node| (pod, Place::Bound(*node))));
            }
        }
        moves
    }

    /// A sum, so that it is the same whichever of a Deployment's alike pods is where.
    fn fingerprint(&self) -> u64 {
        let each = self.controllers.iter().flat_map(|controller| {
            let is_numbered = matches!(controller.strategy, Strategy::InPlace(_));
            controller.pods.clone().map(move |pod| {
                let own = &self.state.scenario.pods[pod];
                let sort = (own.group, own.health, is_numbered.then_some(pod));
                FixedState::default().hash_one((
                    sort,
                    self.state.places[pod],
                    self.state.node_of(pod),
                ))
            })
        });
        each.fold(0, u64::wrapping_add)
    }
}
