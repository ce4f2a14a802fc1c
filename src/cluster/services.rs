//! Finds the Services that select a pod.

use super::index::Cluster;
use super::kinds;
use super::postings::{Key, Needs};
use super::projections::Service;
use crate::objects::labels::Labels;

impl Cluster {
    /// With their names, in order. A Service without a selector selects nothing.
    pub fn services_selecting(&self, namespace: &str, labels: &Labels) -> Vec<(&str, &Service)> {
        let services = self.objects(&kinds::SERVICES);
        let names = self.service_selectors.under_any(Key::of_labels(labels), Some(namespace));
        let found =
            names.into_iter().filter_map(|name| Some((&**name, services.get(namespace, name)?)));
        found
            .filter(|(_, one)| !one.selector.is_empty() && one.selector.is_subset_of(labels))
            .collect()
    }

    /// Call it after a Service has entered its table.
    pub(super) fn file_service(&mut self, namespace: &str, name: &str) {
        if let Some(selector) = self.selector_of(namespace, name) {
            self.service_selectors.insert_needing(
                &Needs::all_of(&selector),
                namespace,
                &name.into(),
            );
        }
    }

    /// Call it before a Service leaves its table.
    pub(super) fn unfile_service(&mut self, namespace: &str, name: &str) {
        if let Some(selector) = self.selector_of(namespace, name) {
            self.service_selectors.remove_needing(
                &Needs::all_of(&selector),
                namespace,
                &name.into(),
            );
        }
    }

    fn selector_of(&self, namespace: &str, name: &str) -> Option<Labels> {
        let selector = &self.objects(&kinds::SERVICES).get(namespace, name)?.selector;
        (!selector.is_empty()).then(|| selector.clone())
    }
}
