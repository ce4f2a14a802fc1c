//! Batches whose required anti-affinity keeps them apart from each other.
//!
//! If no two pods of some batches may share a domain, those batches need as many domains as they
//! have pods. The node sets of one Elasticsearch are the usual case.

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;

use super::Overflow;
use crate::model::scheduling::batch::Batch;
use crate::model::scheduling::bound::Feasibility;
use crate::objects::affinity::PodTerm;
use crate::objects::labels::Labels;

/// A batch whose own pods keep apart.
pub(super) struct SelfRepelling {
    name: String,
    size: i64,
    preempts_below: i32,
    labels: Labels,
    terms: Vec<PodTerm>,
    feasible: FixedBitSet,
}

impl SelfRepelling {
    pub fn of(batch: &Batch, feasibility: &Feasibility) -> Option<Self> {
        let labels = &batch.replica.shape.labels;
        let terms = batch.replica.spec.anti_affinity_terms().iter().filter(|term| is_plain(term));
        let terms: Vec<_> = terms.cloned().collect();
        (batch.size > 0 && terms.iter().any(|term| term.selects(labels))).then(|| Self {
            name: batch.pod_set.to_string(),
            size: batch.size,
            preempts_below: batch.replica.preempts_below,
            labels: labels.clone(),
            terms,
            feasible: feasibility.rejections.accepted().clone(),
        })
    }

    /// `earlier` are of the same namespace. Those with no other nodes to go to are tried first,
    /// since one with many nodes can hide that the rest have too few.
    pub fn overflow(&self, earlier: &[Self], batch: &Batch) -> Option<Overflow> {
        let is_rival = |other: &&Self| {
            other.preempts_below >= self.preempts_below
                && (self.selects(other) || other.selects(self))
        };
        let all: Vec<_> = earlier.iter().filter(is_rival).collect();
        let confined: Vec<_> =
            all.iter().copied().filter(|one| one.feasible.is_subset(&self.feasible)).collect();
        let keys = self.terms.iter().map(|term| term.topology_key.as_str());
        keys.filter(|key| self.avoids(self, key)).find_map(|key| {
            self.overflow_with(&confined, key, batch)
                .or_else(|| self.overflow_with(&all, key, batch))
        })
    }

    fn overflow_with(&self, candidates: &[&Self], key: &str, batch: &Batch) -> Option<Overflow> {
        let mut group = vec![self];
        for one in candidates.iter().filter(|one| one.avoids(one, key)) {
            if group.iter().all(|member| member.avoids(one, key) || one.avoids(member, key)) {
                group.push(one);
            }
        }
        let others: Vec<_> = group.iter().skip(1).map(|one| one.name.clone()).collect();
        if others.is_empty() {
            return None;
        }

        let mut domains = BTreeSet::new();
        for (id, node) in batch.view.nodes().iter() {
            if group.iter().any(|one| one.feasible.contains(id)) {
                // A node without the label takes any number of them.
                domains.insert(node.labels.get(key)?);
            }
        }
        let needed = group.iter().map(|one| one.size).sum();
        let domains = domains.len().try_into().ok()?;
        (needed > domains).then(|| Overflow::Domains { key: key.into(), domains, needed, others })
    }

    fn avoids(&self, other: &Self, key: &str) -> bool {
        self.terms.iter().any(|term| term.topology_key == key && term.selects(&other.labels))
    }

    fn selects(&self, other: &Self) -> bool {
        self.terms.iter().any(|term| term.selects(&other.labels))
    }
}

/// Whether a term that selects a template's labels selects all of its pods, in its own namespace,
/// whatever other labels they get.
fn is_plain(term: &PodTerm) -> bool {
    !term.names_namespaces()
        && term.match_label_keys.is_empty()
        && term.mismatch_label_keys.is_empty()
        && term.label_selector.as_ref().is_some_and(|one| one.negated_keys().next().is_none())
}
