//! The parts of a pod that decide whether it is created, and where it can run.

use serde::Deserialize;

use super::affinity::{Affinity, PodTerm, SpreadConstraint};
use super::labels::Labels;
use super::meta::Unread;
use super::resources::{Resource, ResourceList, Resources};
use super::security::{Named, NamesHost, SecurityContext};
use super::selector::{NodeSelector, Operator};
use super::taint::{Taint, Toleration};
use super::volume::Volume;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "Kubernetes has three of them")]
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
    #[serde(rename = "hostPID")]
    pub(super) host_pid: bool,
    #[serde(rename = "hostIPC")]
    pub(super) host_ipc: bool,
    pub(super) host_users: Option<bool>,
    pub(super) os: Option<Box<Named>>,
    pub(super) security_context: Option<Box<SecurityContext>>,
    service_account_name: Box<str>,
    /// The older spelling of that.
    service_account: Box<str>,
    pub volumes: Vec<Volume>,
    pub priority: Option<i32>,
    pub priority_class_name: String,
    pub preemption_policy: Option<Box<str>>,
    pub runtime_class_name: String,
    pub scheduler_name: String,
    pub scheduling_gates: Vec<Unread>,
    pub resource_claims: Vec<Unread>,
    pub active_deadline_seconds: Option<i64>,
    pub restart_policy: Option<Box<str>>,
    /// It was too large, and the index has kept only a part.
    #[serde(skip)]
    pub is_cut: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: Box<str>,
    pub resources: Resources,
    pub ports: Vec<Port>,
    pub restart_policy: Option<Box<str>>,
    pub(super) restart_policy_rules: Box<[RestartRule]>,
    pub volume_mounts: Vec<Mount>,
    pub(super) security_context: Option<Box<SecurityContext>>,
    pub(super) liveness_probe: NamesHost,
    pub(super) readiness_probe: NamesHost,
    pub(super) startup_probe: NamesHost,
    pub(super) lifecycle: NamesHost,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub(super) struct RestartRule {
    action: Box<str>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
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

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Mount {
    pub name: Box<str>,
    pub read_only: bool,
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
    #[must_use]
    pub fn for_admission(&self) -> Self {
        let Self { name, resources, restart_policy, .. } = self;
        let (name, resources) = (name.clone(), resources.clone());
        Self { name, resources, restart_policy: restart_policy.clone(), ..Self::default() }
    }

    pub(super) fn is_sidecar(&self) -> bool {
        self.restart_policy.as_deref() == Some("Always")
    }
}

/// Whether a resource can be set for the pod as a whole.
fn is_pod_level(resource: &Resource) -> bool {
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

    /// The labels that its node selector or its node affinity asks a node to have. The value is
    /// empty where any will do, or any within a bound.
    pub fn wanted_node_labels(&self) -> impl Iterator<Item = (&str, &str)> {
        let terms = self.node_affinity().into_iter().flat_map(|all| &all.node_selector_terms);
        let rules = terms.flat_map(|term| &term.match_expressions);
        let wanted = rules.flat_map(|rule| {
            let values = match rule.operator {
                Operator::In => rule.values.iter().map(String::as_str).collect(),
                Operator::Exists | Operator::Gt | Operator::Lt => vec![""],
                Operator::NotIn | Operator::DoesNotExist => Vec::new(),
            };
            values.into_iter().map(|value| (rule.key.as_str(), value))
        });
        self.node_selector.iter().chain(wanted)
    }

    /// `None` for `default`, which every namespace is given.
    pub fn service_account(&self) -> Option<&str> {
        let named = [&self.service_account_name, &self.service_account]
            .into_iter()
            .find(|name| !name.is_empty());
        named.map(|name| &**name).filter(|name| *name != "default")
    }

    /// Only what the API server's own admission reads, apart from Pod Security.
    #[must_use]
    pub fn for_admission(&self) -> Self {
        Self {
            containers: self.containers.iter().map(Container::for_admission).collect(),
            init_containers: self.init_containers.iter().map(Container::for_admission).collect(),
            resources: self.resources.clone(),
            overhead: self.overhead.clone(),
            service_account_name: self.service_account().unwrap_or_default().into(),
            priority_class_name: self.priority_class_name.clone(),
            runtime_class_name: self.runtime_class_name.clone(),
            ..Self::default()
        }
    }

    /// What a node must have in its `declaredFeatures`.
    pub fn node_features(&self) -> Vec<&'static str> {
        let mut rules = self.all_containers().flat_map(|own| &own.restart_policy_rules);
        let restarts_all = rules.any(|rule| &*rule.action == "RestartAllContainers");
        let hides_users = self.host_network && self.host_users == Some(false);
        let features = [
            restarts_all.then_some("RestartAllContainersOnContainerExits"),
            hides_users.then_some("UserNamespacesHostNetworkSupport"),
        ];
        features.into_iter().flatten().collect()
    }

    pub fn uses_default_scheduler(&self) -> bool {
        matches!(self.scheduler_name.as_str(), "" | "default-scheduler")
    }

    pub fn runs_to_completion(&self) -> bool {
        matches!(self.restart_policy.as_deref(), Some("Never" | "OnFailure"))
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

    /// Whether any term of its affinity or anti-affinity names namespaces, be it only a preference.
    pub fn crosses_namespaces(&self) -> bool {
        let mut halves = self.affinity.iter().flat_map(|all| all.pod.iter().chain(&all.pod_anti));
        halves.any(|half| {
            half.preferred.names_namespaces
                || half.required.iter().flatten().any(PodTerm::names_namespaces)
        })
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

    /// The most that the containers hold at any one time: while running, or while one init
    /// container runs.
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

    /// A limit without a request becomes the request.
    pub fn default_requests(&mut self) {
        for container in self.all_containers_mut() {
            container.resources.requests.fill_from(&container.resources.limits);
        }
        if self.resources.limits.is_empty() {
            return;
        }
        // For the pod as a whole, what its containers request comes before its own limit.
        let of_containers = self.container_peak(|resources| &resources.requests);
        for (resource, quantity) in of_containers.iter() {
            let is_defaulted = is_pod_level(resource) && !resource.is_hugepages();
            if is_defaulted && self.resources.requests.get(resource).is_none() {
                self.resources.requests.set(resource, quantity);
            }
        }
        self.resources.requests.fill_from(&self.resources.limits);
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

    /// What a LimitRange on pods bounds, which leaves out the overhead.
    pub fn without_overhead(&self) -> Resources {
        Resources {
            requests: self.total(|resources| &resources.requests),
            limits: self.total(|resources| &resources.limits),
        }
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
