//! Whether the API server would accept the next pod of a workload that runs.

use super::quota::{self, Charge};
use super::{Refusal, Replacement, Replica};
use crate::model::cluster::view::View;
use crate::model::scheduling::batch::BatchRef;
use crate::objects::workload::PodSetRef;

pub struct NextPod {
    pub refusal: Refusal,
    /// Only a pod that comes beside all the others is refused, and not one that replaces another.
    pub is_for_a_surge: bool,
    /// Each line of a quota that is too low, with the least that would do, for a rollout too.
    pub needs: Vec<(Charge, i64)>,
}

impl NextPod {
    /// By a LimitRange or a quota. `None` also if the workload has no pod that runs.
    pub fn refused(pod_set: PodSetRef, view: &View) -> Option<Self> {
        let own = view.index().pods.own(pod_set, false).into_iter();
        let running = own.filter(|pods| !pods.shape.terminating && pods.nodes().next().is_some());
        let pods =
            running.max_by_key(|pods| (pods.size(), pods.members.first().map(|pod| &pod.name)))?;
        let Replacement { replica, refusal, .. } = Replacement::of(pods, view);
        if let Some(refusal @ (Refusal::LimitRange(_) | Refusal::Quota(_))) = refusal {
            return Some(Self { refusal, is_for_a_surge: false, needs: Vec::new() });
        }

        let charges =
            |pod: &Replica| quota::charges(BatchRef::of_pods(view, pods.namespace, pod, &[]));
        let held = charges(&Replica::like(pods.shape));
        let freed = |line: &Charge| {
            held.iter().find(|old| old.is_of_the_line_of(line)).map_or(0, |old| old.per_replica)
        };
        let beside = |line: &Charge| line.used.saturating_add(line.per_replica);
        let instead = |line: &Charge| beside(line).saturating_sub(freed(line));
        let needed =
            |line: &Charge| if pod_set.surge_size() > 0 { beside(line) } else { instead(line) };
        let mut too_low = charges(&replica);
        too_low.retain(|line| line.per_replica > 0 && needed(line) > line.hard);
        let worst = too_low.iter().max_by_key(|line| instead(line) > line.hard)?;
        Some(Self {
            refusal: Refusal::Quota(worst.clone()),
            is_for_a_surge: instead(worst) <= worst.hard,
            needs: too_low.iter().map(|line| (line.clone(), needed(line))).collect(),
        })
    }
}
