//! How a rollout goes between its first step and its end.

use super::assumption::{Assumption, assuming};
use super::case::Case;
use super::change::Change;
use super::demand::Demand;
use super::excuse::Excuse;
use super::forecast::Forecast;
use super::verdict::Verdict;
use super::{fixes, wording};
use crate::engine::finding::Message;
use crate::model::cluster::Cohort;
use crate::model::scheduling::Batch;
use crate::model::scheduling::growth::Outlook;
use crate::model::scheduling::simulate::rollout::{
    self, Ending, Hang, NotPlayed, Played, Rolling, Stop,
};
use crate::objects::workload::{Placement, PodSet, PodSetRef, Progress, Rollout, Workload};

/// The `part` of a finding that is about the way to the end state, and not about that.
pub(super) const OF_THE_ROLLOUT: &str = "rollout";

#[derive(Clone)]
pub(super) enum Course {
    /// Nothing rolls, or the simulation cannot tell how.
    NotPlayed,
    OutOfSteps,
    /// In every likely order.
    Finishes,
    MayHang(Hang),
    /// In every order.
    Hangs(Hang),
}

impl Course {
    pub fn of<'a>(case: Case<'a>, end_state: &Forecast<'a>) -> Self {
        // Where the end state needs new nodes, it is not known what the rollout meets.
        if end_state.shortfall() > 0 || end_state.new_nodes.is_some() || !replaces_pods(case) {
            return Self::NotPlayed;
        }
        let (rolling, batch) = rolling(case, &end_state.assumed);
        let Played { mut outcomes, ending } =
            match rollout::play(&[rolling], &batch.view, &batch.ignored_resources) {
                Ok(played) => played,
                Err(NotPlayed::OutOfSteps) => return Self::OutOfSteps,
                Err(NotPlayed::Unplayable(_)) => return Self::NotPlayed,
            };
        match outcomes.pop().and_then(|outcome| outcome.hang) {
            Some(hang) => Self::at(hang, ending, case, end_state),
            None => Self::Finishes,
        }
    }

    /// An autoscaler adds a node for the pod that a rollout waits for, as for any other.
    pub fn at<'a>(hang: Hang, ending: Ending, case: Case<'a>, end_state: &Forecast<'a>) -> Self {
        let new_nodes = matches!(hang.stop, Stop::NoNode { .. })
            .then(|| end_state.at_full_growth(case))
            .flatten();
        match new_nodes.as_ref().and_then(|new_nodes| new_nodes.outlook(1)) {
            Some(Outlook::Served(..)) if hang.stop.is_for_lack_of_a_node() => Self::Finishes,
            None if ending == Ending::CannotFinish && !has_unseen_change(case) => Self::Hangs(hang),
            _ => Self::MayHang(hang),
        }
    }
}

/// Its controller may be about to move its pods for an earlier request.
pub(super) fn has_unseen_change(case: Case) -> bool {
    case.stored().is_some_and(|stored| stored.progress == Progress::Unobserved)
}

/// Whether it is a built-in workload whose controller keeps its pods running. How an operator rolls
/// is not known beyond its first step.
pub(super) fn can_be_played(case: Case) -> bool {
    let pod_set = case.pod_set;
    pod_set.mapped.is_none()
        && matches!(pod_set.placement, Placement::Replicas | Placement::EveryNode)
}

/// Whether the request makes a controller replace pods, now or when it resumes.
pub(super) fn replaces_pods(case: Case) -> bool {
    let rolls = case.pod_set.rollout != Rollout::OnDelete && has_old_pods(case);
    can_be_played(case) && (rolls || case.renumbers())
}

fn has_old_pods(case: Case) -> bool {
    matches!(case.change, Change::Update { old, new_template: true, .. } if old.replicas > 0)
        && case.staying_pods().into_iter().any(|pods| !case.is_current(pods))
}

/// The workload as the simulation takes it, and a batch with the cluster that it meets.
pub(super) fn rolling<'a>(case: Case<'a>, assumed: &[Assumption<'a>]) -> (Rolling<'a>, Batch<'a>) {
    let batch = assuming(assumed, Demand::beside_all(case).batch);
    let keeps_all = case.pod_set.rollout == Rollout::OnDelete;
    let (current, old) =
        case.staying_pods().into_iter().partition(|pods| keeps_all || case.is_current(*pods));
    (Rolling { pod_set: case.pod_set, replica: batch.replica.clone(), old, current }, batch)
}

/// The other workloads that are rolling on nodes which this one could use. Only a rollout that is
/// about to be denied pays for this sweep.
pub(super) fn moving_neighbours<'a>(
    case: Case<'a>,
    forecast: &Forecast,
) -> impl Iterator<Item = PodSetRef<'a>> {
    let (index, own) = (case.view.index(), case.pod_set.workload.reference());
    let is_usable = move |id| {
        case.view.nodes().get(id).is_some_and(|node| forecast.batch.replica.asks_for(node))
    };
    index.workloads(None).flat_map(Workload::pod_sets).filter(move |set| {
        matches!(set.progress, Progress::RollingOut | Progress::Unobserved)
            && set.rollout != Rollout::OnDelete
            && set.workload.reference() != own
            && index.pods.own(*set, false).into_iter().flat_map(Cohort::nodes).any(is_usable)
    })
}

/// For a workload whose end state is `fitting`.
pub(super) fn warning<'a>(case: Case<'a>, fitting: &Forecast<'a>) -> Option<Message> {
    let Course::MayHang(hang) = &fitting.course else { return once_deleted(case) };
    let headline = wording::may_hang(case.pod_set, hang);
    Some(Message {
        fixes: wording::fixes(case.pod_set, &fixes::for_hang(case, fitting, hang)),
        ..headline.into()
    })
}

/// Under `OnDelete` the rollout comes with the next drain or crash, when nobody is looking.
fn once_deleted(case: Case) -> Option<Message> {
    let pod_set = case.pod_set;
    let is_due = pod_set.rollout == Rollout::OnDelete && pod_set.placement == Placement::Replicas;
    if !is_due || pod_set.mapped.is_some() || !has_old_pods(case) {
        return None;
    }
    // Whoever deletes the pods need not wait for any of them.
    let rolled =
        PodSet { rollout: Rollout::one_by_one(), is_ordered: false, ..pod_set.set.clone() };
    let case = Case { pod_set: PodSetRef { set: &rolled, ..pod_set }, ..case };
    let Verdict { problem, excuse, .. } = Verdict::of(case);
    let problem =
        problem.filter(|_| !matches!(excuse, Some(Excuse::Waiting(_) | Excuse::MayGrow(_))))?;
    let fixes = wording::fixes(pod_set, &fixes::find(case, &problem).fixes);
    Some(Message { fixes, ..wording::once_deleted(&problem).into() })
}
