//! Pods.

use internment::ArcIntern;
use serde::Deserialize;

use super::rescheduling::{PodClaim, Rescheduling, Unmodelled};
use super::wait::{ContainerStatus, Step, Wait};
use crate::objects::affinity::{HOSTNAME, PodTerm};
use crate::objects::labels::Labels;
use crate::objects::meta::{Condition, Owner, Parts, Unread, kept_annotations};
use crate::objects::moment::Moment;
use crate::objects::pod::{Container, HostPort, PodSpec};
use crate::objects::ports::Containers;
use crate::objects::resources::{Amounts, Resource, Resources};
use crate::objects::taint::Toleration;
use crate::objects::workload::{PodSetRef, is_per_pod_label};
use crate::objects::{FieldError, Json};

pub struct Pod {
    pub shape: Shape,
    /// Empty while it waits for one.
    pub node: String,
    pub health: Health,
    pub wait: Option<Wait>,
    pub created: Moment,
}

pub enum Life {
    Live(Box<Pod>),
    /// These two hold nothing.
    Refused(RefusedPod),
    Finished,
}

impl Life {
    pub fn live(self) -> Option<Pod> {
        if let Self::Live(pod) = self { Some(*pod) } else { None }
    }
}

/// A pod that its node's kubelet has turned away for its sysctls.
pub struct RefusedPod {
    pub node: String,
    /// Those that some kubelet may refuse.
    pub sysctls: Vec<String>,
}

/// What an eviction goes by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Health {
    Ready,
    /// It runs, and is not Ready.
    Unready,
    /// It is Pending, and nothing is known to stand in its way.
    Starting,
    /// It is Pending, and the scheduler has refused it.
    Unschedulable,
}

/// Everything that reviews need of a pod but its name, its node and its health.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    /// Without those that number the pods of a set, so that these share a shape.
    pub labels: Labels,
    pub annotations: Labels,
    pub controller: Option<Owner>,
    /// They include `pods: 1`, so that a node's pod limit is one more resource.
    pub requests: Amounts,
    pub limits: Amounts,
    /// Init containers included.
    pub containers: u16,
    pub priority: i32,
    /// Those that not every pod has.
    pub tolerations: Box<[Toleration]>,
    pub host_ports: Box<[HostPort]>,
    /// Empty for a pod that does not exist yet.
    pub declared_ports: Containers,
    /// Its required anti-affinity, which keeps later pods away too.
    pub anti_affinity: Box<[PodTerm]>,
    pub quota_scope: QuotaScope,
    pub terminating: bool,
    /// `None` for a pod that does not exist yet.
    pub rescheduling: Option<ArcIntern<Rescheduling>>,
}

/// What a template asks for by itself, before admission adds to it.
#[derive(Debug, Clone, PartialEq)]
pub struct Asked {
    pub requests: Amounts,
    pub limits: Amounts,
    pub containers: u16,
    pub tolerations: Box<[Toleration]>,
}

impl Asked {
    pub fn by(mut spec: PodSpec) -> Self {
        spec.cut_if_too_large();
        spec.default_requests();
        let Shape { requests, limits, containers, tolerations, .. } =
            Shape::new(Labels::default(), &spec);
        Self { requests, limits, containers, tolerations }
    }
}

