//! A ServiceMonitor or a PodMonitor that yields no target.

use super::fix::{Fix, MonitorFix, ServiceFix, confirmed, labels_for};
use super::pods::{declare_port, remove_rule};
use super::problem::{Cause, Fault, LastStep, NotTaken, Problem, is_selected, rule_of};
use super::proposal::lasting;
use super::services::{pods_selector, stand_in};
use super::{Patience, knows_all_pods};
use crate::objects::labels::Labels;
use crate::objects::meta::ObjectRef;
use crate::objects::selector::Selector;
use crate::objects::service::Service;
use crate::objects::workload::Workload;
use crate::rules::scrape::knows_services;
use crate::rules::scrape::sample::Sample;
use crate::rules::scrape::site::{Site, Surroundings};
use crate::scraping::{
    Dropped, Monitor, MonitorKind, Origin, Pod, Program, Prometheus, Refusal, Scrapes,
};

/// One that selects more Services or kinds of pod is not judged.
const MOST_SELECTED: usize = 32;

pub struct Judged<'a> {
    pub kind: MonitorKind,
    pub name: &'a ObjectRef,
    pub monitor: &'a Monitor,
    pub site: &'a Site<'a>,
}

type Found = (Cause, Vec<Fix>);

impl<'a> Judged<'a> {
    pub fn problem(&self, patience: Patience) -> Option<Problem> {
        let (mut taking, mut refusing) = (Vec::new(), Vec::new());
        for (scraper, prometheus) in self.site.prometheuses() {
            match self.ask(scraper, prometheus, self.name, self.monitor) {
                Ok(()) => taking.push((scraper, prometheus)),
                Err(refusal) if self.may_reach(scraper) => {
                    refusing.push((scraper, prometheus, refusal))
                }
                Err(_) => {}
            }
        }
        let (cause, fixes) = match taking.iter().find(|(scraper, _)| self.may_reach(scraper)) {
            Some((scraper, prometheus)) => self.without_target(scraper, prometheus, patience)?,
            None if self.may_be_converted() => return None,
            None if refusing.is_empty() => self.forbidden(taking.first()?.0)?,
            None => self.not_taken(refusing)?,
        };
        Some(Problem { subject: self.name.to_string(), fault: Fault::NoTarget(cause), fixes })
    }

