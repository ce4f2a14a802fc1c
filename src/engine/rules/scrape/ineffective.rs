//! Scrape settings that are there, and that Prometheus's usual relabelling makes nothing of.

use super::port::{self, Translation};
use super::settings::{self, Settings};
use crate::objects::labels::Labels;
use crate::objects::ports::Containers;
use crate::objects::redact::HIDDEN;
use crate::objects::service::Service;
use crate::objects::workload::PodSetRef;

/// Prometheus takes all of these for "no", as was meant.
const MEANT_AS_FALSE: [&str; 6] = ["", "false", "no", "off", "0", "disabled"];

pub(super) enum Ineffective<'a> {
    /// `service` is `None` for a label of the workload or its template.
    Label {
        key: String,
        service: Option<&'a str>,
    },
    /// `service` is `None` for a value that the template sets itself.
    Value {
        key: String,
        value: String,
        expected: &'static str,
        service: Option<&'a str>,
    },
    ServicePort {
        key: String,
        service: &'a str,
        translation: Translation,
    },
}

/// The annotations that a workload's pods have, or will.
pub(super) struct Effective<'a> {
    pub own: Settings,
    pub copied: Settings,
    /// The Service that they are copied from.
    pub source: &'a str,
}

/// `services` select the pods.
pub(super) fn find<'a>(
    pod_set: PodSetRef,
    effective: &Effective<'a>,
    services: &[(&'a str, &Service)],
    prefix: &str,
) -> Vec<Ineffective<'a>> {
    let scrape = effective.own.get("scrape").or(effective.copied.get("scrape"));
    if scrape.is_some_and(|one| MEANT_AS_FALSE.contains(&one.value.to_ascii_lowercase().as_str())) {
        return Vec::new();
    }
    let of_workload =
        [pod_set.template.labels(), &pod_set.meta().labels].map(|labels| (None, labels));
    let of_services = services.iter().map(|(name, service)| (Some(*name), &service.labels));
    let mut labelled = of_workload.into_iter().chain(of_services);

    let mut found = Vec::new();
    found.extend(
        labelled.find_map(|(service, labels)| as_label(labels, service, effective, prefix)),
    );
    found.extend(unmatched_values(&effective.own, None));
    found.extend(unmatched_values(&effective.copied, Some(effective.source)));
    found.extend(service_port(pod_set, &effective.own, services));
    found
}

/// A label beside an annotation of the same name may be there for a PodMonitor to select.
fn as_label<'a>(
    labels: &Labels,
    service: Option<&'a str>,
    effective: &Effective,
    prefix: &str,
) -> Option<Ineffective<'a>> {
    let mut all = settings::read(labels, prefix);
    all.retain(|name, setting| {
        setting.value != "false"
            && !effective.own.contains_key(name)
            && !effective.copied.contains_key(name)
    });
    Some(Ineffective::Label { key: all.pop_last()?.1.key, service })
}

fn unmatched_values<'a>(all: &Settings, service: Option<&'a str>) -> Vec<Ineffective<'a>> {
    let each = all.iter().filter_map(|(name, setting)| {
        let value = setting.value.as_str();
        let expected = match name.as_str() {
            _ if value == HIDDEN => return None,
            "scrape" | "scrape_slow" if value != "true" && !MEANT_AS_FALSE.contains(&value) => {
                "\"true\""
            }
            "scheme" if !matches!(value, "" | "http" | "https") => "\"http\" or \"https\"",
            "port" if !value.bytes().all(|byte| byte.is_ascii_digit()) => "one port number",
            _ => return None,
        };
        Some(Ineffective::Value {
            key: setting.key.clone(),
            value: value.into(),
            expected,
            service,
        })
    });
    each.collect()
}

/// Any Service that forwards to the port shows it to be the pod's.
fn service_port<'a>(
    pod_set: PodSetRef,
    own: &Settings,
    services: &[(&'a str, &Service)],
) -> Option<Ineffective<'a>> {
    let (setting, pod) = (own.get("port")?, &Containers::of(&pod_set.template.spec));
    let number = setting.value.parse().ok()?;
    let mut ports = services.iter().flat_map(|(_, service)| &service.ports);
    if ports.any(|port| port.target(pod) == Some(number)) {
        return None;
    }
    services.iter().find_map(|(name, service)| {
        let translation = port::translation(number, service, pod)?;
        Some(Ineffective::ServicePort { key: setting.key.clone(), service: name, translation })
    })
}
