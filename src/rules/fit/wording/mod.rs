//! What the fit rule says.

pub mod nodes;

use super::advice::Slip;
use super::fixes::Fix;
use super::verdict::{Cause, Excuse, Problem};
use super::{Case, Change, Fit, OVERRIDE, Unjudged};
use crate::finding::{Fixes, Message, Point};
use crate::objects::resources::Resource;
use crate::objects::workload::{Placement, PodSetRef};
use crate::scheduling::Missing;
use crate::scheduling::joint::Overflow;
use crate::scheduling::limit_range::{Breach, Refusal};
use crate::scheduling::quota::Charge;
use crate::scheduling::volumes::Collision;
use crate::text::{count, some_of};

pub(super) fn denial(case: Case, problem: &Problem, fixes: &[Fix], slips: &[Slip]) -> Message {
    let mut message = account(case, problem, fixes, slips);
    if case.policy.spec.allow_override && !matches!(case.change, Change::None) {
        message.override_hint =
            Some(format!("To admit it anyway, annotate it with {OVERRIDE}=\"<reason>\"."));
    }
    message
}

/// The problem, its causes and its fixes.
pub(super) fn account(case: Case, problem: &Problem, fixes: &[Fix], slips: &[Slip]) -> Message {
    let mut headline = headline(case.pod_set, problem);
    if matches!(problem.cause, Cause::Nodes) && !problem.is_deadlock {
        headline = match case.cluster.nodes.len() {
            1 => format!("{headline} on the one node"),
            number => format!("{headline} on the {number} nodes"),
        };
    }
    let mut notes = Vec::new();
    if matches!(problem.cause, Cause::Nodes) && nodes::is_shortage(&problem.forecast) {
        notes.push("The scheduler counts requests, not usage: a node can be full while kubectl top shows room.".into());
    }
    notes.extend(slips.iter().map(|slip| format!("Note that {}.", slip_clause(slip)).into()));
    let is_shared = case.pod_set.template.spec.all_containers().count() > 1;
    let fixes = Fixes::AnyOf(fixes.iter().map(|one| fix(one, is_shared)).collect());
    Message { headline, causes: causes(problem), notes, fixes, override_hint: None }
}

fn headline(pod_set: PodSetRef, problem: &Problem) -> String {
    let Fit { wanted, placeable } = problem.forecast.fit;
    let verb = if matches!(problem.cause, Cause::Quota(_) | Cause::Refused(_)) {
        "created"
    } else {
        "placed"
    };
    let noun = if pod_set.placement.can_wait() { "pod" } else { "replica" };
    match placeable {
        _ if problem.is_deadlock => format!(
            "{pod_set} cannot roll out: its strategy deletes none of the {} until one more runs, which cannot be {verb}",
            count(pod_set.replicas, "old pod")
        ),
        _ if pod_set.placement == Placement::Single => format!("{pod_set} cannot be {verb}"),
        0 => format!("{pod_set} needs {}; none can be {verb}", count(wanted, noun)),
        _ => format!("{pod_set} needs {}; only {placeable} can be {verb}", count(wanted, noun)),
    }
}

fn causes(problem: &Problem) -> Vec<Point> {
    match &problem.cause {
        Cause::Refused(refusal) => vec![refused(refusal).into()],
        Cause::Quota(charge) => vec![quota(charge).into()],
        Cause::Collision(Collision { key, domain, claims: [a, b] }) => vec![format!(
            "the claims {a} and {b} are both bound to volumes on {key}={domain}, where anti-affinity allows one replica").into()],
        Cause::Nodes => nodes::lines(&problem.forecast),
    }
}

fn refused(Refusal { range, container, resource, breach }: &Refusal) -> String {
    let who = container.as_ref().map_or("the pod".into(), |name| format!("container {name}"));
    let show = |amount: &i64| resource.show(*amount);
    let has = |amount: &Option<i64>| amount.as_ref().map_or("none".into(), show);
    let rule = match breach {
        Breach::BelowMin { asked, min } => {
            format!(
                "needs a {resource} request of {} or more, and {who} has {}",
                show(min),
                has(asked)
            )
        }
        Breach::AboveMax { asked, max } => {
            format!(
                "needs a {resource} limit of {} or less, and {who} has {}",
                show(max),
                has(asked)
            )
        }
        Breach::AboveDefaultLimit { asked, limit } => {
            format!(
                "gives {who} a {resource} limit of {}, below its request of {}: set a limit",
                show(limit),
                show(asked)
            )
        }
        Breach::Ratio { request, limit, most_thousandths } => format!(
            "needs a {resource} limit of at most {}% of the request, and {who} has {} for {}",
            most_thousandths / 10,
            show(limit),
            show(request)
        ),
    };
    format!("LimitRange {range} {rule}")
}

fn quota(charge: &Charge) -> String {
    let Charge { quota, key, resource, .. } = charge;
    let [hard, used, each] =
        [charge.hard, charge.used, charge.each].map(|amount| resource.show(amount));
    match &charge.unset_in {
        Some(container) => {
            format!("ResourceQuota {quota} tracks {key}, so container {container} must set it")
        }
        None => format!(
            "ResourceQuota {quota} allows {key} of {hard}, {used} is in use, and a replica needs {each}"
        ),
    }
}

