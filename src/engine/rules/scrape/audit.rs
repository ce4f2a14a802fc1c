//! Judges the Services, monitors, scrapers and workloads that the index holds.

use super::advice::{Adviser, Patience, Selecting};
use super::plan::Plan;
use super::sample::{Sample, pod_from, pod_of, running};
use super::site::Site;
use super::verdict::{Harm, Verdict};
use super::{
    Policy, advise_on_settings, knows_services, policy, policy_for, scrapers, settings, wording,
};
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::rules::Context;
use crate::model::cluster::{Cluster, Cohort, Kind, kinds};
use crate::model::scraping::{MonitorKind, Pod};
use crate::objects::meta::ObjectRef;
use crate::objects::workload::{PodSetRef, Progress, Workload};

/// Whether it is a Service or a monitor, which are judged by the pods that they select.
pub fn is_about_pods(subject: &ObjectRef) -> bool {
    kinds::of(subject).is_some_and(|kind| selecting_kinds().contains(&kind))
}

fn selecting_kinds() -> [&'static Kind; 3] {
    [&kinds::SERVICES.kind, &kinds::SERVICE_MONITORS.kind, &kinds::POD_MONITORS.kind]
}

/// The Services, monitors and scrapers of one namespace, or of all.
pub fn subjects(namespace: Option<&str>, Context { cluster, .. }: Context) -> Vec<ObjectRef> {
    let selecting = selecting_kinds().into_iter().flat_map(|kind| cluster.names(kind, namespace));
    let scrapers = cluster.scrapers.iter().map(|(name, _)| name.clone());
    selecting
        .chain(scrapers.filter(|name| namespace.is_none_or(|only| only == name.namespace)))
        .collect()
}

pub(super) fn stored<'a>(name: &ObjectRef, cluster: &'a Cluster) -> Option<Selecting<'a>> {
    if kinds::of(name)? == &kinds::SERVICES.kind {
        return cluster
            .objects(&kinds::SERVICES)
            .get(&name.namespace, &name.name)
            .map(Selecting::Service);
    }
    let kind = MonitorKind::named(&name.kind)?;
    Some(Selecting::Monitor(kind, cluster.monitor(kind, &name.namespace, &name.name)?))
}

/// Whether it is a monitor, or a Service with scrape annotations, that a policy matches and that a
/// scraper is there for.
pub fn is_judged(name: &ObjectRef, context: Context) -> bool {
    let policy_for = |labels| policy_for(&name.namespace, labels, context);
    match stored(name, context.cluster).filter(|_| !context.cluster.scrapers.is_empty()) {
        Some(Selecting::Monitor(_, monitor)) => policy_for(&monitor.labels).is_some(),
        Some(Selecting::Service(service)) => policy_for(&service.labels).is_some_and(|policy| {
            !settings::read(&service.annotations, &policy.spec.prefix).is_empty()
        }),
        None => false,
    }
}

/// For one of the [`subjects`].
pub fn audit_subject(name: &ObjectRef, context: Context) -> Vec<Finding> {
    match stored(name, context.cluster) {
        Some(object) => Adviser::of_audit(&Site::of(context)).about(name, &object),
        None => scrapers::audit(name, context).into_iter().collect(),
    }
}

/// For a workload, a Service or a monitor of an apply, once all of that is in the index.
pub fn judge_applied(name: &ObjectRef, patience: Patience, context: Context) -> Vec<Finding> {
    let (site, cluster) = (Site::of(context), context.cluster);
    let adviser = Adviser::of_change(&site, patience);
    if let Some(object) = stored(name, cluster) {
        return adviser.about(name, &object);
    }
    let pod_set = cluster.workload(name).and_then(Workload::editable_pod_set);
    let sample = pod_set.map(|pod_set| Sample::of_stored(pod_set, cluster).planned(&site));
    sample.map(|sample| adviser.about_workload(&sample)).unwrap_or_default()
}

pub fn audit(pod_set: PodSetRef, context: Context) -> Vec<Finding> {
    let Some(policy) = policy(pod_set, context) else { return Vec::new() };
    let (site, cluster) = (Site::of(context), context.cluster);
    let plan_for = |pod: &Pod| Plan::of(pod_set, pod, &policy.spec.prefix, &site);
    let cohorts = running(pod_set, cluster).into_iter();
    let mut plans: Vec<_> = cohorts.map(|cohort| (cohort, plan_for(&pod_of(cohort)))).collect();
    let mut findings = Vec::new();
    if knows_services(context) {
        findings.extend(pods_behind(pod_set, &plans, policy, cluster));
    }

    plans.truncate(1);
    let plan = plans.pop().map_or_else(|| plan_for(&pod_from(pod_set)), |(_, plan)| plan);
    let copy = plan.for_template(pod_set, !plan.had.is_empty(), cluster);
    findings.extend(plan.warnings(pod_set, &copy, policy));
    findings.extend(advise_on_settings(pod_set, policy, &site));
    if pod_set.replicas > 0 && pod_set.progress != Progress::Finished {
        let sample = Sample { pod: plan.pod_with(&copy), pod_set: Some(pod_set) };
        findings.extend(Adviser::of_audit(&site).about_workload(&sample));
    }
    findings
}

/// Running pods whose copy is missing, out of date or harmful. Where no scraper reads annotations,
/// that is of no consequence.
fn pods_behind(
    pod_set: PodSetRef,
    plans: &[(Cohort, Plan)],
    policy: &Policy,
    cluster: &Cluster,
) -> Option<Finding> {
    let (mut names, mut first) = (Vec::new(), None);
    for (cohort, plan) in plans.iter().filter(|(_, plan)| plan.verdict != Verdict::NoReader) {
        let wanted = plan.for_pod(pod_set, cluster).unwrap_or_default();
        if !plan.had.changes_to(&wanted, &cohort.shape.annotations).is_empty() {
            names.extend(cohort.members.iter().map(|member| member.name.clone()));
            first.get_or_insert((plan, wanted));
        }
    }
    names.sort_unstable();
    let (plan, wanted) = first?;
    let (code, message) = match plan.verdict {
        Verdict::Harmful { harm, can_leave_in_place } if plan.had == plan.offered => {
            let code = if harm == Harm::Doubles { Code::ScrapeTwice } else { Code::ScrapeNoTarget };
            (code, wording::harmful_copy(pod_set, &names, &plan.had, harm, can_leave_in_place))
        }
        _ => (Code::ScrapePodsBehind, wording::behind(pod_set, &names, &wanted)),
    };
    Some(Finding::new(policy, Severity::Warn, code, message))
}
