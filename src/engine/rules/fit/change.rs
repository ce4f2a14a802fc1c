//! What a request does to a workload.

use crate::model::cluster::projections::Fingerprint;
use crate::objects::workload::{PodSetRef, Workload};

/// `Old` is the workload as it is stored, or one pod set of it.
#[derive(Clone, Copy)]
pub enum Change<Old> {
    Create,
    Update {
        old: Old,
        /// Its pods are to be replaced: the template is new, or a rollout resumes.
        new_template: bool,
        /// Of the template, if some pods may have been made from it already.
        revision: Option<Fingerprint>,
    },
    /// There is no request: it is audited as it stands.
    Unchanged,
}

impl<'a> Change<&'a Workload> {
    /// What happens to one set of the new workload. A set that the old one lacks is created.
    pub fn to(self, pod_set: PodSetRef) -> Change<PodSetRef<'a>> {
        match self {
            Self::Create => Change::Create,
            Self::Unchanged => Change::Unchanged,
            Self::Update { old, new_template, revision } => {
                let Some(old) = old.pod_set(&pod_set.name) else { return Change::Create };
                let new_template =
                    pod_set.differs_from(&old).unwrap_or(new_template) || pod_set.resumes(&old);
                Change::Update { old, new_template, revision }
            }
        }
    }
}
