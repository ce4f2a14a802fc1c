//! Warnings for a workload that fits, but only just, or only as it is written.

use super::best_case;
use super::case::Case;
use super::demand::Demand;
use super::forecast::Forecast;
use super::sources;
use super::verdict::fits_under;
use crate::cluster::NodeId;
use crate::finding::Code;
use crate::scheduling::{Batch, what_if};

#[derive(Clone, Copy)]
pub(super) enum ThinMargin {
    /// It does not fit without this node.
    NoSpareNode(NodeId),
    NoRoomToSurge,
    /// It does not fit once it has its namespace's node selector, which the cluster may not apply.
    OutsideItsNamespacesNodes,
}

impl ThinMargin {
    pub fn find<'a>(case: Case<'a>, forecast: &Forecast<'a>) -> Vec<Self> {
        if let Some(selector) = best_case::node_selector(case)
            && !fits_under(case, &[forecast.assumed.clone(), vec![selector]].concat())
        {
            return vec![Self::OutsideItsNamespacesNodes];
        }
        let mut found = Vec::new();
        if case.pod_set.placement.can_wait() || case.is_by_autoscaler() {
            return found;
        }
        found.extend(indispensable_node(case, forecast).map(Self::NoSpareNode));
        if lacks_room_to_surge(case, forecast) {
            found.push(Self::NoRoomToSurge);
        }
        found
    }

    pub fn code(self) -> Code {
        match self {
            Self::NoSpareNode(_) => Code::FitNoSpareNode,
            Self::NoRoomToSurge => Code::FitNextRollout,
            Self::OutsideItsNamespacesNodes => Code::FitPending,
        }
    }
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

fn lacks_room_to_surge<'a>(case: Case<'a>, forecast: &Forecast<'a>) -> bool {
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
