//! Groups the nodes by what they do for a batch, so that a message can describe thousands in a few
//! lines.

use std::collections::BTreeMap;

use super::feasibility::{Feasibility, ResourceFit};
use crate::model::cluster::NodeId;
use crate::model::cluster::view::NodeView;
use crate::model::scheduling::reason::{Miss, Reason};

/// How many nodes of one group are kept as examples.
pub const MOST_EXAMPLES: usize = 4;

/// What one node does for a batch. A number is a position in [`Feasibility::resources`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeFit<'a> {
    /// It takes replicas until this resource runs out.
    HasRoom(usize),
    Rejected(&'a Reason),
    /// It is feasible, and has too little of this resource for one replica.
    ShortOf(usize),
}

/// The nodes that share a fit.
#[derive(Debug, Default)]
pub struct Tally {
    pub nodes: usize,
    /// Where their fit is about a resource: the few with the most of it free, and how much.
    pub examples: Vec<(i64, NodeId)>,
}

impl Tally {
    /// The most free comes first. Nodes are added in the order of their names, which breaks ties.
    #[inline]
    fn add_with_example(&mut self, node: NodeId, free: i64) {
        self.nodes += 1;
        if self.examples.get(MOST_EXAMPLES - 1).is_none_or(|(last, _)| *last < free) {
            let position = self.examples.partition_point(|(other, _)| *other >= free);
            self.examples.insert(position, (free, node));
            self.examples.truncate(MOST_EXAMPLES);
        }
    }
}

/// `None` where no node has this id.
#[inline]
pub fn node_fit(feasibility: &Feasibility, node: NodeId) -> Option<NodeFit<'_>> {
    match feasibility.rejections.get(node) {
        Some(reason) => (reason.kind.miss != Miss::Vacant).then_some(NodeFit::Rejected(reason)),
        None => Some(match scarcest(feasibility.resources(), node) {
            (at, 0) => NodeFit::ShortOf(at),
            (at, _) => NodeFit::HasRoom(at),
        }),
    }
}

/// The first resource that allows the fewest replicas on a node, and how many that is.
#[inline]
fn scarcest(resources: &[ResourceFit], node: NodeId) -> (usize, i64) {
    let each = resources.iter().map(|resource| resource.replicas_on(node)).enumerate();
    each.min_by_key(|(_, replicas)| *replicas).unwrap_or((0, i64::MAX))
}

pub fn census<'a>(feasibility: &'a Feasibility, nodes: &NodeView) -> BTreeMap<NodeFit<'a>, Tally> {
    let (resources, rejections) = (feasibility.resources(), &feasibility.rejections);
    // Each node finds its group by position, since there may be thousands.
    let mut with_room: Vec<_> = resources.iter().map(|_| Tally::default()).collect();
    let mut short: Vec<_> = resources.iter().map(|_| Tally::default()).collect();
    let mut rejected = vec![0; rejections.reasons.len()];
    let mut groups = BTreeMap::<_, Tally>::new();
    for node in nodes.ids_by_name() {
        if let Some(position) = rejections.position(node) {
            rejected[position] += 1;
        } else if resources.is_empty() {
            groups.entry(NodeFit::HasRoom(0)).or_default().nodes += 1;
        } else {
            let (at, replicas) = scarcest(resources, node);
            let group = if replicas == 0 { &mut short[at] } else { &mut with_room[at] };
            group.add_with_example(node, resources[at].free[node]);
        }
    }
    for (reason, nodes) in rejections.reasons.iter().zip(rejected) {
        if nodes > 0 && reason.kind.miss != Miss::Vacant {
            groups.entry(NodeFit::Rejected(reason)).or_default().nodes += nodes;
        }
    }
    let with_room = (0..).map(NodeFit::HasRoom).zip(with_room);
    let short = (0..).map(NodeFit::ShortOf).zip(short);
    groups.extend(with_room.chain(short).filter(|(_, group)| group.nodes > 0));
    groups
}
