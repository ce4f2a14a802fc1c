//! From a pod up to the workload that replaces it, and from that to its HPAs.

use super::cohort::Cohort;
use super::index::Cluster;
use super::kinds;
use super::projections::{Hpa, Revision, Shape};
use crate::objects::meta::Owner;
use crate::objects::workload::{TEMPLATE_HASH, Workload};

/// A pod's controller or, where that is a ReplicaSet, the ReplicaSet's own.
#[derive(Clone, Copy)]
pub struct TopOwner<'a> {
    pub kind: &'a str,
    pub name: &'a str,
    /// `None` for an operator's kind, and for what the index lacks.
    pub workload: Option<&'a Workload>,
}

impl<'a> TopOwner<'a> {
    pub fn of(workload: &'a Workload) -> Self {
        Self { kind: workload.kind_name(), name: &workload.meta.name, workload: Some(workload) }
    }

    pub fn is(self, other: TopOwner) -> bool {
        (self.kind, self.name) == (other.kind, other.name)
    }
}

impl Cluster {
    /// `None` for a bare pod.
    pub fn top_owner<'a>(&'a self, pod: &'a Shape, namespace: &str) -> Option<TopOwner<'a>> {
        let owner = pod.controller.as_ref()?;
        if !owner.is_a("apps", "ReplicaSet") {
            return Some(self.named_by(owner, namespace));
        }
        if let Some(revision) = self.replica_sets::<Revision>().get(namespace, &owner.name) {
            return Some(self.named_by(revision.controller.as_ref().unwrap_or(owner), namespace));
        }
        // A hand-written snapshot may hold a Deployment and its pods, and no ReplicaSet.
        let hash = pod.labels.get(TEMPLATE_HASH);
        let stem = hash.and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-'));
        let Some(name) = stem else { return Some(self.named_by(owner, namespace)) };
        let workload = self.rows(kinds::workload("Deployment")).get(namespace, name);
        Some(TopOwner { kind: "Deployment", name, workload })
    }

    fn named_by<'a>(&'a self, owner: &'a Owner, namespace: &str) -> TopOwner<'a> {
        let workload = self.rows(kinds::of_owner(owner)).get(namespace, &owner.name);
        TopOwner { kind: owner.kind(), name: &owner.name, workload }
    }

    /// The HPAs that scale a workload, with their names. A stale table gives none.
    pub fn hpas_of<'a>(
        &'a self,
        workload: &'a Workload,
    ) -> impl Iterator<Item = (&'a str, &'a Hpa)> {
        let all = self.objects(&kinds::HPAS).within(&workload.meta.namespace);
        all.filter(move |(_, hpa)| hpa.scales(workload) && self.gap(&kinds::HPAS.kind).is_none())
    }

    /// The pods of a top owner that are not terminating.
    pub fn pods_under(&self, owner: TopOwner, namespace: &str) -> Vec<Cohort<'_>> {
        let mut pods = self.pods.made_by(owner.name, namespace);
        pods.retain(|pods| {
            !pods.shape.terminating
                && self.top_owner(pods.shape, namespace).is_some_and(|own| own.is(owner))
        });
        pods
    }
}
