//! Warnings for a workload that fits, but only just, or only as it is written.

use super::case::Case;
use super::demand::Demand;
use super::forecast::Forecast;
use super::problem::Problem;
use super::rivals::Rivalry;
use super::rollout::Course;
use super::verdict::fits_under;
use super::{best_case, sidecars, sources};
use crate::engine::finding::Code;
use crate::model::cluster::NodeId;
use crate::model::scheduling::Batch;
use crate::model::scheduling::bound::what_if;
use crate::objects::affinity::HOSTNAME;
use crate::objects::workload::Placement;

pub(super) enum ThinMargin<'a> {
    /// It does not fit without this node.
    NoSpareNode(NodeId),
    NoRoomToSurge,
    /// It does not fit once it has its namespace's node selector, which the cluster may not apply.
    OutsideItsNamespacesNodes,
    /// That selector keeps a DaemonSet's pods off this many of the nodes that they are made for.
    KeptOffNodes(i64),
    /// It does not fit with the sidecars that it is expected to get.
    NoRoomForSidecars(Box<Problem<'a>>),
    Rivals(Rivalry),
    /// The scheduler may put a pod on another node than the disk of this claim.
    MayMissItsDisk(String),
    /// The same, but only for the surge pod of a rollout.
    SurgeMayMissItsDisk(String),
}

impl<'a> ThinMargin<'a> {
    pub fn find(case: Case<'a>, forecast: &Forecast<'a>) -> Vec<Self> {
        if let Some(margin) = under_namespaces_selector(case, forecast) {
            return vec![margin];
        }
        let mut found = Vec::from_iter(away_from_disk(case, forecast));
        if case.pod_set.placement == Placement::EveryNode && lacks_room_for_two(case, forecast) {
            found.push(Self::NoRoomToSurge);
        }
        if case.pod_set.placement.can_wait() || case.is_by_autoscaler() {
            return found;
        }

        let with_sidecars = sidecars::problem(case, forecast);
        if let Some(problem) = with_sidecars.filter(|one| !one.forecast.could_grow_to_fit(case)) {
            found.push(Self::NoRoomForSidecars(problem.into()));
            return found;
        }
        found.extend(Rivalry::find(case, forecast).map(Self::Rivals));
        found.extend(indispensable_node(case, forecast).map(Self::NoSpareNode));
        // What is said of this rollout holds for the next.
        if !matches!(forecast.course, Course::MayHang(_)) && lacks_room_to_surge(case, forecast) {
            found.retain(|milder| !matches!(milder, Self::SurgeMayMissItsDisk(_)));
            found.push(Self::NoRoomToSurge);
        }
        found
    }

    pub fn code(&self) -> Code {
        match self {
            Self::NoSpareNode(_) => Code::FitNoSpareNode,
            Self::NoRoomToSurge => Code::FitNextRollout,
            Self::OutsideItsNamespacesNodes | Self::KeptOffNodes(_) => Code::FitPending,
            Self::NoRoomForSidecars(_) => Code::FitSidecars,
            Self::Rivals(_) => Code::FitRivals,
            Self::MayMissItsDisk(_) | Self::SurgeMayMissItsDisk(_) => Code::FitSharedDisk,
        }
    }
}

/// A DaemonSet's controller does not know the selector, and makes a pod for every node regardless.
fn under_namespaces_selector<'a>(
    case: Case<'a>,
    forecast: &Forecast<'a>,
) -> Option<ThinMargin<'a>> {
    let assumed = [forecast.assumed.clone(), vec![best_case::node_selector(case)?]].concat();
    if !fits_under(case, &assumed) {
        return Some(ThinMargin::OutsideItsNamespacesNodes);
    }
    if case.pod_set.placement != Placement::EveryNode {
        return None;
    }
    let kept_off = forecast.fit.wanted - Forecast::end_state(case, &assumed).fit.wanted;
    (kept_off > 0).then_some(ThinMargin::KeptOffNodes(kept_off))
}

fn away_from_disk<'a>(
    case: Case,
    Forecast { batch, feasibility, fit, .. }: &Forecast,
) -> Option<ThinMargin<'a>> {
    let claim = feasibility.shared_disk()?.into();
    let mut towards = batch.replica.spec.affinity_terms().iter();
    let keep_together = towards
        .any(|term| term.topology_key == HOSTNAME && term.selects(&batch.replica.shape.labels));
    if keep_together || !feasibility.has_choice_of_nodes() {
        return None;
    }
    if fit.wanted > 1 || (batch.size > 0 && feasibility.is_claim_in_use()) {
        return Some(ThinMargin::MayMissItsDisk(claim));
    }
    (case.pod_set.surge_size() > 0).then_some(ThinMargin::SurgeMayMissItsDisk(claim))
}

/// Whether a DaemonSet surges, and one of its nodes has room for its pod but not for the next.
fn lacks_room_for_two(case: Case, forecast: &Forecast) -> bool {
    case.pod_set.surge_size() > 0 && forecast.feasibility.room_by_every_rule().contains(&1)
}

fn indispensable_node<'a>(case: Case<'a>, forecast: &Forecast<'a>) -> Option<NodeId> {
    let replicas = case.pod_set.replicas;
    let could_have_one = replicas > 1 && case.view.nodes().len() > 1;
    if !case.policy.spec.warn_on_drain
        || !could_have_one
        || what_if::has_ample_room(&forecast.feasibility, forecast.count.placeable, replicas)
        || sources::can_grow(case)
    {
        return None;
    }
    if forecast.kept == 0 {
        return what_if::indispensable_node(&forecast.batch, &forecast.feasibility);
    }
    // A drain moves running replicas too, so all of them must fit elsewhere.
    let replacing = Forecast::of(Demand::replacing_all(case), &forecast.assumed);
    let missing = replacing.feasibility.missing();
    let replacing = replacing.again(|batch| batch.after_arrival_of(missing));
    what_if::indispensable_node(&replacing.batch, &replacing.feasibility)
}

pub(super) fn lacks_room_to_surge<'a>(case: Case<'a>, forecast: &Forecast<'a>) -> bool {
    if case.pod_set.surge_size() == 0 {
        return false;
    }
    let needed = forecast.batch.size + case.pod_set.surge_size();
    if forecast.tightest_charge.as_ref().is_some_and(|charge| charge.room() < needed) {
        return true;
    }
    if forecast.count.placeable >= needed {
        return false;
    }
    // Rules that look at one revision only let the next one in.
    let for_next = forecast.again(|mut batch| {
        batch.replica.spec.drop_rules_of_one_revision();
        // A forecast counts up to one more than its batch.
        Batch { size: needed - 1, ..batch }
    });
    for_next.count.placeable < needed
        && for_next.at_full_growth(case).is_none_or(|grown| grown.count.placeable < needed)
}
