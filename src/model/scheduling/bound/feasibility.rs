//! What the constraints of one batch leave of the nodes.
//!
//! Whatever is known for each node is a vector indexed by [`NodeId`], so that 5,000 nodes are swept
//! in microseconds. To ask about another cluster, change the view and ask again.

use std::borrow::Cow;

use super::attachments::AttachLimit;
use super::count::{Bottleneck, Count, MutualLimits};
use super::rules::Counted;
use super::{outgoing, volumes};
use crate::model::cluster::NodeId;
use crate::model::cluster::view::Missing;
use crate::model::scheduling::batch::{Batch, BatchRef};
use crate::model::scheduling::cache::Cache;
use crate::model::scheduling::constraints::Constraint;
use crate::model::scheduling::plugins::{
    self, taint_toleration::VACANT, volume_binding::out_of_reach,
};
use crate::model::scheduling::reason::{Miss, Rejections};
use crate::objects::resources::Resource;

/// More than any workload asks for, and small enough to sum over every node.
pub const UNLIMITED: i64 = i32::MAX as i64;

#[derive(Debug, Clone)]
pub struct Feasibility {
    /// A node with no reason against it is feasible, though it may have no room.
    pub(super) rejections: Rejections,
    pub(super) resources: Vec<ResourceFit>,
    pub(super) attach_limits: Vec<AttachLimit>,
    pub limits: MutualLimits,
    /// The most replicas that fit beside what workloads with outgoing pods keep.
    beside_outgoing: Option<i64>,
    missing: Vec<Missing>,
}

/// One resource that a replica requests, and what each node has left of it.
#[derive(Debug, Clone)]
pub struct ResourceFit {
    pub resource: Resource,
    pub request: i64,
    /// What is unrequested, or could be freed by preemption.
    pub free: Vec<i64>,
    /// How many replicas that is enough for.
    pub(super) replicas: Vec<i32>,
}

impl Feasibility {
    pub fn of(batch: &Batch) -> Self {
        let by_node = Self::by_node(batch);
        Self { beside_outgoing: outgoing::most_replicas(batch.borrowed(), &by_node), ..by_node }
    }

    /// The same without what outgoing pods leave to the batch as a whole.
    pub(super) fn by_node(batch: &Batch) -> Self {
        let mut rejections = Rejections::none(batch.view.nodes().id_limit());
        if let Some(only) = &batch.surge_nodes {
            rejections.reject(VACANT.about(""), |node| only.binary_search(&node).is_err());
        }
        Self::among(rejections).constrained(batch.borrowed())
    }

    /// With no constraint yet but these.
    pub fn among(rejections: Rejections) -> Self {
        Self {
            rejections,
            resources: Vec::new(),
            attach_limits: Vec::new(),
            limits: MutualLimits::default(),
            beside_outgoing: None,
            missing: Vec::new(),
        }
    }

    #[must_use]
    pub fn constrained(mut self, batch: BatchRef) -> Self {
        let cache = Cache::default();
        let constraints = plugins::run(batch, &cache);
        self.limits.volumes = volumes::limits(&constraints.all, batch.size());
        for constraint in &constraints.all {
            match constraint {
                Constraint::Nodes(rejections) => self.rejections.merge(rejections),
                Constraint::Request(resource, request) => {
                    // Pods that a replica could preempt hold nothing.
                    let free = batch.view.unrequested(resource, batch.replica.preempts_below);
                    self.resources.push(ResourceFit::new(resource.clone(), *request, free));
                }
                Constraint::Pods(pods) if pods.replica.is_none() => {
                    self.add_rule(&pods.rule, &Counted::of(pods, batch));
                }
                Constraint::Volume(volume) if volume.replica.is_none() => {
                    let reason = out_of_reach(volume.claim, batch);
                    self.rejections.reject(reason, |node| !volume.reach.includes(node));
                }
                Constraint::Attachments(needed) => self.add_attachments(needed, batch),
                // A node that is wrong for one replica can be right for another.
                Constraint::Pods(_) | Constraint::Volume(_) | Constraint::NewVolumes(_) => {}
            }
        }
        self.missing = constraints.missing;
        self
    }

    pub fn rejections(&self) -> &Rejections {
        &self.rejections
    }

    pub fn resources(&self) -> &[ResourceFit] {
        &self.resources
    }

    /// What the replicas depend on and the index lacks, whether or not the view expects it.
    pub fn missing(&self) -> &[Missing] {
        &self.missing
    }

