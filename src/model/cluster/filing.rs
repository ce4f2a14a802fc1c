//! Finds the objects of a table by what they select or belong to, so that nobody sweeps it: Services
//! and budgets by pod, HPAs and ReplicaSets by workload, and the volumes that are free.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::index::Cluster;
use super::kind::{Kind, TableKind};
use super::kinds;
use super::postings::{Key, Needs, Postings};
use super::projections::{Budget, PersistentVolume, Revision};
use super::table::Row;
use crate::objects::labels::Labels;
use crate::objects::selector::Selector;
use crate::objects::service::Service;
use crate::objects::volume::Claim;

type Change = fn(&mut Postings<Box<str>>, &Needs, &str, &Box<str>);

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
        found.retain(|(_, budget)| budget.selects(labels));
        found
    }

    fn candidates<T: 'static>(
        &self,
        of: &TableKind<T>,
        namespace: &str,
        labels: &Labels,
    ) -> Vec<(&str, &T)> {
        let Some(filed) = self.filed.get(&of.kind) else { return Vec::new() };
        let names = filed.under_any(Key::of_labels(labels), Some(namespace)).into_iter();
        names.filter_map(|name| Some((&**name, self.objects(of).get(namespace, name)?))).collect()
    }

    /// The budgets that select any of these pods. Each is tested only until it has met one.
    pub fn budgets_selecting_any<'l>(
        &self,
        namespace: &str,
        pods: impl Iterator<Item = &'l Labels>,
    ) -> BTreeMap<&str, &Budget> {
        let (mut found, mut untried) = (BTreeMap::new(), HashMap::<_, Vec<_>>::default());
        for labels in pods {
            for key in Key::of_labels(labels) {
                let filed = || self.filed_under(&kinds::BUDGETS.kind, key, namespace).collect();
                let selects = |(_, budget): &mut (&str, &Budget)| budget.selects(labels);
                found.extend(untried.entry(key).or_insert_with(filed).extract_if(.., selects));
            }
        }
        found
    }

    /// Those that may be bound to a claim of this class, and maybe others.
    pub fn unclaimed_volumes(
        &self,
        class: &str,
    ) -> impl Iterator<Item = &PersistentVolume> + use<'_> {
        self.filed_under(&kinds::VOLUMES.kind, Key::Unclaimed(class), "").map(|(_, volume)| volume)
    }

    /// Those that wait for a claim of this namespace, and maybe others.
    pub fn reserved_volumes(
        &self,
        namespace: &str,
    ) -> impl Iterator<Item = &PersistentVolume> + use<'_> {
        let names = self
            .filed
            .get(&kinds::VOLUMES.kind)
            .map(|filed| filed.under(Key::Reserved, Some(namespace)));
        names.into_iter().flatten().filter_map(|name| self.objects(&kinds::VOLUMES).get("", name))
    }

    /// The ReplicaSets that want pods and whose controller has this name, and maybe others. Those
    /// with no controller are under the empty name.
    pub(super) fn replica_sets_of(
        &self,
        controller: &str,
        namespace: &str,
    ) -> Vec<(&str, &Revision)> {
        let kind = kinds::workload("ReplicaSet").into_iter();
        kind.flat_map(|kind| self.filed_under(kind, Key::Owner(controller), namespace)).collect()
    }

    pub(super) fn filed_under<T: 'static>(
        &self,
        kind: &Kind,
        key: Key,
        namespace: &str,
    ) -> impl Iterator<Item = (&str, &T)> + use<'_, T> {
        let (rows, names) = (self.rows(Some(kind)), self.filed.get(kind));
        let names = names.map(|filed| filed.under(key, Some(namespace))).into_iter().flatten();
        rows.named(namespace, names.map(|name| &**name))
    }

    /// Puts an object into its table, or with `None` takes it out.
    pub(super) fn set_row(
        &mut self,
        kind: &'static Kind,
        namespace: &str,
        name: &str,
        row: Option<Row>,
    ) {
        // Whether a volume is free depends on its claim.
        let old = (*kind == kinds::CLAIMS.kind)
            .then(|| self.objects(&kinds::CLAIMS).get(namespace, name))
            .flatten();
        let new = row.as_ref().and_then(|row| row.downcast_ref());
        let volumes: Vec<_> = [old, new]
            .into_iter()
            .flatten()
            .filter_map(|claim: &Claim| claim.volume.clone())
            .collect();

        volumes.iter().for_each(|volume| {
            self.file(&kinds::VOLUMES.kind, "", volume, Postings::remove_needing)
        });
        self.unfile_for_monitors(kind, namespace, name);
        self.file(kind, namespace, name, Postings::remove_needing);
        let table = self.tables.entry(kind).or_default();
        match row {
            Some(row) => table.put(namespace, name, row),
            None => table.remove(namespace, name),
        }
        self.file(kind, namespace, name, Postings::insert_needing);
        self.file_for_monitors(kind, namespace, name);
        volumes.iter().for_each(|volume| {
            self.file(&kinds::VOLUMES.kind, "", volume, Postings::insert_needing)
        });
    }

    /// `change` enters the object in its kind's postings, or takes it out.
    fn file(&mut self, kind: &'static Kind, namespace: &str, name: &str, change: Change) {
        let mut filed = std::mem::take(self.filed.entry(kind).or_default());
        if let Some(selector) = self.selector_of(kind, namespace, name) {
            change(&mut filed, &Needs::of(&selector), namespace, &name.into());
        } else if let Some((key, namespace)) = self.key_of(kind, namespace, name) {
            change(&mut filed, &Needs::only(key), namespace, &name.into());
        }
        self.filed.insert(kind, filed);
    }

    /// With the namespace in which it is looked for.
    fn key_of<'a>(
        &'a self,
        kind: &Kind,
        namespace: &'a str,
        name: &str,
    ) -> Option<(Key<'a>, &'a str)> {
        if *kind == kinds::HPAS.kind {
            return Some((
                Key::Owner(self.objects(&kinds::HPAS).get(namespace, name)?.target_name()),
                namespace,
            ));
        }
        if Some(kind) == kinds::workload("ReplicaSet") {
            let controller =
                self.replica_sets::<Revision>().get(namespace, name)?.controller.as_ref();
            return Some((Key::Owner(controller.map_or("", |owner| &owner.name)), namespace));
        }
        let volumes =
            Some(self.objects(&kinds::VOLUMES)).filter(|_| *kind == kinds::VOLUMES.kind)?;
        let volume = volumes.get("", name).filter(|volume| volume.usable)?;
        let Some((namespace, claim)) = &volume.claim else {
            return Some((Key::Unclaimed(&volume.class), ""));
        };
        let claim = self.objects(&kinds::CLAIMS).get(namespace, claim);
        (claim.and_then(|claim| claim.volume.as_deref()) != Some(name))
            .then_some((Key::Reserved, namespace))
    }

    fn selector_of(&self, kind: &Kind, namespace: &str, name: &str) -> Option<Selector> {
        if *kind == kinds::BUDGETS.kind {
            return self.objects(&kinds::BUDGETS).get(namespace, name)?.selector.clone();
        }
        let services =
            Some(self.objects(&kinds::SERVICES)).filter(|_| *kind == kinds::SERVICES.kind)?;
        let service = services.get(namespace, name)?;
        let match_labels = service.selector.clone();
        (!match_labels.is_empty()).then(|| Selector { match_labels, ..Selector::default() })
    }
}
