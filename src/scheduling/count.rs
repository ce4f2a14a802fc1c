//! The upper bound: room on each node, then each rule that limits the batch as a whole.

use super::domains::{Domains, Rule};
use super::survey::Need;
use super::{Survey, flow, search};

/// More than any workload asks for, and small enough to sum over every node.
const PLENTY: i64 = i32::MAX as i64;
/// Rules can go on tightening each other for as long as there are replicas. Stopping early only leaves more room.
const ROUNDS: usize = 6;
/// How many of the roomiest domains are counted in full for a batch that must stay together.
const DOMAINS_TRIED: usize = 8;

#[derive(Debug, Clone, PartialEq)]
pub struct Count {
    pub placeable: i64,
    /// What stops the next replica.
    pub limit: Limit,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Limit {
    Room,
    HostPort,
    Apart(String),
    Even { key: String, max_skew: i64 },
    Together(String),
    Volumes,
    SinglePodClaim(String),
}

impl Count {
    fn lower(&mut self, placeable: i64, limit: impl FnOnce() -> Limit) {
        if placeable < self.placeable {
            *self = Self { placeable, limit: limit() };
        }
    }
}

impl Need {
    #[inline]
    pub(super) fn times(free: i64, amount: i64) -> i64 {
        // Dividing is the slowest step of a review, and most nodes are settled without it.
        if free < amount {
            0
        } else if amount <= 1 {
            free
        } else {
            free / amount
        }
    }
}

impl Survey {
    /// How many replicas each node has room for, taken alone.
    pub fn room(&self) -> Vec<i64> {
        self.room_for(self.needs.iter())
    }

    pub(super) fn room_for<'a>(&self, needs: impl Iterator<Item = &'a Need>) -> Vec<i64> {
        let most = if self.one_per_node { 1 } else { PLENTY };
        let mut room: Vec<_> =
            self.bars.iter().map(|bar| if bar.is_some() { 0 } else { most }).collect();
        for need in needs {
            need.confine(&mut room, need.amount);
        }
        room
    }

    /// At most how many replicas can be placed. Beyond `goal` the answer is not refined.
    pub fn count(&self, goal: i64) -> Count {
        self.count_in(self.room(), goal)
    }

    pub(super) fn count_in(&self, room: Vec<i64>, goal: i64) -> Count {
        let mut count = match &self.together {
            Some(domains) => self.count_together(domains, &room, goal),
            None => self.count_apart(room, goal),
        };
        if let Some(claim) = &self.single_pod_claim {
            count.lower(1, || Limit::SinglePodClaim(claim.clone()));
        }
        count
    }

    fn count_together(&self, domains: &Domains, room: &[i64], goal: i64) -> Count {
        let mut roomiest: Vec<_> = domains.sum(room).0.into_iter().enumerate().collect();
        roomiest.sort_by_key(|(_, sum)| std::cmp::Reverse(*sum));
        let mut placeable = roomiest.get(DOMAINS_TRIED).map_or(0, |(_, sum)| *sum);
        for (domain, _) in roomiest.into_iter().take(DOMAINS_TRIED) {
            let inside = room
                .iter()
                .enumerate()
                .map(|(node, room)| if domains.of(node) == Some(domain) { *room } else { 0 });
            placeable = placeable.max(self.count_apart(inside.collect(), goal).placeable);
        }
        Count { placeable, limit: Limit::Together(domains.key.clone()) }
    }

    fn count_apart(&self, mut room: Vec<i64>, goal: i64) -> Count {
        let mut count = Count {
            placeable: room.iter().sum(),
            limit: if self.one_per_node { Limit::HostPort } else { Limit::Room },
        };
        for ties in &self.ties {
            flow::confine(ties, &mut room);
            count.lower(flow::most(ties, &room, None), || Limit::Volumes);
        }
        for _ in 0..if self.groupings.len() > 1 { ROUNDS } else { 1 } {
            if !self.tighten(&mut room, &mut count) {
                break;
            }
        }
        let even = self.groupings.iter().find(|grouping| matches!(grouping.rule, Rule::Even(_)));
        if let Some(even) = even.filter(|_| self.groupings.len() > 1)
            && let Some(most) = search::most(&self.groupings, &room, count.placeable.min(goal))
        {
            count.lower(most, || even.limit());
        }
        count
    }

    /// Applies each grouping once. Returns whether any node lost room.
    fn tighten(&self, room: &mut [i64], count: &mut Count) -> bool {
        let mut changed = false;
        for grouping in &self.groupings {
            let (mut sums, outside) = grouping.domains.sum(room);
            self.ties
                .iter()
                .for_each(|ties| flow::confine_domains(ties, &grouping.domains, &mut sums));
            let limits = grouping.limits(&sums);
            let inside: i64 = sums.iter().zip(&limits).map(|(sum, limit)| *sum.min(limit)).sum();
            count.lower(inside + outside, || grouping.limit());
            for (node, room) in room.iter_mut().enumerate() {
                if let Some(limit) = grouping
                    .domains
                    .of(node)
                    .map(|domain| limits[domain])
                    .filter(|limit| limit < room)
                {
                    (*room, changed) = (limit, true);
                }
            }
            for ties in &self.ties {
                count.lower(flow::most(ties, room, Some((&grouping.domains, &limits))), || {
                    grouping.limit()
                });
            }
        }
        changed
    }
}

impl Need {
    /// Lowers each node's room to what this resource allows, at `amount` for a replica.
    pub(super) fn confine(&self, room: &mut [i64], amount: i64) {
        if amount == 1 {
            room.iter_mut()
                .zip(&self.free)
                .for_each(|(room, free)| *room = (*room).min(*free).max(0));
            return;
        }
        for (room, free) in room.iter_mut().zip(&self.free) {
            if *room > 0 && *free < room.saturating_mul(amount) {
                *room = Self::times(*free, amount);
            }
        }
    }
}

impl super::domains::Grouping {
    fn limit(&self) -> Limit {
        let key = self.domains.key.clone();
        match &self.rule {
            Rule::Apart => Limit::Apart(key),
            Rule::Even(skew) => Limit::Even { key, max_skew: skew.max },
        }
    }
}
