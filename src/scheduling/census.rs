//! Groups the nodes by what they do for a batch, so that a message can describe thousands in a few
//! lines.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::feasibility::{Feasibility, Rejection};
use crate::cluster::NodeId;
use crate::cluster::projections::CORDON;
use crate::cluster::view::NodeView;
use crate::objects::taint::Taint;

/// How many nodes of one group are kept as examples.
pub const MOST_EXAMPLES: usize = 4;

/// What one node does for a batch. A number is a position in [`Feasibility::resources`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing<'a> {
    /// It takes replicas until this resource runs out.
    HasRoom(usize),
    Cordoned,
    Tainted(&'a Taint),
    /// For any other reason.
    Rejected(Rejection),
    /// It is feasible, and has too little of this resource for one replica.
    ShortOf(usize),
}

/// The nodes that share a standing.
#[derive(Debug, Default)]
pub struct Group {
    pub nodes: usize,
    /// Where the standing is about a resource: the few with the most of it free, and how much.
    pub examples: Vec<(i64, NodeId)>,
}

impl Group {
    fn add_with_example(&mut self, node: NodeId, free: i64, nodes: &NodeView) {
        self.nodes += 1;
        if let Some(&last) = self.examples.get(MOST_EXAMPLES - 1)
            && ranks_before(last, (free, node), nodes)
        {
            return;
        }
        let position =
            self.examples.partition_point(|other| ranks_before(*other, (free, node), nodes));
        self.examples.insert(position, (free, node));
        self.examples.truncate(MOST_EXAMPLES);
    }
}

/// The most free comes first. Ties go by name.
#[inline]
fn ranks_before(a: (i64, NodeId), b: (i64, NodeId), nodes: &NodeView) -> bool {
    let by_free = Reverse(a.0).cmp(&Reverse(b.0));
    by_free.then_with(|| nodes.rank(a.1).cmp(&nodes.rank(b.1))).is_lt()
}

/// `None` where no node has this id.
#[inline]
pub fn standing<'a>(
    feasibility: &Feasibility,
    nodes: &'a NodeView,
    node: NodeId,
) -> Option<Standing<'a>> {
    let resources = feasibility.resources();
    match feasibility.rejections[node] {
        Some(Rejection::NoSuchNode) => None,
        Some(Rejection::Taint(position)) => {
            let taint = nodes.get(node)?.taints.get(usize::from(position))?;
            Some(if &*taint.key == CORDON { Standing::Cordoned } else { Standing::Tainted(taint) })
        }
        Some(rejection) => Some(Standing::Rejected(rejection)),
        None => {
            if let Some(short) = resources.iter().position(|resource| resource.is_short_on(node)) {
                return Some(Standing::ShortOf(short));
            }
            let scarcest = (0..resources.len()).min_by_key(|at| resources[*at].replicas_on(node));
            Some(Standing::HasRoom(scarcest.unwrap_or(0)))
        }
    }
}

pub fn census<'a>(feasibility: &Feasibility, nodes: &'a NodeView) -> BTreeMap<Standing<'a>, Group> {
    let resources = feasibility.resources();
    // Most nodes have room or are short of something, and those are grouped without a look-up.
    let mut with_room: Vec<_> = resources.iter().map(|_| Group::default()).collect();
    let mut short: Vec<_> = resources.iter().map(|_| Group::default()).collect();
    let mut groups = BTreeMap::<_, Group>::new();
    for node in 0..nodes.id_limit() {
        match standing(feasibility, nodes, node) {
            Some(Standing::HasRoom(at)) if at < resources.len() => {
                with_room[at].add_with_example(node, resources[at].free[node], nodes);
            }
            Some(Standing::ShortOf(at)) => {
                short[at].add_with_example(node, resources[at].free[node], nodes)
            }
            Some(other) => groups.entry(other).or_default().nodes += 1,
            None => {}
        }
    }
    let with_room = (0..).map(Standing::HasRoom).zip(with_room);
    let short = (0..).map(Standing::ShortOf).zip(short);
    groups.extend(with_room.chain(short).filter(|(_, group)| group.nodes > 0));
    groups
}
