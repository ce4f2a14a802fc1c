//! PodDisruptionBudget: what its controller counts, and which evictions the API server then allows.
//!
//! The pods that a budget selects come in [`Share`]s, each with the scale of its owner. Those give
//! a [`BudgetStatus`]. It is worked out here and not read from the budget's status, which a manifest
//! lacks, and which says nothing of what a drain or a scale-down will do to it.

use std::collections::BTreeMap;

use crate::model::cluster::projections::{Budget, Health, Shape, Threshold};
use crate::model::cluster::{Cluster, Cohort, TopOwner};
use crate::objects::workload::{IntOrString, Placement, Progress, Workload};

/// Some of the pods that a budget selects, all of one owner.
#[derive(Clone, Copy)]
pub struct Share<'a> {
    pub owner: Option<TopOwner<'a>>,
    pub scale: Scale<'a>,
    pub pods: i64,
    pub ready: i64,
    /// With those that the owner is about to create.
    pub starting: i64,
    pub unschedulable: i64,
}

/// What a pod's owner adds to the number of pods that a budget expects.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scale<'a> {
    /// The replicas of the object with this kind and name.
    Of(&'a str, &'a str, i64),
    /// The pod has no controller, and adds nothing.
    Unmanaged,
    /// Its owner has no `/scale`, as a Job does not. That fails the whole count.
    Unscalable,
    Unknown,
}

#[derive(Debug, Clone)]
pub struct BudgetStatus {
    pub threshold: Threshold,
    pub always_allows_unready: bool,
    pub pods: i64,
    pub ready: i64,
    pub starting: i64,
    pub unschedulable: i64,
    /// It is 0 if the count fails.
    pub expected: i64,
    /// An owner's scale is not known, so its pods were counted instead.
    pub is_estimate: bool,
}

/// The shares of one budget, summed.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub pods: i64,
    ready: i64,
    starting: i64,
    unschedulable: i64,
    /// An owner whose scale is not known counts as many as its pods.
    scales: i64,
    has_unscalable: bool,
    has_unknown: bool,
}

impl Totals {
    /// Of the pods that a budget selects now. Budgets with one selector share the work.
    pub fn now(budget: &Budget, namespace: &str, index: &Cluster) -> Self {
        index
            .memo
            .get((namespace, budget.selection()), || Self::of(&shares(budget, namespace, index)))
    }

    pub fn of(shares: &[Share]) -> Self {
        let mut totals = Self::default();
        for share in shares {
            totals.pods += share.pods;
            totals.ready += share.ready;
            totals.starting += share.starting;
            totals.unschedulable += share.unschedulable;
            totals.has_unscalable |= share.scale == Scale::Unscalable;
            totals.has_unknown |= share.scale == Scale::Unknown;
            totals.scales += match share.scale {
                Scale::Of(.., replicas) => replicas,
                Scale::Unknown => share.pods,
                Scale::Unmanaged | Scale::Unscalable => 0,
            };
        }
        totals
    }
}

/// One for each owner of a selected pod, and one for all bare pods.
pub fn shares<'a>(budget: &Budget, namespace: &'a str, index: &'a Cluster) -> Vec<Share<'a>> {
    let Some(selector) = &budget.selector else { return Vec::new() };
    let mut by_owner = BTreeMap::new();
    for cohort in index.pods.selected(selector, Some(namespace)) {
        let owner = index.top_owner(cohort.shape, namespace);
        let scale = Scale::of_pod(cohort.shape, owner);
        let key = (owner.map(|owner| (owner.kind, owner.name)), scale);
        let (share, is_replacing) =
            by_owner.entry(key).or_insert((Share::healthy(owner, scale, 0), false));
        *is_replacing |= cohort.shape.terminating;
        if !cohort.shape.terminating {
            share.add(cohort, budget);
        }
    }
    let each = by_owner.into_values().map(|(share, is_replacing)| Share {
        starting: share.starting + share.about_to_come(is_replacing),
        ..share
    });
    each.filter(|share| share.pods > 0).collect()
}

