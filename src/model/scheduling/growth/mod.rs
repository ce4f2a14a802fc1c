//! At most how many replicas can be placed if autoscalers add every node that they could.
//!
//! Each [`Pool`] is a range of possible nodes. The replicas' `needs` narrow its `labels`, and what
//! is left makes an [`Offer`]. A pool that serves a replica is taken to have room for any number,
//! so the count falls short only where no pool serves, or where replicas must be apart and the
//! domains run out.

mod labels;
mod needs;
mod offer;
mod outlook;
mod pool;
mod providers;

use std::collections::BTreeSet;
use std::rc::Rc;

use self::labels::NodeRange;
pub use self::labels::{Clash, Mismatch};
pub use self::needs::{LabelRule, Origin};
use self::needs::{Need, ReplicaClass};
use self::offer::Bidding;
pub use self::offer::{Headroom, Offer, PoolDoubt, PoolRefusal};
pub use self::outlook::Outlook;
pub use self::pool::{KARPENTER, Limit, NODE_POOL, Pool, PoolId, PoolKind, PoolState, short_name};
pub use self::providers::every_value_of;
use super::batch::{Batch, BatchRef};
use super::bound::{Bottleneck, Count, Feasibility, UNLIMITED};
use super::cache::Cache;
use crate::objects::affinity::HOSTNAME;
use crate::objects::resources::Resource;
use crate::objects::workload::Placement;

/// Each class that [`class_to_report`] tries costs a run of the plugins.
const MOST_CLASSES_TRIED: usize = 8;

/// What the pools can do for a batch.
#[derive(Debug, Clone)]
pub struct NewNodes {
    pools: Rc<[Pool]>,
    /// One for each pool. If some replicas can go nowhere, each is the pool's refusal of them.
    offers: Vec<Offer>,
    /// What no node could meet, whoever made it.
    pub contradiction: Option<Mismatch>,
    /// On today's nodes and new ones together.
    pub count: Count,
}

/// What the pools can do for one class of replicas.
struct Prospects<'n> {
    class: &'n ReplicaClass,
    contradiction: Option<Mismatch>,
    /// For each pool, its offer and the ranges that would serve.
    bids: Vec<(Offer, Vec<NodeRange<'n>>)>,
}

impl NewNodes {
    /// `today` is what the batch's own nodes allow. `None` if it has no pools, or is for those nodes
    /// alone.
    pub fn of(batch: &Batch, feasibility: &Feasibility, today: &Count) -> Option<Self> {
        if batch.pools.is_empty() || batch.surge_nodes.is_some() {
            return None;
        }
        let (shared, classes) = (needs::shared(batch.borrowed()), needs::classes(batch));
        let bidding = Bidding::new(batch, feasibility);
        let all: Vec<_> = classes
            .iter()
            .map(|class| Prospects::of(class, &shared, &batch.pools, &bidding))
            .collect();

        let mut count = count_by_class(batch, &all).unwrap_or_else(|| today.clone());
        let stranded =
            if count.placeable < batch.size { class_to_report(batch, &all) } else { None };
        let (offers, contradiction) = match stranded {
            Some(stranded) => {
                let offers = stranded.bids.iter().map(|(offer, _)| offer.clone());
                (offers.collect(), stranded.contradiction.clone())
            }
            None => {
                ((0..batch.pools.len()).filter_map(|pool| best_offer(&all, pool)).collect(), None)
            }
        };
        if all.iter().any(Prospects::is_served) && batch.pod_set.placement != Placement::EveryNode {
            limit_among_replicas(&mut count, batch, feasibility, &all, &bidding);
        }
        count.placeable = count.placeable.max(today.placeable);
        Some(Self { pools: batch.pools.clone(), offers, contradiction, count })
    }

    /// What the pools can do for each of some named pods alone, which have these `requests`.
    pub(super) fn for_each(
        batch: BatchRef,
        requests: &[(&Resource, i64)],
        pools: &Rc<[Pool]>,
        lost_zones: &[String],
        cache: &Cache,
    ) -> Vec<Rc<Self>> {
        let bidding = Bidding::for_requests(batch, requests.to_vec(), pools);
        let tolerations = (&batch.replica.spec.tolerations, &batch.replica.possible_tolerations);
        let each = needs::of_each(batch, lost_zones).map(|needs| {
            let class = ReplicaClass { needs, replicas: 1, ordinals: Vec::new() };
            cache.get((&class.needs, requests, tolerations, pools.as_ptr()), || {
                let prospects = Prospects::of(&class, &[], pools, &bidding);
                let placeable = i64::from(prospects.is_served());
                Rc::new(Self {
                    pools: pools.clone(),
                    offers: prospects.bids.into_iter().map(|(offer, _)| offer).collect(),
                    contradiction: prospects.contradiction,
                    count: Count { placeable, bottleneck: Bottleneck::Room },
                })
            })
        });
        each.collect()
    }

    pub fn has_an_offer(&self) -> bool {
        self.offers.iter().any(Result::is_ok)
    }

    pub fn offers(&self) -> impl Iterator<Item = (&Pool, &Offer)> {
        self.pools.iter().zip(&self.offers)
    }
}