fn fix(fix: &Fix, is_shared: bool) -> String {
    match fix {
        Fix::Replicas(replicas) => count(replicas, "replica"),
        Fix::Request(resource, amount) => {
            let whole = if is_shared { " for the whole pod" } else { "" };
            let article = if *resource == Resource::EphemeralStorage { "an" } else { "a" };
            format!("{article} {resource} request of {} or less{whole}", resource.show(*amount))
        }
        Fix::Tolerate(taint) => format!("a toleration for {}", taint.key),
        Fix::DropNodeSelector => "no nodeSelector".into(),
        Fix::AllowUnavailable => "strategy.rollingUpdate.maxUnavailable: 1".into(),
        Fix::Nodes { count: 1, like } => format!("one more node like {like}"),
        Fix::Nodes { count, like } => format!("{count} more nodes like {like}"),
        Fix::Quota(charge, needed) => {
            let step = charge.resource.step();
            format!(
                "{} of {} in the quota",
                charge.key,
                charge.resource.show(needed.saturating_add(step - 1) / step * step)
            )
        }
    }
}

/// One line, with the excuse ahead of the cause so that it survives being cut.
pub(super) fn excused(pod_set: PodSetRef, problem: &Problem, excuse: &Excuse) -> String {
    let why = match excuse {
        Excuse::Waiting(all) => {
            return format!(
                "{} until {}",
                headline(pod_set, problem),
                some_of(all.iter().map(missing), 2)
            );
        }
        Excuse::Overridden(reason) => format!("Admitted by {OVERRIDE}={reason:?}"),
        Excuse::NoWorse => "It was stuck before, and this makes it no worse".into(),
        Excuse::MidRollout => "Its rollout is paused or unfinished, so this is allowed".into(),
        Excuse::Autoscaled => "An autoscaler asked, so this is allowed".into(),
        Excuse::Unsure(gap) => format!("That is not certain ({gap})"),
        Excuse::Patient => "The rest wait for room".into(),
        Excuse::Growing(grower) => format!("It relies on {grower} to add nodes"),
    };
    let main = causes(problem).pop().map(|cause| cause.text).unwrap_or_default();
    format!("{} now. {why}. Cause: {main}", headline(pod_set, problem))
}

fn missing(missing: &Missing) -> String {
    match missing {
        Missing::PriorityClass(name) => format!("PriorityClass {name} exists"),
        Missing::RuntimeClass(name) => format!("RuntimeClass {name} exists"),
        Missing::Claim(name) => format!("PersistentVolumeClaim {name} exists"),
        Missing::Volume(name) => format!("PersistentVolume {name} exists"),
        Missing::StorageClass(name) => {
            format!("StorageClass {name} or enough volumes of that class exist")
        }
        Missing::VolumesOfClass(name) if name.is_empty() => {
            "a default StorageClass or more volumes without a class exist".into()
        }
        Missing::VolumesOfClass(name) => {
            format!("more volumes of class {name} exist on nodes with room")
        }
        Missing::Companion(selector) => {
            format!("a pod with {selector} runs, which it needs affinity to")
        }
    }
}

pub(super) fn unjudged(pod_set: PodSetRef, reason: &Unjudged) -> String {
    let reason = match reason {
        Unjudged::Gated => "it has scheduling gates".into(),
        Unjudged::OtherScheduler(name) => format!("it uses the scheduler {name}"),
        Unjudged::NodeName => "it sets nodeName".into(),
        Unjudged::DeviceClaims => "it has resource claims".into(),
        Unjudged::TooLarge => "its pod template is too large to model".into(),
        Unjudged::NoNodes => "no nodes are known".into(),
        Unjudged::Blind(gap) => format!("the view of the cluster is incomplete ({gap})"),
    };
    format!("{pod_set}: placement was not judged, because {reason}")
}

pub(super) fn fits(pod_set: PodSetRef, fit: Fit) -> String {
    format!("{pod_set} fits: {} of {} can be placed.", fit.placeable, fit.wanted)
}

pub(super) fn no_spare_node(pod_set: PodSetRef) -> String {
    format!("{pod_set} fits with no node to spare: draining a node can leave a replica Pending")
}

pub(super) fn next_rollout(pod_set: PodSetRef) -> String {
    format!(
        "{pod_set} would deadlock on its next rollout: there is no room for a surge pod. Set strategy.rollingUpdate.maxUnavailable: 1"
    )
}

pub(super) fn slip(pod_set: PodSetRef, slip: &Slip) -> String {
    format!("{pod_set}: {}", slip_clause(slip))
}

fn slip_clause(Slip { container, side, resource, quantity }: &Slip) -> String {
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
    let (others, cause) = match overflow {
        Overflow::Nodes { resource, size: 1, slots, needed, others } => (
            others,
            format!(
                "they request {} of {resource}, and their nodes have {} unrequested",
                resource.show(*needed),
                resource.show(*slots)
            ),
        ),
        Overflow::Nodes { resource, size, slots, needed, others } => (
            others,
            format!(
                "they need {} of {resource} {needed} times, and their nodes have room for {slots}",
                resource.show(*size)
            ),
        ),
        Overflow::Quota {
            charge: Charge { quota, key, resource, hard, used, .. },
            needed,
            others,
        } => {
            let left = resource.show(hard.saturating_sub(*used).max(0));
            (
                others,
                format!(
                    "they need {key} of {}, and ResourceQuota {quota} has {left} left",
                    resource.show(*needed)
                ),
            )
        }
    };
    format!("{pod_set} fits alone, but not together with {}: {cause}", some_of(others, 2))
}
