//! From a pod up to the workload that replaces it, and from that to its HPAs.

use super::cohort::Cohort;
use super::index::Cluster;
use super::kind::Kind;
use super::kinds;
use super::postings::Key;
use super::projections::{Hpa, Revision, Shape};
use crate::objects::meta::{Meta, ObjectRef, Owner};
use crate::objects::workload::{PodSetRef, TEMPLATE_HASH, Workload};

/// A pod's controller or, where that is a ReplicaSet, the ReplicaSet's own.
#[derive(Clone, Copy)]
pub struct TopOwner<'a> {
    pub kind: &'a str,
    pub name: &'a str,
    /// `None` for an operator's kind, and for what the index lacks.
    pub workload: Option<&'a Workload>,
    /// The pod's own controller by name, if that is a ReplicaSet which the index holds.
    pub replica_set: Option<(&'a str, &'a Revision)>,
    /// `None` for a kind that the index does not hold.
    pub(super) table: Option<&'static Kind>,
}

impl<'a> TopOwner<'a> {
    pub fn of(workload: &'a Workload) -> Self {
        let (kind, name) = (workload.kind_name(), &workload.meta.name);
        Self { kind, name, workload: Some(workload), replica_set: None, table: None }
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
            let top = self.named_by(revision.controller.as_ref().unwrap_or(owner), namespace);
            return Some(TopOwner { replica_set: Some((&owner.name, revision)), ..top });
        }
        // A hand-written snapshot may hold a Deployment and its pods, and no ReplicaSet.
        let hash = pod.labels.get(TEMPLATE_HASH);
        let stem = hash.and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-'));
        let Some(name) = stem else { return Some(self.named_by(owner, namespace)) };
        let table = kinds::workload("Deployment");
        let workload = self.rows(table).get(namespace, name);
        Some(TopOwner { kind: "Deployment", name, workload, replica_set: None, table })
    }

    fn named_by<'a>(&'a self, owner: &'a Owner, namespace: &str) -> TopOwner<'a> {
        let table = kinds::of_owner(owner);
        let workload = self.rows(table).get(namespace, &owner.name);
        TopOwner { kind: owner.kind(), name: &owner.name, workload, replica_set: None, table }
    }

    /// The template of some pods. The index leaves out a CronJob's Jobs, so this goes by names.
    pub fn pod_set_of<'a>(&'a self, pods: Cohort<'a>) -> Option<PodSetRef<'a>> {
        let named = self.workloads_behind(pods.namespace, &pods.shape.controller.as_ref()?.name);
        named.flat_map(Workload::pod_sets).find(|set| pods.shape.belongs_to(*set, false))
    }

    /// The HPAs that scale a workload, with their names. A stale table gives none.
    pub fn hpas_of<'a>(
        &'a self,
        workload: &'a Workload,
    ) -> impl Iterator<Item = (&'a str, &'a Hpa)> {
        let Meta { namespace, name, .. } = &workload.meta;
        let all = self.filed_under::<Hpa>(&kinds::HPAS.kind, Key::Owner(name), namespace);
        all.filter(move |(_, hpa)| hpa.scales(workload) && self.gap(&kinds::HPAS.kind).is_none())
    }

    pub fn hides_workloads(&self) -> bool {
        self.is_absent || kinds::WORKLOADS.iter().any(|kind| self.hidden(kind).is_some())
    }

    /// Whether it is sure not to exist, which is known only of built-in kinds. The index has no
    /// workload for a Deployment's ReplicaSet, and a snapshot may have pods alone.
    pub fn lacks_workload(&self, workload: &ObjectRef) -> bool {
        let ObjectRef { kind, namespace, name, .. } = workload;
        let is_made_by_it = |pods: Cohort| {
            let top = self.top_owner(pods.shape, namespace).map(|top| (top.kind, top.name));
            let own = pods.shape.controller.as_ref().map(|own| (own.kind(), &*own.name));
            [top, own].contains(&Some((kind, name)))
        };
        let table = kinds::of(workload).filter(|table| kinds::WORKLOADS.contains(table));
        table.is_some_and(|table| self.gap(table).is_none())
            && !self.is_absent
            && self.workload(workload).is_none()
            && !self.pods.made_by(name, namespace).into_iter().any(is_made_by_it)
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
