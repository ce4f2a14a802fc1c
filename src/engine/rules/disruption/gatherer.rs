//! Drains, outages and upgrades go by the fit policies: what the scheduler ignores, which pools may
//! add nodes, and which taints pass.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::engine::policy::{FitPolicySpec, Policies};
use crate::engine::rules::fit;
use crate::model::cluster::view::View;
use crate::model::scheduling::growth::Pool;
use crate::model::scheduling::simulate::Gatherer;
use crate::objects::taint::Taint;

pub fn gatherer<'a>(policies: &'a Policies, view: &'a View<'a>) -> Gatherer<'a> {
    let gatherer = Gatherer::new(view, |namespace, labels| {
        let policy = fit::policy_for(namespace, labels, policies, view);
        policy.map(|policy| policy.spec.ignored_resources()).unwrap_or_default()
    });
    let each = policies.fit.iter().map(|policy| {
        (policy.name.as_str(), Rc::<[Pool]>::from(fit::pools_under(&policy.spec, view)))
    });
    let by_policy: BTreeMap<_, _> = each.collect();
    let of_any_policy = all_pools(&by_policy, view);
    if !of_any_policy.iter().any(Pool::is_launching) {
        return gatherer;
    }
    gatherer.with_pools(move |namespace, labels| {
        let policy = fit::policy_for(namespace, labels, policies, view);
        policy.and_then(|policy| by_policy.get(&*policy.name)).unwrap_or(&of_any_policy).clone()
    })
}

/// For the pods that no policy matches.
fn all_pools(by_policy: &BTreeMap<&str, Rc<[Pool]>>, view: &View) -> Rc<[Pool]> {
    if by_policy.is_empty() {
        return fit::pools_under(&FitPolicySpec::default(), view).into();
    }
    let mut seen = BTreeSet::new();
    let all = by_policy.values().flat_map(|pools| pools.iter());
    all.filter(|pool| seen.insert(pool.id.to_string())).cloned().collect()
}

/// Whether a node has this taint only for a while, by any policy.
pub fn is_temporary(taint: &Taint, policies: &Policies) -> bool {
    match policies.fit.as_slice() {
        [] => FitPolicySpec::default().is_temporary(taint),
        all => all.iter().any(|policy| policy.spec.is_temporary(taint)),
    }
}
