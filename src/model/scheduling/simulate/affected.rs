//! What one ending means for each workload.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use super::ending::{Departure, Ending};
use super::plan::Successor;
use super::scenario::{Owner, Pdb, PodId, Scenario};
use super::simulation::{Place, Simulation};
use crate::model::cluster::NodeId;
use crate::model::cluster::projections::{Health, LocalData};
use crate::model::scheduling::admission::Refusal;
use crate::model::scheduling::growth::NewNodes;
use crate::model::scheduling::reason::Reason;

pub struct Affected {
    pub owner: Owner,
    /// How many of its pods must leave their node, or are added.
    pub displaced: i64,
    /// How many of its other pods give way to one of a higher priority.
    pub preempted: i64,
    /// How many replacements get no node, and why the first does not.
    pub stranded: i64,
    pub stranding: Option<Stranding>,
    /// How many pods are not evicted, and why the first is not.
    pub blocked: i64,
    pub blockage: Option<Blockage>,
    /// Some pod of it is stuck in every order.
    pub is_certain: bool,
    /// It tolerates the cordon, and so may come back to a drained node.
    pub may_return: bool,
    /// How many of its pods are Ready at the end.
    pub stays_up: i64,
    /// How often one of its pods leaves a node.
    pub restarts: i64,
    /// At any moment, in the worst order that the default scheduler may take.
    pub fewest_ready: i64,
    /// The same in the most likely order.
    pub likely_fewest_ready: i64,
    /// In an upgrade, a pod of it has to wait for a node.
    pub waits: bool,
    /// The pods that are deleted although a budget holds them.
    pub killed: BTreeSet<Arc<str>>,
    /// Each pod whose replacement found a node, with that node.
    pub moves: Vec<(Arc<str>, Box<str>)>,
    /// The pods that are gone for good.
    pub lost_pods: Vec<Arc<str>>,
    pub lost_data: BTreeSet<LocalData>,
}

pub struct Stranding {
    pub pod: Arc<str>,
    /// The pod that its StatefulSet waits for. Then no node is tried.
    pub held_by: Option<Arc<str>>,
    /// Why the API server does not create it. Then none is tried either.
    pub refusal: Option<Refusal>,
    /// Each with its number of nodes, the nearest misses first.
    pub reasons: Vec<(Reason, usize)>,
    /// The pools' refusals, if there are pools and none could add a node for it.
    pub new_nodes: Option<Rc<NewNodes>>,
    /// The node that the pod had at first.
    pub(super) origin: Option<NodeId>,
    /// Its position in the scenario.
    pub(super) id: PodId,
}

pub struct Blockage {
    pub pod: Arc<str>,
    pub is_ready: bool,
    /// More than one is an error, whatever they allow.
    pub budgets: Vec<Rc<Pdb>>,
    /// How many pods of the first are Ready at the end.
    pub healthy: i64,
}

impl Affected {
    pub fn is_stuck(&self) -> bool {
        self.stranded + self.blocked > 0
    }

    fn new(owner: Owner, is_certain: bool) -> Self {
        Self {
            stays_up: owner.ready,
            restarts: 0,
            fewest_ready: owner.ready,
            likely_fewest_ready: owner.ready,
            waits: false,
            killed: BTreeSet::new(),
            owner,
            displaced: 0,
            preempted: 0,
            stranded: 0,
            stranding: None,
            blocked: 0,
            blockage: None,
            is_certain,
            may_return: false,
            moves: Vec::new(),
            lost_pods: Vec::new(),
            lost_data: BTreeSet::new(),
        }
    }

    fn add(&mut self, id: PodId, state: &Simulation) {
        let scenario = state.scenario;
        let pod = &scenario.pods[id];
        self.displaced += i64::from(id < scenario.displaced);
        self.preempted += i64::from(id >= scenario.displaced && pod.origin.is_some());
        self.restarts += i64::from(pod.origin.is_some() && state.places[id] != Place::Original);
        self.may_return |= scenario.group_of(id).enters_closed && pod.origin.is_some();
        let was_ready = pod.origin.is_some() && pod.health == Health::Ready;
        self.stays_up += i64::from(state.is_ready(id)) - i64::from(was_ready);
        self.lost_data.extend(scenario.group_of(id).local_data.iter().cloned());
        let wipes_disks =
            scenario.plan.as_ref().is_some_and(|plan| plan.successor != Successor::Kept);
        let volumes = pod.volumes.iter().filter(|volumes| volumes.is_pinned && wipes_disks);
        if id < scenario.displaced {
            self.lost_data
                .extend(volumes.map(|volumes| LocalData::Claim(volumes.claim.as_str().into())));
        }
        match state.places[id] {
            Place::Original | Place::ToEvict(_) => {
                self.blocked += 1;
                self.blockage.get_or_insert_with(|| blockage(id, state));
            }
            Place::Pending => {
                self.stranded += 1;
                self.stranding.get_or_insert_with(|| stranding(id, state));
            }
            Place::Bound(node) => {
                self.moves.push((pod.name.clone(), scenario.node_names[node].clone()))
            }
            Place::Terminating | Place::Gone => self.lost_pods.push(pod.name.clone()),
        }
    }

