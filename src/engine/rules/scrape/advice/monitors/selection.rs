//! What a monitor selects, and what it seems to be meant for if that is nothing.

use super::{Found, Judged};
use crate::engine::rules::scrape::advice::Patience;
use crate::engine::rules::scrape::advice::fix::{Fix, MonitorFix, confirmed};
use crate::engine::rules::scrape::advice::problem::Cause;
use crate::engine::rules::scrape::advice::proposal::lasting;
use crate::engine::rules::scrape::advice::services::pods_selector;
use crate::engine::rules::scrape::sample::Sample;
use crate::model::scraping::MonitorKind;
use crate::objects::labels::Labels;
use crate::objects::meta::ObjectRef;
use crate::objects::selector::Selector;
use crate::objects::service::Service;
use crate::objects::workload::{PodSetRef, Workload};

/// A monitor that selects more Services, or more shapes of pod, is not judged.
pub(super) const MOST_SELECTED: usize = 32;

/// Some pods that a monitor leads to: those of one Service, or of one namespace.
pub(super) struct Selection<'a> {
    /// `None` if the index cannot tell which pods the Service has.
    pub selector: Option<Selector>,
    /// `None` is every namespace.
    pub namespace: Option<&'a str>,
    /// The Service's, or else the monitor's.
    pub name: &'a str,
    pub service: Option<&'a Service>,
}

impl<'a> Judged<'a> {
    /// A few of the pods that it selects.
    pub fn some_samples(&self) -> Vec<Sample<'a>> {
        let selections = self.selections(self.monitor.namespaces(&self.name.namespace));
        let each = selections.iter().take(2).filter_map(|selection| {
            let (selector, namesake) = (selection.selector.as_ref()?, self.namesake_of(selection));
            Some(self.site.some_samples(selector, selection.namespace, namesake))
        });
        each.flatten().collect()
    }

    /// Whether every pod that it selects is of the same workload as this one.
    pub fn selects_only(&self, sample: &Sample) -> bool {
        let selections = self.selections(self.monitor.namespaces(&self.name.namespace));
        selections.len() <= MOST_SELECTED
            && selections.iter().all(|own| {
                own.selector.as_ref().is_some_and(|selector| {
                    let samples =
                        self.site.some_samples(selector, own.namespace, self.namesake_of(own));
                    samples.iter().all(|other| other.owner() == sample.owner())
                })
            })
    }

    /// Within these namespaces, or with `None` all. It stops once there are too many.
    pub(super) fn selections(&self, namespaces: Option<Vec<&'a str>>) -> Vec<Selection<'a>> {
        let places = namespaces.map_or(vec![None], |named| named.into_iter().map(Some).collect());
        let within = |namespace| {
            if self.kind == MonitorKind::PodMonitor {
                let selector = Some(self.monitor.exact_selector());
                return vec![Selection {
                    selector,
                    namespace,
                    name: &self.name.name,
                    service: None,
                }];
            }
            let services = self.site.services_labelled(&self.monitor.spec.selector, namespace);
            let each =
                services.into_iter().take(MOST_SELECTED + 1).map(|(namespace, name, service)| {
                    let selector = pods_selector(service);
                    Selection { selector, namespace: Some(namespace), name, service: Some(service) }
                });
            each.collect()
        };
        places.into_iter().flat_map(within).take(MOST_SELECTED + 1).collect()
    }

    /// The namespace and the name that the workload of those pods is likely to have.
    pub(super) fn namesake_of(&self, selection: &Selection<'a>) -> (&'a str, &'a str) {
        (selection.namespace.unwrap_or(&self.name.namespace), selection.name)
    }

    pub(super) fn selecting_nothing(
        &self,
        scraper: &ObjectRef,
        namespaces: Option<Vec<&'a str>>,
        patience: Patience,
    ) -> Option<Found> {
        let home = namespaces.as_ref().and_then(|all| all.first().copied());
        let mut near_misses = self.other_selectors(home.unwrap_or(&self.name.namespace));
        // Anywhere else, a namesake may well be another installation of the same chart.
        if patience == Patience::None || self.name.namespace == scraper.namespace {
            near_misses.extend(self.other_namespace());
        }
        let mut fixes = Vec::new();
        for (fix, sample) in near_misses {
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

    /// For a workload of its own name, or for one whose pods have the labels that it asks of a Service.
    fn other_selectors(&self, namespace: &'a str) -> Vec<(MonitorFix, Sample<'a>)> {
        let (cluster, name) = (self.site.context.cluster, &self.name.name);
        let is_meant = |pod_set: &PodSetRef| {
            pod_set.stem() == name || self.monitor.spec.selector.matches(pod_set.template.labels())
        };
        let meant =
            cluster.workloads_behind(namespace, name).flat_map(Workload::pod_sets).filter(is_meant);
        let each = meant.filter_map(|pod_set| {
            let labels = self.labels_to_select(pod_set).filter(|labels| !labels.is_empty())?;
            Some((MonitorFix::Select(lasting(labels)), Sample::of_stored(pod_set, cluster)))
        });
        each.collect()
    }

    fn labels_to_select(&self, pod_set: PodSetRef<'a>) -> Option<&'a Labels> {
        if self.kind == MonitorKind::PodMonitor {
            return Some(&pod_set.set.selector.as_ref()?.match_labels);
        }
        let services = self.site.services_selecting(pod_set.namespace(), pod_set.template.labels());
        Some(&services.first()?.1.labels)
    }

    /// Where it would select something of its own name.
    fn other_namespace(&self) -> Option<(MonitorFix, Sample<'a>)> {
        let selection = self.selections(None).into_iter().find(|own| own.name == self.name.name)?;
        let sample = self.site.running_samples(&selection.selector?, selection.namespace).next()?;
        let fix = MonitorFix::LookIn(sample.pod.namespace.clone());
        sample.pod.name.starts_with(selection.name).then_some((fix, sample))
    }
}
