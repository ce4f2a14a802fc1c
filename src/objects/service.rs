//! Services, as scraping sees them.

use serde::Deserialize;

use super::labels::Labels;
use super::meta::{Parts, kept_annotations};
use super::ports::{Containers, Protocol};
use super::workload::IntOrString;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(from = "Parts<ServiceSpec>")]
pub struct Service {
    /// Empty for one that has no pods of its own.
    pub selector: Labels,
    pub annotations: Labels,
    pub labels: Labels,
    pub ports: Box<[ServicePort]>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ServiceSpec {
    r#type: String,
    selector: Labels,
    ports: Box<[ServicePort]>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServicePort {
    pub name: Box<str>,
    pub port: i32,
    pub protocol: Protocol,
    pub target_port: Option<IntOrString>,
}

impl Service {
    pub fn selects(&self, pod: &Labels) -> bool {
        !self.selector.is_empty() && self.selector.is_subset_of(pod)
    }
}

impl ServicePort {
    /// The pod's port behind it. `None` if it names one that the pod does not declare.
    pub fn target(&self, containers: &Containers) -> Option<i32> {
        match &self.target_port {
            None | Some(IntOrString::Int(0)) => Some(self.port),
            Some(IntOrString::Int(number)) => Some(*number),
            Some(IntOrString::String(name)) => {
                let mut ports = containers.serving_ports();
                Some(
                    ports.find(|port| port.name == *name && port.protocol == self.protocol)?.number,
                )
            }
        }
    }
}

impl From<Parts<ServiceSpec>> for Service {
    fn from(Parts { metadata, spec, .. }: Parts<ServiceSpec>) -> Self {
        Self {
            selector: if spec.r#type == "ExternalName" { Labels::default() } else { spec.selector },
            annotations: kept_annotations(&metadata.annotations),
            labels: metadata.labels,
            ports: spec.ports,
        }
    }
}
