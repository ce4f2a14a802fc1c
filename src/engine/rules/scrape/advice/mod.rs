//! Warns when a workload, a Service or a monitor is meant to be scraped and yields no target, or
//! yields one twice. None of it ever denies.
//!
//! A fault lies between several objects, so it is looked for when any of them changes, and worded
//! the same each time.

pub(super) mod fix;
mod monitors;
mod pods;
pub(super) mod problem;
mod proposal;
mod services;

use std::collections::BTreeSet;

use self::problem::Problem;
use super::sample::Sample;
use super::site::{Site, monitor_name};
use super::{Policy, opts_out, policy, policy_for, settings, wording};
use crate::engine::finding::{Finding, Severity};
use crate::engine::rules::Context;
use crate::model::cluster::kinds;
use crate::model::scraping::{Monitor, MonitorKind};
use crate::objects::meta::ObjectRef;
use crate::objects::service::Service;

/// Whether an object that selects nothing may only be early.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Patience {
    /// It is new, or an operator has yet to make its pods. It is warned about only if what it seems to
    /// be meant for is there already.
    MoreMayCome,
    None,
}

/// A Service or a monitor.
pub(super) enum Selecting<'a> {
    Service(&'a Service),
    Monitor(MonitorKind, &'a Monitor),
}

/// Gathers findings, each once.
pub(super) struct Adviser<'a> {
    site: &'a Site<'a>,
    patience: Patience,
    /// Every workload and monitor is judged in its own turn, as in an audit.
    has_others_judged: bool,
    /// The monitors that have been seen to have a target.
    yielding: BTreeSet<ObjectRef>,
    findings: Vec<Finding>,
}

impl<'a> Adviser<'a> {
    pub fn of_change(site: &'a Site, patience: Patience) -> Self {
        Self {
            site,
            patience,
            has_others_judged: false,
            yielding: BTreeSet::new(),
            findings: Vec::new(),
        }
    }

    pub fn of_audit(site: &'a Site) -> Self {
        Self { has_others_judged: true, ..Self::of_change(site, Patience::None) }
    }

    /// The sample has the copy that it is to have.
    pub fn about_workload(mut self, sample: &Sample) -> Vec<Finding> {
        let pod = &sample.pod;
        if self.site.context.cluster.scrapers.is_empty() {
            return Vec::new();
        }
        self.judge_pod(sample, None);
        let services = self.site.services_selecting(&pod.namespace, &pod.labels);
        self.judge_monitors_near(&pod.namespace, Some(sample), &services);
        self.findings
    }

    pub fn about(mut self, name: &ObjectRef, object: &Selecting) -> Vec<Finding> {
        match *object {
            Selecting::Service(service) => self.judge_service(name, service),
            Selecting::Monitor(kind, monitor) => {
                let name = monitor_name(kind, &name.namespace, &name.name);
                let judged = monitors::Judged { kind, name: &name, monitor, site: self.site };
                if let Some(policy) = self.judge_monitor(&judged, self.patience) {
                    self.judge_pods(judged.some_samples(), policy);
                }
            }
        }
        self.findings
    }

    fn judge_service(&mut self, name: &ObjectRef, service: &Service) {
        let (site, namespace) = (self.site, &*name.namespace);
        let Some(policy) = policy_for(namespace, &service.labels, site.context) else { return };
        let Some(selector) = services::pods_selector(service) else { return };
        let asks =
            settings::ask_for_scraping(&settings::read(&service.annotations, &policy.spec.prefix));
        if opts_out(&service.annotations) || (!asks && self.has_others_judged) {
            return;
        }
        let samples = site.some_samples(&selector, Some(namespace), (namespace, &name.name));
        if samples.is_empty() && asks {
            self.say(
                services::selecting_no_pod(name, selector.clone(), self.patience, site),
                policy,
            );
        }
        self.judge_pods(samples, policy);
        self.judge_monitors_near(namespace, None, &[(&name.name, service)]);
    }