/// What a quota's scopes look at.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct QuotaScope {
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
        Self {
            annotations: Labels::default(),
            controller: None,
            requests,
            limits: spec.limits().rounded(),
            containers: spec.all_containers().count().try_into().unwrap_or(u16::MAX),
            priority: spec.priority.unwrap_or(0),
            tolerations: spec
                .tolerations
                .iter()
                .filter(|one| !one.is_given_to_all())
                .cloned()
                .collect(),
            host_ports: spec.host_ports().into(),
            declared_ports: Containers::default(),
            anti_affinity: spec
                .anti_affinity_terms()
                .iter()
                .map(|term| term.resolved(&labels))
                .collect(),
            quota_scope: QuotaScope {
                priority_class: spec.priority_class_name.as_str().into(),
                has_deadline: spec.active_deadline_seconds.is_some(),
                best_effort: !spec.all_resources().any(sets_cpu_or_memory),
                crosses_namespaces: spec.crosses_namespaces(),
            },
            terminating: false,
            rescheduling: None,
            labels: labels.without(is_per_pod_label),
        }
    }

    /// A terminating pod is leaving already, and a DaemonSet's or a static one stays.
    pub fn is_evicted_by_drains(&self) -> bool {
        !self.terminating && self.rescheduling.as_ref().is_none_or(|pod| !pod.stays_with_node)
    }

    /// Whether a DaemonSet of any API group made it, for one node.
    pub fn is_for_one_node(&self) -> bool {
        self.controller.as_ref().is_some_and(|owner| owner.kind() == "DaemonSet")
    }

    /// Whether it was too large for the index to keep its rules.
    pub fn is_cut(&self) -> bool {
        self.rescheduling.as_ref().is_some_and(|pod| pod.unmodelled == Some(Unmodelled::TooLarge))
    }

    /// What it holds beyond its requests, if anything.
    pub fn unreleased(&self) -> Option<&Amounts> {
        self.rescheduling
            .as_ref()
            .map(|pod| &pod.unreleased)
            .filter(|held| held.iter().next().is_some())
    }

    /// Those of a DaemonSet's or a static pod are not known.
    pub fn claims(&self) -> &[PodClaim] {
        self.rescheduling.as_ref().map_or(&[], |pod| &pod.claims)
    }

    /// Whether all such pods mount the claim of this name.
    pub fn shares(&self, claim: &str) -> bool {
        self.claims().iter().any(|own| own.name.shared() == Some(claim))
    }

    /// Whether the two want the same host port.
    pub fn clashes_with(&self, other: &Self) -> bool {
        self.host_ports
            .iter()
            .any(|held| other.host_ports.iter().any(|port| port.clashes_with(held)))
    }

    /// Whether no two such pods share a node.
    pub fn keeps_to_itself(&self) -> bool {
        let mut terms = self.anti_affinity.iter().filter(|term| term.topology_key == HOSTNAME);
        !self.host_ports.is_empty()
            || terms.any(|term| !term.names_namespaces() && term.selects(&self.labels))
    }

    /// Whether such a pod is the set's own. With `adopting`, so is an orphan that it selects.
    pub fn belongs_to(&self, pod_set: PodSetRef, adopting: bool) -> bool {
        match &self.controller {
            Some(controller) => pod_set.controls(controller, &self.labels),
            None => adopting && pod_set.adopts(&self.labels),
        }
    }
}

