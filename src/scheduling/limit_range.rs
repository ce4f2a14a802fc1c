//! LimitRange: defaults for what a container leaves out, and bounds that refuse a pod.

use crate::cluster::projections::LimitRangeItem;
use crate::cluster::{Cluster, kinds};
use crate::objects::pod::{PodSpec, Resources};
use crate::objects::quantity::Quantity;
use crate::objects::resources::{Resource, ResourceList};

/// A pod that breaks a LimitRange.
#[derive(Debug, Clone, PartialEq)]
pub struct Refusal {
    pub range: String,
    /// `None` is the pod as a whole.
    pub container: Option<Box<str>>,
    pub resource: Resource,
    pub breach: Breach,
}

/// Amounts are in the resource's own unit.
#[derive(Debug, Clone, PartialEq)]
pub enum Breach {
    BelowMin { asked: Option<i64>, min: i64 },
    AboveMax { asked: Option<i64>, max: i64 },
    AboveDefaultLimit { asked: i64, limit: i64 },
    Ratio { request: i64, limit: i64, most_thousandths: i64 },
}

pub(super) fn apply(spec: &mut PodSpec, cluster: &Cluster, namespace: &str) -> Option<Refusal> {
    let ranges = cluster.objects(&kinds::LIMIT_RANGES).within(namespace);
    let all: Vec<_> = ranges
        .flat_map(|(name, range)| range.limits.iter().map(move |limits| (name, limits)))
        .collect();
    let of_type = |kind: &'static str| all.iter().filter(move |(_, limits)| limits.r#type == kind);

    // Which of several ranges supplies a default is up to the API server. The smallest leaves the most room.
    let (mut defaults, mut ambiguous) = (Resources::default(), false);
    for (_, limits) in of_type("Container") {
        ambiguous |= keep_smallest(&mut defaults.requests, &limits.default_request);
        ambiguous |= keep_smallest(&mut defaults.limits, &limits.default);
    }
    for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
        container.resources.requests.fill_from(&defaults.requests);
        container.resources.limits.fill_from(&defaults.limits);
    }
    if ambiguous {
        return None;
    }

    let refusal = |range: &str, container, (resource, breach)| Refusal {
        range: range.into(),
        container,
        resource,
        breach,
    };
    let of_container = of_type("Container").find_map(|(range, limits)| {
        spec.all_containers().find_map(|container| {
            let breach = above_default(&container.resources, limits)
                .or_else(|| breach(&container.resources, limits))?;
            Some(refusal(range, Some(container.name.clone()), breach))
        })
    });
    of_container.or_else(|| {
        of_type("Pod").find_map(|(range, limits)| {
            let whole = Resources { requests: spec.requests(), limits: spec.limits() };
            Some(refusal(range, None, breach(&whole, limits)?))
        })
    })
}

/// Returns whether the two disagreed.
fn keep_smallest(kept: &mut ResourceList, offered: &ResourceList) -> bool {
    let mut disagreed = false;
    for (resource, quantity) in offered.iter() {
        let earlier = kept.get(resource).unwrap_or(quantity);
        disagreed |= earlier != quantity;
        kept.set(resource, earlier.min(quantity));
    }
    disagreed
}

fn above_default(asked: &Resources, limits: &LimitRangeItem) -> Option<(Resource, Breach)> {
    limits.default.iter().find_map(|(resource, default)| {
        let request = asked.requests.get(resource).filter(|request| *request > default)?;
        let breach = Breach::AboveDefaultLimit {
            asked: resource.round(request),
            limit: resource.round(default),
        };
        (asked.limits.get(resource) == Some(default)).then(|| (resource.clone(), breach))
    })
}

fn breach(asked: &Resources, limits: &LimitRangeItem) -> Option<(Resource, Breach)> {
    let both = |resource: &Resource| (asked.requests.get(resource), asked.limits.get(resource));
    let rounded = |resource: &Resource, quantity: Option<Quantity>| {
        quantity.map(|quantity| resource.round(quantity))
    };
    let below = limits.min.iter().find_map(|(resource, min)| {
        let (request, limit) = both(resource);
        let least = request.map(|request| limit.map_or(request, |limit| limit.min(request)));
        let breach = Breach::BelowMin { asked: rounded(resource, least), min: resource.round(min) };
        least.is_none_or(|least| least < min).then(|| (resource.clone(), breach))
    });
    let above = limits.max.iter().find_map(|(resource, max)| {
        let (request, limit) = both(resource);
        let most = limit.map(|limit| limit.max(request.unwrap_or_default()));
        let breach = Breach::AboveMax { asked: rounded(resource, most), max: resource.round(max) };
        most.is_none_or(|most| most > max).then(|| (resource.clone(), breach))
    });
    let ratio = limits.max_limit_request_ratio.iter().find_map(|(resource, most)| {
        let (request, limit) = both(resource);
        let (request, limit) =
            (rounded(resource, request).unwrap_or(0), rounded(resource, limit).unwrap_or(0));
        let exceeds = limit == 0
            || i128::from(limit) * 1000 > i128::from(request) * i128::from(most.millis());
        exceeds.then(|| {
            (resource.clone(), Breach::Ratio { request, limit, most_thousandths: most.millis() })
        })
    });
    below.or(above).or(ratio)
}
