//! The pods of a view.
//!
//! A pod is either staying or leaving. It is leaving if it is terminating, or if the view has
//! removed it. A leaving pod holds no room and repels nothing, but it can still attract a pod with
//! affinity to it, and a quota's reported usage still includes it.

use std::borrow::Cow;
use std::rc::Rc;

use foldhash::HashMap;

use crate::model::cluster::cohort::{Cohort, CohortId, Member, NodeId};
use crate::model::cluster::index::Cluster;
use crate::model::cluster::projections::Shape;
use crate::objects::labels::Labels;
use crate::objects::resources::Amounts;
use crate::objects::selector::Selector;
use crate::objects::workload::PodSetRef;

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
    of: Cohort<'a>,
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

    /// Every pod of a namespace that is not removed, terminating ones included.
    pub fn cohorts(&self, namespace: &str) -> impl Iterator<Item = Cohort<'_>> {
        self.remaining(self.index.pods.cohorts(namespace), self.added_to(namespace))
    }

    pub fn staying(&self, namespace: &str) -> impl Iterator<Item = Cohort<'_>> {
        self.cohorts(namespace).filter(is_not_terminating)
    }

    /// A set's pods that are not removed, terminating ones included.
    pub fn own(&self, pod_set: PodSetRef, adopting: bool) -> Vec<Cohort<'_>> {
        let added = self.added_to(pod_set.namespace());
        let added = added.filter(|cohort| cohort.shape.belongs_to(pod_set, adopting));
        self.remaining(self.index.pods.own(pod_set, adopting), added).collect()
    }

    /// The cohort of a pod of the index, if that pod waits for a node.
    pub fn of_pending(&self, namespace: &str, name: &str) -> Vec<Cohort<'_>> {
        let found = self.index.pods.get(namespace, name).filter(|(_, pod)| pod.node.is_none());
        self.remaining(found.map(|(cohort, _)| cohort), []).collect()
    }

    /// The staying pods that a selector matches, in one namespace or in all.
    pub fn selected(&self, selector: &Selector, namespace: Option<&str>) -> Vec<Cohort<'_>> {
        let added = self.added().filter(|cohort| {
            namespace.is_none_or(|only| cohort.namespace == only)
                && selector.matches(&cohort.shape.labels)
        });
        let indexed = self.index.pods.selected(selector, namespace);
        self.remaining(indexed, added).filter(is_not_terminating).collect()
    }

    /// The cohorts of the index that may have a staying pod on a node.
    pub fn on_node(&self, node: NodeId) -> impl Iterator<Item = Cohort<'_>> {
        self.remaining(self.index.pods.on_node(node, &self.index.nodes), [])
    }

    /// The staying pods whose resize down has yet to be carried out, with what each still holds.
    pub fn shrinking(&self) -> impl Iterator<Item = (Cohort<'_>, &Amounts)> {
        let staying = self.remaining(self.index.pods.shrinking(), []).filter(is_not_terminating);
        staying.filter_map(|pods| Some((pods, pods.shape.unreleased()?)))
    }

    /// The staying pods that mount a claim.
    pub fn mounting(&self, namespace: &str, claim: &str) -> Vec<Cohort<'_>> {
        let indexed = self.index.pods.mounting(namespace, claim).into_iter().map(|cohort| {
            let (remaining, removed) = self.split(cohort);
            let members = match cohort.members {
                [pod] if removed.iter().any(|gone| gone.name == pod.name) => &[],
                [_] => cohort.members,
                _ => remaining,
            };
            Cohort { members, ..cohort }
        });
        let added = self.added_to(namespace).filter(|cohort| cohort.shape.shares(claim));
        indexed.chain(added).filter(|pods| is_not_terminating(pods) && pods.size() > 0).collect()
    }

    /// The leaving pods that a selector matches.
    pub fn selected_leaving(
        &self,
        selector: &Selector,
        namespace: Option<&str>,
    ) -> Vec<Cohort<'_>> {
        let mut cohorts = self.index.pods.selected(selector, namespace);
        for cohort in cohorts.iter_mut().filter(|cohort| !cohort.shape.terminating) {
            cohort.members = self.split(*cohort).1;
        }
        cohorts.retain(|cohort| !cohort.members.is_empty());
        cohorts
    }

    /// The staying pods whose anti-affinity selects such a pod, and maybe others.
    pub fn may_repel(&self, namespace: &str, labels: &Labels) -> impl Iterator<Item = Cohort<'_>> {
        let indexed = self.index.pods.may_repel(namespace, labels);
        self.remaining(indexed, self.added()).filter(is_not_terminating)
    }

    pub fn leaving(&self, namespace: &str) -> Vec<Cohort<'_>> {
        if self.is_cleared {
            return self.index.pods.cohorts(namespace).collect();
        }
        let removed = self.removed().filter(|pods| pods.namespace == namespace);
        removed.filter(is_not_terminating).chain(self.index.pods.terminating(namespace)).collect()
    }

    fn remaining<'s>(
        &'s self,
        indexed: impl IntoIterator<Item = Cohort<'s>>,
        added: impl IntoIterator<Item = Cohort<'s>>,
    ) -> impl Iterator<Item = Cohort<'s>> {
        let indexed =
            indexed.into_iter().map(|cohort| Cohort { members: self.split(cohort).0, ..cohort });
        indexed.chain(added).filter(|cohort| !cohort.members.is_empty())
    }

    /// The pods of a namespace that only the view has.
    pub fn added_to(&self, namespace: &str) -> impl Iterator<Item = Cohort<'_>> {
        self.added.iter().filter(move |added| *added.namespace == *namespace).map(Added::cohort)
    }

    /// Whether every pod of the index is removed.
    pub fn is_cleared(&self) -> bool {
        self.is_cleared
    }

    /// The staying pods that hold a host port which this one wants.
    pub fn clashing_with(&self, pod: &Shape) -> Vec<Cohort<'_>> {
        let candidates = self.remaining(self.index.pods.may_hold(&pod.host_ports), self.added());
        candidates.filter(is_not_terminating).filter(|pods| pods.shape.clashes_with(pod)).collect()
    }

    /// The pods that are removed one by one, as opposed to by [`Self::clear`].
    pub(super) fn removed(&self) -> impl Iterator<Item = Cohort<'_>> {
        self.splits.values().map(|split| Cohort { members: &split.removed, ..split.of })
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
            of: cohort,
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

    pub(super) fn add(&mut self, namespace: &str, shape: Shape, members: Vec<Member>) -> CohortId {
        let id = self.added.last().map_or(self.index.pods.id_limit(), |last| last.id + 1);
        self.added.push(Added { id, namespace: namespace.into(), shape: shape.into(), members });
        id
    }
}

fn is_not_terminating(cohort: &Cohort) -> bool {
    !cohort.shape.terminating
}

impl Added {
    fn cohort(&self) -> Cohort<'_> {
        Cohort {
            id: self.id,
            namespace: &self.namespace,
            shape: &self.shape,
            members: &self.members,
        }
    }
}
