//! Several batches at once: each may fit alone while the cluster cannot hold them all.

use std::collections::BTreeSet;

use super::quota::Charge;
use super::survey::Need;
use super::{Batch, Survey};
use crate::cluster::Cohort;
use crate::objects::resources::Resource;

/// Proof that the newest batch does not fit beside the earlier ones.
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

struct Entry {
    name: String,
    namespace: String,
    size: i64,
    firm_priority: i32,
    survey: Survey,
    charges: Vec<Charge>,
}

/// The batches accepted so far.
pub struct Joint<'a> {
    /// The pods that make way for any of the batches, with their namespace.
    released: Vec<(&'a str, Cohort<'a>)>,
    entries: Vec<Entry>,
}

impl<'a> Joint<'a> {
    pub fn new(released: Vec<(&'a str, Cohort<'a>)>) -> Self {
        Self { released, entries: Vec::new() }
    }

    /// Accepts the batch, or returns why it overflows.
    pub fn add(&mut self, mut batch: Batch<'a>) -> Option<Overflow> {
        let own = std::mem::take(&mut batch.replaced);
        let released = |keep: &dyn Fn(&str) -> bool| -> Vec<_> {
            let others = self
                .released
                .iter()
                .filter(|(_, cohort)| own.iter().all(|o| !std::ptr::eq(o.shape, cohort.shape)));
            others
                .filter(|(namespace, _)| keep(namespace))
                .map(|(_, cohort)| *cohort)
                .chain(own.iter().copied())
                .collect()
        };
        batch.replaced = released(&|namespace| namespace == batch.pod_set.meta().namespace);
        let charges = batch.charges();
        batch.replaced = released(&|_| true);
        let entry = Entry {
            name: batch.pod_set.to_string(),
            namespace: batch.namespace().into(),
            size: batch.size,
            firm_priority: batch.firm_priority(),
            survey: batch.survey(),
            charges,
        };
        let over_nodes =
            || entry.survey.needs.iter().find_map(|need| self.over_nodes(&entry, need));
        let overflow = self.over_quota(&entry).or_else(over_nodes);
        self.entries.extend(overflow.is_none().then_some(entry));
        overflow
    }

    fn over_quota(&self, newest: &Entry) -> Option<Overflow> {
        newest.charges.iter().filter(|charge| charge.each > 0).find_map(|charge| {
            let same_line =
                |other: &&Charge| other.quota == charge.quota && other.key == charge.key;
            let sharing = self.entries.iter().filter(|entry| entry.namespace == newest.namespace);
            let others: Vec<_> = sharing
                .filter_map(|entry| Some((entry, entry.charges.iter().find(same_line)?)))
                .collect();
            let all = others.iter().copied().chain([(newest, charge)]);
            let needed = all
                .clone()
                .fold(0, |sum: i64, (entry, charge)| sum.saturating_add(charge.cost(entry.size)));
            let used = all.map(|(_, charge)| charge.used).min()?;
            (!others.is_empty() && needed > charge.hard.saturating_sub(used)).then(|| {
                Overflow::Quota {
                    charge: charge.clone(),
                    needed,
                    others: others.iter().map(|(entry, _)| entry.name.clone()).collect(),
                }
            })
        })
    }

    /// A pod of amount `a` fills at least `a / size` slots of any size, rounded down. So does a node's free room.
    fn over_nodes(&self, newest: &Entry, need: &Need) -> Option<Overflow> {
        let open = |entry: &Entry, node: usize| entry.survey.bars[node].is_none();
        let nodes: Vec<_> = (0..need.free.len()).filter(|node| open(newest, *node)).collect();
        // A batch that could go elsewhere, or that the newest could preempt, proves nothing.
        let confined = self.entries.iter().filter(|entry| {
            entry.firm_priority >= newest.firm_priority
                && (0..need.free.len()).all(|n| open(newest, n) || !open(entry, n))
        });
        let others: Vec<_> = confined
            .filter_map(|entry| {
                Some((entry, entry.survey.needs.iter().find(|n| n.resource == need.resource)?))
            })
            .collect();
        let all = || others.iter().copied().chain([(newest, need)]);
        let free: Vec<_> = nodes
            .iter()
            .map(|node| all().map(|(_, need)| need.free[*node]).max().unwrap_or(0))
            .collect();

        let sizes: BTreeSet<_> = all()
            .map(|(_, need)| need.amount)
            .chain([1])
            .filter(|size| *size <= need.amount)
            .collect();
        sizes.into_iter().rev().filter(|_| !others.is_empty()).find_map(|size| {
            let slots =
                free.iter().fold(0, |sum: i64, free| sum.saturating_add(Need::times(*free, size)));
            let needed = all().fold(0, |sum: i64, (entry, need)| {
                sum.saturating_add((need.amount / size).saturating_mul(entry.size))
            });
            let counted = others.iter().filter(|(_, need)| need.amount >= size);
            let others = || counted.map(|(entry, _)| entry.name.clone()).collect();
            (needed > slots).then(|| Overflow::Nodes {
                resource: need.resource.clone(),
                size,
                slots,
                needed,
                others: others(),
            })
        })
    }
}
