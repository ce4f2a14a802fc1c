//! Services, for their scrape annotations.

use serde::Deserialize;

use crate::objects::labels::Labels;
use crate::objects::meta::{Parts, is_relevant_annotation};
use crate::objects::workload::IntOrString;

#[derive(Debug, Deserialize)]
#[serde(from = "Parts<ServiceSpec>")]
pub struct Service {
    pub selector: Labels,
    pub annotations: Labels,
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

impl From<Parts<ServiceSpec>> for Service {
    fn from(Parts { metadata, spec, .. }: Parts<ServiceSpec>) -> Self {
        Self {
            selector: spec.selector,
            annotations: metadata.annotations.filtered(is_relevant_annotation),
            ports: spec.ports.into(),
        }
    }
}
