//! Budgets that hold a pod however healthy its workload is.

use std::collections::BTreeSet;

use super::wording;
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::policy::{Active, FitPolicySpec};
use crate::engine::rules::Context;
use crate::engine::rules::fit::{self, Change};
use crate::model::cluster::projections::Budget;
use crate::model::cluster::view::View;
use crate::model::cluster::{Cluster, TopOwner, kinds};
use crate::model::scheduling::budget::{BudgetStatus, Scale, Share, shares};
use crate::objects::labels::Labels;
use crate::objects::meta::ObjectRef;
use crate::objects::workload::{Placement, PodSet, Workload};

/// A budget that allows no eviction when all of its pods are Ready.
pub(super) struct Deadlock<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub status: BudgetStatus,
    /// The kind and name of each owner of its pods.
    pub owners: BTreeSet<(&'a str, &'a str)>,
}

pub(super) fn judge(subject: &ObjectRef, budget: &Budget, context: Context) -> Vec<Finding> {
    let (ObjectRef { namespace, name, .. }, cluster) = (subject, context.cluster);
    let Some(policy) = policy_for(namespace, &budget.labels, context) else { return Vec::new() };
    let Some(selector) = &budget.selector else { return Vec::new() };
    let pods = cluster.pods.selected(selector, Some(namespace));
    // Looking through the namespace's workloads is slow, and needed only before they have pods.
    let mut workloads = Vec::new();
    if pods.is_empty() {
        workloads.extend(cluster.workloads(Some(namespace)));
        workloads.retain(|workload| selects_whole(budget, workload));
    }

    let mut names = BTreeSet::from([name.as_str()]);
    if budget.selects_every_replica() {
        let evicted = pods.iter().map(|pods| pods.shape).filter(|pod| pod.is_evicted_by_drains());
        let sets =
            workloads.iter().filter_map(|one| replicated(one)).filter(|set| set.replicas > 0);
        for labels in evicted.map(|pod| &pod.labels).chain(sets.map(|set| set.template.labels())) {
            names.extend(whole_budgets(namespace, labels, cluster).iter().map(|(other, _)| *other));
        }
    }
    let deadlock = deadlock(namespace, name, budget, &workloads, cluster);
    findings(policy, deadlock.as_slice(), namespace, &names)
}

/// On a create, a scale-down, and a change to the pods' labels.
pub(super) fn advise(
    workload: &Workload,
    change: Change<&Workload>,
    context: Context,
) -> Vec<Finding> {
    let (Some(set), None) = (replicated(workload), &workload.custom) else { return Vec::new() };
    let is_news = match change {
        Change::Update { old, .. } => replicated(old).is_none_or(|old| {
            old.replicas == 0
                || set.replicas < old.replicas
                || set.template.labels() != old.template.labels()
        }),
        Change::Create | Change::Unchanged => true,
    };
    let (namespace, cluster) = (&workload.meta.namespace, context.cluster);
    let budgets = whole_budgets(namespace, set.template.labels(), cluster);
    if !is_news || set.replicas == 0 || budgets.is_empty() {
        return Vec::new();
    }
    let Some(policy) = policy_for(namespace, &workload.meta.labels, context) else {
        return Vec::new();
    };
    let deadlocks = budgets
        .iter()
        .filter_map(|(name, budget)| deadlock(namespace, name, budget, &[workload], cluster));
    let names = budgets.iter().map(|(name, _)| *name).collect();
    findings(policy, &deadlocks.collect::<Vec<_>>(), namespace, &names)
}

/// `None` also where the pods are not known, so that nothing can be said of a budget.
pub(super) fn policy_for<'a>(
    namespace: &str,
    labels: &Labels,
    context: Context<'a>,
) -> Option<&'a Active<FitPolicySpec>> {
    let policy = fit::policy_for(namespace, labels, context.policies, &View::of(context.cluster));
    policy.filter(|policy| policy.spec.warn_on_drain && context.cluster.gap(&kinds::PODS).is_none())
}

/// The budgets that select every pod with these labels. Those of a stale table prove nothing.
fn whole_budgets<'a>(
    namespace: &str,
    labels: &Labels,
    cluster: &'a Cluster,
) -> Vec<(&'a str, &'a Budget)> {
    let mut budgets = cluster.budgets_selecting(namespace, labels);
    budgets.retain(|(_, budget)| {
        budget.selects_every_replica() && cluster.gap(&kinds::BUDGETS.kind).is_none()
    });
    budgets
}

