//! Pods that run now and are on their way out, because their workload was deleted, scaled down,
//! shrunk or moved, and its controller has not caught up.
//!
//! Finding them means holding each cohort against its workload, which the `tracker` does only for
//! what has changed.

mod departures;
mod replacement;
mod rewritten;
#[cfg(test)]
mod tests;
mod tracker;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

pub(super) use self::rewritten::Rewritten;
pub(super) use self::tracker::Tracker;
use super::cohort::{Cohort, CohortId};
use super::index::Cluster;
use super::kinds;
use super::memo::Memo;
use super::owners::TopOwner;
use super::projections::Shape;
use super::removal::{Part, Removal};
use crate::objects::workload::{PodSetRef, Workload};

/// Pods of one workload that share a fate.
pub struct Outgoing {
    pub kind: Box<str>,
    pub namespace: Box<str>,
    pub name: Box<str>,
    pub parts: Vec<Part>,
    pub fate: Fate,
}

/// Those of a whole cluster, but for some workloads'. Reviews share it, and a clone costs nothing.
#[derive(Clone)]
pub struct OutgoingPods {
    shared: Arc<Shared>,
    /// The positions of those that are left out.
    spared: BTreeSet<usize>,
}

struct Shared {
    /// By namespace, and then by name.
    all: Vec<Arc<Outgoing>>,
    removal: Arc<Removal>,
    memo: Memo,
}

pub enum Fate {
    /// All of them go.
    Gone,
    /// Only some go, and their controller has yet to choose which.
    Thinned { leaving: i64, staying: i64 },
    /// All of them go, and `count` other pods take their place, each holding at least `by`.
    Replaced {
        by: Box<Shape>,
        count: i64,
        /// Each is made for the node of the one that it replaces, as a DaemonSet's is.
        in_place: bool,
    },
}

impl Outgoing {
    /// One for each of the departures that holds a pod.
    fn of([kind, namespace, name]: [&str; 3], departures: Vec<(Vec<Part>, Fate)>) -> Vec<Self> {
        let each =
            departures.into_iter().filter(|(parts, _)| !parts.is_empty()).map(|(parts, fate)| {
                Self {
                    kind: kind.into(),
                    namespace: namespace.into(),
                    name: name.into(),
                    parts,
                    fate,
                }
            });
        each.collect()
    }

    pub fn cohorts(&self) -> impl Iterator<Item = Cohort<'_>> {
        self.parts.iter().map(Part::cohort)
    }

    /// The least that the workload goes on needing, of what `measure` gives for one pod.
    pub fn still_needs(&self, measure: impl Fn(&Shape) -> i64) -> i64 {
        match &self.fate {
            Fate::Gone => 0,
            Fate::Thinned { staying, .. } => {
                let least = self.cohorts().map(|cohort| measure(cohort.shape)).min();
                least.unwrap_or(0).saturating_mul(*staying)
            }
            Fate::Replaced { by, count, .. } => measure(by).saturating_mul(*count),
        }
    }

    fn is_of(&self, pod_set: PodSetRef) -> bool {
        let Workload { kind, meta, custom, .. } = pod_set.workload;
        if custom.is_some() {
            let is_own = |cohort: Cohort| cohort.shape.belongs_to(pod_set, true);
            return *self.namespace == meta.namespace && self.cohorts().all(is_own);
        }
        (&*self.kind, &*self.namespace, &*self.name) == (kind.name, &meta.namespace, &meta.name)
    }
}

impl OutgoingPods {
    fn new(mut all: Vec<Arc<Outgoing>>, index: &Cluster) -> Self {
        all.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
        let removal = Removal::of(all.iter().flat_map(|outgoing| &outgoing.parts), index);
        Self {
            shared: Arc::new(Shared { all, removal, memo: Memo::default() }),
            spared: BTreeSet::new(),
        }
    }

