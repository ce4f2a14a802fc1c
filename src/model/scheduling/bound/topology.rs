//! Rules that cap how many of a batch's replicas one topology domain can take.

use std::sync::Arc;

use super::UNLIMITED;
use crate::model::scheduling::domains::Domains;

#[derive(Debug, Clone)]
pub struct TopologyLimit {
    pub domains: Arc<Domains>,
    pub rule: TopologyRule,
}

#[derive(Debug, Clone)]
pub enum TopologyRule {
    /// The replicas repel each other, so a domain takes one.
    AntiAffinity,
    Spread(Spread),
}

/// A topology spread constraint, with the matching pods that each domain has already.
///
/// The scheduler admits a pod to a domain while that leaves it at most `max_skew` above the
/// emptiest domain. So a higher minimum allows more, and so does a lower count in the domain
/// itself. To err towards more room, those two sides use different counts.
#[derive(Debug, Clone)]
pub struct Spread {
    pub max_skew: i64,
    pub min_domains: usize,
    /// The most that each domain can hold before the batch: none of its pods is preempted, and
    /// every matching pod that waits for a node lands there.
    pub most_present: Vec<i64>,
    /// The fewest: every pod that can be preempted is.
    pub fewest_present: Vec<i64>,
}

impl Spread {
    /// The most matching pods that any domain may end with, if each gains at most `gains`. With
    /// each domain's room that bounds the whole batch, and with the replicas placed so far it is
    /// the scheduler's test for the next one.
    pub fn ceiling(&self, gains: &[i64]) -> i64 {
        // With fewer domains than `minDomains`, the scheduler takes the minimum to be 0.
        if self.most_present.len() < self.min_domains {
            return self.max_skew;
        }
        let totals = self.most_present.iter().zip(gains).map(|(present, gain)| present + gain);
        totals.min().unwrap_or(0) + self.max_skew
    }

    /// The most that each domain can gain while no other gains any.
    fn caps_if_alone(&self) -> Vec<i64> {
        let mut gains = vec![0; self.most_present.len()];
        let ceiling = self.ceiling(&gains);
        let mut caps: Vec<_> =
            self.fewest_present.iter().map(|present| ceiling - present).collect();
        // Only the emptiest domain raises the ceiling by gaining.
        if let Some(emptiest) = (0..gains.len()).min_by_key(|domain| self.most_present[*domain]) {
            gains[emptiest] = UNLIMITED;
            caps[emptiest] = self.ceiling(&gains) - self.fewest_present[emptiest];
        }
        caps
    }
}

impl TopologyLimit {
    pub fn is_anti_affinity(&self) -> bool {
        matches!(self.rule, TopologyRule::AntiAffinity)
    }

    /// Lowers each node's room to what it can take if all replicas must be on one node.
    pub fn cap_lone_nodes(&self, room: &mut [i64]) {
        let caps = match &self.rule {
            TopologyRule::AntiAffinity => None,
            TopologyRule::Spread(spread) => Some(spread.caps_if_alone()),
        };
        for (node, room) in room.iter_mut().enumerate() {
            if let Some(domain) = self.domains.of(node) {
                *room = caps.as_ref().map_or(1, |caps| caps[domain].max(0)).min(*room);
            }
        }
    }

    /// The most replicas that each domain can take, if none gains more than its entry in `gains`.
    pub fn caps(&self, gains: &[i64]) -> Vec<i64> {
        match &self.rule {
            TopologyRule::AntiAffinity => vec![1; gains.len()],
            TopologyRule::Spread(spread) => {
                let ceiling = spread.ceiling(gains);
                spread.fewest_present.iter().map(|present| (ceiling - present).max(0)).collect()
            }
        }
    }
}
