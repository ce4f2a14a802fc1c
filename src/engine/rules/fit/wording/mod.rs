//! What the fit rule says.

mod assumptions;
mod fixes;
mod margins;
pub mod nodes;
pub mod pools;
mod rollout;
mod stuck;
mod tightening;

pub use self::fixes::fix;
pub(super) use self::fixes::fixes;
pub(super) use self::margins::thin_margin;
pub(super) use self::rollout::{
    hangs_beside_others, in_each, may_hang, needs_the_others, once_deleted,
};
pub(super) use self::stuck::{confirmed, early_hook, refused, stuck, warning_sign};
pub(super) use self::tightening::{checked_in_part, tightened};
use super::assumption::Assumption;
use super::case::{OVERRIDE, Unjudged};
use super::excuse::Excuse;
use super::fixes::Advice;
use super::forecast::{Fit, Forecast};
use super::problem::{Cause, Problem, Stage};
use super::relevance::{self, Relevant};
use super::slips::UnitSlip;
use crate::engine::finding::{Message, Point};
use crate::model::scheduling::admission::quota::Charge;
use crate::model::scheduling::bound::joint::Overflow;
use crate::model::scheduling::{Batch, Fix, VolumeConflict};
use crate::objects::resources::Resource;
use crate::objects::text::{count, some_of};
use crate::objects::workload::{Fields, Mapped, Placement, PodSetRef, Rollout, Workload};

const REQUESTS_NOT_USAGE: &str =
    "The scheduler counts requests, not usage: a node can be full while kubectl top shows room.";
const SIDECARS_NOT_COUNTED: &str =
    "Leave room for any containers that the operator adds: they are not counted.";

/// The problem, its causes and its fixes.
pub(super) fn shortfall(problem: &Problem, advice: &Advice, slips: &[UnitSlip]) -> Message {
    let fixes = &advice.fixes;
    let mut headline = headline(problem);
    if problem.is_about_nodes() && problem.stage == Stage::EndState {
        headline = format!("{headline} on {}", nodes_tried(&problem.forecast));
    }
    let mut notes = Vec::new();
    if problem.is_about_nodes() && nodes::is_shortage(&problem.forecast) {
        notes.push(REQUESTS_NOT_USAGE.into());
    }
    let names_a_request = fixes.iter().any(|fix| matches!(fix, Fix::Request(..)));
    if names_a_request && problem.forecast.batch.pod_set.mapped.is_some() {
        notes.push(SIDECARS_NOT_COUNTED.into());
    }
    notes.extend(slips.iter().map(|slip| format!("Note that {}.", slip_clause(slip)).into()));
    notes.extend(best_case_note(problem));
    if let Some((sidecars, Fit { placeable, .. })) = &advice.allows_for {
        let with = margins::sidecars(sidecars);
        notes.push(
            format!("There is room for {placeable} with {with}. Any fix allows for those.").into(),
        );
    }
    let fixes = self::fixes(problem.forecast.batch.pod_set, fixes);
    Message { headline, causes: causes(problem), notes, fixes, override_hint: None }
}

fn nodes_tried(forecast: &Forecast) -> String {
    let or_new = if forecast.new_nodes.is_some() { " or any that can be added" } else { "" };
    match forecast.batch.view.nodes().len() {
        0 if forecast.new_nodes.is_some() => "the nodes that can be added".into(),
        1 => format!("the one node{or_new}"),
        number => format!("the {number} nodes{or_new}"),
    }
}

/// The figures are those of the best case, so they can differ from what kubectl shows.
fn best_case_note(Problem { forecast, cause, .. }: &Problem) -> Option<Point> {
    let mut shown = relevance::despite(forecast, cause);
    shown.retain(|one| {
        !matches!(
            one,
            Relevant::Whole(
                Assumption::Arrive(_) | Assumption::NodesAreAdded(_) | Assumption::Sidecars(_)
            )
        )
    });
    let clauses = assumptions::clauses(&shown, forecast.batch.pod_set.namespace());
    (!clauses.is_empty()).then(|| format!("That is so even if {clauses}.").into())
}

