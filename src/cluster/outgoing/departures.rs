//! Which of one workload's pods its controller is about to delete.

use super::{Fate, Maker, Part};
use crate::cluster::cohort::{Cohort, Member};
use crate::cluster::index::Cluster;
use crate::cluster::projections::{Asked, Revision, Shape};
use crate::objects::resources::Amounts;
use crate::objects::workload::{
    Placement, PodSetRef, Progress, Rollout, TemplateEdits, Workload, ordinal,
};

type Departure<'a> = (Vec<Part<'a>>, Fate);

impl Cluster {
    /// `pods` are all that the maker has. A departure may turn out to hold none.
    pub(super) fn departures<'a>(
        &self,
        maker: &Maker,
        namespace: &str,
        pods: &[Cohort<'a>],
    ) -> Vec<Departure<'a>> {
        let all_gone = || vec![(parts(pods, |_| true), Fate::Gone)];
        if let Some(set) = self.rows::<Revision>(Some(maker.kind)).get(namespace, maker.name) {
            return Vec::from_iter(surplus(pods, set.replicas));
        }
        let workload = self.rows::<Workload>(Some(maker.kind)).get(namespace, maker.name);
        let Some(pod_set) = workload.and_then(|workload| workload.pod_sets().next()) else {
            return if maker.would_be_indexed { all_gone() } else { Vec::new() };
        };
        if pod_set.meta().deletion_timestamp.is_some() || pod_set.suspended {
            return all_gone();
        }

        // Which pods of a DaemonSet or a StatefulSet go is known, by their node or their number.
        let (unwanted, rolled) = match (pod_set.placement, pod_set.first_ordinal) {
            (Placement::EveryNode, _) => (
                parts(pods, |pod| self.is_misplaced(pod, pod_set)),
                parts(pods, |pod| !self.is_misplaced(pod, pod_set)),
            ),
            (_, Some(first)) => {
                let end = first + pod_set.replicas;
                let first_rolled = first + pod_set.rollout.partition();
                let numbered = |which: &dyn Fn(i64) -> bool| {
                    parts(pods, |pod| ordinal(&pod.name).is_some_and(which))
                };
                (
                    numbered(&|n| !(first..end).contains(&n)),
                    numbered(&|n| (first_rolled..end).contains(&n)),
                )
            }
            (_, None) => {
                let replaced = self.replacement(pod_set, parts(pods, |_| true));
                return Vec::from_iter(replaced.or_else(|| surplus(pods, pod_set.replicas)));
            }
        };
        [(unwanted, Fate::Gone)].into_iter().chain(self.replacement(pod_set, rolled)).collect()
    }

    /// All of these pods, if a rollout is about to make one smaller or to move one off its node.
    fn replacement<'a>(&self, pod_set: PodSetRef, parts: Vec<Part<'a>>) -> Option<Departure<'a>> {
        // An operator deletes the pods of an `OnDelete` workload itself.
        let rolls = pod_set.rollout != Rollout::OnDelete || pod_set.meta().controller().is_some();
        if !rolls || !may_have_old_pods(pod_set) {
            return None;
        }
        let Asked { requests, limits, .. } = Asked::by(pod_set.template.spec.clone());
        let old = parts.iter().find(|part| {
            // A sidecar makes a pod larger than any template, so its revision is the better guide.
            let pod = part.of.shape;
            let (requested, limited) = match self.revision_of(pod, pod_set.namespace()) {
                Some(revision) => (&revision.asked.requests, &revision.asked.limits),
                None => (&pod.requests, &pod.limits),
            };
            exceeds(requested, &requests)
                || exceeds(limited, &limits)
                || part.members.iter().any(|pod| self.is_misplaced(pod, pod_set))
        })?;
        let by = Box::new(Shape { requests, limits, ..old.of.shape.clone() });
        let members = parts.iter().flat_map(|part| &part.members);
        let mut count = members.map(|pod| i64::from(pod.node.is_some())).sum();
        if pod_set.placement != Placement::EveryNode {
            count = pod_set.replicas.min(count);
        }
        Some((parts, Fate::Replaced { by, count }))
    }

    /// Whether a changed template no longer selects the pod's node.
    fn is_misplaced(&self, pod: &Member, pod_set: PodSetRef) -> bool {
        let node = pod.node.and_then(|id| self.nodes.get(id));
        may_have_old_pods(pod_set)
            && node
                .is_some_and(|node| !pod_set.template.spec.selects_node(&node.name, &node.labels))
    }
}

/// Whether its controller may yet replace pods of an earlier template.
fn may_have_old_pods(pod_set: PodSetRef) -> bool {
    use Progress::{RollingOut, Unobserved, Unreported};
    pod_set.workload.kind.template_edits == TemplateEdits::Always
        && matches!(pod_set.progress, RollingOut | Unobserved | Unreported)
}

fn exceeds(old: &Amounts, new: &Amounts) -> bool {
    old.iter().any(|(resource, amount)| amount > new.get(resource))
}

/// A controller deletes the pods that wait for a node before any that runs.
fn surplus<'a>(pods: &[Cohort<'a>], wanted: i64) -> Option<Departure<'a>> {
    let total: i64 = pods.iter().map(|cohort| cohort.size()).sum();
    let running = total - pods.iter().map(|cohort| cohort.pending()).sum::<i64>();
    if total <= wanted {
        None
    } else if wanted == 0 {
        Some((parts(pods, |_| true), Fate::Gone))
    } else if running <= wanted {
        Some((parts(pods, |pod| pod.node.is_none()), Fate::Gone))
    } else {
        Some((parts(pods, |_| true), Fate::Thinned { leaving: running - wanted, staying: wanted }))
    }
}

pub(super) fn parts<'a>(pods: &[Cohort<'a>], which: impl Fn(&Member) -> bool) -> Vec<Part<'a>> {
    let each = pods.iter().map(|cohort| Part {
        of: *cohort,
        members: cohort.members.iter().filter(|pod| which(pod)).cloned().collect(),
    });
    each.filter(|part| !part.members.is_empty()).collect()
}
