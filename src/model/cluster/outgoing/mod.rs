//! Pods that run now and are on their way out, because their workload was deleted, scaled down,
//! shrunk or moved, and its controller has not caught up.
//!
//! Finding them means holding each cohort against its workload. Until a namespace changes, it
//! remembers which of its workloads have such pods. Most have none.

mod departures;
mod replacement;
mod rewritten;

use std::collections::BTreeMap;

use self::departures::parts;
pub(super) use self::rewritten::Rewritten;
use super::cohort::{Cohort, CohortId, Member};
use super::index::Cluster;
use super::kinds;
use super::projections::{Namespace, Shape};
use crate::objects::workload::{PodSetRef, Workload};

/// Pods of one workload that share a fate.
pub struct Outgoing<'a> {
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
    pub parts: Vec<Part<'a>>,
    pub fate: Fate,
}

/// Some members of a cohort of the index.
pub struct Part<'a> {
    pub of: Cohort<'a>,
    pub members: Vec<Member>,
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

impl Outgoing<'_> {
    pub fn cohorts(&self) -> impl Iterator<Item = Cohort<'_>> {
        self.parts.iter().map(|part| Cohort { members: &part.members, ..part.of })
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

    pub fn is_of(&self, pod_set: PodSetRef) -> bool {
        let Workload { kind, meta, custom, .. } = pod_set.workload;
        if custom.is_some() {
            let is_own = |cohort: Cohort| cohort.shape.belongs_to(pod_set, true);
            return self.namespace == meta.namespace && self.cohorts().all(is_own);
        }
        (self.kind, self.namespace, self.name) == (kind.name, &meta.namespace, &meta.name)
    }
}

impl Cluster {
    /// In the order of their namespaces.
    pub fn outgoing(&self) -> Vec<Outgoing<'_>> {
        let mut all = Vec::new();
        for (namespace, remembered) in self.pods.outgoing_cohorts() {
            match remembered.get() {
                Some(ids) if ids.is_empty() => {}
                Some(ids) => {
                    let cohorts = ids.iter().filter_map(|id| self.pods.cohort(*id));
                    all.extend(self.outgoing_among(cohorts, namespace).0);
                }
                None => {
                    let cohorts = self.pods.cohorts(namespace);
                    let (outgoing, ids) = self.outgoing_among(cohorts, namespace);
                    let _ = remembered.set(ids);
                    all.extend(outgoing);
                }
            }
        }
        all.extend(self.outgoing_of_rewritten(&all));
        all.sort_by_key(|outgoing| outgoing.namespace);
        all
    }

    /// Also returns every cohort of the workloads that have some.
    fn outgoing_among<'a>(
        &'a self,
        cohorts: impl Iterator<Item = Cohort<'a>>,
        namespace: &'a str,
    ) -> (Vec<Outgoing<'a>>, Vec<CohortId>) {
        let staying: Vec<_> = cohorts.filter(|cohort| !cohort.shape.terminating).collect();
        let is_deleted = |one: &Namespace| one.is_deleted;
        if !staying.is_empty()
            && self.objects(&kinds::NAMESPACES).get("", namespace).is_some_and(is_deleted)
        {
            let parts = parts(&staying, |_, _| true);
            let (kind, name, fate) = ("Namespace", namespace, Fate::Gone);
            let ids = staying.iter().map(|cohort| cohort.id).collect();
            return (vec![Outgoing { kind, namespace, name, parts, fate }], ids);
        }

        let mut by_owner = BTreeMap::new();
        for cohort in staying {
            let Some(mut owner) = self.top_owner(cohort.shape, namespace) else { continue };
            // Under a controller of no kind that the index holds, a ReplicaSet speaks for itself.
            if owner.table.is_none() {
                let Some((name, _)) = owner.replica_set else { continue };
                (owner.kind, owner.name) = ("ReplicaSet", name);
            }
            by_owner.entry((owner.kind, owner.name)).or_insert((owner, Vec::new())).1.push(cohort);
        }
        let (mut all, mut ids) = (Vec::new(), Vec::new());
        for ((kind, name), (owner, pods)) in by_owner {
            let mut departures = self.departures(owner, &pods);
            departures.retain(|(parts, _)| !parts.is_empty());
            if !departures.is_empty() {
                ids.extend(pods.iter().map(|cohort| cohort.id));
            }
            for (parts, fate) in departures {
                all.push(Outgoing { kind, namespace, name, parts, fate });
            }
        }
        (all, ids)
    }
}
