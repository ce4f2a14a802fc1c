//! A manifest that is allowed only because no rule looks at it.

use super::outcome::Outcome;
use crate::engine::mapping::Mapping;
use crate::engine::policy::is_policy;
use crate::engine::rules::installer::resets;
use crate::engine::rules::{Context, Request, disruption, fit, scrape};
use crate::model::cluster::kinds;
use crate::model::cluster::view::View;
use crate::objects::meta::{Parts, Unread};
use crate::objects::workload::WorkloadKind;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skip {
    UnknownKind,
    ExemptNamespace,
    NoPolicy,
}

impl Skip {
    pub fn of(request: Request, outcome: &Outcome, context: Context) -> Option<Self> {
        let (subject, policies) = (request.subject, context.policies);
        let is_judged = outcome.fit.is_some()
            || !outcome.findings.is_empty()
            || is_policy(subject)
            || scrape::is_judged(subject, context)
            || kinds::of(subject) == Some(&kinds::NODES)
            || policies.installer.iter().any(|policy| policy.spec.names(subject));
        if is_judged {
            return None;
        }
        let is_mapped = policies.describe(subject);
        if !is_mapped
            && WorkloadKind::of(subject).is_none()
            && !disruption::is_about_workloads(subject)
            && !fit::limits_pods(subject)
        {
            return (!resets::judges(request, context)).then_some(Self::UnknownKind);
        }
        if has_policy(request, context) {
            return None;
        }
        if policies.settings.is_exempt(&subject.namespace) {
            return Some(Self::ExemptNamespace);
        }
        // Where fit is not in use at all, spread and scrape have judged a built-in workload.
        (is_mapped || !policies.fit.is_empty()).then_some(Self::NoPolicy)
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::UnknownKind => "no rule applies",
            Self::ExemptNamespace => "the namespace is exempt",
            Self::NoPolicy => "no policy for placement matches",
        }
    }
}

/// An operator's resource needs an operator policy as well as a fit policy.
fn has_policy(Request { subject, object, .. }: Request, context: Context) -> bool {
    let Context { policies, cluster } = context;
    let labels = object.json().read::<Parts<Unread>>().unwrap_or_default().metadata.labels;
    if fit::policy_for(&subject.namespace, &labels, policies, &View::of(cluster)).is_none() {
        return false;
    }
    let mapping = object.tree().and_then(|tree| Mapping::find(subject, tree, policies, cluster));
    !policies.describe(subject) || matches!(mapping, Ok(Some(_)))
}
