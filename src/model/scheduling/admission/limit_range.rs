//! LimitRange: defaults for what a container leaves out, and bounds that refuse a pod.

use crate::model::cluster::kinds;
use crate::model::cluster::projections::LimitRangeItem;
use crate::model::cluster::view::View;
use crate::objects::pod::PodSpec;
use crate::objects::quantity::Quantity;
use crate::objects::resources::{Resource, ResourceList, Resources};
use crate::objects::volume::Claim;

/// How a pod breaks a LimitRange.
#[derive(Debug, Clone, PartialEq)]
pub struct Violation {
    pub range: String,
    /// `None` is the pod as a whole.
    pub container: Option<Box<str>>,
    pub resource: Resource,
    pub bound: BrokenBound,
}

/// Amounts are in the resource's own unit. `asked` is `None` where the pod sets nothing.
#[derive(Debug, Clone, PartialEq)]
pub enum BrokenBound {
    Min {
        asked: Option<i64>,
        min: i64,
    },
    Max {
        asked: Option<i64>,
        max: i64,
    },
    /// The request is above the limit that the container gets by default.
    DefaultLimit {
        asked: i64,
        limit: i64,
    },
    Ratio {
        request: i64,
        limit: i64,
        most_thousandths: i64,
    },
    /// With their defaults, the containers ask for more than the pod as a whole. `side` is `request` or `limit`.
    AbovePod {
        side: &'static str,
        of_containers: i64,
        of_pod: i64,
    },
    /// A claim of this template is below the least size, or above the greatest.
    Claim {
        name: Box<str>,
        size: i64,
        bound: i64,
    },
}

impl Violation {
    /// Whether a request or a limit that is added or raised could end it.
    pub fn is_too_little(&self) -> bool {
        !self.is_too_much()
    }

    /// Whether it would hold for a pod that has more containers than these.
    pub(super) fn survives_more_containers(&self) -> bool {
        self.container.is_some() || self.is_too_much()
    }

    fn is_too_much(&self) -> bool {
        matches!(
            self.bound,
            BrokenBound::Max { asked: Some(_), .. }
                | BrokenBound::AbovePod { .. }
                | BrokenBound::Claim { .. }
        )
    }
}

/// Fills in the namespace's defaults, and returns the first bound that the result breaks.
/// `written` are the resources that the template gives the pod as a whole.
pub(super) fn apply(
    spec: &mut PodSpec,
    written: &Resources,
    namespace: &str,
    view: &View,
) -> Option<Violation> {
    let mut for_containers = Vec::new();
    let mut for_pods = Vec::new();
    for (name, range) in view.within(&kinds::LIMIT_RANGES, namespace) {
        for item in &range.limits {
            match item.r#type.as_str() {
                "Container" => for_containers.push((name, item)),
                "Pod" => for_pods.push((name, item)),
                _ => {}
            }
        }
    }

    // Which of several ranges supplies a default is up to the API server. The smallest leaves the
    // most room, and no violation is certain.
    let mut defaults = Resources::default();
    let mut is_ambiguous = false;
    for (_, item) in &for_containers {
        is_ambiguous |= keep_smallest(&mut defaults.requests, &item.default_request);
        is_ambiguous |= keep_smallest(&mut defaults.limits, &item.default);
    }
    for container in spec.all_containers_mut() {
        container.resources.requests.fill_from(&defaults.requests);
        container.resources.limits.fill_from(&defaults.limits);
    }
    if is_ambiguous {
        return None;
    }

    for (range, item) in for_containers {
        if let Some((resource, bound)) = above_the_pod(spec, written, item) {
            return Some(Violation { range: range.into(), container: None, resource, bound });
        }
        for container in spec.all_containers() {
            let asked = &container.resources;
            if let Some((resource, bound)) =
                above_default_limit(asked, item).or_else(|| out_of_bounds(asked, item))
            {
                let container = Some(container.name.clone());
                return Some(Violation { range: range.into(), container, resource, bound });
            }
        }
    }
    for (range, item) in for_pods {
        if let Some((resource, bound)) = out_of_bounds(&spec.without_overhead(), item) {
            return Some(Violation { range: range.into(), container: None, resource, bound });
        }
    }
    None
}

