//! The pods that take part in a rollout, and the controller that moves them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::controller::{Controller, Counting, InPlace, Order, Slot, Strategy};
use super::{MOST_REPLICAS, Rolling};
use crate::model::cluster::projections::{Health, Step};
use crate::model::cluster::view::View;
use crate::model::cluster::{Cohort, Member, NodeId};
use crate::model::scheduling::Replica;
use crate::model::scheduling::simulate::scenario::PodId;
use crate::objects::workload::{Placement, PodSetRef, Rollout, ordinal};

/// Pods that are alike. A scenario numbers them in the order in which they are listed.
pub struct Pods<'a> {
    pub pod_set: PodSetRef<'a>,
    /// `None` for pods that have no node.
    pub running: Option<Cohort<'a>>,
    pub replica: Replica,
    pub members: Vec<Member>,
    /// For a DaemonSet's new pods, the node that each is made for.
    pub only_nodes: Vec<NodeId>,
}

/// Lists the pods of one rollout.
struct Listing<'c, 'a> {
    rolling: &'c Rolling<'a>,
    view: &'c View<'c>,
    all: &'c mut Vec<Pods<'a>>,
    listed: PodId,
}

impl<'a> Rolling<'a> {
    pub(super) fn cohorts(&self) -> impl Iterator<Item = Cohort<'a>> {
        self.old.iter().chain(&self.current).copied()
    }

    /// Preemption is not played. Whatever all the new pods outrank is taken to be gone, which must
    /// be all that this one's could preempt, and none of its own.
    pub(super) fn can_be_played(&self, preempted_below: i32, view: &View) -> bool {
        let may_preempt_more =
            self.replica.preempts_below > preempted_below.max(view.index().nodes.lowest_priority());
        let wanted = match self.pod_set.placement {
            Placement::EveryNode => self.selected_nodes(view).map(|_| 1).sum(),
            _ => self.pod_set.replicas,
        };
        wanted.max(self.cohorts().map(Cohort::size).sum()) <= MOST_REPLICAS
            && !may_preempt_more
            && self.cohorts().all(|pods| pods.shape.priority >= self.replica.preempts_below)
    }

    fn selected_nodes(&self, view: &View) -> impl Iterator<Item = NodeId> {
        let nodes = view.nodes();
        nodes
            .ids_by_name()
            .filter(|id| nodes.get(*id).is_some_and(|node| self.replica.asks_for(node)))
    }

    /// Adds its pods to `all`, and returns the controller that moves them.
    pub(super) fn set_up(&self, view: &View, all: &mut Vec<Pods<'a>>) -> Controller {
        let listed = all.iter().map(|pods| pods.members.len()).sum();
        let mut listing = Listing { rolling: self, view, all, listed };
        let pod_set = self.pod_set;
        let strategy = match (pod_set.placement, pod_set.first_ordinal) {
            (Placement::EveryNode, _) => Strategy::InPlace(listing.by_node()),
            (_, Some(first)) => Strategy::InPlace(listing.by_ordinal(first)),
            (_, None) => Strategy::Counting(listing.by_count()),
        };
        // A DaemonSet may take its nodes in another order, and a cluster may ignore a StatefulSet's
        // `maxUnavailable`.
        let is_one_by_one = pod_set.rollout.most_unavailable(pod_set.replicas) == 1;
        let is_predictable = pod_set.placement == Placement::Replicas
            && (pod_set.first_ordinal.is_none() || is_one_by_one);
        let is_healthy =
            self.cohorts().flat_map(|pods| pods.members).all(|pod| pod.health == Health::Ready);
        Controller {
            pods: listed..listing.listed,
            strategy,
            is_exact: is_predictable && is_healthy,
        }
    }
}

