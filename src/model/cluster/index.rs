//! The index: the cluster as it is now.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use foldhash::HashMap;
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;

use super::arrivals::Arrivals;
use super::autoscaler_trust::AutoscalerTrust;
use super::backlog::Backlog;
use super::custom::CustomResources;
use super::kind::{Entry, Item, Kind, Storage, TableKind};
use super::kinds;
use super::memo::Memo;
use super::monitors::FullName;
use super::nodes::Nodes;
use super::outgoing::{Rewritten, Tracker};
use super::pods::Pods;
use super::postings::Postings;
use super::scrapers::Scrapers;
use super::table::{Objects, Table};
use crate::model::installers::{Configs, Record};
use crate::objects::labels::Labels;
use crate::objects::meta::ObjectRef;
use crate::objects::tags::Tags;
use crate::objects::workload::{Workload, maker_names};
use crate::objects::{FieldError, Json};

#[derive(Default)]
pub struct Cluster {
    pub nodes: Nodes,
    pub pods: Pods,
    /// Every other kind.
    pub(super) tables: HashMap<&'static Kind, Table>,
    /// The names of some kinds' objects, by what they select or belong to.
    pub(super) filed: HashMap<&'static Kind, Postings<Box<str>>>,
    /// The Services by their own labels, and the monitors by what they select.
    pub(super) across_namespaces: HashMap<&'static Kind, Postings<FullName>>,
    pub scrapers: Scrapers,
    /// The whole of each object that an installer policy names, or why it cannot be read.
    pub installer_objects: BTreeMap<ObjectRef, Result<Value, String>>,
    pub release_configs: Configs,
    /// In a server those that its replicas have seen, and in a command also those that it has found.
    pub hand_edits: Record,
    /// Of the objects that have hand edits, most kinds of which the index does not hold.
    pub edited_tags: BTreeMap<ObjectRef, Tags>,
    /// The last `FailedCreate` Event of each object. Only `plimsoll audit` reads Events.
    pub failed_creates: BTreeMap<ObjectRef, String>,
    pub custom: CustomResources,
    pub arrivals: Arrivals,
    pub(super) outgoing: Mutex<Tracker>,
    pub(super) rewritten: Vec<Rewritten>,
    /// Every object of every kind was listed, as in no hand-written snapshot. So a workload that is
    /// not here does not exist.
    pub is_complete: bool,
    /// No cluster was given, so what is here came with the manifests.
    pub is_absent: bool,
    /// It was read from a file, which may leave things out.
    pub is_from_file: bool,
    /// For a snapshot that says so.
    pub taken_at: Option<Timestamp>,
    /// The API server's minor version, where it or a snapshot has said.
    pub version: Option<u16>,
    pub backlog: Backlog,
    gaps: HashMap<&'static Kind, &'static str>,
    /// The namespace and name of each object that is left out because it cannot be read.
    malformed: HashMap<&'static Kind, BTreeSet<(String, String)>>,
    pub autoscaler_trust: AutoscalerTrust,
    /// It lasts until any object changes.
    pub memo: Memo,
}

/// A kind that is hidden, stale or not listed yet, so that its table proves nothing.
#[derive(Debug, Clone, Copy)]
pub struct Gap {
    pub kind: &'static Kind,
    pub reason: &'static str,
}

impl Gap {
    pub const FORBIDDEN: &str = "access is forbidden";
    pub const MALFORMED: &str = "one of them is malformed";
    pub const TOO_LARGE: &str = "one has too many rules to model";
    pub const NOT_IN_DUMP: &str = "the dump has none";

    /// Most clusters have no objects of most kinds, so such a gap alone is no sign of an autoscaler
    /// or of anything else that would lift a denial.
    pub fn is_not_in_dump(self) -> bool {
        self.reason == Self::NOT_IN_DUMP
    }

    /// Whether it stays until somebody mends it, as opposed to a watch that recovers alone.
    pub fn is_lasting(self) -> bool {
        [Self::FORBIDDEN, Self::MALFORMED].contains(&self.reason)
    }
}

impl std::fmt::Display for Gap {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}: {}", self.kind.plural, self.reason)
    }
}

