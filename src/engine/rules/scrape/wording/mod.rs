//! What the scrape rule says.

mod targets;

use std::sync::Arc;

pub(super) use self::targets::problem;
use super::copy::Copied;
use super::ineffective::Ineffective;
use super::port::Translation;
use super::verdict::Harm;
use crate::model::cluster::scrapers::Unreadable;
use crate::objects::meta::ObjectRef;
use crate::objects::text::{count, some_of};
use crate::objects::workload::PodSetRef;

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
    is_copied: bool,
) -> String {
    let remedy = if is_copied { "The pods get its targetPort," } else { "Name its targetPort," };
    format!(
        "{pod_set}: Service {service} asks to scrape port {from}, which is its own. {remedy} {to}"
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

pub(super) fn harmful_copy(
    pod_set: PodSetRef,
    pods: &[Arc<str>],
    copy: &Copied,
    harm: Harm,
    can_leave_in_place: bool,
) -> String {
    let effect = match harm {
        Harm::Doubles => "are scraped through their Service, and again for",
        Harm::Hides => "lose a target to a relabel rule that drops pods with",
    };
    let remedy = if can_leave_in_place {
        "Enforce mode takes that copy back, with no restart"
    } else {
        "It goes with the next rollout, or once that rule is removed"
    };
    format!(
        "{pod_set}: its pods ({}) {effect} the copy from Service {}. {remedy}",
        some_of(pods, 3),
        copy.source
    )
}

pub fn unknown_scraper(scraper: &ObjectRef, why: &Unreadable) -> String {
    let ObjectRef { namespace, name, .. } = scraper;
    let remedy = match why {
        Unreadable::Invalid { .. } | Unreadable::Missing(_) => "Mend that".into(),
        _ => format!(
            "Say whose annotations it reads, in the ScrapePolicy's spec.scrapers: \
             [{{namespace: {namespace}, name: {name}, reads: [Pods, Services]}}]"
        ),
    };
    format!(
        "The jobs of {scraper} are not known ({why}), so no new copy of scrape annotations is made. {remedy}"
    )
}
