//! Scrape: which of a Service's annotations a template or a running pod should have.

mod copy;
mod port;
#[cfg(test)]
mod tests;
mod wording;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::copy::Copied;
use self::port::Translation;
pub use self::wording::{copied, removed};
use super::Context;
use crate::cluster::kinds;
use crate::cluster::projections::Service;
use crate::finding::{Code, Finding, Severity};
use crate::objects::labels::Labels;
use crate::objects::workload::PodSetRef;
use crate::policy::{Active, ScrapePolicySpec};

const OPT_OUT: &str = "plimsoll.dev/scrape-sync";

pub type Policy = Active<ScrapePolicySpec>;

pub fn policy<'a>(pod_set: PodSetRef, context: Context<'a>) -> Option<&'a Policy> {
    let meta = pod_set.meta();
    let covers = |policy: &&Policy| context.selects(&policy.spec.r#match, meta);
    context
        .policies
        .scrape
        .iter()
        .find(covers)
        .filter(|_| pod_set.workload.editable_pod_set().is_some())
}

/// While Services are not known, what was copied is neither refreshed nor taken back.
pub fn is_blind(context: Context) -> bool {
    context.cluster.gap(&kinds::SERVICES.kind).is_some()
}

/// A key as Prometheus reads it, without the prefix: `prometheus.io/port` and `prometheus-io.port` are both `port`.
fn setting(key: &str, prefix: &str) -> Option<String> {
    let sanitized = |byte: u8| if byte.is_ascii_alphanumeric() { char::from(byte) } else { '_' };
    let (head, name) = key.split_at_checked(prefix.len())?;
    let name: String = head
        .bytes()
        .map(sanitized)
        .eq(prefix.bytes().map(sanitized))
        .then(|| name.bytes().map(sanitized).collect())?;
    (matches!(&*name, "scrape" | "scrape_slow" | "scheme" | "path" | "port")
        || name.starts_with("param_"))
    .then_some(name)
}

/// By setting: the key as it is spelled, and its value.
type Settings = BTreeMap<String, (String, String)>;

fn settings(annotations: &Labels, prefix: &str) -> Settings {
    annotations
        .iter()
        .filter_map(|(key, value)| Some((setting(key, prefix)?, (key.into(), value.into()))))
        .collect()
}

/// What one Service has for one workload.
struct Offer<'a> {
    service: &'a str,
    settings: Settings,
    translation: Option<Translation>,
}

impl<'a> Offer<'a> {
    fn new(name: &'a str, service: &Service, pod_set: PodSetRef, prefix: &str) -> Option<Self> {
        let mut offer = Self {
            service: name,
            settings: settings(&service.annotations, prefix),
            translation: None,
        };
        let written = offer.settings.get("port").map(|(_, port)| port.as_str());
        if written.is_some() || offer.asks_for_scraping() {
            let (port, translation) = port::resolve(written, service, &pod_set.set.template.spec);
            offer.translation = translation;
            if let Some(port) = port {
                offer
                    .settings
                    .entry("port".into())
                    .or_insert_with(|| (format!("{prefix}port"), String::new()))
                    .1 = port;
            }
        }
        (!offer.settings.is_empty()).then_some(offer)
    }

    fn asks_for_scraping(&self) -> bool {
        ["scrape", "scrape_slow"]
            .iter()
            .any(|name| self.settings.get(*name).is_some_and(|(_, value)| value == "true"))
    }

    fn values(&self) -> impl Iterator<Item = (&String, &String)> {
        self.settings.iter().map(|(setting, (_, value))| (setting, value))
    }
}

