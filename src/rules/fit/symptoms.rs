//! What the cluster itself shows of a workload that is stuck.
//!
//! An audit believes this over the model. The model only explains it, where it can.

use std::sync::Arc;

use super::case::Case;
use super::change::Change;
use super::forecast::Forecast;
use super::refusals::Refusal;
use crate::cluster::projections::{CRASH_LOOP, Health, Step, Wait};
use crate::cluster::{Cohort, Member, kinds};
use crate::objects::workload::Progress;
use crate::scheduling::Rejection;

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
    pub fn find(case: Case) -> Option<Self> {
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
    }

    /// The scheduler has placed such a pod, and no condition of it says what is wrong.
    pub fn away_from_disk(case: Case, Forecast { feasibility, .. }: &Forecast) -> Option<Self> {
        let claim =
            feasibility.shared_disk().filter(|_| matches!(case.change, Change::Unchanged))?;
        let is_cut_off = |pod: &&Member| {
            let rejection = pod.node.and_then(|node| *feasibility.rejections().get(node)?);
            pod.health == Health::Starting && matches!(rejection, Some(Rejection::ClaimInUse(_)))
        };
        let pods = case.staying_pods();
        let cut_off = pods.iter().flat_map(|cohort| cohort.members).filter(is_cut_off);
        Some(Self::AwayFromDisk {
            pod: cut_off.map(|pod| pod.name.clone()).min()?,
            claim: claim.into(),
        })
    }

    /// Whether a shortfall of the model could be what is behind it.
    pub fn is_about_placement(&self) -> bool {
        !matches!(self, Self::Waiting { wait: Wait { step: Step::Failing | Step::Gated, .. }, .. })
    }
}

fn waiting(case: Case, pods: &[Cohort], step: Step) -> Option<Symptom> {
    // The default scheduler answers within moments. Another may never say anything.
    if step == Step::Queued && case.pod_set.template.spec.uses_default_scheduler() {
        return None;
    }
    let waiting = &case.view.index().pods.waiting;
    let all = pods.iter().filter_map(|cohort| waiting.of_cohort(step, cohort.id)).flatten();
    // A pod that crashes holds up a rollout. Otherwise that is the application's affair.
    let is_rolling = case.pod_set.progress == Progress::RollingOut;
    let stuck: Vec<_> = all.filter(|(_, detail)| is_rolling || ***detail != *CRASH_LOOP).collect();
    let (first, detail) = stuck.iter().min_by_key(|(name, _)| *name)?;
    let wait = Wait { step, detail: (*detail).clone() };
    Some(Symptom::Waiting { pods: stuck.len(), first: (*first).clone(), wait })
}

fn lacking(case: Case, pods: &[Cohort]) -> Option<Symptom> {
    let index = case.view.index();
    let is_at_work = |cohort: &Cohort| {
        let is_starting = cohort.members.iter().any(|pod| pod.health == Health::Starting);
        cohort.shape.terminating || (is_starting && case.pod_set.is_ordered)
    };
    if !index.is_complete || index.gap(&kinds::PODS).is_some() || pods.iter().any(is_at_work) {
        return None;
    }
    let event = index.failed_creates.get(&case.pod_set.workload.reference()).cloned();
    let listed: i64 = pods.iter().map(|cohort| cohort.size()).sum();
    let made = listed.max(case.pod_set.reported.made.into());
    let wanted = match case.pod_set.reported.wanted {
        Some(wanted) => wanted.into(),
        // Some controllers write no status for as long as their first pod is refused.
        None if made == 0 && !case.pod_set.placement.runs_to_completion() => {
            let is_refused = event.is_some() || !Refusal::find(case).is_empty();
            if is_refused { case.pod_set.replicas } else { 0 }
        }
        None => 0,
    };
    let members = pods.iter().flat_map(|cohort| cohort.members);
    let unready = members.filter(|pod| pod.health == Health::Unready && case.pod_set.is_ordered);
    let unready = unready.map(|pod| pod.name.clone()).min();
    (made < wanted).then_some(Symptom::Lacking { made, wanted, unready, event })
}
