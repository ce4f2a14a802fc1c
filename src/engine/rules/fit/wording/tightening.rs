//! What a ResourceQuota or a LimitRange would do to the workloads that run.

use super::fix;
use crate::engine::finding::{Fixes, Message};
use crate::model::scheduling::Fix;
use crate::model::scheduling::admission::HoldUp;
use crate::objects::meta::ObjectRef;
use crate::objects::text::some_of;
use crate::objects::workload::PodSetRef;

const NOT_ALL: &str = "Only the workloads with the most replicas were checked.";

pub(in crate::engine::rules::fit) fn checked_in_part(subject: &ObjectRef) -> String {
    format!("{subject} is for too many workloads to check them all. {NOT_ALL}")
}

/// The cause is that of the first workload which could not even replace a pod.
pub(in crate::engine::rules::fit) fn tightened(
    subject: &ObjectRef,
    held_up: &[(PodSetRef, HoldUp)],
    are_all_checked: bool,
) -> Message {
    let Some((worst, next)) = held_up.iter().min_by_key(|(_, next)| next.is_of_rollouts_only)
    else {
        return Message::default();
    };
    let what = if next.is_of_rollouts_only { "roll out" } else { "replace a pod" };
    let alike =
        held_up.iter().filter(|(_, other)| other.is_of_rollouts_only == next.is_of_rollouts_only);
    let names = some_of(
        alike.map(|(set, _)| format!("{} {}", set.workload.kind_name(), set.meta().name)),
        2,
    );
    let whose =
        if held_up.len() > 1 { format!(" For {}:", worst.meta().name) } else { String::new() };
    let headline =
        format!("With this {}, {names} could not {what}.{whose} {}.", subject.kind, next.cause);
    if !are_all_checked {
        return format!("{headline} {NOT_ALL}").into();
    }
    Message { fixes: Fixes::AnyOf(Vec::from_iter(larger_quota(held_up))), ..headline.into() }
}

/// The least of each line that does for them all. `None` if a higher quota is not enough.
fn larger_quota(held_up: &[(PodSetRef, HoldUp)]) -> Option<String> {
    let mut lines = Vec::<Fix>::new();
    for (_, next) in held_up {
        for (charge, needs) in &next.needs {
            let known = lines.iter_mut().find_map(|line| match line {
                Fix::Quota(own, most) if own.is_of_the_line_of(charge) => Some(most),
                _ => None,
            });
            match known {
                Some(most) => *most = (*most).max(*needs),
                None => lines.push(Fix::Quota(charge.clone(), *needs)),
            }
        }
    }
    held_up.iter().all(|(_, next)| !next.needs.is_empty()).then(|| fix(&Fix::All(lines), None))
}