    /// Those that select the pod or the Services by a label of theirs, and so are meant for them.
    fn judge_monitors_near(
        &mut self,
        namespace: &str,
        sample: Option<&Sample>,
        services: &[(&str, &Service)],
    ) {
        if self.has_others_judged {
            return;
        }
        let (site, pod) = (self.site, sample.map(|sample| &sample.pod.labels));
        for (kind, name, monitor) in site.monitors_near(namespace, pod, services) {
            let selector = &monitor.spec.selector;
            let selects = match kind {
                MonitorKind::PodMonitor => pod.is_some_and(|labels| selector.matches(labels)),
                _ => services.iter().any(|(_, service)| selector.matches(&service.labels)),
            };
            let looks_here =
                monitor.namespaces(&name.namespace).is_none_or(|all| all.contains(&namespace));
            let is_meant = selects && looks_here && selector.wanted().next().is_some();
            if is_meant && !self.yielding.contains(&name) {
                let judged = monitors::Judged { kind, name: &name, monitor, site };
                self.judge_monitor(&judged, Patience::MoreMayCome);
            }
        }
    }

    /// Returns the policy that matches it.
    fn judge_monitor(
        &mut self,
        judged: &monitors::Judged,
        patience: Patience,
    ) -> Option<&'a Policy> {
        let policy = policy_for(&judged.name.namespace, &judged.monitor.labels, self.site.context)?;
        self.site.prometheuses().next()?;
        self.say(judged.problem(patience), policy);
        Some(policy)
    }

    fn judge_pods(&mut self, samples: Vec<Sample>, policy: &Policy) {
        for sample in samples {
            if !(self.has_others_judged && sample.pod_set.is_some()) {
                self.judge_pod(&sample.planned(self.site), Some(policy));
            }
        }
    }

    /// A pod with no workload goes by the policy of what selects it.
    fn judge_pod(&mut self, sample: &Sample, of_selector: Option<&Policy>) {
        let site = self.site;
        let policy = match sample.pod_set {
            Some(pod_set) if opts_out(&pod_set.meta().annotations) => None,
            Some(pod_set) => policy(pod_set, site.context),
            None => of_selector,
        };
        let Some(policy) = policy.filter(|_| !opts_out(&sample.pod.annotations)) else { return };
        let around = &site.around(&sample.pod);
        let (scrapes, prefix) = (&around.scrape(&sample.pod), &policy.spec.prefix);
        self.yielding
            .extend(scrapes.targets.iter().filter_map(|own| own.route.job.monitor.clone()));
        self.say(pods::Judged { sample, prefix, site, around, scrapes }.problem(), policy);
    }

    fn say(&mut self, problem: Option<Problem>, policy: &Policy) {
        let Some(problem) = problem else { return };
        let (code, part) = problem.fault.key();
        let finding = Finding::new(policy, Severity::Warn, code, wording::problem(&problem))
            .about(problem.subject, part);
        if self.findings.iter().all(|said| said.key("") != finding.key("")) {
            self.findings.push(finding);
        }
    }
}

/// A few of the pods that an object selects.
pub(super) fn some_samples<'a>(
    name: &'a ObjectRef,
    object: &Selecting<'a>,
    site: &'a Site,
) -> Vec<Sample<'a>> {
    match *object {
        Selecting::Monitor(kind, monitor) => {
            monitors::Judged { kind, name, monitor, site }.some_samples()
        }
        Selecting::Service(service) => {
            let (selector, home) = (services::pods_selector(service), &*name.namespace);
            let samples =
                selector.map(|own| site.some_samples(&own, Some(home), (home, &name.name)));
            samples.unwrap_or_default()
        }
    }
}

/// Whether a selector that finds no pod and no template proves that there is none.
fn knows_all_pods(Context { cluster, .. }: Context) -> bool {
    !cluster.is_absent
        && cluster.gap(&kinds::PODS).is_none()
        && kinds::all().filter(|kind| kind.is_workload()).all(|kind| cluster.hidden(kind).is_none())
}
