//! Pods, in cohorts that are found by namespace, by workload, by label and by what they repel.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use slab::Slab;

use super::cohort::{Cohort, CohortId, Member, NodeId, SharedShape};
use super::nodes::{Load, Nodes};
use super::postings::{EVERY_NAMESPACE, Key, Needs, Postings};
use super::projections::{Pod, Shape, Step};
use super::waiting::{Details, Waiting};
use crate::objects::labels::Labels;
use crate::objects::pod::HostPort;
use crate::objects::selector::Selector;
use crate::objects::workload::{PodSetRef, maker_names};

#[derive(Default)]
pub struct Pods {
    cohorts: Slab<(SharedShape, Vec<Member>)>,
    namespaces: HashMap<Arc<str>, NamespacePods>,
    postings: CohortPostings,
    pub waiting: Waiting,
}

#[derive(Clone, Default)]
pub(super) struct CohortPostings {
    by_key: Postings<CohortId>,
    by_anti_affinity: Postings<CohortId>,
}

#[derive(Default)]
struct NamespacePods {
    shapes: HashSet<SharedShape>,
    by_name: HashMap<Arc<str>, Place>,
}

#[derive(Clone, Copy)]
struct Place {
    cohort: CohortId,
    member: u32,
}

/// Finding pods.
impl Pods {
    pub fn cohorts<'a>(&'a self, namespace: &str) -> impl Iterator<Item = Cohort<'a>> + use<'a> {
        let shapes = self.namespaces.get(namespace).into_iter().flat_map(|pods| &pods.shapes);
        shapes.filter_map(|shape| self.cohort(shape.id()))
    }

    /// A set's own pods. With `adopting`, so are those that it has by its selector alone: orphans,
    /// and all pods of a custom resource.
    pub fn own(&self, pod_set: PodSetRef, adopting: bool) -> Vec<Cohort<'_>> {
        let mut own = self.made_by(&pod_set.meta().name, pod_set.namespace());
        if adopting {
            own.extend(self.selected_by(pod_set));
        }
        own.retain(|cohort| cohort.shape.belongs_to(pod_set, adopting));
        own.sort_unstable_by_key(|cohort| cohort.id);
        own.dedup_by_key(|cohort| cohort.id);
        own
    }

    /// The pods of a workload with this name, and maybe others.
    pub(super) fn made_by(&self, name: &str, namespace: &str) -> Vec<Cohort<'_>> {
        let made = self.postings.by_key.under(Key::Owner(name), Some(namespace));
        self.within(made, Some(namespace)).collect()
    }

    /// The cohorts that have a member on a node, but for terminating ones.
    pub fn on_node(&self, node: NodeId, nodes: &Nodes) -> Vec<Cohort<'_>> {
        let mut ids: Vec<_> = nodes.load(node).into_iter().flat_map(Load::cohorts).collect();
        ids.sort_unstable();
        ids.dedup();
        ids.into_iter().filter_map(|id| self.cohort(id)).collect()
    }

    /// The pods that a set's selector matches, whoever controls them.
    pub(super) fn selected_by<'a, 'w>(
        &'a self,
        pod_set: PodSetRef<'w>,
    ) -> impl Iterator<Item = Cohort<'a>> + use<'a, 'w> {
        let selector = pod_set.set.selector.iter().filter(|selector| !selector.is_empty());
        selector.flat_map(move |selector| self.selected(selector, Some(pod_set.namespace())))
    }

    /// In one namespace, or in all.
    pub fn selected(&self, selector: &Selector, namespace: Option<&str>) -> Vec<Cohort<'_>> {
        let candidates = self.postings.may_match(selector, namespace);
        let cohorts = self.within(candidates, namespace);
        cohorts.filter(|cohort| selector.matches(&cohort.shape.labels)).collect()
    }

    /// Every cohort whose anti-affinity selects such a pod, and maybe others.
    pub(super) fn may_repel(&self, namespace: &str, labels: &Labels) -> Vec<Cohort<'_>> {
        self.within(self.postings.may_repel(namespace, labels), None).collect()
    }

    pub(super) fn terminating(&self, namespace: &str) -> Vec<Cohort<'_>> {
        let candidates = self.postings.by_key.under(Key::Terminating, Some(namespace));
        self.within(candidates, Some(namespace)).filter(|pods| pods.shape.terminating).collect()
    }

    /// Whether a pod on some node has rules that the index has not kept.
    pub fn has_cut_pod(&self) -> bool {
        let mut candidates = self.within(self.postings.by_key.under(Key::Cut, None), None);
        candidates.any(|pods| pods.shape.is_cut() && pods.nodes().next().is_some())
    }

    /// The pods whose resize down has yet to be carried out, and maybe others.
    pub fn shrinking(&self) -> impl Iterator<Item = Cohort<'_>> {
        self.within(self.postings.by_key.under(Key::Shrinking, None), None)
    }

    /// The pods of every namespace that have come this far and no further, by cohort.
    pub fn waiting_at(&self, step: Step) -> impl Iterator<Item = (Cohort<'_>, &Details)> {
        self.waiting.at(step).filter_map(|(id, pods)| Some((self.cohort(id)?, pods)))
    }

    /// The pods that hold one of these host ports, and maybe others.
    pub(super) fn may_hold(&self, ports: &[HostPort]) -> Vec<Cohort<'_>> {
        let keys = ports.iter().map(|wanted| Key::HostPort(wanted.port));
        self.within(self.postings.by_key.under_any(keys, None), None).collect()
    }

    /// The pods that mount a claim: whole cohorts, and single pods that it is named after. Such a
    /// one is found if its name starts or ends the claim's.
    pub fn mounting(&self, namespace: &str, claim: &str) -> Vec<Cohort<'_>> {
        let filed = self.postings.by_key.under(Key::Claim(claim), Some(namespace));
        let sharing = self.within(filed, Some(namespace)).filter(|pods| pods.shape.shares(claim));
        let parts = claim.match_indices('-').flat_map(|(at, _)| [&claim[..at], &claim[at + 1..]]);
        let named = parts.chain([claim]).filter_map(|name| self.get(namespace, name));
        let owning = named.filter(|(cohort, pod)| {
            let mut own = cohort.shape.claims().iter().filter(|own| own.name.shared().is_none());
            own.any(|own| own.name.for_pod(&pod.name) == claim)
        });
        let alone =
            owning.map(|(cohort, pod)| Cohort { members: std::slice::from_ref(pod), ..cohort });
        sharing.chain(alone).collect()
    }

    /// The cohort of one pod, and the pod.
    pub fn get(&self, namespace: &str, name: &str) -> Option<(Cohort<'_>, &Member)> {
        let place = self.namespaces.get(namespace)?.by_name.get(name)?;
        let cohort = self.cohort(place.cohort)?;
        Some((cohort, cohort.members.get(place.member as usize)?))
    }

    pub fn cohort(&self, id: CohortId) -> Option<Cohort<'_>> {
        let (shape, members) = self.cohorts.get(id as usize)?;
        Some(Cohort { id, namespace: shape.namespace(), shape: shape.get(), members })
    }

    pub(super) fn shared_shape(&self, id: CohortId) -> Option<&SharedShape> {
        self.cohorts.get(id as usize).map(|(shape, _)| shape)
    }

    pub(super) fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.namespaces.keys().map(|name| &**name)
    }

    fn within<'a>(
        &'a self,
        ids: impl IntoIterator<Item = &'a CohortId>,
        namespace: Option<&str>,
    ) -> impl Iterator<Item = Cohort<'a>> {
        let cohorts = ids.into_iter().filter_map(|id| self.cohort(*id));
        cohorts.filter(move |cohort| namespace.is_none_or(|only| cohort.namespace == only))
    }

    /// Every cohort of every namespace.
    pub fn all(&self) -> impl Iterator<Item = Cohort<'_>> {
        self.cohorts.iter().filter_map(|(id, _)| self.cohort(narrow(id)))
    }

    /// Each pod's namespace and name.
    pub(super) fn names(&self) -> impl Iterator<Item = (&str, &str)> {
        let namespaces = self.namespaces.iter();
        namespaces
            .flat_map(|(namespace, pods)| pods.by_name.keys().map(|name| (&**namespace, &**name)))
    }

    pub fn len(&self) -> usize {
        self.namespaces.values().map(|pods| pods.by_name.len()).sum()
    }

    /// No cohort has this id or a higher one.
    pub(super) fn id_limit(&self) -> CohortId {
        narrow(self.cohorts.capacity())
    }

    /// Most pod events change nothing that is kept here.
    pub(super) fn holds(&self, namespace: &str, name: &str, pod: &Pod, nodes: &Nodes) -> bool {
        self.get(namespace, name).is_some_and(|(cohort, member)| {
            *cohort.shape == pod.shape
                && member.health == pod.health
                && self.waiting.of_pod(cohort.id, name) == pod.wait.as_ref()
                && member.node.map_or("", |id| nodes.name(id)) == pod.node
        })
    }
}

