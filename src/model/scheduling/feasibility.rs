//! What the filters find out about one batch.
//!
//! Whatever is known for each node is a vector indexed by [`NodeId`], so that 5,000 nodes are swept
//! in microseconds. Only the filters write a [`Feasibility`]. To ask about another cluster, change
//! the view and run them again.

use std::borrow::Cow;

use super::count::{BatchConstraints, Bottleneck, Count};
use super::domains::Domains;
use crate::model::cluster::NodeId;
use crate::model::cluster::view::{Missing, View};
use crate::objects::deadline::checkpoint;
use crate::objects::resources::Resource;

/// More than any workload asks for, and small enough to sum over every node.
pub(super) const UNLIMITED: i64 = i32::MAX as i64;

#[derive(Debug, Clone)]
pub struct Feasibility {
    /// For each node, the first filter that rejected it. A node with none is feasible, though it
    /// may have no room.
    pub(super) rejections: Vec<Option<Rejection>>,
    /// What [`NameId`]s stand for.
    names: Vec<String>,
    pub(super) resources: Vec<ResourceFit>,
    pub(super) attach_limits: Vec<AttachLimit>,
    pub(super) constraints: BatchConstraints,
    /// The most replicas that fit beside what workloads with outgoing pods keep.
    pub(super) beside_outgoing: Option<i64>,
    pub(super) missing: Vec<Missing>,
}

/// Why a node takes no replica, however much room it has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rejection {
    /// No node has this id.
    NoSuchNode,
    /// The taint at this position among the node's is not tolerated.
    Taint(u16),
    NodeSelector,
    NodeAffinity,
    /// It lacks the label of a topology key.
    MissingLabel(NameId),
    /// Its domain has too many of the other pods that a spread constraint counts.
    TopologySpread(NameId),
    /// Its domain has no pod that the replica has affinity to.
    PodAffinity(NameId),
    /// Its domain has a pod that the replica has anti-affinity to.
    PodAntiAffinity(NameId),
    /// Its domain has a pod with anti-affinity to the replica.
    ExistingPodAntiAffinity(NameId),
    /// It cannot reach the volume of a claim.
    Volume(NameId),
    HostPort,
    /// A pod that stays has a claim in use: on another node, or anywhere if it is for one pod.
    ClaimInUse(NameId),
    /// It cannot attach enough more volumes of a driver.
    AttachLimit(NameId),
}

/// A topology key or the name of a claim or a driver, as a number so that a [`Rejection`] stays small.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct NameId(u16);

/// One resource that a replica requests, and what each node has left of it.
#[derive(Debug, Clone)]
pub struct ResourceFit {
    pub resource: Resource,
    pub request: i64,
    /// What is unrequested, or could be freed by preemption.
    pub free: Vec<i64>,
    /// How many replicas that is enough for.
    replicas: Vec<i32>,
}

/// How many replicas one CSI driver can attach the volumes of.
#[derive(Debug, Clone)]
pub(super) struct AttachLimit {
    pub driver: String,
    /// For each node.
    pub replicas: Vec<i64>,
    /// On the node with the lowest limit, if it had no pods.
    pub on_a_new_node: i64,
}

/// For the filters.
impl Feasibility {
    /// Nothing is rejected yet.
    pub(super) fn new(id_limit: usize) -> Self {
        Self {
            rejections: vec![None; id_limit],
            names: Vec::new(),
            resources: Vec::new(),
            attach_limits: Vec::new(),
            constraints: BatchConstraints::default(),
            beside_outgoing: None,
            missing: Vec::new(),
        }
    }

    /// Rejects the feasible nodes that `applies` to.
    pub(super) fn reject(&mut self, rejection: Rejection, applies: impl Fn(NodeId) -> bool) {
        checkpoint();
        for (node, slot) in self.rejections.iter_mut().enumerate() {
            if slot.is_none() && applies(node) {
                *slot = Some(rejection);
            }
        }
    }

    pub(super) fn reject_nodes_outside(&mut self, domains: &Domains) {
        let key = self.name_id(&domains.key);
        self.reject(Rejection::MissingLabel(key), |node| domains.of(node).is_none());
    }

