//! The cluster as it might be: the index, with a few things changed.
//!
//! A [`View`] starts as the index itself. Each `with_` or `without_` method changes one thing, at a
//! cost that goes by the size of the change and not of the cluster. The plugins cannot tell a
//! changed view from a real cluster, so every "what if" is the same model asked about another view.
//!
//! A view also records which kinds were read through it, and views that are cloned from it share
//! that record. Before a denial, [`View::gaps_read`] says whether any of them cannot be trusted.

mod added;
mod autoscalers;
mod missing;
mod nodes;
mod pods;
#[cfg(test)]
mod tests;
mod usage;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

pub use self::autoscalers::{Autoscalers, Report};
pub use self::missing::Missing;
pub use self::nodes::NodeView;
pub use self::pods::PodView;
pub use self::usage::Usage;
use super::cohort::{Cohort, CohortId, Member, NodeId};
use super::index::{Cluster, Gap};
use super::kind::{Kind, TableKind};
use super::kinds;
use super::outgoing::OutgoingPods;
use super::projections::{Node, Shape};
use super::removal::{Removal, add_requests};
use super::table::Objects;
use crate::objects::meta::ObjectRef;
use crate::objects::resources::Resource;
use crate::objects::workload::Workload;

/// A step is a look at one node or one pod.
pub const STEPS_OF_A_REVIEW: usize = 1_500_000;

#[derive(Clone)]
pub struct View<'a> {
    index: &'a Cluster,
    nodes: NodeView<'a>,
    pods: PodView<'a>,
    /// What is missing from the index and taken to have arrived.
    expected: Vec<Missing>,
    /// Pods that are removed because they may be on their way out.
    outgoing: Option<OutgoingPods>,
    edited: Option<Rc<Edited>>,
    record: Rc<Record>,
}

/// One object that the view has instead of the index's, or lacks.
struct Edited {
    kind: &'static Kind,
    name: String,
    object: Option<Box<dyn Any>>,
}

/// What a view shares with those that are cloned from it.
struct Record {
    /// In the order of their first read.
    kinds_read: RefCell<Vec<&'static Kind>>,
    steps_left: Cell<usize>,
}

/// Changing a view.
impl<'a> View<'a> {
    /// The cluster as it is. Nodes and pods count as read from the start.
    pub fn of(index: &'a Cluster) -> Self {
        Self::with_steps(index, STEPS_OF_A_REVIEW)
    }

    /// The same with another budget for playing rollouts.
    pub fn with_steps(index: &'a Cluster, steps: usize) -> Self {
        let kinds_read = RefCell::new(vec![&kinds::NODES, &kinds::PODS]);
        Self {
            index,
            nodes: NodeView::of(&index.nodes),
            pods: PodView::of(index),
            expected: Vec::new(),
            outgoing: None,
            edited: None,
            record: Rc::new(Record { kinds_read, steps_left: steps.into() }),
        }
    }

    /// Adds a node that has no pods.
    #[must_use]
    pub fn with_node(mut self, node: Node) -> Self {
        self.nodes.set(self.nodes.id_limit(), node);
        self
    }

    /// The same, for one that has the attach limits of an `old` node.
    pub fn add_successor(&mut self, old: NodeId, node: Node) {
        self.nodes.successors.push((old, self.nodes.id_limit()));
        self.nodes.set(self.nodes.id_limit(), node);
    }

    /// Edits a node. Its pods stay.
    #[must_use]
    pub fn with_node_edited(mut self, id: NodeId, edit: impl FnOnce(&mut Node)) -> Self {
        if let Some(mut node) = self.nodes.get(id).cloned() {
            edit(&mut node);
            self.nodes.set(id, node);
        }
        self
    }

