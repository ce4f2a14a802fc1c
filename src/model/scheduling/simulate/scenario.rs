//! The pods that a disruption moves, and all that decides where they can go.
//!
//! Its parts name each other by position. Whatever is known for each node is a vector indexed by
//! [`NodeId`], and the scenarios of one cluster share those.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::plan::{Plan, Step};
use super::simulation::Counts;
use crate::model::cluster::projections::{Health, LocalData};
use crate::model::cluster::{Gap, NodeId, TopOwner};
use crate::model::scheduling::admission::Refusal;
use crate::model::scheduling::budget::BudgetStatus;
use crate::model::scheduling::constraints::{Doubt, Effect, Rule};
use crate::model::scheduling::domains::Domains;
use crate::model::scheduling::growth::NewNodes;
use crate::model::scheduling::reason::{Reason, Rejections};
use crate::objects::resources::Resource;

pub(super) type PodId = usize;

#[derive(Clone, Default)]
pub struct Scenario {
    /// Empty where no node has the id.
    pub(super) node_names: Arc<[Box<str>]>,
    /// Whether each node is one of those that are drained or lost, sooner or later.
    pub(super) is_closed: FixedBitSet,
    /// The nodes that its pods are on at first.
    pub(super) origins: FixedBitSet,
    /// How many ids have a node.
    pub(super) nodes: usize,
    /// The nodes from this id on are not in the cluster yet.
    pub(super) first_new_node: NodeId,
    /// For an upgrade. Without one, all the nodes are closed at once.
    pub(super) plan: Option<Rc<Plan>>,
    /// Whether each node has pods that are on their way out.
    pub(super) has_outgoing: FixedBitSet,
    pub(super) supplies: Vec<Supply>,
    pub(super) owners: Vec<Owner>,
    pub(super) groups: Vec<Group>,
    /// The displaced pods, and after them those that they could preempt, or that are Pending
    /// before an upgrade.
    pub(super) pods: Vec<Pod>,
    pub(super) displaced: usize,
    /// Those of them that share a disk with another pod.
    pub(super) sharing_disks: Vec<PodId>,
    pub(super) counters: Vec<Counter>,
    pub(super) budgets: Vec<Rc<Pdb>>,
    /// Some pods could be preempted, and they are too many to be among `pods`.
    pub(super) lacks_victims: bool,
    pub(super) lowest_priority: i32,
    /// Something adds nodes to the cluster.
    pub(super) can_grow: bool,
    /// A drained node that is unreachable already, so that its pods never finish terminating.
    pub(super) dead_node: Option<NodeId>,
    /// Kinds without which no placement, or no eviction, is certain.
    pub(super) gaps: Vec<Gap>,
}

/// Something of which each pod takes an amount: a resource, attachments or storage.
#[derive(Clone)]
pub(super) struct Supply {
    pub reason: Reason,
    /// `None` for attachments and storage.
    pub resource: Option<Resource>,
    /// Empty for those, which play no part in scoring a node.
    pub allocatable: Rc<[i64]>,
    pub free: Rc<[i64]>,
    /// For each priority that can preempt, what is free without the pods below it.
    pub free_above: BTreeMap<i32, Rc<[i64]>>,
    /// Where several nodes draw on one amount: for each, the node under which that is kept.
    pub pooled_under: Option<Arc<[NodeId]>>,
}

/// A workload, or a bare pod.
#[derive(Debug, Clone)]
pub struct Owner {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// How many pods it has before anything happens, and how many of those are Ready.
    pub pods: i64,
    pub ready: i64,
    pub runs_to_completion: bool,
    /// It is a StatefulSet that creates a pod only while those before it are Ready.
    pub is_ordered: bool,
    /// Its controller is replacing or deleting its pods anyway.
    pub is_changing: bool,
    pub doubts: Vec<Doubt>,
}

