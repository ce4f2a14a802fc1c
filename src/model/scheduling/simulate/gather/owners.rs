//! What a pod's controller will do about it: whether it makes the next one, and when.

use std::rc::Rc;

use super::{Action, Gatherer, Gathering, Movers};
use crate::model::cluster::projections::Health;
use crate::model::cluster::{Member, TopOwner};
use crate::model::scheduling::admission::{Replica, quota};
use crate::model::scheduling::batch::BatchRef;
use crate::model::scheduling::constraints::{Doubt, Effect};
use crate::model::scheduling::simulate::scenario::{Owner, Predecessor};
use crate::objects::taint::{Taint, UNREACHABLE};
use crate::objects::workload::{PodSet, Progress, Rollout, ordinal};

/// An owner's pods before anything happens.
#[derive(Clone)]
struct Strength {
    pods: i64,
    ready: i64,
    unready: Rc<[Member]>,
}

impl Strength {
    fn of<'m>(all: impl Iterator<Item = &'m Member>) -> Self {
        let (ready, unready): (Vec<_>, Vec<_>) = all.partition(|pod| pod.health == Health::Ready);
        let [ready, others] = [&ready, &unready].map(|pods| pods.iter().map(|_| 1).sum());
        Self { pods: ready + others, ready, unready: unready.into_iter().cloned().collect() }
    }
}

impl Gatherer<'_> {
    fn strength_of(&self, owner: TopOwner, namespace: &str) -> Strength {
        self.cache.get((owner.kind, namespace, owner.name), || {
            let cohorts = self.view.index().pods_under(owner, namespace);
            Strength::of(cohorts.into_iter().flat_map(|pods| pods.members))
        })
    }
}

impl<'a> Gathering<'a> {
    /// The position of their owner, which gets the plugins' `doubts`. A bare pod is its own.
    pub(super) fn owner(&mut self, movers: &Movers<'a>, doubts: &[Doubt]) -> usize {
        let (gatherer, namespace, first) = (self.gatherer, movers.namespace, movers.members[0]);
        let (kind, name) = movers.owner.map_or(("Pod", &*first.name), |top| (top.kind, top.name));
        let running = movers.running.and_then(|pods| pods.shape.rescheduling.as_deref());
        let owners = &mut self.scenario.owners;
        let owner = *self.owners.entry([kind, namespace, name]).or_insert_with(|| {
            let Strength { pods, ready, .. } = match movers.owner {
                Some(top) => gatherer.strength_of(top, namespace),
                None => Strength::of([first].into_iter()),
            };
            owners.push(Owner {
                kind: kind.into(),
                namespace: namespace.into(),
                name: name.into(),
                pods,
                ready,
                runs_to_completion: running.is_some_and(|pod| pod.runs_to_completion),
                is_ordered: movers.owner.and_then(pod_set).is_some_and(|set| set.is_ordered),
                is_changing: false,
                doubts: Vec::new(),
            });
            owners.len() - 1
        });
        if !self.is_replaced(movers) {
            return owner;
        }
        // A rollout plays its controller and its quotas.
        let is_rollout = self.disruption.action == Action::Roll;
        if !is_rollout {
            self.doubt_controller(owner, movers);
        }
        movers.next.doubts.iter().chain(doubts).for_each(|doubt| self.doubt(owner, doubt.clone()));
        if !is_rollout {
            self.charge_quotas(owner, movers);
        }
        owner
    }

    pub(super) fn doubt(&mut self, owner: usize, doubt: Doubt) {
        let doubts = &mut self.scenario.owners[owner].doubts;
        // The first of each effect is enough.
        if doubts.iter().all(|known| known.effect != doubt.effect) {
            doubts.push(doubt);
        }
    }