impl Cluster {
    /// A cluster of which nothing is known, for the given reason.
    pub fn unknown(reason: &'static str) -> Self {
        let gaps = kinds::all().map(|kind| (kind, reason)).collect();
        let mut cluster = Self { gaps, is_complete: true, ..Self::default() };
        cluster.autoscaler_trust.vouched = Some(BTreeSet::new());
        cluster.scrapers.awaits_rights = true;
        cluster
    }

    /// The time that the index shows.
    pub fn now(&self) -> Timestamp {
        self.taken_at.unwrap_or_else(Timestamp::now)
    }

    /// Whether the item is a pod or a node that the index holds just like that.
    pub fn holds(&self, item: &Item) -> bool {
        match &item.entry {
            Entry::Pod(pod) => self.pods.holds(&item.namespace, &item.name, pod, &self.nodes),
            Entry::Node(node) => self.nodes.named(&item.name) == Some(node),
            _ => false,
        }
    }

    /// The way in for every object, from a file, a list or a watch. One that cannot be read is left
    /// out, which makes a gap if the kind needs all of its objects.
    pub fn load(
        &mut self,
        kind: &'static Kind,
        name: &ObjectRef,
        json: Json,
    ) -> Result<(), FieldError> {
        let (item, fault) = kind.project(&name.namespace, &name.name, json);
        self.put(item);
        fault.map_or(Ok(()), Err)
    }

    /// The half of [`Self::load`] that needs the index to itself.
    pub fn put(&mut self, Item { kind, namespace, name, entry }: Item) {
        self.memo.clear();
        self.unsettle(kind, &namespace, &name);
        self.set_malformed(kind, &namespace, &name, false);
        match entry {
            Entry::Malformed => {
                self.remove(kind, &namespace, &name);
                self.set_malformed(kind, &namespace, &name, true);
            }
            Entry::Irrelevant => self.remove(kind, &namespace, &name),
            Entry::Node(node) => self.nodes.put(&name, node),
            Entry::Pod(pod) => {
                self.backlog.put_pod(&namespace, &name, &pod);
                self.pods.put(&namespace, &name, *pod, &mut self.nodes);
            }
            Entry::RefusedPod(pod) => {
                self.remove(kind, &namespace, &name);
                self.backlog.put_refused_pod(&namespace, &name, pod);
            }
            Entry::Row(row) => {
                if let Some(claim) = row.downcast_ref() {
                    self.backlog.put_claim(&namespace, &name, claim);
                }
                self.set_row(kind, &namespace, &name, Some(row));
            }
            Entry::Workload(row, scraper) => {
                let reference = ObjectRef::new(kind.api_version, kind.name, &namespace, &name);
                self.scrapers.put(reference, scraper.map(|scraper| *scraper));
                self.set_row(kind, &namespace, &name, Some(row));
            }
        }
        self.unsettle(kind, &namespace, &name);
    }

    /// For a workload that makes pods, and that no controller derived.
    pub fn put_workload(&mut self, workload: Workload) {
        let name = workload.reference();
        if let Some(kind) = kinds::workload(workload.kind.name) {
            let entry = Entry::Row(Box::new(workload.slimmed()));
            self.put(Item { kind, namespace: name.namespace, name: name.name, entry });
        }
    }

    pub fn remove(&mut self, kind: &'static Kind, namespace: &str, name: &str) {
        self.memo.clear();
        self.unsettle(kind, namespace, name);
        self.set_malformed(kind, namespace, name, false);
        if *kind == kinds::AUTOSCALER_STATUS.kind {
            self.autoscaler_trust.remember(namespace, Instant::now());
        }
        if matches!(kind.storage, Storage::Workloads(_)) {
            self.scrapers.put(ObjectRef::new(kind.api_version, kind.name, namespace, name), None);
        }
        if *kind == kinds::CLAIMS.kind {
            self.backlog.remove_claim(namespace, name);
        }
        self.arrivals.forget(kind.name, namespace, name);
        match kind.storage {
            Storage::Nodes => self.nodes.remove(name),
            Storage::Pods => {
                self.backlog.remove_pod(namespace, name);
                self.pods.remove(namespace, name, &mut self.nodes);
            }
            Storage::Workloads(_) | Storage::Table(_) => self.set_row(kind, namespace, name, None),
        }
        self.unsettle(kind, namespace, name);
    }