/// Pods that are alike as they run, and whose replacements are alike too.
#[derive(Clone)]
pub(super) struct Group {
    pub owner: usize,
    pub running: Footprint,
    /// All that follows is about the replacements.
    pub next: Footprint,
    /// They request at least this.
    pub least_requests: Vec<(usize, i64)>,
    pub preempts_below: i32,
    pub nodes: Arc<Rejections>,
    /// For each resource that they request, the nodes that have enough of it at first.
    pub roomy: Vec<Rc<FixedBitSet>>,
    /// They tolerate the cordon, and so may come back to a drained node.
    pub enters_closed: bool,
    /// Each with its counter.
    pub rules: Vec<(Rule, usize)>,
    /// The counters of the volumes that they share with other pods.
    pub shared_volumes: Vec<usize>,
    /// Whether a pod that leaves its node gets a successor.
    pub is_replaced: bool,
    pub refusal: Option<Refusal>,
    pub local_data: Box<[LocalData]>,
}

/// What a pod on a node means to the others.
#[derive(Clone, Default)]
pub(super) struct Footprint {
    /// Each is a position among the supplies, and an amount.
    pub requests: Vec<(usize, i64)>,
    pub priority: i32,
    /// The counters that count it.
    pub counted_by: Vec<usize>,
}

#[derive(Clone)]
pub(super) struct Pod {
    pub name: Arc<str>,
    pub group: usize,
    /// `None` for one that a scale-up adds, or that is Pending.
    pub origin: Option<NodeId>,
    pub health: Health,
    pub volumes: Option<Volumes>,
    pub budgets: Vec<usize>,
    /// Those of its replacement. One that selects pods by zone has the nodes in that zone.
    pub next_budgets: Vec<(usize, Option<Rc<[bool]>>)>,
    pub held_by: Option<Predecessor>,
    /// What the pools can do for its replacement. `None` if there are none, or its volume is pinned.
    pub new_nodes: Option<Rc<NewNodes>>,
}

/// The nodes that reach all of a pod's volumes.
#[derive(Clone)]
pub(super) struct Volumes {
    /// In order.
    pub reach: Arc<[NodeId]>,
    /// The claim that rules out the most, and the words for that.
    pub claim: String,
    pub reason: Reason,
    /// No new node would reach it: it is local, or in the zone that is lost.
    pub is_pinned: bool,
}

/// A pod with a lower ordinal that is not Ready, for which a StatefulSet waits.
#[derive(Clone, PartialEq)]
pub(super) struct Predecessor {
    pub name: Arc<str>,
    /// It is starting, or is replaced itself.
    pub may_recover: bool,
}

/// Counts some pods by the domain of their node.
#[derive(Clone)]
pub(super) struct Counter {
    pub domains: Arc<Domains>,
    pub residents: Rc<Residents>,
    /// How many of the displaced pods have a replacement that it counts.
    pub arrivals: i64,
    /// Closed nodes do not count, as under `nodeTaintsPolicy: Honor`.
    pub skips_closed: bool,
    pub subject: Subject,
    /// Some pod has affinity to them.
    pub attracts: bool,
}

/// A counter's pods before anything happens. The scenarios of one cluster share those of a large workload.
pub(super) struct Residents {
    /// The node and the priority of each, by node.
    pub pods: Vec<(NodeId, i32)>,
    /// As if no node were closed.
    pub counts: Counts,
    /// If they are many, those of their nodes that are in a domain.
    pub nodes: Option<FixedBitSet>,
}

/// What the pods of a counter have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    /// A rule selects them.
    Rule,
    /// A spread constraint does, which leaves out those that are terminating.
    Spread,
    /// A disk, which only one node can have.
    Disk,
    /// A volume, which takes one of this supply on each node that has any of them.
    Attachment(usize),
}

/// A PodDisruptionBudget.
#[derive(Debug, Clone)]
pub struct Pdb {
    pub name: String,
    pub status: BudgetStatus,
    /// An operator that made it, and may relax it once the node is cordoned.
    pub owner: Option<String>,
}

