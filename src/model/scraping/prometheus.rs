//! Prometheus Operator's `Prometheus` and `PrometheusAgent`: which monitors each takes.

use serde::{Deserialize, Serialize};

use super::job::{Present, Role};
use super::monitor::{Monitor, MonitorKind, ScrapeConfig};
use super::rule::{self, Action, Rule};
use super::scalar::{Text, is_default};
use super::scraper::{Program, Scraper, Source};
use crate::objects::labels::Labels;
use crate::objects::meta::Parts;
use crate::objects::selector::{Operator, Requirement, Selector};
use crate::objects::{FieldError, Json};

pub const GROUP: &str = "monitoring.coreos.com";
/// Each one's API version and name.
pub const RESOURCE_KINDS: [(&str, &str); 2] = [
    ("monitoring.coreos.com/v1", "Prometheus"),
    ("monitoring.coreos.com/v1alpha1", "PrometheusAgent"),
];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Prometheus {
    service_monitor_selector: Option<Selector>,
    service_monitor_namespace_selector: Option<Selector>,
    pod_monitor_selector: Option<Selector>,
    pod_monitor_namespace_selector: Option<Selector>,
    scrape_config_selector: Option<Selector>,
    scrape_config_namespace_selector: Option<Selector>,
    probe_selector: Option<Present>,
    /// A reference to a Secret.
    additional_scrape_configs: Option<Present>,
    pub(super) ignore_namespace_selectors: bool,
    pub(super) service_discovery_role: Option<Role>,
    pub(super) enforced_namespace_label: Text,
    scrape_classes: Box<[ScrapeClass]>,
    scrape_interval: Text,
    #[serde(rename = "arbitraryFSAccessThroughSMs")]
    file_access: FileAccess,
    mode: Text,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ScrapeClass {
    name: Text,
    default: bool,
    #[serde(deserialize_with = "rule::without_credentials")]
    pub relabelings: Box<[Rule]>,
    #[serde(skip_serializing_if = "is_default")]
    pub attach_metadata: Option<Present>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct FileAccess {
    deny: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Pods {
    replicas: Option<i32>,
    shards: Option<i32>,
    version: String,
    service_account_name: Option<String>,
}

/// Why a Prometheus makes no job of a monitor. They are in the order in which it looks.
#[derive(Debug, Clone, PartialEq)]
pub enum Refusal<'a> {
    /// It has no selector for the kind.
    Kind,
    /// With `None` it takes only those of its own namespace.
    Namespace(Option<&'a Selector>),
    Labels(&'a Selector),
    /// The operator rejects the whole monitor, for this reason.
    Invalid(String),
}

/// Where a monitor is, as a Prometheus's selectors see it.
#[derive(Clone, Copy)]
pub struct Whereabouts<'a> {
    pub is_beside_prometheus: bool,
    pub namespace_labels: &'a Labels,
}

impl Scraper {
    /// `None` for one that is scaled to 0.
    pub fn of_resource(json: Json) -> Result<Option<Self>, FieldError> {
        let pods = json.read::<Parts<Pods>>()?.spec;
        if pods.replicas == Some(0) || pods.shards == Some(0) {
            return Ok(None);
        }
        let account = pods.service_account_name.filter(|name| !name.is_empty());
        Ok(Some(Self {
            program: Program::prometheus(&pods.version),
            service_account: account.unwrap_or_else(|| "default".into()),
            source: Source::Monitors(Box::new(json.read::<Parts<Prometheus>>()?.spec)),
        }))
    }
}

impl Prometheus {
    /// Those for the monitors and for their namespaces. `None` if it takes none of the kind.
    pub fn selectors(&self, kind: MonitorKind) -> Option<(&Selector, Option<&Selector>)> {
        let (monitors, namespaces) = match kind {
            MonitorKind::ServiceMonitor | MonitorKind::ScrapeConfig
                if *self.mode == *"DaemonSet" =>
            {
                return None;
            }
            MonitorKind::ServiceMonitor => {
                (&self.service_monitor_selector, &self.service_monitor_namespace_selector)
            }
            MonitorKind::PodMonitor => {
                (&self.pod_monitor_selector, &self.pod_monitor_namespace_selector)
            }
            MonitorKind::ScrapeConfig => {
                (&self.scrape_config_selector, &self.scrape_config_namespace_selector)
            }
        };
        Some((monitors.as_ref()?, namespaces.as_ref()))
    }

    /// Whether some of its jobs are in a Secret. With no selector at all, its owner writes them all.
    pub fn has_jobs_in_a_secret(&self) -> bool {
        let selects = self.probe_selector.is_some()
            || MonitorKind::ALL.into_iter().any(|kind| self.selectors(kind).is_some());
        !selects || self.additional_scrape_configs.is_some()
    }

    pub fn take_monitor(
        &self,
        kind: MonitorKind,
        monitor: &Monitor,
        whereabouts: Whereabouts,
    ) -> Result<(), Refusal<'_>> {
        self.select(kind, &monitor.labels, whereabouts)?;
        self.check_class(&monitor.spec.scrape_class)?;
        if let Some(rule) =
            monitor.spec.selector.match_expressions.iter().find(|own| !is_valid(own))
        {
            return Err(Refusal::Invalid(format!(
                "its selector has the wrong values for {}",
                rule.key
            )));
        }
        for endpoint in monitor.endpoints() {
            if self.file_access.deny && endpoint.names_a_file() {
                return Err(Refusal::Invalid("it names a file, which that forbids".into()));
            }
            self.check_timeout(&endpoint.interval, &endpoint.scrape_timeout)?;
            check_rules(&endpoint.relabelings)?;
        }
        Ok(())
    }

    pub fn take_scrape_config(
        &self,
        ScrapeConfig { labels, spec }: &ScrapeConfig,
        whereabouts: Whereabouts,
    ) -> Result<(), Refusal<'_>> {
        self.select(MonitorKind::ScrapeConfig, labels, whereabouts)?;
        self.check_class(&spec.scrape_class)?;
        self.check_timeout(&spec.scrape_interval, &spec.scrape_timeout)?;
        check_rules(&spec.job.rules)
    }

    fn select(
        &self,
        kind: MonitorKind,
        labels: &Labels,
        whereabouts: Whereabouts,
    ) -> Result<(), Refusal<'_>> {
        let (of_monitors, of_namespaces) = self.selectors(kind).ok_or(Refusal::Kind)?;
        let is_watched = match of_namespaces {
            Some(selector) => selector.matches(whereabouts.namespace_labels),
            None => whereabouts.is_beside_prometheus,
        };
        if !is_watched {
            return Err(Refusal::Namespace(of_namespaces));
        }
        of_monitors.matches(labels).then_some(()).ok_or(Refusal::Labels(of_monitors))
    }

    /// The one that a monitor names, or else the default.
    pub(super) fn class(&self, name: &str) -> Option<&ScrapeClass> {
        let mut classes = self.scrape_classes.iter();
        classes.find(|class| if name.is_empty() { class.default } else { *class.name == *name })
    }

    fn check_class(&self, name: &str) -> Result<(), Refusal<'_>> {
        if name.is_empty() || self.class(name).is_some() {
            return Ok(());
        }
        Err(Refusal::Invalid(format!("there is no scrapeClass {name}")))
    }

    fn check_timeout(&self, interval: &str, timeout: &str) -> Result<(), Refusal<'_>> {
        let mut intervals = [interval, &self.scrape_interval].into_iter();
        let interval = intervals.find(|interval| !interval.is_empty()).unwrap_or("30s");
        match milliseconds(timeout).zip(milliseconds(interval)) {
            Some((longest, between)) if longest > between => Err(Refusal::Invalid(format!(
                "its scrapeTimeout of {timeout} is longer than the interval of {interval}"
            ))),
            _ => Ok(()),
        }
    }
}

