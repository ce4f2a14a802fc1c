//! What the cluster itself shows of a workload that is stuck.
//!
//! An audit believes this over the model. The model only explains it, where it can.

use std::sync::Arc;

use super::case::Case;
use super::change::Change;
use super::forecast::Forecast;
use crate::model::cluster::backlog::DEFAULT_SCHEDULER;
use crate::model::cluster::projections::{Health, Step, Wait};
use crate::model::cluster::{Cohort, Member, kinds};
use crate::model::scheduling::Miss;
use crate::objects::workload::{Placement, Progress, Rollout};

pub(super) enum Symptom {
    /// This many pods have come no further than `wait` says of the first by name.
    Waiting { pods: usize, first: Arc<str>, wait: Wait },
    /// The controller's own words.
    Complaint(String),
    /// The controller has made fewer pods than it wants. It may be waiting for one to be Ready.
    Lacking { made: i64, wanted: i64, unready: Option<Arc<str>>, event: Option<String> },
    /// A pod has a node, and its disk is on another.
    AwayFromDisk { pod: Arc<str>, claim: String },
}

impl Symptom {
    /// `None` outside an audit, and for work that waits its turn in a queue.
    pub fn find(case: Case, forecast: Option<&Forecast>) -> Option<Self> {
        if !matches!(case.change, Change::Unchanged) || case.pod_set.is_queued {
            return None;
        }
        let pods = case.own_pods();
        let complaint = case.pod_set.reported.complaint.as_deref();
        Step::ALL
            .into_iter()
            .find_map(|step| waiting(case, &pods, step))
            .or_else(|| complaint.map(|message| Self::Complaint(message.into())))
            .or_else(|| lacking(case, &pods))
            .or_else(|| away_from_disk(case, forecast?))
    }

    pub fn lacks_a_node(&self) -> bool {
        matches!(self, Self::Waiting { wait: Wait { step: Step::Refused | Step::Queued, .. }, .. })
    }

    /// Whether a shortfall of the model could be what is behind it.
    pub fn is_about_placement(&self) -> bool {
        self.lacks_a_node() || !matches!(self, Self::Waiting { .. })
    }
}

/// The pods that have come to this step, and no further.
fn pods_at<'a>(step: Step, pods: &[Cohort], case: Case<'a>) -> Vec<(&'a Arc<str>, &'a Wait)> {
    let waiting = &case.view.index().pods.waiting;
    pods.iter().filter_map(|cohort| waiting.of_cohort(step, cohort.id)).flatten().collect()
}

fn waiting(case: Case, pods: &[Cohort], step: Step) -> Option<Symptom> {
    let mut stuck = pods_at(step, pods, case);
    // A pod that crashes holds up a rollout. Otherwise that is the application's affair.
    let is_rolling = case.pod_set.progress == Progress::RollingOut;
    let now = case.view.index().now();
    stuck.retain(|(_, wait)| wait.is_overdue(now) && (is_rolling || !wait.is_crash_loop()));
    let (first, wait) = stuck.iter().copied().min_by_key(|(name, _)| *name)?;
    holds_it_up(step, pods, case).then(|| Symptom::Waiting {
        pods: stuck.len(),
        first: first.clone(),
        wait: wait.clone(),
    })
}

/// Whether a pod that stays at this step makes the workload stuck.
fn holds_it_up(step: Step, pods: &[Cohort], case: Case) -> bool {
    let pod_set = case.pod_set;
    match step {
        Step::Failing | Step::Gated => true,
        // In a rollout, a new pod is refused until the old one that makes way for it has gone.
        Step::Refused => {
            let now = case.view.index().now();
            pods_at(Step::Terminating, pods, case).iter().all(|(_, old)| old.is_overdue(now))
        }
        // The default scheduler answers within moments, if it runs. Another may never say anything.
        Step::Queued => {
            !pod_set.template.spec.uses_default_scheduler()
                || case.view.index().unanswered_by(DEFAULT_SCHEDULER).is_some()
        }
        // A Deployment has a deadline of its own, and complains when that is missed.
        Step::Unready => {
            let has_no_deadline =
                pod_set.first_ordinal.is_some() || pod_set.placement == Placement::EveryNode;
            has_no_deadline
                && pod_set.progress == Progress::RollingOut
                && pod_set.rollout != Rollout::OnDelete
        }
        Step::Terminating => {
            pod_set.reported.wanted.is_some_and(|wanted| case.running_pods() < wanted.into())
        }
    }
}

fn lacking(case: Case, pods: &[Cohort]) -> Option<Symptom> {
    let (index, reported) = (case.view.index(), &case.pod_set.reported);
    let listed: i64 = pods.iter().map(|cohort| cohort.size()).sum();
    // A hand-written snapshot may leave pods out, so it must list as many as the status counts.
    let are_all_listed = index.is_complete || reported.made.map(i64::from) == Some(listed);
    if !are_all_listed
        || index.gap(&kinds::PODS).is_some()
        || pods.iter().any(|cohort| cohort.shape.terminating)
    {
        return None;
    }
    let event = index.failed_creates.get(&case.pod_set.workload.reference()).cloned();
    let made = listed.max(reported.made.unwrap_or(0).into());
    let wanted = match reported.wanted {
        Some(wanted) => wanted.into(),
        // Some controllers write no status for as long as their first pod is refused.
        None if made == 0 && !case.pod_set.placement.runs_to_completion() => {
            let is_refused = event.is_some() || !case.refusals().is_empty();
            if is_refused { case.pod_set.replicas } else { 0 }
        }
        None => 0,
    };
    if made >= wanted {
        return None;
    }

    let mut members = pods.iter().flat_map(|cohort| cohort.members);
    if !case.pod_set.is_ordered || members.all(|pod| pod.health == Health::Ready) {
        return Some(Symptom::Lacking { made, wanted, unready: None, event });
    }
    // An ordered set waits for a pod to be Ready, and is at work unless that takes too long.
    let unready =
        [Step::Failing, Step::Unready].into_iter().flat_map(|step| pods_at(step, pods, case));
    let now = index.now();
    let stalled = unready.filter(|(_, wait)| wait.is_overdue(now)).map(|(name, _)| name).min()?;
    Some(Symptom::Lacking { made, wanted, unready: Some(stalled.clone()), event })
}

/// The scheduler has placed such a pod, and no condition of it says what is wrong.
fn away_from_disk(case: Case, Forecast { feasibility, .. }: &Forecast) -> Option<Symptom> {
    let claim = feasibility.shared_disk()?;
    let is_cut_off = |pod: &&Member| {
        let reason = pod.node.and_then(|node| feasibility.rejections().get(node));
        pod.health == Health::Starting
            && reason.is_some_and(|why| why.kind.miss == Miss::InUseElsewhere)
    };
    let pods = case.staying_pods();
    let cut_off = pods.iter().flat_map(|cohort| cohort.members).filter(is_cut_off);
    let pod = cut_off.map(|pod| pod.name.clone()).min()?;
    Some(Symptom::AwayFromDisk { pod, claim: claim.into() })
}
