//! The rollouts of one apply, played at once. One can take the room that another needs, or free it.

use std::sync::Arc;

use super::assumption::Assumption;
use super::case::Case;
use super::change::Change;
use super::forecast::Forecast;
use super::rollout::{self, Course, OF_THE_ROLLOUT};
use super::verdict::Verdict;
use super::{best_case, together, wording};
use crate::engine::finding::{Code, Finding, Fixes, Message, Severity};
use crate::engine::policy::Policies;
use crate::model::cluster::view::{STEPS_OF_A_REVIEW, View};
use crate::model::cluster::{Cluster, OutgoingPods, Removal};
use crate::model::scheduling::bound::what_if;
use crate::model::scheduling::simulate::rollout::{Ending, Hang, NotPlayed, Played, Rolling, play};
use crate::model::scheduling::{Batch, Fix};
use crate::objects::workload::{Placement, PodSet, PodSetRef, Progress, Workload};

/// Each number of nodes that is tried plays the whole apply again.
const MOST_NEW_NODES: i64 = 3;

/// One workload of the apply, with what its own review has found.
pub struct Applied<'a> {
    pub workload: &'a Workload,
    pub change: Change<&'a Workload>,
    pub findings: &'a mut Vec<Finding>,
}

/// A workload whose end state fits, at the latest once the others have made room.
struct Participant<'a> {
    /// Among the workloads of the apply.
    position: usize,
    case: Case<'a>,
    /// What its end state needs in order to fit.
    assumed: Vec<Assumption<'a>>,
    at_best: Vec<Assumption<'a>>,
    is_denied_alone: bool,
    /// Its end state needs room that others have now.
    is_short: bool,
}

/// Replaces what each review has said of its rollout alone.
pub fn judge_rollouts(applied: &mut [Applied], policies: &Policies, cluster: &Cluster) {
    // Nothing is played in this view, since each has been alone already.
    let unplayed = View::with_steps(cluster, 0);
    let cases = applied.iter().enumerate().filter_map(|(position, one)| {
        let pod_set = one.workload.pod_sets().next()?;
        Some((position, Case::open(pod_set, one.change.to(pod_set), "", policies, &unplayed)?))
    });
    let cases: Vec<_> = cases.collect();
    if applied.len() < 2 || !cases.iter().any(|(_, case)| rollout::replaces_pods(*case)) {
        return;
    }
    let released =
        together::released_by(applied.iter().map(|one| (one.workload, one.change)), cluster);
    let each = cases
        .into_iter()
        .filter_map(|(at, case)| Participant::of(at, case, applied[at].findings, &released));
    let participants: Vec<_> = each.collect();
    let view = View::with_steps(cluster, STEPS_OF_A_REVIEW.saturating_mul(participants.len()));
    let Some((group, played)) = Group::that_can_start(participants, view) else { return };

    let denied = group.denied(&played);
    for (at, (participant, outcome)) in group.participants.iter().zip(played.outcomes).enumerate() {
        let course = outcome.hang.map(|hang| {
            Course::at(hang, Ending::Unknown, participant.case, &participant.end_state())
        });
        let verdict = match course {
            Some(Course::MayHang(hang)) => Some(group.finding(at, &hang, denied == Some(at))),
            _ if participant.is_denied_alone => Some(participant.finding(
                Severity::Warn,
                wording::needs_the_others(participant.case.pod_set).into(),
            )),
            _ => None,
        };
        let findings = &mut *applied[participant.position].findings;
        let is_replaced = |finding: &Finding| match finding.code {
            Code::FitNextRollout => verdict.is_some(),
            Code::FitWaiting | Code::FitNeedsNodes | Code::FitOverridden | Code::FitLetThrough => {
                false
            }
            _ => finding.part == OF_THE_ROLLOUT || is_for_lack_of_room(finding),
        };
        findings.retain(|finding| !is_replaced(finding));
        let is_told = findings.iter().any(|finding| finding.part == OF_THE_ROLLOUT);
        findings.extend(verdict.filter(|_| !is_told));
    }
}

/// Whether it denies an end state for something that other pods could cure by leaving.
fn is_for_lack_of_room(finding: &Finding) -> bool {
    finding.severity == Severity::Deny
        && matches!(finding.code, Code::FitUnschedulable | Code::FitQuota)
}

