//! The nodes of a view.

use std::borrow::Cow;
use std::rc::Rc;

use foldhash::HashMap;

use crate::model::cluster::cohort::NodeId;
use crate::model::cluster::memo::Memo;
use crate::model::cluster::nodes::Nodes;
use crate::model::cluster::projections::Node;
use crate::objects::resources::Resource;

#[derive(Clone)]
pub struct NodeView<'a> {
    index: &'a Nodes,
    /// Where the view differs from the index.
    changed: HashMap<NodeId, Rc<Node>>,
    /// A node of the index, and one that the view has added in its likeness.
    pub(super) successors: Vec<(NodeId, NodeId)>,
    own_memo: Option<Rc<Memo>>,
    id_limit: usize,
    len: usize,
}

impl<'a> NodeView<'a> {
    pub(super) fn of(index: &'a Nodes) -> Self {
        let (changed, successors, own_memo) = Default::default();
        Self { index, changed, successors, own_memo, id_limit: index.id_limit(), len: index.len() }
    }

    pub fn successors(&self) -> &[(NodeId, NodeId)] {
        &self.successors
    }

    #[inline]
    pub fn get(&self, id: NodeId) -> Option<&Node> {
        if !self.changed.is_empty()
            && let Some(changed) = self.changed.get(&id)
        {
            return Some(changed);
        }
        self.index.get(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        (0..self.id_limit).filter_map(|id| Some((id, self.get(id)?)))
    }

    /// For what is made from these nodes, and from none of their pods. Reviews share that of the index.
    pub fn memo(&self) -> &Memo {
        self.own_memo.as_deref().unwrap_or(&self.index.memo)
    }

    /// Every id but those of untainted nodes, each with its node if it has one.
    pub fn tainted_or_vacant(&self) -> impl Iterator<Item = (NodeId, Option<&Node>)> {
        let indexed = self.index.columns.is_untainted.iter().enumerate();
        let unchanged =
            indexed.filter(|(id, is_untainted)| !**is_untainted && !self.changed.contains_key(id));
        let tainted = self.changed.iter().filter(|(_, node)| !node.taints.is_empty());
        let changed = tainted.map(|(id, node)| (*id, Some(&**node)));
        unchanged.map(|(id, _)| (id, self.index.get(id))).chain(changed)
    }

    /// For each id. It is 0 where there is no node.
    pub fn allocatable(&self, resource: &Resource) -> Cow<'a, [i64]> {
        match self.index.columns.of(resource) {
            Some(column) if self.changed.is_empty() => Cow::Borrowed(&column.allocatable),
            _ => {
                let nodes = (0..self.id_limit).map(|id| self.get(id));
                nodes.map(|node| node.map_or(0, |node| node.allocatable.get(resource))).collect()
            }
        }
    }

    /// What the index's pods of `priority` or higher leave of that. The `memo` is the index's.
    pub(super) fn unrequested(&self, resource: &Resource, priority: i32, memo: &Memo) -> Vec<i64> {
        let left = |id, node: Option<&Node>| {
            let Some(node) = node else { return 0 };
            let requested =
                self.index.load(id).map_or(0, |load| load.requested(resource, priority));
            node.allocatable.get(resource).saturating_sub(requested)
        };
        let columns = &self.index.columns;
        let mut free = if let Some(column) = columns.of(resource) {
            let mut free = column.unrequested.clone();
            let has_victims = self.index.lowest_priority() < priority;
            let lowest = columns.lowest_priority.iter().take_while(|_| has_victims).enumerate();
            for (id, _) in lowest.filter(|(_, lowest)| **lowest < priority) {
                free[id] = left(id, self.index.get(id));
            }
            free
        } else {
            let each = (0..self.index.id_limit()).map(|id| left(id, self.index.get(id)));
            memo.get((resource, priority), || each.collect())
        };
        free.resize(self.id_limit, 0);
        self.changed.iter().for_each(|(id, node)| free[*id] = left(*id, Some(node)));
        free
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

    /// Every id that has a node, in that order, and maybe some that have none.
    pub fn ids_by_name(&self) -> impl Iterator<Item = NodeId> {
        self.index.by_name.sorted().iter().copied().chain(self.index.id_limit()..self.id_limit)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// One more than the highest [`NodeId`]: the length of a vector with an entry for each node.
    pub fn id_limit(&self) -> usize {
        self.id_limit
    }

    /// Replaces the node with this id. The id [`Self::id_limit`] adds one.
    pub(super) fn set(&mut self, id: NodeId, node: Node) {
        self.len += usize::from(self.get(id).is_none());
        self.id_limit = self.id_limit.max(id + 1);
        self.changed.insert(id, node.into());
        self.own_memo = Some(Rc::default());
    }
}
