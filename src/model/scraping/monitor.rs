//! Prometheus Operator's `ServiceMonitor`, `PodMonitor` and `ScrapeConfig`.
//!
//! Each spec is written back as it is read, which is all that a snapshot keeps of it.

use serde::{Deserialize, Deserializer, Serialize};

use super::job::{self, Job, Parameters, Present, Role};
use super::rule::{self, Rule};
use super::scalar::{Text, is_default};
use crate::objects::labels::Labels;
use crate::objects::meta::Parts;
use crate::objects::redact::HIDDEN;
use crate::objects::selector::Selector;
use crate::objects::service::Service;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum MonitorKind {
    ServiceMonitor,
    PodMonitor,
    ScrapeConfig,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "Parts<MonitorSpec>")]
pub struct Monitor {
    pub labels: Labels,
    pub accept: Option<Box<str>>,
    pub spec: MonitorSpec,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MonitorSpec {
    pub selector: Selector,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace_selector: NamespaceSelector,
    #[serde(skip_serializing_if = "is_default")]
    endpoints: Box<[Endpoint]>,
    #[serde(skip_serializing_if = "is_default")]
    pod_metrics_endpoints: Box<[Endpoint]>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) job_label: Text,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) target_labels: Box<[Text]>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) pod_target_labels: Box<[Text]>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) scrape_class: Text,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) service_discovery_role: Option<Role>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) attach_metadata: Option<Present>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NamespaceSelector {
    pub any: bool,
    pub match_names: Box<[Text]>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Endpoint {
    #[serde(skip_serializing_if = "is_default")]
    pub port: Text,
    #[serde(skip_serializing_if = "is_default")]
    pub port_number: i32,
    #[serde(skip_serializing_if = "is_default")]
    pub target_port: Text,
    #[serde(deserialize_with = "job::path", skip_serializing_if = "is_default")]
    pub(super) path: Text,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) scheme: Text,
    #[serde(deserialize_with = "job::parameters", skip_serializing_if = "is_default")]
    pub(super) params: Parameters,
    #[serde(deserialize_with = "rule::without_credentials", skip_serializing_if = "is_default")]
    pub(super) relabelings: Box<[Rule]>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) metric_relabelings: Box<[Present]>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) interval: Text,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) scrape_timeout: Text,
    #[serde(deserialize_with = "file", skip_serializing_if = "is_default")]
    bearer_token_file: Text,
    #[serde(skip_serializing_if = "is_default")]
    tls_config: Option<Box<TlsFiles>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_field_names, reason = "they are the operator's")]
struct TlsFiles {
    #[serde(deserialize_with = "file", skip_serializing_if = "is_default")]
    ca_file: Text,
    #[serde(deserialize_with = "file", skip_serializing_if = "is_default")]
    cert_file: Text,
    #[serde(deserialize_with = "file", skip_serializing_if = "is_default")]
    key_file: Text,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(from = "Parts<ScrapeConfigSpec>")]
pub struct ScrapeConfig {
    pub labels: Labels,
    pub spec: ScrapeConfigSpec,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ScrapeConfigSpec {
    #[serde(flatten)]
    pub(super) job: Job,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) scrape_class: Text,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) scrape_interval: Text,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) scrape_timeout: Text,
}

/// It matters only whether a file is named.
fn file<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Text, D::Error> {
    let path = Text::deserialize(deserializer)?;
    Ok(if path.is_empty() { path } else { HIDDEN.into() })
}

impl From<Parts<MonitorSpec>> for Monitor {
    fn from(Parts { metadata, spec, .. }: Parts<MonitorSpec>) -> Self {
        Self { accept: metadata.accept(), labels: metadata.labels, spec }
    }
}

impl From<Parts<ScrapeConfigSpec>> for ScrapeConfig {
    fn from(Parts { metadata, spec, .. }: Parts<ScrapeConfigSpec>) -> Self {
        Self { labels: metadata.labels, spec }
    }
}

impl MonitorKind {
    pub const ALL: [Self; 3] = [Self::ServiceMonitor, Self::PodMonitor, Self::ScrapeConfig];

    pub fn named(kind: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|own| own.name() == kind)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::ServiceMonitor => "ServiceMonitor",
            Self::PodMonitor => "PodMonitor",
            Self::ScrapeConfig => "ScrapeConfig",
        }
    }

    /// As it starts the names of its jobs, and of a Prometheus's selectors.
    pub fn in_fields(self) -> &'static str {
        match self {
            Self::ServiceMonitor => "serviceMonitor",
            Self::PodMonitor => "podMonitor",
            Self::ScrapeConfig => "scrapeConfig",
        }
    }
}

impl Monitor {
    pub fn endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        self.spec.endpoints.iter().chain(&self.spec.pod_metrics_endpoints)
    }

    pub fn endpoints_mut(&mut self) -> impl Iterator<Item = &mut Endpoint> {
        self.spec.endpoints.iter_mut().chain(&mut self.spec.pod_metrics_endpoints)
    }

    /// Where it looks for Services or pods, given its own namespace. `None` is everywhere.
    pub fn namespaces<'a>(&'a self, own: &'a str) -> Option<Vec<&'a str>> {
        match &self.spec.namespace_selector {
            NamespaceSelector { any: true, .. } => None,
            NamespaceSelector { match_names, .. } if match_names.is_empty() => Some(vec![own]),
            NamespaceSelector { match_names, .. } => {
                Some(match_names.iter().map(|name| &**name).collect())
            }
        }
    }

    /// What a Service or a pod must have, to be selected. The operator makes a regular expression of
    /// each value, so one with a dot matches others too, and is left out.
    pub fn exact_selector(&self) -> Selector {
        let selector = &self.spec.selector;
        selector
            .about(|key| selector.wanted().all(|(own, value)| own != key || !value.contains('.')))
    }
}

impl Endpoint {
    pub(super) fn names_a_file(&self) -> bool {
        !self.bearer_token_file.is_empty()
            || self.tls_config.as_deref().is_some_and(|files| !is_default(files))
    }
}

impl ScrapeConfig {
    pub fn is_about_pods(&self) -> bool {
        self.spec.job.is_about_pods()
    }

    /// For a pod of this namespace with these Services. `home` is the Prometheus's namespace.
    pub fn may_concern(&self, namespace: &str, services: &[(&str, &Service)], home: &str) -> bool {
        let job = &self.spec.job;
        job.watches(namespace, home)
            || services.iter().any(|(name, _)| job.names_service(namespace, name, home))
    }

    pub fn named_namespaces(&self) -> impl Iterator<Item = &str> {
        self.spec.job.named_namespaces()
    }
}
