//! Several batches at once: each may fit alone while the cluster cannot hold them all.
//!
//! Batches are added in order, and each is tested against those accepted before it. Quota, resources
//! and the domains that anti-affinity takes up are summed. The batches' other rules about each other
//! are left out, which errs towards room.
//!
//! Batches that can use the same nodes are summed as they come, so that a new one is tested against
//! each such sum and not against each batch.

mod anti_affinity;

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;

use self::anti_affinity::SelfRepelling;
use super::feasibility::{Feasibility, ResourceFit, replicas_in, sum};
use crate::model::scheduling::admission::quota::{self, Charge};
use crate::model::scheduling::batch::Batch;
use crate::objects::resources::Resource;

/// Proof that the newest batch does not fit beside the earlier ones, which `others` names.
#[derive(Debug, Clone, PartialEq)]
pub enum Overflow {
    /// Counting in slots of `size`, the nodes that these batches can use have fewer than they need.
    Nodes {
        resource: Resource,
        size: i64,
        slots: i64,
        needed: i64,
        others: Vec<String>,
    },
    /// No two of their pods may share a value of the label `key`, and their nodes have too few.
    Domains {
        key: String,
        domains: i64,
        needed: i64,
        others: Vec<String>,
    },
    Quota {
        charge: Charge,
        needed: i64,
        others: Vec<String>,
    },
}

impl Overflow {
    pub fn others(&self) -> &[String] {
        let (Self::Nodes { others, .. }
        | Self::Domains { others, .. }
        | Self::Quota { others, .. }) = self;
        others
    }
}

/// The batches accepted so far.
#[derive(Default)]
pub struct Joint {
    groups: BTreeMap<Access, Vec<ResourceSum>>,
    /// By namespace, quota and line.
    quotas: BTreeMap<[String; 3], QuotaSum>,
    /// By namespace.
    apart: BTreeMap<String, Vec<SelfRepelling>>,
    names: Vec<String>,
}

/// Which nodes a batch can use, and whom it can evict from them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Access {
    preempts_below: i32,
    feasible: FixedBitSet,
}

/// What the batches with one [`Access`] ask of one resource.
struct ResourceSum {
    resource: Resource,
    /// Their views can differ, so each node has the most that any of them sees.
    free: Vec<i64>,
    by_request: BTreeMap<i64, Requesters>,
}

#[derive(Default)]
struct Requesters {
    replicas: i64,
    /// Positions in [`Joint::names`].
    batches: Vec<usize>,
}

struct QuotaSum {
    needed: i64,
    /// The least that any of the batches sees.
    used: i64,
    names: Vec<String>,
}

impl Joint {
    /// Accepts the batch, or returns why it overflows.
    pub fn add(&mut self, batch: &Batch) -> Option<Overflow> {
        let charges = quota::charges(batch.borrowed());
        if let Some(overflow) = charges.iter().find_map(|charge| self.over_quota(batch, charge)) {
            return Some(overflow);
        }
        let feasibility = Feasibility::by_node(batch);
        let access = Access::of(batch, &feasibility);
        let rivals = self.groups.iter().filter(|(theirs, _)| theirs.must_share_with(&access));
        let rivals: Vec<_> = rivals.flat_map(|(_, sums)| sums).collect();
        for own in feasibility.resources() {
            let sums: Vec<_> =
                rivals.iter().copied().filter(|sum| sum.resource == own.resource).collect();
            if let Some(overflow) = self.over_nodes(&sums, own, batch.size, &feasibility) {
                return Some(overflow);
            }
        }
        if let Some(own) = SelfRepelling::of(batch, &feasibility) {
            let earlier = self.apart.entry(batch.namespace().into()).or_default();
            if let Some(overflow) = own.overflow(earlier, batch) {
                return Some(overflow);
            }
            earlier.push(own);
        }
        charges.iter().for_each(|charge| self.accept_charge(batch, charge));
        self.accept_requests(batch, access, feasibility.resources);
        None
    }

    fn accept_charge(&mut self, batch: &Batch, charge: &Charge) {
        let first = QuotaSum { needed: 0, used: charge.used, names: Vec::new() };
        let sum = self.quotas.entry(line_of(batch, charge)).or_insert(first);
        sum.needed = sum.needed.saturating_add(charge.cost(batch.size));
        sum.used = sum.used.min(charge.used);
        sum.names.push(batch.pod_set.to_string());
    }

