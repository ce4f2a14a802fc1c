//! The port to scrape, as the pod knows it.

use crate::cluster::projections::{Service, ServicePort};
use crate::objects::pod::PodSpec;
use crate::objects::workload::IntOrString;

/// An annotation that named the Service's port where it should have named the pod's.
#[derive(Debug, Clone, Copy)]
pub(super) struct Translation {
    pub from: i32,
    pub to: i32,
}

pub(super) fn resolve(
    written: Option<&str>,
    service: &Service,
    pod: &PodSpec,
) -> (Option<String>, Option<Translation>) {
    let declared = || pod.all_containers().flat_map(|container| &container.ports);
    let named = |name: &str| declared().find(|port| &*port.name == name).map(|port| port.number);
    let target = |port: &ServicePort| match &port.target_port {
        None | Some(IntOrString::Int(0)) => Some(port.port),
        Some(IntOrString::Int(number)) => Some(*number),
        Some(IntOrString::String(name)) => named(name),
    };
    let Some(written) = written else {
        let only = if let [only] = &*service.ports { target(only) } else { None };
        return (only.map(|port| port.to_string()), None);
    };
    let Ok(from) = written.parse::<i32>() else {
        let resolved = named(written)
            .or_else(|| target(service.ports.iter().find(|port| &*port.name == written)?));
        return (Some(resolved.map_or_else(|| written.into(), |port| port.to_string())), None);
    };
    let is_the_pods = declared().any(|port| port.number == from)
        || service.ports.iter().any(|port| target(port) == Some(from));
    match service.ports.iter().find(|port| port.port == from).and_then(target) {
        Some(to) if !is_the_pods => (Some(to.to_string()), Some(Translation { from, to })),
        _ => (Some(written.into()), None),
    }
}
