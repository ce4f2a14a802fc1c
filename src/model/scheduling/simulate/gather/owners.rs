//! What a pod's controller will do about it: whether it makes the same pod again, and when.

use super::{Gathering, rescheduling};
use crate::model::cluster::projections::{Health, Shape};
use crate::model::cluster::{Cohort, Member, TopOwner, kinds};
use crate::model::scheduling::admission::SYSTEM_PRIORITIES;
use crate::model::scheduling::admission::quota;
use crate::model::scheduling::simulate::scenario::{Doubt, Owner, Predecessor};
use crate::objects::workload::{PodSet, Progress, ordinal};

impl<'a> Gathering<'_, 'a> {
    /// The position of a cohort's owner. A bare pod is its own, and the `first` of its group.
    pub(super) fn owner(&mut self, cohort: Cohort<'a>, first: &'a Member) -> usize {
        let (index, namespace) = (self.shared.view.index(), cohort.namespace);
        let top = index.top_owner(cohort.shape, namespace);
        let (kind, name) = top.map_or(("Pod", &*first.name), |top| (top.kind, top.name));
        let owners = &mut self.scenario.owners;
        let owner = *self.owners.entry([kind, namespace, name]).or_insert_with(|| {
            let alone = Cohort { members: std::slice::from_ref(first), ..cohort };
            let all = top.map_or(vec![alone], |top| index.pods_under(top, namespace));
            let members = all.iter().flat_map(|pods| pods.members);
            owners.push(Owner {
                kind: kind.into(),
                namespace: namespace.into(),
                name: name.into(),
                pods: all.iter().map(|pods| pods.size()).sum(),
                ready: members.map(|pod| i64::from(pod.health == Health::Ready)).sum(),
                runs_to_completion: rescheduling(cohort.shape).runs_to_completion,
                doubt: None,
            });
            owners.len() - 1
        });
        if let Some(doubt) = top.and_then(|top| self.doubt_about(cohort, top)) {
            self.doubt(owner, doubt);
        }
        owner
    }

    fn doubt_about(&self, cohort: Cohort, top: TopOwner) -> Option<Doubt> {
        let set = pod_set(top);
        let is_rolling = set
            .is_some_and(|set| matches!(set.progress, Progress::RollingOut | Progress::Unobserved));
        if is_rolling || self.shared.outgoing.contains(&cohort.id) {
            return Some(Doubt::Changing);
        }
        if let Some(unmodelled) = &rescheduling(cohort.shape).unmodelled {
            return Some(Doubt::Unmodelled(unmodelled.clone()));
        }
        if set.is_some_and(|set| !set.template.spec.node_name.is_empty()) {
            return Some(Doubt::NodeName);
        }
        if self.lacks_priority_class(cohort.shape) {
            return Some(Doubt::MissingPriorityClass(
                cohort.shape.quota_scope.priority_class.to_string(),
            ));
        }
        let mut quotas = self.shared.view.objects(&kinds::QUOTAS).within(cohort.namespace);
        let (name, _) = quotas.find(|(_, quota)| quota::is_overdrawn_for(quota, cohort.shape))?;
        Some(Doubt::OverQuota(name.into()))
    }

    fn lacks_priority_class(&self, pod: &Shape) -> bool {
        let (index, name) = (self.shared.view.index(), &*pod.quota_scope.priority_class);
        let would_be_listed =
            index.is_complete && index.gap(&kinds::PRIORITY_CLASSES.kind).is_none();
        would_be_listed
            && !name.is_empty()
            && SYSTEM_PRIORITIES.iter().all(|(system, _)| *system != name)
            && index.objects(&kinds::PRIORITY_CLASSES).get("", name).is_none()
    }

    /// The pods that are not Ready, in a StatefulSet that waits for each before it makes the next.
    pub(super) fn unready_predecessors(&self, cohort: Cohort<'a>) -> Vec<&'a Member> {
        let index = self.shared.view.index();
        let top = index.top_owner(cohort.shape, cohort.namespace);
        let ordered = top.filter(|top| pod_set(*top).is_some_and(|set| set.is_ordered));
        let pods = ordered.into_iter().flat_map(|top| index.pods_under(top, cohort.namespace));
        pods.flat_map(|pods| pods.members).filter(|pod| pod.health != Health::Ready).collect()
    }

    /// Of the `unready` pods that come before this one, the least likely to recover.
    pub(super) fn predecessor(&self, pod: &Member, unready: &[&Member]) -> Option<Predecessor> {
        let earlier = unready.iter().filter(|other| ordinal(&other.name) < ordinal(&pod.name));
        let each = earlier.map(|Member { name, node, health }| Predecessor {
            name: name.clone(),
            may_recover: match (health, node) {
                (Health::Starting, _) => true,
                (_, Some(node)) => self.scenario.is_closed[*node],
                // A scale-up places the set's Pending pods too.
                (_, None) => pod.node.is_none() || self.scenario.can_grow,
            },
        });
        each.min_by_key(|one| (one.may_recover, one.name.clone()))
    }
}

fn pod_set(top: TopOwner<'_>) -> Option<&PodSet> {
    top.workload?.pod_sets.first()
}
