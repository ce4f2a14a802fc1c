//! A pod that is scraped twice, or whose annotations get it no target.

use super::fix::{Fix, ServiceFix, confirmed};
use super::problem::{Cause, Fault, LastStep, Problem, rule_of};
use super::{monitors, proposal};
use crate::engine::rules::scrape::offer::Offer;
use crate::engine::rules::scrape::sample::Sample;
use crate::engine::rules::scrape::settings::{self, Settings};
use crate::engine::rules::scrape::site::{Site, Surroundings};
use crate::engine::rules::scrape::{Copied, opts_out};
use crate::model::scraping::{Action, Dropped, MonitorKind, Origin, Pod, Rule, Scrapes, Target};
use crate::objects::labels::Labels;
use crate::objects::ports::{ContainerPort, DeclaredPorts};
use crate::objects::scrape::label_name;
use crate::objects::workload::IntOrString;

/// A fix with more steps is not looked for.
const MOST_REMOVED: usize = 3;

pub struct Judged<'a> {
    pub sample: &'a Sample<'a>,
    pub prefix: &'a str,
    pub site: &'a Site<'a>,
    pub around: &'a Surroundings<'a>,
    pub scrapes: &'a Scrapes<'a>,
}

impl Judged<'_> {
    pub fn problem(&self) -> Option<Problem> {
        let is_known = !self.around.scrapers.is_empty() && self.around.is_complete;
        match self.scrapes.doubles() {
            Some(doubles) => self.twice(&doubles),
            None if is_known && self.scrapes.is_empty() => self.no_target(),
            None => None,
        }
    }

    fn twice(&self, doubles: &[&Target]) -> Option<Problem> {
        let first = doubles.first()?;
        let is_mended = |after: &Scrapes| {
            after.like(first).count() == 1
                && self.scrapes.targets.iter().all(|target| after.has(target))
        };
        let removals: Vec<_> = doubles
            .iter()
            .take(MOST_REMOVED + 1)
            .map(|target| self.way_to_remove(target, doubles))
            .collect();
        let causes = (0..removals.len()).filter_map(|kept| {
            let others = removals.iter().enumerate().filter(|(position, _)| *position != kept);
            others.map(|(_, fix)| fix.clone()).collect::<Option<_>>().map(Fix::All)
        });
        let mut fixes = confirmed(causes, self.sample, self.site, is_mended);
        if fixes.is_empty() {
            fixes = confirmed(keep_only(doubles, self.sample), self.sample, self.site, is_mended);
        }
        let fault = Fault::Twice {
            scraper: first.route.scraper.clone(),
            port: first.url.port,
            path: first.url.path().into(),
            ways: doubles.iter().map(|target| (&target.route).into()).collect(),
        };
        Some(Problem { subject: self.sample.reference(), fault, fixes })
    }

    /// A monitor that serves others too is never the one to go.
    fn way_to_remove(&self, Target { route, .. }: &Target, doubles: &[&Target]) -> Option<Fix> {
        let service = self.around.service_of(route);
        if route.job.reads_annotations(self.prefix) {
            let annotations =
                service.map_or(&self.sample.pod.annotations, |(_, own)| &own.annotations);
            let key = settings::switch(&settings::read(annotations, self.prefix))?.key.clone();
            return Some(match service {
                Some((name, _)) => Fix::Service((*name).into(), ServiceFix::RemoveAnnotation(key)),
                None => Fix::RemovePodAnnotation { key },
            });
        }
        let name = route.job.monitor.as_ref()?;
        let (kind, monitor) = (MonitorKind::named(&name.kind)?, self.site.monitor(name)?);
        let (key, _) = monitor.spec.selector.wanted().last()?;
        let has_other_way = doubles.iter().any(|own| own.route.job.monitor != route.job.monitor);
        let judged = monitors::Judged { kind, name, monitor, site: self.site };
        if has_other_way && judged.selects_only(self.sample) {
            return Some(Fix::DeleteMonitor(name.clone()));
        }
        Some(Fix::Service(service?.0.into(), ServiceFix::RemoveLabel(key.into())))
    }

    fn no_target(&self) -> Option<Problem> {
        let (pod, wish) = (&self.sample.pod, self.wish()?);
        let is_mended = |after: &Scrapes| !after.targets.is_empty() && after.doubles().is_none();
        let (cause, fixes) = if self.around.reads_annotations(&pod.namespace, self.prefix) {
            // A copy that would not help was not made, and its absence is not the cause.
            let copied = self.sample.with_any_copy(self.site);
            let scrapes = self.around.scrape(&copied);
            let furthest = self.furthest(&scrapes, &copied);
            let cause = furthest.map_or(Cause::NotDiscovered, |dropped| {
                Cause::Dropped(Box::new(LastStep::of(dropped, self.sample, self.around)))
            });
            (cause, confirmed(self.ways_in(&wish, furthest), self.sample, self.site, is_mended))
        } else {
            let scrapers = self.around.scrapers.iter().map(|jobs| jobs.scraper.clone());
            let monitors = proposal::monitors(self.sample, &wish, self.around, self.site);
            let mut fixes = confirmed(monitors, self.sample, self.site, is_mended);
            fixes.truncate(1);
            (Cause::NoReader(scrapers.collect()), fixes)
        };
        Some(Problem { subject: self.sample.reference(), fault: Fault::NoTarget(cause), fixes })
    }

    /// Among the jobs for annotations, of those that find the pod or its Service annotated if any do.
    fn furthest<'s>(&self, scrapes: &'s Scrapes, pod: &Pod) -> Option<&'s Dropped<'s>> {
        let is_asked = |dropped: &Dropped| {
            let service = self.around.service_of(&dropped.route);
            let annotations = service.map_or(&pod.annotations, |(_, own)| &own.annotations);
            settings::ask_for_scraping(&settings::read(annotations, self.prefix))
        };
        let readers =
            scrapes.dropped.iter().filter(|own| own.route.job.reads_annotations(self.prefix));
        readers.rev().max_by_key(|own| (is_asked(own), !self.is_at_switch(own), own.step))
    }

    fn is_at_switch(&self, dropped: &Dropped) -> bool {
        rule_of(dropped).is_some_and(|rule| rule.reads_switch(self.prefix))
    }

    /// The settings by which the pod or one of its Services asks for scraping. `None` if none does.
    fn wish(&self) -> Option<Settings> {
        let Pod { annotations, containers, .. } = &self.sample.pod;
        // A mesh annotates every pod that it injects, which is no wish of the workload's.
        let written = self.sample.pod_set.map_or(annotations, |own| own.set.template.annotations());
        let own = settings::read(&Copied::recorded_in(written).removed_from(written), self.prefix);
        if settings::ask_for_scraping(&own) {
            return Some(own);
        }
        if own.contains_key("scrape") {
            return None;
        }
        let services = self.around.services.iter().filter(|(_, own)| !opts_out(&own.annotations));
        let offers =
            services.filter_map(|(name, own)| Offer::new(name, own, containers, self.prefix));
        offers.map(|offer| offer.settings).find(settings::ask_for_scraping)
    }

    fn ways_in(&self, wish: &Settings, furthest: Option<&Dropped>) -> Vec<Fix> {
        let mut fixes = Vec::new();
        let annotations: Labels = wish.values().map(|own| (&own.key, &own.value)).collect();
        let services = self.around.services.iter();
        if let Some(number) = settings::port(wish) {
            let targets = services.clone().flat_map(|(_, service)| &service.ports);
            let named = targets.filter_map(|port| match &port.target_port {
                Some(IntOrString::String(name)) => Some(name.clone()),
                _ => None,
            });
            let is_taken = self.sample.pod.containers.ports().any(|port| &*port.name == "metrics");
            let usual = if is_taken { "metrics-2" } else { "metrics" };
            let names = [usual.into()].into_iter().chain(named.take(2));
            fixes.extend(names.filter_map(|name| declare_port(&self.sample.pod, name, number)));
        }
        let annotate = ServiceFix::Annotate(annotations);
        fixes.extend(
            services.take(2).map(|(name, _)| Fix::Service((*name).into(), annotate.clone())),
        );
        fixes.extend(furthest.filter(|dropped| !self.is_at_switch(dropped)).and_then(remove_rule));
        fixes
    }
}