/// `names` are those of budgets that select the same pods.
fn findings(
    policy: &Active<FitPolicySpec>,
    deadlocks: &[Deadlock],
    namespace: &str,
    names: &BTreeSet<&str>,
) -> Vec<Finding> {
    let warning = |code, message, budget: &str| {
        let budget = ObjectRef::new("", kinds::BUDGETS.kind.name, namespace, budget);
        Finding::new(policy, Severity::Warn, code, message).about(budget, "")
    };
    let blocked = deadlocks
        .iter()
        .map(|stuck| warning(Code::BudgetBlocksEviction, wording::deadlock(stuck), stuck.name));
    let overlap = names.first().filter(|_| names.len() > 1).map(|first| Finding {
        part: names.iter().skip(1).copied().collect::<Vec<_>>().join(" "),
        ..warning(Code::BudgetOverlap, wording::overlap(namespace, names), first)
    });
    blocked.chain(overlap).collect()
}

/// `workloads` are taken as they are given, whatever the index holds of them. An operator's budget
/// is left alone, since it may hold a database's primary until the operator has moved that role.
fn deadlock<'a>(
    namespace: &'a str,
    name: &'a str,
    budget: &Budget,
    workloads: &[&'a Workload],
    cluster: &'a Cluster,
) -> Option<Deadlock<'a>> {
    if budget.owner.is_some() {
        return None;
    }
    let shares = when_healthy(namespace, budget, workloads, cluster);
    let status = BudgetStatus::of(budget, &shares);
    let is_of_daemons = |share: &Share| share.owner.is_some_and(|owner| owner.kind == "DaemonSet");
    let holds_pods = if shares.is_empty() {
        budget.threshold.never_allows()
    } else {
        let is_known = !status.is_estimate || budget.threshold.never_allows();
        is_known && !status.allows(true, status.ready) && !shares.iter().all(is_of_daemons)
    };
    let owners =
        shares.iter().filter_map(|share| share.owner).map(|owner| (owner.kind, owner.name));
    holds_pods.then(|| Deadlock { namespace, name, status, owners: owners.collect() })
}

/// A workload whose template the budget selects has all of its replicas. Other pods are as many as
/// they are. Every one is Ready.
fn when_healthy<'a>(
    namespace: &'a str,
    budget: &Budget,
    workloads: &[&'a Workload],
    cluster: &'a Cluster,
) -> Vec<Share<'a>> {
    let (mut all, mut whole) = (Vec::new(), workloads.to_vec());
    for share in shares(budget, namespace, cluster) {
        let is_whole = |owner: TopOwner| whole.iter().any(|one| owner.is(TopOwner::of(one)));
        if share.owner.is_some_and(is_whole) {
            continue;
        }
        match share.owner.and_then(|owner| owner.workload).filter(|one| selects_whole(budget, one))
        {
            Some(workload) => whole.push(workload),
            None => all.push(Share::healthy(share.owner, share.scale, share.pods)),
        }
    }
    for workload in whole {
        let (owner, pods) = (TopOwner::of(workload), settled_replicas(workload, cluster));
        let scale = Scale::Of(owner.kind, owner.name, pods);
        all.push(Share::healthy(Some(owner), scale, pods));
    }
    all.retain(|share| share.pods > 0);
    all
}

/// An HPA raises the replicas to its minimum, unless they are 0.
fn settled_replicas(workload: &Workload, cluster: &Cluster) -> i64 {
    let replicas = replicated(workload).map_or(0, |set| set.replicas);
    let minimums = cluster.hpas_of(workload).map(|(_, hpa)| hpa.min_replicas);
    if replicas == 0 { 0 } else { minimums.fold(replicas, i64::max) }
}

fn selects_whole(budget: &Budget, workload: &Workload) -> bool {
    let (Some(selector), Some(set)) = (&budget.selector, replicated(workload)) else {
        return false;
    };
    budget.selects_every_replica() && selector.matches(set.template.labels())
}

fn replicated(workload: &Workload) -> Option<&PodSet> {
    workload.pod_sets.first().filter(|set| set.placement == Placement::Replicas)
}
