//! A scrape job, without anything but what decides its targets.
//!
//! It is read from a config file or from a `ScrapeConfig`, and written as the latter.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

use super::credential::{hidden, hidden_if_suspect};
use super::rule::{self, Action, Origin, PARAMETER, Rule};
use super::scalar::{Text, flag, is_default};
use crate::objects::labels::Labels;
use crate::objects::meta::ObjectRef;
use crate::objects::redact::{HIDDEN, may_hold_a_credential};
use crate::objects::scrape::label_name;
use crate::objects::selector::Selector;

/// Where a job for a prober, such as the blackbox exporter, puts the address that it has found.
pub(super) const PROBED: &str = "__param_target";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Job {
    #[serde(rename = "jobName", alias = "job_name")]
    pub name: Text,
    #[serde(rename = "kubernetesSDConfigs", alias = "kubernetes_sd_configs")]
    pub(super) discovery: Vec<Discovery>,
    #[serde(alias = "static_configs", skip_serializing_if = "is_default")]
    pub(super) static_configs: Box<[Hosts]>,
    #[serde(rename = "dnsSDConfigs", alias = "dns_sd_configs", skip_serializing_if = "is_default")]
    pub(super) dns_configs: Box<[Hosts]>,
    #[serde(rename = "relabelings", alias = "relabel_configs")]
    #[serde(deserialize_with = "relabelings")]
    pub rules: Vec<Rule>,
    #[serde(alias = "metrics_path", deserialize_with = "path", skip_serializing_if = "is_default")]
    pub(super) metrics_path: Text,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) scheme: Text,
    #[serde(deserialize_with = "parameters", skip_serializing_if = "is_default")]
    pub(super) params: Parameters,
    /// What Prometheus Operator made it from.
    #[serde(skip)]
    pub monitor: Option<ObjectRef>,
    /// It is one of a monitor's endpoints, and keeps only some of the metrics.
    #[serde(skip)]
    pub(super) picks_metrics: bool,
}