pub(super) fn override_hint() -> String {
    format!("To admit it anyway, annotate it with {OVERRIDE}=\"<reason>\".")
}

pub(super) fn unused_override(workload: &Workload, reason: &str) -> String {
    format!(
        "{workload} fits, and so does its next rollout. Remove {OVERRIDE}={reason:?}, which would \
         also admit a later mistake"
    )
}

pub(super) fn standing_override(workload: &Workload, reason: &str) -> String {
    format!("{workload} has {OVERRIDE}={reason:?}, which admits it whatever it asks for")
}

/// Says of which rollout the `trouble` is.
pub(super) fn next_rollout(trouble: Message, is_denied: bool, adds: Option<&str>) -> Message {
    let fate = if is_denied { "is denied" } else { "may hang" };
    let adds = adds.map(|adds| format!(" adds {adds}, and")).unwrap_or_default();
    let headline = format!("In enforce mode, the next rollout{adds} {fate}. {}", trouble.headline);
    Message { headline, ..trouble }
}

fn headline(problem: &Problem) -> String {
    let pod_set = problem.forecast.batch.pod_set;
    let verb = match &problem.cause {
        Cause::Hang(hang) => return rollout::hangs(pod_set, hang),
        Cause::Missing(_) | Cause::Contradiction(_) | Cause::LimitRange(_) | Cause::Quota(_) => {
            "created"
        }
        Cause::VolumeConflict(_) | Cause::Nodes => "placed",
    };
    if problem.stage == Stage::Surge && pod_set.placement == Placement::EveryNode {
        let (blocked, all) =
            (problem.forecast.shortfall(), count(problem.forecast.fit.wanted, "node"));
        return format!(
            "{pod_set} cannot roll out: its strategy deletes no old pod until a new one runs \
             beside it, which on {blocked} of {all} cannot be {verb}"
        );
    }
    if problem.stage == Stage::Surge {
        let keeps_the_old = match pod_set.replicas {
            1 => "keeps the old pod".into(),
            all => format!("deletes none of the {all} old pods"),
        };
        let new = match (pod_set.surge_size(), problem.forecast.fit.placeable) {
            (1, _) => "one more runs, which cannot".into(),
            (_, 0) => "as many new ones run, and none can".into(),
            (_, placeable) => format!("as many new ones run, and only {placeable} can"),
        };
        return format!(
            "{pod_set} cannot roll out: its strategy {keeps_the_old} until {new} be {verb}"
        );
    }
    if pod_set.workload.kind.is_pod() {
        return format!("{pod_set} cannot be {verb}");
    }
    let Fit { wanted, placeable } = problem.forecast.fit;
    let wanted = match &pod_set.mapped {
        Some(mapped) => pods_of(mapped, wanted),
        None if pod_set.placement.can_wait() => count(wanted, "pod"),
        None => count(wanted, "replica"),
    };
    match placeable {
        0 => format!("{pod_set} needs {wanted}; none can be {verb}"),
        _ => format!("{pod_set} needs {wanted}; only {placeable} can be {verb}"),
    }
}

/// A number of pods, and the fields that ask for it.
fn pods_of(mapped: &Mapped, number: i64) -> String {
    let pods = count(number, "pod");
    match &mapped.fields {
        Fields { replicas: Some(replicas), shards: Some(shards), .. } if mapped.shards > 1 => {
            format!("{pods} ({shards} times {replicas})")
        }
        Fields { replicas: Some(replicas), .. } => format!("{pods} ({replicas})"),
        Fields { replicas: None, .. } => pods,
    }
}

