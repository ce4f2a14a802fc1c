//! Finds the monitors that may select a pod or a Service, and the Services that a monitor selects.

use std::sync::Arc;

use super::index::Cluster;
use super::kind::Kind;
use super::kinds;
use super::postings::{EVERY_NAMESPACE, Key, Needs};
use crate::model::scraping::{Monitor, MonitorKind};
use crate::objects::labels::Labels;
use crate::objects::selector::Selector;
use crate::objects::service::Service;

/// A namespace and a name.
pub(super) type FullName = Arc<(Box<str>, Box<str>)>;

/// An object after its namespace and its name, as `Objects::with_names` gives it.
type Named<'a, T> = (&'a str, &'a str, &'a T);

impl Cluster {
    pub fn monitor(&self, kind: MonitorKind, namespace: &str, name: &str) -> Option<&Monitor> {
        self.rows(Some(kinds::of_monitor(kind))).get(namespace, name)
    }

    /// Every monitor that selects an object of this namespace with these labels, and maybe others.
    pub fn monitors_near(
        &self,
        kind: MonitorKind,
        namespace: &str,
        labels: &Labels,
    ) -> Vec<Named<'_, Monitor>> {
        let kind = kinds::of_monitor(kind);
        let Some(filed) = self.across_namespaces.get(kind) else { return Vec::new() };
        let places = [namespace, EVERY_NAMESPACE].into_iter();
        let names = places.flat_map(|place| filed.under_any(Key::of_labels(labels), Some(place)));
        self.named(kind, names)
    }

    /// The Services that have these labels, in one namespace or in all.
    pub fn services_labelled(
        &self,
        selector: &Selector,
        namespace: Option<&str>,
    ) -> Vec<Named<'_, Service>> {
        let kind = &kinds::SERVICES.kind;
        let Some(filed) = self.across_namespaces.get(kind) else { return Vec::new() };
        let mut found: Vec<Named<Service>> =
            self.named(kind, filed.meeting(&Needs::of(selector), namespace));
        found.retain(|(home, _, service)| {
            namespace.is_none_or(|only| only == *home) && selector.matches(&service.labels)
        });
        found
    }

    fn named<'a, T: 'static>(
        &'a self,
        kind: &Kind,
        names: impl IntoIterator<Item = &'a FullName>,
    ) -> Vec<Named<'a, T>> {
        let each = names.into_iter().filter_map(|full| {
            let (namespace, name) = (&*full.0, &*full.1);
            Some((namespace, name, self.rows(Some(kind)).get(namespace, name)?))
        });
        each.collect()
    }

    pub(super) fn file_for_monitors(&mut self, kind: &'static Kind, namespace: &str, name: &str) {
        self.note_change_of_monitors(kind);
        let Some(filing) = self.filing(kind, namespace, name) else { return };
        let full = Arc::new((namespace.into(), name.into()));
        let filed = self.across_namespaces.entry(kind).or_default();
        match filing {
            Filing::Labels(labels) => {
                Key::of_labels(&labels).for_each(|key| filed.insert(key, namespace, &full));
            }
            Filing::Selector(selector, places) => {
                let needs = Needs::of(&selector);
                places.iter().for_each(|place| filed.insert_needing(&needs, place, &full));
            }
        }
    }

    pub(super) fn unfile_for_monitors(&mut self, kind: &Kind, namespace: &str, name: &str) {
        self.note_change_of_monitors(kind);
        let Some(filing) = self.filing(kind, namespace, name) else { return };
        let full = Arc::new((namespace.into(), name.into()));
        let Some(filed) = self.across_namespaces.get_mut(kind) else { return };
        match filing {
            Filing::Labels(labels) => {
                Key::of_labels(&labels).for_each(|key| filed.remove(key, namespace, &full));
            }
            Filing::Selector(selector, places) => {
                let needs = Needs::of(&selector);
                places.iter().for_each(|place| filed.remove_needing(&needs, place, &full));
            }
        }
    }

    pub(super) fn note_change_of_monitors(&mut self, kind: &Kind) {
        if MonitorKind::named(kind.name).is_some() {
            self.scrapers.note_change_of_monitors();
        }
    }

    fn filing(&self, kind: &Kind, namespace: &str, name: &str) -> Option<Filing> {
        if *kind == kinds::SERVICES.kind {
            let service = self.objects(&kinds::SERVICES).get(namespace, name)?;
            return Some(Filing::Labels(service.labels.clone()));
        }
        let monitor = self.monitor(MonitorKind::named(kind.name)?, namespace, name)?;
        let places = match monitor.namespaces(namespace) {
            // A Prometheus can confine a monitor to its own namespace.
            Some(named) if named.len() <= MOST_PLACES => {
                named.into_iter().chain([namespace]).map(Into::into).collect()
            }
            _ => vec![EVERY_NAMESPACE.into()],
        };
        Some(Filing::Selector(monitor.exact_selector(), places))
    }
}

/// A monitor that names more namespaces is filed once, for all.
const MOST_PLACES: usize = 16;

enum Filing {
    Labels(Labels),
    /// With the namespaces in which it looks.
    Selector(Selector, Vec<String>),
}
