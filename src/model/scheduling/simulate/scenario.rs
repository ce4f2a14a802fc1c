//! The pods that a disruption moves, and all that decides where they can go.
//!
//! Its parts name each other by position. Whatever is known for each node is a vector indexed by
//! [`NodeId`], and the scenarios of one cluster share those.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use crate::model::cluster::projections::{Health, LocalData, Unmodelled};
use crate::model::cluster::{Gap, NodeId};
use crate::model::scheduling::budget::Standing;
use crate::model::scheduling::domains::Domains;
use crate::objects::resources::Resource;
use crate::objects::taint::Taint;

pub(super) type PodId = usize;

#[derive(Clone)]
pub struct Scenario {
    /// Empty where no node has the id.
    pub(super) node_names: Rc<[Box<str>]>,
    /// Whether each node is one of those that are drained or lost.
    pub(super) is_closed: Vec<bool>,
    /// How many other nodes there are.
    pub(super) open_nodes: usize,
    /// Whether each node has pods that are on their way out.
    pub(super) has_outgoing: Rc<[bool]>,
    pub(super) supplies: Vec<Supply>,
    pub(super) owners: Vec<Owner>,
    pub(super) groups: Vec<Group>,
    /// The displaced pods, and after them those that they could preempt.
    pub(super) pods: Vec<Pod>,
    pub(super) displaced: usize,
    pub(super) counters: Vec<Counter>,
    pub(super) budgets: Vec<Rc<Guard>>,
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

/// One resource that some pod requests.
#[derive(Clone)]
pub(super) struct Supply {
    pub resource: Resource,
    pub allocatable: Rc<[i64]>,
    pub free: Rc<[i64]>,
    /// For each priority that can preempt, what is free without the pods below it.
    pub free_above: BTreeMap<i32, Rc<[i64]>>,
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
    pub doubt: Option<Doubt>,
}

/// Why a workload's new pods may not do what the simulation says.
#[derive(Debug, Clone, PartialEq)]
pub enum Doubt {
    Unmodelled(Unmodelled),
    /// Its pods run on a node that has none of this, so something else provides it.
    Resource(Resource),
    /// This claim has no volume that is known.
    Claim(String),
    /// This claim needs a free volume, since nothing is known to provision one.
    StaticVolumes(String),
    NodeName,
    /// Its controller is replacing or deleting its pods anyway.
    Changing,
    OverQuota(String),
    MissingPriorityClass(String),
    /// Its pods are not evicted from a lost node, or may be placed on one.
    ToleratesLoss,
}

/// The pods of one cohort, or one bare pod.
#[derive(Clone)]
pub(super) struct Group {
    pub owner: usize,
    /// Each is a position among the supplies, and an amount.
    pub requests: Vec<(usize, i64)>,
    pub priority: i32,
    pub preempts_below: i32,
    pub nodes: Rc<NodeFilter>,
    /// The same if it had no selector and no node affinity.
    pub tolerated_nodes: Rc<NodeFilter>,
    /// It tolerates the cordon, and so may come back to a drained node.
    pub enters_closed: bool,
    pub rules: Vec<Rule>,
    /// The counters that count its pods.
    pub counted_by: Vec<usize>,
    /// Whether a pod that leaves its node gets a successor on any other.
    pub is_replaced: bool,
    pub local_data: Box<[LocalData]>,
}

#[derive(Clone)]
pub(super) struct Pod {
    pub name: Arc<str>,
    pub group: usize,
    /// `None` for one that a scale-up adds.
    pub origin: Option<NodeId>,
    pub health: Health,
    pub volumes: Option<Volumes>,
    pub budgets: Vec<usize>,
    pub held_by: Option<Predecessor>,
}

/// The nodes that reach all of a pod's volumes.
#[derive(Clone)]
pub(super) struct Volumes {
    /// In order.
    pub reach: Rc<[NodeId]>,
    /// The claim that rules out the most.
    pub claim: String,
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

/// What the selector, the node affinity and the tolerations of a pod say of each node.
pub(super) struct NodeFilter {
    /// For each node, a position among the obstacles.
    pub rejections: Vec<Option<u16>>,
    pub obstacles: Vec<Obstacle>,
}

/// Counts some pods by the domain of their node.
#[derive(Clone)]
pub(super) struct Counter {
    pub domains: Rc<Domains>,
    /// The node and the priority of each, before anything happens.
    pub residents: Vec<(NodeId, i32)>,
    /// How many domains have only closed nodes.
    pub closed_domains: usize,
    /// Closed nodes do not count, as under `nodeTaintsPolicy: Honor`.
    pub skips_closed: bool,
}

/// A filter that goes by other pods.
#[derive(Clone)]
pub(super) struct Rule {
    pub counter: usize,
    pub test: Test,
    pub obstacle: Obstacle,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Test {
    /// The domain has none of the counted pods: anti-affinity, or a host port.
    Apart,
    /// It has one: affinity.
    Near,
    Spread {
        max_skew: i64,
        min_domains: usize,
    },
}

/// Why a node does not take a pod. A string is a topology key, unless it says otherwise.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    ShortOf(Resource),
    HostPort,
    AntiAffinity(String),
    /// Another pod's anti-affinity.
    Repelled(String),
    Affinity(String),
    Spread(String),
    /// By the claim's name.
    Volume(String),
    Cordoned,
    Tainted(Taint),
    NodeSelector,
    NodeAffinity,
    /// It is drained or lost.
    Closed,
    NoSuchNode,
}

/// A budget.
#[derive(Debug, Clone)]
pub struct Guard {
    pub name: String,
    pub standing: Standing,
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

    pub(super) fn has_victims(&self) -> bool {
        self.pods.len() > self.displaced
    }

    /// Whether the outlook makes a difference.
    pub(super) fn has_unready_pods(&self) -> bool {
        self.pods.iter().any(|pod| pod.health != Health::Ready || pod.held_by.is_some())
            || self.budgets.iter().any(|budget| self.coming(budget) > 0)
    }

    /// How many more of a budget's pods may get Ready by themselves.
    pub(super) fn coming(&self, Guard { standing, .. }: &Guard) -> i64 {
        standing.starting + if self.can_grow { standing.unschedulable } else { 0 }
    }
}

impl Owner {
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
    pub fn request(&self, supply: usize) -> i64 {
        self.requests.iter().find(|(of, _)| *of == supply).map_or(0, |(_, amount)| *amount)
    }
}

impl NodeFilter {
    pub fn obstacle(&self, node: NodeId) -> Option<&Obstacle> {
        self.obstacles.get(usize::from(self.rejections[node]?))
    }
}

impl Guard {
    /// Whether a pod that it holds now is sure to stay held.
    pub fn is_certain(&self) -> bool {
        self.owner.is_none() && !self.standing.is_estimate
    }
}
