//! Budgets that hold a pod however healthy its workload is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::wording;
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::policy::{Active, FitPolicySpec};
use crate::engine::rules::Context;
use crate::engine::rules::fit::{self, Change};
use crate::model::cluster::projections::Budget;
use crate::model::cluster::view::View;
use crate::model::cluster::{Cluster, TopOwner, kinds};
use crate::model::scheduling::budget::{BudgetStatus, Scale, Share, Totals, shares};
use crate::objects::labels::Labels;
use crate::objects::meta::ObjectRef;
use crate::objects::workload::{Placement, PodSet, Workload};

/// A budget that allows no eviction when all of its pods are Ready.
pub(super) struct Deadlock<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub status: BudgetStatus,
    /// The kind and name of each owner of its pods.
    pub owners: Arc<BTreeSet<(String, String)>>,
}

pub(super) fn judge(subject: &ObjectRef, budget: &Budget, context: Context) -> Vec<Finding> {
    let (ObjectRef { namespace, name, .. }, cluster) = (subject, context.cluster);
    let Some(policy) = policy_for(namespace, &budget.labels, context) else { return Vec::new() };
    let Some(selector) = &budget.selector else { return Vec::new() };
    let key = (namespace, budget.selection());
    let (has_pods, mut others) = cluster.memo.get(key, || {
        let pods = cluster.pods.selected(selector, Some(namespace));
        let evicted = pods.iter().map(|pods| pods.shape).filter(|pod| pod.is_evicted_by_drains());
        (!pods.is_empty(), overlapping(budget, namespace, evicted.map(|pod| &pod.labels), cluster))
    });
    // Looking through the namespace's workloads is slow, and needed only before they have pods.
    let mut workloads = Vec::new();
    if !has_pods {
        workloads
            .extend(cluster.workloads(Some(namespace)).filter(|own| selects_whole(budget, own)));
        let sets =
            workloads.iter().filter_map(|own| replicated(own)).filter(|set| set.replicas > 0);
        others = overlapping(budget, namespace, sets.map(|set| set.template.labels()), cluster);
    }
    let names = others.iter().chain([name]).map(String::as_str).collect();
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
    let budgets = whole_budgets(namespace, [set.template.labels()].into_iter(), cluster);
    if !is_news || set.replicas == 0 || budgets.is_empty() {
        return Vec::new();
    }
    let Some(policy) = policy_for(namespace, &workload.meta.labels, context) else {
        return Vec::new();
    };
    let deadlocks = budgets
        .iter()
        .filter_map(|(name, budget)| deadlock(namespace, name, budget, &[workload], cluster));
    let names = budgets.keys().copied().collect();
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

/// The budgets that select every pod with some of these labels. Those of a stale table prove nothing.
fn whole_budgets<'a, 'l>(
    namespace: &str,
    pods: impl Iterator<Item = &'l Labels>,
    cluster: &'a Cluster,
) -> BTreeMap<&'a str, &'a Budget> {
    let is_known = cluster.gap(&kinds::BUDGETS.kind).is_none();
    let mut budgets = cluster.budgets_selecting_any(namespace, pods);
    budgets.retain(|_, budget| budget.selects_every_replica() && is_known);
    budgets
}

/// The names of those that select some of a budget's `pods` too.
fn overlapping<'l>(
    budget: &Budget,
    namespace: &str,
    pods: impl Iterator<Item = &'l Labels>,
    cluster: &Cluster,
) -> Arc<[String]> {
    let pods = pods.take_while(|_| budget.selects_every_replica());
    whole_budgets(namespace, pods, cluster).into_keys().map(Into::into).collect()
}

/// `names` are those of budgets that select the same pods.
fn findings(
    policy: &Active<FitPolicySpec>,
    deadlocks: &[Deadlock],
    namespace: &str,
    names: &BTreeSet<&str>,
) -> Vec<Finding> {
    let warning = |code, message, budget: &str| {
        let budget = kinds::BUDGETS.kind.objects().at(namespace, budget);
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
    let given = workloads.iter().map(|own| (own.reference(), settled_replicas(own, cluster)));
    let key = (namespace, budget.selection(), given.collect::<Vec<_>>());
    let (totals, are_daemons, owners) = cluster.memo.get(key, || {
        let shares = when_healthy(namespace, budget, workloads, cluster);
        let is_of_daemons =
            |share: &Share| share.owner.is_some_and(|owner| owner.kind == "DaemonSet");
        let owners = shares.iter().filter_map(|share| share.owner);
        let owners: BTreeSet<_> =
            owners.map(|owner| (owner.kind.into(), owner.name.into())).collect();
        (Totals::of(&shares), shares.iter().all(is_of_daemons), Arc::new(owners))
    });
    let status = BudgetStatus::of(budget, totals);
    let holds_pods = if totals.pods == 0 {
        budget.threshold.never_allows()
    } else {
        let is_known = !status.is_estimate || budget.threshold.never_allows();
        is_known && !status.allows(true, status.ready) && !are_daemons
    };
    holds_pods.then_some(Deadlock { namespace, name, status, owners })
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
    let mut names: BTreeSet<_> =
        whole.iter().map(|own| (own.kind_name(), &*own.meta.name)).collect();
    for share in shares(budget, namespace, cluster) {
        if share.owner.is_some_and(|owner| names.contains(&(owner.kind, owner.name))) {
            continue;
        }
        match share.owner.and_then(|owner| owner.workload).filter(|one| selects_whole(budget, one))
        {
            Some(workload) => {
                names.insert((workload.kind_name(), &workload.meta.name));
                whole.push(workload);
            }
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