    /// Removes the objects of a kind that `keep` refuses, given their namespace and name.
    pub fn retain(&mut self, kind: &'static Kind, keep: &dyn Fn(&str, &str) -> bool) {
        let gone = match kind.storage {
            Storage::Nodes => refused(self.nodes.names().map(|name| ("", name)), keep),
            Storage::Pods => refused(self.pods.names().chain(self.backlog.refused_names()), keep),
            Storage::Workloads(_) | Storage::Table(_) => {
                refused(self.tables.get(kind).into_iter().flat_map(Table::names), keep)
            }
        };
        let malformed = self.malformed.get(kind).into_iter().flatten();
        let unread = refused(malformed.map(|(namespace, name)| (&**namespace, &**name)), keep);
        for (namespace, name) in gone.into_iter().chain(unread) {
            self.remove(kind, &namespace, &name);
        }
    }

    pub fn objects<T: 'static>(&self, of: &TableKind<T>) -> Objects<'_, T> {
        self.rows(Some(&of.kind))
    }

    /// `None` if the kind cannot be trusted. It is for checks that are left out then.
    pub fn if_known<T: 'static>(&self, of: &'static TableKind<T>) -> Option<Objects<'_, T>> {
        self.gap(&of.kind).is_none().then(|| self.objects(of))
    }

    pub(super) fn rows<T: 'static>(&self, kind: Option<&Kind>) -> Objects<'_, T> {
        Objects::new(kind.and_then(|kind| self.tables.get(kind)))
    }

    /// The objects in a kind's table, of one namespace or of all.
    pub fn names(&self, kind: &Kind, namespace: Option<&str>) -> Vec<ObjectRef> {
        let all = self.tables.get(kind).into_iter().flat_map(Table::names);
        let chosen = all.filter(|(own, _)| namespace.is_none_or(|only| *own == only));
        chosen.map(|(own, name)| ObjectRef::new(kind.api_version, kind.name, own, name)).collect()
    }

    pub fn workload(&self, name: &ObjectRef) -> Option<&Workload> {
        self.rows(kinds::of(name)).get(&name.namespace, &name.name)
    }

    /// The workloads of one namespace, or of all.
    pub fn workloads<'a>(
        &'a self,
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Workload> {
        let tables = kinds::WORKLOADS.iter().map(|kind| self.rows(Some(kind)));
        tables.flat_map(move |table| table.select(namespace)).map(|(_, workload)| workload)
    }

    pub fn daemon_sets(&self) -> impl Iterator<Item = &Workload> {
        self.rows(kinds::workload("DaemonSet")).select(None).map(|(_, workload)| workload)
    }

    /// The workloads that may have made the pods of a controller with this name.
    pub fn workloads_behind<'a>(
        &'a self,
        namespace: &'a str,
        controller: &'a str,
    ) -> impl Iterator<Item = &'a Workload> {
        maker_names(controller).flat_map(move |name| {
            kinds::WORKLOADS
                .iter()
                .filter_map(move |kind| self.rows(Some(kind)).get(namespace, name))
        })
    }

    pub fn namespace_labels(&self, name: &str) -> Cow<'_, Labels> {
        self.objects(&kinds::NAMESPACES).labels_of(name)
    }

    /// Records why a kind cannot be trusted, or with `None` that it can.
    pub fn set_gap(&mut self, kind: &'static Kind, reason: Option<&'static str>) {
        let had_gap = self.gap(kind).is_some();
        match reason {
            Some(reason) => self.gaps.insert(kind, reason),
            None => self.gaps.remove(kind),
        };
        self.follow_gap(kind, had_gap);
    }

    fn set_malformed(&mut self, kind: &'static Kind, namespace: &str, name: &str, is: bool) {
        if is || self.malformed(kind) > 0 {
            let (had_gap, key) = (self.gap(kind).is_some(), (namespace.into(), name.into()));
            let all = self.malformed.entry(kind).or_default();
            _ = if is { all.insert(key) } else { all.remove(&key) };
            self.follow_gap(kind, had_gap);
        }
    }

    fn follow_gap(&mut self, kind: &'static Kind, had_gap: bool) {
        if had_gap != self.gap(kind).is_some() {
            self.memo.clear();
            if kind.is_workload() {
                self.unsettle_all();
            }
            self.note_change_of_monitors(kind);
        }
    }

    /// How many objects of a kind are left out.
    pub fn malformed(&self, kind: &Kind) -> usize {
        self.malformed.get(kind).map_or(0, BTreeSet::len)
    }

    pub fn gap(&self, kind: &'static Kind) -> Option<Gap> {
        let needs_all = kind.needs_every_object() || (self.is_from_file && kind.may_be_unreadable);
        let lacks_one = || (needs_all && self.malformed(kind) > 0).then_some(Gap::MALFORMED);
        Some(Gap { kind, reason: self.gaps.get(kind).copied().or_else(lacks_one)? })
    }

    /// A gap behind which there may well be objects that would lift a denial.
    pub fn hidden(&self, kind: &'static Kind) -> Option<Gap> {
        self.gap(kind).filter(|gap| !gap.is_not_in_dump())
    }

    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        kinds::all().filter_map(|kind| self.gap(kind))
    }
}