    pub fn depends_on_volumes(&self) -> bool {
        !self.limits.volumes.is_empty()
    }

    /// The claim of a disk that all replicas mount, and that is attached to one node at a time.
    pub fn shared_disk(&self) -> Option<&str> {
        self.limits.shared_disk.as_deref()
    }

    /// The key of the replicas' first anti-affinity to each other, or spread constraint.
    pub fn key_that_parts_replicas(&self) -> Option<&str> {
        self.limits.topology.first().map(|constraint| &*constraint.domains.key)
    }

    /// Whether the scheduler has a choice of nodes. It knows nothing of where a disk is attached.
    pub fn has_choice_of_nodes(&self) -> bool {
        let is_open = |node: &NodeId| {
            self.rejections.get(*node).is_none_or(|reason| reason.kind.miss == Miss::InUseElsewhere)
                && self.resources.iter().all(|resource| resource.replicas_on(*node) > 0)
        };
        (0..self.rejections.id_limit()).filter(is_open).count() > 1
    }

    /// Whether a pod that stays has a claim in use that only one pod or one node can have.
    pub fn is_claim_in_use(&self) -> bool {
        self.limits.is_claim_in_use
    }

    /// A bound claim of some replica. One whose nodes lack room comes first.
    pub fn bound_claim(&self) -> Option<&str> {
        let room = self.room();
        let pools = self.limits.volumes.iter().flat_map(|volumes| &*volumes.pools);
        let bound = pools.filter(|pool| pool.bound_claim().is_some());
        bound.min_by_key(|pool| !pool.is_short_of(&room))?.bound_claim()
    }

    /// The same, with the nodes rejected from which no replica would reach its own volume. The
    /// count allows for them already, so this is only for showing nodes to people.
    pub fn within_reach_of_volumes(&self, batch: &Batch) -> Cow<'_, Self> {
        let mut narrowed = Cow::Borrowed(self);
        for volumes in &self.limits.volumes {
            let reach = volumes.reach();
            let is_bound = volumes.pools.iter().any(|pool| pool.bound_claim().is_some());
            let claim = self.bound_claim().filter(|_| is_bound).unwrap_or(&volumes.claim);
            let rejections = &mut narrowed.to_mut().rejections;
            let number = rejections.add(out_of_reach(claim, batch.borrowed()));
            for (node, reason) in self.rejections.iter().enumerate() {
                if reason.is_none_or(|reason| reason.kind.miss > Miss::Unselected)
                    && !reach.includes(node)
                {
                    rejections.set(node, number);
                }
            }
        }
        narrowed
    }

    /// How many replicas each node can take, given their volumes and their rules about each other.
    pub fn room_by_every_rule(&self) -> Vec<i64> {
        self.limits.cap_nodes(self.room())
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
        let most = if self.limits.one_per_node.is_some() { 1 } else { i32::MAX };
        let each =
            self.rejections.acceptances().map(|is_accepted| if is_accepted { most } else { 0 });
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
        let mut count = self.limits.count(self.room(), goal);
        if count.bottleneck == Bottleneck::Room
            && count.placeable < goal
            && let Some(limit) = self.binding_attach_limit()
        {
            count.bottleneck = Bottleneck::AttachLimit(limit.driver.clone());
        }
        count.lower_to(self.beside_outgoing.unwrap_or(i64::MAX), || Bottleneck::Outgoing);
        count
    }

    /// The same, if no node takes more than its entry in `room` either.
    pub fn count_within(&self, room: &[i64], goal: i64) -> i64 {
        let both = self.room().into_iter().zip(room).map(|(own, given)| own.min(*given));
        self.limits.count(both.collect(), goal).placeable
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
        if let Some(by_claims) = self.limits.count_by_shared_claims(&room) {
            count.lower_to(by_claims.placeable, || by_claims.bottleneck);
        }
        count
    }

    /// How many nodes the pod asks for, by selector, affinity and tolerations, whether or not they
    /// can take it. A DaemonSet makes a pod for each.
    pub fn selected_nodes(&self) -> i64 {
        let misses = self.rejections.iter().map(|reason| reason.map(|reason| reason.kind.miss));
        let others = [Miss::Vacant, Miss::Unselected, Miss::Tainted].map(Some);
        misses.map(|miss| i64::from(!others.contains(&miss))).sum()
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
pub fn replicas_in(free: i64, request: i64) -> i64 {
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
pub fn sum(amounts: impl Iterator<Item = i64>) -> i64 {
    amounts.fold(0, i64::saturating_add)
}
