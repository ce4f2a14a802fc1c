//! Scrape: every pod exactly once, or told why not.
//!
//! Each Service that selects a pod makes an `Offer` of its annotations. A `Plan` chooses one, and
//! asks the model in `scraping` for a `Verdict`: does the copy bring the pod nearer to once?
//! `template` puts the copy into a pod template at admission, and [`Sync`] onto running pods.
//! `advice` warns of what no copy mends.

mod advice;
mod audit;
mod copy;
mod explain;
mod ineffective;
mod offer;
mod plan;
mod port;
mod sample;
mod scrapers;
mod settings;
mod site;
mod sync;
#[cfg(test)]
mod tests;
mod verdict;
pub mod wording;

pub use self::advice::Patience;
use self::advice::{Adviser, Selecting};
pub use self::audit::{audit, audit_subject, is_about_pods, is_judged, judge_applied, subjects};
pub use self::copy::{Changes, Copied};
pub use self::explain::{Explanation, Scrape};
use self::ineffective::Effective;
use self::plan::Plan;
use self::sample::{Sample, pod_from};
pub use self::scrapers::unknown_scrapers;
use self::site::{Site, monitor_name};
pub use self::sync::Sync;
use super::request::{Context, Request};
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::policy::{Active, ScrapePolicySpec};
use crate::model::cluster::kinds;
use crate::model::scraping::{Monitor, MonitorKind};
use crate::objects::labels::Labels;
use crate::objects::meta::ObjectRef;
use crate::objects::service::Service;
use crate::objects::workload::PodSetRef;
use crate::objects::{FieldError, Object};

const OPT_OUT: &str = "plimsoll.dev/scrape-sync";

pub type Policy = Active<ScrapePolicySpec>;

/// The strictest policy that matches.
pub fn policy<'a>(pod_set: PodSetRef, context: Context<'a>) -> Option<&'a Policy> {
    pod_set.workload.editable_pod_set()?;
    policy_for(pod_set.namespace(), &pod_set.meta().labels, context)
}

fn policy_for<'a>(namespace: &str, labels: &Labels, context: Context<'a>) -> Option<&'a Policy> {
    let mut policies = context.policies.scrape.iter();
    policies.find(|policy| context.selects_labels(&policy.spec.r#match, namespace, labels))
}

pub fn knows_services(context: Context) -> bool {
    context.cluster.gap(&kinds::SERVICES.kind).is_none()
}

fn opts_out(annotations: &Labels) -> bool {
    annotations.get(OPT_OUT) == Some("false")
}

/// What to copy to a `bare` template, which until now `had_copy` or not, and what to warn about.
pub fn copy_for(
    bare: PodSetRef,
    had_copy: bool,
    policy: &Policy,
    context: Context,
) -> (Copied, Vec<Finding>) {
    let Some(plan) = plan_for_template(bare, policy, &Site::of(context)) else {
        return Default::default();
    };
    let copied = plan.for_template(bare, had_copy, context.cluster);
    let warnings = plan.warnings(bare, &copied, policy);
    (copied, warnings)
}

/// `None` for the many templates that no Service selects.
fn plan_for_template(pod_set: PodSetRef, policy: &Policy, site: &Site) -> Option<Plan> {
    site.services_selecting(pod_set.namespace(), pod_set.template.labels()).first()?;
    Some(Plan::of(pod_set, &pod_from(pod_set), &policy.spec.prefix, site))
}

/// For a workload whose template or labels change.
pub fn advise(pod_set: PodSetRef, context: Context) -> Vec<Finding> {
    let Some(policy) = policy(pod_set, context) else { return Vec::new() };
    let site = Site { workload: Some(pod_set), ..Site::of(context) };
    let mut findings = advise_on_settings(pod_set, policy, &site);
    if !context.cluster.scrapers.is_empty() {
        let sample = Sample::of_template(pod_set, context.cluster).planned(&site);
        findings.extend(Adviser::of_change(&site, Patience::MoreMayCome).about_workload(&sample));
    }
    findings
}

/// For a Service or a monitor. An update that changes nothing about scraping is not warned about
/// again.
pub fn validate(request: Request, context: Context) -> Result<Vec<Finding>, FieldError> {
    let (ObjectRef { namespace, name, kind, .. }, mut site) = (request.subject, Site::of(context));
    if !is_about_pods(request.subject) || context.policies.scrape.is_empty() {
        return Ok(Vec::new());
    }
    let patience = if request.old.is_some() { Patience::None } else { Patience::MoreMayCome };
    let Some(kind) = MonitorKind::named(kind) else {
        let Some(service) = changed::<Service>(request)? else { return Ok(Vec::new()) };
        site.services.push((request.subject.clone(), service.clone()));
        return Ok(Adviser::of_change(&site, patience)
            .about(request.subject, &Selecting::Service(&service)));
    };
    let Some(monitor) = changed::<Monitor>(request)? else { return Ok(Vec::new()) };
    site.monitors.push((monitor_name(kind, namespace, name), Some(monitor.clone())));
    Ok(Adviser::of_change(&site, patience)
        .about(request.subject, &Selecting::Monitor(kind, &monitor)))
}

fn changed<T: serde::de::DeserializeOwned + PartialEq>(
    request: Request,
) -> Result<Option<T>, FieldError> {
    let new: T = request.object.json().read()?;
    let old: Option<T> = request.old.map(Object::json).and_then(|old| old.read().ok());
    Ok((old.as_ref() != Some(&new)).then_some(new))
}

/// Warns about settings that do nothing.
fn advise_on_settings(pod_set: PodSetRef, policy: &Policy, site: &Site) -> Vec<Finding> {
    misplaced(pod_set, policy).into_iter().chain(ineffective(pod_set, policy, site)).collect()
}

fn ineffective(pod_set: PodSetRef, policy: &Policy, site: &Site) -> Vec<Finding> {
    let (template, prefix) = (&pod_set.template, &policy.spec.prefix);
    let own = Copied::recorded_in(template.annotations()).removed_from(template.annotations());
    if opts_out(&pod_set.meta().annotations) || opts_out(&own) {
        return Vec::new();
    }
    let services = site.services_selecting(pod_set.namespace(), template.labels());
    let offered = if services.is_empty() {
        Copied::default()
    } else {
        Plan::unjudged(pod_set, &pod_from(pod_set), prefix, site).offered
    };
    let effective = Effective {
        own: settings::read(&own, prefix),
        copied: settings::read(&offered.values.iter().collect(), prefix),
        source: &offered.source,
    };
    let each = ineffective::find(pod_set, &effective, &services, prefix).into_iter().map(|found| {
        let message = wording::ineffective(pod_set, &found);
        Finding::new(policy, Severity::Warn, Code::ScrapeIneffective, message)
    });
    each.collect()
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