/// The values of each are hidden, together.
pub(super) type Parameters = BTreeMap<String, [Text; 1]>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Discovery {
    pub role: Role,
    #[serde(skip_serializing_if = "is_default")]
    pub namespaces: Namespaces,
    #[serde(skip_serializing_if = "is_default")]
    pub selectors: Box<[WatchSelector]>,
    #[serde(alias = "attach_metadata", skip_serializing_if = "is_default")]
    pub attach_metadata: Option<Present>,
    /// It names an API server, which may be another cluster's.
    #[serde(alias = "api_server", alias = "kubeconfig_file", deserialize_with = "api_server")]
    #[serde(skip_serializing_if = "is_default")]
    pub api_server: Option<Text>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Text")]
pub enum Role {
    Pod,
    Endpoints,
    EndpointSlice,
    Service,
    #[default]
    Other,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Namespaces {
    pub names: Vec<Text>,
    #[serde(alias = "own_namespace", deserialize_with = "flag")]
    pub own_namespace: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct WatchSelector {
    role: Role,
    label: Text,
    field: Text,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Hosts {
    #[serde(alias = "names", deserialize_with = "hosts")]
    targets: Box<[Text]>,
}

/// A mapping of which only its presence counts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Present {}

impl From<Text> for Role {
    fn from(name: Text) -> Self {
        match name.to_ascii_lowercase().as_str() {
            "pod" => Self::Pod,
            "endpoints" => Self::Endpoints,
            "endpointslice" | "endpointslices" => Self::EndpointSlice,
            "service" => Self::Service,
            _ => Self::Other,
        }
    }
}

fn relabelings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Rule>, D::Error> {
    rule::without_credentials(deserializer).map(Into::into)
}

pub(super) fn path<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Text, D::Error> {
    Ok(hidden_if_suspect(&Text::deserialize(deserializer)?).into())
}

pub(super) fn parameters<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Parameters, D::Error> {
    let all = BTreeMap::<String, Text>::deserialize(deserializer)?.into_iter();
    Ok(all.map(|(name, values)| (name, [hidden(&values).into()])).collect())
}

fn api_server<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Text>, D::Error> {
    let address = Text::deserialize(deserializer)?;
    let is_own = address.is_empty() || address.contains("//kubernetes.default");
    Ok((!is_own).then(|| HIDDEN.into()))
}

fn hosts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<[Text]>, D::Error> {
    let addresses = Vec::<Text>::deserialize(deserializer)?;
    let hosts = addresses.iter().filter(|address| !may_hold_a_credential(address)).map(|address| {
        let address = address.rsplit("://").next().unwrap_or_default();
        address.split([':', '/']).next().unwrap_or_default().into()
    });
    Ok(hosts.collect())
}

impl Job {
    /// The job for annotated pods, or for the endpoints of annotated Services, that the Prometheus
    /// chart has.
    pub fn for_annotations(role: Role, prefix: &str) -> Self {
        let (name, object) = match role {
            Role::Pod => ("annotated pods", "pod"),
            _ => ("annotated Services", "service"),
        };
        let label = |setting: &str| annotation_label(object, &format!("{prefix}{setting}"));
        let set = |target: &str, sources: &[&str], regex: &str, replacement: &str| Rule {
            target_label: target.into(),
            replacement: Some(replacement.into()),
            ..Rule::filter(Action::Replace, sources, regex, Origin::Written)
        };
        let switches = [&*label("scrape"), &label("scrape_slow")];
        let parameters = Rule {
            action: Action::LabelMap,
            ..set("", &[], &format!("{}(.+)", label("param_")), "__param_$1")
        };
        let rules = vec![
            Rule::filter(Action::Keep, &switches, "true;.*|.*;true", Origin::Written),
            set("__scheme__", &[&label("scheme")], "(https?)", "$1"),
            set("__metrics_path__", &[&label("path")], "(.+)", "$1"),
            set("__address__", &["__address__", &label("port")], r"(.+?)(?::\d+)?;(\d+)", "$1:$2"),
            parameters,
            set("service", &["__meta_kubernetes_service_name"], "(.+)", "$1"),
        ];
        let discovery = vec![Discovery { role, ..Discovery::default() }];
        Self { name: name.into(), discovery, rules, ..Self::default() }
    }

    /// Whether it could make a target of a pod, or of its Service.
    pub(super) fn is_about_pods(&self) -> bool {
        self.discovery.iter().any(|discovery| discovery.role != Role::Other)
            || self.hosts().next().is_some()
    }

    /// `home` is the namespace of the scraper.
    pub fn watches(&self, namespace: &str, home: &str) -> bool {
        self.discovery.iter().any(|discovery| discovery.watches(namespace, home))
    }

    pub fn named_namespaces(&self) -> impl Iterator<Item = &str> {
        self.discovery.iter().flat_map(|discovery| &discovery.namespaces.names).map(|name| &**name)
    }

    pub fn reads_annotations(&self, prefix: &str) -> bool {
        self.rules.iter().any(|rule| rule.reads_switch(prefix))
    }

    /// Those that it scrapes by name. A prober's are only asked about.
    fn hosts(&self) -> impl Iterator<Item = &Text> {
        let all = self.static_configs.iter().chain(&self.dns_configs).flat_map(|own| &own.targets);
        all.filter(|_| self.rules.iter().all(|rule| *rule.target_label != *PROBED))
    }

    /// Whether one of its hosts is a Service's name in DNS.
    pub(super) fn names_service(&self, namespace: &str, service: &str, home: &str) -> bool {
        self.hosts().any(|host| {
            let mut parts = host.split('.').skip_while(|part| part.starts_with('_'));
            parts.next() == Some(service) && parts.next().unwrap_or(home) == namespace
        })
    }

    /// The labels that every target starts with.
    pub(super) fn presets(&self) -> impl Iterator<Item = (Cow<'_, str>, &str)> {
        let path = if self.metrics_path.is_empty() { "/metrics" } else { &self.metrics_path };
        let scheme = if self.scheme.eq_ignore_ascii_case("https") { "https" } else { "http" };
        let fixed = [("job", &*self.name), ("__metrics_path__", path), ("__scheme__", scheme)];
        let parameters = self
            .params
            .iter()
            .map(|(name, [value])| (format!("{PARAMETER}{name}").into(), &**value));
        fixed.into_iter().map(|(name, value)| (name.into(), value)).chain(parameters)
    }
}

/// `object` is `pod` or `service`.
pub(super) fn annotation_label(object: &str, key: &str) -> String {
    label_name(&["__meta_kubernetes_", object, "_annotation_"], key)
}

impl Discovery {
    pub fn watches(&self, namespace: &str, home: &str) -> bool {
        let Namespaces { names, own_namespace } = &self.namespaces;
        let is_everywhere = names.is_empty() && !own_namespace;
        let is_named = names.iter().any(|name| **name == *namespace);
        self.api_server.is_none()
            && (is_everywhere || is_named || (*own_namespace && namespace == home))
    }

    /// Whether its watch of the objects of this `role` lists one. A field that is not known, such as
    /// the node's name, is taken to match: each node has a scraper for its own pods then.
    pub fn lists(&self, role: Role, namespace: &str, name: &str, labels: &Labels) -> bool {
        let fields = [
            ("metadata.name", name),
            ("metadata.namespace", namespace),
            ("status.phase", "Running"),
        ];
        let mut selectors = self.selectors.iter().filter(|selector| selector.role == role);
        selectors.all(|WatchSelector { label, field, .. }| {
            let by_field = field.parse::<Selector>().unwrap_or_default();
            let by_field = by_field.about(|key| fields.iter().any(|(known, _)| *known == key));
            label.parse::<Selector>().unwrap_or_default().matches(labels)
                && by_field.matches(&fields.into_iter().collect())
        })
    }
}