/// What to copy to pods with `labels`, whose `own` annotations win, and what to warn about.
pub fn plan(
    pod_set: PodSetRef,
    labels: &Labels,
    own: &Labels,
    policy: &Policy,
    context: Context,
) -> (Copied, Vec<Finding>) {
    let prefix = &policy.spec.prefix;
    let opts_out = |annotations: &Labels| annotations.get(OPT_OUT) == Some("false");
    let selects = |service: &Service| {
        !service.selector.is_empty()
            && service.selector.is_subset_of(labels)
            && service.selector.is_subset_of(pod_set.template.labels())
            && !opts_out(&service.annotations)
    };
    let services = context
        .cluster
        .objects(&kinds::SERVICES)
        .within(pod_set.namespace())
        .filter(|(_, service)| selects(service));
    let mut offers: Vec<_> =
        services.filter_map(|(name, service)| Offer::new(name, service, pod_set, prefix)).collect();
    if offers.is_empty() || opts_out(&pod_set.meta().annotations) || opts_out(own) {
        return Default::default();
    }
    let own = settings(own, prefix);
    if own.get("scrape").is_some_and(|(_, value)| value == "false") {
        return Default::default();
    }

    offers.sort_by_key(|offer| !offer.asks_for_scraping());
    offers
        .iter_mut()
        .for_each(|offer| offer.settings.retain(|setting, _| !own.contains_key(setting)));
    let chosen = offers.remove(0);
    let warning = |code, message| Finding::new(policy, Severity::Warn, code, message);
    let conflict = offers.iter().find(|other| !other.values().eq(chosen.values()));
    let conflict = conflict.map(|other| {
        warning(Code::ScrapeConflict, wording::conflict(pod_set, chosen.service, other.service))
    });
    let translated = chosen.translation.filter(|_| !own.contains_key("port"));
    let translated = translated.map(|t| {
        warning(Code::ScrapePortTranslated, wording::translated(pod_set, chosen.service, t))
    });
    (
        Copied::new(chosen.service, chosen.settings.into_values().collect()),
        conflict.into_iter().chain(translated).collect(),
    )
}

/// Warns about scrape annotations on the workload itself, where Prometheus never looks.
pub fn advise(pod_set: PodSetRef, context: Context) -> Option<Finding> {
    let policy = policy(pod_set, context)?;
    let on_template = settings(pod_set.template.annotations(), &policy.spec.prefix);
    let mut misplaced = settings(&pod_set.meta().annotations, &policy.spec.prefix);
    misplaced.retain(|setting, _| !on_template.contains_key(setting));
    let (_, (key, _)) = misplaced.pop_last()?;
    Some(Finding::new(
        policy,
        Severity::Warn,
        Code::ScrapeMisplaced,
        wording::misplaced(pod_set, &key),
    ))
}

/// The annotations to set, or with `None` to remove, on a running pod or on the template that makes them.
pub fn changes(
    pod_set: PodSetRef,
    labels: &Labels,
    annotations: &Labels,
    policy: &Policy,
    context: Context,
) -> copy::Changes {
    let had = Copied::recorded_in(annotations);
    let (wanted, _) = plan(pod_set, labels, &had.without_ours(annotations), policy, context);
    had.changes_to(&wanted, annotations)
}

/// The names of the workload's pods whose annotations are out of line.
pub fn pods_behind(pod_set: PodSetRef, policy: &Policy, context: Context) -> Vec<Arc<str>> {
    let own = context
        .cluster
        .pods
        .own(pod_set, false)
        .filter(|cohort| !cohort.shape.terminating && !is_blind(context));
    let behind = own.filter(|cohort| {
        !changes(pod_set, &cohort.shape.labels, &cohort.shape.annotations, policy, context)
            .is_empty()
    });
    let mut names: Vec<_> =
        behind.flat_map(|cohort| cohort.members).map(|member| member.name.clone()).collect();
    names.sort_unstable();
    names
}

pub fn audit(pod_set: PodSetRef, context: Context) -> Vec<Finding> {
    let Some(policy) = policy(pod_set, context) else { return Vec::new() };
    let template = &pod_set.template;
    let own = Copied::recorded_in(template.annotations()).without_ours(template.annotations());
    let (wanted, mut findings) = plan(pod_set, template.labels(), &own, policy, context);
    let behind = pods_behind(pod_set, policy, context);
    if !behind.is_empty() {
        findings.insert(
            0,
            Finding::new(
                policy,
                Severity::Warn,
                Code::ScrapePodsBehind,
                wording::behind(pod_set, &behind, &wanted),
            ),
        );
    }
    findings.extend(advise(pod_set, context));
    findings
}
