//! Spread: which anti-affinity terms and spread constraints a workload should be given, and
//! warnings about placement that looks intended and does not hold.

mod advice;
mod bunched;
mod injection;
mod running;
#[cfg(test)]
mod tests;
pub mod wording;

use self::advice::Advice;
pub use self::injection::{
    Holder, Injection, LABEL, Policy, injection_for, label_of, picked, policies,
};
use super::request::Context;
use crate::engine::finding::{Finding, Severity};
use crate::objects::meta::ObjectRef;
use crate::objects::workload::{PodSetRef, Workload};

/// Warnings about a workload as it would be stored.
pub fn advise(pod_set: PodSetRef, context: Context) -> Vec<Finding> {
    if !injection::can_spread(pod_set) {
        return Vec::new();
    }
    findings(pod_set, &advice::on_template(pod_set, context), context)
}

/// The same for a workload that runs, with the replicas that sit together against its policy.
pub fn audit(pod_set: PodSetRef, context: Context) -> Vec<Finding> {
    let mut advice = running::advice(pod_set, context);
    advice.extend(advice::missing(pod_set, context));
    advice.extend(bunched::advice(pod_set, context));
    let mut all = findings(pod_set, &advice, context);
    all.extend(advise(pod_set, context));
    all
}

/// For a workload that `check` has put into the index, beside the pods that run now.
pub fn judge_applied(subject: &ObjectRef, context: Context) -> Vec<Finding> {
    let pod_sets = context.cluster.workload(subject).into_iter().flat_map(Workload::pod_sets);
    let each =
        pod_sets.flat_map(|set| findings(set, bunched::advice(set, context).as_slice(), context));
    each.collect()
}

/// Advice comes under the policy that the workload picks. If it picks none, it still gets advice in
/// the mode of any policy that it could pick.
fn findings(pod_set: PodSetRef, advice: &[Advice], context: Context) -> Vec<Finding> {
    if advice.is_empty() {
        return Vec::new();
    }
    let mut could_pick = context
        .policies
        .spread
        .iter()
        .filter(|policy| context.selects(&policy.spec.r#match, pod_set.meta()));
    let (policy, mode) = match (policies(pod_set, context).first(), could_pick.next()) {
        (Some(picked), _) => (picked.name.as_str(), picked.mode),
        (None, Some(other)) => ("", other.mode),
        (None, None) => return Vec::new(),
    };
    let findings = advice.iter().map(|one| Finding {
        part: one.key().into(),
        policy: policy.into(),
        ..Finding::general(mode, Severity::Warn, one.code(), wording::advice(pod_set, one))
    });
    findings.collect()
}