    /// `all` are the endings that were played, of which the first is the most likely.
    fn add_history(&mut self, owner: usize, shown: &Ending, all: &[Ending]) {
        let fewest_in = |ending: &Ending| {
            let fewest = ending.history.fewest_ready.get(&owner);
            fewest.copied().unwrap_or(i64::MAX).min(self.owner.ready)
        };
        let likely = all.iter().filter(|ending| ending.history.is_likely);
        self.fewest_ready = likely.chain([shown]).map(fewest_in).fold(self.stays_up, i64::min);
        self.likely_fewest_ready = all.first().map_or(self.fewest_ready, fewest_in);
        self.waits = shown.history.waited.contains(&owner);
    }
}

/// In the `shown` one of `all` endings. `certain` has the owners that are stuck in every order.
pub(super) fn affected(
    scenario: &Scenario,
    shown: &Ending,
    all: &[Ending],
    certain: &BTreeSet<usize>,
) -> Vec<Affected> {
    let state = shown.state(scenario);
    let mut by_owner = BTreeMap::new();
    let mut departures = vec![0; scenario.pods.len()];
    shown.history.departures.iter().for_each(|(pod, _)| departures[*pod] += 1);
    for (pod, place) in shown.places.iter().enumerate() {
        let has_only_arrived = scenario.was_pending(pod) && departures[pod] == 0;
        if state.is_to_evict(pod) || (*place != Place::Original && !has_only_arrived) {
            let owner = scenario.group_of(pod).owner;
            let new = || Affected::new(scenario.owners[owner].clone(), certain.contains(&owner));
            let workload = by_owner.entry(owner).or_insert_with(new);
            workload.add(pod, &state);
            workload.restarts += (departures[pod] - i64::from(!scenario.was_pending(pod))).max(0);
        }
    }
    for (pod, how) in &shown.history.departures {
        let Some(workload) = by_owner.get_mut(&scenario.group_of(*pod).owner) else { continue };
        match how {
            Departure::Killed => _ = workload.killed.insert(scenario.pods[*pod].name.clone()),
            Departure::Preempted if *pod < scenario.displaced => workload.preempted += 1,
            Departure::Preempted | Departure::Evicted => {}
        }
    }
    by_owner.iter_mut().for_each(|(owner, workload)| workload.add_history(*owner, shown, all));
    let mut all: Vec<_> = by_owner.into_values().collect();
    all.sort_by(|a, b| rank(a).cmp(&rank(b)));
    all
}

fn rank(workload: &Affected) -> impl Ord {
    let Owner { namespace, name, kind, .. } = &workload.owner;
    let news = (workload.has_outage(), workload.loses_majority(), !workload.killed.is_empty());
    (Reverse((workload.is_stuck(), workload.is_certain, news)), namespace, name, kind)
}

fn blockage(id: PodId, state: &Simulation) -> Blockage {
    Blockage {
        pod: state.scenario.pods[id].name.clone(),
        is_ready: state.is_ready_to_evict(id),
        budgets: state
            .budgets_of(id)
            .map(|budget| state.scenario.budgets[budget].clone())
            .collect(),
        healthy: state.budgets_of(id).next().map_or(0, |budget| state.healthy(budget)),
    }
}

pub(super) fn stranding(id: PodId, state: &Simulation) -> Stranding {
    let pod = &state.scenario.pods[id];
    let held_by = pod.held_by.as_ref().filter(|_| state.is_held(id));
    Stranding {
        pod: pod.name.clone(),
        held_by: held_by.map(|predecessor| predecessor.name.clone()),
        refusal: state.scenario.group_of(id).refusal.clone(),
        reasons: state.filters(id).reasons(),
        new_nodes: pod.new_nodes.clone().filter(|new_nodes| !new_nodes.has_an_offer()),
        origin: pod.origin,
        id,
    }
}
