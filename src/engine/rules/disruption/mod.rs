//! Warnings about what will go wrong later: a budget that no drain gets past, an HPA whose range
//! does not fit, and a cordon whose drain would fail. None ever denies.
//!
//! They go by the fit policy that matches, and its mode. A fault lies between two objects, such as
//! a budget and a workload, so it is looked for when either changes, and worded the same.

mod budgets;
mod cordon;
mod gatherer;
mod hpas;
#[cfg(test)]
mod tests;
mod unmatched;
pub mod wording;

pub use self::cordon::Cordon;
pub use self::gatherer::{gatherer, is_temporary};
pub use self::unmatched::unmatched;
use super::fit::Change;
use super::{Context, Request};
use crate::engine::finding::Finding;
use crate::model::cluster::kinds;
use crate::objects::FieldError;
use crate::objects::meta::ObjectRef;
use crate::objects::workload::{Placement, Workload};

/// Whether it is a budget or an HPA, which are judged by the workloads that they are about.
pub fn is_about_workloads(subject: &ObjectRef) -> bool {
    kinds::of(subject).is_some_and(|kind| [&kinds::BUDGETS.kind, &kinds::HPAS.kind].contains(&kind))
}

/// For a budget or an HPA. An update that leaves its spec alone is not warned about again.
pub fn validate(request: Request, context: Context) -> Result<Vec<Finding>, FieldError> {
    if !is_about_workloads(request.subject) {
        return Ok(Vec::new());
    }
    if let Some(old) = request.old
        && old.tree()?["spec"] == request.object.tree()?["spec"]
    {
        return Ok(Vec::new());
    }
    let (subject, json) = (request.subject, request.object.json());
    Ok(if kinds::of(subject) == Some(&kinds::BUDGETS.kind) {
        budgets::judge(subject, &json.read()?, context)
    } else {
        hpas::judge(subject, &json.read()?, context)
    })
}

/// What a workload's change does to its budgets and its HPAs.
pub fn advise(workload: &Workload, change: Change<&Workload>, context: Context) -> Vec<Finding> {
    let is_replicated = workload.pod_sets().all(|set| set.placement == Placement::Replicas);
    if !is_replicated || workload.is_derived() || workload.meta.deletion_timestamp.is_some() {
        return Vec::new();
    }
    let mut findings = budgets::advise(workload, change, context);
    findings.extend(hpas::advise(workload, change, context));
    findings
}

/// The budgets and HPAs of one namespace, or of all.
pub fn subjects(namespace: Option<&str>, context: Context) -> Vec<ObjectRef> {
    let kinds = [&kinds::BUDGETS.kind, &kinds::HPAS.kind];
    kinds.into_iter().flat_map(|kind| context.cluster.names(kind, namespace)).collect()
}

/// For one of the [`subjects`].
pub fn audit(subject: &ObjectRef, context: Context) -> Vec<Finding> {
    let (cluster, ObjectRef { namespace, name, .. }) = (context.cluster, subject);
    let found = if kinds::of(subject) == Some(&kinds::BUDGETS.kind) {
        cluster
            .objects(&kinds::BUDGETS)
            .get(namespace, name)
            .map(|one| budgets::judge(subject, one, context))
    } else {
        cluster
            .objects(&kinds::HPAS)
            .get(namespace, name)
            .map(|one| hpas::judge(subject, one, context))
    };
    found.into_iter().flatten().chain(unmatched(subject, context)).collect()
}