    fn doubt_controller(&mut self, owner: usize, movers: &Movers) {
        let is_rolling = movers.owner.and_then(pod_set).is_some_and(|set| match set.progress {
            Progress::RollingOut => set.rollout != Rollout::OnDelete,
            progress => progress == Progress::Unobserved,
        });
        if is_rolling
            || movers
                .running
                .and_then(|pods| self.gatherer.outgoing.as_ref()?.among(pods.id))
                .is_some()
        {
            self.scenario.owners[owner].is_changing = true;
            self.doubt(owner, Effect::Either.because("is being rolled, scaled or deleted"));
        }
        let Some(pod) = movers.running.map(|pods| pods.shape) else { return };
        let stays = pod.rescheduling.as_ref().is_some_and(|rules| rules.outlasts_node)
            || movers.next.replica.spec.tolerates(&Taint::of(UNREACHABLE, "NoSchedule"));
        if self.disruption.action == Action::Lose && stays {
            let words = "tolerates an unreachable node, so its pods may stay on one";
            self.doubt(owner, Effect::Either.because(words));
        }
        if pod.is_for_one_node() {
            self.doubt(owner, Effect::Helps.because("may make its next pod for the same node"));
        }
        let home = movers.members[0].node.and_then(|id| self.gatherer.view.nodes().get(id));
        let mut extended = pod.requests.iter().filter(|(resource, _)| resource.is_extended());
        if let Some((resource, _)) =
            extended.find(|(own, _)| home.is_some_and(|node| node.allocatable.get(own) == 0))
        {
            self.doubt(
                owner,
                Effect::Helps.because(format!("requests {resource}, which its node does not list")),
            );
        }
    }

    /// A replacement is created once its pod has gone, so a quota needs room only for what it adds.
    fn charge_quotas(&mut self, owner: usize, movers: &Movers<'a>) {
        let (view, namespace) = (self.gatherer.view, movers.namespace);
        let charges =
            |replica: &Replica| quota::charges(BatchRef::of_pods(view, namespace, replica, &[]));
        let new = charges(&movers.next.replica);
        let running = movers.running.filter(|_| !new.is_empty());
        let old = running.map(|pods| charges(&Replica::like(pods.shape))).unwrap_or_default();
        let pods: i64 = movers.members.iter().map(|_| 1).sum();
        for charge in new.into_iter().filter(|charge| charge.per_replica > 0) {
            let before = old.iter().find(|other| other.is_of_the_line_of(&charge));
            let added = (charge.per_replica - before.map_or(0, |old| old.per_replica)).max(0);
            let growth =
                self.quota_growth.entry((namespace, charge.quota.clone(), charge.key)).or_default();
            *growth = growth.saturating_add(added.saturating_mul(pods));
            if charge.used.saturating_add(*growth) > charge.hard {
                let words = format!(
                    "would be over ResourceQuota {}, which may refuse a new pod",
                    charge.quota
                );
                self.doubt(owner, Effect::Hinders.because(words));
            }
        }
    }

    /// The pods that are not Ready, in a StatefulSet that waits for each before it makes the next.
    pub(super) fn unready_predecessors(&self, movers: &Movers) -> Rc<[Member]> {
        let ordered = movers.owner.filter(|top| pod_set(*top).is_some_and(|set| set.is_ordered));
        ordered
            .map(|top| self.gatherer.strength_of(top, movers.namespace).unready)
            .unwrap_or_default()
    }

    /// Of the `unready` pods that come before this one, the least likely to recover.
    pub(super) fn predecessor(&self, pod: &Member, unready: &[Member]) -> Option<Predecessor> {
        let earlier = unready.iter().filter(|other| ordinal(&other.name) < ordinal(&pod.name));
        let each = earlier.map(|Member { name, node, health }| Predecessor {
            name: name.clone(),
            may_recover: match (health, node) {
                (Health::Starting, _) => true,
                (_, Some(node)) => self.scenario.is_closed[*node],
                // A scale-up and an upgrade place the set's Pending pods too.
                (_, None) => {
                    pod.node.is_none() || self.scenario.can_grow || self.scenario.plan.is_some()
                }
            },
        });
        each.min_by_key(|one| (one.may_recover, one.name.clone()))
    }
}

fn pod_set(top: TopOwner<'_>) -> Option<&PodSet> {
    top.workload?.pod_sets.first()
}