impl<'n> Prospects<'n> {
    fn of(class: &'n ReplicaClass, shared: &'n [Need], pools: &[Pool], bidding: &Bidding) -> Self {
        let ranges_of = |pool: &Pool| {
            let ranges = bidding.matcher.narrow(pool, vec![NodeRange::default()], shared)?;
            bidding.matcher.narrow(pool, ranges, &class.needs)
        };
        let contradiction = ranges_of(&Pool::of_any("")).err();
        let bids = pools.iter().map(|pool| {
            if !pool.is_launching() {
                return (Err(PoolRefusal::AddsNoNodes), Vec::new());
            }
            if contradiction.is_some() {
                return (Err(PoolRefusal::Contradiction), Vec::new());
            }
            match ranges_of(pool) {
                Ok(mut ranges) => (bidding.offer(pool, &mut ranges), ranges),
                Err(mismatch) => (Err(PoolRefusal::Labels(mismatch)), Vec::new()),
            }
        });
        Self { class, bids: bids.collect(), contradiction }
    }

    fn is_served(&self) -> bool {
        self.bids.iter().any(|(offer, _)| offer.is_ok())
    }
}

/// What the pool at this position offers to the first class that it serves, or else its refusal.
fn best_offer(all: &[Prospects], pool: usize) -> Option<Offer> {
    let mut offers = all.iter().filter_map(|one| one.bids.get(pool)).map(|(offer, _)| offer);
    offers.clone().find(|offer| offer.is_ok()).or_else(|| offers.next()).cloned()
}

/// Every replica that a pool serves, and as many of the others as today's nodes take. `None` if no
/// pool serves any, so that nothing changes.
fn count_by_class(batch: &Batch, all: &[Prospects]) -> Option<Count> {
    let (served, stranded): (Vec<_>, Vec<_>) = all.iter().partition(|one| one.is_served());
    if served.is_empty() {
        return None;
    }
    if stranded.is_empty() {
        return Some(Count { placeable: UNLIMITED, bottleneck: Bottleneck::Room });
    }
    let on_new_nodes: i64 = served.iter().map(|one| one.class.replicas).sum();
    let placeable = on_new_nodes + on_old_nodes(batch, served);
    Some(Count { placeable, bottleneck: Bottleneck::Volumes })
}

/// How many replicas today's nodes take, once those of some classes are `left_out`.
fn on_old_nodes<'p>(batch: &Batch, left_out: impl IntoIterator<Item = &'p Prospects<'p>>) -> i64 {
    let mut rest = without_spread(batch);
    for Prospects { class, .. } in left_out {
        rest.size -= class.replicas;
        rest.ordinals.running.extend(&class.ordinals);
    }
    Feasibility::of(&rest).count(rest.size).placeable.min(rest.size)
}

/// The class whose refusals a denial shows: one that no pool serves and, if there are several,
/// that today's nodes do not take either.
fn class_to_report<'p>(batch: &Batch, all: &'p [Prospects<'p>]) -> Option<&'p Prospects<'p>> {
    let mut stranded: Vec<_> = all.iter().enumerate().filter(|(_, one)| !one.is_served()).collect();
    let (_, last) = stranded.pop()?;
    for (position, one) in stranded.into_iter().take(MOST_CLASSES_TRIED) {
        let others = all.iter().take(position).chain(all.iter().skip(position + 1));
        if on_old_nodes(batch, others) < one.class.replicas {
            return Some(one);
        }
    }
    Some(last)
}

/// A new node changes the domains of a spread, and so what today's nodes may take.
fn without_spread<'a>(batch: &Batch<'a>) -> Batch<'a> {
    let mut batch = batch.clone();
    batch.replica.spec.topology_spread_constraints = None;
    batch
}

/// Lowers the count to what a shared claim and anti-affinity by domain allow.
fn limit_among_replicas(
    count: &mut Count,
    batch: &Batch,
    feasibility: &Feasibility,
    all: &[Prospects],
    bidding: &Bidding,
) {
    let constraints = &feasibility.limits;
    if let Some(bottleneck) = constraints.shared_claim_bottleneck() {
        let is_for_one = constraints.single_pod_claim.is_some() || constraints.is_one_per_node();
        let on_a_new_node = if is_for_one { 1 } else { UNLIMITED };
        count.lower_to(if constraints.is_claim_in_use { 0 } else { on_a_new_node }, || bottleneck);
    }
    for key in constraints.anti_affinity_keys().filter(|key| *key != HOSTNAME) {
        if let Some(domains) = domains(key, batch, all, bidding) {
            let placeable = domains.len().try_into().unwrap_or(UNLIMITED);
            count.lower_to(placeable, || Bottleneck::AntiAffinity(key.into()));
        }
    }
}

/// The values of `key` on every node, old or new, that could take a replica. `None` unless each is
/// sure to have one from a list.
fn domains(
    key: &str,
    batch: &Batch,
    all: &[Prospects],
    bidding: &Bidding,
) -> Option<BTreeSet<String>> {
    let mut domains = BTreeSet::new();
    for (pool, (offer, ranges)) in all.iter().flat_map(|one| batch.pools.iter().zip(&one.bids)) {
        for range in ranges.iter().filter(|_| offer.is_ok()) {
            domains.extend(bidding.matcher.values_in(pool, range, key).listed()?.iter().cloned());
        }
    }
    let room = Feasibility::of(&without_spread(batch)).room();
    for (_, node) in batch.view.nodes().iter().filter(|(id, _)| room[*id] > 0) {
        domains.insert(node.labels.get(key)?.into());
    }
    Some(domains)
}