impl<'a> Listing<'_, 'a> {
    /// A Deployment first scales its one ReplicaSet to the new number of replicas, and then rolls.
    fn by_count(&mut self) -> Counting {
        let Rolling { pod_set, old, current, replica } = self.rolling;
        let (replicas, rollout) = (pod_set.replicas, &pod_set.rollout);
        let mut old_pods: Vec<_> = self.existing(old).into_iter().map(|(pod, _)| pod).collect();
        let has_one_revision = current.is_empty()
            && old.iter().all(|pods| pods.shape.controller == old[0].shape.controller);
        if let Some(sibling) = old.first().filter(|_| has_one_revision && rollout.keeps_old_pods())
        {
            let lacking = replicas - old.iter().map(|pods| pods.size()).sum::<i64>();
            old_pods.extend(
                self.future(Replica::like(sibling.shape), (0..lacking).map(|_| Arc::from(""))),
            );
        }
        let kept: i64 = current.iter().map(|pods| pods.size() - pods.pending()).sum();
        Counting {
            old: old_pods,
            new: self.future(replica.clone(), (kept..replicas).map(|_| Arc::from(""))),
            fewest: replicas - kept - rollout.most_unavailable(replicas),
            most: replicas - kept + rollout.most_extra(replicas),
            recreates: *rollout == Rollout::Recreate,
        }
    }

    fn by_ordinal(&mut self, first: i64) -> InPlace {
        let Rolling { pod_set, old, current, replica } = self.rolling;
        let (end, first_rolled) = (first + pod_set.replicas, first + pod_set.rollout.partition());
        let numbered = |pods: Vec<(PodId, Member)>| -> BTreeMap<_, _> {
            pods.into_iter()
                .filter_map(|(pod, member)| Some((ordinal(&member.name)?, pod)))
                .collect()
        };
        let (mut outdated, mut updated) =
            (numbered(self.existing(old)), numbered(self.existing(current)));
        let name = |number: &i64| Arc::from(format!("{}-{number}", pod_set.stem()));

        // Below the partition, a new replica gets the template that the others there have.
        let (held_back, rolled): (Vec<_>, Vec<_>) = (first..end)
            .filter(|number| !updated.contains_key(number))
            .filter(|number| *number >= first_rolled || !outdated.contains_key(number))
            .partition(|number| *number < first_rolled);
        let earlier = old.first().map_or_else(
            || replica.clone(),
            |pods| Replica { claims: replica.claims.clone(), ..Replica::like(pods.shape) },
        );
        let mut new = BTreeMap::new();
        for (replica, numbers) in [(earlier, held_back), (replica.clone(), rolled)] {
            new.extend(numbers.iter().copied().zip(self.future(replica, numbers.iter().map(name))));
        }

        let slot = |number| Slot {
            old: outdated.remove(&number).or(updated.remove(&number)),
            new: new.remove(&number),
        };
        let slots = (first..end).map(slot).collect();
        outdated.extend(updated);
        InPlace {
            slots,
            unwanted: outdated.into_values().collect(),
            at_once: pod_set.rollout.most_unavailable(pod_set.replicas),
            order: if pod_set.is_ordered { Order::OrderedReady } else { Order::Parallel },
        }
    }

    fn by_node(&mut self) -> InPlace {
        let Rolling { pod_set, old, current, replica } = self.rolling;
        let placed =
            self.existing(old).into_iter().filter_map(|(pod, member)| Some((member.node?, pod)));
        let mut outdated: BTreeMap<_, _> = placed.collect();
        let mut nodes: Vec<_> = self.rolling.selected_nodes(self.view).collect();
        let wanted = nodes.iter().map(|_| 1).sum();
        nodes.retain(|node| current.iter().all(|pods| pods.nodes().all(|own| own != *node)));
        let new = self.future(replica.clone(), nodes.iter().map(|_| Arc::from("")));
        if let Some(pods) = self.all.last_mut().filter(|_| !new.is_empty()) {
            pods.only_nodes.clone_from(&nodes);
        }
        let slots = nodes
            .iter()
            .zip(new)
            .map(|(node, new)| Slot { old: outdated.remove(node), new: Some(new) });
        let (at_once, order) = match pod_set.rollout.most_extra(wanted) {
            0 => (pod_set.rollout.most_unavailable(wanted), Order::Parallel),
            extra => (extra, Order::Surge),
        };
        InPlace {
            slots: slots.collect(),
            unwanted: outdated.into_values().collect(),
            at_once,
            order,
        }
    }

    /// Each of these pods, with its number in the scenario.
    fn existing(&mut self, cohorts: &[Cohort<'a>]) -> Vec<(PodId, Member)> {
        let mut all = Vec::new();
        for cohort in cohorts {
            let members = cohort
                .members
                .iter()
                .map(|pod| Member { health: self.health_to_come(*cohort, pod), ..pod.clone() });
            let mut members: Vec<_> = members.collect();
            members.sort_by(|a, b| a.name.cmp(&b.name));
            let (placed, pending): (Vec<_>, Vec<_>) =
                members.into_iter().partition(|pod| pod.node.is_some());
            let is_for_a_node = cohort.shape.is_for_one_node();
            for (running, members) in
                [(Some(*cohort), placed), (None, if is_for_a_node { Vec::new() } else { pending })]
            {
                all.extend(
                    self.add(running, Replica::like(cohort.shape), members.clone()).zip(members),
                );
            }
        }
        all
    }

    /// A pod gets Ready unless the cluster shows that it does not.
    fn health_to_come(&self, cohort: Cohort, pod: &Member) -> Health {
        let index = self.view.index();
        let wait = index.pods.waiting.of_pod(cohort.id, &pod.name);
        let is_down = wait.is_some_and(|wait| {
            matches!(wait.step, Step::Failing | Step::Unready) && wait.is_overdue(index.now())
        });
        if is_down { Health::Unready } else { Health::Ready }
    }

    fn future(&mut self, replica: Replica, names: impl Iterator<Item = Arc<str>>) -> Range<PodId> {
        let members = names.map(|name| Member { name, node: None, health: Health::Ready });
        self.add(None, replica, members.collect())
    }

    fn add(
        &mut self,
        running: Option<Cohort<'a>>,
        replica: Replica,
        members: Vec<Member>,
    ) -> Range<PodId> {
        let first = self.listed;
        self.listed += members.len();
        if !members.is_empty() {
            self.all.push(Pods {
                pod_set: self.rolling.pod_set,
                running,
                replica,
                members,
                only_nodes: Vec::new(),
            });
        }
        first..self.listed
    }
}
