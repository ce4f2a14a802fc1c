//! What the nodes have left of each resource, of each driver's attachments, and of storage.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use fixedbitset::FixedBitSet;

use super::Gathering;
use crate::model::cluster::NodeId;
use crate::model::scheduling::batch::BatchRef;
use crate::model::scheduling::bound::UNLIMITED;
use crate::model::scheduling::constraints::{
    Attachments, Effect, NewVolumes, PoolSource, VolumePool,
};
use crate::model::scheduling::domains::{Domains, nodes_where};
use crate::model::scheduling::plugins::node_resources_fit;
use crate::model::scheduling::plugins::volume_binding::NO_CAPACITY;
use crate::model::scheduling::reason::Reason;
use crate::model::scheduling::simulate::scenario::{Group, Subject, Supply};
use crate::model::scheduling::storage::Storage;
use crate::objects::resources::Resource;

impl Gathering<'_> {
    /// The position of a resource's supply.
    pub(super) fn resource(&mut self, resource: &Resource) -> usize {
        let known = self
            .scenario
            .supplies
            .iter()
            .position(|supply| supply.resource.as_ref() == Some(resource));
        known.unwrap_or_else(|| {
            let (view, cache) = (self.gatherer.view, &self.gatherer.cache);
            self.scenario.supplies.push(Supply {
                resource: Some(resource.clone()),
                allocatable: cache.get(resource, || view.nodes().allocatable(resource).into()),
                ..unscored(
                    node_resources_fit::reason(resource),
                    self.free(resource, self.gatherer.preempted_below),
                )
            });
            self.scenario.supplies.len() - 1
        })
    }

    /// Those that have this much of a resource's supply.
    pub(super) fn nodes_with(
        &self,
        supply: usize,
        resource: &Resource,
        amount: i64,
    ) -> Rc<FixedBitSet> {
        let free = &self.scenario.supplies[supply].free;
        self.gatherer
            .cache
            .get((resource, amount), || Rc::new(nodes_where(free, |own| *own >= amount)))
    }

    /// What the pods of `priority` or higher leave.
    fn free(&self, resource: &Resource, priority: i32) -> Rc<[i64]> {
        let view = self.gatherer.view;
        self.gatherer
            .cache
            .get((resource, priority), || view.unrequested(resource, priority).into())
    }

    pub(super) fn allow_for_preemption(&mut self, priorities: &BTreeSet<i32>) {
        for position in 0..self.scenario.supplies.len() {
            let Some(resource) = &self.scenario.supplies[position].resource else { continue };
            let each =
                priorities.iter().map(|priority| (*priority, self.free(resource, *priority)));
            self.scenario.supplies[position].free_above = each.collect();
        }
    }

    /// The supply of a driver's attachments, and how many each pod takes for itself. A volume that
    /// several pods mount is attached once to a node, and so gets a counter.
    pub(super) fn attachments(
        &mut self,
        needed: &Attachments,
        group: &mut Group,
        batch: BatchRef,
    ) -> (usize, i64) {
        let cache = &self.gatherer.cache;
        let free = cache.get(needed.driver, || free_attachments(needed, batch));
        let (supply, mut own) =
            (self.supply(unscored(needed.reason.clone(), free)), needed.per_replica);
        for (claim, _) in &needed.shared {
            let holders = batch.view.pods().mounting(batch.namespace, claim);
            if holders.iter().map(|pods| pods.size()).sum::<i64>() < 2 {
                own += 1;
                continue;
            }
            let nodes = Domains::of_single_nodes(batch.view.nodes(), cache);
            group.shared_volumes.push(self.counter(
                nodes,
                &holders,
                false,
                Subject::Attachment(supply),
            ));
        }
        (supply, own)
    }

    /// The supply of a class's storage, if its driver publishes that.
    pub(super) fn storage(&mut self, new: &NewVolumes, owner: usize) -> Option<usize> {
        let (cache, nodes) = (&self.gatherer.cache, self.scenario.is_closed.len());
        let is_shared_and_full = |pool: &VolumePool| {
            pool.replicas == 0 && pool.reach.nodes().is_none_or(|nodes| nodes.len() > 1)
        };
        if cache.get((new.class, new.bytes), || new.pools.iter().any(is_shared_and_full)) {
            self.doubt(
                owner,
                Effect::Helps.because("may get the storage that its old volume frees"),
            );
        }
        let supply = cache.get(new.class, || published_storage(new, nodes))?;
        if !self.disruption.keeps_names() {
            self.doubt(owner, Effect::Helps.because("may get storage that a new node publishes"));
        }
        Some(self.supply(supply))
    }

    pub(super) fn supply(&mut self, new: Supply) -> usize {
        let supplies = &mut self.scenario.supplies;
        supplies.iter().position(|known| known.reason == new.reason).unwrap_or_else(|| {
            supplies.push(new);
            supplies.len() - 1
        })
    }
}

pub(super) fn unscored(reason: Reason, free: Rc<[i64]>) -> Supply {
    Supply {
        reason,
        resource: None,
        allocatable: Rc::default(),
        free,
        free_above: BTreeMap::new(),
        pooled_under: None,
    }
}

fn free_attachments(needed: &Attachments, batch: BatchRef) -> Rc<[i64]> {
    let (mut free, storage) = (vec![UNLIMITED; batch.view.nodes().id_limit()], Storage::of(batch));
    for (node, limit) in needed.limits.iter() {
        let attached =
            storage.iter().flat_map(|storage| storage.attached_to(*node, needed.driver, i32::MIN));
        free[*node] = limit - attached.map(|_| 1).sum::<i64>();
    }
    free.into()
}

/// A node that reaches several pools draws on the largest.
fn published_storage(new: &NewVolumes, nodes: usize) -> Option<Supply> {
    let published = new.pools.iter().filter_map(|pool| match pool.source {
        PoolSource::Provisioner(bytes) => Some((bytes?, pool.reach.nodes()?)),
        PoolSource::Bound(_) | PoolSource::Free => None,
    });
    let mut pools: Vec<_> = published.collect();
    if pools.is_empty() {
        return None;
    }
    pools.sort_by_key(|(bytes, _)| std::cmp::Reverse(*bytes));
    let (mut free, mut pooled_under) = (vec![0; nodes], vec![None::<NodeId>; nodes]);
    for (bytes, reach) in pools {
        let Some(&first) = reach.iter().find(|node| pooled_under[**node].is_none()) else {
            continue;
        };
        free[first] = bytes;
        reach.iter().for_each(|node| pooled_under[*node] = pooled_under[*node].or(Some(first)));
    }
    let slots = pooled_under.into_iter().enumerate().map(|(node, pool)| pool.unwrap_or(node));
    Some(Supply {
        pooled_under: Some(slots.collect()),
        ..unscored(NO_CAPACITY.about(new.class), free.into())
    })
}