    /// A few of the pods that it selects.
    pub fn some_samples(&self) -> Vec<Sample<'a>> {
        let (mut found, site) = (Vec::new(), self.site);
        let namespaces = self.monitor.namespaces(&self.name.namespace);
        for (selector, namespace, name) in self.selections(namespaces).iter().take(2) {
            let home = namespace.unwrap_or(&self.name.namespace);
            found.extend(site.some_samples(selector, *namespace, (home, name)));
        }
        found
    }

    fn ask<'p>(
        &self,
        scraper: &ObjectRef,
        prometheus: &'p Prometheus,
        name: &ObjectRef,
        monitor: &Monitor,
    ) -> Result<(), Refusal<'p>> {
        self.site.placed(&name.namespace, scraper, |place| {
            prometheus.take_monitor(self.kind, monitor, place)
        })
    }

    /// Whether it is not ruled out that the scraper may list the pods that the monitor is for.
    fn may_reach(&self, scraper: &ObjectRef) -> bool {
        let own = &*self.name.namespace;
        let mut namespaces = self.monitor.namespaces(own).unwrap_or(vec![own]).into_iter();
        let scrapers = &self.site.context.cluster.scrapers;
        namespaces.any(|namespace| scrapers.may_list(scraper, namespace) == Some(true))
    }

    /// VictoriaMetrics's operator takes monitors too, and so may a Prometheus that is not seen.
    fn may_be_converted(&self) -> bool {
        let cluster = self.site.context.cluster;
        cluster.scrapers.counting().into_iter().any(|(name, scraper)| {
            scraper.is_made_by_an_operator()
                || (scraper.program == Program::Vmagent && cluster.own_jobs(name, scraper).is_err())
        })
    }

    fn forbidden(&self, scraper: &ObjectRef) -> Option<Found> {
        let namespace = *self.monitor.namespaces(&self.name.namespace)?.first()?;
        let is_refused =
            self.site.context.cluster.scrapers.may_list(scraper, namespace) == Some(false);
        is_refused.then(|| (Cause::Forbidden(scraper.clone(), namespace.into()), Vec::new()))
    }

    /// Of the Prometheus that comes nearest to taking it.
    fn not_taken(&self, refusing: Vec<(&ObjectRef, &Prometheus, Refusal)>) -> Option<Found> {
        let nearness = |refusal: &Refusal| match refusal {
            Refusal::Kind => 0,
            Refusal::Namespace(_) => 1,
            Refusal::Labels(_) => 2,
            Refusal::Invalid(_) => 3,
        };
        let nearest = refusing.into_iter().rev().max_by_key(|(.., refusal)| nearness(refusal));
        let (scraper, prometheus, refusal) = nearest?;
        let selector = prometheus.selectors(self.kind).map(|(selector, _)| selector);
        let labels = selector.map(|own| labels_for(own, &self.monitor.labels)).unwrap_or_default();
        let (why, fix) = match refusal {
            Refusal::Kind => (NotTaken::Kind, None),
            Refusal::Invalid(why) => (NotTaken::Invalid(why), None),
            Refusal::Labels(selector) => {
                (NotTaken::Labels(selector.clone()), Some(MonitorFix::Label(labels)))
            }
            Refusal::Namespace(selector) => (
                NotTaken::Namespace(selector.cloned()),
                Some(MonitorFix::Move(scraper.namespace.clone(), labels)),
            ),
        };
        let is_taken = |fix: &MonitorFix| {
            let (mut name, mut monitor) = (self.name.clone(), self.monitor.clone());
            fix.apply(&mut name, &mut monitor);
            self.ask(scraper, prometheus, &name, &monitor).is_ok()
        };
        let fixes = fix.filter(is_taken).map(|fix| Fix::Monitor(self.name.clone(), fix));
        Some((Cause::NotTaken(scraper.clone(), self.kind, why), fixes.into_iter().collect()))
    }

    /// Each selector of pods that it leads to, with its namespace and the name of its object.
    fn selections(
        &self,
        namespaces: Option<Vec<&'a str>>,
    ) -> Vec<(Selector, Option<&'a str>, &'a str)> {
        if self.kind == MonitorKind::PodMonitor {
            let each = places(namespaces).into_iter();
            return each
                .map(|place| (self.monitor.exact_selector(), place, &*self.name.name))
                .collect();
        }
        let each = self.services(namespaces).into_iter();
        each.filter_map(|(namespace, name, service)| {
            Some((pods_selector(service)?, Some(namespace), name))
        })
        .collect()
    }

    fn services(&self, namespaces: Option<Vec<&'a str>>) -> Vec<(&'a str, &'a str, &'a Service)> {
        let (selector, site) = (&self.monitor.spec.selector, self.site);
        let each = places(namespaces).into_iter();
        let all = each.flat_map(|place| site.services_labelled(selector, place));
        all.take(MOST_SELECTED + 1).collect()
    }

    fn without_target(
        &self,
        scraper: &ObjectRef,
        prometheus: &Prometheus,
        patience: Patience,
    ) -> Option<Found> {
        let (site, own) = (self.site, &*self.name.namespace);
        let namespaces = prometheus.namespaces(self.monitor, own);
        let selections = self.selections(namespaces.clone());
        let services = match self.kind {
            MonitorKind::PodMonitor => Vec::new(),
            _ => self.services(namespaces.clone()),
        };
        let is_beyond_the_model = services.len() > selections.len().min(MOST_SELECTED);
        if is_beyond_the_model || !knows_services(site.context) || !knows_all_pods(site.context) {
            return None;
        }
        let mut samples = selections.iter().flat_map(|(selector, namespace, name)| {
            site.samples(selector, *namespace, (namespace.unwrap_or(own), name))
        });
        let mut nearest = None;
        for sample in samples.by_ref().take(MOST_SELECTED) {
            site.context
                .cluster
                .scrapers
                .may_list(scraper, &sample.pod.namespace)
                .filter(|may| *may)?;
            let found = self.dropped_from(&sample).ok()?;
            nearest = nearest.or(found);
        }
        if samples.next().is_some() {
            return None;
        }
        nearest.or_else(|| match services.first() {
            Some(service) => self.without_pods(*service, patience),
            None => self.selecting_nothing(namespaces, patience),
        })
    }

    /// Why it drops this pod, if it selects it. An error if it has a target there, or may have.
    fn dropped_from(&self, sample: &Sample) -> Result<Option<Found>, ()> {
        let around = self.site.around(&sample.pod);
        let scrapes = around.scrape(&sample.pod);
        if self.has_target(&scrapes) || scrapes.is_cut_short {
            return Err(());
        }
        let own = scrapes
            .dropped
            .iter()
            .filter(|dropped| dropped.route.job.monitor.as_ref() == Some(self.name));
        let furthest = own.filter(|dropped| is_selected(dropped)).rev().max_by_key(|own| own.step);
        let service =
            around.services.iter().find(|(_, own)| self.monitor.spec.selector.matches(&own.labels));
        let Some(dropped) = furthest else {
            let is_lost = self.kind == MonitorKind::ServiceMonitor && service.is_some();
            return Ok(is_lost.then(|| (Cause::NotDiscovered, Vec::new())));
        };
        let candidates = self.ways_in(dropped, sample, &around);
        let fixes = confirmed(candidates, sample, self.site, |after| self.has_target(after));
        Ok(Some((Cause::Dropped(Box::new(LastStep::of(dropped, sample, &around))), fixes)))
    }

    fn has_target(&self, scrapes: &Scrapes) -> bool {
        scrapes.targets.iter().any(|target| target.route.job.monitor.as_ref() == Some(self.name))
    }

    fn ways_in(&self, dropped: &Dropped, sample: &Sample, around: &Surroundings) -> Vec<Fix> {
        let Some(rule) = rule_of(dropped).filter(|rule| rule.origin == Origin::Port) else {
            return remove_rule(dropped).into_iter().collect();
        };
        let (pod, wanted) = (&sample.pod, rule.regex());
        let service =
            around.services.iter().find(|(name, _)| Some(*name) == dropped.route.service).copied();
        let mut ports: Vec<(&str, i32)> = match service {
            Some((_, service)) => {
                service.ports.iter().map(|port| (&*port.name, port.port)).collect()
            }
            None => pod.containers.ports().map(|port| (&*port.name, port.number)).collect(),
        };
        // Any port would give a target, so where one is the likely one, only that is offered.
        let is_likely = |(name, number): &(&str, i32)| {
            number.to_string() == wanted || name.contains("metrics") || name.contains("prom")
        };
        if ports.iter().any(is_likely) {
            ports.retain(is_likely);
        }
        let mut fixes = Vec::from_iter(match wanted.parse() {
            Ok(number) => declare_port(pod, "metrics".into(), number),
            Err(_) => undeclared_port(pod, around)
                .and_then(|number| declare_port(pod, wanted.into(), number)),
        });
        for (name, number) in ports.into_iter().take(2) {
            fixes.push(match (name, service) {
                ("", Some((service, _))) if wanted.parse::<i32>().is_err() => Fix::Service(
                    service.into(),
                    ServiceFix::NamePort { number, name: wanted.into() },
                ),
                ("", _) => Fix::Monitor(self.name.clone(), MonitorFix::TargetPort(number)),
                _ => Fix::Monitor(self.name.clone(), MonitorFix::Port(name.into())),
            });
        }
        fixes
    }

    /// A port that the Service lacks is wrong whichever pods come.
    fn without_pods(
        &self,
        (namespace, name, service): (&str, &str, &Service),
        patience: Patience,
    ) -> Option<Found> {
        let found = self.dropped_from(&stand_in(namespace, name, service)).ok().flatten();
        let names_service_ports =
            self.monitor.endpoints().all(|endpoint| !endpoint.port.is_empty());
        let is_of_port =
            |(cause, _): &Found| matches!(cause, Cause::Dropped(drop) if drop.is_of_port());
        found.filter(|found| names_service_ports && is_of_port(found)).or_else(|| {
            let cause = Cause::ServiceWithoutPods(format!("{namespace}/{name}"));
            (patience == Patience::None).then(|| (cause, Vec::new()))
        })
    }

    fn selecting_nothing(
        &self,
        namespaces: Option<Vec<&'a str>>,
        patience: Patience,
    ) -> Option<Found> {
        let mut fixes = Vec::new();
        for (fix, sample) in self.near_misses(namespaces.as_deref()) {
            let fix = Fix::Monitor(self.name.clone(), fix);
            fixes.extend(confirmed([fix], &sample, self.site, |after| self.has_target(after)));
        }
        if patience == Patience::MoreMayCome && fixes.is_empty() {
            return None;
        }
        let namespaces = namespaces.map(|all| all.into_iter().map(Into::into).collect());
        Some((
            Cause::SelectsNothing(self.kind, self.monitor.spec.selector.clone(), namespaces),
            fixes,
        ))
    }

    /// What it seems to be meant for, each with one of its pods: an object of its own name, a Service
    /// whose pods have its labels, or what it would select in another namespace.
    fn near_misses(&self, namespaces: Option<&[&'a str]>) -> Vec<(MonitorFix, Sample<'a>)> {
        let (site, ObjectRef { namespace: own, name, .. }) = (self.site, self.name);
        let home = namespaces.and_then(|all| all.first().copied()).unwrap_or(own);
        let (cluster, selector) = (site.context.cluster, &self.monitor.spec.selector);
        let mut found = Vec::new();
        let workloads = cluster.workloads_behind(home, name).flat_map(Workload::pod_sets);
        for pod_set in
            workloads.filter(|set| set.stem() == name || selector.matches(set.template.labels()))
        {
            let sample = Sample::of_stored(pod_set, cluster);
            let labels: Option<&Labels> = match self.kind {
                MonitorKind::PodMonitor => {
                    pod_set.set.selector.as_ref().map(|own| &own.match_labels)
                }
                _ => site
                    .services_selecting(home, &sample.pod.labels)
                    .first()
                    .map(|(_, own)| &own.labels),
            };
            let labels = labels.filter(|labels| !labels.is_empty());
            found.extend(labels.map(|labels| (MonitorFix::Select(lasting(labels)), sample)));
        }
        for (selector, namespace, name) in self.selections(None).iter().take(1) {
            let sample = site.running_samples(selector, *namespace).next();
            let is_namesake =
                |sample: &Sample| *name == self.name.name && sample.pod.name.starts_with(name);
            let sample = sample.filter(is_namesake);
            found.extend(
                sample.map(|sample| (MonitorFix::LookIn(sample.pod.namespace.clone()), sample)),
            );
        }
        found
    }
}

/// A port that a Service forwards to, and that no container declares.
fn undeclared_port(pod: &Pod, around: &Surroundings) -> Option<i32> {
    let ports = around.services.iter().flat_map(|(_, service)| &service.ports);
    let mut targets = ports.filter_map(|port| port.target(&pod.containers));
    targets.find(|number| pod.containers.ports().all(|own| own.number != *number))
}

fn places(namespaces: Option<Vec<&str>>) -> Vec<Option<&str>> {
    namespaces.map_or(vec![None], |named| named.into_iter().map(Some).collect())
}
