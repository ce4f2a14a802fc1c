//! Which of a workload's pods need a node, and how many of them get one.

use std::collections::BTreeSet;

use super::{Case, Fit};
use crate::cluster::Cohort;
use crate::objects::workload::{Ownership, Placement, Rollout};
use crate::scheduling::quota::Charge;
use crate::scheduling::{Batch, Count, Limit, Replica, Survey};

#[derive(Clone)]
pub struct Plan<'a> {
    pub batch: Batch<'a>,
    /// Replicas that stay where they run.
    pub kept: i64,
}

pub struct Forecast<'a> {
    pub plan: Plan<'a>,
    pub survey: Survey,
    /// What the nodes allow the batch, whatever its size.
    pub count: Count,
    pub charge: Option<Charge>,
    pub fit: Fit,
}

impl<'a> Case<'a> {
    pub(super) fn own_pods(self) -> Vec<Cohort<'a>> {
        let pods = &self.cluster.pods;
        match self.pod_set.ownership {
            // A Pending pod that is being explained must not stand in its own way.
            Ownership::Itself => (pods.cohorts(self.pod_set.namespace()))
                .filter(|cohort| {
                    cohort.members.iter().any(|pod| *pod.name == self.pod_set.meta().name)
                        && cohort.nodes().next().is_none()
                })
                .collect(),
            // A new Deployment adopts ReplicaSets, never bare pods.
            Ownership::Through { .. } => {
                pods.own(self.pod_set, !matches!(self.change, super::Change::Create)).collect()
            }
            Ownership::Direct => pods.own(self.pod_set, true).collect(),
        }
    }

    fn batch(self, size: i64, replaced: Vec<Cohort<'a>>, sibling: Option<Cohort>) -> Batch<'a> {
        Batch {
            cluster: self.cluster,
            pod_set: self.pod_set,
            replica: Replica::of(
                self.pod_set,
                sibling.map(|cohort| &cohort.shape.labels),
                self.cluster,
            ),
            size,
            first_ordinal: self.pod_set.first_ordinal.unwrap_or(0),
            running: BTreeSet::new(),
            replaced,
            waiting: Vec::new(),
            ignored: self
                .policy
                .spec
                .ignored_resources
                .iter()
                .map(|name| name.as_str().into())
                .collect(),
            hopeful: false,
            alone: false,
        }
    }

    /// Every replica is placed anew, but for those that a StatefulSet's partition holds back.
    pub(super) fn replacing(self) -> Plan<'a> {
        let pod_set = self.pod_set;
        let held_back = match pod_set.rollout {
            Rollout::DeleteFirst { partition } if !matches!(self.change, super::Change::Create) => {
                partition.min(pod_set.replicas)
            }
            _ => 0,
        };
        let first = pod_set.first_ordinal.unwrap_or(0) + held_back;
        let mut replaced = self.own_pods();
        replaced.retain(|cohort| {
            held_back == 0
                || cohort.members.iter().any(|pod| ordinal(&pod.name).is_none_or(|n| n >= first))
        });
        Plan {
            batch: Batch {
                first_ordinal: first,
                ..self.batch(pod_set.replicas - held_back, replaced, None)
            },
            kept: held_back,
        }
    }

    /// Running replicas stay, even on nodes that would no longer accept them.
    pub(super) fn keeping(self) -> Plan<'a> {
        let own = self.own_pods();
        let staying = || own.iter().copied().filter(|cohort| !cohort.shape.terminating);
        let bound = || staying().flat_map(|cohort| cohort.members).filter(|pod| pod.node.is_some());
        let kept = bound().map(|_| 1).sum::<i64>().min(self.pod_set.replicas);
        let sibling = staying().max_by_key(|cohort| {
            (cohort.members.len(), cohort.members.iter().map(|pod| &pod.name).min())
        });

        let mut batch = self.batch(self.pod_set.replicas - kept, Vec::new(), sibling);
        if self.pod_set.first_ordinal.is_some() {
            batch.running = bound().filter_map(|pod| ordinal(&pod.name)).collect();
        }
        batch.waiting = staying().collect();
        Plan { batch, kept }
    }

    /// One pod of a new revision, beside all that run.
    pub(super) fn surging(self) -> Plan<'a> {
        Plan {
            batch: Batch { waiting: self.own_pods(), ..self.batch(1, Vec::new(), None) },
            kept: 0,
        }
    }

    /// How many of the workload's pods are bound, and how many wait for a node.
    pub(super) fn bound_and_waiting(self) -> (i64, i64) {
        let staying = self
            .own_pods()
            .into_iter()
            .filter(|cohort| !cohort.shape.terminating)
            .flat_map(|cohort| cohort.members);
        staying.fold((0, 0), |(bound, waiting), pod| {
            if pod.node.is_some() { (bound + 1, waiting) } else { (bound, waiting + 1) }
        })
    }
}

fn ordinal(pod_name: &str) -> Option<i64> {
    pod_name.rsplit_once('-')?.1.parse().ok()
}

impl<'a> Plan<'a> {
    /// Assumes that what is missing arrives.
    pub(super) fn hopeful(&self) -> Self {
        Self { batch: Batch { hopeful: true, ..self.batch.clone() }, kept: self.kept }
    }

    /// Assumes too that every other pod has finished.
    pub(super) fn alone(&self) -> Self {
        Self { batch: Batch { hopeful: true, alone: true, ..self.batch.clone() }, kept: self.kept }
    }

    pub(super) fn forecast(self) -> Forecast<'a> {
        let batch = &self.batch;
        let (survey, charge) = (batch.survey(), batch.tightest_charge());
        let (size, count) = if batch.pod_set.placement == Placement::EveryNode {
            let chosen = survey
                .bars
                .iter()
                .map(|bar| i64::from(!bar.is_some_and(crate::scheduling::Bar::is_by_choice)))
                .sum();
            (
                chosen,
                Count {
                    placeable: survey.room().iter().map(|room| *room.min(&1)).sum(),
                    limit: Limit::Room,
                },
            )
        } else {
            (batch.size, survey.count(batch.size + 1))
        };
        let is_created =
            batch.replica.refusal.is_none() && (batch.hopeful || batch.replica.missing.is_empty());
        let placed = if is_created {
            size.min(count.placeable).min(charge.as_ref().map_or(size, Charge::room))
        } else {
            0
        };
        let fit = Fit { wanted: self.kept + size, placeable: self.kept + placed };
        Forecast { plan: self, survey, count, charge, fit }
    }
}

impl Forecast<'_> {
    pub fn shortfall(&self) -> i64 {
        self.fit.wanted - self.fit.placeable
    }

    /// The quota that has no room for the batch.
    pub(super) fn short_quota(&self) -> Option<&Charge> {
        self.charge.as_ref().filter(|charge| charge.room() < self.fit.wanted - self.plan.kept)
    }
}