/// On the container that has the number already, or else on the first.
pub fn declare_port(pod: &Pod, name: Box<str>, number: i32) -> Option<Fix> {
    let mut containers = pod.containers.iter();
    let holder = containers.find(|own| own.ports.iter().any(|port| port.number == number));
    let container = holder.or_else(|| pod.containers.iter().next())?.name.clone();
    Some(Fix::DeclarePort { container, port: ContainerPort { name, number, ..Default::default() } })
}

pub fn remove_rule(dropped: &Dropped) -> Option<Fix> {
    let is_written = rule_of(dropped)?.origin == Origin::Written;
    is_written
        .then(|| Fix::RemoveRule { job: (*dropped.route.job.name).into(), step: dropped.step })
}

/// For a job that has the same target for each container: a rule that drops, of this workload's pods,
/// all but the container which declares the port.
fn keep_only(doubles: &[&Target], sample: &Sample) -> Option<Fix> {
    let (Target { route, url, .. }, pod) = (doubles.first()?, &sample.pod);
    let declares =
        |own: &&DeclaredPorts| own.ports.iter().any(|port| port.number == i32::from(url.port));
    let server = pod.containers.iter().find(declares).or_else(|| pod.containers.iter().next())?;
    let containers = doubles.iter().filter_map(|target| target.route.container.as_deref());
    let others: Vec<_> = containers.filter(|name| *name != &*server.name).collect();

    let mut wanted = vec![("__meta_kubernetes_namespace".to_owned(), pod.namespace.clone())];
    for (key, value) in sample.pod_set?.set.selector.as_ref()?.match_labels.iter() {
        wanted.push((label_name(&["__meta_kubernetes_pod_label_"], key), value.into()));
    }
    wanted.push(("__meta_kubernetes_pod_container_name".into(), format!("({})", others.join("|"))));
    let (sources, values): (Vec<_>, Vec<_>) =
        wanted.iter().map(|(name, value)| (&**name, &**value)).unzip();
    let rule = Rule::filter(Action::Drop, &sources, &values.join(";"), Origin::Written);
    Some(Fix::AddRule { job: (*route.job.name).into(), monitor: route.job.monitor.clone(), rule })
}
