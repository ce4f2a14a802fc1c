//! Whether a rollout frees anything, and the least that its new pods will hold.
//!
//! A rollout that changes nothing for the scheduler, such as one to a new image, frees nothing.

use super::Fate;
use crate::model::cluster::cohort::Member;
use crate::model::cluster::index::Cluster;
use crate::model::cluster::projections::{Asked, Shape};
use crate::model::cluster::removal::Part;
use crate::objects::labels::Labels;
use crate::objects::meta::is_sidecar_switch;
use crate::objects::taint::Taint;
use crate::objects::workload::{Placement, PodSetRef, Progress, Rollout, TemplateEdits};

impl Cluster {
    /// The fate of all these pods, if a rollout is about to make one give something up.
    pub(super) fn replacement(&self, pod_set: PodSetRef, parts: &[Part]) -> Option<Fate> {
        // An operator deletes the pods of an `OnDelete` workload itself.
        let rolls = pod_set.rollout != Rollout::OnDelete || pod_set.meta().controller().is_some();
        if !rolls || !may_have_old_pods(pod_set) {
            return None;
        }
        let asked = Asked::by(pod_set.template.spec.clone());
        let frees = |part: &Part| {
            let pod = part.shape();
            self.shrinks(pod, &asked, pod_set)
                || changes_its_rules(pod, pod_set)
                || part.members.iter().any(|member| self.is_misplaced(member, pod, pod_set))
        };
        let old = parts.iter().find(|part| frees(part))?.shape();

        let mut by = Box::new(Shape {
            labels: pod_set.template.labels().clone(),
            requests: asked.requests,
            limits: asked.limits,
            ..as_far_as_kept(old, pod_set)
        });
        // The rollout may stall, so the new pods count for no more than the old ones.
        for part in parts {
            by.requests.lower_to(&part.shape().requests);
            by.limits.lower_to(&part.shape().limits);
        }
        let members = parts.iter().flat_map(|part| &*part.members);
        let running = members.map(|pod| i64::from(pod.node.is_some())).sum();
        let in_place = pod_set.placement == Placement::EveryNode;
        let count = if in_place { running } else { pod_set.replicas.min(running) };
        Some(Fate::Replaced { by, count, in_place })
    }

    /// Whether the template has changed an amount, to less than the pod holds. A sidecar or a
    /// LimitRange makes a pod larger than any template, so its revision says what has changed.
    fn shrinks(&self, pod: &Shape, now: &Asked, pod_set: PodSetRef) -> bool {
        let (requested, limited) = match self.revision_of(pod, pod_set.namespace()) {
            Some(revision) => (&revision.asked.requests, &revision.asked.limits),
            None => (&pod.requests, &pod.limits),
        };
        let sides =
            [(&pod.requests, requested, &now.requests), (&pod.limits, limited, &now.limits)];
        sides.into_iter().any(|(held, before, after)| {
            held.iter().any(|(resource, amount)| {
                amount > after.get(resource) && before.get(resource) != after.get(resource)
            })
        })
    }

    /// Whether a changed template no longer selects the pod's node, or no longer tolerates it.
    pub(super) fn is_misplaced(&self, pod: &Member, shape: &Shape, pod_set: PodSetRef) -> bool {
        let Some(node) = pod.node.and_then(|id| self.nodes.get(id)) else { return false };
        let spec = &pod_set.template.spec;
        let was_tolerated = |taint: &Taint| match self.revision_of(shape, pod_set.namespace()) {
            Some(revision) => revision.asked.tolerations.iter().any(|one| one.tolerates(taint)),
            // Kubernetes adds the tolerations for its own taints.
            None if taint.key.starts_with("node.kubernetes.io/") => false,
            None => shape.tolerations.iter().any(|one| one.tolerates(taint)),
        };
        may_have_old_pods(pod_set)
            && (!spec.selects_node(&node.name, &node.labels)
                || node.taints.iter().any(|taint| !spec.tolerates(taint) && was_tolerated(taint)))
    }
}

/// Whether its controller may yet replace pods of an earlier template.
fn may_have_old_pods(pod_set: PodSetRef) -> bool {
    use Progress::{RollingOut, Unobserved, Unreported};
    (pod_set.workload.kind.template_edits == TemplateEdits::Always || pod_set.mapped.is_some())
        && matches!(pod_set.progress, RollingOut | Unobserved | Unreported)
}

/// Whether the template drops one of the pod's host ports, has other anti-affinity, or switches a
/// sidecar.
fn changes_its_rules(pod: &Shape, pod_set: PodSetRef) -> bool {
    let template = &pod_set.template;
    let kept = as_far_as_kept(pod, pod_set);
    let switches = |labels: &Labels| labels.filtered(is_sidecar_switch);
    kept.host_ports != pod.host_ports
        || kept.anti_affinity != pod.anti_affinity
        || template.spec.anti_affinity_terms().len() > pod.anti_affinity.len()
        || switches(template.labels()) != switches(&pod.labels)
        || switches(template.annotations()) != switches(&pod.annotations)
}

/// The pod, with only the host ports and the anti-affinity that the template has too.
fn as_far_as_kept(pod: &Shape, pod_set: PodSetRef) -> Shape {
    let new = Shape::new(pod.labels.clone(), &pod_set.template.spec);
    Shape {
        host_ports: in_both(&pod.host_ports, &new.host_ports),
        anti_affinity: in_both(&pod.anti_affinity, &new.anti_affinity),
        ..pod.clone()
    }
}

fn in_both<T: Clone + PartialEq>(these: &[T], those: &[T]) -> Box<[T]> {
    these.iter().filter(|one| those.contains(one)).cloned().collect()
}
