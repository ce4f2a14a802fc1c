//! ResourceQuota, which refuses a pod before the scheduler sees it.
//!
//! Each line of a quota that applies to a batch becomes a [`Charge`]: what is left of it, and what
//! one replica costs.

use std::hash::Hash;

use crate::model::cluster::kinds;
use crate::model::cluster::projections::{PodClaim, Quota, Shape};
use crate::model::cluster::view::Usage;
use crate::model::scheduling::batch::BatchRef;
use crate::model::scheduling::bound::sum;
use crate::model::scheduling::reason::{Miss, ReasonKind};
use crate::model::scheduling::storage::Storage;
use crate::objects::deadline::checkpoint;
use crate::objects::labels::Labels;
use crate::objects::pod::PodSpec;
use crate::objects::quantity::Quantity;
use crate::objects::resources::Resource;
use crate::objects::selector::Requirement;
use crate::objects::volume::Claim;

const ATTRIBUTES_CLASS: &str = "VolumeAttributesClass";

/// For a simulation, to which a quota is one more thing that every node lacks.
pub static OVER_QUOTA: ReasonKind =
    ReasonKind { miss: Miss::Full, name: "Quota", words: "exceeds {}" };

#[derive(Debug, Clone, PartialEq)]
pub struct Charge {
    pub quota: String,
    /// The line's key, such as `requests.memory`.
    pub key: String,
    /// The unit of the amounts below.
    pub resource: Resource,
    pub hard: i64,
    /// By what stays in the batch's view.
    pub used: i64,
    pub per_replica: i64,
    /// A container that does not set what the quota tracks, so that no pod is created.
    pub unset_in: Option<Box<str>>,
    /// Replicas that have their claims already, and so are not charged for storage.
    prepaid: i64,
}

impl Charge {
    /// How many replicas the line has room for.
    pub fn room(&self) -> i64 {
        if self.unset_in.is_some() {
            return 0;
        }
        let left = self.hard.saturating_sub(self.used).max(0);
        left.checked_div(self.per_replica).unwrap_or(i64::MAX).saturating_add(self.prepaid)
    }

    pub fn is_of_the_line_of(&self, other: &Self) -> bool {
        (&self.quota, &self.key) == (&other.quota, &other.key)
    }

    pub fn cost(&self, replicas: i64) -> i64 {
        self.per_replica.saturating_mul((replicas - self.prepaid).max(0))
    }
}

pub fn charges(batch: BatchRef) -> Vec<Charge> {
    let mut charges = Vec::new();
    for (quota_name, quota) in batch.view.within(&kinds::QUOTAS, batch.namespace) {
        for (key, hard) in quota.hard.iter() {
            checkpoint();
            let line =
                Line { quota_name, quota, key: key.name(), hard, reported: quota.used.get(key) };
            charges.extend(match PodMeasure::of(line.key) {
                Some(measure) => line.for_pods(batch, &measure),
                None => line.for_claims(batch),
            });
        }
    }
    charges
}

/// One entry of a quota's `hard`.
struct Line<'a> {
    quota_name: &'a str,
    quota: &'a Quota,
    key: &'a str,
    hard: Quantity,
    /// The usage in the quota's status, which a hand-written snapshot may lack.
    reported: Option<Quantity>,
}