impl<'a> Participant<'a> {
    /// `released` are the pods that may give way during the apply.
    fn of(
        position: usize,
        case: Case<'a>,
        findings: &[Finding],
        released: &Arc<Removal>,
    ) -> Option<Self> {
        let denies = |finding: &&Finding| finding.severity == Severity::Deny;
        let may_be_lifted = |finding: &Finding| {
            finding.part == OF_THE_ROLLOUT
                || (is_for_lack_of_room(finding) && rollout::replaces_pods(case))
        };
        let is_out = !findings.iter().filter(denies).all(may_be_lifted)
            || findings.iter().any(|finding| finding.code == Code::FitTogether);
        let is_waiting = case.pod_set.progress == Progress::Paused || case.unjudged().is_some();
        if is_out || is_waiting || !rollout::can_be_played(case) {
            return None;
        }
        let now = Forecast::end_state(case, &[]);
        let at_best = best_case::assumptions(case, &now.batch, now.feasibility.missing());
        let as_it_fits = Verdict::of(case).fitting.filter(|fitting| fitting.new_nodes.is_none());
        let end_state = as_it_fits.unwrap_or_else(|| Forecast::end_state(case, &at_best));
        let is_denied_alone = findings.iter().any(|finding| denies(&finding));
        let once_released = |mut batch: Batch<'a>| {
            batch.view = batch.view.without_all(released);
            batch
        };
        let is_short = end_state.shortfall() > 0;
        let fits =
            !is_short || (is_denied_alone && end_state.again(once_released).shortfall() == 0);
        let participant =
            Self { position, case, assumed: end_state.assumed, at_best, is_denied_alone, is_short };
        (fits && (!is_denied_alone || participant.hangs_alone())).then_some(participant)
    }

    /// It has figures for every node, and so is not kept for each of a thousand participants.
    fn end_state(&self) -> Forecast<'a> {
        Forecast::end_state(self.case, &self.assumed)
    }

    /// If it does not, its denial is for something that is not played, and so cannot be lifted here.
    fn hangs_alone(&self) -> bool {
        let (rolling, batch) = rollout::rolling(self.case, &[]);
        play(&[rolling], &View::of(self.case.view.index()), &batch.ignored_resources)
            .is_ok_and(|played| played.ending != Ending::CanFinish)
    }

    fn finding(&self, severity: Severity, message: Message) -> Finding {
        let code = if severity == Severity::Deny {
            Code::FitRolloutDeadlock
        } else {
            Code::FitRolloutMayHang
        };
        Finding { part: OF_THE_ROLLOUT.into(), ..self.case.finding(severity, code, message) }
    }
}

/// The participants that are played together.
struct Group<'a> {
    participants: Vec<Participant<'a>>,
    view: View<'a>,
}

impl<'a> Group<'a> {
    /// Leaves out those that cannot be played, and those whose denial the others do not lift.
    fn that_can_start(
        participants: Vec<Participant<'a>>,
        view: View<'a>,
    ) -> Option<(Self, Played)> {
        let mut group = Self { participants, view };
        // A workload that only shrinks is no participant, and may still lift a denial.
        while group.participants.len() > 1
            || group.participants.iter().any(|participant| participant.is_denied_alone)
        {
            let out = match group.play(|participant| &participant.assumed, &[], &group.view) {
                Err(NotPlayed::OutOfSteps) => return None,
                Err(NotPlayed::Unplayable(positions)) => positions,
                Ok(played) => {
                    // One that is short could finish on room that another needs back.
                    let stays_denied = |at: &usize| {
                        let participant = &group.participants[*at];
                        participant.is_denied_alone
                            && (participant.is_short || !played.outcomes[*at].has_finished)
                            && played.ending != Ending::CanFinish
                    };
                    let denied: Vec<_> =
                        (0..group.participants.len()).filter(stays_denied).collect();
                    if denied.is_empty() {
                        return Some((group, played));
                    }
                    denied
                }
            };
            out.into_iter().rev().for_each(|at| drop(group.participants.remove(at)));
        }
        None
    }