    /// Replaces or removes one object, for [`Self::within`] of its namespace.
    #[must_use]
    pub fn with_object<T: 'static>(
        mut self,
        of: &'static TableKind<T>,
        name: &str,
        object: Option<T>,
    ) -> Self {
        let object = object.map(|object| Box::new(object) as Box<dyn Any>);
        self.edited = Some(Rc::new(Edited { kind: &of.kind, name: name.into(), object }));
        self
    }

    /// Adds pods of one shape.
    #[must_use]
    pub fn with_pods(mut self, namespace: &str, shape: Shape, members: Vec<Member>) -> Self {
        self.add_pods(namespace, shape, members);
        self
    }

    pub fn add_pods(&mut self, namespace: &str, shape: Shape, members: Vec<Member>) -> CohortId {
        self.pods.add(namespace, shape, members)
    }

    /// Removes the members that `which` picks from cohorts of this view, or of one that it was
    /// cloned from.
    #[must_use]
    pub fn without_pods(mut self, cohorts: &[Cohort<'a>], which: impl Fn(&Member) -> bool) -> Self {
        for cohort in cohorts {
            self.pods.remove(*cohort, &which);
        }
        self
    }

    /// The same for pods that many views leave out.
    #[must_use]
    pub fn without_all(mut self, removal: &Arc<Removal>) -> Self {
        self.pods.remove_all(removal, &BTreeSet::new());
        self
    }

    /// Removes every pod that may go. What their workloads keep is left to whoever counts.
    #[must_use]
    pub fn without_outgoing(mut self, outgoing: OutgoingPods) -> Self {
        self.pods.remove_all(outgoing.removal(), &outgoing.spared_cohorts().collect());
        self.outgoing = Some(outgoing);
        self
    }

    #[must_use]
    pub fn without_any_pod(mut self) -> Self {
        self.pods.clear();
        self.outgoing = None;
        self
    }

    /// Takes missing objects to have arrived. What they hold is not known, so whoever needs one
    /// assumes the best of it.
    #[must_use]
    pub fn with_expected(mut self, missing: &[Missing]) -> Self {
        self.expected.extend_from_slice(missing);
        self
    }
}

/// Reading a view.
impl<'a> View<'a> {
    pub fn nodes(&self) -> &NodeView<'a> {
        &self.nodes
    }

    pub fn pods(&self) -> &PodView<'a> {
        &self.pods
    }

    pub fn objects<T: 'static>(&self, of: &'static TableKind<T>) -> Objects<'a, T> {
        self.record(&of.kind);
        self.index.objects(of)
    }

    /// The objects of one namespace, with their names.
    pub fn within<T: 'static>(
        &self,
        of: &'static TableKind<T>,
        namespace: &str,
    ) -> impl Iterator<Item = (&str, &T)> {
        let edited = self.edited.as_deref().filter(|edited| *edited.kind == of.kind);
        let instead =
            edited.and_then(|new| Some((&*new.name, new.object.as_ref()?.downcast_ref()?)));
        let indexed = self.objects(of).within(namespace);
        indexed.filter(move |(name, _)| edited.is_none_or(|new| new.name != *name)).chain(instead)
    }

    pub fn workload(&self, name: &ObjectRef) -> Option<&'a Workload> {
        self.record(kinds::of(name)?);
        self.index.workload(name)
    }

    pub fn outgoing(&self) -> Option<&OutgoingPods> {
        self.outgoing.as_ref().filter(|outgoing| !outgoing.is_empty())
    }

    /// For reads that can only lift a denial, or that allow for a gap themselves. They are not
    /// recorded, so a hidden kind does not turn every denial into a warning.
    pub fn index(&self) -> &'a Cluster {
        self.index
    }

    pub fn expects(&self, missing: &Missing) -> bool {
        self.expected.contains(missing)
    }

    /// What each node has left of a resource once the staying pods of `priority` or higher have
    /// their requests.
    pub fn unrequested(&self, resource: &Resource, priority: i32) -> Vec<i64> {
        let mut free = if self.pods.is_cleared() {
            self.nodes.allocatable(resource).into_owned()
        } else {
            self.nodes.unrequested(resource, priority, &self.index.memo)
        };
        if let Some(shared) = &self.pods.shared {
            let given_back = shared.requested(resource, priority, self.index);
            free.iter_mut()
                .zip(&*given_back)
                .for_each(|(free, more)| *free = free.saturating_add(*more));
        }
        add_requests(&mut free, self.pods.changes(), resource, priority, |id| {
            self.nodes.get(id).is_some()
        });
        let shrinking =
            self.pods.shrinking().filter(|(cohort, _)| cohort.shape.priority >= priority);
        for (cohort, held) in shrinking.filter(|_| !self.expects(&Missing::Resize)) {
            cohort.nodes().for_each(|id| free[id] = free[id].saturating_sub(held.get(resource)));
        }
        free
    }

    /// The kinds that have been read and cannot be trusted.
    pub fn gaps_read(&self) -> Vec<Gap> {
        self.record.kinds_read.borrow().iter().filter_map(|kind| self.index.hidden(kind)).collect()
    }

    /// Takes steps from the budget, and returns whether it had that many.
    pub fn spend(&self, steps: usize) -> bool {
        let left = self.record.steps_left.get().checked_sub(steps);
        self.record.steps_left.set(left.unwrap_or(0));
        left.is_some()
    }

    fn record(&self, kind: &'static Kind) {
        let mut read = self.record.kinds_read.borrow_mut();
        if !read.contains(&kind) {
            read.push(kind);
        }
    }
}
