//! Today's targets of one pod, for `plimsoll explain`.

use serde::Serialize;

use super::advice::{self, Adviser, Patience};
use super::audit::stored;
use super::sample::{Sample, pod_of, running};
use super::site::Site;
use crate::engine::finding::Finding;
use crate::engine::rules::Context;
use crate::model::scraping::{Scrapes, Target};
use crate::objects::meta::ObjectRef;
use crate::objects::workload::PodSetRef;

#[derive(Default)]
pub struct Explanation {
    /// The pod that stands for them all. `None` if there is none, or no scraper counts for it.
    pub pod: Option<String>,
    pub targets: Vec<Scrape>,
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Scrape {
    pub scraper: String,
    pub job: String,
    pub port: u16,
    pub path: String,
    /// The Service through which the job finds the pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
    /// A rule goes by something that is not known, and may drop it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unsure: bool,
    #[serde(skip)]
    pub is_double: bool,
}

impl Explanation {
    /// With `is_new`, of the pod that the template makes. Otherwise of one that runs, if one does.
    pub fn of_pods(pod_set: PodSetRef, is_new: bool, context: Context) -> Self {
        let (cluster, name) = (context.cluster, &pod_set.meta().name);
        let itself =
            cluster.pods.get(pod_set.namespace(), name).filter(|_| pod_set.workload.kind.is_pod());
        let cohort =
            itself.map(|(cohort, _)| cohort).or_else(|| running(pod_set, cluster).first().copied());
        let sample = match cohort.filter(|_| !is_new) {
            Some(cohort) => Sample { pod: pod_of(cohort), pod_set: Some(pod_set) },
            None => Sample::of_template(pod_set, cluster),
        };
        let site = Site { workload: is_new.then_some(pod_set), ..Site::of(context) };
        let findings =
            Adviser::of_change(&site, Patience::None).about_workload(&sample.planned(&site));
        Self { findings, ..Self::of_sample(&sample, &site) }
    }

    /// For a Service or a monitor in the index. Its pod is one that has a target, if any has.
    pub fn of_selecting(name: &ObjectRef, context: Context) -> Option<Self> {
        let (object, site) = (stored(name, context.cluster)?, Site::of(context));
        let samples = advice::some_samples(name, &object, &site);
        let each = samples.iter().map(|sample| Self::of_sample(sample, &site));
        let shown = each.min_by_key(|own| own.targets.is_empty()).unwrap_or_default();
        Some(Self {
            findings: Adviser::of_change(&site, Patience::None).about(name, &object),
            ..shown
        })
    }

    fn of_sample(sample: &Sample, site: &Site) -> Self {
        let around = site.around(&sample.pod);
        let scrapes = around.scrape(&sample.pod);
        let targets = scrapes.targets.iter().map(|target| Scrape::of(target, &scrapes)).collect();
        Self {
            pod: (!around.scrapers.is_empty()).then(|| sample.owner()),
            targets,
            findings: Vec::new(),
        }
    }
}

impl Scrape {
    fn of(target @ Target { route, url, is_sure, .. }: &Target, all: &Scrapes) -> Self {
        Self {
            scraper: route.scraper.to_string(),
            job: (*route.job.name).into(),
            port: url.port,
            path: url.path().into(),
            service: route.service.map(Into::into),
            unsure: !is_sure,
            is_double: all.like(target).count() > 1,
        }
    }
}