impl Scenario {
    pub(super) fn group_of(&self, pod: PodId) -> &Group {
        &self.groups[self.pods[pod].group]
    }

    pub(super) fn owner_of(&self, pod: PodId) -> &Owner {
        &self.owners[self.group_of(pod).owner]
    }

    /// The pools' offers, if any of them could add a node for the pod.
    pub(super) fn offers_for(&self, pod: PodId) -> Option<&Rc<NewNodes>> {
        self.pods[pod].new_nodes.as_ref().filter(|new_nodes| new_nodes.has_an_offer())
    }

    /// Whether it surely needs room on one of the nodes that the scenario has.
    pub(super) fn needs_room(&self, pod: PodId) -> bool {
        self.group_of(pod).is_replaced
            && self.owner_of(pod).can_be_counted()
            && self.offers_for(pod).is_none()
    }

    pub(super) fn steps(&self) -> &[Step] {
        self.plan.as_ref().map_or(&[], |plan| &plan.steps)
    }

    /// Whether the pods that a budget holds are deleted in the end.
    pub(super) fn kills(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| plan.kills)
    }

    /// Whether it had no node before anything happened, and takes room on a new one if it can.
    pub(super) fn was_pending(&self, pod: PodId) -> bool {
        pod >= self.displaced && self.pods[pod].origin.is_none()
    }

    /// Whether a pod that this counter counts can open a node to another pod.
    pub(super) fn may_help(&self, counter: usize) -> bool {
        self.counters[counter].attracts || self.counters[counter].subject == Subject::Spread
    }

    pub(super) fn has_victims(&self) -> bool {
        self.pods.len() > self.displaced
    }

    /// Whether the recovery makes a difference.
    pub(super) fn has_unready_pods(&self) -> bool {
        self.pods.iter().any(|pod| pod.health != Health::Ready || pod.held_by.is_some())
            || self.budgets.iter().any(|budget| self.coming(budget) > 0)
    }

    /// How many more of a budget's pods may get Ready by themselves.
    pub(super) fn coming(&self, Pdb { status, .. }: &Pdb) -> i64 {
        // An upgrade plays the pods that are Pending.
        let may_get_nodes = self.can_grow && self.plan.is_none();
        status.starting + if may_get_nodes { status.unschedulable } else { 0 }
    }
}

impl Owner {
    /// Whether a count that leaves no room for its pods proves that they get no node.
    pub(super) fn can_be_counted(&self) -> bool {
        self.doubts.iter().all(|doubt| matches!(doubt.effect, Effect::Hinders | Effect::Shrinks))
    }

    /// Whether a pod that the simulation replaces is sure to be replaced.
    pub fn surely_comes_back(&self) -> bool {
        self.is_changing
            || self
                .doubts
                .iter()
                .all(|doubt| matches!(doubt.effect, Effect::Helps | Effect::Shrinks))
    }

    pub(super) fn is_named(&self, owner: TopOwner, namespace: &str) -> bool {
        (&*self.kind, &*self.namespace, &*self.name) == (owner.kind, namespace, owner.name)
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        (&self.kind, &self.namespace, &self.name) == (&other.kind, &other.namespace, &other.name)
    }
}

impl std::fmt::Display for Owner {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

impl Group {
    pub fn least_request(&self, supply: usize) -> i64 {
        self.least_requests.iter().find(|(of, _)| *of == supply).map_or(0, |(_, amount)| *amount)
    }
}

impl Supply {
    /// The position of a node's amount in [`Self::free`].
    #[inline]
    pub fn slot(&self, node: NodeId) -> NodeId {
        self.pooled_under.as_ref().map_or(node, |pools| pools[node])
    }
}

impl Pdb {
    /// Whether a pod that it holds now is sure to stay held.
    pub fn is_certain(&self) -> bool {
        self.owner.is_none() && !self.status.is_estimate
    }
}