fn sets_cpu_or_memory(resources: &Resources) -> bool {
    let mut all = resources.requests.iter().chain(resources.limits.iter());
    all.any(|(resource, quantity)| {
        matches!(resource, Resource::Cpu | Resource::Memory) && quantity.millis() > 0
    })
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodStatus {
    phase: String,
    reason: String,
    resize: String,
    conditions: Vec<Condition>,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

impl PodStatus {
    /// A hand-written snapshot may give no conditions. Its pods are Ready if they have a node.
    fn health(&self, has_node: bool) -> Health {
        let has = |kind: &str, status: &str| self.condition(kind, status).is_some();
        if !has_node && has("PodScheduled", "False") {
            Health::Unschedulable
        } else if !has_node || self.phase == "Pending" {
            Health::Starting
        } else if has("Ready", "True") || self.conditions.is_empty() {
            Health::Ready
        } else {
            Health::Unready
        }
    }

    fn condition(&self, kind: &str, status: &str) -> Option<&Condition> {
        Condition::find(&self.conditions, kind, status)
    }

    fn wait(&self, spec: &PodSpec) -> Option<Wait> {
        if spec.node_name.is_empty() {
            return Some(match self.condition("PodScheduled", "False") {
                _ if !spec.scheduling_gates.is_empty() => Wait::new(Step::Gated, ""),
                Some(refusal) => Wait::new(Step::Refused, &refusal.message),
                None => Wait::new(Step::Queued, ""),
            });
        }
        let mut containers = self.init_container_statuses.iter().chain(&self.container_statuses);
        if let Some(reason) = containers.find_map(ContainerStatus::failure) {
            return Some(Wait::new(Step::Failing, reason));
        }
        let unready = self.condition("Ready", "False")?;
        Some(Wait::since(Step::Unready, unready.last_transition_time.as_deref()))
    }

    fn is_resizing(&self) -> bool {
        let kinds = ["PodResizePending", "PodResizeInProgress"];
        !self.resize.is_empty()
            || self.is_resize_infeasible()
            || kinds.iter().any(|kind| self.condition(kind, "True").is_some())
    }

    fn is_resize_infeasible(&self) -> bool {
        self.resize == "Infeasible"
            || self.conditions.iter().any(|condition| condition.reason == "Infeasible")
    }
}

/// What the node has given a pod. It is read only for the few pods whose spec says otherwise.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Granted {
    resources: Resources,
    container_statuses: Vec<Container>,
    init_container_statuses: Vec<Container>,
}

impl Granted {
    /// What the status does not report counts as nothing.
    fn replace_resources_in(self, spec: &mut PodSpec) {
        let statuses = [self.container_statuses, self.init_container_statuses].concat();
        for container in spec.all_containers_mut() {
            let status = statuses.iter().find(|status| status.name == container.name);
            container.resources = status.map(|status| status.resources.clone()).unwrap_or_default();
        }
        spec.resources = self.resources;
    }
}

impl Pod {
    /// Whether its containers' statuses say how much of its node it holds.
    pub fn is_resizing(json: Json) -> bool {
        json.read::<Parts<Unread, PodStatus>>().is_ok_and(|pod| pod.status.is_resizing())
    }

    pub fn read(json: Json) -> Result<Life, FieldError> {
        let Parts::<PodSpec, PodStatus> { metadata, mut spec, status } = json.read()?;
        match (status.phase.as_str(), status.reason.as_str()) {
            ("Failed", "SysctlForbidden") => {
                let sysctls = spec.unsafe_sysctls(0).map(Into::into).collect();
                return Ok(Life::Refused(RefusedPod { node: spec.node_name, sysctls }));
            }
            ("Succeeded" | "Failed", _) => return Ok(Life::Finished),
            _ => {}
        }
        // The scheduler goes by the more of what the pod has and what its spec asks for, unless the
        // node has refused that.
        let mut granted = Amounts::default();
        if status.is_resizing() {
            let mut running = spec.clone();
            json.read::<Parts<Unread, Granted>>()?.status.replace_resources_in(&mut running);
            granted = running.requests().rounded();
            if status.is_resize_infeasible() {
                spec = running;
            }
        }
        spec.cut_if_too_large();
        for container in spec.all_containers_mut() {
            container.resources.requests.fill_from(&container.resources.limits);
        }
        let rescheduling = Rescheduling::of(&metadata, &spec);
        let mut shape = Shape {
            annotations: kept_annotations(&metadata.annotations),
            declared_ports: Containers::of(&spec),
            controller: metadata.controller().cloned(),
            terminating: metadata.deletion_timestamp.is_some(),
            ..Shape::new(metadata.labels, &spec)
        };
        let unreleased = granted.beyond(&shape.requests);
        shape.rescheduling = Some(ArcIntern::new(Rescheduling { unreleased, ..rescheduling }));
        let health = status.health(!spec.node_name.is_empty());
        let wait = match metadata.deletion_timestamp {
            Some(deadline) => Some(Wait::since(Step::Terminating, Some(&deadline))),
            None => status.wait(&spec),
        };
        Ok(Life::Live(Box::new(Self {
            shape,
            node: spec.node_name,
            health,
            wait,
            created: metadata.creation_timestamp,
        })))
    }
}
