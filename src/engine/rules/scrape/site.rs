//! What surrounds a pod: the Services that select it, and the jobs of the scrapers that count for it.
//!
//! An object under review is not in the index yet, and neither is a fix that is being tried. So a
//! [`Site`] lays those over the index.

use std::borrow::Cow;

use crate::engine::policy::Annotated;
use crate::engine::rules::Context;
use crate::model::cluster::kinds;
use crate::model::scraping::{
    self, Job, JobList, Monitor, MonitorKind, Pod, Prometheus, Role, Route, Rule, Scraper, Scrapes,
    Source, Whereabouts,
};
use crate::objects::deadline::checkpoint;
use crate::objects::labels::Labels;
use crate::objects::meta::ObjectRef;
use crate::objects::selector::Selector;
use crate::objects::service::Service;
use crate::objects::workload::PodSetRef;

/// A scraper with more jobs for one pod counts as one whose jobs are not known.
const MOST_JOBS: usize = 256;

#[derive(Clone)]
pub(super) struct Site<'a> {
    pub context: Context<'a>,
    /// Each takes the place of the stored one of its name. A later one comes first.
    pub services: Vec<(ObjectRef, Service)>,
    /// The same, with `None` for one that is deleted.
    pub monitors: Vec<(ObjectRef, Option<Monitor>)>,
    pub workload: Option<PodSetRef<'a>>,
    /// To the job of this name.
    pub edit: Option<(String, Edit)>,
}

#[derive(Clone)]
pub(super) enum Edit {
    Prepend(Rule),
    Remove(usize),
}

pub(super) struct Surroundings<'a> {
    pub services: Vec<(&'a str, &'a Service)>,
    pub scrapers: Vec<JobList<'a>>,
    /// Some scraper's jobs cannot be read, and no policy says what they do.
    pub has_unknown_jobs: bool,
    /// Every job has been seen, so a target that the model lacks does not exist.
    pub is_complete: bool,
    /// There were too many jobs to go through.
    pub is_cut_short: bool,
}

impl<'a> Site<'a> {
    pub fn of(context: Context<'a>) -> Self {
        Self { context, services: Vec::new(), monitors: Vec::new(), workload: None, edit: None }
    }

    /// By name.
    pub fn services_selecting(&self, namespace: &str, labels: &Labels) -> Vec<(&str, &Service)> {
        let mut found = self.context.cluster.services_selecting(namespace, labels);
        for (name, service) in self.services.iter().filter(|(name, _)| name.namespace == namespace)
        {
            found.retain(|(stored, _)| *stored != name.name);
            found.extend(service.selects(labels).then_some((&*name.name, service)));
            found.sort_unstable_by_key(|(name, _)| *name);
        }
        found
    }

    /// With their namespaces and names. `None` is every namespace.
    pub fn services_labelled(
        &self,
        selector: &Selector,
        namespace: Option<&str>,
    ) -> Vec<(&str, &str, &Service)> {
        let mut found = self.context.cluster.services_labelled(selector, namespace);
        for (ObjectRef { namespace: home, name, .. }, service) in &self.services {
            found.retain(|stored| (stored.0, stored.1) != (home, name));
            if namespace.is_none_or(|only| only == home) && selector.matches(&service.labels) {
                found.insert(0, (home, name, service));
            }
        }
        found
    }

    pub fn service(&self, name: &ObjectRef) -> Option<&Service> {
        let changed = self.services.iter().rfind(|(own, _)| own == name).map(|(_, own)| own);
        changed.or_else(|| {
            self.context.cluster.objects(&kinds::SERVICES).get(&name.namespace, &name.name)
        })
    }

    pub fn monitor(&self, name: &ObjectRef) -> Option<&Monitor> {
        if let Some((_, changed)) = self.monitors.iter().rfind(|(own, _)| own == name) {
            return changed.as_ref();
        }
        self.context.cluster.monitor(MonitorKind::named(&name.kind)?, &name.namespace, &name.name)
    }

    /// Every monitor that selects a pod or one of its Services, and maybe others.
    pub fn monitors_near(
        &self,
        namespace: &str,
        pod: Option<&Labels>,
        services: &[(&str, &Service)],
    ) -> Vec<(MonitorKind, ObjectRef, &Monitor)> {
        let of_services =
            services.iter().map(|(_, own)| (MonitorKind::ServiceMonitor, &own.labels));
        let selected = of_services.chain(pod.map(|labels| (MonitorKind::PodMonitor, labels)));
        let mut names: Vec<_> = self.monitors.iter().map(|(name, _)| name.clone()).collect();
        for (kind, labels) in selected {
            let near = self.context.cluster.monitors_near(kind, namespace, labels).into_iter();
            names.extend(near.map(|(namespace, name, _)| monitor_name(kind, namespace, name)));
        }
        names.sort_unstable();
        names.dedup();
        let each = names.into_iter().filter_map(|name| {
            let (kind, monitor) = (MonitorKind::named(&name.kind)?, self.monitor(&name)?);
            Some((kind, name, monitor))
        });
        each.collect()
    }

