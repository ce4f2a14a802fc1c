//! Whether a monitor's jobs keep any of the pods that it selects, and which step drops them if not.

use super::selection::{MOST_SELECTED, Selection};
use super::{Found, Judged};
use crate::engine::rules::scrape::advice::fix::{Fix, MonitorFix, ServiceFix, confirmed};
use crate::engine::rules::scrape::advice::pods::{declare_port, remove_rule};
use crate::engine::rules::scrape::advice::problem::{Cause, LastStep, is_selected, rule_of};
use crate::engine::rules::scrape::advice::proposal::is_for_metrics;
use crate::engine::rules::scrape::advice::services::stand_in;
use crate::engine::rules::scrape::advice::{Patience, knows_all_pods};
use crate::engine::rules::scrape::knows_services;
use crate::engine::rules::scrape::sample::Sample;
use crate::engine::rules::scrape::site::Surroundings;
use crate::model::scraping::{Dropped, MonitorKind, Origin, Pod, Prometheus, Scrapes};
use crate::objects::meta::ObjectRef;

/// What a monitor does with one pod.
enum Fate {
    /// Or it may.
    Scrapes,
    PassesOver,
    Drops(Found),
}

impl Judged<'_> {
    pub(super) fn without_target(
        &self,
        scraper: &ObjectRef,
        prometheus: &Prometheus,
        patience: Patience,
    ) -> Option<Found> {
        let context = self.site.context;
        let namespaces = prometheus.namespaces(self.monitor, &self.name.namespace);
        // One that is for whatever may come, such as any annotated pod, is right to find nothing.
        let is_for_all = self.monitor.spec.selector.wanted().next().is_none();
        if (is_for_all && namespaces.is_none())
            || !knows_services(context)
            || !knows_all_pods(context)
        {
            return None;
        }
        let selections = self.selections(namespaces.clone());
        if selections.len() > MOST_SELECTED || selections.iter().any(|own| own.selector.is_none()) {
            return None;
        }
        let found = match (self.fate_of_all(scraper, &selections), selections.first()) {
            (Fate::Scrapes, _) => return None,
            (Fate::Drops(found), _) => found,
            (Fate::PassesOver, Some(own)) if own.service.is_some() => {
                self.without_pods(own, patience)?
            }
            (Fate::PassesOver, _) => self.selecting_nothing(scraper, namespaces, patience)?,
        };
        (!is_for_all || found.0.is_of_port()).then_some(found)
    }

    fn fate_of_all(&self, scraper: &ObjectRef, selections: &[Selection]) -> Fate {
        let samples = selections.iter().filter_map(|own| {
            Some(self.site.samples(own.selector.as_ref()?, own.namespace, self.namesake_of(own)))
        });
        let (scrapers, mut fate) = (&self.site.context.cluster.scrapers, Fate::PassesOver);
        for (position, sample) in samples.flatten().enumerate() {
            if position == MOST_SELECTED
                || scrapers.may_list(scraper, &sample.pod.namespace) != Some(true)
            {
                return Fate::Scrapes;
            }
            match (self.fate_of(&sample), &fate) {
                (Fate::Scrapes, _) => return Fate::Scrapes,
                (first, Fate::PassesOver) => fate = first,
                _ => {}
            }
        }
        fate
    }

    fn fate_of(&self, sample: &Sample) -> Fate {
        let around = self.site.around(&sample.pod);
        let scrapes = around.scrape(&sample.pod);
        if self.has_target(&scrapes) || scrapes.is_cut_short || around.is_cut_short {
            return Fate::Scrapes;
        }
        let is_own = |dropped: &&Dropped| {
            dropped.route.job.monitor.as_ref() == Some(self.name) && is_selected(dropped)
        };
        match scrapes.dropped.iter().filter(is_own).rev().max_by_key(|dropped| dropped.step) {
            Some(dropped) => {
                let candidates = self.ways_in(dropped, sample, &around);
                let fixes =
                    confirmed(candidates, sample, self.site, |after| self.has_target(after));
                Fate::Drops((
                    Cause::Dropped(Box::new(LastStep::of(dropped, sample, &around))),
                    fixes,
                ))
            }
            None if self.kind == MonitorKind::ServiceMonitor => {
                Fate::Drops((Cause::NotDiscovered, Vec::new()))
            }
            None => Fate::PassesOver,
        }
    }

    pub(super) fn has_target(&self, scrapes: &Scrapes) -> bool {
        scrapes.targets.iter().any(|target| target.route.job.monitor.as_ref() == Some(self.name))
    }

    fn ways_in(&self, dropped: &Dropped, sample: &Sample, around: &Surroundings) -> Vec<Fix> {
        let Some(rule) = rule_of(dropped).filter(|rule| rule.origin == Origin::Port) else {
            return remove_rule(dropped).into_iter().collect();
        };
        let (pod, wanted) = (&sample.pod, rule.regex());
        let service = around.service_of(&dropped.route);
        let mut ports: Vec<(&str, i32)> = match service {
            Some((_, service)) => {
                service.ports.iter().map(|port| (&*port.name, port.port)).collect()
            }
            None => pod.containers.ports().map(|port| (&*port.name, port.number)).collect(),
        };
        // Any port would give a target, so where one is the likely one, only that is offered.
        let is_likely =
            |(name, number): &(&str, i32)| number.to_string() == wanted || is_for_metrics(name);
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
    fn without_pods(&self, selection: &Selection, patience: Patience) -> Option<Found> {
        let (namespace, name) = (selection.namespace?, selection.name);
        let names_service_ports =
            self.monitor.endpoints().all(|endpoint| !endpoint.port.is_empty());
        match self.fate_of(&stand_in(namespace, name, selection.service?)) {
            Fate::Drops(found) if names_service_ports && found.0.is_of_port() => Some(found),
            _ if patience == Patience::MoreMayCome => None,
            _ => Some((Cause::ServiceWithoutPods(format!("{namespace}/{name}")), Vec::new())),
        }
    }
}

/// A port that a Service forwards to, and that no container declares.
fn undeclared_port(pod: &Pod, around: &Surroundings) -> Option<i32> {
    let ports = around.services.iter().flat_map(|(_, service)| &service.ports);
    let mut targets = ports.filter_map(|port| port.target(&pod.containers));
    targets.find(|number| pod.containers.ports().all(|own| own.number != *number))
}
