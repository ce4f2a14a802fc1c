//! Discovery, relabelling and the merging of equal targets, for one pod.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::credential::{hidden, hidden_if_suspect};
use super::discovery::{Discovered, Discoverer, POD_IP, Pod};
use super::job::{Discovery, Job, PROBED, Role};
use super::label_set::{ANYTHING, LabelSet, is_unknown};
use super::relabel::{Fate, relabel};
use super::rule::PARAMETER;
use super::scraper::Program;
use crate::objects::meta::ObjectRef;
use crate::objects::redact::HIDDEN;
use crate::objects::service::Service;

const ADDRESS: &str = "__address__";
/// For one pod.
const MOST_TARGETS: usize = 512;
const MOST_DROPPED: usize = 16_384;

/// One scraper, with those of its jobs that may concern the pod.
pub struct JobList<'a> {
    pub scraper: &'a ObjectRef,
    pub program: Program,
    pub jobs: Vec<Cow<'a, Job>>,
}

/// What the scrapers make of one pod.
#[derive(Default)]
pub struct Scrapes<'a> {
    /// With doubles kept.
    pub targets: Vec<Target<'a>>,
    pub dropped: Vec<Dropped<'a>>,
    /// A job scrapes the address of one of its Services, which may lead to this pod.
    is_behind_an_address: bool,
    /// There were too many to go through.
    pub is_cut_short: bool,
}

/// How a job came upon the pod.
#[derive(Clone)]
pub struct Route<'a> {
    pub scraper: &'a ObjectRef,
    pub job: &'a Job,
    /// `None` for the role `pod`.
    pub service: Option<&'a str>,
    pub container: Option<Box<str>>,
}

pub struct Target<'a> {
    pub route: Route<'a>,
    pub url: Url,
    /// The address names no port.
    pub has_default_port: bool,
    /// No rule decided by something that is not known.
    pub is_sure: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Url {
    pub port: u16,
    path: String,
    is_https: bool,
    host: String,
    query: Vec<(String, String)>,
}

pub struct Dropped<'a> {
    pub route: Route<'a>,
    /// The position of the rule. Past the last one, it is the address that is of no use.
    pub step: usize,
    /// What the rule read.
    pub value: String,
}

/// `services` are those that select the pod.
pub fn scrape<'a>(
    pod: &Pod,
    services: &[(&'a str, &'a Service)],
    scrapers: &'a [JobList],
) -> Scrapes<'a> {
    let mut scrapes = Scrapes::default();
    let mut last: Option<Discoverer> = None;
    for JobList { scraper, program, jobs } in scrapers {
        last.take_if(|last| last.program() != *program);
        let discoverer = &*last.get_or_insert_with(|| Discoverer::new(pod, services, *program));
        for job in jobs {
            let mut run = Run { scraper, job, discoverer, services, seen: BTreeSet::new() };
            run.add_to(&mut scrapes);
        }
    }
    scrapes
}

/// One job on one pod.
struct Run<'a, 'd> {
    scraper: &'a ObjectRef,
    job: &'a Job,
    discoverer: &'d Discoverer<'d>,
    services: &'d [(&'a str, &'a Service)],
    /// The final labels of its targets so far.
    seen: BTreeSet<BTreeMap<String, String>>,
}

impl<'a> Run<'a, '_> {
    fn add_to(&mut self, scrapes: &mut Scrapes<'a>) {
        let (namespace, home) = (&self.discoverer.pod.namespace, &self.scraper.namespace);
        scrapes.is_behind_an_address |=
            self.services.iter().any(|(name, _)| self.job.names_service(namespace, name, home));
        for discovery in self.job.discovery.iter().filter(|own| own.watches(namespace, home)) {
            for discovered in self.discoverer.targets(discovery.role) {
                if scrapes.targets.len() >= MOST_TARGETS || scrapes.dropped.len() >= MOST_DROPPED {
                    scrapes.is_cut_short = true;
                    return;
                }
                self.add_target(discovery, discovered, scrapes);
            }
        }
    }

    fn add_target(&mut self, discovery: &Discovery, found: &Discovered, scrapes: &mut Scrapes<'a>) {
        let Some(mut labels) = first_labels(self.discoverer, discovery, found) else { return };
        let (job, program) = (self.job, self.discoverer.program());
        job.presets().for_each(|(name, value)| labels.set(name, value));
        let fate = relabel(&mut labels, job);

        if discovery.role == Role::Service {
            let is_unchanged = Some(labels.get(ADDRESS)) == found.labels.get(ADDRESS);
            let is_kept = !matches!(fate, Fate::Dropped(..));
            scrapes.is_behind_an_address |=
                is_kept && (is_unchanged || labels.get(PROBED).is_empty());
            return;
        }
        let service = found.service.and_then(|at| self.services.get(at)).map(|(name, _)| *name);
        let route =
            Route { scraper: self.scraper, job, service, container: found.container.clone() };
        let is_sure = match fate {
            Fate::Dropped(step, value) => {
                return scrapes.dropped.push(Dropped { route, step, value });
            }
            Fate::Kept => {
                !is_unknown(labels.get(ADDRESS))
                    && !labels.get("__metrics_path__").contains(ANYTHING)
            }
            Fate::Unsure => false,
        };
        let Some((url, has_default_port)) = Url::of(&labels, program) else {
            let address = labels.get(ADDRESS).replace(POD_IP, "<pod>");
            let value = format!("{}://{address}", labels.get("__scheme__"));
            return scrapes.dropped.push(Dropped { route, step: job.rules.len(), value });
        };
        if has_default_port && program != Program::Prometheus3 {
            labels.set(ADDRESS, format!("{}:{}", url.host, url.port));
        }
        if self.seen.insert(final_labels(&labels)) {
            scrapes.targets.push(Target { route, url, has_default_port, is_sure });
        }
    }
}

