//! Groups the nodes by what they do for a batch, so that a message can describe thousands in a few
//! lines.

use std::collections::BTreeMap;
use std::ops::Range;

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
    /// The most free comes first, and names break ties.
    #[inline]
    fn add_with_example(&mut self, node: NodeId, free: i64, nodes: &NodeView) {
        self.nodes += 1;
        let comes_first = |(more, other): &(i64, NodeId)| {
            *more > free || (*more == free && nodes.rank(*other) < nodes.rank(node))
        };
        if !self.examples.get(MOST_EXAMPLES - 1).is_some_and(comes_first) {
            self.examples.insert(self.examples.partition_point(comes_first), (free, node));
            self.examples.truncate(MOST_EXAMPLES);
        }
    }
}

/// `None` where no node has this id.
#[inline]
pub fn node_fit(feasibility: &Feasibility, node: NodeId) -> Option<NodeFit<'_>> {
    match feasibility.rejections.get(node) {
        Some(reason) => (reason.kind.miss != Miss::Vacant).then_some(NodeFit::Rejected(reason)),
        None => scarcest(feasibility.resources(), node..node + 1).next().map(|(at, replicas)| {
            if replicas == 0 { NodeFit::ShortOf(at) } else { NodeFit::HasRoom(at) }
        }),
    }
}

/// For each of these nodes, the first resource that allows the fewest replicas, and how many that is.
fn scarcest(resources: &[ResourceFit], nodes: Range<NodeId>) -> impl Iterator<Item = (usize, i32)> {
    let (mut positions, mut fewest) = (vec![0_u32; nodes.len()], vec![i32::MAX; nodes.len()]);
    for (position, resource) in (0..).zip(resources) {
        let so_far = positions.iter_mut().zip(&mut fewest);
        for ((at, fewest), replicas) in so_far.zip(&resource.replicas[nodes.clone()]) {
            (*at, *fewest) = if replicas < fewest { (position, *replicas) } else { (*at, *fewest) };
        }
    }
    positions.into_iter().map(|at| at as usize).zip(fewest)
}

pub fn census<'a>(feasibility: &'a Feasibility, nodes: &NodeView) -> BTreeMap<NodeFit<'a>, Tally> {
    let (resources, rejections) = (feasibility.resources(), &feasibility.rejections);
    // Each node finds its group by position, since there may be thousands.
    let mut with_room: Vec<_> = resources.iter().map(|_| Tally::default()).collect();
    let mut short: Vec<_> = resources.iter().map(|_| Tally::default()).collect();
    let mut rejected = vec![0; rejections.reasons.len()];
    let mut groups = BTreeMap::<_, Tally>::new();
    for (node, (at, replicas)) in scarcest(resources, 0..rejections.id_limit()).enumerate() {
        if let Some(position) = rejections.position(node) {
            rejected[position] += 1;
        } else if resources.is_empty() {
            groups.entry(NodeFit::HasRoom(0)).or_default().nodes += 1;
        } else {
            let group = if replicas == 0 { &mut short[at] } else { &mut with_room[at] };
            group.add_with_example(node, resources[at].free[node], nodes);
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