/// The first of these templates whose claims the API server would refuse.
pub fn for_claims<'c>(
    templates: impl Iterator<Item = &'c Claim>,
    namespace: &str,
    view: &View,
) -> Option<Violation> {
    let resource = Resource::from("storage");
    let ranges = || {
        view.within(&kinds::LIMIT_RANGES, namespace)
            .flat_map(|(name, range)| range.limits.iter().map(move |item| (name, item)))
    };
    for Claim { name, size, .. } in templates {
        for (range, item) in ranges().filter(|(_, item)| item.r#type == "PersistentVolumeClaim") {
            let too_small = item.min.get(&resource).filter(|min| size < min);
            if let Some(bound) = too_small.or(item.max.get(&resource).filter(|max| size > max)) {
                let bound = BrokenBound::Claim {
                    name: name.clone(),
                    size: size.units(),
                    bound: bound.units(),
                };
                return Some(Violation { range: range.into(), container: None, resource, bound });
            }
        }
    }
    None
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

type Broken = Option<(Resource, BrokenBound)>;

fn above_default_limit(asked: &Resources, item: &LimitRangeItem) -> Broken {
    for (resource, default) in item.default.iter() {
        if let Some(request) = asked.requests.get(resource)
            && request > default
            // Above the maximum, a limit of its own would not help.
            && item.max.get(resource).is_none_or(|max| request <= max)
            && asked.limits.get(resource) == Some(default)
        {
            let bound = BrokenBound::DefaultLimit {
                asked: resource.round(request),
                limit: resource.round(default),
            };
            return Some((resource.clone(), bound));
        }
    }
    None
}

/// Versions differ in whether a pod-level request that is left out is filled in before these
/// defaults or after them. So only one that is written counts.
fn above_the_pod(spec: &PodSpec, written: &Resources, item: &LimitRangeItem) -> Broken {
    if written.is_empty() {
        return None;
    }
    let requested = spec.container_peak(|resources| &resources.requests);
    let limits = item.default.iter().filter_map(|(resource, _)| {
        let highest =
            spec.containers.iter().filter_map(|own| own.resources.limits.get(resource)).max()?;
        Some(("limit", resource, highest, written.limits.get(resource)?))
    });
    let requests = item.default_request.iter().filter_map(|(resource, _)| {
        Some((
            "request",
            resource,
            requested.get(resource)?,
            written.requests.get(resource).or(written.limits.get(resource))?,
        ))
    });
    let (side, resource, of_containers, of_pod) =
        limits.chain(requests).find(|(.., of_containers, of_pod)| of_containers > of_pod)?;
    let [of_containers, of_pod] = [of_containers, of_pod].map(|quantity| resource.round(quantity));
    Some((resource.clone(), BrokenBound::AbovePod { side, of_containers, of_pod }))
}

fn out_of_bounds(asked: &Resources, item: &LimitRangeItem) -> Broken {
    below_min(asked, item).or_else(|| above_max(asked, item)).or_else(|| above_ratio(asked, item))
}

/// A minimum needs a request, and holds for the limit too.
fn below_min(asked: &Resources, item: &LimitRangeItem) -> Broken {
    for (resource, min) in item.min.iter() {
        let limit = asked.limits.get(resource);
        let least =
            asked.requests.get(resource).map(|request| request.min(limit.unwrap_or(request)));
        if least.is_none_or(|least| least < min) {
            let bound =
                BrokenBound::Min { asked: rounded(resource, least), min: resource.round(min) };
            return Some((resource.clone(), bound));
        }
    }
    None
}

/// A maximum needs a limit, and holds for the request too.
fn above_max(asked: &Resources, item: &LimitRangeItem) -> Broken {
    for (resource, max) in item.max.iter() {
        let request = asked.requests.get(resource).unwrap_or_default();
        let most = asked.limits.get(resource).map(|limit| limit.max(request));
        if most.is_none_or(|most| most > max) {
            let bound =
                BrokenBound::Max { asked: rounded(resource, most), max: resource.round(max) };
            return Some((resource.clone(), bound));
        }
    }
    None
}

fn above_ratio(asked: &Resources, item: &LimitRangeItem) -> Broken {
    for (resource, ratio) in item.max_limit_request_ratio.iter() {
        let request = rounded(resource, asked.requests.get(resource)).unwrap_or(0);
        let limit = rounded(resource, asked.limits.get(resource)).unwrap_or(0);
        let most_thousandths = ratio.millis();
        if limit == 0
            || i128::from(limit) * 1000 > i128::from(request) * i128::from(most_thousandths)
        {
            return Some((
                resource.clone(),
                BrokenBound::Ratio { request, limit, most_thousandths },
            ));
        }
    }
    None
}

fn rounded(resource: &Resource, quantity: Option<Quantity>) -> Option<i64> {
    quantity.map(|quantity| resource.round(quantity))
}
