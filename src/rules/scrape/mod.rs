//! Scrape: which of a Service's annotations a template or a running pod should have.
//!
//! Each Service that selects the pods makes an `Offer`. One of them is chosen, and what the pods do
//! not set themselves is [`Copied`]. `template` puts that into a pod template at admission, and the
//! scrape controller onto running pods.

mod copy;
mod ineffective;
mod offer;
mod port;
mod settings;
#[cfg(test)]
mod tests;
pub mod wording;

use std::sync::Arc;

pub use self::copy::{Changes, Copied};
use self::ineffective::Effective;
use self::offer::Offer;
use super::request::Context;
use crate::cluster::kinds;
use crate::finding::{Code, Finding, Severity};
use crate::objects::labels::Labels;
use crate::objects::workload::PodSetRef;
use crate::policy::{Active, ScrapePolicySpec};

const OPT_OUT: &str = "plimsoll.dev/scrape-sync";

pub type Policy = Active<ScrapePolicySpec>;

/// The strictest policy that matches.
pub fn policy<'a>(pod_set: PodSetRef, context: Context<'a>) -> Option<&'a Policy> {
    pod_set.workload.editable_pod_set()?;
    context
        .policies
        .scrape
        .iter()
        .find(|policy| context.selects(&policy.spec.r#match, pod_set.meta()))
}

pub fn knows_services(context: Context) -> bool {
    context.cluster.gap(&kinds::SERVICES.kind).is_none()
}

/// What to copy to pods with `labels`, whose `own` annotations win, and what to warn about.
pub fn copy_for(
    pod_set: PodSetRef,
    labels: &Labels,
    own: &Labels,
    policy: &Policy,
    context: Context,
) -> (Copied, Vec<Finding>) {
    let prefix = &policy.spec.prefix;
    let mut offers = offers(pod_set, labels, prefix, context);
    if offers.is_empty() || opts_out(&pod_set.meta().annotations) || opts_out(own) {
        return Default::default();
    }
    let own = settings::read(own, prefix);
    if own.get("scrape").is_some_and(|setting| setting.value == "false") {
        return Default::default();
    }

    // Those that ask for scraping come first, and among them the first by name.
    offers.sort_by_key(|offer| !settings::ask_for_scraping(&offer.settings));
    for offer in &mut offers {
        offer.settings.retain(|name, _| !own.contains_key(name));
    }
    let chosen = offers.remove(0);

    let mut warnings = Vec::new();
    if let Some(other) = offers.iter().find(|other| !other.agrees_with(&chosen)) {
        let message = wording::conflict(pod_set, chosen.service, other.service);
        warnings.push(Finding::new(policy, Severity::Warn, Code::ScrapeConflict, message));
    }
    if let Some(translation) = chosen.translation
        && !own.contains_key("port")
    {
        let message = wording::translated(pod_set, chosen.service, translation);
        warnings.push(Finding::new(policy, Severity::Warn, Code::ScrapePortTranslated, message));
    }
    let values = chosen.settings.into_values().map(|setting| (setting.key, setting.value));
    (Copied::new(chosen.service, values.collect()), warnings)
}

/// A Service must select the template as well as the pod. One that picks out a single pod, such as
/// the primary, says nothing about the workload.
fn offers<'a>(
    pod_set: PodSetRef,
    labels: &Labels,
    prefix: &str,
    context: Context<'a>,
) -> Vec<Offer<'a>> {
    let services =
        context.cluster.services_selecting(pod_set.namespace(), pod_set.template.labels());
    let selecting = services.into_iter().filter(|(_, service)| {
        service.selector.is_subset_of(labels) && !opts_out(&service.annotations)
    });
    selecting
        .filter_map(|(name, service)| {
            Offer::new(
                name,
                service,
                &crate::objects::ports::Containers::of(&pod_set.template.spec),
                prefix,
            )
        })
        .collect()
}

fn opts_out(annotations: &Labels) -> bool {
    annotations.get(OPT_OUT) == Some("false")
}

