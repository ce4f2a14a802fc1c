//! The pods of a view.
//!
//! A pod is either staying or leaving. It is leaving if it is terminating, or if the view has
//! removed it. A leaving pod holds no room and repels nothing, but it can still attract a pod with
//! affinity to it, and a quota's reported usage still includes it.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::added::AddedPods;
use crate::model::cluster::cohort::{Cohort, CohortId, Member, NodeId};
use crate::model::cluster::index::Cluster;
use crate::model::cluster::projections::Shape;
use crate::model::cluster::removal::Removal;
use crate::objects::labels::Labels;
use crate::objects::resources::Amounts;
use crate::objects::selector::Selector;
use crate::objects::workload::PodSetRef;

#[derive(Clone)]
pub struct PodView<'a> {
    index: &'a Cluster,
    /// Every pod of the index is removed.
    is_cleared: bool,
    /// Removed pods that it has in common with other views.
    pub(super) shared: Option<Arc<Removal>>,
    /// The cohorts of the index from which it has removed pods itself. Those stand for what `shared`
    /// says of them.
    splits: HashMap<CohortId, Split<'a>>,
    added: Rc<AddedPods>,
}

#[derive(Clone)]
struct Split<'a> {
    of: Cohort<'a>,
    remaining: Cow<'a, [Member]>,
    removed: Cow<'a, [Member]>,
}

impl<'a> PodView<'a> {
    pub(super) fn of(index: &'a Cluster) -> Self {
        let (shared, splits, added) = Default::default();
        Self { index, is_cleared: false, shared, splits, added }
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
        let added = self.added.selected(selector, namespace);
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
        self.remaining(indexed, self.added.may_repel(namespace, labels)).filter(is_not_terminating)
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
        self.added.within(namespace).into_iter()
    }

    /// Whether every pod of the index is removed.
    pub fn is_cleared(&self) -> bool {
        self.is_cleared
    }

    /// The staying pods that hold a host port which this one wants.
    pub fn clashing_with(&self, pod: &Shape) -> Vec<Cohort<'_>> {
        let candidates =
            self.remaining(self.index.pods.may_hold(&pod.host_ports), self.added.all());
        candidates.filter(is_not_terminating).filter(|pods| pods.shape.clashes_with(pod)).collect()
    }

    /// The pods by which it differs from the index without the shared ones. The sign is 1 for those
    /// that it lacks.
    pub(super) fn changes(&self) -> impl Iterator<Item = (Cohort<'_>, i64)> {
        self.changes_to_index().chain(self.added.all().map(|pods| (pods, -1)))
    }

    /// The same but for those that it has added.
    pub(super) fn changes_to_index(&self) -> impl Iterator<Item = (Cohort<'_>, i64)> {
        let replaced = self.splits.keys().filter_map(|id| self.shared.as_ref()?.of_cohort(*id));
        let removed = self.splits.values().map(|split| (split.removed(), 1));
        removed.chain(replaced.map(|(part, _)| (part.cohort(), -1)))
    }

    /// The members of a cohort of the index that remain, and those that are removed.
    fn split<'s>(&'s self, cohort: Cohort<'s>) -> (&'s [Member], &'s [Member]) {
        if self.is_cleared {
            return (&[], cohort.members);
        }
        if let Some(split) = self.splits.get(&cohort.id) {
            return (&split.remaining, &split.removed);
        }
        match self.shared.as_ref().and_then(|shared| shared.of_cohort(cohort.id)) {
            Some((removed, remaining)) => (remaining, &removed.members),
            None => (cohort.members, &[]),
        }
    }

    fn own_split(&mut self, of: Cohort<'a>) -> &mut Split<'a> {
        let shared = self.shared.as_ref();
        self.splits.entry(of.id).or_insert_with(|| {
            match shared.and_then(|all| all.of_cohort(of.id)) {
                Some((removed, remaining)) => Split {
                    of,
                    remaining: remaining.to_vec().into(),
                    removed: removed.members.to_vec().into(),
                },
                None => Split { of, remaining: of.members.into(), removed: Cow::default() },
            }
        })
    }

    pub(super) fn remove(&mut self, cohort: Cohort<'a>, which: impl Fn(&Member) -> bool) {
        if self.added.has(cohort.id) {
            Rc::make_mut(&mut self.added).remove(cohort.id, which);
        } else if !self.is_cleared && cohort.members.iter().any(&which) {
            self.own_split(cohort).remove(which);
        }
    }

    /// It takes nothing from the cohorts that are `spared`.
    pub(super) fn remove_all(&mut self, removal: &Arc<Removal>, spared: &BTreeSet<CohortId>) {
        if self.is_cleared {
            return;
        }
        for cohort in spared.iter().filter_map(|id| self.index.pods.cohort(*id)) {
            self.own_split(cohort);
        }
        for (id, split) in self.splits.iter_mut().filter(|(id, _)| !spared.contains(id)) {
            removal.of_cohort(*id).into_iter().for_each(|(part, _)| split.remove(part.has()));
        }
        let with_earlier = self.shared.as_ref().map(|earlier| earlier.union(removal, self.index));
        self.shared = Some(with_earlier.unwrap_or_else(|| removal.clone()));
    }

    pub(super) fn clear(&mut self) {
        (self.is_cleared, self.shared) = (true, None);
        self.splits.clear();
        Rc::make_mut(&mut self.added).clear();
    }

    pub(super) fn add(&mut self, namespace: &str, shape: Shape, members: Vec<Member>) -> CohortId {
        Rc::make_mut(&mut self.added).add(self.index.pods.id_limit(), namespace, shape, members)
    }
}

impl Split<'_> {
    fn removed(&self) -> Cohort<'_> {
        Cohort { members: &self.removed, ..self.of }
    }

    fn remove(&mut self, which: impl Fn(&Member) -> bool) {
        // Removing a whole cohort is the usual case, and copies nothing.
        if self.removed.is_empty() && self.remaining.iter().all(&which) {
            std::mem::swap(&mut self.remaining, &mut self.removed);
        } else {
            let going = self.remaining.to_mut().extract_if(.., |member| which(member));
            self.removed.to_mut().extend(going);
        }
    }
}

fn is_not_terminating(cohort: &Cohort) -> bool {
    !cohort.shape.terminating
}