    pub(super) fn name_id(&mut self, name: &str) -> NameId {
        let known = self.names.iter().position(|known| known == name);
        let position = known.unwrap_or_else(|| {
            self.names.push(name.into());
            self.names.len() - 1
        });
        NameId(position.try_into().unwrap_or(u16::MAX))
    }

    /// Records that the batch depends on `missing`, and returns whether the view expects it.
    pub(super) fn awaits(&mut self, missing: Missing, view: &View) -> bool {
        let is_expected = view.expects(&missing);
        self.note_missing(missing);
        is_expected
    }

    pub(super) fn note_missing(&mut self, missing: Missing) {
        if !self.missing.contains(&missing) {
            self.missing.push(missing);
        }
    }
}

/// For those who read the result.
impl Feasibility {
    pub fn rejections(&self) -> &[Option<Rejection>] {
        &self.rejections
    }

    pub fn name(&self, id: NameId) -> &str {
        self.names.get(usize::from(id.0)).map_or("", String::as_str)
    }

    pub fn resources(&self) -> &[ResourceFit] {
        &self.resources
    }

    /// What the replicas depend on and the index lacks, whether or not the view expects it.
    pub fn missing(&self) -> &[Missing] {
        &self.missing
    }

    pub fn depends_on_volumes(&self) -> bool {
        !self.constraints.volumes.is_empty()
    }

    /// The claim of a disk that all replicas mount, and that is attached to one node at a time.
    pub fn shared_disk(&self) -> Option<&str> {
        self.constraints.shared_disk.as_deref()
    }

    /// The key of the replicas' first anti-affinity to each other, or spread constraint.
    pub fn key_that_parts_replicas(&self) -> Option<&str> {
        self.constraints.topology.first().map(|constraint| &*constraint.domains.key)
    }

    /// Whether the scheduler has a choice of nodes. It knows nothing of where a disk is attached.
    pub fn has_choice_of_nodes(&self) -> bool {
        let is_open = |node: &NodeId| {
            matches!(self.rejections[*node], None | Some(Rejection::ClaimInUse(_)))
                && self.resources.iter().all(|resource| resource.replicas_on(*node) > 0)
        };
        (0..self.rejections.len()).filter(is_open).count() > 1
    }

    /// Whether a pod that stays has a claim in use that only one pod or one node can have.
    pub fn is_claim_in_use(&self) -> bool {
        self.constraints.is_claim_in_use
    }

    /// A bound claim of some replica. One whose nodes lack room comes first.
    pub fn bound_claim(&self) -> Option<&str> {
        let room = self.room();
        let pools = self.constraints.volumes.iter().flat_map(|volumes| &volumes.pools);
        let bound = pools.filter(|pool| pool.bound_claim.is_some());
        bound.min_by_key(|pool| !pool.is_short_of(&room))?.bound_claim.as_deref()
    }

