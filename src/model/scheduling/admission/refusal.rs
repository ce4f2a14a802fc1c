//! Why the API server would refuse a controller's pod, and the words for that.

use std::fmt;

use super::limit_range::{BrokenBound, Violation};
use super::quota::Charge;
use super::{apply_priority_class, apply_runtime_class};
use crate::model::cluster::view::View;
use crate::model::cluster::{Cluster, kinds};
use crate::objects::labels::Labels;
use crate::objects::pod::PodSpec;
use crate::objects::quantity::Quantity;
use crate::objects::resources::{Resource, ResourceList};
use crate::objects::security::{Level, Standard};
use crate::objects::text::some_of;
use crate::objects::version::{NEWEST_KNOWN, minor_version};
use crate::objects::workload::{Ownership, Placement, PodSetRef};

const ENFORCED_LEVEL: &str = "pod-security.kubernetes.io/enforce";
const ENFORCED_VERSION: &str = "pod-security.kubernetes.io/enforce-version";

#[derive(Debug, Clone)]
pub enum Refusal {
    /// By its kind and name.
    Missing(&'static str, String),
    PodSecurity(Level, Vec<&'static str>),
    LimitRange(Violation),
    Quota(Charge),
    Contradiction(Contradiction),
    /// A quota has no room for one more of the objects that its controller makes first.
    ObjectCount {
        quota: String,
        key: &'static str,
        hard: i64,
    },
}

/// The pod sets a field to something else than admission would.
#[derive(Debug, Clone)]
pub struct Contradiction {
    /// With its value, where it has one worth showing.
    pub field: String,
    /// What gives the other value, and that value.
    pub against: String,
}

impl Refusal {
    /// A hand-written snapshot is taken to list a namespace's accounts if it has `default`.
    pub fn for_its_account(pod: &PodSpec, namespace: &str, index: &Cluster) -> Option<Self> {
        let name = pod.service_account()?;
        let accounts = index.if_known(&kinds::SERVICE_ACCOUNTS)?;
        let are_listed = index.is_complete || accounts.get(namespace, "default").is_some();
        (are_listed && accounts.get(namespace, name).is_none())
            .then(|| Self::Missing("ServiceAccount", name.into()))
    }

    pub fn by_pod_security(
        pod: &PodSpec,
        annotations: &Labels,
        namespace: &str,
        index: &Cluster,
    ) -> Option<Self> {
        let standard = enforced_standard(namespace, index)?;
        let violations = standard.violations(pod, annotations);
        (!violations.is_empty()).then_some(Self::PodSecurity(standard.level, violations))
    }

    /// The fields that admission fills in from the classes may be set only to what it would.
    pub fn for_its_classes(pod: &PodSpec, index: &Cluster) -> Option<Self> {
        if pod.priority.is_none() && pod.preemption_policy.is_none() && pod.overhead.is_empty() {
            return None;
        }
        let view = View::of(index);
        let mut admitted = pod.for_admission();
        admitted.overhead = ResourceList::default();
        let is_missing = apply_priority_class(&mut admitted, &view).is_some()
            || apply_runtime_class(&mut admitted, &view).is_err();
        let is_unknown = [&kinds::PRIORITY_CLASSES.kind, &kinds::RUNTIME_CLASSES.kind]
            .into_iter()
            .any(|kind| index.gap(kind).is_some());
        if is_missing || is_unknown || index.is_absent {
            return None;
        }

        let class = match admitted.priority_class_name.as_str() {
            "" => "a pod without a PriorityClass gets".into(),
            name => format!("PriorityClass {name} gives"),
        };
        let (priority, policy) = (
            admitted.priority.unwrap_or(0),
            admitted.preemption_policy.as_deref().unwrap_or("PreemptLowerPriority"),
        );
        let (field, against) = if let Some(own) = pod.priority.filter(|own| *own != priority) {
            (format!("priority: {own}"), format!("{class} {priority}"))
        } else if let Some(own) = pod.preemption_policy.as_deref().filter(|own| *own != policy) {
            (format!("preemptionPolicy: {own}"), format!("{class} {policy}"))
        } else if !pod.overhead.is_empty() && pod.overhead.rounded() != admitted.overhead.rounded()
        {
            ("overhead".into(), "only a RuntimeClass may".into())
        } else {
            return None;
        };
        Some(Self::Contradiction(Contradiction { field, against }))
    }

    /// For a template that its controller has yet to make a revision or a Job of.
    pub fn by_object_count(pod_set: PodSetRef, view: &View) -> Option<Self> {
        let key = match pod_set.ownership {
            Ownership::Through { kind: "ReplicaSet", .. } => "count/replicasets.apps",
            Ownership::Through { kind: "Job", .. } => "count/jobs.batch",
            _ if pod_set.first_ordinal.is_some() || pod_set.placement == Placement::EveryNode => {
                "count/controllerrevisions.apps"
            }
            _ => return None,
        };
        view.index().if_known(&kinds::QUOTAS)?;
        view.within(&kinds::QUOTAS, pod_set.namespace()).find_map(|(name, quota)| {
            let [hard, used] =
                [&quota.hard, &quota.used].map(|all| all.get(&key.into()).map(Quantity::units));
            let hard = hard.filter(|hard| used.unwrap_or(0) >= *hard)?;
            Some(Self::ObjectCount { quota: name.into(), key, hard })
        })
    }
}

/// `latest`, and a version that is newer than the cluster, mean the cluster's.
pub(super) fn enforced_standard(namespace: &str, index: &Cluster) -> Option<Standard> {
    let labels = index.namespace_labels(namespace);
    let level = Level::named(labels.get(ENFORCED_LEVEL)?)?;
    let known =
        labels.get(ENFORCED_VERSION).and_then(minor_version).into_iter().chain(index.version);
    Some(Standard { level, version: known.min().unwrap_or(NEWEST_KNOWN) })
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Missing(kind, name) => write!(f, "{kind} {name} does not exist"),
            Self::PodSecurity(level, violations) => {
                let (level, broken) = (level.name(), some_of(violations, 4));
                write!(
                    f,
                    "the pod spec breaks the namespace's Pod Security level {level} ({broken})"
                )
            }
            Self::LimitRange(violation) => violation.fmt(f),
            Self::Quota(charge) => charge.fmt(f),
            Self::Contradiction(Contradiction { field, against }) => {
                write!(f, "the pod spec sets {field}, and {against}: leave it out")
            }
            Self::ObjectCount { quota, key, hard } => write!(
                f,
                "ResourceQuota {quota} allows {key} of {hard}, which is used up, and its controller must make one more"
            ),
        }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { range, container, resource, bound } = self;
        let who = container.as_ref().map_or("the pod".into(), |name| format!("container {name}"));
        let rule = match *bound {
            BrokenBound::Min { asked, min } => {
                let (min, asked) = (resource.show(min), amount_or_none(resource, asked));
                format!("needs a {resource} request of {min} or more, and {who} has {asked}")
            }
            BrokenBound::Max { asked, max } => {
                let (max, asked) = (resource.show(max), amount_or_none(resource, asked));
                format!("needs a {resource} limit of {max} or less, and {who} has {asked}")
            }
            BrokenBound::DefaultLimit { asked, limit } => {
                let (limit, asked) = (resource.show(limit), resource.show(asked));
                format!(
                    "gives {who} a {resource} limit of {limit}, below its request of {asked}: \
                 set a limit"
                )
            }
            BrokenBound::AbovePod { side, of_containers, of_pod } => {
                let (of_containers, of_pod) = (resource.show(of_containers), resource.show(of_pod));
                format!(
                    "raises the {resource} {side} of its containers to {of_containers}, above the pod's own {of_pod}: set theirs"
                )
            }
            BrokenBound::Claim { ref name, size, bound } => {
                let (asked, most) =
                    (resource.show(size), if size < bound { "more" } else { "less" });
                format!(
                    "allows claims of {} or {most}, and the claim template {name} asks for {asked}",
                    resource.show(bound)
                )
            }
            BrokenBound::Ratio { request, limit, most_thousandths } => {
                let (limit, request) = (resource.show(limit), resource.show(request));
                let percent = most_thousandths / 10;
                format!(
                    "needs a {resource} limit of at most {percent}% of the request, \
                 and {who} has {limit} for {request}"
                )
            }
        };
        write!(f, "LimitRange {range} {rule}")
    }
}

fn amount_or_none(resource: &Resource, amount: Option<i64>) -> String {
    amount.map_or("none".into(), |amount| resource.show(amount))
}

impl fmt::Display for Charge {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { quota, key, resource, .. } = self;
        if let Some(container) = &self.unset_in {
            return write!(
                f,
                "ResourceQuota {quota} tracks {key}, so container {container} must set it"
            );
        }
        let [hard, used, each] =
            [self.hard, self.used, self.per_replica].map(|amount| resource.show(amount));
        write!(
            f,
            "ResourceQuota {quota} allows {key} of {hard}, {used} is in use, and a replica needs {each}"
        )
    }
}
