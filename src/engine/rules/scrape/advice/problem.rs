//! What is wrong with how something is scraped.

use super::fix::Fix;
use crate::engine::finding::Code;
use crate::engine::rules::scrape::sample::Sample;
use crate::engine::rules::scrape::site::Surroundings;
use crate::model::scraping::{Dropped, MonitorKind, Origin, Route, Rule};
use crate::objects::meta::ObjectRef;
use crate::objects::ports::ContainerPort;
use crate::objects::selector::Selector;

pub struct Problem {
    /// The workload, Service or monitor.
    pub subject: ObjectRef,
    pub fault: Fault,
    /// Any one of these mends it in the model.
    pub fixes: Vec<Fix>,
}

pub enum Fault {
    Twice { scraper: ObjectRef, port: u16, path: String, ways: Vec<Way> },
    NoTarget(Cause),
}

/// One of the ways in which a scraper comes upon a pod.
#[derive(Clone)]
pub struct Way {
    pub job: String,
    pub monitor: Option<ObjectRef>,
    pub service: Option<String>,
    pub container: Option<Box<str>>,
}

pub enum Cause {
    /// None of these scrapers has a job for annotations.
    NoReader(Vec<ObjectRef>),
    /// Those that have one never come upon the pod.
    NotDiscovered,
    Dropped(Box<LastStep>),
    /// A Service, with its selector.
    SelectsNoPod(Selector),
    /// A monitor, with its selector and the namespaces that it looks in. `None` is all.
    SelectsNothing(MonitorKind, Selector, Option<Vec<String>>),
    /// The Service that a monitor selects.
    ServiceWithoutPods(String),
    /// The Prometheus does not take the monitor.
    NotTaken(ObjectRef, MonitorKind, NotTaken),
    /// The Prometheus may not list the pods of this namespace.
    Forbidden(ObjectRef, String),
}

pub enum NotTaken {
    Kind,
    Namespace(Option<Selector>),
    Labels(Selector),
    Invalid(String),
}

/// The step of a job at which a pod got furthest.
pub struct LastStep {
    pub scraper: ObjectRef,
    pub way: Way,
    /// The pod's, as a message names it.
    pub owner: String,
    /// With its position among the rules of the same origin. `None` if it is the address that is of
    /// no use.
    pub rule: Option<(usize, Rule)>,
    pub value: String,
    /// The names of the Service's ports, and the ports that the pod declares.
    pub service_ports: Vec<Box<str>>,
    pub pod_ports: Vec<ContainerPort>,
}

impl From<&Route<'_>> for Way {
    fn from(route: &Route) -> Self {
        Self {
            job: (*route.job.name).into(),
            monitor: route.job.monitor.clone(),
            service: route.service.map(Into::into),
            container: route.container.clone(),
        }
    }
}

/// The rule that dropped a target, if one did.
pub fn rule_of<'a>(dropped: &Dropped<'a>) -> Option<&'a Rule> {
    dropped.route.job.rules.get(dropped.step)
}

/// Whether a monitor got as far as the pod, and did not merely pass it over.
pub fn is_selected(dropped: &Dropped) -> bool {
    rule_of(dropped).is_none_or(|rule| rule.origin != Origin::Selector)
}

impl Fault {
    /// Its code, and what tells it from other faults of the same subject.
    pub fn key(&self) -> (Code, String) {
        let part = match self {
            Self::Twice { scraper, port, path, .. } => {
                return (Code::ScrapeTwice, format!("{scraper} :{port}{path}"));
            }
            Self::NoTarget(Cause::Dropped(step)) => format!("{} {}", step.way.job, step.owner),
            Self::NoTarget(Cause::NotTaken(by, ..) | Cause::Forbidden(by, _)) => by.to_string(),
            Self::NoTarget(_) => String::new(),
        };
        (Code::ScrapeNoTarget, part)
    }
}

impl Cause {
    /// Whether it is that a monitor names a port which is not there.
    pub fn is_of_port(&self) -> bool {
        let Self::Dropped(step) = self else { return false };
        step.rule.as_ref().is_some_and(|(_, rule)| rule.origin == Origin::Port)
    }
}

impl LastStep {
    pub fn of(dropped: &Dropped, sample: &Sample, around: &Surroundings) -> Self {
        let route = &dropped.route;
        let rule = rule_of(dropped).map(|rule| {
            let before = route.job.rules.iter().take(dropped.step);
            (before.filter(|other| other.origin == rule.origin).count(), rule.clone())
        });
        let service = around.service_of(route);
        let service_ports = service.iter().flat_map(|(_, service)| &service.ports);
        Self {
            scraper: route.scraper.clone(),
            way: route.into(),
            owner: sample.owner(),
            rule,
            value: dropped.value.clone(),
            service_ports: service_ports.map(|port| port.name.clone()).collect(),
            pod_ports: sample.pod.containers.ports().cloned().collect(),
        }
    }
}
