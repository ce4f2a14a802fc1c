//! Pods, by namespace and in cohorts.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::cohort::{Cohort, CohortId, Member, SharedShape};
use super::nodes::Nodes;
use super::projections::Pod;
use crate::objects::workload::PodSetRef;

#[derive(Default)]
pub struct Pods {
    namespaces: HashMap<Box<str>, NamespacePods>,
    pub(super) next_id: CohortId,
}

#[derive(Default)]
struct NamespacePods {
    cohorts: HashMap<SharedShape, Vec<Member>>,
    by_name: HashMap<Arc<str>, SharedShape>,
    /// How many of the cohorts have anti-affinity to pods of other namespaces.
    repelling_others: usize,
    /// Set once the namespace is found to have no outgoing pods, and until anything in it changes.
    is_steady: OnceLock<()>,
}

impl Pods {
    pub fn cohorts<'a>(&'a self, namespace: &str) -> impl Iterator<Item = Cohort<'a>> + use<'a> {
        let cohorts = self.namespaces.get(namespace).into_iter().flat_map(|pods| &pods.cohorts);
        cohorts.map(|(shape, members)| Cohort { id: shape.id(), shape: shape.get(), members })
    }

    /// A set's own pods. With `adopting`, pods that it would adopt count too.
    pub fn own<'a, 'w>(
        &'a self,
        pod_set: PodSetRef<'w>,
        adopting: bool,
    ) -> impl Iterator<Item = Cohort<'a>> + use<'a, 'w> {
        let cohorts = self.cohorts(pod_set.namespace());
        cohorts.filter(move |cohort| cohort.shape.belongs_to(pod_set, adopting))
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.namespaces.keys().map(|name| &**name)
    }

    /// The namespaces whose pods could repel a pod in `home`.
    pub fn namespaces_repelling<'a>(&'a self, home: &'a str) -> impl Iterator<Item = &'a str> {
        self.namespaces
            .iter()
            .filter(move |(name, pods)| pods.repelling_others > 0 || name.as_ref() == home)
            .map(|(name, _)| &**name)
    }

    pub(super) fn steadiness(&self) -> impl Iterator<Item = (&str, &OnceLock<()>)> {
        self.namespaces.iter().map(|(name, pods)| (&**name, &pods.is_steady))
    }

    pub(super) fn unsettle(&mut self, namespace: &str) {
        if let Some(pods) = self.namespaces.get_mut(namespace) {
            pods.is_steady.take();
        }
    }

    pub(super) fn unsettle_all(&mut self) {
        self.namespaces.values_mut().for_each(|pods| pods.is_steady = OnceLock::new());
    }

    pub fn len(&self) -> usize {
        self.namespaces.values().map(|pods| pods.by_name.len()).sum()
    }

    pub(super) fn put(&mut self, namespace: &str, name: &str, pod: Pod, nodes: &mut Nodes) {
        self.remove(namespace, name, nodes);
        let pods = self.namespaces.entry(namespace.into()).or_default();
        let shape = if let Some((known, _)) = pods.cohorts.get_key_value(&pod.shape) {
            known.clone()
        } else {
            pods.repelling_others += usize::from(pod.shape.repels_other_namespaces());
            let id = self.next_id;
            self.next_id += 1;
            SharedShape::new(id, pod.shape)
        };
        let node = (!pod.node.is_empty()).then(|| nodes.bind(&pod.node, &shape));
        let member = Member { name: name.into(), node };
        pods.by_name.insert(member.name.clone(), shape.clone());
        pods.cohorts.entry(shape).or_insert_with(|| Vec::with_capacity(1)).push(member);
    }

    /// Most pod events change only the status, and so nothing here.
    pub(super) fn holds(&self, namespace: &str, name: &str, pod: &Pod, nodes: &Nodes) -> bool {
        let Some(pods) = self.namespaces.get(namespace) else { return false };
        if !pods.by_name.contains_key(name) {
            return false;
        }
        let Some(members) = pods.cohorts.get(&pod.shape) else { return false };
        let member = members.iter().find(|member| *member.name == *name);
        member.is_some_and(|member| member.node.map_or("", |id| nodes.name(id)) == pod.node)
    }

    pub(super) fn remove(&mut self, namespace: &str, name: &str, nodes: &mut Nodes) {
        let Some(pods) = self.namespaces.get_mut(namespace) else { return };
        let Some(shape) = pods.by_name.remove(name) else { return };
        let Some(members) = pods.cohorts.get_mut(&shape) else { return };
        if let Some(index) = members.iter().position(|member| *member.name == *name)
            && let Some(node) = members.swap_remove(index).node
        {
            nodes.unbind(node, &shape);
        }
        if members.is_empty() {
            pods.cohorts.remove(&shape);
            pods.repelling_others -= usize::from(shape.get().repels_other_namespaces());
        }
        if pods.by_name.is_empty() {
            self.namespaces.remove(namespace);
        }
    }

    pub(super) fn retain(&mut self, keep: &dyn Fn(&str, &str) -> bool, nodes: &mut Nodes) {
        let mut gone = Vec::new();
        for (namespace, pods) in &self.namespaces {
            let names = pods.by_name.keys().filter(|name| !keep(namespace, name));
            gone.extend(names.map(|name| (namespace.clone(), name.clone())));
        }
        for (namespace, name) in gone {
            self.remove(&namespace, &name, nodes);
        }
    }
}
