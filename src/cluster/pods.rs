//! Pods, grouped by what they have in common: the replicas of a Deployment share one [`Shape`].

use std::sync::Arc;

use foldhash::HashMap;

use super::nodes::{NodeId, Nodes};
use super::projections::{Pod, Shape};
use crate::objects::workload::PodSetRef;

/// One pod of a [`Cohort`].
#[derive(Debug)]
pub struct Member {
    pub name: Arc<str>,
    pub node: Option<NodeId>,
}

/// The pods of one namespace that share a shape.
#[derive(Debug, Clone, Copy)]
pub struct Cohort<'a> {
    pub shape: &'a Shape,
    pub members: &'a [Member],
}

impl<'a> Cohort<'a> {
    pub fn size(self) -> i64 {
        self.members.len().try_into().unwrap_or(i64::MAX)
    }

    /// How many members wait for a node.
    pub fn unbound(self) -> i64 {
        self.members.iter().map(|member| i64::from(member.node.is_none())).sum()
    }

    /// The node of each member that has one.
    pub fn nodes(self) -> impl Iterator<Item = NodeId> + use<'a> {
        self.members.iter().filter_map(|member| member.node)
    }
}

#[derive(Default)]
struct Namespace {
    cohorts: HashMap<Arc<Shape>, Vec<Member>>,
    by_name: HashMap<Arc<str>, Arc<Shape>>,
    /// How many cohorts repel pods of other namespaces.
    repelling_afar: usize,
}

#[derive(Default)]
pub struct Pods(HashMap<Box<str>, Namespace>);

impl Pods {
    pub fn cohorts<'a>(&'a self, namespace: &str) -> impl Iterator<Item = Cohort<'a>> + use<'a> {
        let cohorts = self.0.get(namespace).into_iter().flat_map(|namespace| &namespace.cohorts);
        cohorts.map(|(shape, members)| Cohort { shape, members })
    }

    /// A set's own pods. With `adopting`, pods that it would adopt count too.
    pub fn own<'a, 'w>(
        &'a self,
        pod_set: PodSetRef<'w>,
        adopting: bool,
    ) -> impl Iterator<Item = Cohort<'a>> + use<'a, 'w> {
        self.cohorts(pod_set.namespace())
            .filter(move |cohort| cohort.shape.belongs_to(pod_set, adopting))
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(|name| &**name)
    }

    /// The namespaces whose pods could repel a pod in `home`.
    pub fn namespaces_repelling<'a>(&'a self, home: &'a str) -> impl Iterator<Item = &'a str> {
        self.0
            .iter()
            .filter(move |(name, pods)| pods.repelling_afar > 0 || ***name == *home)
            .map(|(name, _)| &**name)
    }

    pub fn len(&self) -> usize {
        self.0.values().map(|namespace| namespace.by_name.len()).sum()
    }

    pub(super) fn put(&mut self, namespace: &str, name: &str, pod: Pod, nodes: &mut Nodes) {
        self.remove(namespace, name, nodes);
        let pods = self.0.entry(namespace.into()).or_default();
        let shape = if let Some((shared, _)) = pods.cohorts.get_key_value(&pod.shape) {
            shared.clone()
        } else {
            pods.repelling_afar += usize::from(pod.shape.repels_other_namespaces());
            Arc::new(pod.shape)
        };
        let member = Member {
            name: name.into(),
            node: (!pod.node.is_empty()).then(|| nodes.bind(&pod.node, &shape)),
        };
        pods.by_name.insert(member.name.clone(), shape.clone());
        pods.cohorts.entry(shape).or_insert_with(|| Vec::with_capacity(1)).push(member);
    }

    /// Most pod events change only the status, and so nothing here.
    pub(super) fn holds(&self, namespace: &str, name: &str, pod: &Pod, nodes: &Nodes) -> bool {
        let Some(pods) = self.0.get(namespace).filter(|pods| pods.by_name.contains_key(name))
        else {
            return false;
        };
        let member = pods
            .cohorts
            .get(&pod.shape)
            .and_then(|members| members.iter().find(|member| *member.name == *name));
        member.is_some_and(|member| member.node.map_or("", |id| nodes.name(id)) == pod.node)
    }

    pub(super) fn remove(&mut self, namespace: &str, name: &str, nodes: &mut Nodes) {
        let Some(pods) = self.0.get_mut(namespace) else { return };
        let Some(shape) = pods.by_name.remove(name) else { return };
        let Some(members) = pods.cohorts.get_mut(&shape) else { return };
        if let Some(index) = members.iter().position(|member| *member.name == *name)
            && let Some(node) = members.swap_remove(index).node
        {
            nodes.unbind(node, &shape);
        }
        if members.is_empty() {
            pods.cohorts.remove(&shape);
            pods.repelling_afar -= usize::from(shape.repels_other_namespaces());
        }
        if pods.by_name.is_empty() {
            self.0.remove(namespace);
        }
    }

    pub(super) fn retain(&mut self, keep: &dyn Fn(&str, &str) -> bool, nodes: &mut Nodes) {
        let all = self
            .0
            .iter()
            .flat_map(|(namespace, pods)| pods.by_name.keys().map(move |name| (namespace, name)));
        let gone: Vec<_> = all
            .filter(|(namespace, name)| !keep(namespace, name))
            .map(|(a, b)| (a.clone(), b.clone()))
            .collect();
        for (namespace, name) in gone {
            self.remove(&namespace, &name, nodes);
        }
    }
}
