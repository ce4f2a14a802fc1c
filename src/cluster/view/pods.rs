//! The pods of a view.
//!
//! A pod is either staying or leaving. It is leaving if it is terminating, or if the view has
//! removed it. A leaving pod holds no room and repels nothing, but it can still attract a pod with
//! affinity to it, and a quota's reported usage still includes it.

use std::borrow::Cow;
use std::rc::Rc;

use foldhash::HashMap;

use crate::cluster::cohort::{Cohort, CohortId, Member, NodeId};
use crate::cluster::index::Cluster;
use crate::cluster::projections::Shape;

#[derive(Clone)]
pub struct PodView<'a> {
    index: &'a Cluster,
    /// Every pod of the index is removed.
    is_cleared: bool,
    /// The cohorts of the index from which pods are removed.
    splits: HashMap<CohortId, Split<'a>>,
    added: Vec<Added>,
}

#[derive(Clone)]
struct Split<'a> {
    shape: &'a Shape,
    remaining: Cow<'a, [Member]>,
    removed: Cow<'a, [Member]>,
}

/// A cohort that is not in the index.
#[derive(Clone)]
struct Added {
    id: CohortId,
    namespace: Rc<str>,
    shape: Rc<Shape>,
    members: Vec<Member>,
}

impl<'a> PodView<'a> {
    pub(super) fn of(index: &'a Cluster) -> Self {
        Self { index, is_cleared: false, splits: HashMap::default(), added: Vec::new() }
    }

    /// The pods of a namespace that are not removed, terminating ones included.
    pub fn cohorts(&self, namespace: &str) -> impl Iterator<Item = Cohort<'_>> {
        let indexed = self.index.pods.cohorts(namespace);
        let remaining = indexed.map(|cohort| Cohort { members: self.split(cohort).0, ..cohort });
        remaining.chain(self.added_to(namespace)).filter(|cohort| !cohort.members.is_empty())
    }

    pub fn staying(&self, namespace: &str) -> impl Iterator<Item = Cohort<'_>> {
        self.cohorts(namespace).filter(|cohort| !cohort.shape.terminating)
    }

    pub fn leaving(&self, namespace: &str) -> impl Iterator<Item = Cohort<'_>> {
        let leaving = self.index.pods.cohorts(namespace).map(|cohort| {
            if cohort.shape.terminating {
                cohort
            } else {
                Cohort { members: self.split(cohort).1, ..cohort }
            }
        });
        leaving.filter(|cohort| !cohort.members.is_empty())
    }

    /// The pods of a namespace that only the view has.
    pub fn added_to(&self, namespace: &str) -> impl Iterator<Item = Cohort<'_>> {
        self.added.iter().filter(move |added| *added.namespace == *namespace).map(Added::cohort)
    }

    /// Whether every pod of the index is removed.
    pub fn is_cleared(&self) -> bool {
        self.is_cleared
    }

    /// The namespaces that have pods, staying or leaving.
    pub fn namespaces(&self) -> Vec<&str> {
        self.with_added_namespaces(self.index.pods.namespaces().collect())
    }

    /// The namespaces whose pods could repel a pod in `home`.
    pub fn namespaces_repelling<'s>(&'s self, home: &'s str) -> Vec<&'s str> {
        self.with_added_namespaces(self.index.pods.namespaces_repelling(home).collect())
    }

    fn with_added_namespaces<'s>(&'s self, mut namespaces: Vec<&'s str>) -> Vec<&'s str> {
        for added in &self.added {
            if !namespaces.contains(&&*added.namespace) {
                namespaces.push(&added.namespace);
            }
        }
        namespaces
    }

    /// Each staying pod that holds a host port, with its node.
    pub fn with_host_ports(&self) -> Vec<(NodeId, &Shape)> {
        let mut holders = Vec::new();
        if !self.is_cleared {
            for (node, load) in self.index.nodes.loads() {
                let whole =
                    load.with_host_ports.iter().filter(|pod| !self.splits.contains_key(&pod.id()));
                holders.extend(whole.map(|pod| (node, pod.get())));
            }
        }
        let remaining = self.splits.iter().map(|(id, split)| split.cohort(*id, &split.remaining));
        for cohort in remaining.chain(self.added()) {
            if !cohort.shape.terminating && !cohort.shape.host_ports.is_empty() {
                holders.extend(cohort.nodes().map(|node| (node, cohort.shape)));
            }
        }
        holders
    }

    /// The pods that are removed one by one, as opposed to by [`Self::clear`].
    pub(super) fn removed(&self) -> impl Iterator<Item = Cohort<'_>> {
        self.splits.iter().map(|(id, split)| split.cohort(*id, &split.removed))
    }

    pub(super) fn added(&self) -> impl Iterator<Item = Cohort<'_>> {
        self.added.iter().map(Added::cohort)
    }

    /// The members of a cohort of the index that remain, and those that are removed.
    fn split<'s>(&'s self, cohort: Cohort<'s>) -> (&'s [Member], &'s [Member]) {
        if self.is_cleared {
            return (&[], cohort.members);
        }
        match self.splits.get(&cohort.id) {
            Some(split) => (&split.remaining, &split.removed),
            None => (cohort.members, &[]),
        }
    }

    pub(super) fn remove(&mut self, cohort: Cohort<'a>, which: impl Fn(&Member) -> bool) {
        if let Some(added) = self.added.iter_mut().find(|added| added.id == cohort.id) {
            added.members.retain(|member| !which(member));
            return;
        }
        if self.is_cleared || !cohort.members.iter().any(&which) {
            return;
        }
        let split = self.splits.entry(cohort.id).or_insert(Split {
            shape: cohort.shape,
            remaining: cohort.members.into(),
            removed: Cow::default(),
        });
        // Removing a whole cohort is the usual case, and copies nothing.
        if split.removed.is_empty() && split.remaining.iter().all(&which) {
            std::mem::swap(&mut split.remaining, &mut split.removed);
        } else {
            let going = split.remaining.to_mut().extract_if(.., |member| which(member));
            split.removed.to_mut().extend(going);
        }
    }

    pub(super) fn clear(&mut self) {
        self.is_cleared = true;
        self.splits.clear();
        self.added.iter_mut().for_each(|added| added.members.clear());
    }

    pub(super) fn add(&mut self, namespace: &str, shape: Shape, members: Vec<Member>) {
        let id = self.added.last().map_or(self.index.pods.next_id, |last| last.id + 1);
        self.added.push(Added { id, namespace: namespace.into(), shape: shape.into(), members });
    }
}

impl Split<'_> {
    fn cohort<'s>(&'s self, id: CohortId, members: &'s [Member]) -> Cohort<'s> {
        Cohort { id, shape: self.shape, members }
    }
}

impl Added {
    fn cohort(&self) -> Cohort<'_> {
        Cohort { id: self.id, shape: &self.shape, members: &self.members }
    }
}
