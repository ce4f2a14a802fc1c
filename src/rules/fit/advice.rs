//! Warnings for a workload that fits: thin margins, and units that look like slips.

use super::plan::Forecast;
use super::{Case, Change, wording};
use crate::finding::{Code, Finding, Severity};
use crate::objects::quantity::Quantity;
use crate::objects::resources::Resource;

pub(super) fn margins(case: Case, forecast: &Forecast) -> Vec<Finding> {
    let is_autoscaled = matches!(case.change, Change::Update { autoscaled: true, .. });
    if case.pod_set.placement.can_wait() || is_autoscaled {
        return Vec::new();
    }
    let warning = |code, message: String| case.finding(Severity::Warn, code, message);
    let drain = lacks_a_spare_node(case, forecast)
        .then(|| warning(Code::FitNoSpareNode, wording::no_spare_node(case.pod_set)));
    let rollout = cannot_surge(case, forecast)
        .then(|| warning(Code::FitNextRollout, wording::next_rollout(case.pod_set)));
    drain.into_iter().chain(rollout).collect()
}

fn lacks_a_spare_node(case: Case, forecast: &Forecast) -> bool {
    let replicas = case.pod_set.replicas;
    let is_asked = case.policy.spec.warn_on_drain && !matches!(case.change, Change::None);
    if !is_asked || replicas < 2 || case.cluster.nodes.len() < 2 || case.grower().is_some() {
        return false;
    }
    if forecast.plan.kept == 0 {
        return !forecast.survey.survives_a_drain(&case.cluster.nodes, replicas);
    }
    let replacing = case.replacing().hopeful();
    !replacing.batch.survey().survives_a_drain(&case.cluster.nodes, replacing.batch.size)
}

fn cannot_surge(case: Case, forecast: &Forecast) -> bool {
    let (batch, spec) = (&forecast.plan.batch, &case.pod_set.template.spec);
    // Rules that look at one revision only let the next one in.
    let is_per_revision =
        spec.anti_affinity_terms().iter().any(|term| !term.match_label_keys.is_empty())
            || spec.required_spread().any(|constraint| !constraint.match_label_keys.is_empty());
    let nodes_are_full =
        forecast.count.placeable <= batch.size && !is_per_revision && case.grower().is_none();
    case.pod_set.must_surge()
        && (nodes_are_full
            || forecast.charge.as_ref().is_some_and(|charge| charge.room() <= batch.size))
}

/// A quantity that is far from any sensible value, and close to one with another suffix.
pub(super) struct Slip {
    pub container: Box<str>,
    pub side: &'static str,
    pub resource: Resource,
    pub quantity: Quantity,
}

pub(super) fn unit_slips(case: Case) -> Vec<Slip> {
    let is_slip = |resource: &Resource, quantity: Quantity| match resource {
        Resource::Memory | Resource::EphemeralStorage => (1..=16_384).contains(&quantity.units()),
        Resource::Cpu => {
            let exceeds = |(_, node, _): (_, &crate::cluster::projections::Node, _)| {
                node.allocatable.get(resource) < quantity.millis()
            };
            quantity.units() >= 100 && quantity.is_whole() && case.cluster.nodes.iter().all(exceeds)
        }
        _ => false,
    };
    let mut slips = Vec::<Slip>::new();
    for container in case.pod_set.template.spec.all_containers() {
        for (side, list) in
            [("request", &container.resources.requests), ("limit", &container.resources.limits)]
        {
            for (resource, quantity) in
                list.iter().filter(|(resource, quantity)| is_slip(resource, *quantity))
            {
                if slips.iter().all(|slip| slip.resource != *resource) {
                    slips.push(Slip {
                        container: container.name.clone(),
                        side,
                        resource: resource.clone(),
                        quantity,
                    });
                }
            }
        }
    }
    slips
}
