//! The port to scrape, as the pod knows it.

use crate::objects::ports::Containers;
use crate::objects::service::Service;

/// An annotation that named the Service's port where it should have named the pod's.
#[derive(Debug, Clone, Copy)]
pub(super) struct Translation {
    pub from: i32,
    pub to: i32,
}

/// The pod's port behind a Service that has only one.
pub(super) fn only_target(service: &Service, pod: &Containers) -> Option<i32> {
    let [only] = &*service.ports else { return None };
    only.target(pod)
}

/// The value for the pod's annotation, given the one `written` on the Service. What cannot be
/// resolved is copied as it is.
pub(super) fn in_pod(
    written: &str,
    service: &Service,
    pod: &Containers,
) -> (String, Option<Translation>) {
    let Ok(number) = written.parse() else {
        let resolved = by_name(written, service, pod);
        return (resolved.map_or_else(|| written.into(), |port| port.to_string()), None);
    };
    match translation(number, service, pod) {
        Some(translation) => (translation.to.to_string(), Some(translation)),
        None => (written.into(), None),
    }
}

/// A name is looked for among the pod's ports, and then among the Service's.
fn by_name(name: &str, service: &Service, pod: &Containers) -> Option<i32> {
    container_port(name, pod)
        .or_else(|| service.ports.iter().find(|port| *port.name == *name)?.target(pod))
}

/// A number is translated only if it is a port of the Service and nothing shows it to be the pod's.
pub(super) fn translation(from: i32, service: &Service, pod: &Containers) -> Option<Translation> {
    let is_declared = pod.ports().any(|port| port.number == from);
    if is_declared || service.ports.iter().any(|port| port.target(pod) == Some(from)) {
        return None;
    }
    let to = service.ports.iter().find(|port| port.port == from)?.target(pod)?;
    Some(Translation { from, to })
}

fn container_port(name: &str, pod: &Containers) -> Option<i32> {
    pod.ports().find(|port| *port.name == *name).map(|port| port.number)
}
