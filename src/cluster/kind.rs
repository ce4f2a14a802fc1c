//! The kinds that the index holds, and the step from an object to its projection.

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::nodes::Node;
use super::pods::Pod;
use super::projections::{
    LimitRange, Namespace, NodePool, PriorityClass, Quota, RuntimeClass, Service, StorageClass,
    Volume,
};
use crate::objects::labels::Labels;
use crate::objects::meta::{ObjectRef, group_of};
use crate::objects::volume::Claim;
use crate::objects::workload::{Workload, WorkloadKind};
use crate::objects::{FieldError, read};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Node,
    Pod,
    Namespace,
    Service,
    Claim,
    Volume,
    StorageClass,
    PriorityClass,
    RuntimeClass,
    LimitRange,
    Quota,
    NodePool,
    /// The one ConfigMap that Cluster Autoscaler writes.
    AutoscalerStatus,
    /// A position among the workload kinds.
    Workload(usize),
}

/// One object's projection, ready for the index.
pub struct Item {
    pub(super) kind: Kind,
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) entry: Entry,
}

impl Item {
    pub fn plays_a_part(&self) -> bool {
        !matches!(self.entry, Entry::Nothing)
    }
}

pub(super) enum Entry {
    /// The object plays no part in reviews, as a finished pod does not.
    Nothing,
    Node(Node),
    Pod(Box<Pod>),
    Namespace(Labels),
    Service(Service),
    Claim(Claim),
    Volume(Volume),
    StorageClass(StorageClass),
    PriorityClass(PriorityClass),
    RuntimeClass(RuntimeClass),
    LimitRange(LimitRange),
    Quota(Quota),
    NodePool,
    AutoscalerStatus,
    Workload(Box<Workload>),
}

impl Kind {
    pub fn all() -> impl Iterator<Item = Self> {
        let fixed = [
            Self::Node,
            Self::Pod,
            Self::Namespace,
            Self::Service,
            Self::Claim,
            Self::Volume,
            Self::StorageClass,
            Self::PriorityClass,
            Self::RuntimeClass,
            Self::LimitRange,
            Self::Quota,
            Self::NodePool,
            Self::AutoscalerStatus,
        ];
        let workloads = WorkloadKind::all().filter(|kind| !kind.is_pod());
        fixed.into_iter().chain(workloads.map(Self::of_workload))
    }

    pub fn of_workload(kind: &WorkloadKind) -> Self {
        let position =
            WorkloadKind::all().position(|other| !other.is_pod() && other.name == kind.name);
        position.map_or(Self::Pod, Self::Workload)
    }

    fn workload(self) -> Option<&'static WorkloadKind> {
        if let Self::Workload(position) = self { WorkloadKind::all().nth(position) } else { None }
    }

    /// The apiVersion, the kind and its plural.
    fn names(self) -> [&'static str; 3] {
        match self {
            Self::Node => ["v1", "Node", "nodes"],
            Self::Pod => ["v1", "Pod", "pods"],
            Self::Namespace => ["v1", "Namespace", "namespaces"],
            Self::Service => ["v1", "Service", "services"],
            Self::Claim => ["v1", "PersistentVolumeClaim", "persistentvolumeclaims"],
            Self::Volume => ["v1", "PersistentVolume", "persistentvolumes"],
            Self::StorageClass => ["storage.k8s.io/v1", "StorageClass", "storageclasses"],
            Self::PriorityClass => ["scheduling.k8s.io/v1", "PriorityClass", "priorityclasses"],
            Self::RuntimeClass => ["node.k8s.io/v1", "RuntimeClass", "runtimeclasses"],
            Self::LimitRange => ["v1", "LimitRange", "limitranges"],
            Self::Quota => ["v1", "ResourceQuota", "resourcequotas"],
            Self::NodePool => ["karpenter.sh/v1", "NodePool", "nodepools"],
            Self::AutoscalerStatus => ["v1", "ConfigMap", "configmaps"],
            Self::Workload(_) => {
                self.workload().map_or([""; 3], |kind| [kind.api_version, kind.name, kind.plural])
            }
        }
    }

    pub fn plural(self) -> &'static str {
        self.names()[2]
    }

    /// The objects that this kind stands for.
    pub fn objects(self) -> ObjectRef {
        let [api_version, kind, _] = self.names();
        let (namespace, name) = self.only_object().unwrap_or_default();
        ObjectRef::new(api_version, kind, namespace, name)
    }

    fn only_object(self) -> Option<(&'static str, &'static str)> {
        (self == Self::AutoscalerStatus).then_some(("kube-system", "cluster-autoscaler-status"))
    }

    pub fn of(object: &ObjectRef) -> Option<Self> {
        Self::all().find(|kind| {
            let [api_version, name, _] = kind.names();
            name == object.kind
                && group_of(api_version) == object.group()
                && kind.only_object().is_none_or(|only| only == (&object.namespace, &object.name))
        })
    }

    pub fn is_namespaced(self) -> bool {
        use Kind::{AutoscalerStatus, Claim, LimitRange, Pod, Quota, Service, Workload};
        matches!(self, Pod | Service | Claim | LimitRange | Quota | AutoscalerStatus | Workload(_))
    }

    /// Whether fit's verdict can depend on this kind.
    pub fn decides_fit(self) -> bool {
        self != Self::Service && self.workload().is_none_or(|kind| !kind.placement.can_wait())
    }

    pub fn project(self, namespace: &str, name: &str, json: &RawValue) -> Result<Item, FieldError> {
        fn entry<T: DeserializeOwned>(
            json: &RawValue,
            wrap: fn(T) -> Entry,
        ) -> Result<Entry, FieldError> {
            read(json).map(wrap)
        }
        let entry = match self {
            Self::Node => entry(json, Entry::Node)?,
            Self::Pod => Pod::read(json)?.map_or(Entry::Nothing, |pod| Entry::Pod(Box::new(pod))),
            Self::Namespace => {
                entry(json, |namespace: Namespace| Entry::Namespace(namespace.labels()))?
            }
            Self::Service => entry(json, |s: Service| {
                if s.annotations.is_empty() { Entry::Nothing } else { Entry::Service(s) }
            })?,
            Self::Claim => entry(json, Entry::Claim)?,
            Self::Volume => entry(json, Entry::Volume)?,
            Self::StorageClass => entry(json, Entry::StorageClass)?,
            Self::PriorityClass => entry(json, Entry::PriorityClass)?,
            Self::RuntimeClass => entry(json, Entry::RuntimeClass)?,
            Self::LimitRange => entry(json, Entry::LimitRange)?,
            Self::Quota => entry(json, Entry::Quota)?,
            Self::NodePool => {
                entry(
                    json,
                    |pool: NodePool| {
                        if pool.is_elastic() { Entry::NodePool } else { Entry::Nothing }
                    },
                )?
            }
            Self::AutoscalerStatus => Entry::AutoscalerStatus,
            Self::Workload(_) => match self
                .workload()
                .map(|kind| Workload::read(kind, json, namespace))
                .transpose()?
            {
                Some(workload) if !workload.is_derived() => {
                    Entry::Workload(Box::new(workload.slimmed()))
                }
                _ => Entry::Nothing,
            },
        };
        Ok(Item {
            kind: self,
            namespace: if self.is_namespaced() { namespace.into() } else { String::new() },
            name: name.into(),
            entry,
        })
    }
}
