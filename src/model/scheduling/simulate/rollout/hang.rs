//! Where a rollout has stopped, and what holds the room.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::controller::{Controller, Strategy};
use crate::model::cluster::view::View;
use crate::model::scheduling::admission::quota::OVER_QUOTA;
use crate::model::scheduling::reason::{Miss, Reason};
use crate::model::scheduling::simulate::scenario::PodId;
use crate::model::scheduling::simulate::simulation::Simulation;

const MOST_NODES_TRIED: usize = 64;

#[derive(Debug, Clone)]
pub struct Hang {
    /// How many of its new pods run by then, and how many it needs.
    pub placed: usize,
    pub wanted: usize,
    /// The pod that it stops at. Empty if the controller makes up its name.
    pub pod: Arc<str>,
    pub stop: Stop,
}

#[derive(Debug, Clone)]
pub enum Stop {
    NoNode {
        /// Each with its number of nodes, the nearest misses first.
        reasons: Vec<(Reason, usize)>,
        holder: Option<Holder>,
        /// No new node would reach its volume.
        is_pinned: bool,
    },
    /// This line of a quota has no room for it.
    Quota(String),
    /// It is an old pod that is not Ready, and an ordered set replaces none until it is.
    NotReady { has_node: bool },
}

/// Pods of the rollouts without which a node would take the one that waits.
#[derive(Debug, Clone)]
pub struct Holder {
    pub node: Box<str>,
    /// The first of them. Empty if it does not exist yet.
    pub pod: Arc<str>,
    pub others: usize,
    /// `None` if it is an old pod of the same workload.
    pub workload: Option<String>,
}

impl Stop {
    /// Whether a new node like one of the others would take the pod.
    pub fn is_for_lack_of_a_node(&self) -> bool {
        let Self::NoNode { reasons, is_pinned: false, .. } = self else { return false };
        reasons
            .iter()
            .any(|(reason, _)| reason.kind.miss == Miss::Full || reason.is_about_its_pods())
    }
}

impl Hang {
    pub fn is_for_a_quota(&self) -> bool {
        matches!(self.stop, Stop::Quota(_))
    }

    /// `state` is one in which nothing more happens.
    pub(super) fn of(controller: &Controller, state: &mut Simulation, view: &View) -> Option<Self> {
        let new = controller.new_pods();
        let awaited = match &controller.strategy {
            Strategy::InPlace(in_place) => in_place.waits_for(state),
            Strategy::Counting(_) => None,
        };
        let pod = awaited.or_else(|| controller.queued(state).pop())?;
        let stop = match awaited {
            Some(_) => Stop::NotReady { has_node: state.node_of(pod).is_some() },
            None => why_unplaced(pod, controller, state, view),
        };
        let placed = new.iter().filter(|pod| state.is_ready(**pod)).count();
        Some(Self { placed, wanted: new.len(), pod: state.scenario.pods[pod].name.clone(), stop })
    }
}

fn why_unplaced(pod: PodId, controller: &Controller, state: &mut Simulation, view: &View) -> Stop {
    let scenario = state.scenario;
    let mut requests = scenario.group_of(pod).next.requests.iter();
    let exceeded = requests.find(|(supply, amount)| {
        scenario.supplies[*supply].reason.kind == &OVER_QUOTA && state.free(*supply, 0) < *amount
    });
    if let Some((supply, _)) = exceeded {
        return Stop::Quota(scenario.supplies[*supply].reason.subject.clone());
    }
    Stop::NoNode {
        reasons: state.filters(pod).reasons(),
        holder: holder(pod, controller, state, view),
        is_pinned: scenario.pods[pod].volumes.as_ref().is_some_and(|volumes| volumes.is_pinned),
    }
}

/// The fewest pods on one node. Another workload's come first, since it is news that they matter.
fn holder(
    pod: PodId,
    controller: &Controller,
    state: &mut Simulation,
    view: &View,
) -> Option<Holder> {
    let (scenario, new) = (state.scenario, controller.new_pods());
    let mut by_node = BTreeMap::<_, Vec<_>>::new();
    for other in (0..scenario.pods.len()).filter(|other| !new.contains(other)) {
        if let Some(node) = state.node_of(other) {
            by_node.entry((view.nodes().rank(node), node)).or_default().push(other);
        }
    }
    let mut options = Vec::new();
    for ((_, node), mut pods) in by_node.into_iter().take(MOST_NODES_TRIED) {
        if state.filters(pod).reaches(node) && state.fits_without(pod, node, &pods) {
            pods.sort_by_key(|other| controller.pods.contains(other));
            let enough = pods.iter().find(|other| state.fits_without(pod, node, &[**other]));
            options.push((node, enough.map_or(pods.clone(), |only| vec![*only])));
        }
    }
    let is_own = |pods: &[PodId]| pods.iter().all(|other| controller.pods.contains(other));
    let (node, pods) = options.into_iter().min_by_key(|(_, pods)| (pods.len(), is_own(pods)))?;
    let first = *pods.iter().min_by_key(|other| controller.pods.contains(other))?;
    Some(Holder {
        node: view.nodes().name(node).into(),
        pod: scenario.pods[first].name.clone(),
        others: pods.len() - 1,
        workload: (!is_own(&pods)).then(|| scenario.owner_of(first).to_string()),
    })
}