    /// The same, with the nodes rejected from which no replica would reach its own volume. The
    /// count allows for them already, so this is only for showing nodes to people.
    pub fn within_reach_of_volumes(&self) -> Cow<'_, Self> {
        use Rejection::{NoSuchNode, NodeAffinity, NodeSelector};
        let mut narrowed = Cow::Borrowed(self);
        for volumes in &self.constraints.volumes {
            let reach = volumes.reach();
            let is_bound = volumes.pools.iter().any(|pool| pool.bound_claim.is_some());
            let claim = self.bound_claim().filter(|_| is_bound).unwrap_or(&volumes.claim);
            let narrowed = narrowed.to_mut();
            let rejection = Rejection::Volume(narrowed.name_id(claim));
            for (node, slot) in narrowed.rejections.iter_mut().enumerate() {
                let is_asked_for = !matches!(slot, Some(NoSuchNode | NodeSelector | NodeAffinity));
                if is_asked_for && !reach.includes(node) {
                    *slot = Some(rejection);
                }
            }
        }
        narrowed
    }

    /// How many replicas each node can take, given their volumes and their rules about each other.
    pub fn room_by_every_rule(&self) -> Vec<i64> {
        self.constraints.cap_nodes(self.room())
    }

    /// How many replicas each node has room for, taken alone.
    pub fn room(&self) -> Vec<i64> {
        self.room_given(self.resources.iter())
    }

    /// The same, if only these resources counted.
    pub(super) fn room_given<'a>(
        &self,
        resources: impl Iterator<Item = &'a ResourceFit>,
    ) -> Vec<i64> {
        let mut room = self.room_before_attaching(resources);
        for limit in &self.attach_limits {
            room.iter_mut().zip(&limit.replicas).for_each(|(room, most)| *room = *most.min(room));
        }
        room
    }

    fn room_before_attaching<'a>(
        &self,
        resources: impl Iterator<Item = &'a ResourceFit>,
    ) -> Vec<i64> {
        let most = if self.constraints.holds_host_port { 1 } else { i32::MAX };
        let each =
            self.rejections.iter().map(|rejection| if rejection.is_some() { 0 } else { most });
        let mut room: Vec<_> = each.collect();
        for resource in resources {
            for (room, replicas) in room.iter_mut().zip(&resource.replicas) {
                *room = (*room).min(*replicas);
            }
        }
        room.into_iter().map(i64::from).collect()
    }

    /// At most how many replicas can be placed. A bound that reaches `goal` is not refined.
    pub fn count(&self, goal: i64) -> Count {
        let mut count = self.constraints.count(self.room(), goal);
        if count.bottleneck == Bottleneck::Room
            && count.placeable < goal
            && let Some(limit) = self.binding_attach_limit()
        {
            count.bottleneck = Bottleneck::AttachLimit(limit.driver.clone());
        }
        count.lower_to(self.beside_outgoing.unwrap_or(i64::MAX), || Bottleneck::Outgoing);
        count
    }

    /// One that leaves a node less room than its resources do.
    fn binding_attach_limit(&self) -> Option<&AttachLimit> {
        self.attach_limits.iter().find(|limit| {
            let room = self.room_before_attaching(self.resources.iter());
            room.iter().zip(&limit.replicas).any(|(room, most)| most < room)
        })
    }

    /// For pods that are each made for a node of their own: how many of those nodes have room.
    pub fn count_for_daemon_set(&self) -> Count {
        let room: Vec<_> = self.room().into_iter().map(|room| room.min(1)).collect();
        let mut count = Count { placeable: room.iter().sum(), bottleneck: Bottleneck::Room };
        if let Some(by_claims) = self.constraints.count_by_shared_claims(&room) {
            count.lower_to(by_claims.placeable, || by_claims.bottleneck);
        }
        count
    }

    /// How many nodes the pod asks for, by selector, affinity and tolerations, whether or not they
    /// can take it. A DaemonSet makes a pod for each.
    pub fn selected_nodes(&self) -> i64 {
        use Rejection::{NoSuchNode, NodeAffinity, NodeSelector, Taint};
        let selected = self.rejections.iter().filter(|rejection| {
            !matches!(rejection, Some(NoSuchNode | Taint(_) | NodeSelector | NodeAffinity))
        });
        selected.map(|_| 1).sum()
    }
}

impl ResourceFit {
    pub(super) fn new(resource: Resource, request: i64, free: Vec<i64>) -> Self {
        let replicas = free.iter().map(|free| {
            let replicas = if request < 0 { UNLIMITED } else { replicas_in(*free, request) };
            replicas.try_into().unwrap_or(i32::MAX)
        });
        Self { resource, request, replicas: replicas.collect(), free }
    }

    /// How many replicas this resource allows on one node.
    #[inline]
    pub fn replicas_on(&self, node: NodeId) -> i64 {
        self.replicas[node].into()
    }

    pub fn is_short_on(&self, node: NodeId) -> bool {
        self.free[node] < self.request
    }

    /// Lowers each node's room to what this resource allows, if a replica asked for `request`.
    pub(super) fn cap(&self, room: &mut [i64], request: i64) {
        for (room, free) in room.iter_mut().zip(&self.free) {
            if *room > 0 && *free < room.saturating_mul(request) {
                *room = replicas_in(*free, request);
            }
        }
    }
}

/// How often `request` goes into `free`.
#[inline]
pub(super) fn replicas_in(free: i64, request: i64) -> i64 {
    // Dividing is the slowest step of a review, and most nodes are settled without it.
    if free < request {
        0
    } else if request <= 1 {
        free
    } else if free - request < request {
        1
    } else {
        free / request
    }
}

/// It saturates, as quantities do.
pub(super) fn sum(amounts: impl Iterator<Item = i64>) -> i64 {
    amounts.fold(0, i64::saturating_add)
}
