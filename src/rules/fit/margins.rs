//! Warnings for a workload that fits, but only just.

use super::case::Case;
use super::change::Change;
use super::demand::Demand;
use super::forecast::Forecast;
use crate::finding::Code;
use crate::scheduling::what_if;

#[derive(Clone, Copy)]
pub(super) enum ThinMargin {
    NoSpareNode,
    NoRoomToSurge,
}

impl ThinMargin {
    pub fn find(case: Case, forecast: &Forecast) -> Vec<Self> {
        let by_autoscaler = matches!(case.change, Change::Update { by_autoscaler: true, .. });
        let mut found = Vec::new();
        if case.pod_set.placement.can_wait() || by_autoscaler {
            return found;
        }
        if lacks_a_spare_node(case, forecast) {
            found.push(Self::NoSpareNode);
        }
        if lacks_room_to_surge(case, forecast) {
            found.push(Self::NoRoomToSurge);
        }
        found
    }

    pub fn code(self) -> Code {
        match self {
            Self::NoSpareNode => Code::FitNoSpareNode,
            Self::NoRoomToSurge => Code::FitNextRollout,
        }
    }
}

fn lacks_a_spare_node(case: Case, forecast: &Forecast) -> bool {
    let is_asked = case.policy.spec.warn_on_drain && !matches!(case.change, Change::Unchanged);
    let could_have_one = case.pod_set.replicas > 1 && case.view.nodes().len() > 1;
    if !is_asked || !could_have_one || case.autoscaler().is_some() {
        return false;
    }
    if forecast.kept == 0 {
        return !survives_a_drain(forecast);
    }
    // A drain moves running replicas too, so all of them must fit elsewhere.
    let replacing = Forecast::of(Demand::replacing_all(case));
    !survives_a_drain(&replacing.once_nothing_is_missing().unwrap_or(replacing))
}

fn survives_a_drain(forecast: &Forecast) -> bool {
    what_if::survives_a_drain(&forecast.batch, &forecast.feasibility, &forecast.count)
}

fn lacks_room_to_surge(case: Case, forecast: &Forecast) -> bool {
    if !case.pod_set.must_surge() {
        return false;
    }
    let size = forecast.batch.size;
    if forecast.tightest_charge.as_ref().is_some_and(|charge| charge.room() <= size) {
        return true;
    }
    // Rules that look at one revision only let the next one in.
    let spec = &case.pod_set.template.spec;
    let is_per_revision =
        spec.anti_affinity_terms().iter().any(|term| !term.match_label_keys.is_empty())
            || spec.required_spread().any(|constraint| !constraint.match_label_keys.is_empty());
    forecast.count.placeable <= size && !is_per_revision && case.autoscaler().is_none()
}
