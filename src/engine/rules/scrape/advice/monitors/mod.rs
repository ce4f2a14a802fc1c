//! A ServiceMonitor or a PodMonitor that yields no target.
//!
//! A Prometheus must take it, which is judged here. Then it must select something, for which see
//! `selection`, and last its jobs must keep a pod, for which see `targets`.

mod selection;
mod targets;

use super::Patience;
use super::fix::{Fix, MonitorFix, confirmed, labels_for};
use super::problem::{Cause, Fault, NotTaken, Problem};
use crate::engine::rules::scrape::sample::Sample;
use crate::engine::rules::scrape::site::Site;
use crate::model::scraping::{Monitor, MonitorKind, Program, Prometheus, Refusal, Scrapes};
use crate::objects::meta::ObjectRef;

pub struct Judged<'a> {
    pub kind: MonitorKind,
    pub name: &'a ObjectRef,
    pub monitor: &'a Monitor,
    pub site: &'a Site<'a>,
}

type Found = (Cause, Vec<Fix>);

impl Judged<'_> {
    pub fn problem(&self, patience: Patience) -> Option<Problem> {
        let (mut taking, mut refusing) = (Vec::new(), Vec::new());
        for (scraper, prometheus) in self.site.prometheuses() {
            match self.ask(scraper, prometheus, self.name, self.monitor) {
                Ok(()) => taking.push((scraper, prometheus)),
                Err(refusal) if self.reaches(scraper) => {
                    refusing.push((scraper, prometheus, refusal))
                }
                Err(_) => {}
            }
        }
        let (cause, fixes) = match taking.iter().find(|(scraper, _)| self.reaches(scraper)) {
            Some((scraper, prometheus)) => self.without_target(scraper, prometheus, patience)?,
            None if self.may_be_converted() => return None,
            None if refusing.is_empty() => self.forbidden(taking.first()?.0)?,
            None => self.not_taken(refusing)?,
        };
        Some(Problem { subject: self.name.clone(), fault: Fault::NoTarget(cause), fixes })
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

    /// Whether the scraper may list the pods of a namespace that the monitor looks in.
    fn reaches(&self, scraper: &ObjectRef) -> bool {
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
        let fix = fix.and_then(|fix| self.completed(fix, scraper, prometheus));
        Some((Cause::NotTaken(scraper.clone(), self.kind, why), fix.into_iter().collect()))
    }

    /// With what else the monitor needs once the Prometheus takes it. `None` if that is not known, or
    /// if it would then double a target.
    fn completed(
        &self,
        fix: MonitorFix,
        scraper: &ObjectRef,
        prometheus: &Prometheus,
    ) -> Option<Fix> {
        let (mut name, mut monitor) = (self.name.clone(), self.monitor.clone());
        fix.apply(&mut name, &mut monitor);
        self.ask(scraper, prometheus, &name, &monitor).ok()?;

        let mut site = self.site.clone();
        site.monitors.extend([(self.name.clone(), None), (name.clone(), Some(monitor.clone()))]);
        let taken = Judged { name: &name, monitor: &monitor, site: &site, ..*self };
        let mut all = vec![Fix::Monitor(self.name.clone(), fix)];
        if let Some((_, more)) = taken.without_target(scraper, prometheus, Patience::MoreMayCome) {
            all.push(more.into_iter().next()?);
        }
        let is_once = |sample: &Sample| {
            let is_mended = |after: &Scrapes| after.doubles().is_none();
            !confirmed([Fix::All(all.clone())], sample, self.site, is_mended).is_empty()
        };
        taken.some_samples().iter().all(is_once).then_some(Fix::All(all))
    }
}