/// Changing pods.
impl Pods {
    pub(super) fn put(&mut self, namespace: &str, name: &str, pod: Pod, nodes: &mut Nodes) {
        self.remove(namespace, name, nodes);
        let cohort = self.cohort_for(namespace, &pod.shape);
        let (shape, members) = &mut self.cohorts[cohort as usize];
        let node = (!pod.node.is_empty()).then(|| nodes.bind(&pod.node, shape));
        let member = Member { name: name.into(), node, health: pod.health };
        if let Some(pods) = self.namespaces.get_mut(namespace) {
            pods.by_name
                .insert(member.name.clone(), Place { cohort, member: narrow(members.len()) });
        }
        if let Some(wait) = pod.wait {
            self.waiting.insert(cohort, member.name.clone(), wait);
        }
        members.push(member);
    }

    pub(super) fn remove(&mut self, namespace: &str, name: &str, nodes: &mut Nodes) {
        let Some(pods) = self.namespaces.get_mut(namespace) else { return };
        let Some(place) = pods.by_name.remove(name) else { return };
        self.waiting.remove(place.cohort, name);
        let (shape, members) = &mut self.cohorts[place.cohort as usize];
        if let Some(node) = members.swap_remove(place.member as usize).node {
            nodes.unbind(node, shape);
        }
        if let Some(moved) = members.get(place.member as usize) {
            pods.by_name.insert(moved.name.clone(), place);
        }
        if members.is_empty() {
            self.remove_cohort(place.cohort);
        }
    }

