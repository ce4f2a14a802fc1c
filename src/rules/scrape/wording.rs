//! What the scrape rule says.

use std::sync::Arc;

use super::Copied;
use super::port::Translation;
use crate::objects::workload::Workload;
use crate::text::{count, some_of};

pub fn copied(workload: &Workload, copy: &Copied) -> String {
    format!("{workload}: copy {} from Service {}", some_of(copy.values.keys(), 5), copy.source)
}

pub fn removed(workload: &Workload, copy: &Copied) -> String {
    format!("{workload}: take back the scrape annotations of Service {}", copy.source)
}

pub(super) fn conflict(workload: &Workload, chosen: &str, other: &str) -> String {
    format!(
        "{workload}: the Services {chosen} and {other} disagree on how to scrape it. Those of {chosen} are used"
    )
}

pub(super) fn translated(
    workload: &Workload,
    service: &str,
    Translation { from, to }: Translation,
) -> String {
    format!(
        "{workload}: Service {service} asks to scrape port {from}, which is its own. The pods get its targetPort, {to}"
    )
}

pub(super) fn misplaced(workload: &Workload, key: &str) -> String {
    format!(
        "{workload}: Prometheus never sees {key} on a {}. Move it to the pod template or the Service",
        workload.kind.name()
    )
}

pub(super) fn behind(workload: &Workload, pods: &[Arc<str>], wanted: &Copied) -> String {
    let (number, names) = (count(pods.len(), "pod"), some_of(pods, 3));
    if wanted.is_empty() {
        format!(
            "{workload}: scrape annotations that no Service asks for are left on {number} ({names})"
        )
    } else {
        format!(
            "{workload}: the scrape annotations of Service {} are missing from {number} ({names})",
            wanted.source
        )
    }
}
