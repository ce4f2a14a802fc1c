//! What runs for a workload already: its revisions, and the pods that a new one would adopt.

use std::cell::LazyCell;

use super::cohort::Cohort;
use super::index::Cluster;
use super::kinds;
use super::projections::{Revision, Shape};
use super::table::Objects;
use crate::objects::meta::{ObjectRef, Owner};
use crate::objects::workload::{
    Ownership, PodSetRef, REVISION_HASH, TEMPLATE_HASH, Workload, ordinal,
};

impl Cluster {
    /// The revisions that the set has or would adopt, and whose pods still run.
    pub fn running_revisions(&self, pod_set: PodSetRef) -> Vec<&Revision> {
        let namespace = pod_set.namespace();
        if has_replica_sets(pod_set) {
            let all =
                [&pod_set.meta().name, ""].map(|owner| self.replica_sets_of(owner, namespace));
            let all = all.into_iter().flatten().map(|(_, revision)| revision);
            return all.filter(|revision| is_claimed(revision, pod_set)).collect();
        }
        let revisions = self.objects(&kinds::CONTROLLER_REVISIONS);
        let named_after_it = revisions.starting_with(namespace, &pod_set.meta().name);
        let own = LazyCell::new(|| self.pods.own(pod_set, true));
        let running = named_after_it.filter(|(name, revision)| {
            // A StatefulSet's pods are labelled with the revision's name, and a DaemonSet's with
            // its label.
            let hash = revision.labels.get(REVISION_HASH).unwrap_or(name);
            let mut own = own.iter().filter(|cohort| !cohort.shape.terminating);
            is_claimed(revision, pod_set)
                && own.any(|cohort| cohort.shape.labels.get(REVISION_HASH) == Some(hash))
        });
        running.map(|(_, revision)| revision).collect()
    }

    /// A ReplicaSet that cannot create its pods, and whose controller is no workload of the index.
    pub fn failing_replica_set(&self, namespace: &str, name: &str) -> Option<&Revision> {
        let revision: &Revision = self.replica_sets().get(namespace, name)?;
        let is_spoken_for = revision.controller.as_ref().and_then(kinds::of_owner).is_some();
        (revision.complaint.is_some() && !is_spoken_for).then_some(revision)
    }

    /// All of those, of one namespace or of all.
    pub fn failing_replica_sets(&self, namespace: Option<&str>) -> Vec<ObjectRef> {
        let kind = kinds::workload("ReplicaSet");
        let mut names = kind.map(|kind| self.names(kind, namespace)).unwrap_or_default();
        names.retain(|one| self.failing_replica_set(&one.namespace, &one.name).is_some());
        names
    }

    /// The revision that a pod was made from, if it is known.
    pub fn revision_of(&self, pod: &Shape, namespace: &str) -> Option<&Revision> {
        let owner = pod.controller.as_ref()?;
        if owner.is_a("apps", "ReplicaSet") {
            return self.replica_sets().get(namespace, &owner.name);
        }
        let hash = pod.labels.get(REVISION_HASH)?;
        let revisions = self.objects(&kinds::CONTROLLER_REVISIONS);
        revisions
            .get(namespace, hash)
            .or_else(|| revisions.get(namespace, &format!("{}-{hash}", owner.name)))
    }

    /// Whether creating the set would give a controller to pods that have none, or to their
    /// ReplicaSet.
    pub fn has_orphans_of(&self, pod_set: PodSetRef) -> bool {
        self.orphans_of(pod_set).next().is_some()
            || self.running_revisions(pod_set).iter().any(|revision| revision.controller.is_none())
    }

    /// The running pods that the set would adopt if it were created.
    pub fn orphans_of(&self, pod_set: PodSetRef) -> impl Iterator<Item = Cohort<'_>> {
        self.pods.selected_by(pod_set).filter(move |cohort| {
            !cohort.shape.terminating
                && self.is_within_reach(cohort.shape, pod_set)
                && cohort
                    .members
                    .iter()
                    .any(|pod| pod.node.is_some() && is_named_for(&pod.name, pod_set))
        })
    }

    /// A Deployment adopts a pod only by way of a ReplicaSet, which a restore may still be creating.
    fn is_within_reach(&self, pod: &Shape, pod_set: PodSetRef) -> bool {
        match (&pod.controller, has_replica_sets(pod_set)) {
            (None, false) => true,
            (None, true) => pod.labels.get(TEMPLATE_HASH).is_some(),
            (Some(_), false) => false,
            (Some(owner), true) => self.adopts_replica_set(pod_set, owner),
        }
    }

    fn adopts_replica_set(&self, pod_set: PodSetRef, set: &Owner) -> bool {
        let revision = self.replica_sets::<Revision>().get(pod_set.namespace(), &set.name);
        let standalone = self.replica_sets::<Workload>().get(pod_set.namespace(), &set.name);
        let labels = match (revision, standalone) {
            (Some(revision), _) if revision.controller.is_none() => &revision.labels,
            (_, Some(standalone)) => &standalone.meta.labels,
            _ => return false,
        };
        set.is_a("apps", "ReplicaSet") && pod_set.adopts(labels)
    }

    /// Their table holds a [`Workload`] for each that stands alone, and a [`Revision`] for each
    /// other that wants pods.
    pub(super) fn replica_sets<T: 'static>(&self) -> Objects<'_, T> {
        self.rows(kinds::workload("ReplicaSet"))
    }
}

fn has_replica_sets(pod_set: PodSetRef) -> bool {
    matches!(pod_set.ownership, Ownership::Through { kind: "ReplicaSet", .. })
}

fn is_claimed(revision: &Revision, pod_set: PodSetRef) -> bool {
    match &revision.controller {
        Some(controller) => pod_set.workload.is_named_by(controller),
        None => pod_set.adopts(&revision.labels),
    }
}

/// A StatefulSet adopts only the pods that are named as its own would be.
fn is_named_for(pod: &str, pod_set: PodSetRef) -> bool {
    pod_set.first_ordinal.is_none()
        || ordinal(pod).is_some_and(|number| pod == format!("{}-{number}", pod_set.stem()))
}
