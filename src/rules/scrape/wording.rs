//! What the scrape rule says.

use std::sync::Arc;

use super::copy::Copied;
use super::ineffective::Ineffective;
use super::port::Translation;
use crate::objects::workload::PodSetRef;
use crate::text::{count, some_of};

pub fn copied(pod_set: PodSetRef, copy: &Copied) -> String {
    format!("{pod_set}: copy {} from Service {}", some_of(copy.values.keys(), 5), copy.source)
}

pub fn removed(pod_set: PodSetRef, copy: &Copied) -> String {
    format!("{pod_set}: take back the scrape annotations of Service {}", copy.source)
}

pub(super) fn conflict(pod_set: PodSetRef, chosen: &str, other: &str) -> String {
    format!(
        "{pod_set}: the Services {chosen} and {other} disagree on how to scrape it. \
         Those of {chosen} are used"
    )
}

pub(super) fn translated(
    pod_set: PodSetRef,
    service: &str,
    Translation { from, to }: Translation,
) -> String {
    format!(
        "{pod_set}: Service {service} asks to scrape port {from}, which is its own. \
         The pods get its targetPort, {to}"
    )
}

pub(super) fn misplaced(pod_set: PodSetRef, key: &str) -> String {
    format!(
        "{pod_set}: Prometheus never sees {key} on a {}. \
         Move it to the pod template or the Service",
        pod_set.workload.kind.name
    )
}

pub(super) fn ineffective(pod_set: PodSetRef, setting: &Ineffective) -> String {
    let of = |service: Option<&str>| {
        service.map(|name| format!(" of Service {name}")).unwrap_or_default()
    };
    match setting {
        Ineffective::Label { key, service } => {
            let place = if service.is_some() { "the Service" } else { "the pod template" };
            format!(
                "{pod_set}: {key} is a label{}, and Prometheus reads annotations. \
                 Make it an annotation of {place}",
                of(*service)
            )
        }
        Ineffective::Value { key, value, expected, service } => format!(
            "{pod_set}: Prometheus ignores {key}{}, because it takes {expected} and that is {value:?}",
            of(*service)
        ),
        Ineffective::ServicePort { key, service, translation: Translation { from, to } } => {
            format!(
                "{pod_set}: {key} is {from}, which is the port of Service {service}. \
             Prometheus scrapes the pod, so name its targetPort, {to}"
            )
        }
    }
}

pub(super) fn behind(pod_set: PodSetRef, pods: &[Arc<str>], wanted: &Copied) -> String {
    let (number, names) = (count(pods.len(), "pod"), some_of(pods, 3));
    if wanted.is_empty() {
        format!(
            "{pod_set}: scrape annotations that no Service asks for \
             are left on {number} ({names})"
        )
    } else {
        format!(
            "{pod_set}: the scrape annotations of Service {} are missing from {number} ({names})",
            wanted.source
        )
    }
}
