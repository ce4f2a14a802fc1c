//! Whether the API server would accept the next pods of a workload that runs.

use super::quota::{self, Charge};
use super::{Refusal, Replacement, Replica};
use crate::model::cluster::Cohort;
use crate::model::cluster::view::View;
use crate::model::scheduling::batch::BatchRef;
use crate::objects::workload::PodSetRef;

/// Why a workload could not get them.
pub struct HoldUp {
    pub cause: String,
    /// One pod could still be replaced.
    pub is_of_rollouts_only: bool,
    /// Each line of a quota that is too low, with the least that a rollout needs.
    pub needs: Vec<(Charge, i64)>,
}

impl HoldUp {
    /// By a LimitRange or a quota. `None` also if the workload has no pod that runs.
    pub fn of(pod_set: PodSetRef, view: &View) -> Option<Self> {
        let mut running = view.index().pods.own(pod_set, false);
        running.retain(|pods| !pods.shape.terminating && pods.nodes().next().is_some());
        let pods = *running
            .iter()
            .max_by_key(|pods| (pods.size(), pods.members.iter().map(|pod| &pod.name).min()))?;
        let Replacement { replica, refusal, .. } = Replacement::of(pods, view);
        if let Some(refusal @ (Refusal::LimitRange(_) | Refusal::Quota(_))) = refusal {
            return Some(Self::because(&refusal, false));
        }
        let replicas = running.into_iter().map(Cohort::size).sum::<i64>();
        Self::by_quota(pod_set, &Replica::like(pods.shape), &replica, replicas, view)
            .or_else(|| Some(Self::because(&Refusal::by_object_count(pod_set, view)?, true)))
    }

    pub fn because(cause: &impl ToString, is_of_rollouts_only: bool) -> Self {
        Self { cause: cause.to_string(), is_of_rollouts_only, needs: Vec::new() }
    }

    /// The `next` pod can be larger than the `old`, by the defaults of a LimitRange.
    fn by_quota(
        pod_set: PodSetRef,
        old: &Replica,
        next: &Replica,
        replicas: i64,
        view: &View,
    ) -> Option<Self> {
        let charges = |pod| quota::charges(BatchRef::of_pods(view, pod_set.namespace(), pod, &[]));
        let held = charges(old);
        let freed = |line: &Charge| {
            held.iter().find(|old| old.is_of_the_line_of(line)).map_or(0, |old| old.per_replica)
        };
        let for_one = |line: &Charge| line.used.saturating_add(line.per_replica - freed(line));
        let for_all = |line: &Charge| {
            let growth = (line.per_replica - freed(line)).max(0).saturating_mul(replicas);
            let surge = pod_set.surge_size() * line.per_replica.min(freed(line));
            let peak = line.used.saturating_add(growth).saturating_add(surge);
            if growth > 0 || surge > 0 { peak } else { for_one(line) }
        };
        let mut too_low = charges(next);
        too_low.retain(|line| line.per_replica > 0 && for_all(line) > line.hard);
        let worst = too_low.iter().max_by_key(|line| for_one(line) > line.hard)?;
        let needs = too_low.iter().map(|line| (line.clone(), for_all(line))).collect();
        Some(Self { needs, ..Self::because(worst, for_one(worst) <= worst.hard) })
    }
}
