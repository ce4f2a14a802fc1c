//! A budget that selects nothing, and an HPA whose target does not exist.
//!
//! A deploy may apply either before its workload, so the webhook cannot tell. `check` looks once it
//! has seen every manifest.

use super::{budgets, wording};
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::rules::{Context, fit};
use crate::model::cluster::projections::{Budget, Hpa};
use crate::model::cluster::view::View;
use crate::model::cluster::{Cluster, kinds};
use crate::objects::labels::Labels;
use crate::objects::meta::ObjectRef;
use crate::objects::selector::Selector;
use crate::objects::workload::{PodSetRef, Workload};

/// `None` also for an object of another kind.
pub fn unmatched(subject: &ObjectRef, context: Context) -> Option<Finding> {
    let (kind, ObjectRef { namespace, name, .. }) = (kinds::of(subject)?, subject);
    if *kind == kinds::BUDGETS.kind {
        budget(subject, context.cluster.objects(&kinds::BUDGETS).get(namespace, name)?, context)
    } else if *kind == kinds::HPAS.kind {
        hpa(subject, context.cluster.objects(&kinds::HPAS).get(namespace, name)?, context)
    } else {
        None
    }
}

/// An operator's budget may wait for pods that the operator has yet to make.
fn budget(subject: &ObjectRef, budget: &Budget, context: Context) -> Option<Finding> {
    let (namespace, cluster) = (subject.namespace.as_str(), context.cluster);
    let policy = budgets::policy_for(namespace, &budget.labels, context)?;
    let may_select = |selector: &Selector| {
        let mut sets = cluster.workloads(Some(namespace)).flat_map(Workload::pod_sets);
        selector.is_empty()
            || !cluster.pods.selected(selector, Some(namespace)).is_empty()
            || cluster.hides_workloads()
            || sets.any(|set| may_make_a_pod_for(selector, set, cluster))
    };
    if budget.owner.is_some() || budget.selector.as_ref().is_some_and(may_select) {
        return None;
    }
    let message = wording::selects_nothing(subject, budget.selector.as_ref());
    Some(Finding::new(policy, Severity::Warn, Code::BudgetSelectsNothing, message))
}

/// A pod can get more labels once it runs, such as a database's role. So where none runs yet, only
/// the labels that the template has are compared.
fn may_make_a_pod_for(selector: &Selector, set: PodSetRef, cluster: &Cluster) -> bool {
    let labels = set.template.labels();
    let known = selector.about(|key| labels.get(key).is_some());
    selector.matches(labels)
        || (!known.is_empty() && known.matches(labels) && cluster.pods.own(set, true).is_empty())
}

fn hpa(subject: &ObjectRef, hpa: &Hpa, context: Context) -> Option<Finding> {
    let (namespace, cluster) = (&subject.namespace, context.cluster);
    let target = hpa.target_in(namespace);
    let in_apps = ObjectRef::new("apps/v1", &target.kind, namespace, &target.name);
    let is_misgrouped = ["", "extensions"].contains(&target.group())
        && kinds::of(&target).is_none()
        && kinds::of(&in_apps).is_some();
    if !is_misgrouped && !cluster.lacks_workload(&target) {
        return None;
    }
    let policy =
        fit::policy_for(namespace, &Labels::default(), context.policies, &View::of(cluster))?;
    let namesake =
        cluster.workloads_behind(namespace, &target.name).find(|own| own.meta.name == target.name);
    let message = if is_misgrouped {
        wording::wrong_group(subject, &target)
    } else {
        wording::no_target(subject, &target, namesake)
    };
    Some(Finding::new(policy, Severity::Warn, Code::HpaNoTarget, message))
}