    /// A new one has no members yet.
    fn cohort_for(&mut self, namespace: &str, shape: &Shape) -> CohortId {
        let namespace = match self.namespaces.get_key_value(namespace) {
            Some((known, _)) => known.clone(),
            None => namespace.into(),
        };
        let shapes = &mut self.namespaces.entry(namespace.clone()).or_default().shapes;
        if let Some(known) = shapes.get(shape) {
            return known.id();
        }
        let id = narrow(self.cohorts.vacant_key());
        self.postings.insert(id, &namespace, shape);
        // A clone drops the spare capacity that parsing has left.
        let shape = SharedShape::new(id, namespace, shape.clone());
        shapes.insert(shape.clone());
        self.cohorts.insert((shape, Vec::with_capacity(1)));
        id
    }

    fn remove_cohort(&mut self, id: CohortId) {
        let (shape, _) = self.cohorts.remove(id as usize);
        let namespace = shape.namespace();
        self.postings.remove(id, namespace, shape.get());
        if let Some(pods) = self.namespaces.get_mut(namespace) {
            pods.shapes.remove(&shape);
            if pods.shapes.is_empty() {
                self.namespaces.remove(namespace);
            }
        }
    }

    #[cfg(test)]
    pub(super) fn holds_nothing(&self) -> bool {
        let has_no_postings =
            self.postings.by_key.is_empty() && self.postings.by_anti_affinity.is_empty();
        has_no_postings
            && self.waiting.is_empty()
            && self.cohorts.is_empty()
            && self.namespaces.is_empty()
    }
}

impl CohortPostings {
    pub fn insert(&mut self, id: CohortId, namespace: &str, shape: &Shape) {
        keys_of(shape).for_each(|key| self.by_key.insert(key, namespace, &id));
        for (needs, scope) in repelled_by(shape, namespace) {
            self.by_anti_affinity.insert_needing(&needs, scope, &id);
        }
    }

    fn remove(&mut self, id: CohortId, namespace: &str, shape: &Shape) {
        keys_of(shape).for_each(|key| self.by_key.remove(key, namespace, &id));
        for (needs, scope) in repelled_by(shape, namespace) {
            self.by_anti_affinity.remove_needing(&needs, scope, &id);
        }
    }

    pub fn may_match(&self, selector: &Selector, namespace: Option<&str>) -> Vec<&CohortId> {
        self.by_key.meeting(&Needs::of(selector), namespace)
    }

    pub fn may_repel(&self, namespace: &str, labels: &Labels) -> Vec<&CohortId> {
        let scopes = [namespace, EVERY_NAMESPACE].into_iter();
        scopes
            .flat_map(|scope| self.by_anti_affinity.under_any(Key::of_labels(labels), Some(scope)))
            .collect()
    }
}

fn keys_of(shape: &Shape) -> impl Iterator<Item = Key<'_>> {
    let makers = shape.controller.iter().flat_map(|owner| maker_names(&owner.name));
    Key::of_labels(&shape.labels)
        .chain(shape.unreleased().map(|_| Key::Shrinking))
        .chain(makers.map(Key::Owner))
        .chain(shape.claims().iter().filter_map(|claim| claim.name.shared()).map(Key::Claim))
        .chain(shape.host_ports.iter().map(|held| Key::HostPort(held.port)))
        .chain(shape.terminating.then_some(Key::Terminating))
        .chain(shape.is_cut().then_some(Key::Cut))
}

/// What each anti-affinity term needs of a pod, and in which namespace.
fn repelled_by<'a>(shape: &'a Shape, home: &'a str) -> impl Iterator<Item = (Needs<'a>, &'a str)> {
    shape.anti_affinity.iter().filter_map(move |term| {
        let scope = if term.names_namespaces() { EVERY_NAMESPACE } else { home };
        Some((Needs::of(term.label_selector.as_ref()?), scope))
    })
}

/// Memory runs out long before four billion pods.
fn narrow(position: usize) -> u32 {
    position.try_into().unwrap_or(u32::MAX)
}
