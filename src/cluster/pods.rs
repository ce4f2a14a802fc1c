//! Pods, grouped by what they have in common: the replicas of a Deployment share one [`Shape`].

use std::sync::Arc;

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::nodes::{NodeId, Nodes};
use crate::objects::labels::Labels;
use crate::objects::meta::{Meta, Owner, is_relevant_annotation};
use crate::objects::pod::{HostPort, PodSpec, PodTerm};
use crate::objects::resources::{Amounts, Resource};
use crate::objects::workload::PodSetRef;
use crate::objects::{FieldError, read};

/// Everything that reviews need of a pod but its name and its node.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    pub labels: Labels,
    pub annotations: Labels,
    pub owner: Option<Owner>,
    /// With the one pod that it counts as.
    pub requests: Amounts,
    pub limits: Amounts,
    pub priority: i32,
    pub host_ports: Box<[HostPort]>,
    /// Its required anti-affinity, which keeps newcomers away too.
    pub repels: Box<[PodTerm]>,
    pub scope: Scope,
    /// It is terminating.
    pub leaving: bool,
}

/// What a quota's scopes look at.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Scope {
    pub priority_class: Box<str>,
    pub has_deadline: bool,
    pub best_effort: bool,
    pub crosses_namespaces: bool,
}

impl Shape {
    /// The shape of a pod that has been through the API server's defaulting.
    pub fn new(labels: Labels, spec: &PodSpec) -> Self {
        let mut requests = spec.requests().rounded();
        requests.set(&Resource::Pods, 1);
        let mut resources =
            spec.all_containers().map(|container| &container.resources).chain([&spec.resources]);
        let best_effort = !resources.any(|resources| {
            let mut all = resources.requests.iter().chain(resources.limits.iter());
            all.any(|(resource, quantity)| {
                matches!(resource, Resource::Cpu | Resource::Memory) && quantity.millis() > 0
            })
        });
        Self {
            annotations: Labels::default(),
            owner: None,
            requests,
            limits: spec.limits().rounded(),
            priority: spec.priority.unwrap_or(0),
            host_ports: spec.host_ports().into(),
            repels: spec.anti_affinity_terms().iter().map(|term| term.folded(&labels)).collect(),
            scope: Scope {
                priority_class: spec.priority_class_name.as_str().into(),
                has_deadline: spec.active_deadline_seconds.is_some(),
                best_effort,
                crosses_namespaces: spec
                    .affinity_terms()
                    .iter()
                    .chain(spec.anti_affinity_terms())
                    .any(PodTerm::names_namespaces),
            },
            leaving: false,
            labels,
        }
    }

    fn repels_afar(&self) -> bool {
        self.repels.iter().any(PodTerm::names_namespaces)
    }
}

pub struct Pod {
    pub shape: Shape,
    node: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodObject {
    metadata: Meta,
    spec: PodSpec,
    status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodStatus {
    phase: String,
    resize: String,
    conditions: Vec<Reason>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reason {
    reason: String,
}

impl Pod {
    /// `None` for a pod that has finished, and so holds nothing.
    pub fn read(json: &RawValue) -> Result<Option<Self>, FieldError> {
        let PodObject { metadata, mut spec, status } = read(json)?;
        if matches!(status.phase.as_str(), "Succeeded" | "Failed") {
            return Ok(None);
        }
        let resize_refused = status.resize == "Infeasible"
            || status.conditions.iter().any(|c| c.reason == "Infeasible");
        for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
            if resize_refused {
                // The scheduler goes by what the pod had before, which is less than its spec says.
                container.resources = crate::objects::pod::Resources::default();
            }
            container.resources.requests.fill_from(&container.resources.limits);
        }
        let shape = Shape {
            annotations: metadata.annotations.filtered(is_relevant_annotation),
            owner: metadata.controller().cloned(),
            leaving: metadata.deletion_timestamp.is_some(),
            ..Shape::new(metadata.labels, &spec)
        };
        Ok(Some(Self { shape, node: spec.node_name }))
    }
}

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
        self.cohorts(pod_set.namespace()).filter(move |Cohort { shape, .. }| match &shape.owner {
            Some(controller) => pod_set.controls(controller, &shape.labels),
            None => adopting && pod_set.adopts(&shape.labels),
        })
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
            pods.repelling_afar += usize::from(pod.shape.repels_afar());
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
            pods.repelling_afar -= usize::from(shape.repels_afar());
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
