//! Why the API server would refuse a controller's pod, and the words for that.

use std::fmt;

use super::limit_range::{BrokenBound, Violation};
use super::quota::Charge;
use crate::model::cluster::{Cluster, kinds};
use crate::objects::pod::PodSpec;
use crate::objects::resources::Resource;
use crate::objects::security::Level;
use crate::objects::text::some_of;

const ENFORCED_LEVEL: &str = "pod-security.kubernetes.io/enforce";

#[derive(Debug, Clone)]
pub enum Refusal {
    /// By its kind and name.
    Missing(&'static str, String),
    PodSecurity(Level, Vec<&'static str>),
    LimitRange(Violation),
    Quota(Charge),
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

    pub fn by_pod_security(pod: &PodSpec, namespace: &str, index: &Cluster) -> Option<Self> {
        let level = enforced_level(namespace, index)?;
        let violations = level.violations(pod);
        (!violations.is_empty()).then_some(Self::PodSecurity(level, violations))
    }
}

pub(super) fn enforced_level(namespace: &str, index: &Cluster) -> Option<Level> {
    Level::named(index.namespace_labels(namespace).get(ENFORCED_LEVEL)?)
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
