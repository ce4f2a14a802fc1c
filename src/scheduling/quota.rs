//! ResourceQuota, which refuses a pod before the scheduler sees it.

use super::{Batch, volumes};
use crate::cluster::projections::{Quota, Shape};
use crate::cluster::{Cohort, kinds};
use crate::objects::labels::Labels;
use crate::objects::quantity::Quantity;
use crate::objects::resources::Resource;

/// One line of a quota, and what the batch is charged against it.
#[derive(Debug, Clone, PartialEq)]
pub struct Charge {
    pub quota: String,
    /// The line's key, such as `requests.memory`.
    pub key: String,
    /// The unit of the amounts below.
    pub resource: Resource,
    pub hard: i64,
    /// By everything but the batch and the pods that it replaces.
    pub used: i64,
    pub each: i64,
    /// A container that does not set what the quota tracks, so that no pod is created.
    pub unset_in: Option<Box<str>>,
    /// Replicas that have their claims already, and so are not charged for storage.
    prepaid: i64,
}

impl Charge {
    /// How many replicas the line has room for.
    pub fn room(&self) -> i64 {
        let left = self.hard.saturating_sub(self.used).max(0);
        let affordable =
            left.checked_div(self.each).unwrap_or(i64::MAX).saturating_add(self.prepaid);
        if self.unset_in.is_some() { 0 } else { affordable }
    }

    pub fn cost(&self, replicas: i64) -> i64 {
        self.each.saturating_mul((replicas - self.prepaid).max(0))
    }
}

/// What a quota's key measures in a pod.
enum Meter {
    Requests(Resource),
    Limits(Resource),
}

impl Meter {
    fn of(key: &str) -> Option<Self> {
        let of_pods = |name: &str| {
            Some(Resource::from(name))
                .filter(|r| !matches!(r, Resource::Other(_)) || r.is_hugepages())
        };
        match key.split_once('.') {
            Some(("requests", "storage")) => None,
            Some(("requests", name)) => Some(Self::Requests(name.into())),
            Some(("limits", name)) => {
                of_pods(name).filter(|resource| !resource.is_hugepages()).map(Self::Limits)
            }
            _ => of_pods(if key == "count/pods" { "pods" } else { key }).map(Self::Requests),
        }
    }

    fn resource(&self) -> &Resource {
        let (Self::Requests(resource) | Self::Limits(resource)) = self;
        resource
    }

    fn read(&self, pod: &Shape) -> i64 {
        match self {
            Self::Requests(resource) => pod.requests.get(resource),
            Self::Limits(resource) => pod.limits.get(resource),
        }
    }
}

fn covers(quota: &Quota, pod: &Shape) -> bool {
    quota.scopes.iter().all(|scope| match scope.key.as_str() {
        "Terminating" => pod.quota_scope.has_deadline,
        "NotTerminating" => !pod.quota_scope.has_deadline,
        "BestEffort" => pod.quota_scope.best_effort,
        "NotBestEffort" => !pod.quota_scope.best_effort,
        "CrossNamespacePodAffinity" => pod.quota_scope.crosses_namespaces,
        "PriorityClass" if pod.quota_scope.priority_class.is_empty() => {
            scope.matches(&Labels::default())
        }
        "PriorityClass" => {
            scope.matches(&Labels::default().with(&scope.key, &pod.quota_scope.priority_class))
        }
        _ => false,
    })
}

impl Batch<'_> {
    /// The line of a quota with the least room for the batch.
    pub fn tightest_charge(&self) -> Option<Charge> {
        self.charges().into_iter().min_by_key(Charge::room)
    }

    pub fn charges(&self) -> Vec<Charge> {
        let mut charges = Vec::new();
        for (name, quota) in self.cluster.objects(&kinds::QUOTAS).within(self.namespace()) {
            for (key, hard) in quota.hard.iter() {
                let charge = |resource: Resource| Charge {
                    quota: name.into(),
                    key: key.name().into(),
                    hard: resource.round(hard),
                    used: quota.used.get(key).map_or(0, |used| resource.round(used)),
                    resource,
                    each: 0,
                    unset_in: None,
                    prepaid: 0,
                };
                match Meter::of(key.name()) {
                    Some(meter) if covers(quota, &self.replica.shape) => charges.push(Charge {
                        used: self.used(quota, quota.used.get(key), &meter),
                        each: meter.read(&self.replica.shape),
                        unset_in: self.unset_in(&meter),
                        ..charge(meter.resource().clone())
                    }),
                    None if quota.scopes.is_empty() => {
                        charges.extend(self.storage_charge(key.name(), charge))
                    }
                    _ => {}
                }
            }
        }
        charges
    }

    /// The quota's own figure less the pods that make way, or the index's sum where the quota has no figure.
    fn used(&self, quota: &Quota, reported: Option<Quantity>, meter: &Meter) -> i64 {
        let charged = |cohort: Cohort, pods: i64| {
            if covers(quota, cohort.shape) {
                meter.read(cohort.shape).saturating_mul(pods)
            } else {
                0
            }
        };
        let sum = |cohorts: &mut dyn Iterator<Item = Cohort>| {
            cohorts.map(|c| charged(c, c.size())).fold(0, i64::saturating_add)
        };
        let neighbours = || self.neighbours(self.namespace());
        let used = match reported {
            _ if self.alone => 0,
            Some(reported) => {
                let mut going = neighbours()
                    .filter(|cohort| cohort.shape.terminating)
                    .chain(self.replaced.iter().copied());
                meter.resource().round(reported).saturating_sub(sum(&mut going))
            }
            None => sum(&mut neighbours().filter(|cohort| !cohort.shape.terminating)),
        };
        let waiting = self.waiting.iter().filter(|cohort| !cohort.shape.terminating);
        waiting
            .map(|cohort| charged(*cohort, cohort.pending()))
            .fold(used, i64::saturating_sub)
            .max(0)
    }

    /// A quota on cpu or memory refuses a container that does not set it, unless the pod sets resources as a whole.
    fn unset_in(&self, meter: &Meter) -> Option<Box<str>> {
        let spec = &self.replica.spec;
        let pod_level = !(spec.resources.requests.is_empty() && spec.resources.limits.is_empty());
        if pod_level || !matches!(meter.resource(), Resource::Cpu | Resource::Memory) {
            return None;
        }
        let unset = spec.all_containers().find(|container| match meter {
            Meter::Requests(resource) => container.resources.requests.get(resource).is_none(),
            Meter::Limits(resource) => container.resources.limits.get(resource).is_none(),
        });
        unset.map(|container| container.name.clone())
    }

    fn storage_charge(&self, key: &str, charge: impl Fn(Resource) -> Charge) -> Option<Charge> {
        let (class, measure) = key
            .split_once(".storageclass.storage.k8s.io/")
            .map_or((None, key), |(c, m)| (Some(c), m));
        let templates = self.pod_set.claim_templates.iter();
        let charged = templates.filter(|claim| {
            class.is_none_or(|class| volumes::class_of(claim, self.cluster) == Some(class))
        });
        let (resource, each) = match measure {
            "requests.storage" => (
                "storage".into(),
                charged.fold(0, |sum: i64, claim| sum.saturating_add(claim.size.units())),
            ),
            "persistentvolumeclaims" | "count/persistentvolumeclaims" => {
                (Resource::Pods, charged.map(|_| 1).sum())
            }
            _ => return None,
        };
        let prepaid = self.existing_claims().len().try_into().unwrap_or(i64::MAX);
        Some(Charge { each, prepaid, ..charge(resource) })
    }
}