fn is_valid(rule: &Requirement) -> bool {
    rule.values.is_empty() == matches!(rule.operator, Operator::Exists | Operator::DoesNotExist)
}

fn check_rules(rules: &[Rule]) -> Result<(), Refusal<'static>> {
    for (position, rule) in rules.iter().enumerate() {
        let is_unknown =
            matches!(rule.action, Action::Other | Action::KeepIfEqual | Action::DropIfEqual);
        let fault = rule.fault().map(|(_, cause)| cause);
        if let Some(cause) = fault.or(is_unknown.then_some("there is no such action")) {
            return Err(Refusal::Invalid(format!("in relabelings[{position}], {cause}")));
        }
    }
    Ok(())
}

/// As in `1m30s`. Nothing is no time.
fn milliseconds(duration: &str) -> Option<u64> {
    const UNITS: [(&str, u64); 7] = [
        ("ms", 1),
        ("s", 1000),
        ("m", 60_000),
        ("h", 3_600_000),
        ("d", 86_400_000),
        ("w", 604_800_000),
        ("y", 31_536_000_000),
    ];
    let (mut rest, mut total) = (duration, 0_u64);
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let (unit, length) = UNITS.into_iter().find(|(unit, _)| after.starts_with(unit))?;
        total = total.saturating_add(number.parse::<u64>().ok()?.saturating_mul(length));
        rest = &after[unit.len()..];
    }
    Some(total)
}
