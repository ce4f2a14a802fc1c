//! A Prometheus or a vmagent, and where its jobs come from.

use serde::{Deserialize, Serialize};

use super::prometheus::Prometheus;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Scraper {
    pub program: Program,
    pub service_account: String,
    pub source: Source,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Program {
    Prometheus2,
    Prometheus3,
    Vmagent,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Source {
    ConfigMap {
        name: String,
        key: String,
    },
    Secret,
    /// Its image, a volume that another container writes, or a URL.
    Elsewhere,
    Monitors(Box<Prometheus>),
    /// Prometheus Operator made the workload for this resource, which speaks for it if it is known.
    Resource {
        kind: String,
        name: String,
    },
}

impl Scraper {
    /// Whether it stands in for a resource that is not known.
    pub fn is_made_by_an_operator(&self) -> bool {
        matches!(self.source, Source::Resource { .. })
    }
}

impl Program {
    /// `version` is as in `v2.55.1`. One that says nothing is taken to be recent.
    pub(super) fn prometheus(version: &str) -> Self {
        if version.trim_start_matches('v').starts_with("2.") {
            Self::Prometheus2
        } else {
            Self::Prometheus3
        }
    }
}
