//! The scenario of some rollouts: each workload's old pods, and those that it has yet to make.

use std::borrow::Cow;
use std::rc::Rc;

use super::supplies::unscored;
use super::{Action, Disruption, Gatherer, Gathering, Movers};
use crate::model::cluster::view::View;
use crate::model::cluster::{Cohort, TopOwner};
use crate::model::scheduling::admission::quota::{self, OVER_QUOTA};
use crate::model::scheduling::admission::{Replacement, Replica};
use crate::model::scheduling::batch::BatchRef;
use crate::model::scheduling::cache::Cache;
use crate::model::scheduling::constraints::{PodRule, Test};
use crate::model::scheduling::plugins::taint_toleration::VACANT;
use crate::model::scheduling::simulate::rollout::Pods;
use crate::model::scheduling::simulate::scenario::{Scenario, Supply, Volumes};
use crate::objects::resources::Resource;

impl<'a> Gatherer<'a> {
    /// It sweeps no node before a plugin asks for that, since a review waits for it.
    pub(in crate::model::scheduling::simulate) fn for_rollouts(
        view: &'a View<'a>,
        ignored: &'a [Resource],
        preempted_below: i32,
    ) -> Self {
        Self {
            view,
            ignored_resources: Rc::new(|_, _| ignored.to_vec()),
            pools: None,
            cache: Cache::default(),
            outgoing: None,
            preempted_below,
            blank: Scenario::default(),
        }
    }

    /// The scenario has the pods in the order given. Also returns whether the scheduler could do no
    /// more with them than the simulation can.
    pub(in crate::model::scheduling::simulate) fn rollouts(
        &'a self,
        all: &'a [Pods<'a>],
    ) -> (Scenario, bool) {
        let disruption = Disruption::of(Action::Roll, Vec::new());
        let movers: Vec<_> = all.iter().map(movers).collect();
        let mut gathering = Gathering::new(self, &disruption);
        gathering.add_all(&movers);

        let mut first = 0;
        for pods in all {
            gathering.draw_on_quotas(pods, first);
            for (pod, node) in gathering.scenario.pods[first..].iter_mut().zip(&pods.only_nodes) {
                let is_reached = pod.volumes.as_ref().is_none_or(|own| own.reach.contains(node));
                let reach = is_reached.then_some(*node).into_iter().collect();
                pod.volumes = Some(Volumes {
                    reach,
                    claim: String::new(),
                    reason: VACANT.about(""),
                    is_pinned: true,
                });
            }
            first += pods.members.len();
        }

        // Which volumes the victims have is not worked out.
        let has_victims = self.preempted_below > self.view.index().nodes.lowest_priority();
        let mut of_volumes = gathering
            .scenario
            .supplies
            .iter()
            .filter(|supply| supply.resource.is_none() && supply.reason.kind != &OVER_QUOTA);
        let is_loose = gathering.has_loose_rule || (has_victims && of_volumes.next().is_some());
        (gathering.scenario, !is_loose)
    }
}

fn movers<'a>(pods: &'a Pods<'a>) -> Movers<'a> {
    Movers {
        namespace: pods.pod_set.namespace(),
        running: pods.running,
        owner: Some(TopOwner::of(pods.pod_set.workload)),
        members: pods.members.iter().collect(),
        next: Replacement::just_like(pods.replica.clone()).into(),
        fixes: &[],
    }
}

impl Gathering<'_> {
    /// The pods that a rule counts, but for those that are taken to be preempted out of the way.
    pub(super) fn not_preempted<'r>(&mut self, pods: &'r PodRule<'r>) -> Cow<'r, [Cohort<'r>]> {
        let Gatherer { view, preempted_below, .. } = self.gatherer;
        let is_victim = |cohort: &Cohort| cohort.shape.priority < *preempted_below;
        let is_another_pending =
            |cohort: &Cohort| view.index().pods.cohort(cohort.id).is_some() && cohort.pending() > 0;
        if self.disruption.action != Action::Roll {
            return pods.counted.as_slice().into();
        }
        self.has_loose_rule |= match &pods.rule.test {
            // A pod that is terminating still attracts others.
            Test::Affinity => true,
            Test::Spread(skew) => {
                !skew.doubtful_nodes.is_empty()
                    || !pods.leaving.is_empty()
                    || pods
                        .counted
                        .iter()
                        .any(|cohort| is_victim(cohort) || is_another_pending(cohort))
            }
            _ => false,
        };
        let stays = |cohort: &Cohort| !(pods.rule.test.repels() && is_victim(cohort));
        pods.counted.iter().copied().filter(stays).collect()
    }

    /// Each line of a quota is a supply on which all nodes draw. A pod draws on it once it is
    /// placed, which is later than the API server charges it.
    fn draw_on_quotas(&mut self, pods: &Pods, first: usize) {
        let (view, namespace) = (self.gatherer.view, pods.pod_set.namespace());
        let replica: &Replica = &pods.replica;
        let of_pods = &self.scenario.pods[first..first + pods.members.len()];
        let mut groups: Vec<_> = of_pods.iter().map(|pod| pod.group).collect();
        groups.sort_unstable();
        groups.dedup();
        for charge in quota::charges(BatchRef::of_pods(view, namespace, replica, &[])) {
            let reason = OVER_QUOTA
                .about(format!("{} in ResourceQuota {namespace}/{}", charge.key, charge.quota));
            let supply = self.supply(Supply {
                pooled_under: Some(
                    self.gatherer.cache.get((), || vec![0; view.nodes().id_limit()].into()),
                ),
                ..unscored(reason, [charge.hard.saturating_sub(charge.used)].into())
            });
            for group in &groups {
                let group = &mut self.scenario.groups[*group];
                group.running.requests.push((supply, charge.per_replica));
                group.next.requests.insert(0, (supply, charge.per_replica));
            }
        }
    }
}