impl Line<'_> {
    /// The line as it stands, with replicas that cost nothing.
    fn charge(&self, resource: Resource) -> Charge {
        Charge {
            quota: self.quota_name.into(),
            key: self.key.into(),
            hard: resource.round(self.hard),
            used: self.reported.map_or(0, |used| resource.round(used)),
            resource,
            per_replica: 0,
            unset_in: None,
            prepaid: 0,
        }
    }

    fn for_pods(&self, batch: BatchRef, measure: &PodMeasure) -> Option<Charge> {
        // An operator's own containers may have requests, and then its pods are not best-effort.
        let may_escape = batch.pod_set().is_some_and(|set| set.mapped.is_some())
            && self.quota.scopes.iter().any(|scope| scope.key == "BestEffort");
        (is_in_scope(self.quota, &batch.replica.shape) && !may_escape).then(|| Charge {
            used: self
                .used_by_staying_pods(batch, measure)
                .saturating_add(self.kept_by_outgoing(batch, measure)),
            per_replica: measure.of_pod(&batch.replica.shape),
            unset_in: container_without(measure, &batch.replica.spec),
            ..self.charge(measure.resource().clone())
        })
    }

    fn used_by_staying_pods(&self, batch: BatchRef, measure: &PodMeasure) -> i64 {
        let usage = self.usage(batch, None, self.cost(measure));
        match self.reported {
            // The API server goes by the reported figure, so that is corrected and not recomputed.
            Some(reported) if !batch.view.pods().is_cleared() => {
                let indexed = measure.resource().round(reported).saturating_sub(usage.leaving());
                indexed.max(0).saturating_add(usage.added())
            }
            _ => usage.staying(),
        }
    }

    /// What the namespace's workloads go on using, although the view has removed their pods.
    fn kept_by_outgoing(&self, batch: BatchRef, measure: &PodMeasure) -> i64 {
        let Some(outgoing) = batch.view.outgoing() else { return 0 };
        outgoing.remembered((batch.namespace, self.key, &self.quota.scopes), || {
            sum(outgoing.within(batch.namespace).map(|pods| pods.still_needs(self.cost(measure))))
        })
    }

    /// `default_class` is for a `cost` that reads it.
    fn usage<'b, C>(
        &self,
        batch: BatchRef<'b>,
        default_class: Option<&str>,
        cost: C,
    ) -> Usage<'b, impl Hash, C> {
        let key = (self.key, &self.quota.scopes, default_class);
        Usage { view: batch.view, namespace: batch.namespace, key, cost }
    }

    fn cost(&self, measure: &PodMeasure) -> impl Fn(&Shape) -> i64 {
        |pod| if is_in_scope(self.quota, pod) { measure.of_pod(pod) } else { 0 }
    }

    /// The charge for the claims that each replica gets from its templates and its ephemeral volumes.
    fn for_claims(&self, batch: BatchRef) -> Option<Charge> {
        // No other scope applies to claims.
        if self.quota.scopes.iter().any(|scope| scope.key != ATTRIBUTES_CLASS) {
            return None;
        }
        let (class, measure) = match self.key.split_once(".storageclass.storage.k8s.io/") {
            Some((class, measure)) => (Some(class), measure),
            None => (None, self.key),
        };
        let counts_bytes = match measure {
            "requests.storage" => true,
            "persistentvolumeclaims" | "count/persistentvolumeclaims" => false,
            _ => return None,
        };
        // `Pods` serves as the unit of any plain count.
        let mut charge = self.charge(if counts_bytes { "storage".into() } else { Resource::Pods });
        let Some(storage) = Storage::of(batch).filter(|_| !batch.is_simulated()) else {
            return Some(charge);
        };
        let cost = |template: &Claim| {
            let is_charged = (class.is_none() || storage.class_name_of(template) == class)
                && self.quota.scopes.iter().all(|scope| {
                    matches_name(
                        scope,
                        template.attributes_class.as_deref().map_or("", |name| name),
                    )
                });
            if is_charged && counts_bytes { template.size.units() } else { is_charged.into() }
        };
        let kept = sum(storage.kept_claims().filter_map(|(_, kept)| kept.template()).map(cost));
        let ephemeral = sum(storage.ephemeral_claims().map(cost));
        let existing: i64 = storage.existing_claims().len().try_into().unwrap_or(i64::MAX);
        charge.per_replica = kept.saturating_add(ephemeral);
        if ephemeral == 0 {
            charge.prepaid = existing;
            return Some(charge);
        }

        // An ephemeral claim goes with its pod. The kept ones are charged anew, with the rest.
        let of_pod = |pod: &Shape| {
            let claims = pod.claims().iter().filter(|claim| !claim.is_kept_by_one_pod());
            sum(claims.filter_map(PodClaim::template).map(cost))
        };
        let usage = self.usage(batch, storage.default_class(), of_pod);
        let freed = usage.leaving().saturating_add(kept.saturating_mul(existing));
        charge.used = if batch.view.pods().is_cleared() {
            0
        } else {
            charge.used.saturating_sub(freed).max(0)
        };
        Some(charge)
    }
}

/// What a quota's key measures in a pod.
enum PodMeasure {
    Requests(Resource),
    Limits(Resource),
}

impl PodMeasure {
    fn of(key: &str) -> Option<Self> {
        if let Some(name) = key.strip_prefix("requests.") {
            return (name != "storage").then(|| Self::Requests(name.into()));
        }
        if let Some(name) = key.strip_prefix("limits.") {
            let resource = Resource::from(name);
            return (!matches!(resource, Resource::Other(_))).then_some(Self::Limits(resource));
        }
        // A bare name means requests, as in `cpu`, unless it counts other objects, as `services`
        // does.
        let resource = if key == "count/pods" { Resource::Pods } else { key.into() };
        let is_of_pods = !matches!(resource, Resource::Other(_)) || resource.is_hugepages();
        is_of_pods.then_some(Self::Requests(resource))
    }

    fn resource(&self) -> &Resource {
        let (Self::Requests(resource) | Self::Limits(resource)) = self;
        resource
    }

    fn of_pod(&self, pod: &Shape) -> i64 {
        match self {
            Self::Requests(resource) => pod.requests.get(resource),
            Self::Limits(resource) => pod.limits.get(resource),
        }
    }
}

fn is_in_scope(quota: &Quota, pod: &Shape) -> bool {
    let pod = &pod.quota_scope;
    quota.scopes.iter().all(|scope| match scope.key.as_str() {
        "Terminating" => pod.has_deadline,
        "NotTerminating" => !pod.has_deadline,
        "BestEffort" => pod.best_effort,
        "NotBestEffort" => !pod.best_effort,
        "CrossNamespacePodAffinity" => pod.crosses_namespaces,
        "PriorityClass" => matches_name(scope, &pod.priority_class),
        _ => false,
    })
}

/// For a scope about a class. An empty name is no class.
fn matches_name(scope: &Requirement, name: &str) -> bool {
    let labels =
        if name.is_empty() { Labels::default() } else { Labels::default().with(&scope.key, name) };
    scope.matches(&labels)
}

/// A quota on cpu or memory refuses a container that does not set it, unless the pod sets resources
/// as a whole.
fn container_without(measure: &PodMeasure, pod: &PodSpec) -> Option<Box<str>> {
    let has_pod_level = !pod.resources.is_empty();
    if has_pod_level || !matches!(measure.resource(), Resource::Cpu | Resource::Memory) {
        return None;
    }
    let unset = pod.all_containers().find(|container| match measure {
        PodMeasure::Requests(resource) => container.resources.requests.get(resource).is_none(),
        PodMeasure::Limits(resource) => container.resources.limits.get(resource).is_none(),
    });
    unset.map(|container| container.name.clone())
}
