//! Services, for their scrape annotations and their ports.

use serde::Deserialize;

use crate::objects::labels::Labels;
use crate::objects::meta::{Parts, is_relevant_annotation};
use crate::objects::workload::IntOrString;

#[derive(Debug, Deserialize)]
#[serde(from = "Parts<ServiceSpec>")]
pub struct Service {
    pub selector: Labels,
    pub annotations: Labels,
    /// Only those that look like scrape annotations.
    pub labels: Labels,
    pub ports: Box<[ServicePort]>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ServiceSpec {
    selector: Labels,
    ports: Vec<ServicePort>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServicePort {
    pub name: Box<str>,
    pub port: i32,
    pub target_port: Option<IntOrString>,
}

impl ServicePort {
    /// Whether the pods may listen on another number.
    pub fn is_forwarded(&self) -> bool {
        self.target_port.as_ref().is_some_and(|target| *target != IntOrString::Int(self.port))
    }
}

impl From<Parts<ServiceSpec>> for Service {
    fn from(Parts { metadata, spec, .. }: Parts<ServiceSpec>) -> Self {
        Self {
            selector: spec.selector,
            annotations: metadata.annotations.filtered(is_relevant_annotation),
            labels: metadata.labels.filtered(is_relevant_annotation),
            ports: spec.ports.into(),
        }
    }
}