/// `None` if the job's selectors keep the target from being discovered. On the roles for endpoints,
/// a selector of pods or Services only takes away the labels of those that it leaves out.
fn first_labels<'d>(
    discoverer: &'d Discoverer,
    discovery: &Discovery,
    found: &'d Discovered,
) -> Option<LabelSet<'d>> {
    let (Pod { namespace, name, labels, .. }, role) = (discoverer.pod, discovery.role);
    let has_pod = role != Role::Service && discovery.lists(Role::Pod, namespace, name, labels);
    let pod = has_pod.then(|| discoverer.pod_labels());
    let attaches = discovery.attach_metadata.is_some();
    let Some(position) = found.service else {
        return Some(LabelSet::new([Some(&found.labels), Some(pod?), None], attaches));
    };

    let (name, service) = discoverer.services.get(position)?;
    let lists = |role| discovery.lists(role, namespace, name, &service.labels);
    if !lists(role) || (pod.is_none() && found.is_extra_port) {
        return None;
    }
    let service = discoverer.service_labels(position).filter(|_| lists(Role::Service));
    let mut labels = LabelSet::new([Some(&found.labels), pod, service], attaches);
    if pod.is_none() {
        let of_container = found.labels.iter().filter(|(name, _)| name.contains("_pod_container_"));
        of_container.for_each(|(name, _)| labels.set(name, ""));
    }
    Some(labels)
}

/// Two targets of one job are merged if these agree.
fn final_labels(labels: &LabelSet) -> BTreeMap<String, String> {
    let kept = labels.iter().filter(|(name, _)| !name.starts_with("__meta_"));
    let mut all: BTreeMap<_, _> = kept.map(|(name, value)| (name.into(), value.into())).collect();
    all.entry("instance".to_owned()).or_insert_with(|| labels.get(ADDRESS).to_owned());
    all
}

impl Url {
    /// With whether its port is the scheme's. `None` for an address that nothing could be sent to.
    fn of(labels: &LabelSet, program: Program) -> Option<(Self, bool)> {
        let (mut scheme, mut address) = (labels.get("__scheme__"), labels.get(ADDRESS));
        let mut path = labels.get("__metrics_path__");
        if program == Program::Vmagent {
            (scheme, address) = address.split_once("://").unwrap_or((scheme, address));
            (address, path) = address.split_once('/').unwrap_or((address, path));
        }
        let is_usable = matches!(scheme, "http" | "https") || is_unknown(scheme);
        if !is_usable || address.is_empty() || address.contains('/') {
            return None;
        }
        let is_https = scheme == "https";
        let written = address.rsplit_once(':').filter(|_| !address.ends_with(']'));
        let (host, port) = match written {
            Some((host, port)) if !is_unknown(port) => (host, port.parse().ok()?),
            _ => (address, if is_https { 443 } else { 80 }),
        };
        let parameters = labels.iter().filter(|(name, _)| name.starts_with(PARAMETER));
        let mut query: Vec<_> =
            parameters.map(|(name, value)| (name.into(), hidden(value).into())).collect();
        query.sort_unstable();
        let path = hidden_if_suspect(path);
        let path = ["/", path.strip_prefix('/').unwrap_or(&path)].concat();
        Some((Self { port, path, is_https, host: host.into(), query }, written.is_none()))
    }

    pub fn path(&self) -> &str {
        if is_unknown(&self.path) { HIDDEN } else { &self.path }
    }

    /// Whether it is the pod itself that is asked, and not a proxy or a prober.
    pub fn is_direct(&self) -> bool {
        self.host == POD_IP
    }
}

impl Target<'_> {
    /// Whether one scraper gets the same metrics from both. Two scrapers each keep their own series,
    /// and two endpoints of one monitor may share the metrics out.
    fn repeats(&self, other: &Target) -> bool {
        let (own, others) = (self.route.job, other.route.job);
        let share_them_out = own.picks_metrics
            && others.picks_metrics
            && own.monitor == others.monitor
            && own.name != others.name;
        self.route.scraper == other.route.scraper && self.url == other.url && !share_them_out
    }
}

impl<'a> Scrapes<'a> {
    /// The targets that are the same as this one, which may be among them.
    pub fn like<'s>(&'s self, target: &'s Target) -> impl Iterator<Item = &'s Target<'a>> {
        self.targets.iter().filter(|own| own.repeats(target))
    }

    pub fn has(&self, target: &Target) -> bool {
        self.like(target).next().is_some()
    }

    pub fn surely_has(&self, target: &Target) -> bool {
        self.like(target).any(|own| own.is_sure)
    }

    /// The first targets that are sure to repeat each other.
    pub fn doubles(&self) -> Option<Vec<&Target<'a>>> {
        let sure = self.targets.iter().filter(|target| target.is_sure && target.url.is_direct());
        let mut groups = sure.map(|target| self.like(target).filter(|own| own.is_sure).collect());
        groups.find(|group: &Vec<_>| group.len() > 1)
    }

    /// Whether it is certain that nothing scrapes the pod.
    pub fn is_empty(&self) -> bool {
        self.targets.is_empty() && !self.may_have_more()
    }

    pub fn may_have_more(&self) -> bool {
        self.is_behind_an_address || self.is_cut_short
    }
}
