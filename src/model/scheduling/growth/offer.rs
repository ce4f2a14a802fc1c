//! What one pool can do for a replica.
//!
//! A [`PoolRefusal`] is proof that the pool adds no node for it. Whatever falls short of proof, such as
//! what is left of a limit or what DaemonSets take, only lowers the estimate in a [`Headroom`].

use std::cell::OnceCell;

use super::labels::{Matcher, Mismatch, NodeRange};
use super::needs;
use super::pool::{Limit, Pool, PoolKind};
use crate::model::scheduling::batch::{Batch, BatchRef};
use crate::model::scheduling::bound::{Feasibility, UNLIMITED};
use crate::model::scheduling::daemons::{Daemons, requested_by};
use crate::objects::label_values::LabelValues;
use crate::objects::quantity::Quantity;
use crate::objects::resources::{Amounts, Resource};
use crate::objects::taint::Taint;

/// How much of a machine its pods can count on, in percent. The rest is the system's.
const USABLE_CPU: i64 = 90;
const USABLE_MEMORY: i64 = 75;
/// A node's memory capacity is at least this much of the machine's, in percent. About 93 is usual.
const LEAST_MEMORY: i64 = 75;

pub type Offer = Result<Headroom, PoolRefusal>;

/// An estimate of what a pool that serves can still add.
#[derive(Debug, Clone, PartialEq)]
pub struct Headroom {
    /// The limit that allows the fewest replicas, and about how many that is.
    pub tightest: Option<(Limit, i64)>,
    pub doubt: Option<PoolDoubt>,
}

/// Why a pool that cannot be ruled out may still not serve.
#[derive(Debug, Clone, PartialEq)]
pub enum PoolDoubt {
    UndefinedLabel(String),
    /// The group does not list this extended resource.
    UnlistedResource(Resource),
    /// Its largest node has too little of this left beside DaemonSets and the system.
    Crowded(Resource),
}

#[derive(Debug, Clone, PartialEq)]
pub enum PoolRefusal {
    /// No node at all could serve, and so the pool is not to blame.
    Contradiction,
    /// It is static and complete, or is being deleted.
    AddsNoNodes,
    Labels(Mismatch),
    Taint(Taint),
    /// `usable` is a request that should fit its largest node.
    TooSmall {
        resource: Resource,
        request: i64,
        largest: i64,
        usable: i64,
    },
    /// The whole limit is less than the smallest node that would do.
    Limit {
        limit: Limit,
        node: i64,
    },
}

impl Headroom {
    pub fn replicas(&self) -> i64 {
        self.tightest.as_ref().map_or(UNLIMITED, |(_, replicas)| *replicas)
    }
}

/// Asks pools about one batch.
pub(super) struct Bidding<'a> {
    batch: BatchRef<'a>,
    requests: Vec<(&'a Resource, i64)>,
    is_one_per_node: bool,
    pub matcher: Matcher<'a>,
    daemons: OnceCell<Daemons<'a>>,
}

/// How much of one resource the nodes in a range have.
#[derive(Default)]
struct Sizes {
    largest: Option<i64>,
    /// Of those that hold a replica. It is 0 if that is not known.
    smallest: i64,
}

impl<'a> Bidding<'a> {
    pub fn new(batch: &'a Batch<'a>, feasibility: &'a Feasibility) -> Self {
        let requests = feasibility.resources().iter().map(|fit| (&fit.resource, fit.request));
        Self {
            is_one_per_node: feasibility.limits.is_one_per_node(),
            ..Self::for_requests(batch.borrowed(), requests.collect(), &batch.pools)
        }
    }

