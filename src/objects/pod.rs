//! The parts of a pod that decide where it can run.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::labels::Labels;
use super::meta::Unread;
use super::resources::{Resource, ResourceList};
use super::selector::{NodeSelector, Operator, Selector};
use super::volume::Volume;

pub const HOSTNAME: &str = "kubernetes.io/hostname";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub resources: Resources,
    pub overhead: ResourceList,
    pub node_name: String,
    pub node_selector: Labels,
    pub affinity: Option<Affinity>,
    pub topology_spread_constraints: Option<Vec<SpreadConstraint>>,
    pub tolerations: Vec<Toleration>,
    pub host_network: bool,
    pub volumes: Vec<Volume>,
    pub priority: Option<i32>,
    pub priority_class_name: String,
    pub preemption_policy: Option<Box<str>>,
    pub runtime_class_name: String,
    pub scheduler_name: String,
    pub scheduling_gates: Vec<Unread>,
    pub resource_claims: Vec<Unread>,
    pub active_deadline_seconds: Option<i64>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: Box<str>,
    pub resources: Resources,
    pub ports: Vec<Port>,
    pub restart_policy: Option<Box<str>>,
    pub volume_mounts: Vec<Mount>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub requests: ResourceList,
    pub limits: ResourceList,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Port {
    pub name: Box<str>,
    #[serde(rename = "containerPort")]
    pub number: i32,
    #[serde(rename = "hostPort")]
    pub on_host: i32,
    #[serde(rename = "hostIP")]
    pub host_ip: Box<str>,
    pub protocol: Box<str>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Mount {
    pub name: Box<str>,
    pub read_only: bool,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Affinity {
    #[serde(rename = "nodeAffinity")]
    pub node: Option<Required<NodeSelector>>,
    #[serde(rename = "podAffinity")]
    pub pod: Option<Required<Vec<PodTerm>>>,
    #[serde(rename = "podAntiAffinity")]
    pub pod_anti: Option<Required<Vec<PodTerm>>>,
}

/// The hard half of an affinity. Preferences never stop a pod from being placed.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Required<T> {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<T>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodTerm {
    pub label_selector: Option<Selector>,
    pub topology_key: String,
    pub namespaces: Vec<String>,
    pub namespace_selector: Option<Selector>,
    pub match_label_keys: Vec<String>,
    pub mismatch_label_keys: Vec<String>,
}

impl PodTerm {
    pub fn selects(&self, labels: &Labels) -> bool {
        self.label_selector.as_ref().is_some_and(|selector| selector.matches(labels))
    }

    pub fn names_namespaces(&self) -> bool {
        !self.namespaces.is_empty() || self.namespace_selector.is_some()
    }

    /// Whether a term that a pod in `home` holds looks at `namespace`, whose labels are asked for
    /// only if they matter.
    pub fn covers<'a>(
        &self,
        home: &str,
        namespace: &str,
        labels: impl FnOnce() -> Cow<'a, Labels>,
    ) -> bool {
        if !self.names_namespaces() {
            return home == namespace;
        }
        if self.namespaces.iter().any(|listed| listed == namespace) {
            return true;
        }
        self.namespace_selector
            .as_ref()
            .is_some_and(|selector| selector.is_empty() || selector.matches(&labels()))
    }

    /// The term as a pod with these labels would hold it: with `matchLabelKeys` and
    /// `mismatchLabelKeys` merged into the selector.
    #[must_use]
    pub fn resolved(&self, own: &Labels) -> Self {
        let mut term =
            Self { match_label_keys: Vec::new(), mismatch_label_keys: Vec::new(), ..self.clone() };
        if let Some(selector) = &mut term.label_selector {
            selector.merge_keys(&self.match_label_keys, Operator::In, own);
            selector.merge_keys(&self.mismatch_label_keys, Operator::NotIn, own);
        }
        term
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SpreadConstraint {
    pub max_skew: i32,
    pub topology_key: String,
    pub when_unsatisfiable: Box<str>,
    pub label_selector: Option<Selector>,
    pub min_domains: Option<i32>,
    pub node_affinity_policy: Option<Inclusion>,
    pub node_taints_policy: Option<Inclusion>,
    pub match_label_keys: Vec<String>,
}

/// Whether nodes that a pod cannot use are left out when domains are counted.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub enum Inclusion {
    Honor,
    Ignore,
}

impl SpreadConstraint {
    pub fn is_required(&self) -> bool {
        &*self.when_unsatisfiable == "DoNotSchedule"
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: Box<str>,
    pub value: Box<str>,
    pub effect: Box<str>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Toleration {
    pub key: Box<str>,
    pub operator: Box<str>,
    pub value: Box<str>,
    pub effect: Box<str>,
}

impl Toleration {
    /// Tolerates any value of `key`. An empty key or effect stands for all.
    pub fn of(key: &str, effect: &str) -> Self {
        Self { key: key.into(), operator: "Exists".into(), value: "".into(), effect: effect.into() }
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            // Operators other than `Equal` and `Exists` are given the benefit of the doubt.
            && (!matches!(&*self.operator, "" | "Equal") || self.value == taint.value)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct HostPort {
    pub port: i32,
    pub protocol: Box<str>,
    /// `None` is every address.
    pub ip: Option<Box<str>>,
}

impl HostPort {
    pub fn clashes_with(&self, other: &Self) -> bool {
        self.port == other.port
            && self.protocol == other.protocol
            && (self.ip.is_none() || other.ip.is_none() || self.ip == other.ip)
    }
}

impl Port {
    /// On the host's network, every container port is a host port.
    fn held_on_node(&self, host_network: bool) -> Option<HostPort> {
        let port = if host_network && self.on_host == 0 { self.number } else { self.on_host };
        if port <= 0 {
            return None;
        }
        let protocol = if self.protocol.is_empty() { "TCP" } else { &self.protocol };
        let is_every_address = matches!(&*self.host_ip, "" | "0.0.0.0");
        let ip = if is_every_address { None } else { Some(self.host_ip.clone()) };
        Some(HostPort { port, protocol: protocol.into(), ip })
    }
}

impl Container {
    fn is_sidecar(&self) -> bool {
        self.restart_policy.as_deref() == Some("Always")
    }
}

/// Whether a resource can be set for the pod as a whole.
pub fn is_pod_level(resource: &Resource) -> bool {
    matches!(resource, Resource::Cpu | Resource::Memory) || resource.is_hugepages()
}

impl PodSpec {
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().chain(&self.containers)
    }

    pub fn all_containers_mut(&mut self) -> impl Iterator<Item = &mut Container> {
        self.containers.iter_mut().chain(&mut self.init_containers)
    }

    /// Each container's requests and limits, and then those of the pod as a whole.
    pub fn all_resources(&self) -> impl Iterator<Item = &Resources> {
        self.all_containers().map(|container| &container.resources).chain([&self.resources])
    }

    pub fn ports(&self) -> impl Iterator<Item = &Port> {
        self.all_containers().flat_map(|container| &container.ports)
    }

    pub fn node_affinity(&self) -> Option<&NodeSelector> {
        self.affinity.as_ref()?.node.as_ref()?.required.as_ref()
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| toleration.tolerates(taint))
    }

    /// Whether both the node selector and the required node affinity accept a node.
    pub fn selects_node(&self, name: &str, labels: &Labels) -> bool {
        self.node_selector.is_subset_of(labels)
            && self.node_affinity().is_none_or(|affinity| affinity.matches(name, labels))
    }

    pub fn affinity_terms(&self) -> &[PodTerm] {
        self.affinity
            .as_ref()
            .and_then(|all| all.pod.as_ref()?.required.as_deref())
            .unwrap_or_default()
    }

    pub fn anti_affinity_terms(&self) -> &[PodTerm] {
        self.affinity
            .as_ref()
            .and_then(|all| all.pod_anti.as_ref()?.required.as_deref())
            .unwrap_or_default()
    }

    pub fn required_spread(&self) -> impl Iterator<Item = &SpreadConstraint> {
        self.topology_spread_constraints
            .iter()
            .flatten()
            .filter(|constraint| constraint.is_required())
    }

    /// The ports held on the node for as long as the pod runs.
    pub fn host_ports(&self) -> Vec<HostPort> {
        let sidecars = self.init_containers.iter().filter(|container| container.is_sidecar());
        let ports = sidecars.chain(&self.containers).flat_map(|container| &container.ports);
        ports.filter_map(|port| port.held_on_node(self.host_network)).collect()
    }

    /// The most that the containers hold at any one time: while running, or while one init container runs.
    pub fn container_peak(&self, side: fn(&Resources) -> &ResourceList) -> ResourceList {
        let (mut running, mut peak) = (ResourceList::default(), ResourceList::default());
        for container in &self.init_containers {
            let mut during = running.clone();
            during.add(side(&container.resources));
            peak.raise_to(&during);
            if container.is_sidecar() {
                running = during;
            }
        }
        self.containers.iter().for_each(|container| running.add(side(&container.resources)));
        peak.raise_to(&running);
        peak
    }

    /// What the scheduler reserves for the pod.
    pub fn requests(&self) -> ResourceList {
        let mut requests = self.total(|resources| &resources.requests);
        requests.add(&self.overhead);
        requests
    }

    /// What a quota charges as the pod's limits. Overhead counts only where there is a limit.
    pub fn limits(&self) -> ResourceList {
        let mut limits = self.total(|resources| &resources.limits);
        for (resource, overhead) in self.overhead.iter() {
            if let Some(limit) = limits.get(resource) {
                limits.set(resource, limit + overhead);
            }
        }
        limits
    }

    fn total(&self, side: fn(&Resources) -> &ResourceList) -> ResourceList {
        let mut total = self.container_peak(side);
        for (resource, quantity) in
            side(&self.resources).iter().filter(|(resource, _)| is_pod_level(resource))
        {
            total.set(resource, quantity);
        }
        total
    }
}
