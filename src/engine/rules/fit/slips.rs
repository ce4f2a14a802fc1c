//! Quantities that are far from any sensible value, and close to one with another suffix.

use super::case::Case;
use crate::objects::quantity::Quantity;
use crate::objects::resources::Resource;

/// `512m` and `512` bytes of memory are both likely to mean `512Mi`.
const MOST_SUSPECT_BYTES: i64 = 16_384;
/// `500` cores is likely to mean `500m`, unless a node has that many.
const FEWEST_SUSPECT_CORES: i64 = 100;

pub(super) struct UnitSlip {
    pub container: Box<str>,
    /// `request` or `limit`.
    pub side: &'static str,
    pub resource: Resource,
    pub quantity: Quantity,
}

impl UnitSlip {
    /// The first for each resource.
    pub fn find(case: Case) -> Vec<Self> {
        let mut slips = Vec::<Self>::new();
        for container in case.pod_set.template.spec.all_containers() {
            let resources = &container.resources;
            for (side, list) in [("request", &resources.requests), ("limit", &resources.limits)] {
                for (resource, quantity) in list.iter() {
                    let is_first = slips.iter().all(|slip| slip.resource != *resource);
                    if is_first && is_suspect(case, resource, quantity) {
                        let container = container.name.clone();
                        slips.push(Self { container, side, resource: resource.clone(), quantity });
                    }
                }
            }
        }
        slips
    }
}

fn is_suspect(case: Case, resource: &Resource, quantity: Quantity) -> bool {
    match resource {
        Resource::Memory | Resource::EphemeralStorage => {
            (1..=MOST_SUSPECT_BYTES).contains(&quantity.units())
        }
        Resource::Cpu => {
            let mut nodes = case.view.nodes().iter();
            quantity.units() >= FEWEST_SUSPECT_CORES
                && quantity.is_whole()
                && nodes.all(|(_, node)| node.allocatable.get(resource) < quantity.millis())
        }
        _ => false,
    }
}
