//! The nodes of a view.

use std::rc::Rc;

use foldhash::HashMap;

use crate::cluster::cohort::NodeId;
use crate::cluster::nodes::Nodes;
use crate::cluster::projections::Node;

#[derive(Clone)]
pub struct NodeView<'a> {
    index: &'a Nodes,
    /// Where the view differs from the index. `None` is a node that is removed.
    changed: HashMap<NodeId, Option<Rc<Node>>>,
    id_limit: usize,
    len: usize,
}

impl<'a> NodeView<'a> {
    pub(super) fn of(index: &'a Nodes) -> Self {
        Self { index, changed: HashMap::default(), id_limit: index.id_limit(), len: index.len() }
    }

    #[inline]
    pub fn get(&self, id: NodeId) -> Option<&Node> {
        if !self.changed.is_empty()
            && let Some(changed) = self.changed.get(&id)
        {
            return changed.as_deref();
        }
        self.index.get(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        (0..self.id_limit).filter_map(|id| Some((id, self.get(id)?)))
    }

    /// Empty where no node has this id.
    pub fn name(&self, id: NodeId) -> &str {
        self.get(id).map_or("", |node| &node.name)
    }

    /// Sorts the index's nodes by name, and after them those that the view has added.
    #[inline]
    pub fn rank(&self, id: NodeId) -> usize {
        self.index.by_name.rank(id).unwrap_or(id)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// One more than the highest [`NodeId`]: the length of a vector with an entry for each node.
    pub fn id_limit(&self) -> usize {
        self.id_limit
    }

    /// Replaces or removes the node with this id. The id [`Self::id_limit`] adds one.
    pub(super) fn set(&mut self, id: NodeId, node: Option<Node>) {
        self.len -= usize::from(self.get(id).is_some());
        self.len += usize::from(node.is_some());
        self.id_limit = self.id_limit.max(id + 1);
        self.changed.insert(id, node.map(Rc::new));
    }
}