fn causes(problem: &Problem) -> Vec<Point> {
    let only = match &problem.cause {
        Cause::Nodes => {
            let of_pools = problem.forecast.new_nodes.iter().flat_map(pools::causes);
            return nodes::causes(&problem.forecast).into_iter().chain(of_pools).collect();
        }
        Cause::Hang(hang) => return rollout::causes(hang),
        Cause::Missing(class) => assumptions::absent(class),
        Cause::Contradiction(refusal) => refusal.to_string(),
        Cause::LimitRange(violation) => violation.to_string(),
        Cause::Quota(charge) => charge.to_string(),
        Cause::VolumeConflict(VolumeConflict { key, domain, claims: [a, b] }) => format!(
            "the claims {a} and {b} are both bound to volumes on {key}={domain}, \
             where anti-affinity allows one replica"
        ),
    };
    vec![only.into()]
}

/// One line, with the excuse ahead of the cause so that it survives being cut.
pub(super) fn excused(problem: &Problem, excuse: &Excuse) -> String {
    let headline = headline(problem);
    match excuse {
        Excuse::Waiting(fitting) => format!("{headline} {}", condition(problem, fitting)),
        _ => format!("{headline} now. {}. Cause: {}", why(problem, excuse), nearest_cause(problem)),
    }
}

fn condition(problem: &Problem, fitting: &Forecast) -> String {
    let awaited = relevance::awaited(fitting, &problem.cause);
    let clauses = assumptions::clauses(&awaited, fitting.batch.pod_set.namespace());
    format!("{} {clauses}", assumptions::conjunction(&fitting.assumed))
}

/// Why a shortfall is allowed, as a sentence with no full stop.
pub(super) fn why(problem: &Problem, excuse: &Excuse) -> String {
    match excuse {
        Excuse::Waiting(fitting) => format!("That is so {}", condition(problem, fitting)),
        Excuse::Overridden(reason) => format!("Admitted by {OVERRIDE}={reason:?}"),
        Excuse::NoWorse => "It was stuck before, and this makes it no worse".into(),
        Excuse::MidRollout => "Its rollout is paused or unfinished, so this is allowed".into(),
        Excuse::AskedByAutoscaler => "An autoscaler asked, so this is allowed".into(),
        Excuse::Gap(gap) => format!("That is not certain ({gap})"),
        Excuse::Doubt(doubt) => format!("That is not certain ({doubt})"),
        Excuse::CanWait if holds_up_rollouts(problem) => {
            "The pods that wait for room hold up its rollouts".into()
        }
        Excuse::CanWait if problem.forecast.fit.placeable == 0 => "It can wait for room".into(),
        Excuse::CanWait => "The rest wait for room".into(),
        Excuse::MayGrow(_) if problem.forecast.batch.pod_set.placement == Placement::EveryNode => {
            "A DaemonSet causes no new node, but may fit one that is added for other pods".into()
        }
        Excuse::MayGrow(new_nodes) => pools::outlook(new_nodes, problem.forecast.shortfall()),
        Excuse::Operated(operator) => format!("It is allowed because {operator} controls it"),
        Excuse::AdoptsPods => "It is allowed because it adopts running pods".into(),
        Excuse::Restored => "It is allowed because it is restored from a backup".into(),
    }
}

/// A DaemonSet's pods that get no node count against its `maxUnavailable`.
fn holds_up_rollouts(Problem { forecast, .. }: &Problem) -> bool {
    let pod_set = forecast.batch.pod_set;
    pod_set.placement == Placement::EveryNode
        && matches!(pod_set.rollout, Rollout::DeleteFirst { .. })
        && forecast.fit.placeable > 0
        && forecast.shortfall() >= pod_set.rollout.most_unavailable(forecast.fit.wanted)
}

/// What may yet end a shortfall, as a sentence.
pub(super) fn hope(problem: &Problem, excuse: &Excuse) -> Option<String> {
    let may_end = matches!(excuse, Excuse::Waiting(_) | Excuse::MayGrow(_));
    may_end.then(|| format!("{}.", why(problem, excuse)))
}

