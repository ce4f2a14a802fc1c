//! Several batches at once: each may fit alone while the cluster cannot hold them all.
//!
//! Batches are added in order, and each is tested against those accepted before it. Only quota and
//! resources are summed. The batches' affinity to each other is left out, which errs towards room.

use std::collections::BTreeSet;

use super::batch::Batch;
use super::feasibility::{Feasibility, ResourceFit, replicas_in};
use super::filters::run_filters;
use super::quota::{self, Charge};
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
    Quota {
        charge: Charge,
        needed: i64,
        others: Vec<String>,
    },
}

/// The batches accepted so far.
#[derive(Default)]
pub struct Joint {
    accepted: Vec<Entry>,
}

struct Entry {
    name: String,
    namespace: String,
    size: i64,
    preempts_below: i32,
    feasibility: Feasibility,
    charges: Vec<Charge>,
}

impl Joint {
    /// Accepts the batch, or returns why it overflows.
    pub fn add(&mut self, batch: &Batch) -> Option<Overflow> {
        let newest = Entry {
            name: batch.pod_set.to_string(),
            namespace: batch.namespace().into(),
            size: batch.size,
            preempts_below: batch.replica.preempts_below,
            feasibility: run_filters(batch),
            charges: quota::charges(batch),
        };
        if let Some(overflow) =
            newest.charges.iter().find_map(|charge| self.over_quota(&newest, charge))
        {
            return Some(overflow);
        }
        let resources = newest.feasibility.resources();
        if let Some(overflow) =
            resources.iter().find_map(|resource| self.over_nodes(&newest, resource))
        {
            return Some(overflow);
        }
        self.accepted.push(newest);
        None
    }

    fn over_quota(&self, newest: &Entry, charge: &Charge) -> Option<Overflow> {
        if charge.per_replica == 0 {
            return None;
        }
        let mut others = Vec::new();
        let mut needed = charge.cost(newest.size);
        let mut used = charge.used;
        for entry in self.accepted.iter().filter(|entry| entry.namespace == newest.namespace) {
            let same_line = entry
                .charges
                .iter()
                .find(|other| other.quota == charge.quota && other.key == charge.key);
            if let Some(theirs) = same_line {
                others.push(entry.name.clone());
                needed = needed.saturating_add(theirs.cost(entry.size));
                used = used.min(theirs.used);
            }
        }
        if others.is_empty() || needed <= charge.hard.saturating_sub(used) {
            return None;
        }
        Some(Overflow::Quota { charge: charge.clone(), needed, others })
    }

    /// Counts one resource in slots. For any slot size, a pod fills `request / size` slots and a
    /// node offers `free / size`, both rounded down, and pods that fit on a node never fill more
    /// than it offers. Trying each request as the size finds room that is lost in pieces too small
    /// to use.
    fn over_nodes(&self, newest: &Entry, own: &ResourceFit) -> Option<Overflow> {
        let rivals: Vec<_> = self
            .accepted
            .iter()
            .filter(|entry| entry.must_share_with(newest))
            .filter_map(|entry| Some((entry, entry.fit_of(&own.resource)?)))
            .collect();
        if rivals.is_empty() {
            return None;
        }
        let all: Vec<_> = rivals.iter().copied().chain([(newest, own)]).collect();

        // The batches' views can differ, so each node is given the most that any of them sees.
        let feasible =
            (0..own.free.len()).filter(|node| newest.feasibility.rejections[*node].is_none());
        let free: Vec<_> =
            feasible.filter_map(|node| all.iter().map(|(_, fit)| fit.free[node]).max()).collect();

        let sizes: BTreeSet<_> = all.iter().map(|(_, fit)| fit.request).chain([1]).collect();
        for &size in sizes.range(..=own.request).rev() {
            let slots =
                free.iter().map(|free| replicas_in(*free, size)).fold(0, i64::saturating_add);
            let filled =
                all.iter().map(|(entry, fit)| (fit.request / size).saturating_mul(entry.size));
            let needed = filled.fold(0, i64::saturating_add);
            if needed > slots {
                let counted = rivals.iter().filter(|(_, fit)| fit.request >= size);
                let others = counted.map(|(entry, _)| entry.name.clone()).collect();
                return Some(Overflow::Nodes {
                    resource: own.resource.clone(),
                    size,
                    slots,
                    needed,
                    others,
                });
            }
        }
        None
    }
}

impl Entry {
    /// Whether this batch is sure to take room from `newest`: it has no other nodes to go to, and
    /// `newest` cannot preempt it.
    fn must_share_with(&self, newest: &Self) -> bool {
        let mut nodes = self.feasibility.rejections.iter().zip(&newest.feasibility.rejections);
        self.preempts_below >= newest.preempts_below
            && nodes.all(|(own, theirs)| own.is_some() || theirs.is_none())
    }

    fn fit_of(&self, resource: &Resource) -> Option<&ResourceFit> {
        self.feasibility.resources().iter().find(|fit| fit.resource == *resource)
    }
}