/// Warns about settings that do nothing.
pub fn advise(pod_set: PodSetRef, context: Context) -> Vec<Finding> {
    let Some(policy) = policy(pod_set, context) else { return Vec::new() };
    misplaced(pod_set, policy).into_iter().chain(ineffective(pod_set, policy, context)).collect()
}

fn ineffective(pod_set: PodSetRef, policy: &Policy, context: Context) -> Vec<Finding> {
    let (labels, prefix) = (pod_set.template.labels(), &policy.spec.prefix);
    let own = own_annotations(pod_set);
    if opts_out(&pod_set.meta().annotations) || opts_out(&own) {
        return Vec::new();
    }
    let (copy, _) = copy_for(pod_set, labels, &own, policy, context);
    let copied: Labels =
        copy.values.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
    let effective = Effective {
        own: settings::read(&own, prefix),
        copied: settings::read(&copied, prefix),
        source: &copy.source,
    };
    let services = context.cluster.services_selecting(pod_set.namespace(), labels);
    let each = ineffective::find(pod_set, &effective, &services, prefix).into_iter().map(|one| {
        Finding::new(
            policy,
            Severity::Warn,
            Code::ScrapeIneffective,
            wording::ineffective(pod_set, &one),
        )
    });
    each.collect()
}

/// The template's annotations without what was copied to it.
fn own_annotations(pod_set: PodSetRef) -> Labels {
    let annotations = pod_set.template.annotations();
    Copied::recorded_in(annotations).removed_from(annotations)
}

/// Prometheus never looks at the annotations of the workload itself.
fn misplaced(pod_set: PodSetRef, policy: &Policy) -> Option<Finding> {
    let on_template = settings::read(pod_set.template.annotations(), &policy.spec.prefix);
    let mut misplaced = settings::read(&pod_set.meta().annotations, &policy.spec.prefix);
    misplaced.retain(|name, _| !on_template.contains_key(name));
    let (_, setting) = misplaced.pop_last()?;
    let message = wording::misplaced(pod_set, &setting.key);
    Some(Finding::new(policy, Severity::Warn, Code::ScrapeMisplaced, message))
}

/// What brings the annotations of a running pod, or of the template that makes them, in line.
pub fn changes(
    pod_set: PodSetRef,
    labels: &Labels,
    annotations: &Labels,
    policy: &Policy,
    context: Context,
) -> Changes {
    let had = Copied::recorded_in(annotations);
    let (wanted, _) = copy_for(pod_set, labels, &had.removed_from(annotations), policy, context);
    had.changes_to(&wanted, annotations)
}

/// The names of the set's pods whose annotations are out of line.
pub fn pods_behind(pod_set: PodSetRef, policy: &Policy, context: Context) -> Vec<Arc<str>> {
    let mut names = Vec::new();
    if !knows_services(context) {
        return names;
    }
    for cohort in context.cluster.pods.own(pod_set, false) {
        let pod = cohort.shape;
        if !pod.terminating
            && !changes(pod_set, &pod.labels, &pod.annotations, policy, context).is_empty()
        {
            names.extend(cohort.members.iter().map(|member| member.name.clone()));
        }
    }
    names.sort_unstable();
    names
}

pub fn audit(pod_set: PodSetRef, context: Context) -> Vec<Finding> {
    let Some(policy) = policy(pod_set, context) else { return Vec::new() };
    let own = own_annotations(pod_set);
    let (wanted, warnings) = copy_for(pod_set, pod_set.template.labels(), &own, policy, context);

    let mut findings = Vec::new();
    let behind = pods_behind(pod_set, policy, context);
    if !behind.is_empty() {
        let message = wording::behind(pod_set, &behind, &wanted);
        findings.push(Finding::new(policy, Severity::Warn, Code::ScrapePodsBehind, message));
    }
    findings.extend(warnings);
    findings.extend(advise(pod_set, context));
    findings
}
