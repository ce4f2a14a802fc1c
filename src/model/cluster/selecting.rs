//! Finds the Services and the budgets that select a pod.

use super::index::Cluster;
use super::kind::{Kind, TableKind};
use super::kinds;
use super::postings::{Key, Needs};
use super::projections::Budget;
use crate::objects::labels::Labels;
use crate::objects::selector::Selector;
use crate::objects::service::Service;

impl Cluster {
    /// With their names, in order. A Service without a selector selects nothing.
    pub fn services_selecting(&self, namespace: &str, labels: &Labels) -> Vec<(&str, &Service)> {
        let mut found = self.candidates(&kinds::SERVICES, namespace, labels);
        found.retain(|(_, one)| one.selects(labels));
        found
    }

    /// With their names, in order.
    pub fn budgets_selecting(&self, namespace: &str, labels: &Labels) -> Vec<(&str, &Budget)> {
        let mut found = self.candidates(&kinds::BUDGETS, namespace, labels);
        found.retain(|(_, one)| one.selector.as_ref().is_some_and(|own| own.matches(labels)));
        found
    }

    fn candidates<T: 'static>(
        &self,
        of: &TableKind<T>,
        namespace: &str,
        labels: &Labels,
    ) -> Vec<(&str, &T)> {
        let Some(filed) = self.selectors.get(&of.kind) else { return Vec::new() };
        let names = filed.under_any(Key::of_labels(labels), Some(namespace)).into_iter();
        names.filter_map(|name| Some((&**name, self.objects(of).get(namespace, name)?))).collect()
    }

    /// Call it after an object has entered its table.
    pub(super) fn file_selector(&mut self, kind: &'static Kind, namespace: &str, name: &str) {
        self.file_for_monitors(kind, namespace, name);
        if let Some(selector) = self.selector_of(kind, namespace, name) {
            let filed = self.selectors.entry(kind).or_default();
            filed.insert_needing(&Needs::of(&selector), namespace, &name.into());
        }
    }

    /// Call it before an object leaves its table.
    pub(super) fn unfile_selector(&mut self, kind: &Kind, namespace: &str, name: &str) {
        self.unfile_for_monitors(kind, namespace, name);
        if let Some(selector) = self.selector_of(kind, namespace, name)
            && let Some(filed) = self.selectors.get_mut(kind)
        {
            filed.remove_needing(&Needs::of(&selector), namespace, &name.into());
        }
    }

    fn selector_of(&self, kind: &Kind, namespace: &str, name: &str) -> Option<Selector> {
        if *kind == kinds::BUDGETS.kind {
            return self.objects(&kinds::BUDGETS).get(namespace, name)?.selector.clone();
        }
        let service: &Service = self.rows(Some(kind)).get(namespace, name)?;
        let match_labels = service.selector.clone();
        (!match_labels.is_empty()).then(|| Selector { match_labels, ..Selector::default() })
    }
}