    fn accept_requests(&mut self, batch: &Batch, access: Access, fits: Vec<ResourceFit>) {
        let sums = self.groups.entry(access).or_default();
        for ResourceFit { resource, request, free, .. } in fits {
            let position =
                sums.iter().position(|sum| sum.resource == resource).unwrap_or(sums.len());
            match sums.get_mut(position) {
                Some(sum) => raise(&mut sum.free, &free),
                None => sums.push(ResourceSum { resource, free, by_request: BTreeMap::new() }),
            }
            let requesters = sums[position].by_request.entry(request).or_default();
            requesters.replicas = requesters.replicas.saturating_add(batch.size);
            requesters.batches.push(self.names.len());
        }
        self.names.push(batch.pod_set.to_string());
    }

    fn over_quota(&self, batch: &Batch, charge: &Charge) -> Option<Overflow> {
        let earlier =
            self.quotas.get(&line_of(batch, charge)).filter(|_| charge.per_replica != 0)?;
        let needed = earlier.needed.saturating_add(charge.cost(batch.size));
        if needed <= charge.hard.saturating_sub(earlier.used.min(charge.used)) {
            return None;
        }
        Some(Overflow::Quota { charge: charge.clone(), needed, others: earlier.names.clone() })
    }

    /// Counts one resource in slots. For any slot size, a pod fills `request / size` slots and a
    /// node offers `free / size`, both rounded down, and pods that fit on a node never fill more
    /// than it offers. Trying each request as the size finds room that is lost in pieces too small
    /// to use.
    fn over_nodes(
        &self,
        rivals: &[&ResourceSum],
        own: &ResourceFit,
        replicas: i64,
        feasibility: &Feasibility,
    ) -> Option<Overflow> {
        if rivals.is_empty() {
            return None;
        }
        let mut wanted = BTreeMap::from([(1, 0_i64)]);
        let theirs = rivals.iter().flat_map(|sum| &sum.by_request);
        for (request, replicas) in
            theirs.map(|(request, by)| (*request, by.replicas)).chain([(own.request, replicas)])
        {
            let all = wanted.entry(request).or_default();
            *all = all.saturating_add(replicas);
        }
        let filled = |size: i64| {
            sum(wanted.iter().map(|(request, count)| (request / size).saturating_mul(*count)))
        };

        // No slot size wastes as much as one request on a node, which settles most cases at once.
        let unwasted = on_feasible(&own.free, feasibility)
            .map(|free| free.saturating_sub(own.request - 1).max(0));
        if sum(unwasted) >= filled(1) {
            return None;
        }

        let mut free = own.free.clone();
        rivals.iter().for_each(|sum| raise(&mut free, &sum.free));
        wanted.range(..=own.request).rev().find_map(|(&size, _)| {
            let slots = sum(on_feasible(&free, feasibility).map(|free| replicas_in(free, size)));
            let needed = filled(size);
            (needed > slots).then(|| {
                let others = self.requesting_at_least(size, rivals);
                Overflow::Nodes { resource: own.resource.clone(), size, slots, needed, others }
            })
        })
    }

    /// In the order in which they were accepted.
    fn requesting_at_least(&self, size: i64, rivals: &[&ResourceSum]) -> Vec<String> {
        let requesters = rivals.iter().flat_map(|sum| sum.by_request.range(size..));
        let mut positions: Vec<_> = requesters.flat_map(|(_, by)| &by.batches).collect();
        positions.sort_unstable();
        positions.into_iter().map(|position| self.names[*position].clone()).collect()
    }
}

impl Access {
    fn of(batch: &Batch, feasibility: &Feasibility) -> Self {
        let feasible = feasibility.rejections.accepted().clone();
        Self { preempts_below: batch.replica.preempts_below, feasible }
    }

    /// Whether such batches are sure to take room from `newest`: they have no other nodes to go to,
    /// and `newest` cannot preempt them.
    fn must_share_with(&self, newest: &Self) -> bool {
        self.preempts_below >= newest.preempts_below && self.feasible.is_subset(&newest.feasible)
    }
}

fn line_of(batch: &Batch, charge: &Charge) -> [String; 3] {
    [batch.namespace().into(), charge.quota.clone(), charge.key.clone()]
}

fn on_feasible<'a>(free: &'a [i64], feasibility: &'a Feasibility) -> impl Iterator<Item = i64> {
    let nodes = free.iter().zip(feasibility.rejections.acceptances());
    nodes.filter(|(_, is_accepted)| *is_accepted).map(|(free, _)| *free)
}

fn raise(amounts: &mut [i64], to: &[i64]) {
    amounts.iter_mut().zip(to).for_each(|(amount, other)| *amount = (*amount).max(*other));
}
