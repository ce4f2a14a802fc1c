//! A change that may mend a problem. It is offered only once the model has been run with it.

use serde_json::Value;

use crate::engine::rules::scrape::sample::Sample;
use crate::engine::rules::scrape::site::{Edit, Site};
use crate::model::scraping::{Endpoint, Monitor, NamespaceSelector, Pod, Rule, Scrapes};
use crate::objects::Json;
use crate::objects::labels::Labels;
use crate::objects::meta::ObjectRef;
use crate::objects::ports::ContainerPort;
use crate::objects::selector::Selector;
use crate::objects::service::Service;

const MOST_TRIED: usize = 16;
const MOST_OFFERED: usize = 3;

#[derive(Clone, PartialEq)]
pub enum Fix {
    RemovePodAnnotation {
        key: String,
    },
    DeclarePort {
        container: Box<str>,
        port: ContainerPort,
    },
    /// The Service is one of the pod's namespace.
    Service(String, ServiceFix),
    Monitor(ObjectRef, MonitorFix),
    DeleteMonitor(ObjectRef),
    /// With its manifest.
    AddMonitor(ObjectRef, Value),
    /// Before the other rules of a job, which may be a monitor's.
    AddRule {
        job: String,
        monitor: Option<ObjectRef>,
        rule: Rule,
    },
    RemoveRule {
        job: String,
        step: usize,
    },
    All(Vec<Fix>),
}

#[derive(Clone, PartialEq)]
pub enum ServiceFix {
    RemoveAnnotation(String),
    RemoveLabel(String),
    Annotate(Labels),
    Select(Labels),
    NamePort { number: i32, name: Box<str> },
}

#[derive(Clone, PartialEq)]
pub enum MonitorFix {
    Label(Labels),
    /// To this namespace, with these labels added. It goes on looking where it did.
    Move(String, Labels),
    LookIn(String),
    Select(Labels),
    Port(Box<str>),
    TargetPort(i32),
}

/// Those of the `candidates` after which `is_mended` holds for the pod, with the copy that it has then.
pub fn confirmed(
    candidates: impl IntoIterator<Item = Fix>,
    sample: &Sample,
    site: &Site,
    is_mended: impl Fn(&Scrapes) -> bool,
) -> Vec<Fix> {
    let works = |fix: &Fix| {
        let (mut sample, mut site) = (sample.clone(), site.clone());
        fix.apply(&mut sample.pod, &mut site).is_some() && {
            let pod = sample.planned(&site).pod;
            is_mended(&site.around(&pod).scrape(&pod))
        }
    };
    let mut fixes = Vec::new();
    for fix in candidates.into_iter().take(MOST_TRIED) {
        if fixes.len() < MOST_OFFERED && !fixes.contains(&fix) && works(&fix) {
            fixes.push(fix);
        }
    }
    fixes
}

impl Fix {
    /// `None` if what it changes is not there.
    fn apply(&self, pod: &mut Pod, site: &mut Site) -> Option<()> {
        match self {
            Self::RemovePodAnnotation { key } => {
                pod.annotations = pod.annotations.filtered(|own| own != key);
            }
            Self::DeclarePort { container, port } => {
                if pod.containers.ports().any(|own| own.name == port.name) {
                    return None;
                }
                let mut containers: Vec<_> = pod.containers.iter().cloned().collect();
                let ports = &mut containers.iter_mut().find(|own| own.name == *container)?.ports;
                ports.retain(|own| own.number != port.number);
                ports.push(port.clone());
                pod.containers = containers.into_iter().collect();
            }
            Self::Service(name, fix) => {
                let name = ObjectRef::new("v1", "Service", &pod.namespace, name);
                let mut service = site.service(&name)?.clone();
                fix.apply(&mut service);
                site.services.push((name, service));
            }
            Self::Monitor(name, fix) => {
                let (mut new_name, mut monitor) = (name.clone(), site.monitor(name)?.clone());
                fix.apply(&mut new_name, &mut monitor);
                site.monitors.extend([(name.clone(), None), (new_name, Some(monitor))]);
            }
            Self::All(all) => all.iter().try_for_each(|fix| fix.apply(pod, site))?,
            Self::DeleteMonitor(name) => site.monitors.push((name.clone(), None)),
            Self::AddMonitor(name, manifest) => {
                site.monitors.push((name.clone(), Some(Json::Tree(manifest).read().ok()?)));
            }
            Self::AddRule { job, rule, .. } => {
                site.edit = Some((job.clone(), Edit::Prepend(rule.clone())));
            }
            Self::RemoveRule { job, step } => site.edit = Some((job.clone(), Edit::Remove(*step))),
        }
        Some(())
    }
}

impl ServiceFix {
    fn apply(&self, service: &mut Service) {
        match self {
            Self::RemoveAnnotation(key) => {
                service.annotations = service.annotations.filtered(|own| own != key);
            }
            Self::RemoveLabel(key) => service.labels = service.labels.filtered(|own| own != key),
            Self::Annotate(added) => service.annotations = united(&service.annotations, added),
            Self::Select(labels) => service.selector = labels.clone(),
            Self::NamePort { number, name } => {
                let named = service.ports.iter_mut().filter(|port| port.port == *number);
                named.for_each(|port| port.name = name.clone());
            }
        }
    }
}

impl MonitorFix {
    pub fn apply(&self, name: &mut ObjectRef, monitor: &mut Monitor) {
        let looking_in = |namespace: &str| NamespaceSelector {
            any: false,
            match_names: [namespace.into()].into(),
        };
        match self {
            Self::Label(added) => monitor.labels = united(&monitor.labels, added),
            Self::Move(namespace, added) => {
                if monitor.spec.namespace_selector == NamespaceSelector::default() {
                    monitor.spec.namespace_selector = looking_in(&name.namespace);
                }
                name.namespace.clone_from(namespace);
                monitor.labels = united(&monitor.labels, added);
            }
            Self::LookIn(namespace) => monitor.spec.namespace_selector = looking_in(namespace),
            Self::Select(labels) => {
                monitor.spec.selector =
                    Selector { match_labels: labels.clone(), ..Selector::default() };
            }
            Self::Port(port) => set_port(monitor, |endpoint| endpoint.port = (**port).into()),
            Self::TargetPort(number) => {
                set_port(monitor, |endpoint| endpoint.target_port = number.to_string().into());
            }
        }
    }
}

/// Of its first endpoint.
fn set_port(monitor: &mut Monitor, set: impl FnOnce(&mut Endpoint)) {
    if let Some(endpoint) = monitor.endpoints_mut().next() {
        (endpoint.port, endpoint.port_number, endpoint.target_port) = Default::default();
        set(endpoint);
    }
}

fn united(own: &Labels, added: &Labels) -> Labels {
    added.iter().fold(own.clone(), |all, (key, value)| all.with(key, value))
}

/// The labels to add to `own`, so that the selector may match them.
pub fn labels_for(selector: &Selector, own: &Labels) -> Labels {
    let unmet = selector.match_expressions.iter().filter(|rule| !rule.matches(own));
    let unmet = unmet.map(|rule| (&*rule.key, rule.values.first().map_or("true", |value| value)));
    let lacking = selector.match_labels.iter().filter(|(key, value)| own.get(key) != Some(value));
    lacking.chain(unmet).collect::<std::collections::BTreeMap<_, _>>().into_iter().collect()
}
