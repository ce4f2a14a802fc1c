//! Counts a survey again with one thing changed.

use super::Survey;
use super::domains::Rule;
use super::survey::{Bar, Need};
use crate::cluster::NodeId;
use crate::cluster::nodes::Nodes;
use crate::objects::pod::HOSTNAME;

/// More new nodes than this is no advice.
const MOST_NEW_NODES: i64 = 100;

/// The largest number from 1 to `most` that `passes`, which must also pass every smaller number.
pub fn largest_passing(most: i64, passes: impl Fn(i64) -> bool) -> Option<i64> {
    if most < 1 || passes(most) {
        return Some(most).filter(|most| *most > 0);
    }
    let (mut low, mut high) = (0, most);
    if !passes(1) {
        return None;
    }
    while high - low > 1 {
        let middle = low + (high - low) / 2;
        *if passes(middle) { &mut low } else { &mut high } = middle;
    }
    Some(low)
}

impl Survey {
    /// The largest request for one resource, below today's, at which `wanted` replicas fit.
    pub fn largest_request(&self, need: &Need, wanted: i64) -> Option<i64> {
        let others =
            self.room_for(self.needs.iter().filter(|other| other.resource != need.resource));
        if others.iter().sum::<i64>() < wanted {
            return None;
        }
        let step = need.resource.step();

        // At most `wanted` nodes take part, and those with the most free are as good as any.
        let mut roomiest: Vec<_> = need
            .free
            .iter()
            .copied()
            .zip(others.iter().copied())
            .filter(|(_, room)| *room > 0)
            .collect();
        if let Some(last) = usize::try_from(wanted).ok().filter(|wanted| *wanted < roomiest.len()) {
            roomiest.select_nth_unstable_by_key(last, |(free, _)| std::cmp::Reverse(*free));
            roomiest.truncate(last);
        }
        let ceiling = roomiest.iter().map(|(free, _)| *free).max()?.min(need.amount - 1) / step;
        let node_by_node = largest_passing(ceiling, |steps| {
            roomiest
                .iter()
                .map(|(free, room)| Need::times(*free, steps * step).min(*room))
                .sum::<i64>()
                >= wanted
        })?;

        let steps = largest_passing(node_by_node, |steps| {
            let mut room = others.clone();
            need.confine(&mut room, steps * step);
            self.count_in(room, wanted).placeable >= wanted
        })?;
        Some(steps * step)
    }

    /// How many more nodes, like which one, would make `wanted` replicas fit where `placeable` do.
    pub fn nodes_needed(
        &self,
        nodes: &Nodes,
        placeable: i64,
        wanted: i64,
    ) -> Option<(i64, NodeId)> {
        if self.is_tied_to_volumes()
            || self.together.is_some()
            || self.bars.iter().any(|bar| matches!(bar, Some(Bar::Lonely(_))))
        {
            return None;
        }
        let (mut takes, mut like) = (0_i64, None);
        for (id, node, _) in nodes.iter() {
            let is_suitable = match self.bars[id] {
                Some(Bar::Avoids(key) | Bar::Repelled(key)) => self.subject_name(key) == HOSTNAME,
                bar => matches!(bar, None | Some(Bar::HostPort)),
            };
            let sizes =
                self.needs.iter().map(|need| (node.allocatable.get(&need.resource), need.amount));
            let holds = |replicas: i64| {
                sizes.clone().all(|(all, amount)| all >= amount.saturating_mul(replicas))
            };
            let wins_the_tie = || like.is_some_and(|like| *node.name < *nodes.name(like));
            if is_suitable && holds(takes) && (holds(takes.saturating_add(1)) || wins_the_tie()) {
                (takes, like) = (
                    sizes.map(|(all, amount)| Need::times(all, amount)).min().unwrap_or(0),
                    Some(id),
                );
            }
        }
        let like = like.filter(|_| takes > 0)?;

        let apart = self
            .groupings
            .iter()
            .any(|group| group.domains.key == HOSTNAME && matches!(group.rule, Rule::Apart));
        let takes = if apart || self.one_per_node { 1 } else { takes.min(wanted) };
        let needed = Some((wanted - placeable + takes - 1) / takes)
            .filter(|needed| *needed <= MOST_NEW_NODES)?;
        if self.groupings.is_empty() && self.single_pod_claim.is_none() {
            return Some((needed, like));
        }
        let mut grown = self.clone();
        (0..needed).for_each(|_| grown.add_empty_node(nodes, like));
        (grown.count(wanted).placeable >= wanted).then_some((needed, like))
    }

    fn add_empty_node(&mut self, nodes: &Nodes, like: NodeId) {
        self.bars.push(None);
        for need in &mut self.needs {
            need.free.push(nodes.get(like).map_or(0, |node| node.allocatable.get(&need.resource)));
        }
        for grouping in &mut self.groupings {
            grouping.domains.add_node(Some(like).filter(|_| grouping.domains.key != HOSTNAME));
            if let Rule::Even(skew) = &mut grouping.rule {
                skew.present.resize(grouping.domains.len, 0);
                skew.firm.resize(grouping.domains.len, 0);
            }
        }
    }

    /// Whether `wanted` replicas still fit without the node that has the most room.
    pub fn survives_a_drain(&self, nodes: &Nodes, wanted: i64) -> bool {
        let mut room = self.room();
        let by_room = |a: &NodeId, b: &NodeId| {
            room[*a].cmp(&room[*b]).then_with(|| nodes.name(*b).cmp(nodes.name(*a)))
        };
        let Some(roomiest) = (0..room.len()).max_by(by_room) else { return true };
        room[roomiest] = 0;
        // Spread is left out: whether a drained node still counts as a domain depends on how it is drained.
        let apart = self.groupings.iter().filter(|grouping| matches!(grouping.rule, Rule::Apart));
        let drained = Self {
            groupings: apart.cloned().collect(),
            together: self.together.clone(),
            ..Self::default()
        };
        drained.count_in(room, wanted).placeable >= wanted
    }
}
