//! What would pass, in the workload's own fields.

use super::pools;
use crate::engine::finding::Fixes;
use crate::model::scheduling::Fix;
use crate::model::scheduling::admission::quota::Charge;
use crate::objects::field_path::FieldPath;
use crate::objects::resources::Resource;
use crate::objects::text::count;
use crate::objects::workload::{Fields, Placement, PodSet, PodSetRef};

pub(in crate::engine::rules::fit) fn fixes(pod_set: PodSetRef, fixes: &[Fix]) -> Fixes {
    Fixes::AnyOf(fixes.iter().map(|change| fix(change, Some(pod_set.set))).collect())
}

/// Without the `pod_set` it is in the words of a built-in workload.
pub fn fix(change: &Fix, pod_set: Option<&PodSet>) -> String {
    let built_in = Fields::default();
    let mapped = pod_set.and_then(|set| set.mapped.as_ref());
    let fields = mapped.map_or(&built_in, |mapped| &mapped.fields);
    let node_selector = || fields.node_selector.as_ref().map(FieldPath::to_string);
    match change {
        Fix::Replicas(replicas) => {
            pod_set.map(|set| fewer_replicas(set, *replicas)).unwrap_or_default()
        }
        Fix::Request(resource, amount) => {
            let has_several_containers =
                pod_set.is_some_and(|set| set.template.spec.all_containers().count() > 1);
            let place = if has_several_containers {
                " for the whole pod".into()
            } else {
                within(fields.resources.as_ref())
            };
            let article = if *resource == Resource::EphemeralStorage { "an" } else { "a" };
            format!("{article} {resource} request of {} or less{place}", resource.show(*amount))
        }
        Fix::Tolerate(one) => {
            let value =
                if one.value.is_empty() { String::new() } else { format!("={}", one.value) };
            format!("a toleration for {}{value}{}", one.key, within(fields.tolerations.as_ref()))
        }
        Fix::Select { key, value, .. } => {
            format!("{key}={value} in {}", node_selector().unwrap_or("the nodeSelector".into()))
        }
        Fix::Require { key, value, .. } => format!("{key}={value} in the node affinity"),
        Fix::DropNodeSelector => format!("no {}", node_selector().unwrap_or("nodeSelector".into())),
        Fix::DropNodeAffinity => "no required node affinity".into(),
        Fix::PoolLimit { pool, resource } => {
            format!("a higher {} in {pool}", pools::limit_name(pool.kind, resource))
        }
        Fix::PoolLabel { pool, key, value } => format!("{pool} allowing {key}={value}"),
        Fix::Unavailable(pods) => pod_set.map(|set| unavailable(set, *pods)).unwrap_or_default(),
        Fix::ScaleLater(replicas) => {
            format!("{} until the new template has rolled out", count(replicas, "replica"))
        }
        Fix::Delete(pod) => format!("deleting the pod {pod} after this update"),
        Fix::HonorTaints(key) => format!("nodeTaintsPolicy: Honor in its spread on {key}"),
        Fix::ScheduleAnyway(key) => {
            format!("whenUnsatisfiable: ScheduleAnyway in its spread on {key}")
        }
        Fix::PreferAntiAffinity(key) => {
            format!("preferred instead of required anti-affinity on {key}")
        }
        Fix::PreferAffinity(key) => format!("preferred instead of required affinity on {key}"),
        Fix::PortableVolume(claim) => {
            format!("a volume that other nodes reach, for the claim {claim}")
        }
        Fix::Uncordon(node) => format!("uncordoning {node}"),
        Fix::OnlyBudget(name) => format!("no budget but {name} for these pods"),
        Fix::Threshold(threshold) => format!("{threshold} in the budget"),
        Fix::AlwaysAllow => "unhealthyPodEvictionPolicy: AlwaysAllow in the budget".into(),
        Fix::MoreReady(pods) => count(pods, "more Ready pod"),
        Fix::Finish => "waiting until it has finished".into(),
        Fix::Recover(pod) => format!("{pod} getting Ready"),
        Fix::All(all) => {
            all.iter().map(|part| fix(part, pod_set)).collect::<Vec<_>>().join(", together with ")
        }
        Fix::Nodes { count: 1, like } => format!("one more node like {like}"),
        Fix::Nodes { count, like } => format!("{count} more nodes like {like}"),
        Fix::Quota(Charge { key, resource, .. }, needed) => {
            let rounded_up = resource.round_down(needed.saturating_add(resource.step() - 1));
            format!("{key} of {} in the quota", resource.show(rounded_up))
        }
    }
}

fn within(field: Option<&FieldPath>) -> String {
    field.map(|field| format!(" in {field}")).unwrap_or_default()
}

fn fewer_replicas(pod_set: &PodSet, most: i64) -> String {
    let Some(mapped) = &pod_set.mapped else { return count(most, "replica") };
    let settings = mapped.settings_for(most, pod_set.replicas);
    settings.map(|(field, value)| format!("{field}: {value}")).collect::<Vec<_>>().join(" or ")
}

pub(super) fn unavailable(pod_set: &PodSet, pods: i64) -> String {
    match pod_set.mapped.as_ref().map(|mapped| &mapped.fields.max_unavailable) {
        None if pod_set.placement == Placement::EveryNode => {
            "updateStrategy.rollingUpdate.maxSurge: 0 with maxUnavailable: 1".into()
        }
        None => format!("strategy.rollingUpdate.maxUnavailable: {pods}"),
        Some(None) => format!("maxUnavailable: {pods}"),
        Some(Some(field)) => format!("{field}: {pods}"),
    }
}
