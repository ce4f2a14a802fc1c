//! Where a rollout stops, and what holds the room.

use super::nearest_cause;
use crate::engine::finding::{Message, Point};
use crate::engine::rules::fit::case::OVERRIDE;
use crate::engine::rules::fit::problem::{Cause, Problem};
use crate::model::scheduling::simulate::rollout::{Hang, Holder, Stop};
use crate::objects::text::{count, some_of};
use crate::objects::workload::PodSetRef;

const MOST_REASONS: usize = 4;

pub(super) fn hangs(pod_set: PodSetRef, hang: &Hang) -> String {
    let verb = if hang.is_for_a_quota() { "created" } else { "placed" };
    format!("{pod_set} cannot roll out: it stops at {}, which cannot be {verb}", place(hang))
}

pub(in crate::engine::rules::fit) fn may_hang(pod_set: PodSetRef, hang: &Hang) -> String {
    match hang.stop {
        Stop::NotReady { .. } => {
            format!("{pod_set} will not apply this template: {}.", cause(hang))
        }
        _ => format!("{pod_set} may hang in this rollout, at {}: {}.", place(hang), cause(hang)),
    }
}

pub(in crate::engine::rules::fit) fn hangs_beside_others(
    pod_set: PodSetRef,
    hang: &Hang,
    is_proven: bool,
) -> Message {
    if !is_proven {
        return may_hang(pod_set, hang).into();
    }
    let headline = format!(
        "{pod_set} cannot roll out together with the others of this input: in every order one of them stops, as this one does at {}",
        place(hang)
    );
    Message { causes: causes(hang), ..headline.into() }
}

pub(in crate::engine::rules::fit) fn needs_the_others(pod_set: PodSetRef) -> String {
    format!(
        "{pod_set} can roll out only once others of this input have made room. The webhook judges each alone and would deny it, so apply it after they have rolled, or annotate it with {OVERRIDE}"
    )
}

pub(in crate::engine::rules::fit) fn in_each<'a>(
    fix: &str,
    workloads: impl Iterator<Item = PodSetRef<'a>>,
) -> String {
    format!("{fix} in each of {}", some_of(workloads, 4))
}

pub(in crate::engine::rules::fit) fn once_deleted(problem: &Problem) -> String {
    let (pod_set, fit) = (problem.forecast.batch.pod_set, problem.forecast.fit);
    let fate = match &problem.cause {
        Cause::Hang(hang) => format!("{} would not come back", place(hang)),
        _ => format!("{} of {} would come back", fit.placeable, count(fit.wanted, "replica")),
    };
    format!(
        "{pod_set} keeps its old pods until they are deleted, and then {fate}: {}.",
        nearest_cause(problem)
    )
}

fn place(Hang { placed, wanted, pod, .. }: &Hang) -> String {
    if pod.is_empty() {
        format!("new pod {} of {wanted}", placed + 1)
    } else {
        format!("pod {pod}")
    }
}

/// The one that a warning has room for.
pub(super) fn cause(hang: &Hang) -> String {
    causes(hang).into_iter().next().map_or_else(|| "no node takes it".into(), |first| first.text)
}

pub(super) fn causes(Hang { pod, stop, .. }: &Hang) -> Vec<Point> {
    match stop {
        Stop::Quota(line) => vec![format!("beside the old pods it would exceed {line}").into()],
        Stop::NotReady { has_node } => {
            let state = if *has_node { "is not Ready" } else { "is Pending" };
            vec![format!("under OrderedReady it replaces no pod while {pod} {state}").into()]
        }
        Stop::NoNode { reasons, holder, .. } => {
            let each = reasons.iter().take(MOST_REASONS).map(|(reason, nodes)| {
                format!("{} {}", count(nodes, "node"), reason.words(*nodes))
            });
            holder.iter().map(holds).chain(each).map(Point::from).collect()
        }
    }
}

fn holds(Holder { node, pod, others, workload }: &Holder) -> String {
    let who = match (workload, others) {
        (None, 0) if pod.is_empty() => {
            "an old pod, which it first adds to reach the new replicas, holds".into()
        }
        (None, 0) => format!("its old pod {pod} holds"),
        (None, _) => format!("{} of its old pods hold", others + 1),
        (Some(other), 0) => format!("a pod of {other} holds"),
        (Some(other), _) => format!("a pod of {other} and {others} more hold"),
    };
    format!("{who} the room on {node}")
}
