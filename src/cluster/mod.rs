//! The index: what reviews know about the cluster.
//!
//! Watches and snapshot files both turn each object into a small [`Item`] with [`Kind::project`] and
//! [`Cluster::put`] it here. Whole objects are kept only for the few that installer policies name.

mod kind;
pub mod nodes;
pub mod pods;
pub mod projections;
mod table;

use std::collections::BTreeMap;

use serde_json::Value;

use self::kind::Entry;
pub use self::kind::{Item, Kind};
use self::nodes::Nodes;
use self::pods::Pods;
use self::projections::{
    LimitRange, PriorityClass, Quota, RuntimeClass, Service, StorageClass, Volume,
};
use self::table::Shelf;
pub use self::table::Table;
use crate::objects::labels::Labels;
use crate::objects::meta::ObjectRef;
use crate::objects::volume::Claim;
use crate::objects::workload::{Workload, WorkloadKind};

#[derive(Default)]
pub struct Cluster {
    pub nodes: Nodes,
    pub pods: Pods,
    pub namespaces: Table<Labels>,
    /// Only those that could carry scrape annotations.
    pub services: Table<Service>,
    pub claims: Table<Claim>,
    pub volumes: Table<Volume>,
    pub storage_classes: Table<StorageClass>,
    pub priority_classes: Table<PriorityClass>,
    pub runtime_classes: Table<RuntimeClass>,
    pub limit_ranges: Table<LimitRange>,
    pub quotas: Table<Quota>,
    /// Karpenter pools that add nodes on demand.
    node_pools: Table<()>,
    autoscaler_status: Table<()>,
    workloads: BTreeMap<Kind, Table<Box<Workload>>>,
    /// The objects that installer policies name, or why one cannot be read.
    pub documents: BTreeMap<ObjectRef, Result<Value, String>>,
    /// The kinds whose contents cannot be trusted, and why.
    pub gaps: BTreeMap<Kind, String>,
}

impl Cluster {
    /// A cluster of which nothing is known, for the given reason.
    pub fn unknown(reason: &str) -> Self {
        Self { gaps: Kind::all().map(|kind| (kind, reason.into())).collect(), ..Self::default() }
    }

    /// Whether the item is a pod that the index holds just like that.
    pub fn holds(&self, item: &Item) -> bool {
        matches!(&item.entry, Entry::Pod(pod) if self.pods.holds(&item.namespace, &item.name, pod, &self.nodes))
    }

    pub fn put(&mut self, Item { kind, namespace, name, entry }: Item) {
        let (namespace, name) = (namespace.as_str(), name.as_str());
        match entry {
            Entry::Nothing => self.remove(kind, namespace, name),
            Entry::Node(node) => self.nodes.put(name, node),
            Entry::Pod(pod) => self.pods.put(namespace, name, *pod, &mut self.nodes),
            Entry::Namespace(labels) => self.namespaces.put("", name, labels),
            Entry::Service(service) => self.services.put(namespace, name, service),
            Entry::Claim(claim) => self.claims.put(namespace, name, claim),
            Entry::Volume(volume) => self.volumes.put("", name, volume),
            Entry::StorageClass(class) => self.storage_classes.put("", name, class),
            Entry::PriorityClass(class) => self.priority_classes.put("", name, class),
            Entry::RuntimeClass(class) => self.runtime_classes.put("", name, class),
            Entry::LimitRange(range) => self.limit_ranges.put(namespace, name, range),
            Entry::Quota(quota) => self.quotas.put(namespace, name, quota),
            Entry::NodePool => self.node_pools.put("", name, ()),
            Entry::AutoscalerStatus => self.autoscaler_status.put(namespace, name, ()),
            Entry::Workload(workload) => {
                self.workloads.entry(kind).or_default().put(namespace, name, workload)
            }
        }
    }

    pub fn remove(&mut self, kind: Kind, namespace: &str, name: &str) {
        match self.shelf(kind) {
            Some(shelf) => shelf.remove(namespace, name),
            None if kind == Kind::Node => self.nodes.remove(name),
            None => self.pods.remove(namespace, name, &mut self.nodes),
        }
    }

    /// Removes the objects of a kind that `keep` refuses, given their namespace and name.
    pub fn retain(&mut self, kind: Kind, keep: &dyn Fn(&str, &str) -> bool) {
        match self.shelf(kind) {
            Some(shelf) => shelf.retain(keep),
            None if kind == Kind::Node => self.nodes.retain(|name| keep("", name)),
            None => self.pods.retain(keep, &mut self.nodes),
        }
    }

    /// The table of any kind but nodes and pods, which refer to each other.
    fn shelf(&mut self, kind: Kind) -> Option<&mut dyn Shelf> {
        Some(match kind {
            Kind::Node | Kind::Pod => return None,
            Kind::Namespace => &mut self.namespaces,
            Kind::Service => &mut self.services,
            Kind::Claim => &mut self.claims,
            Kind::Volume => &mut self.volumes,
            Kind::StorageClass => &mut self.storage_classes,
            Kind::PriorityClass => &mut self.priority_classes,
            Kind::RuntimeClass => &mut self.runtime_classes,
            Kind::LimitRange => &mut self.limit_ranges,
            Kind::Quota => &mut self.quotas,
            Kind::NodePool => &mut self.node_pools,
            Kind::AutoscalerStatus => &mut self.autoscaler_status,
            Kind::Workload(_) => self.workloads.entry(kind).or_default(),
        })
    }

    pub fn workload(&self, kind: &WorkloadKind, namespace: &str, name: &str) -> Option<&Workload> {
        self.workloads.get(&Kind::of_workload(kind))?.get(namespace, name).map(Box::as_ref)
    }

    /// The workloads of one namespace, or of all.
    pub fn workloads<'a>(
        &'a self,
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Workload> {
        self.workloads
            .values()
            .flat_map(move |table| table.select(namespace))
            .map(|(_, workload)| &**workload)
    }

    /// A namespace's labels. One that is not known yet has only its name label.
    pub fn namespace_labels(&self, namespace: &str) -> std::borrow::Cow<'_, Labels> {
        match self.namespaces.get("", namespace) {
            Some(labels) => std::borrow::Cow::Borrowed(labels),
            None => std::borrow::Cow::Owned(
                Labels::default().with(projections::NAMESPACE_NAME, namespace),
            ),
        }
    }

    /// What adds nodes to this cluster on demand, if anything does.
    pub fn autoscaler(&self) -> Option<&'static str> {
        if !self.autoscaler_status.is_empty() {
            Some("Cluster Autoscaler")
        } else if !self.node_pools.is_empty() {
            Some("Karpenter")
        } else {
            self.nodes.serverless_provider()
        }
    }

    /// Why one of these kinds cannot be trusted, if one cannot.
    pub fn gap(&self, kinds: impl IntoIterator<Item = Kind>) -> Option<String> {
        kinds
            .into_iter()
            .find_map(|kind| Some(format!("{}: {}", kind.plural(), self.gaps.get(&kind)?)))
    }
}
