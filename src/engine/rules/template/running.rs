//! Finds the template that a workload's pods run already, so that a rollback or a restore keeps
//! them.
//!
//! A controller keeps a pod only while the template is exactly the one that made it. So a template
//! that returns to a running revision must have that revision's additions, be they none, whatever
//! the policies want now.

use serde_json::Value;

use super::additions::Additions;
use super::version::Version;
use crate::model::cluster::Cluster;
use crate::model::cluster::projections::{Fingerprint, Revision};
use crate::objects::FieldError;
use crate::objects::workload::{PodSetRef, Workload};

/// Controllers leave these on a workload, so a create that has one is a copy of an earlier object.
const ANNOTATIONS_OF_A_COPY: [&str; 2] =
    ["deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"];

/// A new workload does not inherit what its deleted namesake still owns: that is about to go.
fn revisions<'a>(pod_set: PodSetRef, is_new: bool, cluster: &'a Cluster) -> Vec<&'a Revision> {
    let mut revisions = cluster.running_revisions(pod_set);
    revisions.retain(|revision| !is_new || revision.controller.is_none());
    revisions
}

/// The templates of the running revisions from which the sent one differs in our additions at most.
/// The sent one comes first, if it is among them.
pub(super) fn templates(
    sent: &Version,
    is_new: bool,
    cluster: &Cluster,
) -> Result<Vec<Value>, FieldError> {
    let revisions = revisions(sent.pod_set, is_new, cluster);
    if revisions.is_empty() {
        return Ok(Vec::new());
    }
    let bare = sent.bare(&sent.recorded)?;
    // Additions that do not apply were made for another template.
    let with_theirs =
        revisions.iter().filter_map(|one| bare.with(&Additions::recorded_in(&one.records)).ok());
    let runs = |template: &Value| {
        let fingerprint = Some(Fingerprint::of(template));
        revisions.iter().any(|revision| revision.fingerprint == fingerprint)
    };
    Ok([sent.template.clone()].into_iter().chain(with_theirs).filter(runs).collect())
}

/// Whether a new workload may be about to adopt pods that its template made as it is sent. Where
/// their revision is not known, only our records on them say otherwise.
pub(super) fn may_run_as_sent(sent: &Version, cluster: &Cluster) -> bool {
    let mut orphans = cluster.orphans_of(sent.pod_set);
    revisions(sent.pod_set, true, cluster).is_empty()
        && orphans.any(|pods| {
            !sent.recorded.is_empty() || Additions::recorded_in(&pods.shape.annotations).is_empty()
        })
}

/// Whether anything runs that a new workload may take over.
pub(super) fn has_predecessor(pod_set: PodSetRef, cluster: &Cluster) -> bool {
    cluster.orphans_of(pod_set).next().is_some() || !cluster.running_revisions(pod_set).is_empty()
}

/// Whether a create looks like part of a restore, whose ReplicaSets and pods came just before it.
pub(super) fn is_restored(workload: &Workload) -> bool {
    workload.is_from_a_backup()
        || ANNOTATIONS_OF_A_COPY.iter().any(|key| workload.meta.annotations.get(key).is_some())
}
