//! What a mesh or another injector will add to a workload's pods, going by the pods that run.
//!
//! The injector's own rules cannot be read, so this is an estimate. It gives warnings and shapes
//! advice, and no denial rests on it.

use super::assumption::Assumption;
use super::case::Case;
use super::forecast::Forecast;
use super::problem::Problem;
use super::verdict::problem_under;
use crate::model::cluster::Cluster;
use crate::model::cluster::projections::Asked;
use crate::model::cluster::view::View;
use crate::model::scheduling::Replica;
use crate::objects::labels::Labels;
use crate::objects::meta::is_sidecar_switch;
use crate::objects::resources::Amounts;
use crate::objects::workload::{PodSetRef, Progress, Workload};

/// How many other workloads of a namespace are looked at.
const MOST_NEIGHBOURS: usize = 12;
const SWITCHED_OFF: [&str; 4] = ["false", "disabled", "no", "off"];

/// What the injected containers add to one pod.
#[derive(Clone)]
pub(super) struct Sidecars {
    pub requests: Amounts,
    pub limits: Amounts,
    /// The workload's own pods show them, and not just others of its namespace.
    pub are_its_own: bool,
}

/// What one workload's pods show.
enum Evidence {
    NoPods,
    NoSidecars,
    Injected(Sidecars),
}

impl Sidecars {
    pub fn expected(case: Case) -> Option<Self> {
        if case.pod_set.mapped.is_some() {
            return None;
        }
        let own = switches(case.pod_set);
        let stored = case.stored().filter(|stored| switches(*stored) == own);
        match stored.map_or(Evidence::NoPods, |stored| evidence(stored, case.view.index())) {
            Evidence::Injected(sidecars) => Some(sidecars),
            Evidence::NoSidecars => None,
            Evidence::NoPods => of_neighbours(case, &own),
        }
    }

    /// The least of each amount.
    fn common_with(mut self, other: Self) -> Self {
        let Self { requests, limits, .. } = other;
        self.requests.lower_to(&requests);
        self.limits.lower_to(&limits);
        self
    }
}

/// What falls short of a forecast's case once its pods have their sidecars.
pub(super) fn problem<'a>(case: Case<'a>, without: &Forecast<'a>) -> Option<Problem<'a>> {
    let sidecars = Assumption::Sidecars(Sidecars::expected(case)?);
    problem_under(case, &[without.assumed.clone(), vec![sidecars]].concat())
}

/// The template's labels and annotations that turn a sidecar on or off.
fn switches(pod_set: PodSetRef) -> Labels {
    let all = pod_set.template.labels().iter().chain(pod_set.template.annotations().iter());
    all.filter(|(key, _)| is_sidecar_switch(key)).collect()
}

/// A neighbour counts if it turns on no sidecar that this workload does not. At least half of
/// those must show one. Injectors leave a pod on the host's network alone.
fn of_neighbours(case: Case, own: &Labels) -> Option<Sidecars> {
    let is_switched_off = own.iter().any(|(_, value)| SWITCHED_OFF.contains(&value));
    if is_switched_off || case.pod_set.template.spec.host_network {
        return None;
    }
    let index = case.view.index();
    let neighbours = index.workloads(Some(case.pod_set.namespace())).flat_map(Workload::pod_sets);
    let (mut injected, mut plain) = (Vec::new(), 0);
    for neighbour in neighbours.take(MOST_NEIGHBOURS) {
        let theirs = switches(neighbour);
        if !theirs.is_subset_of(own) || neighbour.template.spec.host_network {
            continue;
        }
        match evidence(neighbour, index) {
            Evidence::Injected(sidecars) => injected.push(sidecars),
            // One that lacks this workload's switch says nothing against it.
            Evidence::NoSidecars if theirs == *own => plain += 1,
            Evidence::NoSidecars | Evidence::NoPods => {}
        }
    }
    if injected.len() < plain {
        return None;
    }
    Some(Sidecars { are_its_own: false, ..injected.into_iter().reduce(Sidecars::common_with)? })
}

/// Only the pods of the stored template are held against it.
fn evidence(stored: PodSetRef, index: &Cluster) -> Evidence {
    let mut pods = index.pods.own(stored, false);
    if pods.is_empty() {
        return Evidence::NoPods;
    }
    let containers = stored.template.spec.all_containers().count();
    pods.retain(|pods| usize::from(pods.shape.containers) > containers);
    if pods.is_empty() {
        return Evidence::NoSidecars;
    }

    let asked = Asked::by(stored.template.spec.clone());
    pods.retain(|pods| match index.revision_of(pods.shape, stored.namespace()) {
        Some(revision) => revision.asked == asked,
        None => matches!(stored.progress, Progress::Settled | Progress::Unreported),
    });
    let plain = Replica::of(stored, None, &View::of(index)).shape;
    let each = pods.iter().map(|pods| Sidecars {
        requests: pods.shape.requests.beyond(&plain.requests),
        limits: pods.shape.limits.beyond(&plain.limits),
        are_its_own: true,
    });
    match each.reduce(Sidecars::common_with) {
        Some(Sidecars { requests, limits, .. })
            if requests.iter().chain(limits.iter()).count() == 0 =>
        {
            Evidence::NoSidecars
        }
        Some(sidecars) => Evidence::Injected(sidecars),
        None => Evidence::NoPods,
    }
}
