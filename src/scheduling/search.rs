//! Tries every order of placement, for small clusters where two rules together allow less than either alone.

use foldhash::HashSet;

use super::domains::{Grouping, Rule};
use crate::cluster::NodeId;

const MOST_NODES: usize = 16;
const MOST_DOMAINS: usize = 64;
const MOST_STATES: usize = 10_000;

/// Replicas on each of the nodes with room.
type State = [u8; MOST_NODES];

/// The most replicas that any order places, if that is proven to be below `goal`.
pub(super) fn most(groupings: &[Grouping], room: &[i64], goal: i64) -> Option<i64> {
    let open: Vec<NodeId> =
        (0..room.len()).filter(|node| room[*node] > 0).take(MOST_NODES + 1).collect();
    if open.len() > MOST_NODES
        || groupings.iter().any(|grouping| grouping.domains.len > MOST_DOMAINS)
    {
        return None;
    }
    let (mut seen, mut stack, mut best) = (HashSet::default(), vec![State::default()], 0);
    while let Some(state) = stack.pop() {
        best = best.max(state.iter().copied().map(i64::from).sum());
        if best >= goal || seen.len() > MOST_STATES {
            return None;
        }
        let admitting: Vec<_> =
            groupings.iter().map(|grouping| admitting(grouping, &open, &state)).collect();
        for (index, &node) in open.iter().enumerate() {
            let admitted = |(grouping, admitting): (&Grouping, &Vec<bool>)| {
                grouping.domains.of(node).is_none_or(|d| admitting[d])
            };
            if i64::from(state[index]) < room[node]
                && groupings.iter().zip(&admitting).all(admitted)
            {
                let mut next = state;
                next[index] = next[index].checked_add(1)?;
                if seen.insert(next) {
                    stack.push(next);
                }
            }
        }
    }
    Some(best)
}

/// Whether each domain can take one more.
fn admitting(grouping: &Grouping, open: &[NodeId], state: &State) -> Vec<bool> {
    let mut placed = vec![0; grouping.domains.len];
    for (node, count) in open.iter().zip(state) {
        if let Some(domain) = grouping.domains.of(*node) {
            placed[domain] += i64::from(*count);
        }
    }
    match grouping.rule {
        Rule::Apart => placed.iter().map(|placed| *placed == 0).collect(),
        Rule::Even(_) => grouping
            .limits(&placed)
            .iter()
            .zip(&placed)
            .map(|(limit, placed)| placed < limit)
            .collect(),
    }
}