impl<'a> Share<'a> {
    pub fn healthy(owner: Option<TopOwner<'a>>, scale: Scale<'a>, pods: i64) -> Self {
        Self { owner, scale, pods, ready: pods, starting: 0, unschedulable: 0 }
    }

    fn add(&mut self, cohort: Cohort, budget: &Budget) {
        for pod in cohort.members.iter().filter(|pod| budget.selects_pod_named(&pod.name)) {
            self.pods += 1;
            self.ready += i64::from(pod.health == Health::Ready);
            self.starting += i64::from(pod.health == Health::Starting);
            self.unschedulable += i64::from(pod.health == Health::Unschedulable);
        }
    }

    /// A controller makes its pods at once. So replicas that are missing are refused, as by a
    /// quota, unless there is a sign that it is still at work.
    fn about_to_come(&self, is_replacing: bool) -> i64 {
        let Scale::Of(.., replicas) = self.scale else { return 0 };
        let mut sets =
            self.owner.and_then(|owner| owner.workload).into_iter().flat_map(Workload::pod_sets);
        let is_at_work = is_replacing
            || self.starting > 0
            || sets.any(|set| set.progress == Progress::Unobserved);
        if is_at_work { (replicas - self.pods).max(0) } else { 0 }
    }
}

impl<'a> Scale<'a> {
    fn of_workload(workload: &'a Workload) -> Self {
        match workload.pod_sets.first() {
            Some(set) if set.placement == Placement::Replicas => {
                Self::Of(workload.kind_name(), &workload.meta.name, set.replicas)
            }
            _ => Self::Unscalable,
        }
    }

    fn of_pod(pod: &'a Shape, top: Option<TopOwner<'a>>) -> Self {
        let (Some(owner), Some(top)) = (&pod.controller, top) else { return Self::Unmanaged };
        if let Some(workload) = top.workload {
            return Self::of_workload(workload);
        }
        if owner.is_a("batch", "Job") || owner.is_a("apps", "DaemonSet") {
            return Self::Unscalable;
        }
        // Under anything but a Deployment, a ReplicaSet speaks for itself.
        let alone = top.replica_set.filter(|_| top.kind != "Deployment");
        alone.map_or(Self::Unknown, |(name, set)| Self::Of(owner.kind(), name, set.replicas))
    }
}

impl BudgetStatus {
    pub fn of(budget: &Budget, totals: Totals) -> Self {
        let mut status = Self {
            threshold: budget.threshold.clone(),
            always_allows_unready: budget.always_allows_unready,
            pods: totals.pods,
            ready: totals.ready,
            starting: totals.starting,
            unschedulable: totals.unschedulable,
            expected: 0,
            is_estimate: false,
        };
        status.expected = match &budget.threshold {
            Threshold::Neither => 0,
            Threshold::MinAvailable(IntOrString::Int(_)) => status.pods,
            // A finished Job's pod fails the count too, and only the status shows that.
            _ if totals.has_unscalable || budget.has_failed_to_sync => 0,
            _ if totals.has_unknown => {
                status.is_estimate = budget.reported_expected.is_none();
                budget.reported_expected.unwrap_or(totals.scales)
            }
            _ => totals.scales,
        };
        status
    }

    /// How many pods must stay Ready. Both kinds of percentage round up.
    pub fn desired(&self) -> i64 {
        match &self.threshold {
            Threshold::MinAvailable(least) => least.rounded_up(self.expected),
            Threshold::MaxUnavailable(most) => {
                (self.expected - most.rounded_up(self.expected)).max(0)
            }
            Threshold::Neither => 0,
        }
    }

    /// Whether it lets a pod go that is Ready or not, while `healthy` of its pods are.
    pub fn allows(&self, is_ready: bool, healthy: i64) -> bool {
        let desired = self.desired();
        if !is_ready && (self.always_allows_unready || (desired > 0 && healthy >= desired)) {
            return true;
        }
        self.expected > 0 && healthy > desired
    }
}
