//! A pod's containers and the ports that they declare. Most pods say the same, and share one copy.

use std::fmt;

use internment::ArcIntern;
use serde::Deserialize;

use super::pod::{Container, PodSpec};

/// In the order in which Prometheus takes them, which has the init containers last.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Containers(Option<ArcIntern<Box<[DeclaredPorts]>>>);

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct DeclaredPorts {
    /// The container's.
    pub name: Box<str>,
    pub is_init: bool,
    /// It is an init container that keeps running.
    pub is_sidecar: bool,
    pub ports: Vec<ContainerPort>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct ContainerPort {
    pub name: Box<str>,
    pub number: i32,
    pub protocol: Protocol,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "String")]
pub enum Protocol {
    #[default]
    Tcp,
    Udp,
    Sctp,
}

impl Containers {
    pub fn of(spec: &PodSpec) -> Self {
        let ordinary = spec.containers.iter().map(|container| DeclaredPorts::of(container, false));
        let init = spec.init_containers.iter().map(|container| DeclaredPorts::of(container, true));
        ordinary.chain(init).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &DeclaredPorts> {
        self.0.iter().flat_map(|all| all.iter())
    }

    pub fn ports(&self) -> impl Iterator<Item = &ContainerPort> {
        self.iter().flat_map(|container| &container.ports)
    }

    /// Those that a Service's `targetPort` can name.
    pub fn serving_ports(&self) -> impl Iterator<Item = &ContainerPort> {
        let running = self.iter().filter(|container| !container.is_init || container.is_sidecar);
        running.flat_map(|container| &container.ports)
    }
}

impl FromIterator<DeclaredPorts> for Containers {
    fn from_iter<I: IntoIterator<Item = DeclaredPorts>>(containers: I) -> Self {
        Self(Some(ArcIntern::new(containers.into_iter().collect())))
    }
}

impl DeclaredPorts {
    fn of(container: &Container, is_init: bool) -> Self {
        let ports = container.ports.iter().map(|port| ContainerPort {
            name: port.name.clone(),
            number: port.number,
            protocol: Protocol::named(&port.protocol),
        });
        let (name, is_sidecar) = (container.name.clone(), container.is_sidecar());
        Self { name, is_init, is_sidecar, ports: ports.collect() }
    }
}

impl Protocol {
    fn named(name: &str) -> Self {
        match name {
            "UDP" => Self::Udp,
            "SCTP" => Self::Sctp,
            _ => Self::Tcp,
        }
    }
}

impl From<String> for Protocol {
    fn from(name: String) -> Self {
        Self::named(&name)
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Tcp => "TCP",
            Self::Udp => "UDP",
            Self::Sctp => "SCTP",
        })
    }
}
