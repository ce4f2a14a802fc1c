//! What the scheduler's plugins demand of a batch, as data.
//!
//! A plugin says which nodes, which other pods and which volumes matter, and how. It leans neither
//! way. The bound takes the best of each constraint, and the simulation plays it out.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::sync::Arc;

use super::batch::BatchRef;
use super::cache::Cache;
use super::domains::Domains;
use super::reason::{Reason, Rejections};
use super::storage::Reach;
use crate::model::cluster::projections::Node;
use crate::model::cluster::view::Missing;
use crate::model::cluster::{Cohort, NodeId};
use crate::objects::resources::Resource;

pub struct Constraints<'a> {
    pub batch: BatchRef<'a>,
    pub cache: &'a Cache,
    /// In the order of the plugins.
    pub all: Vec<Constraint<'a>>,
    /// What the pods depend on and the index lacks, whether or not the view expects it.
    pub missing: Vec<Missing>,
    pub doubts: Vec<Doubt>,
}

pub enum Constraint<'a> {
    /// Nodes that refuse the pod, whichever pods come and go.
    Nodes(Arc<Rejections>),
    /// Each pod takes this much of its node.
    Request(Resource, i64),
    Pods(PodRule<'a>),
    Volume(VolumeReach<'a>),
    NewVolumes(NewVolumes<'a>),
    Attachments(Attachments<'a>),
}

/// A test of how many of some other pods are in a node's topology domain.
#[derive(Debug, Clone)]
pub struct Rule {
    pub test: Test,
    pub domains: Arc<Domains>,
    /// The batch's own pods are among those that are counted.
    pub counts_itself: bool,
    pub reason: Reason,
}

#[derive(Clone)]
pub struct PodRule<'a> {
    pub rule: Rule,
    pub counted: Vec<Cohort<'a>>,
    /// Pods on their way out, which may still count when a replica is placed.
    pub leaving: Vec<Cohort<'a>>,
    /// The one replica that it is for, if not all.
    pub replica: Option<i64>,
}

#[derive(Debug, Clone)]
pub enum Test {
    /// The domain has none of them. A node that is in no domain passes.
    AntiAffinity,
    /// The node has none. This says what such pods cannot share.
    OnePerNode(&'static str),
    /// The cluster has none.
    OnePerCluster,
    /// The domain has one. If none has, a pod that counts itself may go anywhere.
    Affinity,
    Spread(Skew),
    /// They are all on the node. The scheduler does not check that: the pod is placed, and never
    /// starts.
    SameNode,
}

/// A domain may end with at most `max` more of the counted pods than the emptiest has.
#[derive(Debug, Clone)]
pub struct Skew {
    pub max: i64,
    pub min_domains: usize,
    /// A node with a taint that the pod does not tolerate is in no domain.
    pub honors_taints: bool,
    /// The nodes that may be in no domain after all, in order.
    pub doubtful_nodes: Arc<[NodeId]>,
}

/// The pod must be where it reaches the volume of a claim.
pub struct VolumeReach<'a> {
    pub claim: &'a str,
    pub reach: Reach,
    /// No new node would reach it.
    pub is_local: bool,
    /// The one replica whose claim it is, if not all mount it.
    pub replica: Option<i64>,
}

/// Each replica needs a volume from one of the pools, on a node that reaches it.
pub struct NewVolumes<'a> {
    pub claim: &'a str,
    pub class: &'a str,
    pub bytes: i64,
    pub pools: Arc<[VolumePool]>,
    /// The replicas that have theirs.
    pub exempt: BTreeSet<i64>,
}

/// Volumes with the same reach, enough for this many replicas.
#[derive(Debug, Clone, PartialEq)]
pub struct VolumePool {
    pub replicas: i64,
    pub reach: Reach,
    pub source: PoolSource,
}

#[derive(Debug, Clone, PartialEq)]
pub enum PoolSource {
    /// They are bound already, and this is one of their claims.
    Bound(Box<str>),
    Free,
    /// With the bytes that are left, if its driver publishes them.
    Provisioner(Option<i64>),
}

/// The volumes of one CSI driver that the pods need attached.
pub struct Attachments<'a> {
    pub driver: &'a str,
    /// For each node that has one.
    pub limits: Arc<[(NodeId, i64)]>,
    /// Those that all replicas mount: a claim's name, and its volume's handle if it has one yet.
    pub shared: Vec<(&'a str, Option<u64>)>,
    /// How many each replica has to itself, at least.
    pub per_replica: i64,
    /// The handles of those of them that exist.
    pub own: BTreeSet<u64>,
    pub reason: Reason,
}

/// Why a workload's new pods may not do what a simulation says.
#[derive(Debug, Clone, PartialEq)]
pub struct Doubt {
    pub effect: Effect,
    /// What follows the workload's name.
    pub words: String,
}

/// What the real pods may meet that the simulated ones do not.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effect {
    /// More in their way, so a simulation that ends well is not safe.
    Hinders,
    /// Less, so one that ends badly proves nothing.
    Helps,
    /// They may request less, which a count allows for and a simulation does not.
    Shrinks,
    Either,
}

