//! The descriptor of an indexed kind, and the step from an object to its projection.
//!
//! Watches, the CLI's listing, snapshots and the test of the chart's RBAC all go by a [`Kind`]'s
//! fields. The descriptors themselves are in `kinds`.

use std::hash::{Hash, Hasher};
use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::projections::{Life, Node, Pod, RefusedPod, Revision};
use super::table::Row;
use crate::model::scraping::Scraper;
use crate::objects::meta::{ObjectRef, group_of};
use crate::objects::workload::{Workload, WorkloadKind};
use crate::objects::{FieldError, Json};

#[derive(Debug, Clone, Copy)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
    pub scope: Scope,
    pub(super) storage: Storage,
    /// Whether a verdict can rest on it, so that its watch must have caught up before one is given.
    pub is_decisive: bool,
    /// Whether a change can leave running pods' scrape annotations out of line.
    pub affects_scrape: bool,
    /// What the CLI says that it cannot do without the kind. `None` if few would care.
    pub when_unknown: Option<&'static str>,
    /// Whether a malformed object in a file only makes the kind unknown, and is no error. Another
    /// project owns the schema, and may extend it.
    pub may_be_unreadable: bool,
    /// For a top-level field that is named here, a snapshot keeps only these keys.
    pub snapshot_keys: &'static [(&'static str, &'static [&'static str])],
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scope {
    Cluster,
    Namespaced,
    /// Only the objects of this name are indexed. Where RBAC hides the other namespaces, the usual
    /// one is read alone.
    Named {
        name: &'static str,
        usual_namespace: &'static str,
    },
}

/// Where in the index the objects go.
#[derive(Debug, Clone, Copy)]
pub(super) enum Storage {
    Nodes,
    Pods,
    Workloads(&'static WorkloadKind),
    Table(fn(Json) -> Result<Entry, FieldError>),
}

/// What the index keeps of a kind that has a table.
pub trait Projection: DeserializeOwned + Send + Sync + 'static {
    /// Whether this object matters to any review.
    fn is_relevant(&self) -> bool {
        true
    }
}

/// A [`Kind`] whose table holds `T`.
pub struct TableKind<T> {
    pub kind: Kind,
    holds: PhantomData<T>,
}

impl<T: Projection> TableKind<T> {
    pub(super) const fn new(kind: Kind) -> Self {
        Self { kind: Kind { storage: Storage::Table(Self::project), ..kind }, holds: PhantomData }
    }

    fn project(json: Json) -> Result<Entry, FieldError> {
        let object: T = json.read()?;
        Ok(if object.is_relevant() { Entry::Row(Box::new(object)) } else { Entry::Irrelevant })
    }
}

/// One object's projection, ready for the index.
pub struct Item {
    pub(super) kind: &'static Kind,
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) entry: Entry,
}

pub(super) enum Entry {
    /// The object matters to no review, as a finished pod does not.
    Irrelevant,
    Malformed,
    Node(Node),
    Pod(Box<Pod>),
    RefusedPod(RefusedPod),
    Row(Row),
    /// With the scraper that it runs, if it does.
    Workload(Row, Option<Box<Scraper>>),
}

impl Item {
    pub fn is_relevant(&self) -> bool {
        !matches!(self.entry, Entry::Irrelevant)
    }

    pub fn runs_a_scraper(&self) -> bool {
        matches!(self.entry, Entry::Workload(_, Some(_)))
    }

    /// For a pod, the name of its controller.
    pub fn controller_of_pod(&self) -> Option<&str> {
        let Entry::Pod(pod) = &self.entry else { return None };
        Some(&pod.shape.controller.as_ref()?.name)
    }
}

impl Kind {
    /// A descriptor with the cautious choice for everything but its names.
    pub(super) const fn new(
        api_version: &'static str,
        name: &'static str,
        plural: &'static str,
        scope: Scope,
    ) -> Self {
        Self {
            api_version,
            name,
            plural,
            scope,
            storage: Storage::Table(|_| Ok(Entry::Irrelevant)),
            is_decisive: true,
            affects_scrape: false,
            when_unknown: Some("shortages that could depend on them are only warnings"),
            may_be_unreadable: false,
            snapshot_keys: &[],
        }
    }

    pub fn group(&self) -> &'static str {
        group_of(self.api_version)
    }

    pub fn is_namespaced(&self) -> bool {
        self.scope != Scope::Cluster
    }

    /// Whether its objects are pods, or make pods.
    pub fn is_workload(&self) -> bool {
        matches!(self.storage, Storage::Pods | Storage::Workloads(_))
    }

    /// Nodes and pods, without which no placement can be judged.
    pub fn is_essential(&self) -> bool {
        matches!(self.storage, Storage::Nodes | Storage::Pods)
    }

    /// Whether leaving out a malformed object could cause a denial. Without a pod or a quota there
    /// is more room, but without a node or a class there could be less.
    pub fn needs_every_object(&self) -> bool {
        self.scope == Scope::Cluster
    }

    /// The objects that are listed and watched.
    pub fn objects(&self) -> ObjectRef {
        let name = if let Scope::Named { name, .. } = self.scope { name } else { "" };
        ObjectRef::new(self.api_version, self.name, "", name)
    }

    /// The part of them that will do, if RBAC hides the rest.
    pub fn least_objects(&self) -> ObjectRef {
        match self.scope {
            Scope::Named { usual_namespace, .. } => {
                ObjectRef { namespace: usual_namespace.into(), ..self.objects() }
            }
            Scope::Cluster | Scope::Namespaced => self.objects(),
        }
    }

    pub(super) fn covers(&self, object: &ObjectRef) -> bool {
        let is_in_scope = match self.scope {
            Scope::Named { name, .. } => object.name == name,
            Scope::Cluster | Scope::Namespaced => true,
        };
        self.name == object.kind && self.group() == object.group() && is_in_scope
    }

    /// What the index keeps of an object, and why it cannot be read if it cannot.
    pub fn project(
        &'static self,
        namespace: &str,
        name: &str,
        json: Json,
    ) -> (Item, Option<FieldError>) {
        let (entry, fault) = match self.entry(namespace, json) {
            Ok(entry) => (entry, None),
            Err(fault) => (Entry::Malformed, Some(fault)),
        };
        let namespace = if self.is_namespaced() { namespace } else { "" };
        (Item { kind: self, namespace: namespace.into(), name: name.into(), entry }, fault)
    }

    fn entry(&self, namespace: &str, json: Json) -> Result<Entry, FieldError> {
        Ok(match self.storage {
            Storage::Nodes => Entry::Node(json.read()?),
            Storage::Pods => match Pod::read(json)? {
                Life::Live(pod) => Entry::Pod(pod),
                Life::Refused(pod) => Entry::RefusedPod(pod),
                Life::Finished => Entry::Irrelevant,
            },
            Storage::Workloads(kind) => match Workload::read(kind, json, namespace)? {
                workload if workload.is_running_revision() => {
                    Entry::Row(Box::new(json.read::<Revision>()?))
                }
                workload if workload.is_derived() => Entry::Irrelevant,
                workload => {
                    let scraper = Scraper::of_workload(&workload, json).map(Box::new);
                    Entry::Workload(Box::new(workload.slimmed()), scraper)
                }
            },
            Storage::Table(project) => project(json)?,
        })
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.plural == other.plural && self.api_version == other.api_version
    }
}

impl Eq for Kind {}

impl Hash for Kind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.plural.hash(state);
    }
}
