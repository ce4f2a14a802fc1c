//! How likely the pools are to add the nodes that they could.

use std::cmp::Reverse;

use super::NewNodes;
use super::offer::Headroom;
use super::pool::{Limit, Pool, PoolState};

pub enum Outlook<'g> {
    /// This pool would serve, or may if its headroom has a doubt.
    Served(&'g Pool, &'g Headroom),
    /// Each group that could serve is at its maximum or backing off.
    Stalled(Vec<&'g Pool>),
    /// Together the pools have too little left of their limits. This is the roomiest one, and
    /// about how many replicas it has room for.
    Limited { pool: &'g Pool, limit: &'g Limit, replicas: i64 },
}

impl NewNodes {
    /// For `needed` replicas on new nodes. `None` if no pool serves.
    pub fn outlook(&self, needed: i64) -> Option<Outlook<'_>> {
        let serving = self.offers().filter_map(|(pool, offer)| Some((pool, offer.as_ref().ok()?)));
        let mut serving: Vec<_> = serving.collect();
        // A pool that would serve says more than one that only cannot be ruled out.
        if serving.iter().any(|(_, room)| room.doubt.is_none()) {
            serving.retain(|(_, room)| room.doubt.is_none());
        }
        let (stalled, active): (Vec<_>, Vec<_>) =
            serving.into_iter().partition(|(pool, _)| pool.is_stalled());
        let best = active.iter().min_by_key(|(pool, room)| {
            (
                Reverse(room.replicas().min(needed)),
                pool.state != PoolState::Active,
                !pool.is_described,
            )
        });
        let Some((pool, room)) = best else {
            let stalled: Vec<_> = stalled.into_iter().map(|(pool, _)| pool).collect();
            return (!stalled.is_empty()).then_some(Outlook::Stalled(stalled));
        };
        let in_all = active.iter().map(|(_, room)| room.replicas()).fold(0, i64::saturating_add);
        Some(match &room.tightest {
            Some((limit, replicas)) if in_all < needed => {
                Outlook::Limited { pool, limit, replicas: *replicas }
            }
            _ => Outlook::Served(pool, room),
        })
    }
}