impl NewVolumes<'_> {
    /// Whether its driver says how much storage is left.
    pub fn is_published(&self) -> bool {
        self.pools.iter().any(|pool| matches!(pool.source, PoolSource::Provisioner(Some(_))))
    }
}

impl Effect {
    pub fn because(self, words: impl Into<String>) -> Doubt {
        Doubt { effect: self, words: words.into() }
    }
}

impl Test {
    /// Whether one counted pod in a domain keeps the next out.
    pub fn repels(&self) -> bool {
        matches!(self, Self::AntiAffinity | Self::OnePerNode(_) | Self::OnePerCluster)
    }
}

/// For the plugins.
impl<'a> Constraints<'a> {
    /// Refuses the nodes that fail a test. `key` must hold all that the test reads of the pod.
    #[track_caller]
    pub(super) fn require(
        &mut self,
        key: impl Hash,
        test: impl Fn(&Node) -> bool,
        reason: impl Fn() -> Reason,
    ) {
        let nodes = self.batch.view.nodes();
        self.refuse(key, nodes.iter().filter(|(_, node)| !test(node)).map(|(id, _)| id), reason);
    }

    /// The same, given the nodes that fail.
    #[track_caller]
    pub(super) fn refuse(
        &mut self,
        key: impl Hash,
        failing: impl Iterator<Item = NodeId>,
        reason: impl Fn() -> Reason,
    ) {
        let (nodes, causes) = (self.batch.view.nodes(), failing.map(|id| (id, ())));
        let by_cause = || Arc::new(Rejections::by_cause(nodes.id_limit(), causes, |()| reason()));
        let rejections = self.cache.of_nodes(nodes, key, by_cause);
        self.all.push(Constraint::Nodes(rejections));
    }

    /// Adds a rule for every replica.
    pub(super) fn count(&mut self, rule: Rule, counted: Vec<Cohort<'a>>, leaving: Vec<Cohort<'a>>) {
        self.all.push(Constraint::Pods(PodRule { rule, counted, leaving, replica: None }));
    }

    pub(super) fn domains(&self, key: &str) -> Arc<Domains> {
        Domains::of_label(key, self.batch.view.nodes(), self.cache)
    }

    pub(super) fn doubt(&mut self, effect: Effect, words: impl Into<String>) {
        self.doubts.push(effect.because(words));
    }

    /// Records that the pods depend on `missing`, and returns whether the view expects it.
    pub(super) fn awaits(&mut self, missing: Missing) -> bool {
        let is_expected = self.batch.view.expects(&missing);
        if !self.missing.contains(&missing) {
            self.missing.push(missing);
        }
        is_expected
    }
}