    pub fn around(&self, pod: &Pod) -> Surroundings<'_> {
        let cluster = self.context.cluster;
        let services = self.services_selecting(&pod.namespace, &pod.labels);
        let mut around = Surroundings {
            services,
            scrapers: Vec::new(),
            has_unknown_jobs: false,
            is_complete: true,
            is_cut_short: false,
        };
        for (name, scraper) in cluster.scrapers.reaching(&pod.namespace) {
            let own = cluster.own_jobs(name, scraper);
            around.is_complete &= own.is_ok() && cluster.gaps_of(scraper).next().is_none();
            let own = own.ok().map(|jobs| jobs.iter().map(Cow::Borrowed).collect());
            let own: Option<Vec<_>> = own.or_else(|| declared_jobs(name, self.context));
            around.has_unknown_jobs |= own.is_none();

            let mut jobs = own.unwrap_or_default();
            if let Source::Monitors(prometheus) = &scraper.source {
                jobs.extend(self.monitors_jobs(name, prometheus, pod, &around.services));
            }
            if jobs.len() > MOST_JOBS {
                (around.has_unknown_jobs, around.is_complete, around.is_cut_short) =
                    (true, false, true);
                jobs.truncate(MOST_JOBS);
            }
            self.apply_edit(&mut jobs);
            around.scrapers.push(JobList { scraper: name, program: scraper.program, jobs });
        }
        around
    }

    fn monitors_jobs(
        &self,
        scraper: &ObjectRef,
        prometheus: &Prometheus,
        pod: &Pod,
        services: &[(&str, &Service)],
    ) -> Vec<Cow<'static, Job>> {
        let mut jobs = Vec::new();
        for (kind, name, monitor) in self.monitors_near(&pod.namespace, Some(&pod.labels), services)
        {
            let take = |place: Whereabouts| prometheus.take_monitor(kind, monitor, place).is_ok();
            if jobs.len() <= MOST_JOBS && self.placed(&name.namespace, scraper, take) {
                jobs.extend(prometheus.jobs(kind, &name, monitor).take(MOST_JOBS + 1));
            }
        }
        let configs = self.context.cluster.objects(&kinds::SCRAPE_CONFIGS);
        for (namespace, name, config) in configs.with_names() {
            let take = |place: Whereabouts| prometheus.take_scrape_config(config, place).is_ok();
            if config.may_concern(&pod.namespace, services, &scraper.namespace)
                && self.placed(namespace, scraper, take)
            {
                let name = monitor_name(MonitorKind::ScrapeConfig, namespace, name);
                jobs.push(prometheus.job(&name, config));
            }
        }
        jobs.into_iter().map(Cow::Owned).collect()
    }

    /// Calls `ask` with where a monitor of this namespace is, as a scraper sees it.
    pub fn placed<T>(
        &self,
        namespace: &str,
        scraper: &ObjectRef,
        ask: impl FnOnce(Whereabouts) -> T,
    ) -> T {
        checkpoint();
        ask(Whereabouts {
            is_beside_prometheus: namespace == scraper.namespace,
            namespace_labels: &self.context.cluster.namespace_labels(namespace),
        })
    }

    /// Those that take monitors.
    pub fn prometheuses(&self) -> impl Iterator<Item = (&'a ObjectRef, &'a Prometheus)> + use<'a> {
        self.context.cluster.scrapers.iter().filter_map(|(name, scraper)| match scraper {
            Scraper { source: Source::Monitors(prometheus), .. } => Some((name, &**prometheus)),
            _ => None,
        })
    }

    fn apply_edit(&self, jobs: &mut [Cow<Job>]) {
        let Some((name, edit)) = &self.edit else { return };
        for job in jobs.iter_mut().filter(|job| *job.name == **name) {
            match edit {
                Edit::Prepend(rule) => job.to_mut().rules.insert(0, rule.clone()),
                Edit::Remove(step) if *step < job.rules.len() => {
                    drop(job.to_mut().rules.remove(*step))
                }
                Edit::Remove(_) => {}
            }
        }
    }
}

/// A monitor has one name, in whichever version it was sent.
pub(super) fn monitor_name(kind: MonitorKind, namespace: &str, name: &str) -> ObjectRef {
    ObjectRef::new(kinds::of_monitor(kind).api_version, kind.name(), namespace, name)
}

/// `None` if no policy says what the scraper reads.
pub(super) fn declared_jobs(
    scraper: &ObjectRef,
    context: Context,
) -> Option<Vec<Cow<'static, Job>>> {
    context.policies.scrape.iter().find_map(|policy| {
        let mut declared = policy.spec.scrapers.iter();
        let own =
            declared.find(|own| own.namespace == scraper.namespace && own.name == scraper.name)?;
        let roles = [(Annotated::Pods, Role::Pod), (Annotated::Services, Role::EndpointSlice)];
        let read = roles.into_iter().filter(|(annotated, _)| own.reads.contains(annotated));
        Some(
            read.map(|(_, role)| Cow::Owned(Job::for_annotations(role, &policy.spec.prefix)))
                .collect(),
        )
    })
}

impl<'a> Surroundings<'a> {
    /// The one through which a job came upon the pod.
    pub fn service_of(&self, route: &Route) -> Option<(&'a str, &'a Service)> {
        self.services.iter().copied().find(|(name, _)| Some(*name) == route.service)
    }

    pub fn scrape(&self, pod: &Pod) -> Scrapes<'_> {
        scraping::scrape(pod, &self.services, &self.scrapers)
    }

    /// Whether any job that looks into the namespace goes by scrape annotations.
    pub fn reads_annotations(&self, namespace: &str, prefix: &str) -> bool {
        self.scrapers.iter().any(|JobList { scraper, jobs, .. }| {
            let mut watching = jobs.iter().filter(|job| job.watches(namespace, &scraper.namespace));
            watching.any(|job| job.reads_annotations(prefix))
        })
    }
}
