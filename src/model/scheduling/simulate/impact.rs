//! Whether a workload stays up, by the fewest Ready pods that it has at any moment.

use super::affected::Affected;
use super::scenario::Owner;

/// The worst comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impact {
    Down,
    Degraded,
    None,
}

impl Impact {
    pub fn of_all(workloads: &[Affected]) -> Self {
        workloads.iter().map(Affected::impact).min().unwrap_or(Self::None)
    }
}

impl Affected {
    /// A Job serves nobody, so it is never down.
    pub fn impact(&self) -> Impact {
        if self.restarts == 0 {
            Impact::None
        } else if self.fewest_ready == 0 && !self.owner.runs_to_completion {
            Impact::Down
        } else {
            Impact::Degraded
        }
    }

    /// Whether it is a single replica that is down just until its next pod has started.
    pub fn only_restarts(&self) -> bool {
        self.impact() == Impact::Down
            && self.owner.pods == 1
            && self.stays_up == 1
            && !self.waits
            && self.owner.surely_comes_back()
    }

    /// Whether it is down, and that is no matter of course: it was up, and is more than a bare pod
    /// or a single replica that restarts.
    pub fn has_outage(&self) -> bool {
        self.impact() == Impact::Down
            && self.owner.ready > 0
            && self.lost_pods.is_empty()
            && !self.only_restarts()
    }

    /// Any disruption takes the majority of one or two replicas, so those are left out.
    pub fn loses_majority(&self) -> bool {
        let Owner { kind, pods, ready, .. } = &self.owner;
        kind == "StatefulSet" && *pods >= 3 && 2 * ready > *pods && 2 * self.fewest_ready <= *pods
    }
}