    pub fn for_requests(
        batch: BatchRef<'a>,
        requests: Vec<(&'a Resource, i64)>,
        pools: &'a [Pool],
    ) -> Self {
        let matcher = Matcher::new(pools, batch.view.nodes());
        Self { batch, requests, is_one_per_node: false, matcher, daemons: OnceCell::new() }
    }

    /// The best offer among `ranges`, which keeps those that could serve.
    pub fn offer(&self, pool: &Pool, ranges: &mut Vec<NodeRange>) -> Offer {
        if let Some(taint) = pool.taints.iter().find(|one| !self.batch.replica.may_tolerate(one)) {
            return Err(PoolRefusal::Taint(taint.clone()));
        }
        let mut offers = Vec::new();
        ranges.retain(|range| {
            offers.push(self.offer_in(pool, range));
            offers.last().is_some_and(Result::is_ok)
        });
        let merit =
            |offer: &Offer| offer.as_ref().ok().map(|room| (room.doubt.is_none(), room.replicas()));
        offers.into_iter().rev().max_by_key(merit).unwrap_or(Err(PoolRefusal::AddsNoNodes))
    }

    fn offer_in(&self, pool: &Pool, range: &NodeRange) -> Offer {
        let mut doubt =
            range.undefined_label(pool).map(|key| PoolDoubt::UndefinedLabel(key.into()));
        let mut per_node = if self.is_one_per_node { 1 } else { UNLIMITED };
        let daemons = OnceCell::new();
        for &(resource, request) in &self.requests {
            let Some(largest) = self.sizes(pool, range, resource).largest else {
                if pool.id.kind == PoolKind::NodeGroup
                    && pool.is_described
                    && resource.is_extended()
                {
                    doubt = doubt.or(Some(PoolDoubt::UnlistedResource(resource.clone())));
                }
                continue;
            };
            let taken = daemons.get_or_init(|| self.daemons_in(pool, range)).get(resource);
            if largest < request {
                let usable = usable_part(pool, resource, largest).saturating_sub(taken);
                let resource = resource.clone();
                return Err(PoolRefusal::TooSmall { resource, request, largest, usable });
            }
            // A size from a label is the whole machine, of which the system always keeps some.
            let free =
                largest.saturating_sub(taken) - i64::from(pool.id.kind == PoolKind::NodePool);
            if free < request {
                doubt = doubt.or(Some(PoolDoubt::Crowded(resource.clone())));
            }
            per_node = per_node.min((free / request.max(1)).max(1));
        }

        let mut allowances = Vec::new();
        for limit in &pool.limits {
            allowances.push((limit.clone(), self.allowance(limit, per_node, pool, range)?));
        }
        Ok(Headroom {
            tightest: allowances.into_iter().min_by_key(|(_, replicas)| *replicas),
            doubt,
        })
    }

    fn request(&self, resource: &Resource) -> i64 {
        self.requests.iter().find(|(own, _)| *own == resource).map_or(0, |(_, amount)| *amount)
    }

    /// About how many replicas fit in what is left of a limit.
    fn allowance(
        &self,
        limit: &Limit,
        per_node: i64,
        pool: &Pool,
        range: &NodeRange,
    ) -> Result<i64, PoolRefusal> {
        let resource = &limit.resource;
        let request = self.request(resource);
        let is_of_every_node =
            limit.is_of_nodes() || matches!(resource, Resource::Cpu | Resource::Memory);
        if !is_of_every_node {
            return Ok(limit.left().checked_div(request).unwrap_or(UNLIMITED));
        }
        // A limit counts capacity. A node's memory is less than its label says, and its cpu is not.
        let labelled = self.sizes(pool, range, resource).smallest;
        let percent = if *resource == Resource::Memory { LEAST_MEMORY } else { 100 };
        let node = (labelled.saturating_mul(percent) / 100).max(request).max(1);
        if limit.hard < node && limit.is_declared {
            return Err(PoolRefusal::Limit { limit: limit.clone(), node });
        }
        let by_nodes = (limit.left() / node).saturating_mul(per_node);
        Ok(by_nodes.min(limit.left().checked_div(request).unwrap_or(UNLIMITED)).min(UNLIMITED))
    }

    fn sizes(&self, pool: &Pool, range: &NodeRange, resource: &Resource) -> Sizes {
        if let Some(amount) = pool.allocatable.get(resource) {
            return Sizes { largest: Some(resource.round(amount)), smallest: 0 };
        }
        let (key, unit) = match (pool.vocabulary.provider(), resource) {
            (Some(provider), Resource::Cpu) => (provider.cpu, 1000),
            (Some(provider), Resource::Memory) => (provider.memory, 1 << 20),
            _ => return Sizes::default(),
        };
        let values = self.matcher.values_in(pool, range, key);
        Sizes::of_label(&values, unit, resource, self.request(resource)).unwrap_or_default()
    }

    /// What is requested by the DaemonSets that may land on a node in this range.
    fn daemons_in(&self, pool: &Pool, range: &NodeRange) -> Amounts {
        let daemons = self.daemons.get_or_init(|| {
            Daemons::of(self.batch.view.index(), self.batch.pod_set().map(|set| set.workload))
        });
        let landing = daemons.pods().filter(|pod| {
            pool.taints.iter().all(|taint| pod.spec.tolerates(taint))
                && self.matcher.narrow(pool, vec![range.clone()], &needs::of_pod(&pod.spec)).is_ok()
        });
        requested_by(landing.map(|pod| &pod.shape))
    }
}

impl Sizes {
    /// A label counts in `unit`s, unless it is a quantity with a suffix, as kwok's memory is.
    fn of_label(
        values: &LabelValues,
        unit: i64,
        resource: &Resource,
        request: i64,
    ) -> Option<Self> {
        if let Some(range) = values.range() {
            let largest = range.end().checked_mul(unit);
            return Some(Self { largest, smallest: range.start().saturating_mul(unit) });
        }
        let amount = |value: &String| match value.parse::<i64>() {
            Ok(units) => Some(units.saturating_mul(unit)),
            Err(_) => value.parse::<Quantity>().ok().map(|quantity| resource.round(quantity)),
        };
        let amounts: Vec<_> = values.listed()?.iter().map(amount).collect::<Option<_>>()?;
        let smallest = amounts.iter().copied().filter(|amount| *amount >= request).min();
        Some(Self { largest: amounts.into_iter().max(), smallest: smallest.unwrap_or(0) })
    }
}

fn usable_part(pool: &Pool, resource: &Resource, size: i64) -> i64 {
    match (pool.id.kind, resource) {
        (PoolKind::NodePool, Resource::Cpu) => size.saturating_mul(USABLE_CPU) / 100,
        (PoolKind::NodePool, _) => size.saturating_mul(USABLE_MEMORY) / 100,
        _ => size,
    }
}
