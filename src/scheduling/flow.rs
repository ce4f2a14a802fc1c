//! Matches replicas that volumes tie to particular nodes, as a maximum flow.

use petgraph::algo::dinics;
use petgraph::graph::DiGraph;

use super::domains::Domains;
use crate::cluster::NodeId;

/// Some replicas, and the nodes that they can use. `None` is every node.
#[derive(Debug, Clone)]
pub(super) struct Tie {
    pub replicas: i64,
    pub nodes: Option<Vec<NodeId>>,
}

/// Lowers each node's room to the replicas that can use it.
pub(super) fn confine(ties: &[Tie], room: &mut [i64]) {
    confine_by(ties, room, Some);
}

/// Lowers each domain's room likewise.
pub(super) fn confine_domains(ties: &[Tie], domains: &Domains, room: &mut [i64]) {
    confine_by(ties, room, |node| domains.of(node));
}

fn confine_by(ties: &[Tie], room: &mut [i64], place: impl Fn(NodeId) -> Option<usize>) {
    let anywhere: i64 = ties.iter().filter(|tie| tie.nodes.is_none()).map(|tie| tie.replicas).sum();
    let (mut reach, mut last_tie) = (vec![anywhere; room.len()], vec![usize::MAX; room.len()]);
    for (index, tie) in ties.iter().enumerate() {
        for place in tie.nodes.iter().flatten().filter_map(|node| place(*node)) {
            if std::mem::replace(&mut last_tie[place], index) != index {
                reach[place] += tie.replicas;
            }
        }
    }
    for (room, reach) in room.iter_mut().zip(reach) {
        *room = reach.min(*room);
    }
}

/// The most replicas that can flow through nodes with `room`, and through domains with `limits`.
pub(super) fn most(ties: &[Tie], room: &[i64], limits: Option<(&Domains, &[i64])>) -> i64 {
    let mut graph = DiGraph::<(), u64>::new();
    let (source, sink) = (graph.add_node(()), graph.add_node(()));
    let mut drain_into = |target, capacity: i64| {
        let vertex = graph.add_node(());
        graph.add_edge(vertex, target, capacity.unsigned_abs());
        vertex
    };
    let domains: Vec<_> = limits
        .iter()
        .flat_map(|(_, limits)| *limits)
        .map(|limit| drain_into(sink, *limit))
        .collect();
    let outlet =
        |node| limits.and_then(|(of, _)| of.of(node)).map_or(sink, |domain| domains[domain]);
    let nodes: Vec<_> = room
        .iter()
        .enumerate()
        .map(|(node, room)| (*room > 0).then(|| drain_into(outlet(node), *room)))
        .collect();
    for tie in ties.iter().filter(|tie| tie.replicas > 0) {
        let (vertex, replicas) = (graph.add_node(()), tie.replicas.unsigned_abs());
        graph.add_edge(source, vertex, replicas);
        let usable = tie.nodes.clone().unwrap_or_else(|| (0..room.len()).collect());
        for node in usable.into_iter().filter_map(|node| nodes[node]) {
            graph.add_edge(vertex, node, replicas);
        }
    }
    dinics(&graph, source, sink).0.try_into().unwrap_or(i64::MAX)
}