/// The one cause that a warning has room for. New nodes are the last resort, so theirs comes first.
pub(super) fn nearest_cause(problem: &Problem) -> String {
    let last = match &problem.cause {
        Cause::Hang(hang) => return rollout::cause(hang),
        Cause::Nodes => problem.forecast.new_nodes.iter().flat_map(pools::causes).last(),
        _ => causes(problem).pop(),
    };
    last.map_or_else(|| nodes::nearest_cause(&problem.forecast), |cause| cause.text)
}

pub(super) fn unjudged(pod_set: impl std::fmt::Display, reason: &Unjudged) -> String {
    let reason = match reason {
        Unjudged::Queued => "it is queued for Kueue".into(),
        Unjudged::SchedulingGates => "it has scheduling gates".into(),
        Unjudged::OtherScheduler(name) => format!("it uses the scheduler {name}"),
        Unjudged::NodeName => "it sets nodeName".into(),
        Unjudged::Devices => {
            return format!("{pod_set}: the devices of its resource claims were not judged");
        }
        Unjudged::RoomInUse => {
            return format!(
                "{pod_set} was judged on empty nodes, because the dump has no pods. \
                 Add them, or use plimsoll snapshot"
            );
        }
        Unjudged::TooLarge => "its pod template is too large to model".into(),
        Unjudged::NoNodes => "no nodes are known".into(),
        Unjudged::Gap(gap) => format!("the view of the cluster is incomplete ({gap})"),
    };
    format!("{pod_set}: placement was not judged, because {reason}")
}

pub(super) fn fits(pod_set: PodSetRef, fit: Fit) -> String {
    format!("{pod_set} fits: {} of {} can be placed.", fit.placeable, fit.wanted)
}

pub(super) fn pinned(claim: &str, batch: &Batch) -> String {
    format!("A running replica can move only within reach of {}.", nodes::volume_of(claim, batch))
}

pub(super) fn slip(pod_set: PodSetRef, slip: &UnitSlip) -> String {
    format!("{pod_set}: {}", slip_clause(slip))
}

fn slip_clause(UnitSlip { container, side, resource, quantity }: &UnitSlip) -> String {
    let (units, millis) = (quantity.units(), quantity.millis());
    let meaning = match resource {
        Resource::Cpu => format!("{units}, which is {units} whole cores; {units}m may be meant"),
        _ if quantity.is_whole() => {
            format!("{units}, which is {units} bytes; {units}Mi may be meant")
        }
        _ => format!("{millis}m, which is {millis} thousandths of a byte; {millis}Mi may be meant"),
    };
    format!("the {resource} {side} of container {container} is {meaning}")
}

pub(super) fn overflow(pod_set: PodSetRef, overflow: &Overflow) -> String {
    let cause = match overflow {
        Overflow::Nodes { resource, size: 1, slots, needed, .. } => {
            let (needed, free) = (resource.show(*needed), resource.show(*slots));
            format!("they request {needed} of {resource}, and their nodes have {free} unrequested")
        }
        Overflow::Nodes { resource, size, slots, needed, .. } => {
            let size = resource.show(*size);
            format!(
                "they need {size} of {resource} {needed} times, \
                 and their nodes have room for {slots}"
            )
        }
        Overflow::Domains { key, domains, needed, .. } => format!(
            "anti-affinity allows one of their {needed} pods for each {key}, \
             and their nodes have {domains}"
        ),
        Overflow::Quota {
            charge: Charge { quota, key, resource, hard, used, .. }, needed, ..
        } => {
            let needed = resource.show(*needed);
            let left = resource.show(hard.saturating_sub(*used).max(0));
            format!("they need {key} of {needed}, and ResourceQuota {quota} has {left} left")
        }
    };
    let others = some_of(overflow.others(), 2);
    let size = pod_set
        .mapped
        .as_deref()
        .map(|mapped| format!(" with {}", pods_of(mapped, pod_set.replicas)));
    let size = size.unwrap_or_default();
    format!("{pod_set} fits alone{size}, but not together with {others}: {cause}")
}
