//! Pods that differ only in name and node, such as the replicas of one Deployment.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::projections::{Health, Shape};

/// A position among the nodes. It is reused once the node and its pods are gone.
pub type NodeId = usize;

/// Names one cohort. It is reused once the cohort is empty.
pub type CohortId = u32;

/// Pods of one namespace that share a shape. Filters test the shape once for all of them.
#[derive(Debug, Clone, Copy)]
pub struct Cohort<'a> {
    pub id: CohortId,
    pub namespace: &'a str,
    pub shape: &'a Shape,
    pub members: &'a [Member],
}

/// One pod of a [`Cohort`].
#[derive(Debug, Clone)]
pub struct Member {
    pub name: Arc<str>,
    /// `None` while it waits for one.
    pub node: Option<NodeId>,
    pub health: Health,
}

impl<'a> Cohort<'a> {
    pub fn size(self) -> i64 {
        self.members.len().try_into().unwrap_or(i64::MAX)
    }

    /// How many members wait for a node.
    pub fn pending(self) -> i64 {
        self.members.iter().map(|member| i64::from(member.node.is_none())).sum()
    }

    /// The node of each member that has one.
    pub fn nodes(self) -> impl Iterator<Item = NodeId> + use<'a> {
        self.members.iter().filter_map(|member| member.node)
    }
}

/// The one copy of a cohort's shape, which its pods and their nodes all point to. It compares and
/// hashes as the shape, so that a map of these finds the cohort of a new pod.
#[derive(Debug, Clone)]
pub(super) struct SharedShape(Arc<(CohortId, Arc<str>, Shape)>);

impl SharedShape {
    pub fn new(id: CohortId, namespace: Arc<str>, shape: Shape) -> Self {
        Self(Arc::new((id, namespace, shape)))
    }

    pub fn id(&self) -> CohortId {
        self.0.0
    }

    pub fn namespace(&self) -> &str {
        &self.0.1
    }

    pub fn get(&self) -> &Shape {
        &self.0.2
    }
}

impl Borrow<Shape> for SharedShape {
    fn borrow(&self) -> &Shape {
        self.get()
    }
}

impl PartialEq for SharedShape {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl Eq for SharedShape {}

impl Hash for SharedShape {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.get().hash(state);
    }
}
