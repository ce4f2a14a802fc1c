//! Why the API server would refuse a controller's pods, besides quota and limits.
//!
//! An account may be next in the same apply, and admission may change a pod or exempt it. So these
//! are warnings.

use super::case::Case;
use crate::model::cluster::kinds;
use crate::objects::security::Level;

const ENFORCED_LEVEL: &str = "pod-security.kubernetes.io/enforce";

pub(super) enum Refusal {
    NoServiceAccount(String),
    PodSecurity(Level, Vec<&'static str>),
}

impl Refusal {
    /// An operator's pods have accounts and security settings of which its policy says nothing.
    pub fn find(case: Case) -> Vec<Self> {
        if case.pod_set.mapped.is_some() {
            return Vec::new();
        }
        missing_account(case).into_iter().chain(pod_security(case)).collect()
    }
}

/// A hand-written snapshot is taken to list a namespace's accounts if it has `default`.
fn missing_account(case: Case) -> Option<Refusal> {
    let (index, namespace) = (case.view.index(), case.pod_set.namespace());
    let name = case.pod_set.template.spec.service_account()?;
    let accounts = index.if_known(&kinds::SERVICE_ACCOUNTS)?;
    let are_listed = index.is_complete || accounts.get(namespace, "default").is_some();
    (are_listed && accounts.get(namespace, name).is_none())
        .then(|| Refusal::NoServiceAccount(name.into()))
}

fn pod_security(case: Case) -> Option<Refusal> {
    let labels = case.view.index().namespace_labels(case.pod_set.namespace());
    let level = Level::named(labels.get(ENFORCED_LEVEL)?)?;
    let violations = level.violations(&case.pod_set.template.spec);
    (!violations.is_empty()).then_some(Refusal::PodSecurity(level, violations))
}
