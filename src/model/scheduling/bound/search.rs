//! Tries every order of placement, on a small cluster.
//!
//! A spread constraint must hold after each pod and not just at the end. So together with a second
//! topology constraint it can allow less than their separate bounds show.

use foldhash::HashSet;

use super::topology::TopologyLimit;
use crate::model::cluster::NodeId;
use crate::objects::deadline::checkpoint;

const MOST_NODES: usize = 16;
const MOST_DOMAINS: usize = 64;
const MOST_STATES: usize = 10_000;

/// How many replicas each node with room has been given so far.
type Placed = [u8; MOST_NODES];

/// The most replicas that any order places. `None` if that reaches `goal`, or if there are too many
/// orders to try.
pub(super) fn most(constraints: &[TopologyLimit], room: &[i64], goal: i64) -> Option<i64> {
    let nodes: Vec<NodeId> =
        (0..room.len()).filter(|node| room[*node] > 0).take(MOST_NODES + 1).collect();
    if nodes.len() > MOST_NODES || constraints.iter().any(|one| one.domains.len > MOST_DOMAINS) {
        return None;
    }
    let mut seen = HashSet::default();
    let mut unexplored = vec![Placed::default()];
    let mut best = 0;
    while let Some(state) = unexplored.pop() {
        checkpoint();
        best = best.max(state.iter().copied().map(i64::from).sum());
        if best >= goal || seen.len() > MOST_STATES {
            return None;
        }
        let open: Vec<_> =
            constraints.iter().map(|one| open_domains(one, &nodes, &state)).collect();
        for (position, &node) in nodes.iter().enumerate() {
            let is_admitted = constraints.iter().zip(&open).all(|(constraint, open)| {
                constraint.domains.of(node).is_none_or(|domain| open[domain])
            });
            if is_admitted && i64::from(state[position]) < room[node] {
                let mut next = state;
                next[position] = next[position].checked_add(1)?;
                if seen.insert(next) {
                    unexplored.push(next);
                }
            }
        }
    }
    Some(best)
}

/// Whether each domain can take one more replica.
fn open_domains(constraint: &TopologyLimit, nodes: &[NodeId], state: &Placed) -> Vec<bool> {
    let mut placed = vec![0; constraint.domains.len];
    for (node, replicas) in nodes.iter().zip(state) {
        if let Some(domain) = constraint.domains.of(*node) {
            placed[domain] += i64::from(*replicas);
        }
    }
    // With what each domain has gained so far, the caps are the scheduler's test for the next pod.
    constraint.caps(&placed).iter().zip(&placed).map(|(cap, placed)| placed < cap).collect()
}