fn refused<'a>(
    names: impl Iterator<Item = (&'a str, &'a str)>,
    keep: &dyn Fn(&str, &str) -> bool,
) -> Vec<(String, String)> {
    let gone = names.filter(|(namespace, name)| !keep(namespace, name));
    gone.map(|(namespace, name)| (namespace.into(), name.into())).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::objects::Json;
    use crate::scene::objects::{With, node, pods_of, workload};
    use crate::scene::parsed;

    fn with_a_job_and_its_pod() -> (Cluster, &'static Kind) {
        let jobs = kinds::workload("Job").unwrap();
        let spec = json!({"containers": [{"name": "main"}]});
        let job = json!({"metadata": {"name": "app"}, "spec": {"template": {"spec": spec}}});
        let owner =
            json!({"apiVersion": "batch/v1", "kind": "Job", "name": "app", "controller": true});
        let pod = json!({"metadata": {"ownerReferences": [owner]}, "spec": spec});
        let mut cluster = Cluster { is_complete: true, ..Cluster::default() };
        cluster.put(jobs.project("default", "app", Json::Tree(&job)).0);
        cluster.put(kinds::PODS.project("default", "app-x", Json::Tree(&pod)).0);
        assert!(cluster.outgoing().is_empty());
        (cluster, jobs)
    }

    #[test]
    fn a_watch_with_no_news_leaves_namespaces_steady() {
        let (mut cluster, jobs) = with_a_job_and_its_pod();
        cluster.set_gap(jobs, None);
        cluster.retain(jobs, &|_, _| true);
        assert!(cluster.outgoing.lock().is_settled());
    }

    #[test]
    fn pods_are_outgoing_once_a_list_that_can_be_trusted_lacks_their_workload() {
        let (mut cluster, jobs) = with_a_job_and_its_pod();
        cluster.retain(jobs, &|_, _| false);
        assert_eq!(cluster.outgoing().iter().count(), 1);
        cluster.set_gap(jobs, Some("stale"));
        assert!(cluster.outgoing().is_empty());
        cluster.set_gap(jobs, None);
        assert_eq!(cluster.outgoing().iter().count(), 1);
    }

    #[test]
    fn a_pod_is_outgoing_once_its_node_loses_the_label_that_its_daemon_set_selects() {
        let daemons =
            workload("DaemonSet", "app", 1).with_pod(json!({"nodeSelector": {"pool": "a"}}));
        let mut cluster = Cluster::default();
        cluster.put_workload(parsed(&daemons));
        cluster.put(
            kinds::PODS.project("default", "app-0", Json::Tree(&pods_of(&daemons, &[1])[0])).0,
        );
        for (pool, outgoing) in [("a", 0), ("b", 1)] {
            let node = node(1).with(json!({"metadata": {"labels": {"pool": pool}}}));
            cluster.put(kinds::NODES.project("", "node-1", Json::Tree(&node)).0);
            assert_eq!(cluster.outgoing().iter().count(), outgoing, "{pool}");
        }
    }
}