    #[must_use]
    pub fn but_for(mut self, pod_set: PodSetRef) -> Self {
        // An operator's pods are under the names of the workloads that it has made.
        let name = Some(&*pod_set.meta().name).filter(|_| pod_set.workload.custom.is_none());
        let mut own = self.positions(pod_set.namespace(), name).collect::<Vec<_>>();
        own.retain(|at| self.shared.all[*at].is_of(pod_set));
        self.spared.extend(own);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.shared.all.len() == self.spared.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Outgoing>> {
        self.at(0..self.shared.all.len())
    }

    pub fn within(&self, namespace: &str) -> impl Iterator<Item = &Arc<Outgoing>> + use<'_> {
        self.at(self.positions(namespace, None))
    }

    /// Those of a cohort of the index.
    pub fn among(&self, cohort: CohortId) -> Option<Cohort<'_>> {
        let (part, _) = self.shared.removal.of_cohort(cohort)?;
        self.spared_cohorts().all(|own| own != cohort).then(|| part.cohort())
    }

    /// What `make` has worked out from these pods before.
    #[track_caller]
    pub fn remembered<T: Clone + Send + Sync + 'static>(
        &self,
        key: impl Hash,
        make: impl FnOnce() -> T,
    ) -> T {
        self.shared.memo.get((&self.spared, key), make)
    }

    /// It has the pods of those that are left out too.
    pub(super) fn removal(&self) -> &Arc<Removal> {
        &self.shared.removal
    }

    pub(super) fn spared_cohorts(&self) -> impl Iterator<Item = CohortId> {
        self.spared.iter().flat_map(|at| self.shared.all[*at].cohorts()).map(|pods| pods.id)
    }

    fn at(&self, positions: Range<usize>) -> impl Iterator<Item = &Arc<Outgoing>> {
        positions.filter(|at| !self.spared.contains(at)).map(|at| &self.shared.all[at])
    }

    /// Of one name in a namespace, or of all.
    fn positions(&self, namespace: &str, name: Option<&str>) -> Range<usize> {
        let order = |own: &Arc<Outgoing>| {
            (&*own.namespace, name.map(|_| &*own.name)).cmp(&(namespace, name))
        };
        let all = &self.shared.all;
        all.partition_point(|own| order(own).is_lt())..all.partition_point(|own| order(own).is_le())
    }
}

impl Cluster {
    pub fn outgoing(&self) -> OutgoingPods {
        let tracked = self.tracked_outgoing();
        let of_operators = self.outgoing_of_rewritten(&tracked);
        if of_operators.is_empty() {
            return tracked;
        }
        OutgoingPods::new(
            tracked.iter().cloned().chain(of_operators.into_iter().map(Arc::new)).collect(),
            self,
        )
    }

    fn is_deleted(&self, namespace: &str) -> bool {
        self.objects(&kinds::NAMESPACES).get("", namespace).is_some_and(|own| own.is_deleted)
    }

    /// The owner that decides whether a pod goes. Under a controller of no kind that the index
    /// holds, a ReplicaSet speaks for itself.
    fn speaker_for<'a>(&'a self, pod: &'a Shape, namespace: &str) -> Option<TopOwner<'a>> {
        let owner = self.top_owner(pod, namespace)?;
        if owner.table.is_some() {
            return Some(owner);
        }
        owner.replica_set.map(|(name, _)| TopOwner { kind: "ReplicaSet", name, ..owner })
    }

    /// `cohorts` are all that some owners have.
    fn outgoing_among<'a>(
        &'a self,
        cohorts: impl Iterator<Item = Cohort<'a>>,
        namespace: &str,
    ) -> Vec<Outgoing> {
        let staying: Vec<_> = cohorts.filter(|cohort| !cohort.shape.terminating).collect();
        if self.is_deleted(namespace) {
            return Outgoing::of(["Namespace", namespace, namespace], self.all_gone(&staying));
        }
        let mut by_owner = BTreeMap::new();
        for cohort in staying {
            let Some(owner) = self.speaker_for(cohort.shape, namespace) else { continue };
            by_owner.entry((owner.kind, owner.name)).or_insert((owner, Vec::new())).1.push(cohort);
        }
        let each = by_owner.into_iter().flat_map(|((kind, name), (owner, pods))| {
            Outgoing::of([kind, namespace, name], self.departures(owner, &pods))
        });
        each.collect()
    }
}
