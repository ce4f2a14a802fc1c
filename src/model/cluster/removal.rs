//! Many pods that views leave out. It is made once, and costs a view nothing to take on.

use std::sync::{Arc, Weak};

use foldhash::{HashMap, HashSet};

use super::cohort::{Cohort, CohortId, Member, SharedShape};
use super::index::Cluster;
use super::memo::Memo;
use super::projections::Shape;
use crate::objects::resources::Resource;

/// Some members of a cohort of the index.
#[derive(Clone)]
pub struct Part {
    shape: SharedShape,
    pub members: Arc<[Member]>,
}

#[derive(Default)]
pub struct Removal {
    /// Each with the members of its cohort that remain.
    parts: HashMap<CohortId, (Part, Vec<Member>)>,
    pub(super) memo: Memo,
}

impl Part {
    pub fn shape(&self) -> &Shape {
        self.shape.get()
    }

    pub fn cohort(&self) -> Cohort<'_> {
        let (id, namespace) = (self.shape.id(), self.shape.namespace());
        Cohort { id, namespace, shape: self.shape(), members: &self.members }
    }

    pub(super) fn has(&self) -> impl Fn(&Member) -> bool {
        let names: HashSet<_> = self.members.iter().map(|pod| &pod.name).collect();
        move |pod| names.contains(&pod.name)
    }
}

impl Cluster {
    /// One for each of these cohorts from which `which` picks any pod.
    pub fn parts(&self, pods: &[Cohort], which: impl Fn(&Member, &Shape) -> bool) -> Vec<Part> {
        let each = pods.iter().filter_map(|cohort| {
            let members = cohort.members.iter().filter(|pod| which(pod, cohort.shape));
            let members: Vec<_> = members.cloned().collect();
            let shape = self.pods.shared_shape(cohort.id).filter(|_| !members.is_empty())?;
            Some(Part { shape: shape.clone(), members: members.into() })
        });
        each.collect()
    }
}

impl Removal {
    /// The parts may overlap.
    pub fn of<'p>(parts: impl IntoIterator<Item = &'p Part>, index: &Cluster) -> Arc<Self> {
        let mut removal = Self::default();
        for part in parts {
            let all = index.pods.cohort(part.shape.id()).map_or(&[][..], |cohort| cohort.members);
            if part.members.len() == all.len() {
                removal.parts.insert(part.shape.id(), (part.clone(), Vec::new()));
                continue;
            }
            let none = || (Part { members: Arc::default(), ..part.clone() }, all.to_vec());
            let (removed, remaining) = removal.parts.entry(part.shape.id()).or_insert_with(none);
            let has = part.has();
            let going = remaining.extract_if(.., |pod| has(pod));
            removed.members = removed.members.iter().cloned().chain(going).collect();
        }
        Arc::new(removal)
    }

    pub(super) fn union(self: &Arc<Self>, other: &Arc<Self>, index: &Cluster) -> Arc<Self> {
        if Arc::ptr_eq(self, other) {
            return self.clone();
        }
        // The weak reference keeps the address in the key from being used again.
        let (both, _): (_, Weak<_>) = self.memo.get(Arc::as_ptr(other), || {
            (Self::of(self.parts().chain(other.parts()), index), Arc::downgrade(other))
        });
        both
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.values().map(|(removed, _)| removed)
    }

    /// What it takes of a cohort, and what remains.
    pub(super) fn of_cohort(&self, id: CohortId) -> Option<(&Part, &[Member])> {
        self.parts.get(&id).map(|(removed, remaining)| (removed, remaining.as_slice()))
    }

    /// On each node, what those of its pods request whose priority is this or higher.
    pub(super) fn requested(
        &self,
        resource: &Resource,
        priority: i32,
        index: &Cluster,
    ) -> Arc<[i64]> {
        self.memo.get((resource, priority), || {
            let mut amounts = vec![0; index.nodes.id_limit()];
            let pods = self.parts().map(|part| (part.cohort(), 1));
            add_requests(&mut amounts, pods, resource, priority, |id| {
                index.nodes.get(id).is_some()
            });
            amounts.into()
        })
    }
}

/// Adds to each node's amount what the staying pods of `priority` or higher request, times a sign.
pub(super) fn add_requests<'c>(
    amounts: &mut [i64],
    pods: impl Iterator<Item = (Cohort<'c>, i64)>,
    resource: &Resource,
    priority: i32,
    exists: impl Fn(usize) -> bool,
) {
    for (cohort, sign) in
        pods.filter(|(own, _)| !own.shape.terminating && own.shape.priority >= priority)
    {
        let change = sign * cohort.shape.requests.get(resource);
        if change == 0 {
            continue;
        }
        for id in cohort.nodes().filter(|id| exists(*id)) {
            amounts[id] = amounts[id].saturating_add(change);
        }
    }
}