    /// `fixed` has the sets to take instead of those at some positions.
    fn play(
        &self,
        assumed: impl for<'p> Fn(&'p Participant<'a>) -> &'p [Assumption<'a>],
        fixed: &[(usize, PodSet)],
        view: &View<'a>,
    ) -> Result<Played, NotPlayed> {
        let sets = self.participants.iter().map(|participant| participant.case.pod_set);
        let outgoing = sets.fold(self.view.index().outgoing(), OutgoingPods::but_for);
        let mut view = view.clone().without_outgoing(outgoing);
        let (mut all, mut ignored) = (Vec::<Rolling>::new(), Vec::new());
        for participant in &self.participants {
            let (rolling, batch) = rollout::rolling(participant.case, assumed(participant));
            all.push(rolling);
            ignored.extend(batch.ignored_resources);
            for assumption in assumed(participant) {
                if let Assumption::Arrive(missing) = assumption {
                    view = view.with_expected(missing);
                }
            }
        }
        for (at, set) in fixed {
            all[*at].pod_set = PodSetRef { set, ..all[*at].pod_set };
        }
        play(&all, &view, &ignored)
    }

    /// If no order finishes even at best, the last that hangs is denied.
    fn denied(&self, played: &Played) -> Option<usize> {
        if played.ending != Ending::CannotFinish
            || self.participants.iter().any(|participant| self.is_excused(participant))
        {
            return None;
        }
        let at_best = self.play(|participant| &participant.at_best, &[], &self.view).ok()?;
        let hanging =
            played.outcomes.iter().enumerate().filter(|(_, outcome)| outcome.hang.is_some());
        let (last, _) = hanging.max_by_key(|(_, outcome)| !outcome.has_finished)?;
        (at_best.ending == Ending::CannotFinish).then_some(last)
    }

    fn is_excused(&self, participant: &Participant<'a>) -> bool {
        let (case, end_state) = (participant.case, participant.end_state());
        let is_playing = |set: PodSetRef| {
            self.participants.iter().any(|participant| {
                participant.case.pod_set.workload.reference() == set.workload.reference()
            })
        };
        together::is_excused(case)
            || end_state.at_full_growth(case).is_some()
            || best_case::node_selector(case).is_some()
            || case.stored().is_some_and(|stored| stored.is_mid_rollout())
            || rollout::has_unseen_change(case)
            || rollout::moving_neighbours(case, &end_state).any(|set| !is_playing(set))
    }

    fn finding(&self, at: usize, hang: &Hang, is_denied: bool) -> Finding {
        let participant = &self.participants[at];
        let mut message = wording::hangs_beside_others(participant.case.pod_set, hang, is_denied);
        message.fixes = Fixes::AnyOf(
            self.more_unavailable(at).into_iter().chain(self.more_nodes(at)).collect(),
        );
        message.override_hint =
            (is_denied && participant.case.can_be_overridden()).then(wording::override_hint);
        participant.finding(if is_denied { Severity::Deny } else { Severity::Warn }, message)
    }

    fn all_finish(&self, fixed: &[(usize, PodSet)], view: &View<'a>) -> bool {
        let played = self.play(|participant| &participant.assumed, fixed, view);
        played.is_ok_and(|played| played.outcomes.iter().all(|outcome| outcome.hang.is_none()))
    }

    /// One pod less for this workload during its rollout, or else for each that allows none.
    fn more_unavailable(&self, at: usize) -> Option<String> {
        let fix = Fix::Unavailable(1);
        let sets = self.participants.iter().map(|participant| participant.case.pod_set).enumerate();
        let surging =
            sets.filter(|(_, set)| set.placement == Placement::Replicas && set.surge_size() > 0);
        let all: Vec<_> = surging.map(|(at, set)| (at, fix.applied_to(&set))).collect();
        let words = wording::fix(&fix, Some(&all.first()?.1));
        let own = all.iter().find(|(position, _)| *position == at);
        if own.is_some_and(|own| self.all_finish(std::slice::from_ref(own), &self.view)) {
            return Some(words);
        }
        let names = all.iter().map(|(at, _)| self.participants[*at].case.pod_set);
        self.all_finish(&all, &self.view).then(|| wording::in_each(&words, names))
    }

    fn more_nodes(&self, at: usize) -> Option<String> {
        let Forecast { batch, feasibility, count, .. } = &self.participants[at].end_state();
        let (_, like) =
            what_if::nodes_needed(batch, count.placeable + 1, feasibility, count.placeable)?;
        let mut each =
            (1..=MOST_NEW_NODES).map(|count| Fix::Nodes { count, like: like.name.clone() });
        let enough =
            each.find(|fix| self.all_finish(&[], &fix.in_view(batch.pod_set, self.view.clone())))?;
        Some(wording::fix(&enough, None))
    }
}
